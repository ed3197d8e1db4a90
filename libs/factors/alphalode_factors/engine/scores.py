"""Statistics of a single factor that do not depend on a pool."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats, Ranks, allocate_lanes, get_address, get_addresses
from alphalode_factors.engine.kernels import scoring
from alphalode_factors.engine.sample import Factor, Sample
from alphalode_factors.engine.statistics import compute_finite_mean
from alphalode_factors.engine.threads import Span, run_in_threads, split_spans

_RARE_DECILE = 0.1  # ties can leave a decile empty on most days, and its mean would be noise


@dataclass(frozen=True, eq=False)
class DailyIc:
    """One entry for each of the sample's dates, NaN on a day that does not count."""

    ic: Floats
    rank_ic: Floats


@dataclass(frozen=True, eq=False)
class FactorStatistics(DailyIc):
    winsorised_ic: Floats
    winsorised_rank_ic: Floats
    deciles: Floats  # the mean label of each, lowest values first; NaN for one that ties leave empty
    coverage: float  # the share of members that have a value, on an average day
    invalid_share: float  # of member-days: missing, infinite or beyond float32
    low_information_share: float  # of days: too few values, or values equal to within rounding
    turnover: float  # the share replaced each day of a long-short portfolio weighted by centred ranks


@dataclass(frozen=True, eq=False)
class PreparedFactor:
    """A factor's ranks and statistics, which no pool changes, at 4 bytes a member-day.

    Accepted wherever a factor is.
    """

    sample: Sample
    profile: FactorStatistics
    ranks: Ranks  # among the day's members
    labelled_ranks: Ranks  # among those that have a label
    fitted: NDArray[np.float32] | None = None  # by grid cell, its fit by a `Baseline`: a further daily regressor


def flatten_blocks(sample: Sample, blocks: Floats) -> Floats:
    return blocks.reshape(*blocks.shape[:-2], -1)[..., : len(sample.dates)]


def _compute_tables(sample: Sample, grids: Floats, ranks: Sequence[Sequence[Ranks]], threads: int) -> Floats:
    """Return the daily statistics by factor, statistic, block and lane.

    Without `ranks` to fill, only IC and RankIC are computed.
    """
    tables = allocate_lanes(
        len(grids), scoring.STATISTIC_COUNT if ranks else scoring.RANK_IC + 1, sample.grid.block_count
    )
    factors = np.zeros((len(grids), 4), np.int64)
    factors[:, 0], factors[:, 1] = get_addresses(grids), get_addresses(tables)
    if ranks:
        factors[:, 2:] = [get_addresses(pair) for pair in ranks]
    labels = (sample.label_grid, sample.label_ranks)

    def process_spans(spans: Iterator[Span]) -> None:
        scratch = sample.allocate_scratch()
        fixed = (get_address(labels[0]), get_address(labels[1])), sample.grid.starts
        for _, first, last in spans:
            scoring.score_blocks(factors, *fixed, first, last, get_address(scratch))

    run_in_threads(process_spans, split_spans(sample.grid.starts), threads)
    return tables


def compute_daily_ics(sample: Sample, factors: Sequence[Factor], threads: int = 1) -> list[DailyIc]:
    tables = (
        table
        for grids in sample.iter_grid_batches(factors, threads)
        for table in _compute_tables(sample, grids, (), threads)
    )
    return [DailyIc(*flatten_blocks(sample, table)) for table in tables]


def rank_factors(sample: Sample, factors: Sequence[Factor], threads: int = 1) -> Iterator[Ranks]:
    """Yield the `PreparedFactor.ranks` of each of `factors`, without computing statistics."""

    def process_spans(out: Ranks, grid: Floats, spans: Iterator[Span]) -> None:
        scratch = sample.allocate_scratch()
        for _, first, last in spans:
            scoring.rank_blocks(
                get_address(out), get_address(grid), sample.grid.starts, first, last, get_address(scratch)
            )

    for grid in (grid for batch in sample.iter_grid_batches(factors, threads) for grid in batch):
        run_in_threads(
            partial(process_spans, out := sample.grid.allocate_array(np.uint16), grid),
            split_spans(sample.grid.starts),
            threads,
        )
        yield out


def _compute_decile_returns(statistics: Floats) -> Floats:
    """Return each decile's mean label.

    It averages excess returns, so a decile that is empty on some days is not credited with market moves.
    """
    counted = np.isfinite(statistics[scoring.RANK_IC])
    market = statistics[scoring.MEAN_LABEL, counted]
    excess = statistics[scoring.FIRST_DECILE :, counted] - market
    days = np.isfinite(excess).sum(axis=1)
    means = np.nansum(excess, axis=1) / np.maximum(days, 1) + compute_finite_mean(market)
    return np.where(days > _RARE_DECILE * len(market), means, np.nan)


def _summarize_table(sample: Sample, table: Floats, ranks: Ranks) -> FactorStatistics:
    statistics, members, retained = (
        flatten_blocks(sample, table),
        np.diff(sample.offsets),
        allocate_lanes(sample.grid.block_count),
    )
    scoring.compute_retained_weight(
        get_address(retained), get_address(ranks), get_address(table), sample.grid.starts, sample.grid.earlier_lines
    )
    ic, rank_ic, winsorised_ic, winsorised_rank_ic = statistics[: scoring.WINSOR_RANK_IC + 1].copy()
    counts, trading = statistics[scoring.VALUES], members > 0
    return FactorStatistics(
        ic=ic,
        rank_ic=rank_ic,
        winsorised_ic=winsorised_ic,
        winsorised_rank_ic=winsorised_rank_ic,
        deciles=_compute_decile_returns(statistics),
        coverage=float((counts[trading] / members[trading]).mean()),
        invalid_share=1 - float((counts - statistics[scoring.EXTREMES]).sum()) / len(sample),
        low_information_share=float(statistics[scoring.FLAT, trading].mean()),
        turnover=1 - compute_finite_mean(flatten_blocks(sample, retained)),
    )


def prepare_grids(sample: Sample, grids: Floats, threads: int) -> list[PreparedFactor]:
    ranks = [(sample.grid.allocate_array(np.uint16), sample.grid.allocate_array(np.uint16)) for _ in grids]
    tables = _compute_tables(sample, grids, ranks, threads)
    return [
        PreparedFactor(sample, _summarize_table(sample, table, pair[0]), *pair)
        for table, pair in zip(tables, ranks, strict=True)
    ]


def prepare_factors(
    sample: Sample, factors: Sequence[Factor | PreparedFactor], threads: int = 1
) -> list[PreparedFactor]:
    if any(isinstance(factor, PreparedFactor) and factor.sample is not sample for factor in factors):
        raise ValueError("a factor was prepared on another sample")
    unprepared = [factor for factor in factors if not isinstance(factor, PreparedFactor)]
    prepared = (
        factor
        for grids in sample.iter_grid_batches(unprepared, threads)
        for factor in prepare_grids(sample, grids, threads)
    )
    return [factor if isinstance(factor, PreparedFactor) else next(prepared) for factor in factors]
