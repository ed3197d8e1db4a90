"""Converts a strategy's target weights to the next open's orders. Backtests and live trading share this code."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.account import Account
from alphalode_portfolio.blas import limit_blas_threads
from alphalode_portfolio.costs import CostModel
from alphalode_portfolio.history import BoolArray
from alphalode_portfolio.strategies import Strategy, Target, TickerIndices
from alphalode_portfolio.trading_market import TradingMarket

MAX_FEE_RATE = 0.01  # An adjustment of a holding is skipped if `min_cost` exceeds this share of its value.


@dataclass(frozen=True)
class Orders:
    """The orders for the open after `day`, with one array entry for each order."""

    day: int
    tickers: TickerIndices
    shares: Floats  # Unadjusted shares in whole lots, negative for a sale. An exit includes its odd lot.
    is_buy: BoolArray
    target_weights: Floats  # Before rounding to lots. 0 is an exit, which also sells shares distributed overnight.
    open_cash_share: float | None  # See `Target`. If set, the shares of a buy are only an estimate.
    failure: str

    def to_frame(self, market: TradingMarket) -> pl.DataFrame:
        """Return ticker, side, shares, price (the unadjusted close), target_weight and expected_cost."""
        prices, costs = market.get_raw_close(self.day)[self.tickers], CostModel.from_market(market, self.day)
        expected_costs = [
            costs.compute_fee(value, is_buy) + costs.compute_impact(ticker, value)
            for ticker, value, is_buy in zip(self.tickers, np.abs(self.shares) * prices, self.is_buy, strict=True)
        ]
        return pl.DataFrame(
            {
                "ticker": market.tickers.gather(self.tickers),
                "side": np.where(self.is_buy, "buy", "sell"),
                "shares": np.abs(self.shares),
                "price": prices,
                "target_weight": self.target_weights,
                "expected_cost": np.array(expected_costs, float),
            }
        ).filter(pl.col("shares") > 0)


def generate_orders(strategy: Strategy, day: int, account: Account) -> Orders:
    """Return the orders for the open after `day`. It is pure, and reads no row of the market after `day`."""
    market = strategy.market
    all_prices = market.get_raw_close(day)
    value = account.compute_value(all_prices)
    with limit_blas_threads():
        target = strategy.compute_target(day, account) if value > 0 else Target()
    tickers, prices, held = target.tickers, all_prices[target.tickers], account.shares[target.tickers]
    change = np.divide(target.weights * value, prices, out=held.copy(), where=prices > 0) - held
    minimums, increments = market.get_lot_sizes(day, tickers)
    sizes = np.abs(change)
    # Rounding to the nearest lot keeps the account fully invested; the simulator never overdraws it.
    sizes = np.where(increments > 0, np.round(sizes / np.maximum(increments, 1)) * increments, sizes)
    is_too_small = (sizes < minimums) | ((held != 0) & (sizes * prices * MAX_FEE_RATE < market.rules.min_cost))
    shares = np.where(is_too_small, 0.0, np.copysign(sizes, change))
    # Rounding up must not reverse a position.
    is_exit = (held != 0) & ((target.weights == 0) | ((held + shares) * target.weights <= 0))
    shares = np.where(is_exit, -held, shares)
    is_resized = (held == 0) & (target.open_cash_share is not None)
    is_placed = (shares != 0) | is_resized
    return Orders(
        day,
        tickers[is_placed],
        shares[is_placed],
        ((shares > 0) | is_resized)[is_placed],
        np.where(is_exit, 0.0, target.weights)[is_placed],
        target.open_cash_share,
        target.failure,
    )
