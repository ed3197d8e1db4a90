"""The quintile long-short portfolio of one factor, with costs."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alphalode_factors.engine import MIN_MEMBERS
from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.kernels.jit import jit_entry_point
from alphalode_portfolio.history import BoolArray
from alphalode_portfolio.trading_market import TradingMarket

SIDE_SHARE = 0.2  # Of a day's constituents, on each side.


def simulate_long_short(market: TradingMarket, signal: Floats, *, hold: int = 10, direction: int = 1) -> pl.DataFrame:
    """Return each day's date, gross, cost and turnover.

    Returns are relative to one side; a turnover of 1 replaces both sides.

    The portfolio is long the top quintile of each day's constituents by `signal` (see `TradingMarket.to_signal`) and
    short the bottom one, equal-weighted; `direction=-1` swaps the sides. Each day's tranche gets 1 / `hold` of the
    capital from the next open, for `hold` days, and stays in cash on a day without a signal. A ticker that cannot trade
    keeps its position. Only proportional costs apply. Borrowing is free and always possible, which overstates the short
    side's return, especially in China.

    Raises ValueError as `run_backtest` does, and if no day has 20 constituents with distinct values.
    """
    counts = np.count_nonzero(signal == signal, axis=1)
    cutoffs = _compute_cutoffs(signal, counts)
    if np.isnan(cutoffs).all():
        raise ValueError(f"no day has {MIN_MEMBERS} members with values that differ")
    days = market.get_trading_days(np.where(counts < MIN_MEMBERS, np.nan, 0.0)[:, None], None)
    flows, state = np.zeros((3, len(days))), np.zeros((hold + 4, len(market.tickers)))
    market_arrays = market.open, market.close, market.can_buy, market.can_sell, market.delisted_on
    _simulate_days(flows, state, signal, cutoffs, float(direction), days.start, *market_arrays)
    gross, bought, sold = flows
    cost, turnover = bought * market.settings.buy_cost + sold * market.rules.sell_cost, (bought + sold) / 4
    return pl.DataFrame({"date": market.dates[days], "gross": gross, "cost": cost, "turnover": turnover})


def _compute_cutoffs(signal: Floats, counts: NDArray[np.intp]) -> Floats:
    """Return, by day, the highest short value and the lowest long value. Equal values are always on the same side."""
    days = np.flatnonzero(counts >= MIN_MEMBERS)
    sorted_values, count = signal[days], counts[days]
    sorted_values.sort(axis=1)
    side_count, rows = (count * SIDE_SHARE).astype(int), np.arange(len(days))
    minimum, low, high, maximum = (
        sorted_values[rows, index] for index in (0, side_count - 1, count - side_count, count - 1)
    )
    # If most values are equal, as with a flag, the others are traded, if necessary against that value.
    is_tied = low == high
    low = np.where(is_tied & (minimum < low), np.nextafter(low, -np.inf), low)
    high = np.where(is_tied & (maximum > high), np.nextafter(high, np.inf), high)
    cutoffs = np.full((2, len(signal)), np.nan)
    cutoffs[:, days] = np.where(minimum < maximum, [low, high], np.nan)
    return cutoffs


@jit_entry_point
def _simulate_days(
    flows: Floats,
    state: Floats,
    signal: Floats,
    cutoffs: Floats,
    direction: float,
    first_day: int,
    opens: Floats,
    closes: Floats,
    can_buy: BoolArray,
    can_sell: BoolArray,
    delisted_on: NDArray[np.intp],
) -> None:
    """Fill `flows` with each day's gain, buys and sales.

    `state` holds the last `hold` tranches, then four working rows.

    The loops over tickers have no branches, so that they vectorize. The sums have a separate loop, to keep their order.
    """
    hold, target, positions, gains, fills = len(state) - 4, state[-4], state[-3], state[-2], state[-1]
    for step in range(flows.shape[1]):
        day, tranche = first_day + step, state[step % hold]
        values, low, high = signal[day - 1], cutoffs[0, day - 1], cutoffs[1, day - 1]
        short_count = long_count = 0
        for ticker in range(len(positions)):
            short_count += values[ticker] <= low
            long_count += values[ticker] >= high
        long_weight, short_weight = direction / max(long_count, 1) / hold, direction / max(short_count, 1) / hold
        for ticker in range(len(positions)):
            weight = (values[ticker] >= high) * long_weight - (values[ticker] <= low) * short_weight
            new_target = target[ticker] + (weight - tranche[ticker])
            tranche[ticker] = weight
            target[ticker] = (
                0.0 if abs(new_target) < 1e-12 else new_target
            )  # Clears the rounding error of expired tranches.
        previous_closes, day_opens, day_closes = closes[day - 1], opens[day], closes[day]
        buyable, sellable = can_buy[day], can_sell[day]
        for ticker in range(len(positions)):
            held, open_price, close, is_buyable, is_sellable = (
                positions[ticker],
                day_opens[ticker],
                day_closes[ticker],
                buyable[ticker],
                sellable[ticker],
            )
            # A ticker without a trade moves from close to close: by 0, or by its delisting loss.
            price = open_price if open_price == open_price else close
            revalued = held * price / previous_closes[ticker]
            at_open = revalued if held else 0.0
            order = target[ticker] - at_open
            fill = order if (is_buyable & (order > 0)) | (is_sellable & (order < 0)) else 0.0
            revalued = (at_open + fill) * close / price
            at_close = revalued if at_open + fill else 0.0
            gains[ticker], fills[ticker] = at_close - fill - held, fill
            positions[ticker] = 0.0 if delisted_on[ticker] <= day else at_close
        gain = bought = sold = 0.0
        for ticker in range(len(positions)):
            gain += gains[ticker]
            bought += max(fills[ticker], 0.0)
            sold -= min(fills[ticker], 0.0)
        flows[0, step], flows[1, step], flows[2, step] = gain, bought, sold
