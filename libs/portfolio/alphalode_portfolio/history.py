"""Trailing statistics of a market's bars. Row t of every array depends on days up to t only."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine import Panel
from alphalode_factors.engine.arrays import Floats, stable_cached_property

BoolArray = NDArray[np.bool_]

VOLATILITY_DAYS = 60
AVERAGE_VOLUME_DAYS = 20
PRIOR_VOLATILITY = 0.03  # Has the weight of one day, so that a new listing has an estimate.
MAX_DAILY_RETURN = 0.25  # Estimates clip returns here, because a resumption or a bad price would dominate them.


@dataclass(frozen=True, eq=False)
class MarketHistory:
    """Arrays of day by ticker, each computed on first use."""

    panel: Panel
    member: BoolArray
    industry_column: str | None

    def to_grid(self, field: str) -> Floats:
        """Return column `field` on the days with a trade, and NaN on the others."""
        panel = self.panel
        if field not in panel.fields:
            return np.broadcast_to(np.nan, self.member.shape)
        values = np.full(self.member.shape, np.nan)
        values[panel.day, panel.ticker] = np.where(self.is_traded_bar, panel.get_column(field), np.nan)
        return values

    @stable_cached_property
    def is_traded_bar(self) -> BoolArray:
        return np.asarray(np.all([self.panel.get_column(name) > 0 for name in ("open", "close", "volume")], axis=0))

    @stable_cached_property
    def volume(self) -> Floats:
        """Adjusted shares, so that a product with an adjusted price is a value in currency."""
        return self.to_grid("volume")

    @stable_cached_property
    def last_close(self) -> Floats:
        return fill_forward(self.to_grid("close"))

    @stable_cached_property
    def returns(self) -> Floats:
        """Clipped returns since the previous trade; NaN without a trade."""
        returns = self.last_close / shift_one_day(self.last_close) - 1
        return np.where(np.isnan(self.volume), np.nan, returns.clip(-MAX_DAILY_RETURN, MAX_DAILY_RETURN))

    @stable_cached_property
    def volatility(self) -> Floats:
        """The root mean square of the daily returns of VOLATILITY_DAYS."""
        squares = compute_rolling_sum(self.returns**2, VOLATILITY_DAYS) + PRIOR_VOLATILITY**2
        return np.sqrt(squares / (compute_rolling_sum(np.isfinite(self.returns), VOLATILITY_DAYS) + 1))

    @stable_cached_property
    def average_traded_value(self) -> Floats:
        """ADV: the mean of close * volume over the traded days of AVERAGE_VOLUME_DAYS, else its last value.

        It is infinite before a ticker's first trade, when no impact can be estimated.
        """
        means = fill_forward(compute_rolling_mean(self.last_close * self.volume, AVERAGE_VOLUME_DAYS))
        return np.where(means > 0, means, np.inf)


def shift_one_day(values: Floats) -> Floats:
    return np.concatenate([np.full_like(values[:1], np.nan), values[:-1]])


def fill_forward(values: Floats) -> Floats:
    """Replace each NaN in `values`, in place, by the previous day's value."""
    for previous, current in pairwise(values):
        np.copyto(current, previous, where=np.isnan(current))
    return values


def compute_rolling_sum(values: Floats | BoolArray, window: int) -> Floats:
    """Return the sum of the values other than NaN in the last `window` rows."""
    sums = np.cumsum(np.where(np.isnan(values), 0.0, values), axis=0)
    sums[window:] -= sums[:-window].copy()
    return sums


def compute_rolling_mean(values: Floats, window: int) -> Floats:
    counts = compute_rolling_sum(np.isfinite(values), window)
    return compute_rolling_sum(values, window) / np.where(counts > 0, counts, np.nan)
