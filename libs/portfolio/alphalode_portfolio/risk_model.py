"""A factor risk model, V = B F B' + D, estimated from past bars alone."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.linalg
from cachetools import LRUCache
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.blas import limit_blas_threads
from alphalode_portfolio.exposures import FIRST_INDUSTRY, FactorExposures
from alphalode_portfolio.history import MarketHistory

Indices = NDArray[np.intp]

WINDOW_DAYS = 250
HALF_LIFE_DAYS = 90
REFIT_CALENDAR_DAYS = 14
MAX_STATISTICAL_FACTORS = 10
MIN_STATISTICAL_SIZE = 40  # Days, and tickers.
RIDGE_PENALTY = 0.5  # In stocks. It identifies the industries, whose exposures sum to the market's.
SPECIFIC_PRIOR_DAYS = 20  # The weight of the median in each specific variance.
PRIOR_MARKET_VARIANCE, PRIOR_SPECIFIC_VARIANCE = 0.012**2, 0.02**2  # Each has the weight of one day.


@dataclass(frozen=True)
class RiskForecast:
    """The covariance of the next day's returns of some tickers: exposures @ covariance @ exposures.T + specific."""

    names: tuple[str, ...]  # `market`, the styles, the industries of these tickers, and then `statistical:N`.
    exposures: Floats  # Ticker by factor.
    covariance: Floats
    specific_variance: Floats

    def compute_volatility(self, weights: Floats) -> float:
        """Return the daily standard deviation of the return of `weights`; of active weights, the tracking error."""
        exposure = weights @ self.exposures
        return float(np.sqrt(exposure @ self.covariance @ exposure + self.specific_variance @ weights**2))


@dataclass(frozen=True)
class _Fit:
    covariance: Floats  # Of all named factors, and then the statistical ones.
    loadings: Floats  # Ticker by statistical factor. These factors have a variance of 1.
    specific_variance: Floats


