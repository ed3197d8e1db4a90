"""The capacity curve: backtests of the same scores at several account sizes."""

from dataclasses import dataclass, replace

import polars as pl

from alphalode_portfolio.backtest import BacktestResult, run_backtest
from alphalode_portfolio.performance import BacktestSummary
from alphalode_portfolio.trading_market import TradingMarket

CASH_MULTIPLES = (0.1, 1, 10, 100)
# Without impact, the account size hardly changes a return. These replace settings that are 0.
FALLBACK_IMPACT, FALLBACK_PARTICIPATION = 1.0, 0.1


@dataclass(frozen=True)
class CapacityPoint:
    cash: float
    impact: float
    max_participation: float
    gross_exposure: float  # The mean of long plus short weights. Capped orders leave a large account in cash.
    summary: BacktestSummary


def compute_capacity_curve(market: TradingMarket, scores: pl.DataFrame, result: BacktestResult) -> list[CapacityPoint]:
    """Trade `scores` at each of CASH_MULTIPLES. `result` is their native backtest on `market`, reused if it applies."""
    points, base = [], market.settings
    impact, participation = base.impact or FALLBACK_IMPACT, base.max_participation or FALLBACK_PARTICIPATION
    for cash in (base.cash * multiple for multiple in CASH_MULTIPLES):
        settings = base.model_copy(update={"cash": cash, "impact": impact, "max_participation": participation})
        # `replace` shares the fitted risk model and the trailing statistics.
        resized_market, last = replace(market, settings=settings), result.daily["date"][-1]
        resized = result if settings == base else run_backtest(resized_market, scores, last=last)
        assert resized.holdings is not None
        gross_exposure = float(resized.holdings["weight"].abs().sum()) / resized.daily.height
        points.append(CapacityPoint(cash, impact, participation, gross_exposure, resized.summary))
    return points
