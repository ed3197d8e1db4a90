"""The named factor exposures of the risk model: market, styles and industries."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats, stable_cached_property
from alphalode_portfolio.history import (
    MarketHistory,
    compute_rolling_mean,
    compute_rolling_sum,
    fill_forward,
    shift_one_day,
)

STYLES = ("beta", "size", "volatility", "momentum", "reversal", "liquidity")
FIRST_INDUSTRY = 1 + len(STYLES)  # The columns are the market, STYLES and then the industries.
INDUSTRY_PREFIX = "industry:"
MARKET_CAP_FIELD = "market_cap"
YEAR_DAYS, QUARTER_DAYS, MONTH_DAYS = 250, 60, 20
BETA_PRIOR_DAYS = 20  # The weight of a beta of 1.
MAX_Z_SCORE = 3.0


class FactorExposures:
    """Exposures by day and ticker. Styles are z-scores over that day's constituents; a missing one is 0."""

    def __init__(self, history: MarketHistory) -> None:
        self.history = history

    @stable_cached_property
    def names(self) -> tuple[str, ...]:
        """`market`, STYLES, and `industry:NAME` for each industry."""
        return ("market", *STYLES, *(INDUSTRY_PREFIX + name for name in self.industries))

    @property
    def industries(self) -> tuple[str, ...]:
        return tuple(self.history.panel.groups.get(self.history.industry_column or "", ()))

    def get_style(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._styles[STYLES.index(name)])

    def get_matrix(self, day: int, tickers: NDArray[np.intp]) -> Floats:
        """Return the exposures at the close of `day`, with a row for each of `tickers` and a column for each name."""
        matrix = np.zeros((len(tickers), len(self.names)))
        matrix[:, 0], matrix[:, 1:FIRST_INDUSTRY] = 1.0, self._styles[:, day, tickers].T
        if self.history.industry_column:
            codes = self.industry_codes[day, tickers]
            rows = np.flatnonzero(codes >= 0)
            matrix[rows, FIRST_INDUSTRY + codes[rows]] = 1.0
        return matrix

    @stable_cached_property
    def industry_codes(self) -> NDArray[np.int32]:
        """Indices of `industries`, by day and ticker; -1 without an industry."""
        codes = fill_forward(self.history.to_grid(self.history.industry_column or ""))
        return np.nan_to_num(codes, nan=-1).astype(np.int32)

    @stable_cached_property
    def _styles(self) -> NDArray[np.float32]:
        history = self.history
        is_listed = history.member & (compute_rolling_sum(np.isfinite(history.volume), MONTH_DAYS) > 0)
        traded_value = history.last_close * history.volume
        adv = np.where(np.isfinite(history.average_traded_value), history.average_traded_value, np.nan)
        size = np.log(fill_forward(compute_rolling_mean(traded_value, YEAR_DAYS)).clip(min=1e-9))
        if MARKET_CAP_FIELD in history.panel.fields:
            market_cap = history.to_grid(MARKET_CAP_FIELD)
            log_cap = np.log(fill_forward(np.where(market_cap > 0, market_cap, np.nan)))
            # A day before the first market capitalization keeps traded value.
            size = np.where((np.isfinite(log_cap) & is_listed).any(axis=1, keepdims=True), log_cap, size)
        log_returns = np.log1p(history.returns)
        month_return = compute_rolling_sum(log_returns, MONTH_DAYS)
        descriptors: dict[str, Callable[[], Floats]] = {
            "beta": self._compute_beta,
            "size": lambda: size,
            "volatility": lambda: np.log(history.volatility),
            "momentum": lambda: compute_rolling_sum(log_returns, YEAR_DAYS) - month_return,
            "reversal": lambda: -month_return,
            "liquidity": lambda: np.log(adv) - size,
        }
        styles = np.empty((len(STYLES), *history.member.shape), np.float32)
        for index, name in enumerate(STYLES):
            styles[index] = compute_z_scores(descriptors[name](), is_listed)
        return styles

    def _compute_beta(self) -> Floats:
        returns = self.history.returns
        is_counted = np.isfinite(returns) & (shift_one_day(self.history.member.astype(float)) > 0)
        market = np.where(np.isfinite(returns), _compute_row_means(returns, is_counted), np.nan)
        prior = BETA_PRIOR_DAYS * 0.01**2
        covariance, variance = (compute_rolling_sum(market * other, YEAR_DAYS) for other in (returns, market))
        return (covariance + prior) / (variance + prior)


def compute_z_scores(values: Floats, is_counted: NDArray[np.bool_]) -> Floats:
    """Standardize each row of `values` over its finite `is_counted` cells, clip, and center again. NaN becomes 0."""
    is_counted = is_counted & np.isfinite(values)
    deviations = values - _compute_row_means(values, is_counted)
    std = np.sqrt(_compute_row_means(deviations**2, is_counted))
    # Equal values leave only the rounding error of their mean.
    is_constant = std <= 1e-9 * _compute_row_means(np.abs(values), is_counted)
    z_scores = (deviations / np.where(is_constant, np.inf, std)).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    z_scores -= _compute_row_means(z_scores, is_counted)
    return np.where(np.isnan(z_scores), 0.0, z_scores)


def _compute_row_means(values: Floats, is_counted: NDArray[np.bool_]) -> Floats:
    """Return a column of means. The sums are sequential, so that uncounted columns cannot change their rounding."""
    counts = is_counted.sum(axis=1)
    sums = np.bincount(np.repeat(np.arange(len(values)), counts), values[is_counted], len(values))
    return np.asarray(sums / np.maximum(counts, 1))[:, None]
