"""Rolling statistics that need each value of the window, or their order. Eight tickers go at once, without a branch."""

from math import inf, nan
from typing import Any

from alphalode_factors.engine.kernels.columns import Column, gather_cells, scatter_cells, skip_rows
from alphalode_factors.engine.kernels.elementary import get_cell_numbers, is_finite, to_float, to_integer
from alphalode_factors.engine.kernels.jit import KERNELS, jit_function, jit_inline, register_kernel
from alphalode_factors.engine.kernels.lanes import (
    WIDTH,
    Lanes,
    bitcast,
    broadcast,
    floor,
    fma,
    is_any_true,
    maximum,
    minimum,
    reduce_max,
    where,
)
from alphalode_factors.engine.kernels.ranking import (
    MAX_ROWS,
    from_sort_key,
    get_rank_among_all,
    rank_column,
    to_sort_key,
)
from alphalode_factors.engine.kernels.window import get_window

_MAX_SCAN_WINDOW = 320  # beyond it a tree is quicker
_rolling_mean = jit_function(KERNELS["mean"])


@jit_inline
def _update_count(count: Lanes, x: Column, row: int, window: int) -> Lanes:
    """The count of values in the window that ends at `row`, from that of the one before."""
    count = where(is_finite(x[row]), count + 1.0, count)
    return where(is_finite(x[row - window]), count - 1.0, count) if row >= window else count


@jit_inline
def _replace_nonfinite(x: Lanes, filler: float) -> Lanes:
    return where(is_finite(x), x, filler)


# A long window is a binary tree of counts, whose leaves are the ticker's distinct values in order. Later values only
# number the leaves: their counts are 0 until their day.


@jit_inline
def _is_long(window: int, rows: int) -> bool:
    return window > _MAX_SCAN_WINDOW and rows <= MAX_ROWS


@jit_function
def _initialize_tree(tree: Column, leaves: Column, x: Column, rows: int) -> int:
    """Clear `tree`, store each row's leaf in `leaves`, and return the depth. The first leaf is for missing values."""
    for row in range(rows):
        leaves[row] = x[row]  # `x` may be a constant, which has one row to gather from
    rank_column(leaves, leaves, leaves, rows, tree)
    depth = 1
    while 1 << depth <= rows:
        depth += 1
    for row in range(rows):
        leaves[row] = bitcast((to_integer(get_rank_among_all(leaves[row])) >> 1) + (1 << depth))
    for position in range(2 << depth):
        tree[position] = 0.0
    return depth


@jit_inline
def _add_to_leaf(tree: Column, depth: int, leaf: Lanes, change: Lanes) -> None:
    for level in range(depth):
        scatter_cells(
            tree, get_cell_numbers(leaf >> level), gather_cells(tree, get_cell_numbers(leaf >> level)) + change
        )


@jit_function
def _move_tree_window(tree: Column, depth: int, leaves: Column, x: Column, row: int, window: int) -> None:
    _add_to_leaf(tree, depth, bitcast(leaves[row]), where(is_finite(x[row]), 1.0, 0.0))
    if row >= window:
        _add_to_leaf(tree, depth, bitcast(leaves[row - window]), where(is_finite(x[row - window]), -1.0, 0.0))


@jit_inline
def _count_before(tree: Column, depth: int, leaf: Lanes) -> Lanes:
    total = broadcast(0.0)
    for level in range(depth):
        total += where((leaf >> level) & 1 == 1, gather_cells(tree, get_cell_numbers((leaf >> level) ^ 1)), 0.0)
    return total


@jit_inline
def _descend_tree(tree: Column, branch: Lanes, position: Lanes) -> tuple[Lanes, Lanes]:
    """Descend one level from `branch` towards the value that has `position` values before it."""
    left = gather_cells(tree, get_cell_numbers(branch << 1))
    return where(position < left, branch << 1, branch << 1 | 1), where(position < left, position, position - left)


