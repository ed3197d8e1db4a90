"""The weights of the portfolio that the optimizer tracks."""

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.history import compute_rolling_sum
from alphalode_portfolio.trading_market import TradingMarket


def compute_benchmark_weights(market: TradingMarket) -> Floats:
    """Return the weights at each close, by day and ticker.

    They are the latest index weights, drifted with prices, or else equal over the constituents. A ticker that has not
    traded for `delisted_after` days has no weight. A market-neutral portfolio's benchmark is cash: all 0.
    """
    history = market.history
    if market.settings.market_neutral:
        return np.zeros(market.member.shape)
    is_listed = compute_rolling_sum(np.isfinite(market.open), market.settings.delisted_after) > 0
    weights = (market.member & is_listed).astype(float)
    if market.index_weights is not None:
        frame = market.index_weights.filter(pl.col("ticker").is_in(market.tickers.implode()))
        snapshots = frame.sort("date").partition_by("date")
        dates = np.array([snapshot["date"][0] for snapshot in snapshots], "datetime64[D]")
        starts = np.searchsorted(market.dates, dates)
        base_days = np.maximum(np.searchsorted(market.dates, dates, side="right") - 1, 0)
        for snapshot, base, start, stop in zip(snapshots, base_days, starts, [*starts[1:], None], strict=False):
            rows, tickers = slice(start, stop), market.get_ticker_indices(snapshot["ticker"])
            growth = np.nan_to_num(history.last_close[rows, tickers] / history.last_close[base, tickers], nan=1.0)
            weights[rows] = 0.0
            weights[rows, tickers] = snapshot["weight"].to_numpy() * growth * is_listed[rows, tickers]
    totals = np.cumsum(weights, axis=1)[:, -1:]  # A sequential sum, whose rounding ignores tickers without weight.
    return np.asarray(weights / np.where(totals > 0, totals, 1.0))
