"""Numerical, look-ahead and price-scale checks that a factor must pass before admission."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from alphalode_factors.analysis.scaling import FIELD_POWERS, is_dimensionless
from alphalode_factors.analysis.size import get_used_fields
from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_factors.engine.evaluation import evaluate_graphs
from alphalode_factors.engine.layout import Layout
from alphalode_factors.engine.panel import Panel
from alphalode_factors.engine.pool import compute_rank_correlations
from alphalode_factors.engine.sample import Sample
from alphalode_factors.engine.scores import FactorStatistics, PreparedFactor, prepare_factors, prepare_grids
from alphalode_factors.ir.graph import Node

MAX_INVALID_SHARE = 0.30
MAX_LOW_INFORMATION_SHARE = 0.50
SCALE_THRESHOLD = 0.99  # on csi300, factors of ratios score above 0.999, and plain factors of levels 0.93 at most

_LEAK_TICKERS = 32
_LEAK_CUTS = 3
_SCALE_OCTAVES = 3


@dataclass(frozen=True)
class NumericalCheck:
    invalid_share: float
    low_information_share: float
    problem: str | None


def check_numerics(profile: FactorStatistics) -> NumericalCheck:
    """Check the shares of invalid values and low-information days in `profile` against their limits."""
    invalid, flat, problem = profile.invalid_share, profile.low_information_share, None
    if invalid > MAX_INVALID_SHARE:
        problem = (
            f"{invalid:.0%} of its values are missing, infinite or extreme, and at most {MAX_INVALID_SHARE:.0%} may be"
        )
    elif flat > MAX_LOW_INFORMATION_SHARE:
        problem = (
            f"it is constant or has too few values on {flat:.0%} of days, "
            f"and may on at most {MAX_LOW_INFORMATION_SHARE:.0%}"
        )
    return NumericalCheck(invalid, flat, problem)


class CoverageLoss(NamedTuple):
    step: Node
    before: float  # Coverage of the step's input with the lowest coverage.
    after: float


def find_coverage_loss(sample: Sample, graph: Node, min_coverage: float = 0.9) -> CoverageLoss | None:
    """Return the step of `graph` that loses the most values, or None if coverage is at least `min_coverage`."""

    @cache
    def compute_coverage(step: Node) -> float:
        if step.op == "const" and step is not graph:
            return 1.0  # A missing constant counts against the step that selects it.
        return int(np.count_nonzero(np.isfinite(next(sample.iter_grid_batches([step], 1))))) / len(sample)

    step, coverage = graph, compute_coverage(graph)
    if coverage >= min_coverage:
        return None
    worst, max_loss = CoverageLoss(graph, coverage, coverage), 0.0
    # Follow the inputs with the lowest coverage. A loss counts only as far as no later step filled it.
    while 1 - coverage > max_loss:
        before = min(map(compute_coverage, step.inputs), default=1.0)
        if before - coverage > max_loss:
            worst, max_loss = CoverageLoss(step, before, compute_coverage(step)), before - coverage
        step, coverage = min(step.inputs, key=compute_coverage, default=step), max(coverage, before)
    return worst


def _sample_leak_test_data(sample: Sample, seed: int) -> tuple[Panel, Indices, np.random.Generator]:
    """Return a few tickers' bars up to the end of `sample`, random cutoff days, and the generator that drew them."""
    rng, panel, end = np.random.default_rng(seed), sample.panel, sample.first_day + len(sample.dates)
    # Sampling grid lines favors long-standing constituents, which have bars at the cutoffs.
    chosen = np.unique(rng.choice(sample.grid.ticker, _LEAK_TICKERS))
    bars = np.concatenate([np.arange(panel.starts[ticker], panel.starts[ticker + 1]) for ticker in chosen])
    subset = panel.select_bars(bars[panel.day[bars] < end], end)
    return subset, np.unique(rng.choice(subset.day[subset.day >= sample.first_day], _LEAK_CUTS)), rng


def passes_truncation_test(sample: Sample, graph: Node, seed: int = 0) -> bool:
    """Return whether dropping later bars leaves every earlier value of `graph` bit-identical."""
    panel, cutoffs, _ = _sample_leak_test_data(sample, seed)
    [full_values] = evaluate_graphs(panel, [graph])
    truncations = ((np.flatnonzero(panel.day <= cutoff), cutoff + 1) for cutoff in cutoffs)
    return all(
        np.array_equal(evaluate_graphs(panel.select_bars(bars, days), [graph])[0], full_values[bars], equal_nan=True)
        for bars, days in truncations
    )


def passes_future_noise_test(sample: Sample, graph: Node, seed: int = 0) -> bool:
    """Return whether noise in later bars leaves every earlier value of `graph` bit-identical."""
    panel, cutoffs, rng = _sample_leak_test_data(sample, seed)
    [full_values] = evaluate_graphs(panel, [graph])
    used = sorted(get_used_fields(graph))
    noisy = {name: panel.get_column(name) * rng.uniform(0.5, 2.0, len(panel)) for name in used}

    def is_unchanged(earlier: Indices) -> bool:
        columns = {name: np.where(earlier, panel.get_column(name), noisy[name]) for name in used}
        return np.array_equal(
            evaluate_graphs(replace(panel, columns=columns), [graph])[0][earlier], full_values[earlier], equal_nan=True
        )

    return all(is_unchanged(panel.day <= cutoff) for cutoff in cutoffs)


def _rescale_field(scales: Floats, layout: Layout, name: str) -> Floats:
    if name not in FIELD_POWERS:
        return layout.get_field(name)
    by_tile = scales[np.searchsorted(layout.panel.starts, layout.first_bars, side="right") - 1] ** FIELD_POWERS[name]
    scaled = np.repeat(by_tile, np.diff(layout.starts), axis=0)
    return np.multiply(scaled, layout.get_field(name), out=scaled)


def compute_scale_correlation(
    sample: Sample, graph: Node, seed: int = 0, prepared: PreparedFactor | None = None
) -> float:
    """Return the mean daily rank correlation of `graph` with itself after rescaling each ticker's prices by k and
    volume by 1 / k.

    Adjusted price levels encode later splits, so a factor below SCALE_THRESHOLD reads the future. Each k is a power of
    two, which scales without rounding.
    """
    if is_dimensionless(graph, exact=True):
        return 1.0
    octaves = np.random.default_rng(seed).integers(-_SCALE_OCTAVES, _SCALE_OCTAVES + 1, len(sample.panel.tickers))
    [plain] = prepare_factors(sample, [prepared or graph])
    [scaled] = prepare_grids(
        sample,
        next(sample.iter_grid_batches([graph], 1, partial(_rescale_field, np.ldexp(np.ones(len(octaves)), octaves)))),
        1,
    )
    if np.array_equal(plain.ranks, scaled.ranks):
        return 1.0
    return float(compute_rank_correlations(sample, [plain.ranks], [scaled.ranks], 1)[0, 0])
