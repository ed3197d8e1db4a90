"""Correlations and regressions from daily inner products. Sums run in row order, which BLAS does not guarantee.

Grids are passed as addresses.
"""

from math import nan
from typing import Any

from alphalode_factors import MIN_MEMBERS
from alphalode_factors.engine.kernels.columns import (
    ROW_BYTES,
    Column,
    floats_at,
    load_tuple,
    shorts_at,
    skip_rows,
    store_tuple,
)
from alphalode_factors.engine.kernels.elementary import compute_normal_quantile
from alphalode_factors.engine.kernels.jit import jit_entry_point, jit_function, jit_inline
from alphalode_factors.engine.kernels.lanes import Lanes, broadcast, fma, is_any_true, sqrt, where
from alphalode_factors.engine.kernels.window import compute_correlation

COLLINEARITY_TOLERANCE = 1e-10  # a residual's share of the sum of squares
GROUP_SIZE = 4  # Products are computed for this many squared pairs at once, which fills the registers.


@jit_inline
def round_up_to_group(count: int) -> int:
    return (count + GROUP_SIZE - 1) // GROUP_SIZE * GROUP_SIZE


@jit_inline
def _add_products(sums: Any, x: Lanes, y: Any) -> Any:
    return fma(x, y[0], sums[0]), fma(x, y[1], sums[1]), fma(x, y[2], sums[2]), fma(x, y[3], sums[3])


@jit_function
def _compute_products(out: Column, left: Any, right: Column, height: int, count: int, rows: int) -> None:
    """Four columns against `count` that lie `height` apart: row 4 * j + i of `out` is left[i] . right[j]."""
    zero = broadcast(0.0)
    for first in range(0, count, GROUP_SIZE):
        a = b = c = d = (zero, zero, zero, zero)
        for row in range(rows):
            x, position = (left[0][row], left[1][row], left[2][row], left[3][row]), first * height + row
            a, b = _add_products(a, right[position], x), _add_products(b, right[position + height], x)
            c, d = _add_products(c, right[position + 2 * height], x), _add_products(d, right[position + 3 * height], x)
        store_tuple(out, first, a)
        store_tuple(out, first + 1, b)
        store_tuple(out, first + 2, c)
        store_tuple(out, first + 3, d)


@jit_inline
def _get_four_columns(columns: Column, height: int) -> Any:
    return columns, skip_rows(columns, height), skip_rows(columns, 2 * height), skip_rows(columns, 3 * height)


@jit_function
def _compute_dot_product(x: Column, y: Column, rows: int) -> Lanes:
    total = broadcast(0.0)
    for row in range(rows):
        total = fma(x[row], y[row], total)
    return total


@jit_function
def _subtract_scaled(x: Column, weight: Lanes, y: Column, rows: int) -> None:
    for row in range(rows):
        x[row] = fma(-weight, y[row], x[row])


@jit_function
def _compute_normal_scores(out: Column, ranks: Column, label_ranks: Column, rows: int) -> None:
    """Write the normal quantiles of (rank - 0.5) / count to `out`: 0 without a value, centered on the labeled rows,
    0 elsewhere.
    """
    count = labelled = total = broadcast(0.0)
    for row in range(rows):
        count, labelled = (
            where(ranks[row] > 0.0, count + 1.0, count),
            where(label_ranks[row] > 0.0, labelled + 1.0, labelled),
        )
    step = 0.5 / count
    for row in range(rows):
        out[row] = score = where(ranks[row] > 0.0, compute_normal_quantile((ranks[row] - count - 1.0) * step), 0.0)
        total += score
    mean = total / labelled
    for row in range(rows):
        out[row] = where(label_ranks[row] > 0.0, out[row] - mean, 0.0)


@jit_entry_point
def extend_basis(
    basis: Any, ranks: Any, label_ranks: int, unexplained: int, starts: Any, first: int, last: int
) -> None:
    """Fills the last columns of `basis`, one for each of `ranks`, and takes what they explain out of `unexplained`."""
    for block in range(first, last):
        start, rows = starts[block], starts[block + 1] - starts[block]
        label = floats_at(unexplained, start)
        for factor in range(len(ranks)):
            position = len(basis) - len(ranks) + factor
            new = floats_at(basis[position], start)
            _compute_normal_scores(new, shorts_at(ranks[factor], start), shorts_at(label_ranks, start), rows)
            total_squares = _compute_dot_product(new, new, rows)
            for _ in range(2):  # Gram-Schmidt twice is orthogonal to rounding
                for earlier in range(position):
                    old = floats_at(basis[earlier], start)
                    _subtract_scaled(new, _compute_dot_product(new, old, rows), old, rows)
            residual_squares = _compute_dot_product(new, new, rows)
            scale = where(residual_squares > COLLINEARITY_TOLERANCE * total_squares, 1.0 / sqrt(residual_squares), 0.0)
            for row in range(rows):
                new[row] *= scale
            _subtract_scaled(label, _compute_dot_product(label, new, rows), new, rows)


