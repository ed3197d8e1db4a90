"""Small markets and scores for the prediction and backtest tests, from arrays of shape (day, ticker)."""

from datetime import date

import numpy as np
import polars as pl

from alphalode_factors.data.market import Market


def create_calendar(day_count, start=date(2019, 1, 1)):
    return np.busday_offset(np.datetime64(start), np.arange(day_count), roll="forward")


def create_tickers(ticker_count):
    return [f"SH{600000 + index}" for index in range(ticker_count)]


def create_long_frame(dates=None, tickers=None, **grids):
    day_count, ticker_count = np.shape(next(iter(grids.values())))
    dates, tickers = create_calendar(day_count) if dates is None else dates, tickers or create_tickers(ticker_count)
    columns = {
        name: np.broadcast_to(grid, (day_count, ticker_count)).astype(float).T.ravel() for name, grid in grids.items()
    }
    return pl.DataFrame({"date": np.tile(dates, ticker_count), "ticker": np.repeat(tickers, day_count), **columns})


def create_market(close, open=None, volume=1000.0, members=None, benchmark=None, **extra_columns):
    """Return a market from arrays of shape (day, ticker). A NaN `close` is a day without a bar."""
    close = np.asarray(close, float)
    open = close if open is None else open
    high, low = np.maximum(open, close), np.minimum(open, close)
    bars = create_long_frame(close=close, open=open, high=high, low=low, volume=volume, **extra_columns)
    bars = bars.filter(pl.col("close").is_not_nan()).sort("ticker", "date")
    if benchmark is not None:
        benchmark = pl.DataFrame({"date": create_calendar(len(benchmark)), "open": benchmark, "close": benchmark})
    return Market(bars, members, benchmark)


def create_irregular_market(seed, day_count=60, ticker_count=30):
    """Return a market with suspensions, zero-volume bars, limit opens and dividends.

    Its prices are exact in float32.
    """
    rng = np.random.default_rng(seed)
    gaps = np.where(
        rng.random((day_count, ticker_count)) < 0.06, rng.choice([-0.1, 0.1], (day_count, ticker_count)), 0.0
    )
    moves = rng.normal(0, 0.02, (day_count, ticker_count))
    close = 20 * np.cumprod((1 + gaps) * (1 + moves), axis=0)
    grids = {
        "close": np.where(rng.random((day_count, ticker_count)) < 0.05, np.nan, close),
        "open": close / (1 + moves),
        "volume": np.where(rng.random((day_count, ticker_count)) < 0.03, 0.0, 1000.0),
        "factor": np.cumprod(1 + 0.03 * (rng.random((day_count, ticker_count)) < 0.02), axis=0),
    }
    return create_market(**{name: grid.astype(np.float32).astype(float) for name, grid in grids.items()})
