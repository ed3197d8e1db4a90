"""Fills any strategy's orders at the open, and marks the account at the close."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.account import Account
from alphalode_portfolio.costs import CostModel
from alphalode_portfolio.orders import Orders, generate_orders
from alphalode_portfolio.strategies import Strategy
from alphalode_portfolio.trading_market import TradingMarket

MIN_ORDER_VALUE = 1e-5  # Cash left by rounding must not open a position.
SHARE_DECIMALS = 6  # Removes the rounding error of converting adjusted shares.
REVERSE_SPLIT_RATIO = 0.9  # An adjustment factor below this share of the previous day's indicates a reverse split.
_BALANCE_SCHEMA = pl.Schema(
    {"value": float, "fees": float, "traded": float, "holdings": int, "delisted": int, "cash": float, "failure": str}
)


class _Fill(NamedTuple):
    day: int
    ticker: int
    side: str
    ordered_shares: float
    shares: float
    price: float
    value: float
    fees: float
    impact: float
    status: str


@dataclass(frozen=True)
class Simulation:
    """
    balances: a row for each day. `value`, `fees` (all costs), `traded` (buys plus sales) and `cash` are in currency,
        `holdings` and `delisted` are counts, and `failure` is that of the day's `Target`.
    holdings, trades: see `BacktestResult`.
    """

    balances: pl.DataFrame
    holdings: pl.DataFrame | None = None
    trades: pl.DataFrame | None = None


def simulate_strategy(strategy: Strategy, days: range) -> Simulation:
    """Start in cash, and on each of `days` fill the orders that `strategy` placed at the previous close."""
    market = strategy.market
    broker = _Broker(market)
    account, rows, positions = Account(broker.shares.copy(), broker.cash), [], []
    for day in days:
        orders, costs = generate_orders(strategy, day - 1, account), CostModel.from_market(market, day - 1)
        fees, traded = broker.fill_orders(day, orders, costs)
        value, borrow_fee, delisted_count = broker.settle_day(day, costs)
        account = Account(np.round(broker.shares * market.get_adjustment(day), SHARE_DECIMALS), broker.cash)
        held = np.flatnonzero(broker.shares)
        rows.append((value, fees + borrow_fee, traded, len(held), delisted_count, broker.cash, orders.failure))
        positions.append((np.full(len(held), day), held, account.shares[held], market.get_raw_close(day)[held]))
    balances = pl.DataFrame(rows, schema=_BALANCE_SCHEMA, orient="row")
    holdings = pl.DataFrame(
        list(map(np.concatenate, zip(*positions, strict=True))), ["day", "ticker", "shares", "price"]
    )
    account_values = pl.lit(balances["value"]).gather(pl.col("day") - days.start)
    holdings = holdings.with_columns(value=pl.col("shares") * pl.col("price"))
    holdings = holdings.with_columns(weight=pl.col("value") / account_values)
    trades = pl.DataFrame(broker.fills, schema=_Fill.__annotations__, orient="row").filter(pl.col("ordered_shares") > 0)
    return Simulation(balances, _decode_indices(market, holdings), _decode_indices(market, trades))


def _decode_indices(market: TradingMarket, frame: pl.DataFrame) -> pl.DataFrame:
    dates = pl.Series("date", market.dates).gather(frame["day"])
    return frame.select(dates, market.tickers.gather(frame["ticker"]).alias("ticker"), pl.exclude("day", "ticker"))


class _Broker:
    """Holds the account in adjusted shares, so that splits and reinvested dividends need no event."""

    def __init__(self, market: TradingMarket) -> None:
        self.market, self.cash = market, market.settings.cash
        self.shares: Floats = np.zeros(len(market.tickers))
        self.fills: list[_Fill] = []

    def fill_orders(self, day: int, orders: Orders, costs: CostModel) -> tuple[float, float]:
        """Fill the sales and then the buys of `orders` at the open of `day`. Return their costs and their value."""
        adjustments, first_fill = self.market.get_adjustment(day)[orders.tickers], len(self.fills)
        # An order is converted at the ratio of an overnight reverse split, which would otherwise multiply its value.
        previous_adjustments = self.market.get_adjustment(orders.day)[orders.tickers]
        divisors = np.where(adjustments < REVERSE_SPLIT_RATIO * previous_adjustments, previous_adjustments, adjustments)
        sizes = np.abs(np.where(orders.target_weights == 0, self.shares[orders.tickers], orders.shares / divisors))
        # After a smaller decrease of the factor, an order that reduces a position must not reverse it.
        is_reduction = (self.shares[orders.tickers] * orders.shares < 0) & (orders.target_weights * orders.shares < 0)
        sizes = np.where(is_reduction, np.minimum(sizes, np.abs(self.shares[orders.tickers])), sizes)
        minimums, increments = self.market.get_lot_sizes(day, orders.tickers).tolist()
        for is_buy in (False, True):
            indices = np.flatnonzero(orders.is_buy == is_buy)
            if is_buy and orders.open_cash_share is not None:
                # The budget of a buy that cannot fill stays in cash.
                budget = self.cash * orders.open_cash_share / max(len(indices), 1)
                sizes[indices] = budget / self.market.open[day, orders.tickers[indices]]
            for index in indices.tolist():
                ticker, size, adjustment = int(orders.tickers[index]), float(sizes[index]), float(adjustments[index])
                lot = _Lot(minimums[index], increments[index], adjustment)
                if is_buy and orders.open_cash_share is not None:
                    size = lot.round_down(size) if math.isfinite(size) else orders.shares[index] / adjustment
                self._fill_order(day, ticker, size, is_buy, lot, costs)
        fees = traded = 0.0
        for fill in self.fills[first_fill:]:
            fees, traded = fees + (fill.fees + fill.impact), traded + fill.value
        return fees, traded

    def _fill_order(self, day: int, ticker: int, ordered: float, is_buy: bool, lot: _Lot, costs: CostModel) -> None:
        market, size, status = self.market, ordered, "filled"
        price, participation = float(market.open[day, ticker]), market.settings.max_participation
        if not (market.can_buy if is_buy else market.can_sell)[day, ticker]:
            size, status = 0.0, "suspended" if math.isnan(price) else "price_limit"
        elif participation and (max_size := participation * market.history.volume[day, ticker]) < size:
            size, status = lot.round_down(max_size, tolerance=0), "participation"
        if is_buy and size:
            max_size = costs.compute_affordable_value(ticker, size * price, self.cash) / price
            if max_size < size:
                size, status = lot.round_down(max_size, tolerance=0), "cash"
        value = size * price if size else 0.0
        fee, impact = costs.compute_fee(value, is_buy), costs.compute_impact(ticker, value)
        if size and (value <= MIN_ORDER_VALUE if is_buy else self.cash + value < fee + impact):
            size, value, status = 0.0, 0.0, "cash"
        if size:
            self.shares[ticker] += size if is_buy else -size
            self.cash = self.cash + (-value if is_buy else value) - (fee + impact)
        else:
            fee = impact = 0.0
        raw_ordered, raw_size = (round(shares * lot.adjustment, SHARE_DECIMALS) for shares in (ordered, size))
        side = "buy" if is_buy else "sell"
        self.fills.append(
            _Fill(day, ticker, side, raw_ordered, raw_size, price / lot.adjustment, value, fee, impact, status)
        )

    def settle_day(self, day: int, costs: CostModel) -> tuple[float, float, int]:
        """Charge for borrowing and liquidate delisted holdings. Return the value, that charge and their count."""
        held = np.flatnonzero(self.shares)
        values = self.shares[held] * self.market.close[day, held]
        is_delisted = self.market.delisted_on[held] <= day
        borrow_fee = -costs.borrow_rate * float(values[values < 0].sum())
        self.shares[held[is_delisted]] = 0.0
        self.cash = float(self.cash + values[is_delisted].sum()) - borrow_fee
        return float(self.cash + values[~is_delisted].sum()), borrow_fee, int(is_delisted.sum())


class _Lot(NamedTuple):
    minimum: float
    increment: float  # 0 allows fractions.
    adjustment: float

    def round_down(self, shares: float, tolerance: float = 0.1) -> float:
        """Round adjusted `shares` to a valid order. As in Qlib, `tolerance` absorbs rounding in `adjustment`."""
        if not self.increment:
            return shares
        raw_shares = math.floor((shares * self.adjustment + tolerance) / self.increment) * self.increment
        return raw_shares / self.adjustment if raw_shares >= self.minimum else 0.0
