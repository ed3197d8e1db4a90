"""Plants effects in a simulated market: each intraday return includes a premium on the signals of the previous
close.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from alphalode_ingest.simulator.market_model import FloatArray, MarketState, compute_prices, flatten_to_bars
from alphalode_ingest.simulator.mechanisms import MECHANISMS, Mechanism
from alphalode_proto.v1.data_pb2 import Planted

_SignalSpec = tuple[Mechanism, int]  # a mechanism and its window

_HORIZON = 10
_MAX_CORRELATION = 0.3  # between two effects, so that each is a separate discovery
_RANK_IC_PER_BASIS_POINT = 0.02  # approximate, for a slow signal with a premium of one basis point a day


def _select_members(state: MarketState, values: FloatArray) -> FloatArray:
    return np.take_along_axis(values, state.member_slots, axis=1)


def _compute_rank_scores(values: FloatArray) -> FloatArray:
    """Return each row's ranks, centered and of unit length, and 0 where missing.

    The dot product of two rows is a rank correlation.
    """
    is_finite = np.isfinite(values)
    ranks = np.empty(values.shape)
    order = np.argsort(np.where(is_finite, values, np.inf).astype(np.float32), axis=1)
    np.put_along_axis(ranks, order, np.arange(values.shape[1]), axis=1)
    finite_count = is_finite.sum(axis=1, keepdims=True)
    scores: FloatArray = (
        (ranks - (finite_count - 1) / 2) * is_finite / np.sqrt(np.maximum(finite_count * (finite_count**2 - 1) / 12, 1))
    )
    return scores


def _compute_daily_correlations(left: FloatArray, right: FloatArray) -> FloatArray:
    correlations: FloatArray = np.einsum("ij,ij->i", left, right)
    return correlations


def _compute_signals(state: MarketState, signal_specs: Iterable[_SignalSpec]) -> Iterator[FloatArray]:
    """Yield the rank scores of each of `signal_specs` among the constituents."""
    bars, ticker = compute_prices(state), pl.Series(flatten_to_bars(state, state.ticker))
    for mechanism, window in signal_specs:
        has_full_window = ticker == ticker.shift(window + mechanism.extra_bars)
        values = np.full(state.is_trading.shape, np.nan)
        values.T[state.is_trading.T] = (
            bars.select(pl.when(has_full_window).then(mechanism.signal(window))).to_series().to_numpy()
        )
        yield _compute_rank_scores(_select_members(state, values))


def _draw_signals(rng: np.random.Generator, state: MarketState, effect_count: int) -> dict[_SignalSpec, FloatArray]:
    mechanisms = (MECHANISMS[index] for index in rng.permutation(len(MECHANISMS)))
    signal_specs = [(mechanism, int(rng.choice(mechanism.windows))) for mechanism in mechanisms]
    selected_signals: dict[_SignalSpec, FloatArray] = {}
    for signal_spec, scores in zip(signal_specs, _compute_signals(state, signal_specs), strict=True):
        if all(
            abs(_compute_daily_correlations(scores, other_scores).mean()) < _MAX_CORRELATION
            for other_scores in selected_signals.values()
        ):
            selected_signals[signal_spec] = scores
        if len(selected_signals) == effect_count:
            return selected_signals
    raise ValueError(f"this market has room for {len(selected_signals)} distinct effects, not {effect_count}")


def _add_premium(state: MarketState, premium: FloatArray) -> MarketState:
    """Return `state` with each day's `premium` added to its constituents' next intraday return."""
    added_returns = np.zeros(state.intraday_returns.shape)
    np.put_along_axis(added_returns[1:], state.member_slots[:-1], premium[:-1], axis=1)
    return replace(state, intraday_returns=state.intraday_returns + added_returns)


def _compute_daily_ics(state: MarketState, signals: list[FloatArray]) -> FloatArray:
    """Return the RankICs of `signals` against the open-to-open label, as signals x days."""
    log_opens = np.cumsum(state.overnight_returns + state.intraday_returns, axis=0) - state.intraday_returns
    label = log_opens[_HORIZON + 1 :] - log_opens[1:-_HORIZON]
    scores = _compute_rank_scores(np.take_along_axis(label, state.member_slots[: len(label)], axis=1))
    return np.stack([_compute_daily_correlations(signal[: len(label)], scores) for signal in signals])


def plant_effects(
    rng: np.random.Generator, state: MarketState, effect_count: int, rank_ic: float, daily_ic_std: float
) -> tuple[MarketState, tuple[Planted, ...]]:
    """Return `state` with `effect_count` effects planted, and their descriptions.

    A premium has a constant part, which gives `rank_ic`, and a random part, which raises the daily RankIC's standard
    deviation to `daily_ic_std`. Both are calibrated by what a test premium adds to the RankICs of the market without
    effects. That market's sampling noise remains, so the measured RankIC scatters about `rank_ic` as a real one would.
    """
    selected_signals = _draw_signals(rng, state, effect_count)
    signals = list(selected_signals.values())
    is_defined = np.stack([signal[: -_HORIZON - 1].any(axis=1) for signal in signals])
    basis_point_scale = (
        1e-4 * state.member_slots.shape[1] ** 0.5
    )  # Scales a score to one basis point per standard deviation.
    test_premium = basis_point_scale * rank_ic / _RANK_IC_PER_BASIS_POINT
    null_ics = _compute_daily_ics(state, signals)

    def compute_ic_change(premium: FloatArray) -> FloatArray:
        return _compute_daily_ics(_add_premium(state, premium), signals) - null_ics

    # Signals overlap a little, so each one's RankIC responds to every premium.
    response = np.stack(
        [compute_ic_change(test_premium * signal).mean(axis=1, where=is_defined) for signal in signals], axis=1
    )
    constant_premiums = test_premium * np.linalg.solve(response, np.full(effect_count, rank_ic))
    # The premiums change the prices from which the signals are computed, so one correction step follows.
    adjusted_state = _add_premium(state, np.einsum("k,kdm->dm", constant_premiums, signals))
    achieved_ics = (
        _compute_daily_ics(adjusted_state, list(_compute_signals(adjusted_state, selected_signals))) - null_ics
    ).mean(axis=1, where=is_defined)
    constant_premiums += test_premium * np.linalg.solve(response, rank_ic - achieved_ics)

    random_premiums = 10 * basis_point_scale * rng.standard_normal((effect_count, len(state.dates)))
    added_variance = compute_ic_change(np.einsum("kd,kdm->dm", random_premiums, signals)).var(axis=1, where=is_defined)
    required_variance = np.maximum(daily_ic_std**2 - null_ics.var(axis=1, where=is_defined), 0)
    premiums = constant_premiums[:, None] + np.sqrt(required_variance / added_variance)[:, None] * random_premiums
    effects = tuple(
        Planted(
            name=f"{mechanism.name}_{window}",
            description=mechanism.description.format(w=window),
            code=mechanism.render_source(window),
            rank_ic=rank_ic,
        )
        for mechanism, window in selected_signals
    )
    return _add_premium(state, np.einsum("kd,kdm->dm", premiums, signals)), effects
