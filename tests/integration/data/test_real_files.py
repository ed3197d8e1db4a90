"""Imports of real vendor files and of the real data sets."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.shared_data import SHARED, needs_shared

from alphalode_ingest.market_data import BadDataError

pytestmark = needs_shared
DATA_DIRECTORY = SHARED / "data"

EXPECTED_DROPPED_ROWS = {
    "kaggle-long": {"missing price": 1},
    "tdx-comma": {"price not positive": 26},  # 17 closes, and 9 more lows
    "wind": {"no volume (suspended)": 2},
    "yahoo-a-share": {"no volume (suspended)": 26},
}


def test_vendor_samples_give_the_expected_bars(load):
    expected = pl.read_csv(DATA_DIRECTORY / "vendor-samples/expected.csv", schema_overrides={"ticker": pl.String})
    for (name,), series in expected.group_by("file"):
        market, report = load([DATA_DIRECTORY / "vendor-samples" / name])
        vendor = name.split("/")[0]
        assert {entry.reason: entry.rows for entry in report.dropped} == EXPECTED_DROPPED_ROWS.get(vendor, {}), name
        assert (report.rows, report.tickers) == (series["bars"].sum(), series.height), name
        for row in series.iter_rows(named=True):
            bars = market.bars.filter(ticker=row["ticker"]) if row["ticker"] else market.bars
            raw_closes = bars["close"] / bars["factor"] if "factor" in bars.columns else bars["close"]
            # The last row of the Yahoo file is a holiday, filled with the previous close.
            last_date = "2000-12-29" if vendor == "yahoo-a-share" else row["last_date"]
            assert (str(bars["date"][0]), str(bars["date"][-1])) == (row["first_date"], last_date), name
            assert (raw_closes[0], raw_closes[-1]) == pytest.approx((row["first_close"], row["last_close"])), name


def test_csi300_imports_unchanged_from_one_or_two_files(load, save):
    bars = pl.read_parquet(DATA_DIRECTORY / "csi300/bars.parquet")
    market, report = load([DATA_DIRECTORY / "csi300"])
    assert market.bars.equals(bars.cast({pl.Float32: pl.Float64}))
    assert_frame_equal(market.members, pl.read_csv(DATA_DIRECTORY / "csi300/members.csv", try_parse_dates=True))
    assert market.benchmark.equals(pl.read_csv(DATA_DIRECTORY / "csi300/benchmark.csv", try_parse_dates=True))
    assert (report.market, report.members.least, report.members.most) == ("cn", 203, 300)
    assert any(text.startswith("Members without bars (10)") for text in report.warnings)
    is_late = pl.col("date") >= date(2019, 1, 1)
    halves = [save("b/bars.parquet", bars.filter(is_late)), save("a/bars.parquet", bars.filter(~is_late))]
    assert load(halves)[0].bars.equals(market.bars)


@pytest.mark.parametrize("name", ["lower-case", "upper-case"])
def test_a_qlib_slice_has_the_returns_of_csi300(name, load):
    market, _ = load([DATA_DIRECTORY / "qlib-slices" / name], universe="csi300")
    is_2018 = pl.col("date").dt.year() == 2018
    actual = market.bars.filter(is_2018, ticker="SZ000333")
    expected = pl.read_parquet(DATA_DIRECTORY / "csi300/bars.parquet").filter(is_2018, ticker="SZ000333")
    assert actual["date"].equals(expected["date"])  # The weeks of suspension are excluded.
    assert (actual["close"].pct_change() - expected["close"].pct_change()).abs().max() < 0.002
    assert "SH000300" not in market.bars["ticker"]
    assert market.benchmark.filter(is_2018).height == 243


def test_raw_csi300_is_rejected_unless_allowed(load, save):
    bars = pl.read_parquet(DATA_DIRECTORY / "csi300/bars.parquet")
    raw = [
        save("raw.parquet", bars.with_columns(pl.col("open", "high", "low", "close") / pl.col("factor")).drop("factor"))
    ]
    with pytest.raises(BadDataError, match=r"exceed the daily price limit.* --allow-unadjusted"):
        load(raw)
    with pytest.raises(BadDataError, match="match a split ratio"):
        load(raw, market="neutral")
    assert load(raw, allow_unadjusted=True)[1].bars == bars.height


@pytest.mark.parametrize(("vendor", "multiple"), [("tushare-pro", 100), ("akshare", 100), ("baostock", 1)])
def test_vendor_volume_is_stored_in_shares(vendor, multiple, load):
    (path,) = (DATA_DIRECTORY / "vendor-samples" / vendor).iterdir()
    vendor_volume = pl.read_csv(path).select(pl.col("^(vol|volume|成交量)$")).to_series()
    bars = load([path])[0].bars
    shares = bars["volume"] * (bars["factor"] if "factor" in bars.columns else 1)
    assert shares.sum() == pytest.approx(multiple * vendor_volume.sum())
