"""Statistics of a factor given a pool of other factors: partial IC, correlations and contributions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from alphalode_factors import MIN_MEMBERS
from alphalode_factors.engine.arrays import Floats, Ranks, allocate_lanes, get_address, get_addresses
from alphalode_factors.engine.evaluation import get_batch_size
from alphalode_factors.engine.kernels import products
from alphalode_factors.engine.kernels.baseline import residualize_blocks
from alphalode_factors.engine.sample import Factor, Sample
from alphalode_factors.engine.scores import FactorStatistics, PreparedFactor, flatten_blocks, prepare_factors
from alphalode_factors.engine.statistics import compute_finite_mean
from alphalode_factors.engine.threads import Span, run_in_threads, split_spans


def _prepare_batches(
    sample: Sample, factors: Sequence[Factor | PreparedFactor], threads: int
) -> Iterator[list[PreparedFactor]]:
    size = get_batch_size(sample.grid.bars.size)
    return (prepare_factors(sample, factors[first : first + size], threads) for first in range(0, len(factors), size))


def _compute_ranks(sample: Sample, factors: Sequence[Factor | PreparedFactor], threads: int) -> tuple[Ranks, ...]:
    return tuple(factor.ranks for batch in _prepare_batches(sample, factors, threads) for factor in batch)


@dataclass(frozen=True, eq=False)
class Pool:
    """The factors that a candidate must add to. An extended pool shares the arrays of the one that it came from."""

    sample: Sample
    basis: tuple[Floats, ...]  # each day, orthonormal columns that span the factors' centred normal scores
    unexplained: Floats  # The unit label's residual on `basis`.
    ranks: tuple[Ranks, ...]
    comparison_ranks: tuple[Ranks, ...]

    @classmethod
    def create_empty(cls, sample: Sample) -> Pool:
        return cls(sample, (), sample.unit_label, (), ())

    def __len__(self) -> int:
        return len(self.basis)

    def add_factors(self, factors: Sequence[Factor | PreparedFactor], threads: int = 1) -> Pool:
        grid, added = self.sample.grid, prepare_factors(self.sample, factors, threads)
        if any(factor.fitted is not None for factor in added):
            return reduce(lambda pool, factor: pool._append_residual(factor, threads), added, self)
        basis, unexplained = (*self.basis, *(grid.allocate_array() for _ in added)), grid.allocate_array()
        unexplained[:] = self.unexplained
        columns = get_addresses(basis), get_addresses(factor.labelled_ranks for factor in added)
        labels = get_address(self.sample.label_ranks), get_address(unexplained)

        def process_spans(spans: Iterator[Span]) -> None:
            for _, first, last in spans:
                products.extend_basis(*columns, *labels, grid.starts, first, last)

        run_in_threads(process_spans, split_spans(grid.starts), threads)
        return replace(
            self, basis=basis, unexplained=unexplained, ranks=(*self.ranks, *(factor.ranks for factor in added))
        )

    def _append_residual(self, factor: PreparedFactor, threads: int) -> Pool:
        """Add what `factor.fitted` leaves of `factor`: its baseline part would return to every later residual."""
        column, unexplained = self.sample.grid.allocate_array(), self.sample.grid.allocate_array()
        _compute_residual_ics(self, factor, threads, (get_address(column), get_address(unexplained)))
        return replace(self, basis=(*self.basis, column), unexplained=unexplained, ranks=(*self.ranks, factor.ranks))

    def add_comparison_factors(self, factors: Sequence[Factor | PreparedFactor], threads: int = 1) -> Pool:
        """Return the pool with `factors` added for the correlation test only, at 2 bytes a member-day each."""
        return replace(self, comparison_ranks=self.comparison_ranks + _compute_ranks(self.sample, factors, threads))


@dataclass(frozen=True, eq=False)
class PoolStatistics(FactorStatistics):
    partial_ic: Floats  # daily
    pool_correlations: Floats  # In the pool's order; see `compute_correlation_matrix`.
    comparison_correlations: Floats


def _compute_residual_ics(pool: Pool, factor: PreparedFactor, threads: int, grids: tuple[int, int] = (0, 0)) -> Floats:
    """Partial ICs by block and lane, given `factor.fitted` and `pool`. See `residualize_blocks` for `grids`."""
    if factor.fitted is None:
        raise ValueError("factors with and without a baseline fit cannot share a batch")
    sample, grid = pool.sample, pool.sample.grid
    partial_ics = allocate_lanes(grid.block_count)
    outputs = get_address(partial_ics), *grids
    inputs = get_address(factor.labelled_ranks), factor.fitted, get_addresses(pool.basis)
    labels = get_address(sample.label_ranks), get_address(pool.unexplained)

    def process_spans(spans: Iterator[Span]) -> None:
        scratch = allocate_lanes(2 * grid.max_height).reshape(-1)
        for _, first, last in spans:
            residualize_blocks(outputs, *inputs, labels, grid.starts, first, last, scratch)

    run_in_threads(process_spans, split_spans(grid.starts), threads)
    return partial_ics


def _compute_partial_ics(pool: Pool, batch: Sequence[PreparedFactor], threads: int) -> Floats:
    if any(factor.fitted is not None for factor in batch):
        blocks = np.array([_compute_residual_ics(pool, factor, threads) for factor in batch])
    else:
        blocks = _compute_pool_ics(pool, batch, threads)
    sample = pool.sample
    counted = np.isfinite([factor.profile.rank_ic for factor in batch]) & (
        sample.labeled_counts >= MIN_MEMBERS + len(pool)
    )
    return np.where(counted, flatten_blocks(sample, blocks), np.nan)


def _compute_pool_ics(pool: Pool, batch: Sequence[PreparedFactor], threads: int) -> Floats:
    """Partial ICs by factor, block and lane, given `pool`."""
    sample, grid, count = pool.sample, pool.sample.grid, products.round_up_to_group(len(batch))
    out = allocate_lanes(len(batch), grid.block_count)
    columns = get_addresses(factor.labelled_ranks for factor in batch), get_addresses(pool.basis)
    labels = get_address(sample.label_ranks), get_address(pool.unexplained)

    def process_spans(spans: Iterator[Span]) -> None:
        scratch = allocate_lanes(count * (grid.max_height + products.GROUP_SIZE + 2), fill=0.0)
        for _, first, last in spans:
            products.compute_partial_ic_blocks(
                get_address(out), *columns, labels, grid.starts, first, last, get_address(scratch)
            )

    run_in_threads(process_spans, split_spans(grid.starts), threads)
    return out


def compute_rank_correlations(sample: Sample, left: Sequence[Ranks], right: Sequence[Ranks], threads: int) -> Floats:
    grid, members, all_spans = sample.grid, sample.members, split_spans(sample.grid.starts)
    sums = allocate_lanes(len(all_spans), len(left), len(right), 2, fill=0.0)
    columns = get_addresses(left), get_addresses(right), get_address(members), grid.starts

    def process_spans(spans: Iterator[Span]) -> None:
        height = products.get_unpacked_height(grid.max_height) + products.GROUP_SIZE
        scratch = allocate_lanes((products.round_up_to_group(len(left)) + products.GROUP_SIZE) * height, fill=0.0)
        for number, first, last in spans:
            products.compute_correlation_blocks(get_address(sums[number]), *columns, first, last, get_address(scratch))

    if right:
        run_in_threads(process_spans, all_spans, threads)
    totals = _sum_in_order(sums)
    return np.divide(totals[..., 0], np.maximum(totals[..., 1], 1))


def _sum_in_order(sums: Floats) -> Floats:
    """Sum over spans and then lanes sequentially, because numpy's summation order depends on the shape."""
    by_lane = sum(sums[1:], sums[0])
    return np.asarray(sum(np.moveaxis(by_lane, -1, 0)[1:], by_lane[..., 0]))


