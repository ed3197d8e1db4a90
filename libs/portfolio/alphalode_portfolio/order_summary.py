"""An account's value, tracking error and exposures, before and after its orders."""

from dataclasses import dataclass

import numpy as np

from alphalode_portfolio.account import Account
from alphalode_portfolio.benchmark_weights import compute_benchmark_weights
from alphalode_portfolio.blas import limit_blas_threads
from alphalode_portfolio.orders import Orders
from alphalode_portfolio.trading_market import TradingMarket


@dataclass(frozen=True)
class AccountRisk:
    """Relative to the benchmark weights."""

    predicted_tracking_error: float  # Annualized.
    exposures: dict[str, float]  # By named factor.


def apply_orders(market: TradingMarket, account: Account, orders: Orders) -> Account:
    """Return `account` after every one of `orders` has filled at the close and at its expected cost."""
    shares = account.shares.copy()
    shares[orders.tickers] += orders.shares
    payment = np.nansum(orders.shares * market.get_raw_close(orders.day)[orders.tickers])
    return Account(shares, float(account.cash - payment - orders.to_frame(market)["expected_cost"].to_numpy().sum()))


def forecast_account_risk(market: TradingMarket, day: int, account: Account) -> AccountRisk:
    prices, benchmark = market.get_raw_close(day), compute_benchmark_weights(market)[day]
    tickers = np.flatnonzero((account.shares != 0) | (benchmark > 0))
    active = (account.compute_position_values(prices) / account.compute_value(prices) - benchmark)[tickers]
    forecast = market.risk_model.get_forecast(day, tickers)
    with limit_blas_threads():
        exposures = zip(forecast.names, (active @ forecast.exposures).tolist(), strict=True)
        return AccountRisk(
            forecast.compute_volatility(active) * market.rules.days_per_year**0.5,
            {name: value for name, value in exposures if name in market.risk_model.exposures.names},
        )


def get_benchmark_name(market: TradingMarket, day: int) -> str:
    if market.settings.market_neutral:
        return "cash"
    has_weights = market.index_weights is not None and (market.index_weights["date"] <= market.dates[day].item()).any()
    return "index weights" if has_weights else "equal-weighted universe"
