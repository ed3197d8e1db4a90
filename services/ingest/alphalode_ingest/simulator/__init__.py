"""Simulated markets, with planted effects of known strength or with none."""

import numpy as np
import polars as pl

from alphalode_factors.data.market import Market
from alphalode_ingest.simulator.market_model import MarketState, compute_prices, draw_market_state, flatten_to_bars
from alphalode_ingest.simulator.planted_effects import plant_effects
from alphalode_proto.v1.data_pb2 import MembersADay, Planted, Simulation

_MAX_MEMBER_YEARS = 60_000  # about 19 million bars


def simulate_market(spec: Simulation) -> tuple[Market, tuple[Planted, ...]]:
    """Return the market and the planted effects of `spec`, deterministically.

    Specs that differ only in effects share all other draws.
    """
    member_count, year_count = spec.members or 300, spec.years or 12
    rank_ic, daily_ic_std = spec.rank_ic or 0.03, spec.daily_deviation or 0.08
    limits = {
        "members": (member_count, 10 if spec.effects else 2, 5000),
        "years": (year_count, 1, 100),
        "members x years": (member_count * year_count, 1, _MAX_MEMBER_YEARS),
        "effects": (spec.effects, 0, 6),
        "rank_ic": (rank_ic, 0.001, 0.2),
        "daily_deviation": (daily_ic_std, 0.001, 0.2),
    }
    for name, (value, minimum, maximum) in limits.items():
        if not minimum <= value <= maximum:
            raise ValueError(f"a simulation's {name} must be from {minimum} to {maximum}, not {value}")
    rng = np.random.default_rng(spec.seed)
    state = draw_market_state(rng, member_count, year_count)
    state, planted_effects = (
        plant_effects(rng, state, spec.effects, rank_ic, daily_ic_std) if spec.effects else (state, ())
    )
    return Market(_build_bars(state), _build_membership_intervals(state), _build_benchmark(state)), planted_effects


def count_daily_members(market: Market) -> MembersADay:
    """Return the minimum, median and maximum daily count of constituents with a bar in a simulated `market`."""
    assert market.members is not None
    intervals = market.bars.lazy().select("date", "ticker").join(market.members.lazy(), on="ticker")
    counts = intervals.filter(pl.col("date").is_between("start", "end")).group_by("date").len()
    sorted_counts = counts.collect(engine="streaming")["len"].sort()
    minimum, median, maximum = sorted_counts.gather([0, len(sorted_counts) // 2, -1])
    return MembersADay(least=minimum, median=median, most=maximum)


def _create_symbols(state: MarketState) -> pl.Series:
    return pl.Series("ticker", [f"SIM{number:05}" for number in range(2 * len(state.industry))])


def _build_bars(state: MarketState) -> pl.DataFrame:
    slot, day = np.nonzero(state.is_trading.T)
    industries = pl.Series("industry", [f"industry {number + 1}" for number in state.industry])
    keys = pl.DataFrame(
        [state.dates.gather(day), _create_symbols(state).gather(pl.Series(flatten_to_bars(state, state.ticker)))]
    )
    return keys.hstack(compute_prices(state)).with_columns(industries.gather(slot))


def _build_membership_intervals(state: MarketState) -> pl.DataFrame:
    day_count, symbols = len(state.dates), _create_symbols(state)
    is_member = np.zeros((len(symbols), day_count + 2), np.int8)
    is_member[np.take_along_axis(state.ticker, state.member_slots, axis=1), np.arange(1, day_count + 1)[:, None]] = 1
    change = np.diff(is_member, axis=1)
    (ticker, start), (_, stop) = np.nonzero(change > 0), np.nonzero(change < 0)
    return pl.DataFrame(
        {"ticker": symbols.gather(ticker), "start": state.dates.gather(start), "end": state.dates.gather(stop - 1)}
    )


def _build_benchmark(state: MarketState) -> pl.DataFrame:
    """Return an equal-weighted index of the constituents, rebalanced at each close."""
    overnight_growth, daily_growth = (
        np.exp(np.take_along_axis(log_returns, state.member_slots, axis=1)).mean(axis=1)
        for log_returns in (state.overnight_returns, state.overnight_returns + state.intraday_returns)
    )
    close = 1000 * np.cumprod(daily_growth)
    return pl.DataFrame({"date": state.dates, "open": close / daily_growth * overnight_growth, "close": close})
