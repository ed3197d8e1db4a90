"""Small markets for the engine's tests."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl

from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, Sample
from alphalode_factors.ir.graph import create_constant, create_field, create_node

START = date(2015, 1, 1)
CLOSE, VOLUME = create_field("close"), create_field("volume")


def get_date(offset):
    """Return the date `offset` days after START."""
    return START + timedelta(int(offset))


def build_pct_change(periods, operand=CLOSE):
    return create_node(
        "sub", create_node("div", operand, create_node("shift", operand, params=(periods,))), create_constant(1)
    )


def build_rolling(operator_name, operand, window, *params):
    return create_node(operator_name, operand, params=(window, window, *params))


def create_panel(histories):
    """Return a panel with one ticker for each dict of equal-length columns in `histories`."""
    frames = [
        pl.DataFrame({name: np.asarray(column, float) for name, column in columns.items()}).with_columns(
            date=pl.lit(START) + pl.duration(days=pl.int_range(pl.len())), ticker=pl.lit(f"T{index:04}")
        )
        for index, columns in enumerate(histories)
    ]
    return Panel.from_market(Market(pl.concat(frames)))


def create_random_market(ticker_count=60, day_count=150, seed=0, ragged=True):
    """Return a market of random walks.

    With `ragged`, tickers list, delist, are suspended, and join and leave the index.
    """
    rng, shape = np.random.default_rng(seed), (ticker_count, day_count)
    close = np.exp(rng.normal(3, 1, (ticker_count, 1)) + np.cumsum(rng.normal(0, 0.02, shape), axis=1))
    tickers = np.array([f"T{index:04}" for index in range(ticker_count)])
    bars = pl.DataFrame(
        {
            "date": np.tile(np.datetime64(START) + np.arange(day_count), ticker_count),
            "ticker": np.repeat(tickers, day_count),
            "open": (close * np.exp(rng.normal(0, 0.005, shape))).ravel(),
            "high": close.ravel() * 1.02,
            "low": close.ravel() * 0.98,
            "close": close.ravel(),
            "volume": np.exp(rng.normal(12, 1, (ticker_count, 1)) + rng.normal(0, 0.4, shape)).ravel().round(),
            "sector": np.repeat(rng.choice(["bank", "car", "drug", "oil"], ticker_count), day_count),
        }
    )
    if not ragged:
        return Market(bars)
    listing_days, delisting_days = (
        rng.integers(-4 * day_count, day_count // 2, (ticker_count, 1)),
        rng.integers(day_count // 2, 5 * day_count, (ticker_count, 1)),
    )
    has_bar = (
        (np.arange(day_count) >= listing_days) & (np.arange(day_count) <= delisting_days) & (rng.random(shape) > 0.03)
    )
    join_days, leave_days = (
        rng.integers(-2 * day_count, day_count // 2, ticker_count),
        rng.integers(day_count // 2, 3 * day_count, ticker_count),
    )
    members = pl.DataFrame(
        {"ticker": tickers, "start": list(map(get_date, join_days)), "end": list(map(get_date, leave_days))}
    )
    return Market(bars.filter(has_bar.ravel()), members)


def create_full_sample(panel, **options):
    return Sample.from_panel(panel, START, get_date(100_000), **options)


def to_sample_frame(sample, **values_by_bar):
    """Return the member-days of `sample` as a pandas frame, with a column for each array in `values_by_bar`."""
    columns = {name: values[sample.bar] for name, values in values_by_bar.items()}
    return pd.DataFrame({"day": sample.day, "ticker": sample.ticker, "label": sample.label, **columns})
