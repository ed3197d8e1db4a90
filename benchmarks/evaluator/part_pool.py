"""Full statistics against a pool of 50, compared with the daily ICs of the same graphs."""

from functools import partial
from typing import Any

from alphalode_factors import engine
from alphalode_factors.language import compile_factor
from benchmarks.evaluator.harness import Harness, format_verdict, split_batches, time_best_run


def _time_per_factor(function: Any, factors: list[Any], batch_size: int) -> float:
    """Return the milliseconds a factor that `function` takes on batches of `batch_size`."""
    return (
        time_best_run(lambda: [function(batch) for batch in split_batches(factors, batch_size)])[0]
        * 1000
        / len(factors)
    )


def run_benchmark(harness: Harness) -> None:
    sample, graphs = (
        harness.sample,
        [compile_factor(code) for code in harness.draw_factors(harness.corpus, 90).values()],
    )
    pool, candidates = engine.Pool.create_empty(sample).add_factors(graphs[:50]), graphs[50:]
    score_with_pool = partial(engine.score_against_pool, sample, pool=pool)
    for size in (20, 8):
        plain_ms, full_ms = (
            _time_per_factor(partial(engine.compute_daily_ics, sample), candidates, size),
            _time_per_factor(score_with_pool, candidates, size),
        )
        ratio = f"{full_ms / plain_ms:.2f}x (target at most 3x, {format_verdict(full_ms <= 3 * plain_ms)})"
        print(f"  batches of {size}: {full_ms:.1f} ms beside {plain_ms:.1f} ms a factor: {ratio}")
    prepared = engine.prepare_factors(sample, candidates)
    print(f"  measuring a prepared factor again: {_time_per_factor(score_with_pool, prepared, 20):.1f} ms")
    print(f"  extending the pool by one: {_time_per_factor(pool.add_factors, prepared[:3], 1):.0f} ms")
    for check in (engine.passes_truncation_test, engine.passes_future_noise_test, engine.compute_scale_correlation):
        print(
            f"  {check.__name__}: "
            f"{_time_per_factor(lambda batch, check=check: check(sample, *batch), candidates[:10], 1):.0f} ms"
        )
