"""A random market model in which nothing predicts the rank of later returns.

Given the past, all later log returns change sign together with equal probability: they have no drift, no skew, and no
volatility or suspension that depends on their sign. So any stock outperforms any other with probability 1/2, whatever
their volatilities. (Mean simple returns do rise with variance, which a Pearson IC can detect.)

Arrays are days x slots. A slot holds one ticker at a time: when that is delisted, a new ticker takes the slot.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

_SLOTS_PER_MEMBER = 1.25
_INDUSTRY_COUNT = 12
_STYLE_COUNT = 3
_OVERNIGHT_SCALE, _INTRADAY_SCALE = 0.2**0.5, 0.8**0.5  # multiples of the daily standard deviation
_DAYS_BETWEEN_REVIEWS = 126
_DAILY_DELISTING_RATE = 0.03 / 252
_DAILY_SUSPENSION_RATE = 0.5 / 252


@dataclass(frozen=True)
class MarketState:
    dates: pl.Series
    overnight_returns: FloatArray  # log return from the last close to the open
    intraday_returns: FloatArray  # log return from the open to the close
    log_price_offset: FloatArray  # log offset that sets each ticker's first price
    upper_shadow: FloatArray  # log distance from the top of the body to the high
    lower_shadow: FloatArray
    volume: FloatArray
    ticker: IndexArray  # ascending by slot, then by day
    industry: IndexArray  # one for each slot
    is_trading: NDArray[np.bool_]
    member_slots: IndexArray  # days x constituents


def _build_calendar(year_count: int) -> pl.Series:
    """Return the weekdays of `year_count` years, except the first day of each month, which leaves about 252 a year."""
    dates = pl.date_range(pl.date(2010, 1, 1), pl.date(2009 + year_count, 12, 31), eager=True).alias("date")
    return dates.filter((dates.dt.weekday() <= 5) & (dates.dt.day() > 1))


def _draw_autoregressions(rng: np.random.Generator, shape: tuple[int, int], half_life: float) -> FloatArray:
    """Return a stationary AR(1) process of unit variance in each column."""
    persistence = 0.5 ** (1 / half_life)
    path = rng.standard_normal(shape)
    path[1:] *= (1 - persistence**2) ** 0.5
    for day in range(1, len(path)):
        path[day] += persistence * path[day - 1]
    return path


def _draw_suspensions(rng: np.random.Generator, shape: tuple[int, int]) -> NDArray[np.bool_]:
    day_count, slot_count = shape
    suspension_count = rng.poisson(_DAILY_SUSPENSION_RATE * day_count * slot_count)
    is_suspended = np.zeros(shape, np.bool_)
    intervals = (
        rng.integers(1, day_count, suspension_count),
        rng.geometric(1 / 6, suspension_count),
        rng.integers(slot_count, size=suspension_count),
    )
    for start, length, slot in zip(*intervals, strict=True):
        is_suspended[start : start + length, slot] = True
    return is_suspended


def _select_largest(log_size: FloatArray, listing_day: IndexArray, member_count: int) -> IndexArray:
    """Return each day's `member_count` largest slots at the last index review. Tickers listed since then rank last."""
    review_day = np.arange(len(log_size)) // _DAYS_BETWEEN_REVIEWS * _DAYS_BETWEEN_REVIEWS
    reference_day = np.maximum(review_day - 1, 0)
    ranking_score = log_size[reference_day] - 1000.0 * (listing_day > reference_day[:, None])
    return np.argpartition(-ranking_score, member_count - 1, axis=1)[:, :member_count]


