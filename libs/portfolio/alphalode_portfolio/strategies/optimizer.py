"""The mean-variance strategy: long-only against a benchmark, or market-neutral."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.account import Account
from alphalode_portfolio.alpha import compute_alphas
from alphalode_portfolio.benchmark_weights import compute_benchmark_weights
from alphalode_portfolio.costs import CostModel
from alphalode_portfolio.exposures import INDUSTRY_PREFIX, STYLES
from alphalode_portfolio.optimization import ExposureLimit, OptimizationError, PortfolioProblem, solve_portfolio
from alphalode_portfolio.risk_model import RiskForecast
from alphalode_portfolio.strategies import Strategy, Target, TickerIndices
from alphalode_portfolio.tracking import predict_tracking_error
from alphalode_portfolio.trading_market import TradingMarket


class Optimizer(Strategy):
    """Maximizes expected return less risk and amortized costs, within the limits of the settings."""

    name = "optimizer"

    def __init__(self, market: TradingMarket, scores: Floats) -> None:
        super().__init__(market, scores)
        self.alphas, self.benchmark_weights = compute_alphas(market, scores), compute_benchmark_weights(market)

    def compute_target(self, day: int, account: Account) -> Target:
        if np.isnan(self.scores[day]).all():
            return Target()
        tickers, problem = self.build_problem(day, account)
        try:
            weights = self._solve_within_volume(problem, day, tickers, account)
        except OptimizationError as error:
            return Target(failure=str(error))
        traded = np.flatnonzero(weights != problem.current)
        # If cash runs out, the buys with the least alpha are cut.
        traded = traded[np.argsort(-problem.alpha[traded], kind="stable")]
        return Target(tickers[traded], weights[traded])

    def build_problem(self, day: int, account: Account) -> tuple[TickerIndices, PortfolioProblem]:
        """Return the tickers that are held, scored or in the benchmark at the close of `day`, and their problem."""
        market, settings, prices = self.market, self.settings, self.market.get_raw_close(day)
        is_scored = np.isfinite(self.scores[day] + market.open[day])
        tickers = np.flatnonzero(is_scored | (account.shares != 0) | (self.benchmark_weights[day] > 0))
        value, alpha, benchmark = account.compute_value(prices), self.alphas[day], self.benchmark_weights[day, tickers]
        current = account.compute_position_values(prices)[tickers] / value
        is_in_universe = market.member[day, tickers] | (benchmark > 0)
        risk, costs = market.risk_model.get_forecast(day, tickers), CostModel.from_market(market, day)
        # A former constituent gets the alpha that most favors closing its position. Unless it also offsets the fees
        # of a replacement, weak scores leave the position open for months.
        round_trip_rate = (costs.buy_rate + costs.sell_rate) / settings.amortization_days
        exit_alpha = -np.sign(current) * (np.nanmax(np.abs(alpha)) + round_trip_rate)
        lower, upper = self._compute_bounds(day, tickers, current, benchmark)
        # Investing idle cash is not turnover.
        idle_cash = 0.0 if settings.market_neutral else max(1 - 2 * settings.cash_buffer - current.sum(), 0.0)
        return tickers, PortfolioProblem(
            alpha=np.where(is_in_universe, np.nan_to_num(alpha[tickers]), exit_alpha),
            current=current,
            benchmark=benchmark,
            risk=risk,
            risk_aversion=settings.risk_aversion,
            buy_rate=costs.buy_rate / settings.amortization_days,
            sell_rate=costs.sell_rate / settings.amortization_days,
            impact=costs.impact_coefficients[tickers] * value**0.5 / settings.amortization_days,
            borrow_rate=costs.borrow_rate,
            lower=lower,
            upper=upper,
            exposure_limits=tuple(self._iter_exposure_limits(risk, benchmark.sum())),
            max_traded=2 * (settings.max_portfolio_turnover or np.inf) + idle_cash,
            max_gross=settings.max_gross if settings.market_neutral else np.inf,
            max_volatility=(settings.max_tracking_error or np.inf) / market.rules.days_per_year**0.5,
        )

    def _compute_bounds(
        self, day: int, tickers: TickerIndices, current: Floats, benchmark: Floats
    ) -> tuple[Floats, Floats]:
        market, settings = self.market, self.settings
        upper = np.minimum(benchmark + settings.max_active_weight, settings.max_weight)
        lower = -upper if settings.market_neutral else (benchmark - settings.max_active_weight).clip(0, upper)
        # A position without a score may shrink, but it grows only as far as the limits require.
        is_unscored = np.isnan(self.scores[day, tickers])
        inner_lower = np.minimum(current, 0).clip(lower, upper)
        inner_upper = np.maximum(current, 0).clip(lower, upper)
        lower, upper = np.where(is_unscored, inner_lower, lower), np.where(is_unscored, inner_upper, upper)
        is_frozen = market.is_restricted[tickers] | np.isnan(market.open[day, tickers])
        return np.where(is_frozen, current, lower), np.where(is_frozen, current, upper)

    def _iter_exposure_limits(self, risk: RiskForecast, benchmark_total: float) -> Iterator[ExposureLimit]:
        settings, buffer = self.settings, self.settings.cash_buffer
        if settings.market_neutral:
            yield ExposureLimit("cash_buffer", 0, -buffer, buffer)
        else:
            yield ExposureLimit("cash_buffer", 0, 1 - 2 * buffer - benchmark_total, 1 - buffer - benchmark_total)
        for column, name in enumerate(risk.names):
            if name in STYLES and (limit := settings.max_style_exposure):
                yield ExposureLimit("max_style_exposure", column, -limit, limit)
            elif name.startswith(INDUSTRY_PREFIX) and (limit := settings.max_industry_exposure):
                yield ExposureLimit("max_industry_exposure", column, -limit, limit)

    def _solve_within_volume(
        self, problem: PortfolioProblem, day: int, tickers: TickerIndices, account: Account
    ) -> Floats:
        """Keep each trade within `max_participation` of ADV, unless only larger trades meet the limits."""
        if participation := self.settings.max_participation:
            value = account.compute_value(self.market.get_raw_close(day))
            max_trades = participation * self.market.history.average_traded_value[day, tickers] / value
            lower, upper = (
                (problem.current + sign * max_trades).clip(problem.lower, problem.upper) for sign in (-1, 1)
            )
            try:
                return solve_portfolio(replace(problem, lower=lower, upper=upper))
            except OptimizationError:
                pass  # The larger orders fill partly, so the holdings approach the limits over several days.
        return solve_portfolio(problem)

    def compute_daily_columns(self, days: range, holdings: pl.DataFrame) -> dict[str, Floats]:
        market, previous_days = self.market, slice(days.start - 1, days.stop - 1)
        benchmark = self.benchmark_weights
        returns = market.close[days.start : days.stop] / market.close[previous_days] - 1
        columns = {
            "tracked": np.where(benchmark[previous_days] > 0, benchmark[previous_days] * returns, 0.0).sum(axis=1),
            "predicted_tracking_error": predict_tracking_error(market, days, holdings, benchmark),
        }
        if self.settings.market_neutral:
            columns["benchmark"] = columns["members"] = columns["tracked"]
        return columns

    def iter_warnings(self, days: range, balances: pl.DataFrame) -> Iterator[str]:
        yield from super().iter_warnings(days, balances)
        for failure, count in balances["failure"].value_counts().sort("failure").filter(pl.col("failure") != "").rows():
            yield f"On {count} of {len(days)} days the holdings were kept, because {failure}."
        if self.settings.max_industry_exposure and not self.market.history.industry_column:
            yield "max_industry_exposure had no effect without an industry column: attach one, or set `industry`."