def score_against_pool(
    sample: Sample, factors: Sequence[Factor | PreparedFactor], pool: Pool, threads: int = 1
) -> list[PoolStatistics]:
    """Return the full statistics of `factors` given `pool`.

    To reuse the work for several pools, pass the result of `prepare_factors`.
    """
    if pool.sample is not sample:
        raise ValueError("the pool was built on another sample")
    statistics = []
    for batch in _prepare_batches(sample, factors, threads):
        correlations = compute_rank_correlations(
            sample, [factor.ranks for factor in batch], pool.ranks + pool.comparison_ranks, threads
        )
        statistics += [
            PoolStatistics(
                **vars(factor.profile),
                partial_ic=partial,
                pool_correlations=row[: len(pool)],
                comparison_correlations=row[len(pool) :],
            )
            for factor, partial, row in zip(
                batch, _compute_partial_ics(pool, batch, threads), correlations, strict=True
            )
        ]
    return statistics


def compute_correlation_matrix(sample: Sample, factors: Sequence[Factor | PreparedFactor], threads: int = 1) -> Floats:
    """Mean daily correlations of ranks, each day over the members that have both values; 0 if no day counts."""
    ranks, size = _compute_ranks(sample, factors, threads), get_batch_size(0)
    matrix = np.zeros((len(ranks), len(ranks)))
    for first in range(0, len(ranks), size):
        rows = compute_rank_correlations(sample, ranks[first : first + size], ranks[first:], threads)
        matrix[first : first + size, first:], matrix[first:, first : first + size] = rows, rows.T
    return matrix