class RiskModel:
    """Named factors from daily cross-sectional regressions, and principal components of their residuals.

    Exposures change daily. The rest is refitted on the first trading day of each fixed period of REFIT_CALENDAR_DAYS,
    so a forecast depends on its day alone, not on the days that were requested before.
    """

    def __init__(self, history: MarketHistory) -> None:
        self.history, self.exposures = history, FactorExposures(history)
        self._regressions: LRUCache[int, tuple[Floats, Floats]] = LRUCache(2 * WINDOW_DAYS)
        self._periods = history.panel.dates.astype(np.int64) // REFIT_CALENDAR_DAYS
        self._fits: dict[int, _Fit] = {}

    def get_forecast(self, day: int, tickers: Indices) -> RiskForecast:
        """Return the forecast for `tickers` at the close of `day`."""
        fit_day = int(np.searchsorted(self._periods, self._periods[day]))
        if fit_day not in self._fits:
            with limit_blas_threads():
                self._fits[fit_day] = self._fit(fit_day)
        fit, named = self._fits[fit_day], self.exposures.get_matrix(day, tickers)
        columns, component_count = _get_used_columns(named), fit.loadings.shape[1]
        factors = np.append(columns, len(self.exposures.names) + np.arange(component_count))
        names = map(self.exposures.names.__getitem__, columns.tolist())
        return RiskForecast(
            (*names, *(f"statistical:{number}" for number in range(1, component_count + 1))),
            np.hstack([named[:, columns], fit.loadings[tickers]]),
            fit.covariance[np.ix_(factors, factors)],
            fit.specific_variance[tickers],
        )

    def get_factor_returns(self, days: range) -> pl.DataFrame:
        """Return the date and each named factor's close-to-close return, which applies to the previous day's exposures.

        The rest of a ticker's return is its specific return.
        """
        with limit_blas_threads():
            returns = np.array([self._get_regression(day)[0] for day in days])
        frame = pl.DataFrame(returns, list(self.exposures.names), orient="row")
        return frame.insert_column(0, pl.Series("date", self.history.panel.dates[days]))

    def _get_regression(self, day: int) -> tuple[Floats, Floats]:
        if day not in self._regressions:
            self._regressions[day] = self._regress_returns(day)
        return self._regressions[day]

    def _regress_returns(self, day: int) -> tuple[Floats, Floats]:
        """Return the factor returns of `day`, and each ticker's residual, corrected for the degrees of freedom."""
        returns = self.history.returns[day]
        factor_returns, residuals = np.zeros(len(self.exposures.names)), np.full(len(returns), np.nan)
        tickers = np.flatnonzero(np.isfinite(returns))
        is_member = self.history.member[day - 1, tickers]
        if not is_member.any():
            return factor_returns, residuals
        exposures = self.exposures.get_matrix(day - 1, tickers)
        columns = _get_used_columns(exposures[is_member])
        exposures = exposures[:, columns]
        design, identity = exposures[is_member], np.eye(len(columns))
        gram = design.T @ design
        inverse = np.linalg.inv(gram + RIDGE_PENALTY * identity * (columns > 0))
        factor_returns[columns] = inverse @ (returns[tickers[is_member]] @ design)
        freedom = max(1 - (inverse * gram).sum() / len(design), 0.25)
        scale = np.where(is_member, freedom**-0.5, 1.0)
        residuals[tickers] = (returns[tickers] - exposures @ factor_returns[columns]) * scale
        return factor_returns, residuals

    def _fit(self, day: int) -> _Fit:
        days = np.arange(max(day - WINDOW_DAYS + 1, 0), day + 1)
        factor_returns, residuals = map(np.array, zip(*map(self._get_regression, days.tolist()), strict=True))
        weights = 0.5 ** ((day - days) / HALF_LIFE_DAYS) * np.isfinite(residuals).any(axis=1)
        cell_weights = np.isfinite(residuals) * weights[:, None]
        residuals = np.where(cell_weights > 0, residuals, 0.0)
        weight_sums, squares = cell_weights.sum(axis=0), (cell_weights * residuals**2).sum(axis=0)
        variance = (squares + PRIOR_SPECIFIC_VARIANCE) / (weight_sums + 1)
        members = np.flatnonzero(self.history.member[day] & (weight_sums > 0))
        median = np.median(variance[members]) if len(members) else PRIOR_SPECIFIC_VARIANCE
        variance = (variance * weight_sums + median * SPECIFIC_PRIOR_DAYS) / (weight_sums + SPECIFIC_PRIOR_DAYS)
        loadings, components = _estimate_components(residuals / np.sqrt(variance), weights, members)
        loadings *= np.sqrt(variance)[:, None]
        # A style can absorb part of a statistical factor, so their covariance is not 0.
        series = np.hstack([factor_returns * np.sqrt(weights / (weights.sum() + 1))[:, None], components])
        columns, covariance = _get_used_columns(series), np.zeros((series.shape[1],) * 2)
        covariance[np.ix_(columns, columns)] = series[:, columns].T @ series[:, columns]
        covariance[0, 0] += PRIOR_MARKET_VARIANCE / (weights.sum() + 1)
        return _Fit(covariance, loadings, np.maximum(variance - (loadings**2).sum(axis=1), 0.25 * variance))


def _get_used_columns(matrix: Floats) -> Indices:
    """Omit the industries that are absent, so that one that appears later cannot change the rounding."""
    return np.flatnonzero(matrix.any(axis=0) | (np.arange(matrix.shape[1]) < FIRST_INDUSTRY))


def _estimate_components(residuals: Floats, weights: Floats, members: Indices) -> tuple[Floats, Floats]:
    """Return the principal components of the `members`' standardized `residuals`: loadings, and unit daily series.

    Only the part of an eigenvalue above the Marchenko-Pastur bound counts, because pure noise reaches that bound.
    """
    if min(int(np.count_nonzero(weights)), len(members)) < MIN_STATISTICAL_SIZE:
        return np.zeros((residuals.shape[1], 0)), np.zeros((len(weights), 0))
    weights = weights / weights.sum()
    scaled = residuals * np.sqrt(weights)[:, None]
    sample, day_count = scaled[:, members], len(weights)
    eigenvalues, vectors = scipy.linalg.eigh(
        sample @ sample.T, subset_by_index=(day_count - MAX_STATISTICAL_FACTORS, day_count - 1)
    )
    noise_bound = (1 + np.sqrt(len(members) * (weights**2).sum())) ** 2
    components = np.flatnonzero(eigenvalues > noise_bound)[::-1]
    loadings, observed = np.zeros((scaled.shape[1], len(components))), np.flatnonzero(scaled.any(axis=0))
    shrinkage = np.sqrt(1 - noise_bound / eigenvalues[components])
    loadings[observed] = scaled[:, observed].T @ vectors[:, components] * shrinkage
    return loadings, vectors[:, components]
