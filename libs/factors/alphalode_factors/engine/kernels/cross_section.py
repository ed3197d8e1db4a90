"""Cross-sectional operators, on a block of eight days. `z` is 0 for a member and missing for any other bar."""

from math import nan
from typing import Any

from alphalode_factors.engine.kernels.columns import Column, gather_cells, scatter_cells, skip_rows
from alphalode_factors.engine.kernels.elementary import get_cell_numbers, is_finite, to_integer
from alphalode_factors.engine.kernels.jit import jit_inline, register_kernel
from alphalode_factors.engine.kernels.lanes import Lanes, broadcast, minimum, sqrt, where
from alphalode_factors.engine.kernels.ranking import (
    PADDING_ROWS,
    get_rank_among_all,
    get_rank_among_flagged,
    rank_column,
)
from alphalode_factors.engine.kernels.window import (
    State,
    add_pair,
    add_to_sum,
    compute_exact_mean,
    create_pair_state,
    create_sum_state,
    merge_pair_states,
)


@jit_inline
def _sum_members(x: Column, z: Column, rows: int) -> State:
    state = create_sum_state()
    for row in range(rows):
        state = add_to_sum(state, x[row] + z[row], x[row], 0.0)
    return state


@jit_inline
def _sum_member_pairs(x: Column, y: Column, z: Column, rows: int) -> State:
    state = create_pair_state()
    for row in range(rows):
        state = add_pair(state, x[row] + z[row], y[row], 0.0)
    return state


@jit_inline
def _fill_column(out: Column, rows: int, value: Lanes) -> None:
    for row in range(rows):
        out[row] = value


@register_kernel("cs_sum")
def _sum(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    count, high, low = _sum_members(x, z, rows)
    _fill_column(out, rows, where(count > 0.0, high + low, nan))


@register_kernel("cs_mean")
def _mean(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    _fill_column(out, rows, compute_exact_mean(*_sum_members(x, z, rows)))


@register_kernel("cs_std")
def _std(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    n, _, _, xx, _, _ = merge_pair_states(create_pair_state(), _sum_member_pairs(x, x, z, rows))
    _fill_column(out, rows, sqrt(xx / (n * (n - 1.0))))


@register_kernel("cs_residual")
def _residual(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    state = _sum_member_pairs(x, y, z, rows)
    n, sx, sy, _, yy, xy = merge_pair_states(create_pair_state(), state)
    slope, x_mean, y_mean = where(yy > 0.0, xy / yy, 0.0), sx / n, sy / n
    for row in range(rows):
        out[row] = (x[row] - state[1] - x_mean) - slope * (y[row] - state[2] - y_mean)


@register_kernel("cs_rank")
def _rank(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    count = broadcast(0.0)
    for row in range(rows):
        count = where(is_finite(x[row] + z[row]), count + 1.0, count)
    rank_column(out, x, z, rows, scratch)
    for row in range(rows):
        out[row] = where(
            is_finite(x[row]) & (count > 0.0), minimum(1.0, 0.5 * get_rank_among_flagged(out[row]) / count), nan
        )


@register_kernel("cs_group_mean")
def _group_mean(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    rank_column(out, y, y, rows, scratch)  # a group's doubled rank numbers it, and 0 is no group
    slots = 2 * rows + 1
    counts, pivots, totals = scratch, skip_rows(scratch, slots), skip_rows(scratch, 2 * slots)
    _fill_column(scratch, 3 * slots, broadcast(0.0))
    for row in range(rows):
        group, value = get_cell_numbers(to_integer(get_rank_among_all(out[row]))), x[row] + z[row]
        count = gather_cells(counts, group)
        pivot = where(count == 0.0, value, gather_cells(pivots, group))
        scatter_cells(pivots, group, pivot)
        scatter_cells(totals, group, gather_cells(totals, group) + where(is_finite(value), value - pivot, 0.0))
        scatter_cells(counts, group, where(is_finite(value), count + 1.0, count))
    for row in range(rows):
        group = get_cell_numbers(to_integer(get_rank_among_all(out[row])))
        out[row] = where(
            is_finite(y[row]),
            gather_cells(pivots, group) + gather_cells(totals, group) / gather_cells(counts, group),
            nan,
        )


@register_kernel("cs_group_rank")
def _group_rank(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    """Rank by (group, value) across the day, then subtract the number of members in lower groups."""
    slots = 2 * rows + 1
    counts, lower_counts, groups = scratch, skip_rows(scratch, slots), skip_rows(scratch, 2 * slots + PADDING_ROWS)
    rank_column(groups, y, y, rows, scratch)  # a group's doubled rank numbers it, and 0 is no group
    rank_column(out, x, x, rows, scratch)
    for row in range(rows):
        groups[row] = get_rank_among_all(groups[row])
        out[row] = where(is_finite(x[row]) & is_finite(y[row]), groups[row] * slots + get_rank_among_all(out[row]), nan)
    rank_column(out, out, z, rows, scratch)
    _fill_column(counts, slots, broadcast(0.0))
    for row in range(rows):
        group = get_cell_numbers(to_integer(groups[row]))
        count = gather_cells(counts, group)
        scatter_cells(counts, group, where(is_finite(x[row] + z[row]) & is_finite(y[row]), count + 1.0, count))
    total = broadcast(0.0)
    for slot in range(slots):
        lower_counts[slot] = total
        total = total + counts[slot]
    for row in range(rows):
        group = get_cell_numbers(to_integer(groups[row]))
        count, group_rank = (
            gather_cells(counts, group),
            0.5 * get_rank_among_flagged(out[row]) - gather_cells(lower_counts, group),
        )
        out[row] = where(is_finite(x[row]) & (count > 0.0), minimum(1.0, group_rank / count), nan)
