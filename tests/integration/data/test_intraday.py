"""Intraday bars become daily bars and fields. The expected values come from an independent pandas computation."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.shared_data import SHARED, needs_shared

import alphalode
from alphalode_ingest.market_data import BadDataError

DAYS = ["2024-03-07", "2024-03-08", "2024-03-11", "2024-03-12"]  # US clocks change on 10 March
CN_HOURS, US_HOURS = [("09:30", "11:30"), ("13:00", "15:00")], [("09:30", "16:00")]
CN_TICKERS, US_TICKERS = ("SH600000", "SZ000001"), ("AAA", "BBB")
PRICES = ["open", "high", "low", "close"]


def create_bars(hours=CN_HOURS, tickers=CN_TICKERS, days=DAYS, minutes=5):
    """Return bars with their local `start` and `end`."""
    rng, length = np.random.default_rng(0), pd.Timedelta(minutes=minutes)
    starts = [
        start
        for day in days
        for opening, closing in hours
        for start in pd.date_range(f"{day} {opening}", f"{day} {closing}", freq=length, inclusive="left")
    ]
    bars = pd.MultiIndex.from_product([tickers, starts], names=["ticker", "start"]).to_frame(index=False)
    bars["end"] = bars["start"] + length
    bars["close"] = 20 * np.exp(pd.Series(rng.normal(0, 0.002, len(bars))).groupby(bars["ticker"]).cumsum())
    bars["open"] = bars["close"] * rng.uniform(0.998, 1.002, len(bars))
    bars["high"], bars["low"] = bars[["open", "close"]].max(axis=1) * 1.001, bars[["open", "close"]].min(axis=1) * 0.999
    bars["volume"] = 100.0 * rng.integers(100, 2000, len(bars))
    bars["amount"] = bars["volume"] * rng.uniform(bars["low"], bars["high"])
    return bars


def compute_expected(bars):
    rows = []
    for (ticker, day), session in bars.groupby(["ticker", bars["start"].dt.date]):
        returns = np.diff(np.log([session["open"].iloc[0], *session["close"]]))
        first = session[session["end"] <= session["start"].min() + pd.Timedelta(minutes=30)]
        last = session[session["start"] >= session["end"].max() - pd.Timedelta(minutes=30)]
        volume, close = session["volume"].sum(), session["close"].iloc[-1]
        rows.append({
            "date": day, "ticker": ticker, "open": session["open"].iloc[0], "high": session["high"].max(),
            "low": session["low"].min(), "close": close, "volume": float(volume),
            "vwap": session["amount"].sum() / volume,
            "realized_volatility": np.sqrt((returns**2).sum()),
            "realized_skew": np.sqrt(len(returns)) * (returns**3).sum() / (returns**2).sum() ** 1.5,
            "first_half_hour_return": first["close"].iloc[-1] / session["open"].iloc[0] - 1,
            "last_half_hour_return": close / session["close"].iloc[-len(last) - 1] - 1,
            "first_half_hour_volume_share": first["volume"].sum() / volume,
            "last_half_hour_volume_share": last["volume"].sum() / volume,
        })  # fmt: skip
    return pl.DataFrame(rows).fill_nan(None)


def to_csv(bars, **time_columns):
    return bars.drop(columns=["start", "end"]).assign(**time_columns).to_csv(index=False)


def assert_bars_equal(market, expected):
    assert_frame_equal(market.bars, expected, check_column_order=False, rel_tol=1e-9, abs_tol=1e-12)


def convert_to_utc(times, timezone="Asia/Shanghai"):
    return times.dt.tz_localize(timezone).dt.tz_convert("UTC")


TIME_FORMATS = {
    "ISO": lambda times: {"datetime": times},
    "12-hour clock": lambda times: {"date": times.dt.strftime("%m/%d/%Y %I:%M %p")},
    "local offset": lambda times: {"timestamp": times.dt.tz_localize("Asia/Shanghai")},
    "UTC": lambda times: {"timestamp": convert_to_utc(times).dt.strftime("%Y-%m-%dT%H:%M:%SZ")},
    "Unix milliseconds": lambda times: {"timestamp": convert_to_utc(times).dt.as_unit("ms").astype("int64")},
    "compact": lambda times: {"time": times.dt.strftime("%Y%m%d%H%M")},
    "Excel serial": lambda times: {"date": (times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)},
    "date and clock": lambda times: {"date": times.dt.date, "time": times.dt.time},
    "date and HMM": lambda times: {"日期": times.dt.date, "时间": times.dt.hour * 100 + times.dt.minute},
    "baostock": lambda times: {"date": times.dt.date, "time": times.dt.strftime("%Y%m%d%H%M%S000")},
}


@pytest.mark.parametrize("time_format", TIME_FORMATS)
@pytest.mark.parametrize("side", ["start", "end"])
def test_daily_bars_and_fields_match_pandas(load, time_format, side):
    bars = create_bars()
    newest_first = bars[::-1]
    market, report = load(to_csv(newest_first, **TIME_FORMATS[time_format](newest_first[side])), month_first=True)
    assert_bars_equal(market, compute_expected(bars))
    assert f"Bars of 5 min, stamped at their {side}, were aggregated to daily bars" in report.notes
    assert [column.name for column in report.columns if column.description and column.unit] == report.fields


@pytest.mark.parametrize("side", ["start", "end"])
def test_extended_hours_are_dropped_across_a_clock_change(load, save, side):
    bars = create_bars([("04:00", "20:00")], US_TICKERS)
    is_regular = bars["start"].dt.strftime("%H:%M").between("09:30", "15:59")
    bars.loc[~is_regular, ["volume", "amount"]] /= 50
    frame = pl.DataFrame(bars[[*PRICES, "volume", "amount"]].to_dict("list"))
    frame = frame.with_columns(
        ticker=pl.Series(bars["ticker"].tolist()),
        timestamp=pl.Series(bars[side].to_numpy()).dt.replace_time_zone("America/New_York").dt.convert_time_zone("UTC"),
    )
    market, _ = load([save("bars.parquet", frame)], market="us")
    assert_bars_equal(market, compute_expected(bars[is_regular]))


def test_half_day_ends_at_its_early_close(load):
    bars = create_bars(US_HOURS, US_TICKERS, [f"2023-11-{day}" for day in (20, 21, 22, 24, 27)])
    is_after_close = bars["start"].between("2023-11-24 13:00", "2023-11-24 23:00")
    market, _ = load(to_csv(bars, time=bars["start"]))
    assert_bars_equal(market, compute_expected(bars[~is_after_close]))


@pytest.mark.parametrize(("side", "clock"), [("end", "09:30"), ("end", "09:25"), ("start", "15:00")])
def test_auction_bar_belongs_to_the_session(load, side, clock):
    bars = create_bars()
    boundary = "15:00" if clock == "15:00" else "09:30"
    auctions = bars[bars["end" if clock == "15:00" else "start"].dt.strftime("%H:%M") == boundary].copy()
    auctions["start"] = auctions["end"] = pd.to_datetime(auctions["start"].dt.strftime(f"%Y-%m-%d {boundary}"))
    auctions[[*PRICES, "amount"]] *= 1.004
    auctions["time"] = pd.to_datetime(auctions["start"].dt.strftime(f"%Y-%m-%d {clock}"))
    bars = pd.concat([bars.assign(time=bars[side]), auctions]).sort_values(["ticker", "start", "end"])
    assert_bars_equal(load(to_csv(bars))[0], compute_expected(bars))


@pytest.mark.parametrize("side", ["start", "end"])
def test_midnight_bar_of_a_continuous_market_belongs_to_the_day_that_it_covers(load, side):
    bars = create_bars([("00:00", "23:59")], ("BTCUSDT", "ETHUSDT"), [f"2024-03-{day}" for day in (15, 16, 17)], 30)
    text = to_csv(bars, time=bars[side].dt.tz_localize("UTC"))
    with pytest.raises(BadDataError, match="--timezone"):
        load(text)
    assert_bars_equal(load(text, timezone="UTC")[0], compute_expected(bars))


@pytest.mark.parametrize("side", ["start", "end"])
def test_sessions_are_inferred_without_a_calendar(load, side):
    bars = create_bars([("09:00", "11:30"), ("12:30", "15:00")], ("7203.T", "6758.T"))
    assert_bars_equal(load(to_csv(bars, time=bars[side]))[0], compute_expected(bars))


def test_unmarked_timestamps_in_another_zone_need_the_source_timezone(load):
    bars = create_bars(US_HOURS, US_TICKERS)
    text = to_csv(bars, time=convert_to_utc(bars["start"], "America/New_York").dt.tz_localize(None))
    for options in ({}, {"bar_timestamp": "start"}):
        with pytest.raises(BadDataError, match="pass --source-timezone"):
            load(text, **options)
    assert_bars_equal(load(text, source_timezone="UTC")[0], compute_expected(bars))


def test_ambiguous_timestamps_need_the_option(load):
    bars = create_bars([("09:30", "16:05")], US_TICKERS)
    text = to_csv(bars, time=bars["start"])
    with pytest.raises(BadDataError, match="--bar-timestamp start or --bar-timestamp end"):
        load(text)
    assert load(text, bar_timestamp="start")[0].bars["volume"].sum() == bars["volume"].sum()


def test_split_adjusts_prices_and_vwap_and_leaves_ratios_unchanged(load):
    bars = create_bars()
    factor = np.where(bars["start"] >= "2024-03-11", 2.0, 1.0)
    raw = bars.assign(**{name: bars[name] / factor for name in PRICES}, volume=bars["volume"] * factor / 100)
    expected = compute_expected(bars).with_columns(factor=1.0 + (pl.col("date") >= date(2024, 3, 11)))
    previous_close = bars.groupby("ticker")["close"].shift() / factor
    for columns in ({"adj_factor": factor}, {"adj_close": bars["close"]}, {"pre_close": previous_close}):
        assert_bars_equal(load(to_csv(raw, time=bars["end"], **columns))[0], expected)


def test_vwap_without_traded_value_weights_typical_prices(load):
    bars = create_bars()
    bars["amount"] = bars["volume"] * (bars["high"] + bars["low"] + bars["close"]) / 3
    market, _ = load(to_csv(bars.drop(columns="amount"), time=bars["end"]), field=["vwap"])
    assert_bars_equal(market, compute_expected(bars))


def test_filled_bars_do_not_set_the_open(load):
    bars = create_bars()
    bars.loc[48, [*PRICES, "volume", "amount"]] = [25, 25, 25, 25, 0, 0]
    market, _ = load(to_csv(bars, time=bars["end"]))
    assert market.bars.row(1)[2:5] == pytest.approx(compute_expected(bars.drop(48)).row(1)[2:5])


def test_half_hour_fields_are_omitted_for_hourly_bars(load):
    bars = create_bars(minutes=60)
    assert load(to_csv(bars, time=bars["end"]))[1].fields == ["vwap", "realized_volatility", "realized_skew"]


@pytest.mark.parametrize("calendar", ["", "none"])
def test_truncated_last_day_is_dropped_and_completed_by_an_append(load, calendar):
    bars = create_bars()
    early, late = bars[bars["end"] <= "2024-03-11 14:50"], bars[bars["end"] >= "2024-03-08"]
    stored, report = load(to_csv(early, time=early["end"]), calendar=calendar)
    assert "The intraday bars cover only part of 2024-03-11, so that day was dropped" in report.warnings
    assert_bars_equal(stored, compute_expected(bars[bars["end"] < "2024-03-11"]))
    assert_bars_equal(load(to_csv(late, time=late["end"]), onto=stored, calendar=calendar)[0], compute_expected(bars))


def test_last_bar_is_never_stored_as_the_day(load):
    bars = create_bars()
    expected = compute_expected(bars)
    assert_bars_equal(load(to_csv(bars, time=bars["end"]), on_conflict="last")[0], expected)
    text = to_csv(bars, date=bars["end"].dt.date, slot=bars["end"].dt.time)
    with pytest.raises(BadDataError, match="--column time=HEADER"):
        load(text, on_conflict="last")
    assert_bars_equal(load(text, column=["time=slot"])[0], expected)
    with pytest.raises(BadDataError, match=r"benchmark\.csv has intraday rows"):
        load(expected[:, :7], benchmark=to_csv(bars[bars["ticker"] == "SH600000"], time=bars["end"]))


def test_fields_are_summed_kept_or_rejected(load):
    bars = create_bars().assign(shares=1e9, turn=lambda bars: bars["volume"] / 1e9)
    text = to_csv(bars, time=bars["end"])
    market, _ = load(text, field=["amount", "shares"])
    assert market.bars["amount"][0] == pytest.approx(bars["amount"][:48].sum())
    assert market.bars["shares"].unique().to_list() == [1e9]
    with pytest.raises(BadDataError, match="turn varies within a day"):
        load(text, field=["turn"])


def test_running_volume_and_mixed_lengths_are_rejected(load, save):
    bars, longer = create_bars(), create_bars(tickers=["SH600001"], minutes=15)
    running = bars.groupby(["ticker", bars["start"].dt.date])["volume"].cumsum()
    with pytest.raises(BadDataError, match="running total"):
        load(to_csv(bars, time=bars["end"], volume=running))
    with pytest.raises(BadDataError, match=r"b\.csv has bars of 15 min, and other files of 5 min"):
        load([save("a.csv", to_csv(bars, time=bars["end"])), save("b.csv", to_csv(longer, time=longer["end"]))])


@needs_shared
@pytest.mark.filterwarnings("ignore:invalid value")  # the skewness of a day without a price change
def test_real_bars_match_pandas(load):
    frame = pl.read_parquet(SHARED / "data/ashare/bars-15min.parquet").sort("ticker", "time")
    bars = pd.DataFrame(frame.to_dict(as_series=False)).rename(columns={"time": "end"})
    bars["start"] = bars["end"] - pd.Timedelta(minutes=15)
    bars = bars[bars["ticker"].isin(bars["ticker"].unique()[:5])]
    market, _ = load(to_csv(bars, time=bars["end"]))
    assert_frame_equal(market.bars, compute_expected(bars), rel_tol=1e-3)


@pytest.mark.parametrize("calendar", ["", "none"])
@pytest.mark.parametrize("seed", range(3))
def test_bars_after_a_day_change_no_field_up_to_that_day(load, calendar, seed):
    bars = create_bars(tickers=[f"SH60000{index}" for index in range(8)]).sample(frac=0.8, random_state=seed)
    earlier = bars[bars["end"] <= f"{DAYS[seed]} 15:00"]
    complete, truncated = (load(to_csv(rows, time=rows["end"]), calendar=calendar)[0] for rows in (bars, earlier))
    assert truncated.bars.height == 8 * (seed + 1)
    assert_bars_equal(truncated, complete.bars.filter(pl.col("date") <= date.fromisoformat(DAYS[seed])))


def test_traded_value_may_have_grouped_thousands_and_a_decimal_comma(load):
    bars = create_bars().round({"amount": 2})
    amount = bars["amount"].map("{:,.2f}".format).str.translate(str.maketrans(",.", ".,"))
    assert_bars_equal(load(to_csv(bars, time=bars["end"], amount=amount))[0], compute_expected(bars))


def test_traded_bar_without_a_price_is_reported(load):
    bars = create_bars()
    bars.loc[50, "open"] = None
    assert any("row 52 (SH600000 on 2024-03-08)" in text for text in load(to_csv(bars, time=bars["end"]))[1].warnings)


def test_fields_and_their_descriptions_persist_through_attachments_and_appends(home, save, tmp_path):
    bars = create_bars()
    bars["time"] = convert_to_utc(bars["end"]).dt.tz_localize(None)
    is_stored, expected = bars["end"] < "2024-03-11", compute_expected(bars)
    with alphalode.connect():
        alphalode.import_data(save("a.csv", to_csv(bars[is_stored])), "d", source_timezone="UTC")
        alphalode.attach_data("d", save("sizes.csv", "date,ticker,size\n2024-03-07,SH600000,5\n"))
        report = alphalode.import_data(save("b.csv", to_csv(bars[~is_stored])), "d", append=True)
        alphalode.export_data("d", tmp_path / "stored.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "stored.parquet").drop("size"), expected)
    assert [column["name"] for column in report["columns"]] == [*expected.columns[7:], "size"]
    assert report["columns"][0]["unit"] == "currency/share"
