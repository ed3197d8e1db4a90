"""The holdings and cash of an account: the only state that is carried from one day to the next."""

from dataclasses import dataclass

import numpy as np

from alphalode_factors.engine.arrays import Floats


@dataclass(frozen=True)
class Account:
    """An account at a day's close."""

    shares: Floats  # Unadjusted shares of each of the market's tickers; negative for a short position.
    cash: float  # Includes the proceeds of short sales.

    def compute_position_values(self, raw_prices: Floats) -> Floats:
        return np.where(self.shares != 0, self.shares * raw_prices, 0.0)

    def compute_value(self, raw_prices: Floats) -> float:
        is_held = self.shares != 0
        return self.cash + float((self.shares[is_held] * raw_prices[is_held]).sum())
