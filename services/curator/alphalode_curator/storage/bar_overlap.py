"""Decides whether two tables of bars hold the same securities on the same days.

Tickers are matched by their daily returns, so the result does not depend on ticker spelling, price adjustment,
rounding, or further tickers and days in either table.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

MIN_SHARED_FRACTION = 0.1  # of the smaller table's tickers; one shared benchmark ticker is no overlap
MIN_CORRELATION = 0.95
MIN_RETURN_COUNT = 5
FALSE_MATCH_RATE = 1e-6  # for one pair of independent tickers; it raises the threshold for short series
MAX_ABSOLUTE_RETURN = 0.09  # Larger returns are unadjusted splits or limit moves, which identify no ticker.
MIN_DAY_COUNT = 120
MAX_DAY_COUNT = 250
MAX_TICKER_COUNT = 200


def has_overlap(left_file: Path, right_file: Path, first: date, last: date) -> bool:
    """Return whether the two Parquet files share bars from `first` to `last`, inclusive."""
    tables = [pl.scan_parquet(file, glob=False) for file in (left_file, right_file)]
    left_days, right_days = (table.select(pl.col("date").unique()).collect()["date"].to_numpy() for table in tables)
    shared_days = np.intersect1d(left_days, right_days)
    indices = _sample_day_indices(shared_days, first, last)
    if len(indices) < MIN_RETURN_COUNT:
        return False
    smaller, larger = sorted((_load_returns(table, shared_days, indices) for table in tables), key=len)
    if not len(smaller):
        return False
    sample = smaller[_sample_evenly(0, len(smaller), MAX_TICKER_COUNT)]
    return bool(_find_matches(sample, larger).mean() >= MIN_SHARED_FRACTION)


def _sample_day_indices(days: NDArray[np.datetime64], first: date, last: date) -> NDArray[np.intp]:
    """Sample the `days` from `first` to `last`, extended to both sides if fewer than `MIN_DAY_COUNT`."""
    start, stop = int((days < np.datetime64(first)).sum()), int((days <= np.datetime64(last)).sum())
    if start >= stop:
        return np.empty(0, np.intp)
    margin = max(0, MIN_DAY_COUNT - (stop - start))
    return _sample_evenly(max(1, start - margin), min(len(days), stop + margin), MAX_DAY_COUNT)


def _sample_evenly(start: int, stop: int, max_count: int) -> NDArray[np.intp]:
    return np.linspace(start, stop, min(max_count, stop - start), endpoint=False).astype(np.intp)


def _load_returns(table: pl.LazyFrame, days: NDArray[np.datetime64], indices: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return a ticker-by-day matrix of the returns that end on `days[indices]`, with 0 for an unusable return."""
    needed_days = days[np.union1d(indices - 1, indices)]
    bars = table.select("date", "ticker", "close").filter(pl.col("date").is_in(needed_days.tolist())).collect()
    rows = bars["ticker"].rank("dense").to_numpy().astype(np.intp) - 1
    closes = np.full((rows.max() + 1, len(needed_days)), np.nan)
    closes[rows, needed_days.searchsorted(bars["date"].to_numpy())] = bars["close"].to_numpy()
    columns = needed_days.searchsorted(days[indices])
    with np.errstate(divide="ignore", invalid="ignore"):
        returns = closes[:, columns] / closes[:, columns - 1] - 1
    usable = np.where(np.abs(returns) < MAX_ABSOLUTE_RETURN, returns, 0.0)
    return np.asarray(usable[np.count_nonzero(usable, axis=1) >= MIN_RETURN_COUNT])


def _find_matches(left: NDArray[np.float64], right: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each row of `left`, return whether a row of `right` has the same returns where both are non-zero."""
    left_mask, right_mask = (left != 0).astype(np.float64), (right != 0).astype(np.float64)
    counts = left_mask @ right_mask.T
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = left @ right.T / np.sqrt((left**2 @ right_mask.T) * (left_mask @ right.T**2))
        # For n independent returns, P(|correlation| > r) is at most (1 - r^2)^((n - 1) / 2).
        thresholds = np.maximum(MIN_CORRELATION, np.sqrt(1 - FALSE_MATCH_RATE ** (2 / (counts - 1))))
    return np.asarray(((counts >= MIN_RETURN_COUNT) & (correlations >= thresholds)).any(axis=1))
