"""Tests of a mean IC that are valid in small samples.

Each test is a Student t. It is reported as the normal quantile of the same tail probability, so one threshold has the
same false-positive rate at any number of degrees of freedom.
"""

from math import copysign, log1p, sqrt
from typing import NamedTuple

import numpy as np

from alphalode_factors.engine.arrays import Floats, allocate_lanes
from alphalode_factors.engine.pool import Pool
from alphalode_factors.engine.scores import PreparedFactor, flatten_blocks

HORIZONS_PER_DEGREE = 1.5  # the variance reads cycles of 3 horizons or longer


class MeanEstimate(NamedTuple):
    mean: float
    standard_error: float  # 0 if it cannot be estimated
    degrees_of_freedom: float

    @property
    def normalized_t(self) -> float:
        return normalize_t(self.mean / self.standard_error, self.degrees_of_freedom) if self.standard_error else 0.0


def normalize_t(t: float, degrees_of_freedom: float) -> float:
    """Return the normal quantile with the tail probability of Student's `t`, by Hill's expansion (ACM 395)."""
    shifted_degrees = degrees_of_freedom - 0.5
    y, b = shifted_degrees * log1p(t * t / degrees_of_freedom), 48 * shifted_degrees**2
    higher_terms = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    return copysign(sqrt(y) * (1 + (higher_terms + y + 3) / b), t)


def count_degrees_of_freedom(day_count: int, horizon: int) -> int:
    return int(day_count / (HORIZONS_PER_DEGREE * horizon))


def estimate_over_time(daily_ic: Floats, horizon: int) -> MeanEstimate:
    """Estimate the mean of the finite `daily_ic`, with an equal-weighted cosine long-run variance.

    The lowest cosine coefficients are nearly independent of each other and of the mean, and each is one degree of
    freedom. Overlapping labels attenuate all but the zero frequency, so each is divided by that attenuation.
    """
    series = daily_ic[np.isfinite(daily_ic)]
    day_count, degrees = len(series), count_degrees_of_freedom(len(series), horizon)
    if not degrees or np.ptp(series) == 0:
        return MeanEstimate(0.0, 0.0, degrees)
    centered = series - (mean := float(series.mean()))
    # The transform of the mirrored series is twice the type-II cosine transform, up to a phase.
    power = np.abs(np.fft.rfft(np.concatenate([centered, centered[::-1]]))[1 : degrees + 1]) ** 2 / (2 * day_count)
    attenuation = _estimate_attenuation(centered, horizon)[1 : degrees + 1]
    return MeanEstimate(mean, sqrt(float((power / attenuation).mean()) / day_count), degrees)


def _estimate_attenuation(centered: Floats, horizon: int) -> Floats:
    """Return the spectrum at each cosine frequency, relative to frequency zero, that label overlap implies.

    The autocorrelation at lag k is (1 - k / horizon) * persistence ** k, where persistence is the factor's own.
    """
    lags = np.arange(horizon)
    first_autocorrelation = (centered[1:] * centered[:-1]).sum() / (centered * centered).sum()
    persistence = np.clip(first_autocorrelation * horizon / max(horizon - 1, 1), 0.0, 1.0)
    spectrum = 2 * np.fft.rfft((1 - lags / horizon) * persistence**lags, 2 * len(centered)).real - 1
    return np.asarray(spectrum / spectrum[0])


def estimate_over_tickers(daily_ic: Floats, factor: PreparedFactor, pool: Pool) -> MeanEstimate:
    """Estimate the mean partial IC over the finite days of `daily_ic`, with a variance clustered by ticker.

    Tickers differ in mean return for years, so an arbitrary constant per ticker has a stable IC. The daily series
    cannot show that variance. The degrees of freedom are Satterthwaite's effective number of tickers, less one.
    """
    grid = pool.sample.grid
    day_mask = allocate_lanes(grid.block_count, fill=0.0)
    flatten_blocks(pool.sample, day_mask)[:] = np.isfinite(daily_ic)
    residual = pool.add_factors([factor]).basis[-1]  # unit length each day
    residual *= np.repeat(day_mask, np.diff(grid.starts), axis=0)
    products, weights = (
        np.bincount(grid.ticker, np.einsum("ij,ij->i", residual, other)) for other in (pool.unexplained, residual)
    )
    if not (day_count := float(weights.sum())):
        return MeanEstimate(0.0, 0.0, 0)
    mean, degrees = float(products.sum()) / day_count, max(day_count**2 / float((weights**2).sum()) - 1, 1.0)
    variance = float(((products - mean * weights) ** 2).sum()) * (degrees + 1) / degrees
    return MeanEstimate(mean, sqrt(variance) / day_count, degrees)


def compute_robust_t(daily_ic: Floats, factor: PreparedFactor, pool: Pool) -> float:
    """Return the smaller in size of the normalized t over time and over tickers, with the sign of the mean IC."""
    time_t = estimate_over_time(daily_ic, pool.sample.horizon).normalized_t
    ticker_t = estimate_over_tickers(daily_ic, factor, pool).normalized_t
    return copysign(min(abs(time_t), abs(ticker_t)), time_t)
