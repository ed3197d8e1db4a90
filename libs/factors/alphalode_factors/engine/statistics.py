"""Figures of a daily series. Days that do not count are NaN in it, and are left out."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from alphalode_factors.engine.arrays import Floats


class Summary(NamedTuple):
    mean: float  # NaN without a day
    ir: float  # mean / sample deviation; NaN without a deviation
    days: int
    positive_share: float


def compute_finite_mean(series: Floats, default: float = nan) -> float:
    counted = series[np.isfinite(series)]
    return float(counted.mean()) if len(counted) else default


def summarize_series(series: Floats) -> Summary:
    counted = series[np.isfinite(series)]
    if not len(counted):
        return Summary(nan, nan, 0, nan)
    mean = float(counted.mean())
    ir = mean / float(counted.std(ddof=1)) if np.ptp(counted) > 0 else nan
    return Summary(mean, ir, len(counted), float((counted > 0).mean()))


def compute_newey_west_t(series: Floats, lag: int) -> float:
    """The mean over its standard error with Bartlett weights, or 0 for a series that does not vary."""
    counted = series[np.isfinite(series)]
    if not len(counted) or np.ptp(counted) == 0:
        return 0.0
    centred = counted - counted.mean()
    lagged = sum((1 - k / (lag + 1)) * (centred[k:] * centred[:-k]).sum() for k in range(1, min(lag + 1, len(counted))))
    variance = float((centred * centred).sum() + 2 * lagged)
    return float(counted.sum()) / sqrt(variance) if variance > 0 else 0.0
