"""A factor's least-squares fit by a baseline, which stands in for the baseline's factors in a daily regression.

The fit pools the member-days of a sample, so hundreds of baseline factors cost one regressor a day. It reads no label.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from threading import Lock

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from alphalode_factors.engine.arrays import (
    Floats,
    Ranks,
    allocate_lanes,
    compute_offsets,
    get_address,
    stable_cached_property,
)
from alphalode_factors.engine.kernels import baseline as kernels
from alphalode_factors.engine.kernels.lanes import WIDTH
from alphalode_factors.engine.pool import compute_rank_correlations
from alphalode_factors.engine.sample import Factor, Sample
from alphalode_factors.engine.scores import PreparedFactor, rank_factors
from alphalode_factors.engine.threads import Span, run_in_threads, split_spans

_RIDGE_PENALTY = 1e-4  # per member-day and unit variance; Alpha158 has exactly collinear factors
_CORRELATION_MARGIN = 0.15  # bounds the excess of a mean daily rank correlation over the pooled one of normal scores
_RANK_CACHE_BYTES = 256 << 20
_SCRATCH_CELLS = 1024
# A large sample is fitted on every second or third block of days, if that leaves this many member-days.
_MIN_FIT_MEMBER_DAYS, _MAX_FIT_STRIDE = 100_000, 3


@dataclass(frozen=True, eq=False)
class BaselineFit:
    weights: NDArray[np.float32]  # by baseline column
    correlations: Floats  # by baseline factor: pooled over member-days, of normal scores with missing = 0


class Baseline:
    """The daily normal scores of `factors` on `sample`, at 1 byte per factor and member-day."""

    def __init__(self, sample: Sample, factors: Sequence[Factor], threads: int = 1) -> None:
        self.sample, self._factors, self._threads = sample, factors, threads
        self._ranks: LRUCache[int, Ranks] = LRUCache(max(1, _RANK_CACHE_BYTES // sample.members.nbytes))
        self._ranks_lock = Lock()
        self._fit_stride = min(max(len(sample) // _MIN_FIT_MEMBER_DAYS, 1), _MAX_FIT_STRIDE)
        self._fit_starts = compute_offsets(np.diff(sample.grid.starts)[:: self._fit_stride])
        column_count = len(factors) + -len(factors) % kernels.COLUMN_GROUP
        self._columns = np.zeros((column_count, sample.members.size), np.int8)
        self._coverage = np.zeros(len(factors))
        for index, ranks in enumerate(rank_factors(sample, factors, threads)):
            self._quantize_scores(self._columns[index], ranks, stride=1)
            self._ranks[index], self._coverage[index] = ranks, np.count_nonzero(ranks) / len(sample)

    def fit_factors(self, factors: Sequence[PreparedFactor]) -> list[BaselineFit]:
        """Regress each factor's normal scores on the baseline's, in one regression over member-days."""
        if any(factor.sample is not self.sample for factor in factors):
            raise ValueError("a factor was prepared on another sample than the baseline")
        scores = np.empty((len(factors), self._fit_columns.shape[1]), np.int8)
        for row, factor in zip(scores, factors, strict=True):
            self._quantize_scores(row, factor.ranks, self._fit_stride)
        fits, column_squares = [], np.diag(self._gram_matrix)
        for row, products in zip(scores, self._compute_inner_products(scores), strict=True):
            squares = float(np.einsum("i,i->", row, row, dtype=np.int64))
            correlations = products / np.sqrt(np.maximum(squares * column_squares, 1))
            weights = (self._inverse_gram_matrix * products).sum(axis=1)  # not BLAS, whose order is not fixed
            fits.append(BaselineFit(weights.astype(np.float32), correlations[: len(self._factors)]))
        return fits

    def compute_fitted_values(self, fits: Sequence[BaselineFit]) -> NDArray[np.float32]:
        """By fit and grid cell, in units of 1 / SCORE_SCALE. `fits` may come from these factors on another sample."""
        fitted = np.zeros((len(fits), self.sample.members.size), np.float32)
        weights = np.array([fit.weights for fit in fits], np.float32).reshape(len(fits), len(self._columns))

        def combine_spans(spans: Iterator[Span]) -> None:
            scratch = np.empty((kernels.COLUMN_GROUP, _SCRATCH_CELLS), np.float32)
            for _, first, last in spans:
                kernels.combine_columns(fitted, weights, self._columns, cells[first], cells[last], scratch)

        cells = self.sample.grid.starts * WIDTH
        run_in_threads(combine_spans, split_spans(self.sample.grid.starts), self._threads)
        return fitted

    def find_nearest(self, factor: PreparedFactor, fit: BaselineFit, max_correlation: float) -> tuple[int, float]:
        """Return the index of a baseline factor close to `factor`, and their mean daily rank correlation.

        If any exceeds `max_correlation` in size, the returned one does. Only plausible indexes are computed exactly.
        """
        estimates = np.abs(fit.correlations)
        nearest = int(np.argmax(estimates))
        [correlation] = self._compute_rank_correlations(factor, [nearest])
        if abs(correlation) > max_correlation:
            return nearest, float(correlation)
        # Missing values shrink a pooled estimate, most of all when they remove the other factor's tails.
        limits = (max_correlation - _CORRELATION_MARGIN) * (factor.profile.coverage * self._coverage) ** 2
        others = [int(index) for index in np.flatnonzero(estimates > limits) if index != nearest]
        correlations = np.concatenate([[correlation], self._compute_rank_correlations(factor, others)])
        largest = int(np.argmax(np.abs(correlations)))
        return [nearest, *others][largest], float(correlations[largest])

    @stable_cached_property
    def _fit_columns(self) -> NDArray[np.int8]:
        blocks = list(pairwise(self.sample.grid.starts * WIDTH))[:: self._fit_stride]
        return np.concatenate([self._columns[:, start:end] for start, end in blocks], axis=1)

    @stable_cached_property
    def _gram_matrix(self) -> Floats:
        return self._compute_inner_products(self._fit_columns)

    @stable_cached_property
    def _inverse_gram_matrix(self) -> Floats:
        penalty = _RIDGE_PENALTY * len(self.sample) / self._fit_stride * kernels.SCORE_SCALE**2
        with threadpool_limits(1, user_api="blas"):
            return np.asarray(np.linalg.inv(self._gram_matrix + penalty * np.eye(len(self._columns))), np.float64)

    def _quantize_scores(self, out: NDArray[np.int8], ranks: Ranks, stride: int) -> None:
        grid = self.sample.grid
        scratch = allocate_lanes(grid.max_height).reshape(-1)
        kernels.quantize_scores(out, get_address(ranks), get_address(self.sample.members), grid.starts, stride, scratch)

    def _compute_inner_products(self, scores: NDArray[np.int8]) -> Floats:
        sums_by_thread, columns, cells = [], self._fit_columns, self._fit_starts * WIDTH

        def multiply_spans(spans: Iterator[Span]) -> None:
            sums_by_thread.append(sums := np.zeros((len(scores), len(self._columns)), np.int64))
            for _, first, last in spans:
                kernels.add_inner_products(sums, scores, columns, cells[first], cells[last])

        run_in_threads(multiply_spans, split_spans(self._fit_starts), self._threads)
        return np.asarray(np.sum(sums_by_thread, axis=0), np.float64)

    def _compute_rank_correlations(self, factor: PreparedFactor, indexes: Sequence[int]) -> Floats:
        with self._ranks_lock:
            ranks = {index: self._ranks[index] for index in indexes if index in self._ranks}
            missing = [index for index in indexes if index not in ranks]
            computed = rank_factors(self.sample, [self._factors[index] for index in missing], self._threads)
            for index, factor_ranks in zip(missing, computed, strict=True):
                ranks[index] = self._ranks[index] = factor_ranks
        row: Floats = compute_rank_correlations(
            self.sample, [factor.ranks], [ranks[i] for i in indexes], self._threads
        )[0]
        return row
