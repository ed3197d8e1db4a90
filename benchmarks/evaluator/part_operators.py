"""Nanoseconds a bar for each operator, as a step of a factor and standalone.

Standalone runs from stored columns to a new array, so it includes the conversion from tiles. Each peer runs once over
the whole column, ignoring ticker boundaries, which is less work.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import bottleneck
import numbagg
import numpy as np
import polars as pl

from benchmarks.evaluator.harness import Harness, format_verdict, time_best_run

X, Y = pl.col("close"), pl.col("volume")
# Operator, parameters and peer implementations.
Case = tuple[str, tuple[Any, ...], dict[str, Callable[[], Any] | pl.Expr]]


def _iter_window_cases(x: Any, y: Any, window: int) -> Iterator[Case]:
    def get_moving_peers(name: str, **options: Any) -> dict[str, Any]:
        peers = {"bottleneck": partial(getattr(bottleneck, f"move_{name}"), x, window, **options)}
        if hasattr(numbagg, f"move_{name}"):
            peers["numbagg"] = partial(getattr(numbagg, f"move_{name}"), x, window=window)
        if hasattr(X, f"rolling_{name}"):
            peers["polars"] = getattr(X, f"rolling_{name}")(window)
        return peers

    full_window, weights = (window, window), tuple(np.linspace(0.1, 1, window).tolist())
    yield from ((name, full_window, get_moving_peers(name)) for name in ("sum", "mean", "min", "max"))
    yield from ((name, (*full_window, 1), get_moving_peers(name, ddof=1)) for name in ("var", "std"))
    yield from ((name, (*full_window, "newest"), get_moving_peers(name)) for name in ("argmin", "argmax"))
    yield "quantile", (*full_window, 0.5), get_moving_peers("median")
    yield "quantile", (*full_window, 0.8), {"polars": X.rolling_quantile(0.8, "linear", window)}
    yield "rank", (*full_window, "average", 0), get_moving_peers("rank")
    yield "skew", full_window, {"polars": X.rolling_skew(window)}
    yield "kurt", full_window, {"polars": X.rolling_kurtosis(window)}
    yield "dot", (*full_window, weights), {"polars": X.rolling_sum(window, list(weights))}
    for name, params in ("corr", full_window), ("cov", (*full_window, 1)):
        numbagg_call = partial(getattr(numbagg, f"move_{name}"), x, y, window=window)
        yield (
            name,
            params,
            {"numbagg": numbagg_call, "polars": getattr(pl, f"rolling_{name}")(X, Y, window_size=window)},
        )


def _iter_other_cases(x: Any, y: Any) -> Iterator[Case]:
    smoothed = partial(numbagg.move_exp_nanmean, x, alpha=0.1)
    yield "ewm_mean", (0.1, 1, 0, 0), {"numbagg": smoothed, "polars": X.ewm_mean(alpha=0.1)}
    yield "ewm_cov", (0.1, 1, 0, 0, 0), {"numbagg": partial(numbagg.move_exp_nancov, x, y, alpha=0.1)}
    yield "ffill", (0,), {"bottleneck": partial(bottleneck.push, x), "numbagg": partial(numbagg.ffill, x)}
    # A plain shift copies nothing, so it cannot be timed.
    yield "shift", (1,), {"polars": X.shift(1).over("ticker")}
    yield from ((f"cum{name}", (), {"polars": getattr(X, f"cum_{name}")()}) for name in ("sum", "max", "min"))
    yield "quantile", (0, 1, 0.5), {"polars": X.rolling_median(10_000, min_samples=1).over("ticker")}
    yield "rank", (0, 1, "average", 0), {"polars": X.rolling_rank(10_000, min_samples=1).over("ticker")}
    yield from ((name, (), {"polars": getattr(X, name)()}) for name in ("sqrt", "log", "log1p", "exp", "tanh"))
    yield from ((name, (), {"polars": expression}) for name, expression in {"add": X + Y, "div": X / Y}.items())
    yield "cs_rank", (), {"polars": X.rank().over("date")}
    yield "cs_mean", (), {"polars": X.mean().over("date")}
    yield "cs_std", (), {"polars": X.std().over("date")}


def run_benchmark(harness: Harness) -> None:
    panel, bars = harness.panel, harness.market.bars.with_columns(pl.col("ticker").rle_id().set_sorted()).rechunk()
    x, y = (panel.columns[name].copy() for name in ("close", "volume"))
    cases = [*(case for window in (5, 20, 250) for case in _iter_window_cases(x, y, window)), *_iter_other_cases(x, y)]
    ns_per_bar, ratios = 1e9 / len(panel), []
    print(f"  {'':17}{'step':>7}{'alone':>7}{'best peer':>19}")
    for name, params, peers in cases:
        standalone_seconds = harness.time_operator(name, params)
        step_seconds = harness.time_extra_step(name, params, standalone_seconds)
        calls = {
            peer: partial(bars.select, implementation) if isinstance(implementation, pl.Expr) else implementation
            for peer, implementation in peers.items()
        }
        peer_times = {peer: time_best_run(call, 2)[0] for peer, call in calls.items()}
        best_peer = min(peer_times, key=peer_times.__getitem__)
        peer_seconds = (
            min(peer_times[best_peer], time_best_run(calls[best_peer], 7)[0])
            if peer_times[best_peer] < 5 * standalone_seconds
            else peer_times[best_peer]
        )
        ratios.append((step_seconds / peer_seconds, standalone_seconds / peer_seconds))
        title = " ".join(map(str, [name, *params[:1], *params[2:3] * (name == "quantile")]))
        verdicts = ", ".join(format_verdict(ratio <= 1.1) for ratio in ratios[-1])
        print(
            f"  {title:17}{step_seconds * ns_per_bar:7.2f}{standalone_seconds * ns_per_bar:7.2f}{best_peer:>12}"
            f"{peer_seconds * ns_per_bar:7.2f}  {verdicts}"
        )
    step_pass_count, standalone_pass_count = (np.array(ratios) <= 1.1).sum(axis=0)
    print(
        f"  within 10% of the best peer, or faster: {step_pass_count} of {len(cases)} as a step, "
        f"and {standalone_pass_count} alone"
    )
