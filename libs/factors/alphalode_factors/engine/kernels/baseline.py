"""Kernels that regress factors on a baseline. Every sum is exact or has a fixed order, whatever the batch."""

from typing import Any

import numpy as np

from alphalode_factors.engine.kernels.columns import Column, floats_at, shorts_at, skip_rows
from alphalode_factors.engine.kernels.jit import jit_entry_point, jit_function
from alphalode_factors.engine.kernels.lanes import WIDTH, broadcast, sqrt, where
from alphalode_factors.engine.kernels.products import (
    COLLINEARITY_TOLERANCE,
    _compute_dot_product,
    _compute_normal_scores,
    _subtract_scaled,
)

SCORE_SCALE = 30.0  # int8 units per standard deviation; the largest normal score of 32,767 members is 4.2
COLUMN_GROUP = 4  # `combine_columns` reads this many columns per pass
_CHUNK_CELLS = 4096  # keeps a batch in the CPU cache, and a sum of int8 products within int32


@jit_entry_point
def quantize_scores(out: Any, ranks: int, members: int, starts: Any, stride: int, scratch: Any) -> None:
    """Write the daily normal scores of `ranks` to the int8 array `out`, one per cell of every `stride`-th block."""
    written = 0
    for block in range(0, len(starts) - 1, stride):
        start, row_count = starts[block], starts[block + 1] - starts[block]
        scores = floats_at(np.int64(scratch.ctypes.data), 0)
        _compute_normal_scores(scores, shorts_at(ranks, start), shorts_at(members, start), row_count)
        cells = out[written : written + row_count * WIDTH]
        written += len(cells)
        for cell in range(len(cells)):
            cells[cell] = np.int8(np.rint(scratch[cell] * SCORE_SCALE))


@jit_entry_point
def add_inner_products(out: Any, left: Any, right: Any, first_cell: int, end_cell: int) -> None:
    """Add `left[i] . right[j]` over a range of cells to `out[i, j]`, in integers."""
    for start in range(first_cell, end_cell, _CHUNK_CELLS):
        end = min(start + _CHUNK_CELLS, end_cell)
        for j in range(0, len(right), COLUMN_GROUP):
            a, b, c, d = right[j, start:end], right[j + 1, start:end], right[j + 2, start:end], right[j + 3, start:end]
            for i in range(len(left)):
                scores = left[i, start:end]
                sum_a = sum_b = sum_c = sum_d = np.int32(0)
                for cell in range(len(scores)):
                    score = scores[cell]
                    sum_a, sum_b = np.int32(sum_a + score * a[cell]), np.int32(sum_b + score * b[cell])
                    sum_c, sum_d = np.int32(sum_c + score * c[cell]), np.int32(sum_d + score * d[cell])
                out[i, j] += sum_a
                out[i, j + 1] += sum_b
                out[i, j + 2] += sum_c
                out[i, j + 3] += sum_d


@jit_entry_point
def combine_columns(out: Any, weights: Any, columns: Any, first_cell: int, end_cell: int, scratch: Any) -> None:
    """Add `weights @ columns` over a range of cells to `out`. `scratch` has COLUMN_GROUP float32 rows."""
    for start in range(first_cell, end_cell, scratch.shape[1]):
        end = min(start + scratch.shape[1], end_cell)
        a, b, c, d = scratch[0], scratch[1], scratch[2], scratch[3]
        for j in range(0, len(columns), COLUMN_GROUP):
            for offset in range(COLUMN_GROUP):
                source, target = columns[j + offset, start:end], scratch[offset]
                for cell in range(len(source)):
                    target[cell] = source[cell]
            for i in range(len(weights)):
                p, q, r, s = weights[i, j], weights[i, j + 1], weights[i, j + 2], weights[i, j + 3]
                total = out[i, start:end]
                for cell in range(len(total)):
                    total[cell] += (p * a[cell] + q * b[cell]) + (r * c[cell] + s * d[cell])


@jit_function
def _center_on_labeled(values: Column, label_ranks: Column, row_count: int) -> None:
    total = count = broadcast(0.0)
    for row in range(row_count):
        is_labeled = label_ranks[row] > 0.0
        total, count = where(is_labeled, total + values[row], total), where(is_labeled, count + 1.0, count)
    mean = total / count
    for row in range(row_count):
        values[row] = where(label_ranks[row] > 0.0, values[row] - mean, 0.0)


@jit_entry_point
def residualize_blocks(
    out: tuple[int, int, int],
    ranks: int,
    fitted: Any,
    basis: Any,
    labels: tuple[int, int],
    starts: Any,
    first: int,
    last: int,
    scratch: Any,
) -> None:
    """Regress the normal scores of `ranks` on `fitted` and then on `basis`, each day.

    `labels` holds the addresses of the label's ranks and of what `basis` leaves of the unit label. `out` holds those of
    the daily partial ICs and, unless they are 0, of grids for the unit-length residual and what it leaves in turn.
    """
    for block in range(first, last):
        start, row_count = starts[block], starts[block + 1] - starts[block]
        cells, label_ranks = fitted[start * WIDTH : (start + row_count) * WIDTH], shorts_at(labels[0], start)
        for cell in range(len(cells)):
            scratch[cell] = cells[cell]
        regressor = floats_at(np.int64(scratch.ctypes.data), 0)
        residual = floats_at(out[1], start) if out[1] else skip_rows(regressor, row_count)
        _center_on_labeled(regressor, label_ranks, row_count)
        _compute_normal_scores(residual, shorts_at(ranks, start), label_ranks, row_count)
        total, norm = (
            _compute_dot_product(residual, residual, row_count),
            _compute_dot_product(regressor, regressor, row_count),
        )
        _subtract_scaled(
            residual,
            where(norm > 0.0, _compute_dot_product(residual, regressor, row_count) / norm, 0.0),
            regressor,
            row_count,
        )
        for index in range(len(basis)):
            column = floats_at(basis[index], start)
            _subtract_scaled(residual, _compute_dot_product(residual, column, row_count), column, row_count)
        remainder = _compute_dot_product(residual, residual, row_count)
        scale = where(remainder > COLLINEARITY_TOLERANCE * total, 1.0 / sqrt(remainder), 0.0)
        label, unexplained = floats_at(labels[1], start), floats_at(out[2], start)
        floats_at(out[0], 0)[block] = partial_ic = scale * _compute_dot_product(residual, label, row_count)
        for row in range(row_count if out[1] else 0):
            residual[row] *= scale
            unexplained[row] = label[row] - partial_ic * residual[row]
