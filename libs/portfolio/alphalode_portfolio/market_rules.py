"""The trading rules of China's A-share boards: price limits, order sizes and stamp duty."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats
from alphalode_research.config.regions import CHINEXT_LIMIT_CHANGE_DATE, get_board, get_board_limits

Dates = NDArray[np.datetime64]

# A limit price is rounded to a cent, so an open at the limit can fall short of it by this much (at a price of 1 yuan).
LIMIT_MARGIN = 0.005
ST_LIMIT = 0.05  # Replaces a limit of 10% only.
ST_LIMIT_END_DATE = np.datetime64("2026-07-06")
UNLIMITED_LISTING_DAYS = 5
# The first listing under each board's registration system.
REGISTRATION_DATES = {"star": "2019-07-22", "chinext": "2020-08-24", "main": "2023-04-10"}
STAMP_DUTY_CUT = 0.0005
STAMP_DUTY_CUT_EVE = np.datetime64("2023-08-25")  # The last close before the cut of 2023-08-28.
MIN_ORDER_SHARES = {"star": 200, "beijing": 100}  # Above this minimum, these boards trade single shares.


def get_price_limits(dates: Dates, tickers: Sequence[str], is_st: NDArray[np.bool_]) -> Floats:
    """Return the price limit by day and ticker, from the board that the six-digit code names and the ST status."""
    old_limits, new_limits = np.array([get_board_limits(ticker) for ticker in tickers]).T
    is_new = (dates >= np.datetime64(CHINEXT_LIMIT_CHANGE_DATE))[:, None]
    limits: Floats = np.asarray(np.where(is_new, new_limits, old_limits))
    limits[is_st & (limits == 0.1) & (dates < ST_LIMIT_END_DATE)[:, None]] = ST_LIMIT
    return limits


def remove_listing_limits(limits: Floats, dates: Dates, tickers: Sequence[str], first_days: Sequence[int]) -> None:
    """Make `limits` infinite on the first five days of each registration-system listing.

    A ticker's first bar counts as its listing, unless it is on the first of `dates`.
    """
    for column, (ticker, first_day) in enumerate(zip(tickers, first_days, strict=True)):
        start = REGISTRATION_DATES.get(get_board(ticker))
        if first_day and start and dates[first_day] >= np.datetime64(start):
            limits[first_day : first_day + UNLIMITED_LISTING_DAYS, column] = np.inf


def get_board_lot_sizes(tickers: Sequence[str], lot: int) -> Floats:
    """Return two rows: each ticker's minimum order and its increment, in shares."""
    minimums = np.array([MIN_ORDER_SHARES.get(get_board(ticker), 0) for ticker in tickers], float)
    return np.where(minimums > 0, [minimums, np.ones(len(tickers))], float(lot))


def get_stamp_duty_cut(previous_close_date: np.datetime64) -> float:
    """Return the reduction of the cost rate of a sale at the open after `previous_close_date`."""
    return STAMP_DUTY_CUT if previous_close_date >= STAMP_DUTY_CUT_EVE else 0.0