@register_kernel("rank")
def _rank(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    window, min_periods, tie_share, as_share = get_window(params, rows), params[1], params[2], params[3]
    count, tree = broadcast(0.0), skip_rows(scratch, rows)
    depth = _initialize_tree(tree, scratch, x, rows) if _is_long(window, rows) else 0
    for row in range(rows):
        count, today = _update_count(count, x, row, window), _replace_nonfinite(x[row], nan)
        if depth:
            _move_tree_window(tree, depth, scratch, x, row, window)
            leaf = bitcast(scratch[row])
            under, ties = _count_before(tree, depth, leaf), gather_cells(tree, get_cell_numbers(leaf)) - 1.0
        else:
            key, lower, up_to = to_sort_key(today), broadcast(0), broadcast(0)
            scratch[row] = bitcast(key)
            for earlier in range(max(row - window + 1, 0), row):
                lower = where(bitcast(scratch[earlier]) < key, lower + 1, lower)
                up_to = where(bitcast(scratch[earlier]) <= key, up_to + 1, up_to)
            under, ties = to_float(lower), to_float(up_to - lower)
        position = 1.0 + under + tie_share * ties
        out[row] = where((count >= min_periods) & (today == today), position / count if as_share else position, nan)


@jit_inline
def _clear_window(ordered: Column, window: int) -> None:
    for position in range(window + 1):
        ordered[position] = inf  # which is its own key


@jit_inline
def _move_sorted_window(ordered: Column, x: Column, row: int, window: int) -> None:
    """Moves a window of sorted keys on to `row`."""
    entering, leaving = to_sort_key(x[row]), to_sort_key(x[row - window] if row >= window else broadcast(nan))
    before, here = minimum(entering, bitcast(ordered[0])), bitcast(ordered[0])
    for position in range(min(row + 1, window)):
        following = bitcast(ordered[position + 1])
        remaining = where(here < leaving, here, following)
        ordered[position] = bitcast(maximum(before, minimum(remaining, entering)))
        before, here = remaining, following


@jit_inline
def interpolate_quantile(low: Lanes, high: Lanes, share: Lanes) -> Lanes:
    return where(share == 0.5, 0.5 * (low + high), where(share > 0.0, low + (high - low) * share, low))


@register_kernel("quantile")
def _quantile(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    window, count, depth = get_window(params, rows), broadcast(0.0), 0
    by_leaf, tree = skip_rows(scratch, rows), skip_rows(scratch, 3 * rows)
    if _is_long(window, rows):
        depth = _initialize_tree(tree, scratch, x, rows)
        by_leaf = skip_rows(by_leaf, -(1 << depth))
        for row in range(rows):
            scatter_cells(by_leaf, get_cell_numbers(bitcast(scratch[row])), x[row] + 0.0)
    else:
        _clear_window(scratch, window)
    for row in range(rows):
        count = _update_count(count, x, row, window)
        position = maximum(count - 1.0, 0.0) * params[2]
        lower = floor(position)
        if depth:
            _move_tree_window(tree, depth, scratch, x, row, window)
            first, second = (broadcast(1), lower), (broadcast(1), lower + 1.0)
            for _ in range(depth):
                first, second = _descend_tree(tree, *first), _descend_tree(tree, *second)
            low, high = (
                gather_cells(by_leaf, get_cell_numbers(first[0])),
                gather_cells(by_leaf, get_cell_numbers(second[0])),
            )
        else:
            _move_sorted_window(scratch, x, row, window)
            cell = get_cell_numbers(to_integer(lower))
            low, high = (
                from_sort_key(bitcast(gather_cells(scratch, cell))),
                from_sort_key(bitcast(gather_cells(scratch, cell + WIDTH))),
            )
        out[row] = where(count >= max(params[1], 1.0), interpolate_quantile(low, high, position - lower), nan)


@register_kernel("sorted_dot")
def _sorted_dot(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, ordered: Column) -> None:
    """params[2] counts the rows of weights, and params[2 + n] is where those for n values start, or 0."""
    window, count = get_window(params, rows), broadcast(0.0)
    _clear_window(ordered, window)
    for row in range(rows):
        count = _update_count(count, x, row, window)
        _move_sorted_window(ordered, x, row, window)
        result, pending = broadcast(nan), where((count >= params[1]) & (count <= params[2]), count, 0.0)
        while is_any_true(pending > 0.0):
            n = int(reduce_max(pending))
            start, total = int(params[2 + n]), broadcast(0.0)
            if start:
                for position in range(n):
                    total = fma(from_sort_key(bitcast(ordered[position])), params[start + position], total)
                result = where(count == n, total, result)
            pending = where(count == n, 0.0, pending)
        out[row] = result


@register_kernel("dot")
def _dot(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    window = int(params[2])
    for row in range(rows):
        scratch[row], out[row] = _replace_nonfinite(x[row], nan), nan
    for row in range(window - 1, rows, 4):  # four windows at once hide the latency of each sum
        a = b = c = d = broadcast(0.0)
        for position in range(window):
            weight, first = params[3 + position], row - window + 1 + position
            a, b = fma(scratch[first], weight, a), fma(scratch[first + 1], weight, b)
            c, d = fma(scratch[first + 2], weight, c), fma(scratch[first + 3], weight, d)
        out[row], out[row + 1], out[row + 2], out[row + 3] = a, b, c, d


@register_kernel("mad")
def _mad(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    _rolling_mean(out, x, y, z, rows, params, scratch)
    window, count = get_window(params, rows), broadcast(0.0)
    for row in range(rows):
        count, scratch[row] = _update_count(count, x, row, window), _replace_nonfinite(x[row], nan)
        mean, total = out[row], broadcast(0.0)
        for earlier in range(max(row - window + 1, 0), row + 1):
            total += maximum(abs(scratch[earlier] - mean), 0.0)
        out[row] = where(mean == mean, total / count, nan)
