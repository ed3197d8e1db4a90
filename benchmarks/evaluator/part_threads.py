"""The whole corpus on two cores, compared with one. The machine must be otherwise idle."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from alphalode_factors.engine import DailyIc, Sample, compute_daily_ics
from alphalode_factors.language import compile_factor
from benchmarks.evaluator.harness import Harness, format_verdict, split_batches, time_best_run

GROUP_SIZE = 8  # The batch size of a campaign's candidates.


def _score_in_groups(sample: Sample, sources: list[str], threads: int) -> list[list[DailyIc]]:
    with ThreadPoolExecutor(threads) as executor:
        return list(
            executor.map(
                lambda group: compute_daily_ics(sample, list(map(compile_factor, group))),
                split_batches(sources, GROUP_SIZE),
            )
        )


def _sort_in_threads(threads: int) -> None:
    numbers = np.random.default_rng(0).random((20, 50_000))
    with ThreadPoolExecutor(threads) as executor:
        list(executor.map(lambda row: [np.sort(row).size for _ in range(50)], numbers))


def run_benchmark(harness: Harness) -> None:
    sources = list(harness.corpus.values())
    variants = {
        "one call on graphs": partial(compute_daily_ics, harness.sample, list(map(compile_factor, sources))),
        "from source text, a group to each thread": partial(_score_in_groups, harness.sample, sources),
    }
    for title, function in variants.items():
        one_thread_time, two_thread_time = (
            time_best_run(partial(function, threads), 5)[0] * 1000 / len(sources) for threads in (1, 2)
        )
        ratio = (
            f"{one_thread_time / two_thread_time:.2f}x (target 1.8x, "
            f"{format_verdict(one_thread_time >= 1.8 * two_thread_time)})"
        )
        print(
            f"  {title}, {len(sources)} factors: {two_thread_time:.2f} ms beside {one_thread_time:.2f} ms a "
            f"factor: {ratio}"
        )
    one_thread_time, two_thread_time = (time_best_run(partial(_sort_in_threads, threads))[0] for threads in (1, 2))
    print(f"  this machine's own limit, by numpy's sort in the cache: {one_thread_time / two_thread_time:.2f}x")
