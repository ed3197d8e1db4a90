"""Runs factors in real pandas, which the product never does, and compares the engine's values with the result."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
from support.shared_data import CORPUS, SHARED

from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, evaluate_graphs
from alphalode_factors.language import BASE_FIELDS, FactorCompileError, FieldSchema, compile_factor, read_factors

SCHEMA = FieldSchema.from_names(["x"], ["sector"])


@cache
def load_corpus(name):
    return {item.name: item.code for item in read_factors((CORPUS / f"{name}.py").read_text(), ".py")}


def get_compile_error(code, **options):
    try:
        compile_factor(code, **options)
    except FactorCompileError as error:
        return error
    return None


def build_function_source(body):
    """Return a factor function for `body`: lines or `;`-separated statements over c, v and r, then the result."""
    *steps, result = body.split("\n") if "\n" in body else body.split("; ")
    lines = ["c, v, r = df['close'].copy(), df['volume'].copy(), df['ret_1'].copy()", *steps, f"return {result}"]
    return "def factor(df):\n    " + "\n    ".join(lines)


def add_primitive_columns(bars):
    """Return `bars` with each primitive computed from its definition, independently of the product's graphs."""
    o, h, low, c, v = (bars[name] for name in BASE_FIELDS)
    previous, span = c.shift(), h - low
    true_range = pd.concat([span, (h - previous).abs(), (low - previous).abs()], axis=1).max(axis=1)
    upper, lower = h - np.maximum(o, c), np.minimum(o, c) - low
    return bars.assign(
        prev_close=previous,
        log_close=np.log(c),
        ret_1=np.log(c / previous),
        gap_1=np.log(o / previous),
        intra_1=np.log(c / o),
        bar_range=span,
        true_range=true_range,
        dollar_volume=c * v,
        range_pct_1d_prev_close=span / previous,
        true_range_pct_1d_prev_close=true_range / previous,
        close_location_range_1d_ohlc=((c - low) / span).where(span != 0, 0.5),
        body_to_range_1d_ohlc=((c - o) / span).where(span != 0, 0.0),
        upper_shadow_to_range_1d_ohlc=(upper / span).where(span != 0, 0.0),
        lower_shadow_to_range_1d_ohlc=(lower / span).where(span != 0, 0.0),
        shadow_imbalance_1d_ohlc=((lower - upper) / span).where(span != 0, 0.0),
        log_volume=np.log1p(v),
        log_dollar_volume=np.log1p(c * v),
        hl_mid_price=(h + low) / 2,
        oc_mid_price=(o + c) / 2,
        close_to_open_ratio=c / o - 1,
    )


class ReferenceData:
    def __init__(self, bars, members=None):
        self.bars = bars.sort("ticker", "date")
        self.panel = Panel.from_market(Market(self.bars, members))
        self.table = self.bars.to_pandas().set_index(["date", "ticker"])
        self.frames = [add_primitive_columns(frame) for _, frame in self.table.groupby(level="ticker")]

    def evaluate_in_engine(self, graph):
        return evaluate_graphs(self.panel, [graph])[0]

    def evaluate_in_pandas(self, code, name="factor", frames=None):
        scope = {"np": np, "pd": pd}
        exec(code, scope)
        with warnings.catch_warnings(action="ignore"):
            results = [(scope[name](frame.copy()), frame.index) for frame in frames or self.frames]
        values = np.concatenate([pd.Series(item, index=index).to_numpy(float) for item, index in results])
        return np.where(np.isinf(values), np.nan, values)


def find_mismatches(actual, expected, tolerance=1e-7):
    """Return a mask of the bars that differ by more than `tolerance` times the value or the median magnitude."""
    magnitudes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    absolute_tolerance = tolerance * (np.median(magnitudes) if magnitudes.size else 1)
    return ~np.isclose(actual, expected, rtol=tolerance, atol=absolute_tolerance, equal_nan=True)


@cache
def create_simulated_data(lengths=(260, 130, 7, 1), seed=0):
    """Return random walks with zero-return and zero-range days, and a field `x` with NaNs, ties and zeros."""
    rng, frames = np.random.default_rng(seed), []
    for index, day_count in enumerate(lengths):
        close = 20 * np.exp(np.cumsum(rng.normal(0, 0.025, day_count) * (np.arange(day_count) % 17 != 9)))
        has_range = np.arange(day_count) % 23 != 11
        open_ = close * np.exp(rng.normal(0, 0.012, day_count) * has_range)
        columns = {
            "date": np.datetime64("2015-01-01") + np.arange(day_count),
            "ticker": f"T{index:02}",
            "open": open_,
            "high": np.maximum(open_, close) * (1 + 0.02 * rng.random(day_count) * has_range),
            "low": np.minimum(open_, close) * (1 - 0.02 * rng.random(day_count) * has_range),
            "close": close,
            "volume": np.exp(rng.normal(12, 0.5, day_count)).round(),
            "x": np.where(rng.random(day_count) < 0.15, np.nan, rng.integers(-3, 4, day_count)),
            "sector": "abc"[index % 3],
        }
        frames.append(pl.DataFrame(columns))
    return ReferenceData(pl.concat(frames))


def load_real_data(name, tickers=slice(None)):
    bars = pl.read_parquet(SHARED / "data" / name / "bars.parquet").with_columns(pl.col("date").cast(pl.Date))
    selected_tickers = bars["ticker"].unique().sort()[tickers]
    bars = bars.filter(pl.col("date").dt.year() <= 2021, pl.col("ticker").is_in(selected_tickers.implode()))
    return ReferenceData(bars.select("date", "ticker", pl.col(BASE_FIELDS).cast(pl.Float64)))
