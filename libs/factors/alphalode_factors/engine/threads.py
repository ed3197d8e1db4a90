"""Runs serial kernels on a thread pool. The split of the work never depends on the thread count."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from alphalode_factors.engine.arrays import Indices

type Span = tuple[int, int, int]  # its number, and its first and last (exclusive) tile or block

_MAX_SPAN_COUNT = 32
_MIN_SPAN_ROWS = 2048


def split_spans(starts: Indices) -> list[Span]:
    """Split the tiles or blocks that begin at `starts` into spans with about equal row counts."""
    count = min(_MAX_SPAN_COUNT, int(starts[-1]) // _MIN_SPAN_ROWS + 1)
    cuts = np.searchsorted(starts, np.arange(1, count) * starts[-1] // count).tolist()
    return [(number, *ends) for number, ends in enumerate(pairwise(sorted({0, *cuts, len(starts) - 1})))]


def run_in_threads(process_spans: Callable[[Iterator[Span]], None], spans: list[Span], threads: int) -> None:
    """Call `process_spans` once in each of `threads` threads, with one shared iterator over `spans`."""
    remaining, extra_thread_count = iter(spans), min(threads, len(spans)) - 1
    if extra_thread_count < 1:
        process_spans(remaining)
        return
    with ThreadPoolExecutor(extra_thread_count, "engine") as pool:
        futures = [pool.submit(process_spans, remaining) for _ in range(extra_thread_count)]
        process_spans(remaining)
        for future in futures:
            future.result()
