"""Splits a backtest's daily return among the named factors of the risk model, specific returns and costs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.backtest import BacktestResult
from alphalode_portfolio.benchmark_weights import compute_benchmark_weights
from alphalode_portfolio.blas import limit_blas_threads
from alphalode_portfolio.exposures import FIRST_INDUSTRY, STYLES
from alphalode_portfolio.performance import MIN_DAILY_RETURN
from alphalode_portfolio.tracking import predict_tracking_error, sum_by_day_and_ticker
from alphalode_portfolio.trading_market import TradingMarket

COMPONENTS = ("market", "industry", *STYLES, "specific", "delay", "cost")


@dataclass(frozen=True)
class Attribution:
    """Each field has one row for each trading day.

    returns: date, `tracked` (the return of the tracked weights) and COMPONENTS. A row sums to the day's net return.
    exposures: date, and the active exposure after the open's fills to each named factor of the risk model.
    predicted_tracking_error: of the holdings at the close, annualized.
    """

    returns: pl.DataFrame
    exposures: pl.DataFrame
    predicted_tracking_error: Floats


def attribute_returns(market: TradingMarket, result: BacktestResult) -> Attribution:
    """Attribute `result`, a native backtest on `market`.

    The positions after the open's fills are valued at the previous close, and earn close-to-close factor and specific
    returns. `delay` removes the overnight move of the traded shares, which the account did not earn.
    """
    if result.holdings is None or result.trades is None:
        raise ValueError("engine qlib records no holdings: use the native engine")
    daily, holdings, trades = result.daily, result.holdings, result.trades
    first_day = int(np.searchsorted(market.dates, daily["date"].to_numpy()[0]))
    days = range(first_day, first_day + daily.height)
    held_values = sum_by_day_and_ticker(market, holdings, holdings["value"])
    traded_values = sum_by_day_and_ticker(market, trades, trades["value"] * np.where(trades["side"] == "buy", 1, -1))
    account_values = daily["value"].shift(fill_value=market.settings.cash).to_numpy()
    tracked_weights = compute_benchmark_weights(market) if "tracked" in daily else market.compute_universe_weights()
    factor_returns = market.risk_model.get_factor_returns(days).drop("date").to_numpy()
    exposures, (tracked, stock_returns, delay) = np.zeros(factor_returns.shape), np.zeros((3, len(days)))
    with limit_blas_threads():
        for row, day in enumerate(days):
            scale = 1 / account_values[row] if account_values[row] > 0 else 0.0
            held, traded, benchmark = held_values[day - 1] * scale, traded_values[day] * scale, tracked_weights[day - 1]
            tickers = np.flatnonzero((held != 0) | (traded != 0) | (benchmark > 0))
            opens, previous_close = market.open[day, tickers], market.close[day - 1, tickers]
            previous_close = np.where(np.isnan(previous_close), opens, previous_close)  # A ticker's first trade.
            returns = np.nan_to_num(market.close[day, tickers] / previous_close - 1)
            traded_at_close = np.nan_to_num(traded[tickers] * previous_close / opens)
            active = held[tickers] + traded_at_close - benchmark[tickers]
            exposures[row] = active @ market.risk_model.exposures.get_matrix(day - 1, tickers)
            tracked[row], stock_returns[row] = benchmark[tickers] @ returns, active @ returns
            delay[row] = (traded_at_close - traded[tickers]).sum()
        predicted = (
            daily["predicted_tracking_error"].to_numpy()
            if "predicted_tracking_error" in daily
            else predict_tracking_error(market, days, holdings, tracked_weights)
        )
    contributions = exposures * factor_returns
    components = {
        "tracked": tracked,
        "market": contributions[:, 0],
        "industry": contributions[:, FIRST_INDUSTRY:].sum(axis=1),
        **dict(zip(STYLES, contributions[:, 1:FIRST_INDUSTRY].T, strict=True)),
        "specific": stock_returns - contributions.sum(axis=1),
        "delay": delay,
        "cost": -daily["cost"],
    }
    exposure_columns = dict(zip(market.risk_model.exposures.names, exposures.T, strict=True))
    return Attribution(
        pl.DataFrame({"date": daily["date"], **components}),
        pl.DataFrame({"date": daily["date"], **exposure_columns}),
        predicted,
    )


def summarize_attribution(returns: pl.DataFrame, days_per_year: int) -> pl.DataFrame:
    """Summarize `Attribution.returns`, with a row for each of COMPONENTS.

    The columns `annual` and `cumulative` sum to the compounded excess return over the tracked weights, by logarithmic
    linking. `variance_share` is the component's covariance with the daily excess return over the latter's variance.
    """
    components = returns.select(COMPONENTS).to_numpy()
    excess = components.sum(axis=1)
    log_excess = np.log1p(np.maximum(excess, MIN_DAILY_RETURN))
    log_shares = np.divide(log_excess, excess, out=np.ones(len(excess)), where=excess != 0)
    log_contributions, deviations = (components * log_shares[:, None]).sum(axis=0), excess - excess.mean()

    def compound_contributions(values: Floats) -> Floats:
        total = values.sum()
        return np.asarray(values * np.expm1(total) / total) if total else values

    return pl.DataFrame(
        {
            "component": COMPONENTS,
            "annual": compound_contributions(log_contributions * days_per_year / len(excess)),
            "cumulative": compound_contributions(log_contributions),
            "variance_share": (components * deviations[:, None]).sum(axis=0) / ((deviations**2).sum() or np.inf),
        }
    )