@dataclass(frozen=True, eq=False)
class Contribution:
    weight: float  # in one regression, over all days, of the label's standardised ranks on the set's normal scores
    residual_ic: float  # the mean of `partial_ic`, or 0 if no day counts
    partial_ic: Floats  # daily, given the references and all other accepted factors


def compute_contributions(
    sample: Sample,
    references: Sequence[Factor | PreparedFactor],
    accepted: Sequence[Factor | PreparedFactor],
    threads: int = 1,
) -> list[Contribution]:
    """Return the contribution of each of `accepted`. A factor that earlier ones span has a weight of 0."""
    if not accepted:
        return []
    grid, all_spans, factors = (
        sample.grid,
        split_spans(sample.grid.starts),
        prepare_factors(sample, [*references, *accepted], threads),
    )
    size = len(factors) + 1
    daily, sums = allocate_lanes(len(factors), grid.block_count), allocate_lanes(len(all_spans), size, size, fill=0.0)
    ranks, labels = get_addresses(factor.labelled_ranks for factor in factors), (sample.label_ranks, sample.unit_label)

    def process_spans(spans: Iterator[Span]) -> None:
        scratch = allocate_lanes(
            products.round_up_to_group(size) * (size + grid.max_height + products.GROUP_SIZE + 2), fill=0.0
        )
        fixed = ranks, (get_address(labels[0]), get_address(labels[1])), grid.starts
        for number, first, last in spans:
            products.compute_contribution_blocks(
                (get_address(daily), get_address(sums[number])), *fixed, first, last, get_address(scratch)
            )

    run_in_threads(process_spans, all_spans, threads)
    pooled, diagonal = allocate_lanes(size, size), allocate_lanes(size)
    pooled[:] = _sum_in_order(sums)[..., None]
    products.solve_regression(get_address(pooled), size, get_address(diagonal))
    weights = np.where(diagonal[:-1, 0] > 0, pooled[:-1, -1, 0], 0.0)
    partials = np.where(
        np.isfinite([factor.profile.rank_ic for factor in factors]), flatten_blocks(sample, daily), np.nan
    )
    contributions = (
        Contribution(float(w), compute_finite_mean(row, 0.0), row) for w, row in zip(weights, partials, strict=True)
    )
    return list(contributions)[len(references) :]
