"""The cost model that the optimizer and the simulator share: fees, square-root market impact and borrowing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.market_rules import get_stamp_duty_cut
from alphalode_portfolio.trading_market import TradingMarket


@dataclass(frozen=True)
class CostModel:
    """Trading a value q costs max(rate * q, `min_cost`) + impact * sigma * sqrt(q / ADV) * q."""

    buy_rate: float
    sell_rate: float
    min_cost: float
    impact_coefficients: Floats  # impact * sigma / sqrt(ADV), by ticker
    borrow_rate: float  # For one day, as a share of the short positions' value.

    @classmethod
    def from_market(cls, market: TradingMarket, day: int) -> Self:
        """Return the costs at the open after `day`, from what is known at its close."""
        settings, rules, history = market.settings, market.rules, market.history
        coefficients = np.zeros(len(market.tickers))
        if settings.impact:
            coefficients = settings.impact * history.volatility[day] / np.sqrt(history.average_traded_value[day])
        sell_rate = rules.sell_cost
        if market.region == "cn" and settings.exchange_rules and settings.sell_cost is None:
            sell_rate -= get_stamp_duty_cut(market.dates[day])
        return cls(
            settings.buy_cost, sell_rate, rules.min_cost, coefficients, settings.borrow_cost / rules.days_per_year
        )

    def compute_fee(self, value: float, is_buy: bool) -> float:
        return max(value * (self.buy_rate if is_buy else self.sell_rate), self.min_cost)

    def compute_impact(self, ticker: int, value: float) -> float:
        return float(self.impact_coefficients[ticker] * value**1.5)

    def compute_affordable_value(self, ticker: int, value: float, cash: float) -> float:
        """Return the value that `cash` can buy after costs, at the impact rate of an order of `value`."""
        impact_rate = self.impact_coefficients[ticker] * value**0.5
        return max(min(cash / (1 + self.buy_rate + impact_rate), (cash - self.min_cost) / (1 + impact_rate)), 0.0)
