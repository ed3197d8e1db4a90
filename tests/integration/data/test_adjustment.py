"""Adjustment factors, adjusted closes and previous closes give continuous returns, or the import is rejected."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from alphalode_ingest.market_data import BadDataError

DATE, CLOSE, PRICES = pl.col("date"), pl.col("close"), pl.col("open", "high", "low", "close")
EX_DATE = date(2024, 3, 11)
FACTOR = pl.when(DATE >= EX_DATE).then(1.25).otherwise(1.0)
EX_DATE_RATIO = pl.when(DATE == EX_DATE).then(1.25).otherwise(1.0)
CRSP_COLUMNS = ["open=OPENPRC", "high=ASKHI", "low=BIDLO", "close=PRC"]


def get_returns(bars):
    return bars.select("date", "ticker", CLOSE.pct_change().over("ticker"))


def undo_adjustment(bars, factor=FACTOR):
    return bars.with_columns(PRICES / factor, pl.col("volume") * factor)


@pytest.mark.parametrize(
    ("case", "columns"),
    [
        ("jquants-event-factor", []),
        ("jquants-event-factor", ["adj_close="]),
        ("crsp-cfacpr", [*CRSP_COLUMNS, "factor=CFACPR"]),
    ],
)
def test_vendor_split_has_no_return(case, columns, load, cases):
    market, _ = load([cases / case / "bars.csv"], column=columns)
    assert get_returns(market.bars).filter(date=EX_DATE)["close"].item() == pytest.approx(0)


def test_error_names_a_factor_column_with_an_unknown_header(load, cases):
    with pytest.raises(BadDataError, match='--column "factor=CFACPR"'):
        load([cases / "crsp-cfacpr/bars.csv"], column=CRSP_COLUMNS)


ADJUSTMENT_COLUMNS = {
    "multiply": FACTOR.alias("adj_factor"),
    "divide": (1.25 / FACTOR).alias("factor"),
    "ex-date-multiply": (1 / EX_DATE_RATIO).alias("adj_factor"),
    "ex-date-divide": EX_DATE_RATIO.alias("factor"),
    "ex-date-divide, else 0": EX_DATE_RATIO.replace(1, 0).alias("factor"),
    "ex-date-divide, else blank": EX_DATE_RATIO.replace(1, None).alias("factor"),
    "adjusted close": (CLOSE * FACTOR / 1.25).alias("Kurs bereinigt"),
    "previous close": (CLOSE.shift().over("ticker") / EX_DATE_RATIO).alias("Vortag"),
}


@pytest.mark.parametrize("kind", ADJUSTMENT_COLUMNS)
def test_each_adjustment_column_gives_true_returns_and_raw_prices(kind, universe, load):
    raw = undo_adjustment(universe)
    bars = load(raw.with_columns(ADJUSTMENT_COLUMNS[kind]))[0].bars
    assert_frame_equal(get_returns(bars), get_returns(universe))
    assert_frame_equal(undo_adjustment(bars, pl.col("factor")).drop("factor"), raw)


@pytest.mark.parametrize("kind", ["ex-date-multiply", "ex-date-divide", "previous close"])
@pytest.mark.parametrize(("last_stored", "first_appended"), [(8, 11), (11, 11), (13, 14), (14, 12), (14, 7), (7, 6)])
def test_append_continues_the_accumulated_factor(kind, last_stored, first_appended, universe, load):
    raw = undo_adjustment(universe).with_columns(ADJUSTMENT_COLUMNS[kind])
    stored, report = load(raw.filter(date(2024, 3, last_stored) >= DATE), factor_kind=kind * (kind != "previous close"))
    market, _ = load(raw.filter(date(2024, 3, first_appended) <= DATE), onto=stored, factor_kind=report.factor_kind)
    assert_frame_equal(get_returns(market.bars), get_returns(universe))


@pytest.mark.parametrize("kind", ["ex-date-divide", "previous close"])
def test_ex_date_during_a_suspension_is_applied(kind, universe, load):
    suspended = pl.when(DATE != EX_DATE).then("volume").alias("volume")
    market, _ = load(undo_adjustment(universe).with_columns(ADJUSTMENT_COLUMNS[kind], suspended))
    assert_frame_equal(get_returns(market.bars), get_returns(universe.filter(DATE != EX_DATE)))


def test_adjusted_prices_are_not_changed_by_extra_columns(universe, load):
    shares = pl.when(date(2024, 3, 20) <= DATE).then(3.0).otherwise(2.0)
    extra_columns = {
        "factor": EX_DATE_RATIO,
        "unadjusted": CLOSE / FACTOR,
        "market_cap": CLOSE * shares,
        "shares": shares,
    }
    assert load(universe.with_columns(**extra_columns))[0].bars.equals(universe)


def test_market_cap_is_not_detected_as_an_adjusted_close(universe, load):
    with pytest.raises(BadDataError, match="the column 'cap' accounts for their jumps"):
        load(undo_adjustment(universe).with_columns(cap=universe["close"] * 7))


def test_small_ex_date_factor_needs_the_option(universe, load):
    ratio = pl.when(DATE == EX_DATE).then(1.002).otherwise(1.0)
    raw = undo_adjustment(universe, ratio.cum_prod().over("ticker")).with_columns(factor=ratio)
    with pytest.raises(BadDataError, match="--factor-kind ex-date-multiply"):
        load(raw)
    assert_frame_equal(get_returns(load(raw, factor_kind="ex-date-divide")[0].bars), get_returns(universe))


def test_option_that_leaves_price_jumps_at_factor_changes_is_rejected(universe, load):
    with pytest.raises(BadDataError, match="they jump at 12 of the factor's 12 steps"):
        load(universe.with_columns(factor=FACTOR), prices="raw")


def test_raw_vwap_with_adjusted_prices_is_adjusted(load, cases):
    bars = load([cases / "raw-vwap/bars.csv"], field=["vwap"])[0].bars
    assert (bars["close"] / bars["vwap"] - 1).abs().max() < 0.015


def test_price_fields_are_adjusted_and_other_fields_are_not(universe, load):
    fields = {"average": (pl.col("high") + pl.col("low")) / 2, "limit_up": CLOSE * 1.1, "turnover": pl.lit(0.7)}
    raw = undo_adjustment(universe).with_columns(adj_factor=FACTOR, **fields)
    bars = load(raw, field=list(fields))[0].bars
    assert_frame_equal(bars.drop("factor"), universe.with_columns(**fields))
    with pytest.raises(BadDataError, match="vwap is far from the prices"):
        load(universe.with_columns(vwap=CLOSE * 3), field=["vwap"])


def test_adjustment_by_subtraction_is_reported(universe, load, cases):
    _, report = load([cases / "additive-adjustment/bars.csv"])
    (warning,) = (text for text in report.warnings if "daily price limit" in text)
    assert "+21% on 2024-03-07" in warning
    assert "-25% on 2024-03-12" in warning
    with pytest.raises(BadDataError, match=r"dividends.*--column adj_close="):
        load(universe.with_columns(adj_close=CLOSE - 30))


@pytest.mark.parametrize(
    ("prefix", "ratio", "evidence"), [("SH6000", 1.25, "12 moves exceed the daily"), ("X", 2, "12 overnight jumps")]
)
def test_unadjusted_universe_is_rejected_unless_allowed(prefix, ratio, evidence, universe, load):
    universe = universe.with_columns(pl.col("ticker").str.replace("S", prefix))
    raw = undo_adjustment(universe, pl.when(DATE >= EX_DATE).then(ratio).otherwise(1))
    with pytest.raises(BadDataError, match=f"{evidence}.* --allow-unadjusted"):
        load(raw)
    market, report = load(raw, allow_unadjusted=True)
    assert market.bars.equals(raw)
    assert any("2024-03-11" in text for text in report.warnings)


def test_crashes_are_not_detected_as_splits(universe, load):
    declines = pl.Series(np.repeat(np.linspace(1.55, 1.9, 12), universe.height // 12))
    crashed = undo_adjustment(universe, pl.when(DATE >= EX_DATE).then(declines).otherwise(1))
    assert load(crashed)[0].bars.equals(crashed)