@jit_entry_point
def compute_partial_ic_blocks(
    out: int, ranks: Any, basis: Any, labels: tuple[int, int], starts: Any, first: int, last: int, workspace: int
) -> None:
    """Daily partial ICs of each of `ranks`. `labels` are the ranks, and what the basis leaves of them."""
    count, step = len(ranks), len(starts) - 1
    for block in range(first, last):
        start, rows = starts[block], starts[block + 1] - starts[block]
        height = rows | 1
        explained, products = floats_at(workspace, 0), floats_at(workspace, count)
        scores = skip_rows(products, GROUP_SIZE * round_up_to_group(count))
        for factor in range(count):
            _compute_normal_scores(
                skip_rows(scores, factor * height), shorts_at(ranks[factor], start), shorts_at(labels[0], start), rows
            )
            explained[factor] = 0.0
        for group in range(0, len(basis), GROUP_SIZE):
            end = len(basis) - 1
            left = (
                floats_at(basis[group], start),
                floats_at(basis[min(group + 1, end)], start),
                floats_at(basis[min(group + 2, end)], start),
                floats_at(basis[min(group + 3, end)], start),
            )
            _compute_products(products, left, scores, height, count, rows)
            for factor in range(count):
                for position in range(min(GROUP_SIZE, len(basis) - group)):
                    product = products[GROUP_SIZE * factor + position]
                    explained[factor] = fma(product, product, explained[factor])
        for factor in range(count):
            factor_scores = skip_rows(scores, factor * height)
            total_squares = _compute_dot_product(factor_scores, factor_scores, rows)
            residual = total_squares - explained[factor]
            partial = _compute_dot_product(factor_scores, floats_at(labels[1], start), rows) / sqrt(residual)
            floats_at(out, factor * step)[block] = where(
                residual > COLLINEARITY_TOLERANCE * total_squares, partial, 0.0
            )


@jit_function
def _unpack_ranks(out: Column, ranks: Column, members: Column, rows: int) -> None:
    """Ranks as floats. After them come their count, sum and sum of squares, then how many and which rows have gaps."""
    count = total = squares = broadcast(0.0)
    gaps, gap_rows = 0, skip_rows(out, rows + 4)
    for row in range(rows):
        out[row] = value = ranks[row]
        count, total, squares = where(value > 0.0, count + 1.0, count), total + value, fma(value, value, squares)
        if is_any_true(value < members[row]):
            gap_rows[0, gaps] = float(row)
            gaps += 1
    store_tuple(skip_rows(out, rows), 0, (count, total, squares, broadcast(float(gaps))))


@jit_inline
def _sum_where_present(x: Column, other: Column, rows: int) -> Any:
    """The count, sum and sum of squares of unpacked `x` over the rows that `other` has too."""
    count, total, squares = load_tuple(skip_rows(x, rows), 0, (x[0], x[0], x[0]))
    for gap in range(int(other[rows + 3, 0])):
        row = int(other[rows + 4, gap])
        value = where(other[row] == 0.0, x[row], 0.0)
        count, total, squares = where(value > 0.0, count - 1.0, count), total - value, fma(-value, value, squares)
    return count, total, squares


