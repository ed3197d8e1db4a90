"""The `Strategy` extension point. Each module of this package defines one subclass."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.account import Account
from alphalode_portfolio.alpha import CALIBRATION_DAYS
from alphalode_portfolio.trading_market import TradingMarket
from alphalode_research.config.trading import BacktestConfig

TickerIndices = NDArray[np.intp]


@dataclass(frozen=True)
class Target:
    """The weights that a strategy trades to. Other holdings are kept, so `Target()` places no order."""

    tickers: TickerIndices = field(default_factory=lambda: np.zeros(0, np.intp))  # Buys fill in this order.
    weights: Floats = field(default_factory=lambda: np.zeros(0))  # Shares of the account's value at the close.
    # As in Qlib, resize the buys at the open: they split this share of the cash that the sales leave.
    open_cash_share: float | None = None
    failure: str = ""  # Why the holdings are kept, if no portfolio meets the limits or the solver failed.


class Strategy(ABC):
    """Chooses target weights from `scores` (day by ticker, NaN without a score) and the settings of `market`."""

    name: ClassVar[str]  # The value of `backtest.strategy` that selects it.

    def __init__(self, market: TradingMarket, scores: Floats) -> None:
        self.market, self.scores, self.settings = market, scores, market.settings

    @classmethod
    def count_score_days(cls, settings: BacktestConfig) -> int:
        """Return how many days of scores, up to and including its own, a day's target depends on."""
        return CALIBRATION_DAYS + settings.alpha_horizon + 1  # What `compute_alphas` reads.

    @abstractmethod
    def compute_target(self, day: int, account: Account) -> Target:
        """Return the target for the open after `day`. It must be a pure function of `account` and rows up to `day`."""

    def compute_daily_columns(self, days: range, holdings: pl.DataFrame) -> dict[str, Floats]:
        """Return the columns that the strategy adds to the `daily` frame of a backtest of `days`, or replaces."""
        return {}

    def iter_warnings(self, days: range, balances: pl.DataFrame) -> Iterator[str]:
        """Yield the warnings about a backtest of `days`; `balances` is its `Simulation.balances`."""
        if day_count := np.count_nonzero(np.isnan(self.scores[days.start - 1 : days.stop - 1]).all(axis=1)):
            yield f"On {day_count} of {len(days)} days there were no scores to trade on, and the holdings were kept."


def create_strategy(market: TradingMarket, scores: Floats) -> Strategy:
    """Return the strategy that `market.settings.strategy` names."""
    return get_strategy_type(market.settings.strategy)(market, scores)


def get_strategy_type(name: str) -> type[Strategy]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return {subclass.name: subclass for subclass in Strategy.__subclasses__()}[name]
