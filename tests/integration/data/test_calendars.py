"""Bars on non-trading days, missing days, time zones, calendar eras and days per year."""

import subprocess
import sys
from datetime import date, timedelta

import polars as pl
import pytest

from alphalode_ingest.market_data import BadDataError

DATE = pl.col("date")


def create_flat_bars(days):
    return days.to_frame("date").with_columns(ticker=pl.lit("A"), open=1.0, high=1.0, low=1.0, close=1.0, volume=1.0)


def create_timestamp(hour, timezone):
    local_time = DATE.cast(pl.Datetime) + timedelta(hours=hour)
    return local_time.dt.replace_time_zone(timezone).dt.convert_time_zone("UTC")


@pytest.mark.parametrize("market", ["", "us"])
def test_bar_on_a_holiday_is_dropped(market, load, cases):
    paths = [cases / "stray-day/bars.csv", cases / "stray-day/holiday-bar.csv"]
    imported, report = load(paths, market=market)
    assert imported.bars.equals(load(paths[:1])[0].bars)
    assert [(entry.reason, entry.example) for entry in report.dropped] == [
        ("not a trading day", "holiday-bar.csv row 2")
    ]
    assert load(paths, market=market, calendar="none")[1].bars == report.bars + 1


def test_sparse_day_is_kept_if_the_exchange_was_open(universe, load):
    sparse = universe.filter((date(2024, 3, 12) != DATE) | (pl.col("ticker") == "S00"))
    market, report = load(sparse, market="us")
    assert market.bars.equals(sparse)
    assert any("1 of 12 tickers on 2024-03-12" in text for text in report.warnings)


@pytest.mark.parametrize("market", ["", "us"])
def test_append_with_missing_days_is_rejected(market, load, cases):
    stored, _ = load([cases / "append-gap/stored.csv"], market=market)
    appended = [cases / "append-gap/appended.csv"]
    with pytest.raises(BadDataError, match="lack 13 trading days from 2024-04-01 to 2024-04-17"):
        load(appended, onto=stored, market=market)
    assert load(appended, onto=stored, market=market, calendar="none")[1].added == 220


def test_exchange_calendar_distinguishes_a_holiday_from_a_missing_day(universe, load):
    stored, _ = load(universe.filter(date(2024, 3, 28) >= DATE))
    after_good_friday = universe.filter(date(2024, 4, 1) <= DATE)
    assert not any("lack" in text for text in load(after_good_friday, onto=stored, market="us")[1].warnings)
    assert any("lack 2024-03-29" in text for text in load(after_good_friday, onto=stored)[1].warnings)
    for options in ({"market": "cn"}, {"calendar": "XTKS"}):
        with pytest.raises(BadDataError, match="lack 1 trading days from 2024-03-29"):
            load(after_good_friday, onto=stored, **options)


def test_ordinary_import_does_not_load_the_exchange_calendars(bars, save):
    script = (
        "import sys, pathlib; from alphalode_ingest.market_data.importer import ImportOptions, read_market;"
        "read_market([pathlib.Path(sys.argv[1])], ImportOptions()); print('exchange_calendars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, save("bars.csv", bars)], text=True) == "False\n"


@pytest.mark.parametrize("timezone", ["", "Australia/Sydney"])
def test_sydney_dates_are_correct_across_the_end_of_daylight_saving(timezone, load, cases):
    expected = pl.read_csv(cases / "sydney/expected.csv", try_parse_dates=True)["date"]
    assert load([cases / "sydney/bars.csv"], timezone=timezone)[0].bars["date"].equals(expected)


def test_each_exchange_in_one_file_keeps_its_dates(bars, load):
    is_tokyo = pl.col("ticker") == "AAA"
    timestamp = pl.when(is_tokyo).then(create_timestamp(0, "Asia/Tokyo")).otherwise(create_timestamp(20, "US/Eastern"))
    assert load(bars.with_columns(timestamp.dt.epoch("s")))[0].bars.equals(bars)


def test_midweek_timestamps_at_midnight_in_asia_need_the_time_zone(bars, load):
    timestamped_bars = bars[1:5].with_columns(create_timestamp(0, "Asia/Shanghai"))
    with pytest.raises(BadDataError, match="Pass --timezone"):
        load(timestamped_bars)
    assert load(timestamped_bars, timezone="Asia/Shanghai")[0].bars.equals(bars[1:5])


@pytest.mark.parametrize(
    "texts",
    [
        ("2553-12-31", "2554-01-03"),
        ("31/12/2553", "03/01/2554"),
        ("99/12/31", "100/01/03"),
        ("991231", "1000103"),
        ("民國99年12月31日", "民國100年1月3日"),
        ("平成22年12月31日", "平成23年1月3日"),
        ("H22.12.31", "H23.01.03"),
        (date(2553, 12, 31), date(2554, 1, 3)),
    ],
    ids=str,
)
def test_years_of_other_eras_are_converted(texts, load, save):
    market, _ = load([save("bars.parquet", create_flat_bars(pl.Series(texts)))])
    assert market.bars["date"].to_list() == [date(2010, 12, 31), date(2011, 1, 3)]


@pytest.mark.parametrize(
    ("weekdays", "last", "market", "expected"),
    [
        (range(1, 8), date(2021, 12, 31), "", 365),
        (range(1, 8), date(2020, 2, 1), "us", 365),
        (range(1, 6), date(2021, 12, 31), "neutral", 261),
        (range(1, 6), date(2021, 12, 31), "us", 252),
        (range(1, 6), date(2020, 1, 10), "neutral", 252),
        ([5], date(2020, 6, 30), "cn", 52),
    ],
)
def test_days_per_year_is_inferred_from_the_data(weekdays, last, market, expected, load):
    bars = create_flat_bars(pl.date_range(date(2020, 1, 1), last, eager=True))
    assert load(bars.filter(DATE.dt.weekday().is_in(weekdays)), market=market)[1].days_per_year == expected
