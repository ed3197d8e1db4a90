"""20 factors of the corpus on random walks of 15 years, each size in a new process. Memory is the process's peak."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, Sample, compute_daily_ics
from alphalode_factors.language import compile_factor
from benchmarks.evaluator.harness import Harness, format_verdict, time_best_run

DAY_COUNT = 15 * 252
TICKER_COUNTS = (625, 2500, 5000)


def _create_random_market(ticker_count: int) -> Market:
    rng, bar_count = np.random.default_rng(0), ticker_count * DAY_COUNT
    close = np.exp(np.cumsum(rng.normal(0, 0.02, (ticker_count, DAY_COUNT)), axis=1)).ravel()
    columns = {
        "date": np.tile(np.datetime64("2000-01-01") + np.arange(DAY_COUNT), ticker_count),
        "ticker": pl.Series([f"T{number:04}" for number in range(ticker_count)]).gather(
            np.arange(bar_count) // DAY_COUNT
        ),
        "open": close * rng.uniform(0.99, 1.01, bar_count),
        "high": close * rng.uniform(1.01, 1.03, bar_count),
        "low": close * rng.uniform(0.97, 0.99, bar_count),
        "close": close,
        "volume": rng.uniform(1e5, 1e6, bar_count),
    }
    return Market(pl.DataFrame(columns))


def _get_peak_gib() -> float:
    if sys.platform == "linux":  # On Linux, getrusage includes the parent's peak.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**30


def _measure_size(ticker_count: int, sources: list[str]) -> tuple[float, float, float]:
    market, graphs = _create_random_market(ticker_count), [compile_factor(code) for code in sources]

    def prepare_sample() -> Sample:
        sample = Sample.from_panel(Panel.from_market(market), date.min, date.max)
        compute_daily_ics(sample, [compile_factor("($open + $high + $low + $close) * $volume")])
        return sample

    setup_seconds, sample = time_best_run(prepare_sample, 1)
    return setup_seconds, time_best_run(partial(compute_daily_ics, sample, graphs), 1)[0] / len(graphs), _get_peak_gib()


def run_benchmark(harness: Harness) -> None:
    sources, rates = list(harness.draw_factors(harness.corpus, 20).values()), []
    for ticker_count in TICKER_COUNTS:
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            setup_seconds, seconds, peak = executor.submit(_measure_size, ticker_count, sources).result()
        rates.append(seconds * 1e9 / (ticker_count * DAY_COUNT))
        timing = f"{seconds * 1000:.0f} ms a factor, {rates[-1]:.1f} ns a bar"
        print(f"  {ticker_count} tickers: ready in {setup_seconds:.1f} s, then {timing}; {peak:.2f} GiB", flush=True)
    growth = f"{TICKER_COUNTS[-1] // TICKER_COUNTS[0]}x the bars cost {rates[-1] / rates[0]:.2f}x as much a bar"
    print(f"  under 4 GiB: {format_verdict(peak < 4)}; {growth}")
