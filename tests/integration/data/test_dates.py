"""Dates are parsed correctly if the files determine their format, and rejected if they are ambiguous."""

from datetime import date

import polars as pl
import pytest

DATE = pl.col("date")
MIDNIGHT_IN_CHINA = DATE.cast(pl.Datetime).dt.replace_time_zone("Asia/Shanghai").dt.convert_time_zone("UTC")


def format_dates(rows, pattern):
    return rows.with_columns(DATE.dt.strftime(pattern))


def create_daily_bars(first, last, *, weekends=False):
    days = pl.date_range(first, last, eager=True).alias("date").to_frame()
    days = days if weekends else days.filter(DATE.dt.weekday() <= 5)
    return days.with_columns(ticker=pl.lit("A"), open=1.0, high=1.0, low=1.0, close=1.0, volume=1.0)


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%d-%m-%y", "%m-%d-%y", "%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize(
    ("first", "last"), [(date(2011, 3, 2), date(2011, 3, 4)), (date(2010, 1, 4), date(2021, 12, 31))], ids=str
)
def test_trading_days_determine_the_date_order(pattern, first, last, load):
    bars = create_daily_bars(first, last)
    assert load(format_dates(bars, pattern))[0].bars.equals(bars)


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%d-%m-%y"])
def test_single_day_files_determine_the_date_order_together(pattern, bars, load, save):
    paths = [save(f"{number}.csv", format_dates(day, pattern)) for number, day in enumerate(bars.partition_by("date"))]
    assert load(paths)[0].bars.equals(bars)


def test_date_order_may_differ_between_files_but_not_within_one(bars, load, save):
    paths = [save("a.csv", format_dates(bars[:10], "%d/%m/%Y")), save("b.csv", format_dates(bars[10:], "%m/%d/%Y"))]
    assert load(paths)[0].bars.equals(bars)
    with pytest.raises(ValueError, match=r"row 7 \('13/01/2020'\); bars.csv row 17 \('01/13/2020'\)"):
        load(pl.concat(pl.read_csv(path) for path in paths))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("%d/%m/%Y", "'06/01/2020' could be 2020-01-06 or 2020-06-01, .* --day-first or --month-first"),
        (
            "%y-%m-%d",
            "'20-01-06' could be 2006-01-20 or 2020-01-06, .* --day-first or --year-first, or write the dates",
        ),
    ],
)
def test_ambiguous_dates_of_too_few_days_are_rejected(pattern, message, bars, load):
    with pytest.raises(ValueError, match=f"bars.csv row 2: {message}"):
        load(format_dates(bars[:2], pattern))


def test_day_first_and_month_first_options_resolve_ambiguity(bars, load):
    assert load(format_dates(bars[:2], "%d/%m/%y"), day_first=True)[0].bars.equals(bars[:2])
    assert load(format_dates(bars[:5], "%d/%m/%Y"), month_first=True)[1].first == "2020-06-01"
    market, _ = load(format_dates(bars, "%y-%m-%d"), "ticker,start,end\nAAA,14.01.20,\n", day_first=True)
    assert market.bars.equals(bars)
    assert market.members["start"][0] == date(2020, 1, 14)


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%y-%b-%d"])
def test_year_first_option_resolves_ambiguity(pattern, bars, load):
    members = f"ticker,start,end\nAAA,{date(2020, 1, 7):{pattern}},\n"
    market, _ = load(format_dates(bars[:2], pattern), members, year_first=True)
    assert market.bars.equals(bars[:2])
    assert market.members["start"][0] == date(2020, 1, 7)
    assert load(format_dates(bars, "%d-%b-%y"), members, year_first=True)[0].bars.equals(bars)
    with pytest.raises(ValueError, match=r"--day-first.*--month-first.*--year-first"):
        load(bars, year_first=True, day_first=True)


def test_one_invalid_membership_date_does_not_imply_year_first(bars, load):
    with pytest.raises(ValueError, match=r"members.csv row 2: '31/06/20' is a date only if .* --year-first"):
        load(bars, "ticker,start,end\nAAA,14/01/20,31/06/20\n", day_first=True)
    assert load(bars, "ticker,start,end\nAAA,99/03/14,\n")[0].members["start"][0] == date(1999, 3, 14)


@pytest.mark.parametrize("pattern", ["%d %b %Y", "%B %d, %Y", "%y年%m月%d日"])
def test_unambiguous_formats_may_include_weekends(pattern, load):
    bars = create_daily_bars(date(2020, 1, 6), date(2020, 3, 31), weekends=True).filter(DATE.dt.weekday() < 7)
    assert load(format_dates(bars, pattern))[0].bars.equals(bars)


def test_only_valid_order_is_rejected_if_many_dates_are_weekends(load):
    bars = create_daily_bars(date(2012, 1, 1), date(2013, 12, 31))
    swapped_by_excel = pl.when(DATE.dt.day() <= 12).then(DATE.dt.strftime("%Y-%d-%m"))
    for cells in (pl.coalesce(swapped_by_excel, DATE.dt.strftime("%d/%m/%Y")), DATE.dt.strftime("%y-%b-%d")):
        with pytest.raises(ValueError, match="Many dates fall on weekends"):
            load(bars.with_columns(cells))
    every_day = create_daily_bars(date(2012, 1, 1), date(2012, 3, 31), weekends=True)
    assert load(format_dates(every_day, "%m/%d/%Y"))[0].bars.equals(every_day)


@pytest.mark.parametrize(
    "timestamp",
    [
        MIDNIGHT_IN_CHINA,
        MIDNIGHT_IN_CHINA.dt.replace_time_zone(None),
        MIDNIGHT_IN_CHINA.dt.epoch("ms"),
        MIDNIGHT_IN_CHINA.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        DATE.dt.strftime("%Y-%m-%d 16:00"),  # the close in New York
    ],
    ids=["zoned", "naive", "Unix", "text", "local"],
)
def test_midnight_in_china_stored_in_utc_is_the_next_day(timestamp, bars, load, save):
    assert load([save("bars.parquet", bars.with_columns(timestamp))])[0].bars.equals(bars)


def test_membership_timestamps_use_the_time_zone_of_the_bars(bars, load):
    members = "ticker,start,end\nAAA,2020-01-12T16:00:00Z,2020-01-16T16:00:00Z\nBBB,2020-01-06T16:00:00Z,\n"
    assert load(bars.with_columns(MIDNIGHT_IN_CHINA), members)[0].members.rows() == [
        ("AAA", date(2020, 1, 13), date(2020, 1, 17)),
        ("BBB", date(2020, 1, 7), date(2099, 12, 31)),
    ]


def test_sunday_to_thursday_dates_without_times_are_not_shifted(bars, load, save):
    shifted_bars = bars.with_columns(DATE.dt.offset_by("-1d"))
    assert load([save("bars.parquet", shifted_bars.cast({"date": pl.Datetime}))])[0].bars.equals(shifted_bars)
