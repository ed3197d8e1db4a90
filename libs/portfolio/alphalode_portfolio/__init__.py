"""
Portfolio backtests: the returns of trading scores, after costs.

    market = TradingMarket.from_market(data, "cn", settings)  # once for a data set
    result = run_backtest(market, scores, last=segment_end)  # .daily, .summary, .holdings and .trades
    orders = generate_orders(create_strategy(market, signal), day, account)  # for the open after `day`
    daily = simulate_long_short(market, signal, hold=horizon)  # one factor's top minus bottom quintile

Truncate `data` at the last permitted day before building the `TradingMarket`: whether a ticker trades again is
the only information that it reads from later days.
"""

from alphalode_portfolio.account import Account
from alphalode_portfolio.backtest import BacktestEngine, BacktestResult, run_backtest
from alphalode_portfolio.long_short import simulate_long_short
from alphalode_portfolio.orders import Orders, generate_orders
from alphalode_portfolio.performance import BacktestSummary, compute_annual_return, summarize_backtest
from alphalode_portfolio.qlib_adapter.environment import QlibError
from alphalode_portfolio.strategies import Strategy, Target, create_strategy
from alphalode_portfolio.trading_market import TradingMarket

__all__ = [
    "Account",
    "BacktestEngine",
    "BacktestResult",
    "BacktestSummary",
    "Orders",
    "QlibError",
    "Strategy",
    "Target",
    "TradingMarket",
    "compute_annual_return",
    "create_strategy",
    "generate_orders",
    "run_backtest",
    "simulate_long_short",
    "summarize_backtest",
]
