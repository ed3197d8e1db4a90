"""Runs a backtest of scores, and returns its daily frame, summary and warnings."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.account import Account
from alphalode_portfolio.blas import limit_blas_threads
from alphalode_portfolio.performance import BacktestSummary, summarize_backtest
from alphalode_portfolio.qlib_adapter.runner import XALPHA_PRICE_LIMIT, simulate_in_qlib
from alphalode_portfolio.simulator import Simulation, simulate_strategy
from alphalode_portfolio.strategies import Strategy, create_strategy
from alphalode_portfolio.trading_market import TradingMarket
from alphalode_research.config.regions import is_partial_year

BacktestEngine = Literal["native", "qlib"]
MAX_CAPPED_SHARE = 0.05  # Of the orders; above it, `max_participation` causes a warning.


@dataclass(frozen=True)
class BacktestResult:
    """
    `daily` has one row for each trading day:
        date
        gross: the account's return before costs, close to close; the net return is gross - cost
        cost, turnover: fees, impact and borrowing, and buys plus sales, as shares of the previous day's account value
        holdings: tickers held at the close. A blocked sale keeps its replacement, so there can be more than `top`
        benchmark: its close-to-close return; null throughout unless the data's benchmark spans these days
        members: the same for the equal-weighted members
        value: the account at the close
        tracked (optimizer): the return of the weights that it tracks. If it is market-neutral, this column, `benchmark`
            and `members` are 0
        predicted_tracking_error (optimizer): of the holdings at the close, annualized
    `holdings` has one row for each day and position at the close: date, ticker, shares, price, value, weight.
    `trades` has one row for each order: date, ticker, side, ordered_shares, shares (filled), price (the open), value,
        fees, impact, status (filled, or what limited the fill: suspended, price_limit, participation or cash).
    `balances` is `Simulation.balances` with a date: it has each day's cash.
    Shares and prices are unadjusted. Qlib's engine has no `holdings` or `trades`.
    """

    daily: pl.DataFrame
    summary: BacktestSummary
    holdings: pl.DataFrame | None
    trades: pl.DataFrame | None
    balances: pl.DataFrame

    def get_account(self, market: TradingMarket, day: int) -> Account:
        """Return the account at the close of `day`, an index of `market.dates`. Before the first day it is all cash."""
        if self.holdings is None:
            raise ValueError("engine qlib records no holdings: use the native engine")
        close_date, shares = market.dates[day].item(), np.zeros(len(market.tickers))
        positions, cash = self.holdings.filter(date=close_date), self.balances.filter(date=close_date)["cash"]
        shares[market.get_ticker_indices(positions["ticker"])] = positions["shares"].to_numpy()
        return Account(shares, market.settings.cash if close_date < self.balances["date"][0] else cash.item())


def run_backtest(
    market: TradingMarket, scores: pl.DataFrame, *, last: date | None = None, engine: BacktestEngine = "native"
) -> BacktestResult:
    """Trade `scores` (date, ticker, score; higher is better) on `market`.

    A day's scores are traded at the next open, and a day without scores places no orders. Only finite scores of that
    day's constituents count. Trading starts in cash on the day after the first score, and ends on `last`, by default
    the day after the last score. Pass a segment's end as `last` to exclude later days.

    `engine="qlib"` runs XAlpha's protocol in Qlib, which takes tens of seconds.

    Raises ValueError for scores that cannot be traded, and QlibError if Qlib is missing or fails.
    """
    if engine not in get_args(BacktestEngine):
        raise ValueError(f"unknown engine {engine!r}: use one of {', '.join(get_args(BacktestEngine))}")
    signal = market.to_signal(scores, "score")
    days = market.get_trading_days(signal, last)
    strategy = create_strategy(market, signal)
    if engine == "qlib":
        simulation = Simulation(simulate_in_qlib(market, signal, days))
    else:
        simulation = simulate_strategy(strategy, days)
    balances = simulation.balances.insert_column(0, pl.Series("date", market.dates[days]))
    previous_value = pl.col("value").shift(fill_value=market.settings.cash)
    benchmark = market.compute_benchmark_returns(days)

    def to_account_share(amount: pl.Expr) -> pl.Expr:
        return pl.when(previous_value > 0).then(amount / previous_value).otherwise(0.0)

    daily = balances.select(
        "date",
        gross=to_account_share(pl.col("value") + pl.col("fees") - previous_value),
        cost=to_account_share(pl.col("fees")),
        turnover=to_account_share(pl.col("traded")),
        holdings="holdings",
        benchmark=pl.lit(None, pl.Float64) if benchmark is None else pl.Series(benchmark),
        members=pl.Series(market.compute_universe_returns(days)),
        value="value",
    )
    if simulation.holdings is not None:
        with limit_blas_threads():
            columns = strategy.compute_daily_columns(days, simulation.holdings)
        daily = daily.with_columns(pl.Series(name, values) for name, values in columns.items())
    warnings = tuple(_iter_warnings(strategy, days, simulation, benchmark, engine))
    summary = summarize_backtest(daily, market.rules.days_per_year, warnings)
    return BacktestResult(daily, summary, simulation.holdings, simulation.trades, balances)


def _iter_warnings(
    strategy: Strategy, days: range, simulation: Simulation, benchmark: Floats | None, engine: BacktestEngine
) -> Iterator[str]:
    market, settings, day_count = strategy.market, strategy.settings, len(days)
    if benchmark is None and not settings.market_neutral:
        yield "No benchmark spans these days, so aer and ir are over the equal-weighted members."
    yield from strategy.iter_warnings(days, simulation.balances)
    yield from iter_restricted_warnings(market)
    if (trades := simulation.trades) is not None:
        capped_count = (trades["status"] == "participation").sum()
        if capped_count > MAX_CAPPED_SHARE * trades.height:
            yield (
                f"max_participation = {settings.max_participation:g} limited {capped_count} of {trades.height} orders. "
                "Lower `cash`, or import the data with --volume-unit if its volume is not in shares."
            )
    if delisted_count := simulation.balances["delisted"].sum():
        yield (
            f"{delisted_count} of the holdings never traded again in this data. Each became cash "
            f"{settings.delisted_after} trading days later, at its last close less {settings.delisting_loss:.0%}."
        )
    if is_partial_year(day_count, market.rules.days_per_year):
        yield (
            f"The backtest covers {day_count} trading days, less than a year: "
            "any annualized figure is an extrapolation."
        )
    if engine == "qlib" and market.rules.price_limits:
        yield (
            f"Qlib blocks a trade at the open if that day's close moves {XALPHA_PRICE_LIMIT:.1%} or more, "
            "which is not known at the open."
        )


def iter_restricted_warnings(market: TradingMarket) -> Iterator[str]:
    known_tickers = set(market.tickers.str.to_lowercase())
    if unknown_tickers := [name for name in market.settings.restricted if name.lower() not in known_tickers]:
        yield f"`restricted` names tickers that the data does not have: {', '.join(unknown_tickers)}."
