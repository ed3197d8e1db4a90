"""The data, factors and timing functions that all parts share."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, Sample, compute_daily_ics, evaluate_graphs, summarize_series
from alphalode_factors.ir.graph import create_constant, create_field, create_node
from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.language import FactorCompileError, compile_factor, get_builtin_factors, read_factors
from benchmarks.common import CORPUS_PATH

T = TypeVar("T")

FIRST_DAY, LAST_DAY = date(2011, 1, 1), date(2020, 12, 31)
BATCH_SIZE = 20


def time_best_run[T](function: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """Call `function` `repeats` times. Return the shortest wall time in seconds, and the last result."""
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return min(durations), result


def split_batches[T](items: Sequence[T], size: int = BATCH_SIZE) -> list[Sequence[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def format_verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_speedup(label: str, peer_seconds: float, engine_seconds: float, factor_count: int, target: float) -> None:
    ms_per_factor, ratio = 1000 / factor_count, peer_seconds / engine_seconds
    times = f"{peer_seconds * ms_per_factor:.1f} ms beside our {engine_seconds * ms_per_factor:.2f} ms a factor"
    print(
        f"  {label}, {factor_count} factors: {times}: {ratio:.1f}x (target {target:g}x, "
        f"{format_verdict(ratio >= target)})"
    )


def print_agreement(peer_scores: Sequence[float], engine_scores: Sequence[float]) -> None:
    """Print the differences in mean RankIC, which show that the peer and the engine did the same work."""
    differences = np.abs(np.subtract(peer_scores, engine_scores))
    print(
        f"  the sides' mean RankICs differ by {np.median(differences):.1e} at the median and "
        f"{differences.max():.1e} at most"
    )


def _filter_compilable(sources: Mapping[str, str]) -> dict[str, str]:
    compilable = {}
    for name, code in sources.items():
        with suppress(FactorCompileError):
            compile_factor(code)
            compilable[name] = code
    return compilable


@dataclass(frozen=True)
class Harness:
    data: Path
    factors: int | None
    seed: int

    @cached_property
    def market(self) -> Market:
        bars = pl.read_parquet(self.data / "bars.parquet").cast({"date": pl.Date, "ticker": pl.String})
        members = pl.read_csv(self.data / "members.csv", try_parse_dates=True)
        return Market(bars.filter(pl.col("date") <= LAST_DAY).sort("ticker", "date"), members)

    @cached_property
    def panel(self) -> Panel:
        return Panel.from_market(self.market)

    @cached_property
    def sample(self) -> Sample:
        return Sample.from_panel(self.panel, FIRST_DAY, LAST_DAY)

    @cached_property
    def labeled_bars(self) -> pl.DataFrame:
        """The bars, with a label on the member-days that have one."""
        label = np.full(len(self.panel), np.nan)
        label[self.sample.bar] = self.sample.label
        return self.market.bars.with_columns(label=pl.Series(label, nan_to_null=True))

    @cached_property
    def corpus(self) -> dict[str, str]:
        return _filter_compilable({source.name: source.code for source in read_factors(CORPUS_PATH.read_text(), ".py")})

    @cached_property
    def alpha158(self) -> dict[str, str]:
        """The factors of Alpha158 that need no VWAP."""
        return _filter_compilable(
            {factor.name: factor.code for factor in get_builtin_factors("alpha158") if "vwap" not in factor.code}
        )

    def draw_factors(self, sources: Mapping[str, str], count: int) -> dict[str, str]:
        names = random.Random(self.seed).sample(sorted(sources), min(self.factors or count, len(sources)))
        return {name: sources[name] for name in names}

    def time_operator(self, name: str, params: tuple[Any, ...], chain_length: int = 1) -> float:
        """Return the seconds from stored columns to a new array, for operator `name` nested `chain_length` times."""
        graph, other = create_field("close"), create_constant(0) if name.startswith("cum") else create_field("volume")
        for _ in range(chain_length):
            graph = create_node(name, *(graph, other)[: OPERATORS[name].arity], params=params)
        return time_best_run(partial(evaluate_graphs, self.panel, [graph]), 7)[0]

    def time_extra_step(self, name: str, params: tuple[Any, ...], standalone_seconds: float) -> float:
        """Return the seconds that operator `name` adds as one more step of a factor.

        Kernel time is independent of the values.
        """
        extra_step_count = 10 if standalone_seconds < 3e-9 * len(self.panel) else 1
        return (self.time_operator(name, params, 1 + extra_step_count) - standalone_seconds) / extra_step_count

    def time_engine(self, sources: Mapping[str, str]) -> tuple[float, list[float]]:
        """Return the seconds from source text to daily IC and RankIC, in batches of 20, and each factor's mean
        RankIC.
        """

        def score_sources() -> list[Any]:
            graphs = ([compile_factor(code) for code in batch] for batch in split_batches(list(sources.values())))
            return [daily for batch in graphs for daily in compute_daily_ics(self.sample, batch)]

        seconds, scores = time_best_run(score_sources, 4)
        return seconds, [summarize_series(daily.rank_ic).mean for daily in scores]