def draw_market_state(rng: np.random.Generator, member_count: int, year_count: int) -> MarketState:
    dates = _build_calendar(year_count)
    day_count, slot_count = shape = len(dates), int(member_count * _SLOTS_PER_MEMBER) + 1
    industry = rng.integers(_INDUSTRY_COUNT, size=slot_count)
    volatility_exposure, size_exposure = rng.standard_normal((2, slot_count))

    # Loadings on the market, industries and styles. Volatile stocks load more on style 1, large ones on style 2.
    styles = rng.standard_normal((_STYLE_COUNT, slot_count))
    styles[:2] = 0.4 * np.stack([volatility_exposure, size_exposure]) + 0.9 * styles[:2]
    loadings = np.vstack(
        [
            0.010 * (1 + 0.15 * rng.standard_normal(slot_count)),
            0.004 * (industry == np.arange(_INDUSTRY_COUNT)[:, None]),
            0.0015 * styles,
        ]
    )
    market_log_volatility = 0.25 * _draw_autoregressions(rng, (day_count, 1), 40)
    stock_log_volatility = 0.25 * _draw_autoregressions(rng, shape, 30)
    volatility_shocks = 0.35 * rng.standard_normal(shape)  # Adds heavy tails, and raises volume.
    specific_volatility = 0.014 * np.exp(
        0.15 * volatility_exposure + 0.5 * market_log_volatility + stock_log_volatility + volatility_shocks
    )

    def draw_returns() -> FloatArray:
        factor_returns = np.exp(market_log_volatility) * rng.standard_t(5, (day_count, len(loadings))) * 0.6**0.5
        # einsum, because a threaded matrix product could differ in its last bit from one machine to the next.
        log_returns: FloatArray = np.einsum(
            "df,fs->ds", factor_returns, loadings
        ) + specific_volatility * rng.standard_normal(shape)
        return log_returns

    overnight_returns, intraday_returns = _OVERNIGHT_SCALE * draw_returns(), _INTRADAY_SCALE * draw_returns()
    upper_shadow, lower_shadow = specific_volatility * (0.02 + 0.35 * rng.standard_exponential((2, *shape)))
    volume = np.exp(
        15
        + 0.6 * size_exposure
        + market_log_volatility
        + stock_log_volatility
        + volatility_shocks
        + 0.35 * _draw_autoregressions(rng, shape, 10)
    )

    # A slot's ticker is replaced at most once.
    replacement_day = rng.geometric(_DAILY_DELISTING_RATE, slot_count)
    is_successor = np.arange(day_count)[:, None] >= replacement_day
    cumulative_returns = np.cumsum(overnight_returns + intraday_returns, axis=0)
    initial_log_price, successor_log_price = 3 + 0.5 * rng.standard_normal((2, slot_count))
    log_price_offset = np.where(
        is_successor,
        successor_log_price - cumulative_returns[np.minimum(replacement_day, day_count) - 1, np.arange(slot_count)],
        initial_log_price,
    )
    log_size = 0.5 * size_exposure + log_price_offset + cumulative_returns
    log_size[0] = 0.5 * size_exposure + initial_log_price  # The first day's constituents are selected before trading.
    return MarketState(
        dates=dates,
        overnight_returns=overnight_returns,
        intraday_returns=intraday_returns,
        log_price_offset=log_price_offset,
        upper_shadow=upper_shadow,
        lower_shadow=lower_shadow,
        volume=np.ceil(volume),
        ticker=2 * np.arange(slot_count) + is_successor,
        industry=industry,
        is_trading=~_draw_suspensions(rng, shape),
        member_slots=_select_largest(log_size, is_successor * replacement_day, member_count),
    )


def flatten_to_bars(state: MarketState, values: NDArray[np.generic]) -> NDArray[np.generic]:
    """Return one of `values` for each bar, sorted by ticker and date."""
    return values.T[state.is_trading.T]


def compute_prices(state: MarketState) -> pl.DataFrame:
    """Return open, high, low, close and volume, sorted by ticker and date."""
    log_closes = state.log_price_offset + np.cumsum(state.overnight_returns + state.intraday_returns, axis=0)
    arrays = {
        "c": log_closes,
        "session": state.intraday_returns,
        "upper": state.upper_shadow,
        "lower": state.lower_shadow,
        "volume": state.volume,
    }
    log_close, log_open = pl.col("c"), pl.col("c") - pl.col("session")
    return pl.DataFrame({name: flatten_to_bars(state, values) for name, values in arrays.items()}).select(
        open=log_open.exp(),
        high=(pl.max_horizontal(log_open, log_close) + pl.col("upper")).exp(),
        low=(pl.min_horizontal(log_open, log_close) - pl.col("lower")).exp(),
        close=log_close.exp(),
        volume="volume",
    )