@jit_inline
def get_unpacked_height(rows: int) -> int:
    return (rows + rows // 8 + 6) | 1


@jit_entry_point
def compute_correlation_blocks(
    out: int, ranks: Any, others: Any, members: int, starts: Any, first: int, last: int, workspace: int
) -> None:
    """Adds each pair's daily correlations, and the count of those days, to two rows of `out`."""
    count, sums = len(ranks), floats_at(out, 0)
    for block in range(first, last):
        start, rows = starts[block], starts[block + 1] - starts[block]
        height, present = get_unpacked_height(rows), shorts_at(members, start)
        products, right = floats_at(workspace, 0), floats_at(workspace, GROUP_SIZE * round_up_to_group(count))
        left = skip_rows(right, GROUP_SIZE * height)
        for factor in range(count):
            _unpack_ranks(skip_rows(left, factor * height), shorts_at(ranks[factor], start), present, rows)
        for group in range(0, len(others), GROUP_SIZE):
            size = min(GROUP_SIZE, len(others) - group)
            for position in range(size):
                _unpack_ranks(
                    skip_rows(right, position * height), shorts_at(others[group + position], start), present, rows
                )
            _compute_products(products, _get_four_columns(right, height), left, height, count, rows)
            for factor in range(count):
                for position in range(size):
                    x, y = skip_rows(left, factor * height), skip_rows(right, position * height)
                    n, sx, xx = _sum_where_present(x, y, rows)
                    _, sy, yy = _sum_where_present(y, x, rows)
                    daily = compute_correlation(
                        n * xx - sx * sx, n * yy - sy * sy, n * products[GROUP_SIZE * factor + position] - sx * sy
                    )
                    counts, pair = (n >= MIN_MEMBERS) & (daily == daily), 2 * (factor * len(others) + group + position)
                    sums[pair] += where(counts, daily, 0.0)
                    sums[pair + 1] += where(counts, 1.0, 0.0)


@jit_function
def _sweep_matrix(matrix: Column, size: int, diagonal: Column) -> None:
    """Regresses the last variable on the others in place, passing over those that earlier ones span.

    Row k of `diagonal` ends as variable k's own sum of squares if it was swept, and as its negative if not.
    """
    for k in range(size - 1):
        diagonal[k] = matrix[k * size + k]
    for k in range(size - 1):
        pivot = matrix[k * size + k]
        swept = pivot > COLLINEARITY_TOLERANCE * diagonal[k]
        inverse = where(swept, 1.0 / pivot, 0.0)
        diagonal[k] = where(swept, diagonal[k], -abs(diagonal[k]))
        for i in range(size):
            if i != k:
                old = matrix[i * size + k]
                _subtract_scaled(skip_rows(matrix, i * size), old * inverse, skip_rows(matrix, k * size), size)
                matrix[i * size + k] = where(swept, old * inverse, old)
        for j in range(size):
            matrix[k * size + j] *= where(swept, inverse, 1.0)
        matrix[k * size + k] = where(swept, -inverse, pivot)


@jit_entry_point
def solve_regression(matrix: int, size: int, diagonal: int) -> None:
    _sweep_matrix(floats_at(matrix, 0), size, floats_at(diagonal, 0))


@jit_entry_point
def compute_contribution_blocks(
    out: tuple[int, int], ranks: Any, labels: tuple[int, int], starts: Any, first: int, last: int, workspace: int
) -> None:
    """Each factor's daily partial IC given all the others, and the sum of the days' product matrices.

    `labels` are the ranks, and the same centred and scaled to a length of 1.
    """
    count, step = len(ranks), len(starts) - 1
    size, pooled = count + 1, floats_at(out[1], 0)
    for block in range(first, last):
        start, rows = starts[block], starts[block + 1] - starts[block]
        height, label_ranks = rows | 1, shorts_at(labels[0], start)
        matrix, diagonal = floats_at(workspace, 0), floats_at(workspace + size * size * ROW_BYTES, 0)
        products = skip_rows(diagonal, size)
        scores, members = skip_rows(products, GROUP_SIZE * round_up_to_group(size)), broadcast(0.0)
        for factor in range(count):
            _compute_normal_scores(
                skip_rows(scores, factor * height), shorts_at(ranks[factor], start), label_ranks, rows
            )
        for row in range(rows):
            scores[count * height + row] = floats_at(labels[1], start)[row]
            members = where(label_ranks[row] > 0.0, members + 1.0, members)
        for group in range(0, size, GROUP_SIZE):
            _compute_products(
                products, _get_four_columns(skip_rows(scores, group * height), height), scores, height, size, rows
            )
            for i in range(group, min(group + GROUP_SIZE, size)):
                for j in range(size):
                    matrix[i * size + j] = product = products[GROUP_SIZE * j + i - group]
                    product *= sqrt(members) if i == count or j == count else broadcast(1.0)  # a label of variance 1
                    pooled[i * size + j] += where(members >= MIN_MEMBERS, product, 0.0)
        _sweep_matrix(matrix, size, diagonal)
        for k in range(count):
            residual = -1.0 / matrix[k * size + k]
            alone = (diagonal[k] > 0.0) & (residual > COLLINEARITY_TOLERANCE * diagonal[k])
            for other in range(count):  # a variable that was passed over may stand in for this one
                share = matrix[k * size + other]
                alone &= ~(
                    (diagonal[other] < 0.0) & (share * share * residual > -COLLINEARITY_TOLERANCE * diagonal[other])
                )
            partial = where(alone, matrix[k * size + count] * sqrt(residual), 0.0)
            floats_at(out[0], k * step)[block] = where(members >= MIN_MEMBERS + count - 1, partial, nan)
