"""Rolling statistics, in time that does not grow with the window.

A ticker's bars are cut into blocks as long as the window, so each window is the end of one block and the start of the
next. Both parts are summarised by adding alone: nothing is subtracted, and a value that has left leaves no trace.
Moments are taken about a value inside the window, which makes them exactly 0 for a constant one.
"""

from collections.abc import Callable
from math import inf, nan
from typing import Any

from alphalode_factors.engine.kernels.columns import Column, load_tuple, store_tuple
from alphalode_factors.engine.kernels.elementary import is_finite
from alphalode_factors.engine.kernels.jit import F, jit_inline, register_kernel
from alphalode_factors.engine.kernels.lanes import Lanes, broadcast, fma, get_opaque_one, maximum, minimum, sqrt, where

type State = Any  # a tuple of lanes, the count of values first
MAX_STATE_SIZE = 8


@jit_inline
def get_window(params: Any, rows: int) -> int:
    return max(rows, 1) if params[0] == 0 or params[0] > rows else int(params[0])


def _register_window_kernel(name: str, empty: Callable[[], State], push: Callable[..., State]) -> Callable[[F], F]:
    """Register `finish(older, newer, x, row, params)` as the kernel of `name`; `push(state, x, y, row)` adds a bar
    to a state.
    """

    def register_function(finish: F) -> F:
        @register_kernel(name)
        def scan_windows(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
            window, min_periods, settings = get_window(params, rows), params[1], (params[2], params[3])
            for start in range(0, rows, window):
                older = newer = empty()
                if start:
                    for position in range(window - 1, -1, -1):
                        store_tuple(scratch, position, older)
                        row = start - window + position
                        older = push(older, x[row], y[row], float(row))
                for row in range(start, min(start + window, rows)):
                    newer = push(newer, x[row], y[row], float(row))
                    if start:
                        older = load_tuple(scratch, row - start, older)
                    result = finish(older, newer, x[row], float(row), settings)
                    out[row] = where(older[0] + newer[0] >= min_periods, result, nan)

        return jit_inline(finish)

    return register_function


# Sums carry their rounding error, so equal windows give equal sums wherever the blocks are cut.


@jit_inline
def create_sum_state() -> State:
    return (broadcast(0.0), broadcast(0.0), broadcast(0.0))


@jit_inline
def _add_with_error(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    total, one = a + b, get_opaque_one()
    part = fma(-a, one, total)
    return total, fma(a - fma(-part, one, total), one, fma(-part, one, b))


@jit_inline
def add_to_sum(state: State, x: Lanes, y: Lanes, row: float) -> State:
    count, high, low = state
    total, error = _add_with_error(high, where(is_finite(x), x, 0.0))
    return where(is_finite(x), count + 1.0, count), total, low + error


@_register_window_kernel("sum", create_sum_state, add_to_sum)
def _sum(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    total, error = _add_with_error(older[1], newer[1])
    return total + (error + (older[2] + newer[2]))


@jit_inline
def compute_exact_mean(count: Lanes, high: Lanes, low: Lanes) -> Lanes:
    share = 1.0 / count
    rough = high * share
    return fma(fma(-rough, count, high) + low, share, rough)


@_register_window_kernel("mean", create_sum_state, add_to_sum)
def _mean(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    total, error = _add_with_error(older[1], newer[1])
    return compute_exact_mean(older[0] + newer[0], total, error + (older[2] + newer[2]))


@jit_inline
def _create_product_state() -> State:
    return broadcast(0.0), broadcast(1.0)


@jit_inline
def _add_to_product(state: State, x: Lanes, y: Lanes, row: float) -> State:
    return where(is_finite(x), state[0] + 1.0, state[0]), where(is_finite(x), state[1] * x, state[1])


@_register_window_kernel("prod", _create_product_state, _add_to_product)
def _prod(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    return older[1] * newer[1]


# Extremes: the count, the highest value, and the first and last rows that hold it. A minimum is that of the negatives.


@jit_inline
def _create_peak_state() -> State:
    return broadcast(0.0), broadcast(-inf)


@jit_inline
def _update_max(state: State, x: Lanes, y: Lanes, row: float) -> State:
    return where(is_finite(x), state[0] + 1.0, state[0]), maximum(where(is_finite(x), x, -inf), state[1])


@jit_inline
def _update_min(state: State, x: Lanes, y: Lanes, row: float) -> State:
    return _update_max(state, -x, y, row)


@_register_window_kernel("max", _create_peak_state, _update_max)
def _max(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    peak = maximum(older[1], newer[1])
    return where(peak > -inf, peak, nan)


@_register_window_kernel("min", _create_peak_state, _update_min)
def _min(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    return -_max(older, newer, x, row, settings)


@jit_inline
def _create_dated_peak_state() -> State:
    return broadcast(0.0), broadcast(-inf), broadcast(nan), broadcast(nan)


@jit_inline
def _update_dated_max(state: State, x: Lanes, y: Lanes, row: float) -> State:
    count, peak = _update_max(state, x, y, row)
    beats, ties = peak > state[1], is_finite(x) & (x == peak)
    first = where(beats, row, where(ties, minimum(state[2], row), state[2]))
    return count, peak, first, where(beats, row, where(ties, maximum(state[3], row), state[3]))


@jit_inline
def _update_dated_min(state: State, x: Lanes, y: Lanes, row: float) -> State:
    return _update_dated_max(state, -x, y, row)


@jit_inline
def _count_rows_since_peak(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    if settings[0]:  # the newest of equals
        return row - where(newer[1] >= older[1], newer[3], older[3])
    return row - where(newer[1] > older[1], newer[2], older[2])


_register_window_kernel("argmax", _create_dated_peak_state, _update_dated_max)(_count_rows_since_peak)
_register_window_kernel("argmin", _create_dated_peak_state, _update_dated_min)(_count_rows_since_peak)


# Moments: the count, the pivot, and sums of powers of the distance from it.


@jit_inline
def _create_squares_state() -> State:
    zero = broadcast(0.0)
    return zero, zero, zero, zero


@jit_inline
def _center_on_pivot(count: Lanes, pivot: Lanes, x: Lanes, present: Lanes) -> tuple[Lanes, Lanes]:
    """The pivot, which is the first value pushed, and the distance of `x` from it."""
    pivot = where(count == 0.0, where(present, x, 0.0), pivot)
    return pivot, where(present, x - pivot, 0.0)


@jit_inline
def _get_pivot_offset(older: State, newer: State, position: int) -> Lanes:
    """Return the offset that converts distances from the pivot of `older` to distances from the pivot of `newer`."""
    return where(older[0] * newer[0] > 0.0, older[position] - newer[position], 0.0)


@jit_inline
def _add_to_squares(state: State, x: Lanes, y: Lanes, row: float) -> State:
    pivot, d = _center_on_pivot(state[0], state[1], x, is_finite(x))
    return where(is_finite(x), state[0] + 1.0, state[0]), pivot, state[2] + d, fma(d, d, state[3])


@_register_window_kernel("var", _create_squares_state, _add_to_squares)
def _var(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    n, gap = older[0] + newer[0], _get_pivot_offset(older, newer, 1)
    moved = fma(older[0], gap, older[2])
    total, squares = moved + newer[2], fma(gap, older[2] + moved, older[3]) + newer[3]
    return where(n > settings[0], maximum(0.0, n * squares - total * total) / (n * (n - settings[0])), nan)


@_register_window_kernel("std", _create_squares_state, _add_to_squares)
def _std(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    return sqrt(_var(older, newer, x, row, settings))


@jit_inline
def _create_powers_state() -> State:
    zero = broadcast(0.0)
    return zero, zero, zero, zero, zero, zero


@jit_inline
def _add_to_powers(state: State, x: Lanes, y: Lanes, row: float) -> State:
    count, pivot, total, squares = _add_to_squares(state, x, y, row)
    d = where(is_finite(x), x - pivot, 0.0)
    return count, pivot, total, squares, fma(d * d, d, state[4]), fma(d * d, d * d, state[5])


@jit_inline
def _shift_power_sums(n: Lanes, s1: Lanes, s2: Lanes, s3: Lanes, s4: Lanes, gap: Lanes) -> State:
    """The sums of powers of d + gap, from those of d."""
    step = n * gap
    return (
        s1 + step,
        fma(gap, fma(2.0, s1, step), s2),
        fma(gap, fma(gap, fma(3.0, s1, step), 3.0 * s2), s3),
        fma(gap, fma(gap, fma(gap, fma(4.0, s1, step), 6.0 * s2), 4.0 * s3), s4),
    )


@jit_inline
def _compute_central_sums(older: State, newer: State) -> State:
    """Return the count n, and the sums of the 2nd to 4th powers of n * (x - mean), which are exact for integer
    inputs.
    """
    n = older[0] + newer[0]
    s1, s2, s3, s4 = _shift_power_sums(
        older[0], older[2], older[3], older[4], older[5], _get_pivot_offset(older, newer, 1)
    )
    s1, square = s1 + newer[2], n * n
    sums = _shift_power_sums(
        n, n * s1, square * (s2 + newer[3]), square * n * (s3 + newer[4]), square * square * (s4 + newer[5]), -s1
    )
    return n, sums[1], sums[2], sums[3]


@_register_window_kernel("skew", _create_powers_state, _add_to_powers)
def _skew(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    n, m2, m3, _ = _compute_central_sums(older, newer)
    return where((n > 2.0) & (m2 > 0.0), n * m3 / ((n - 2.0) * m2) * sqrt((n - 1.0) / m2), nan)


@_register_window_kernel("kurt", _create_powers_state, _add_to_powers)
def _kurt(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    n, m2, _, m4 = _compute_central_sums(older, newer)
    excess = (n + 1.0) * n * m4 / (m2 * m2) - 3.0 * (n - 1.0)
    return where((n > 3.0) & (m2 > 0.0), excess * (n - 1.0) / ((n - 2.0) * (n - 3.0)), nan)


# Pairs: the count, two pivots, and the sums of dx, dy, dx * dx, dy * dy and dx * dy.


@jit_inline
def create_pair_state() -> State:
    zero = broadcast(0.0)
    return zero, zero, zero, zero, zero, zero, zero, zero


@jit_inline
def add_pair(state: State, x: Lanes, y: Lanes, row: float) -> State:
    n, x_pivot, y_pivot, sx, sy, sxx, syy, sxy = state
    present = is_finite(x) & is_finite(y)
    x_pivot, dx = _center_on_pivot(n, x_pivot, x, present)
    y_pivot, dy = _center_on_pivot(n, y_pivot, y, present)
    count = where(present, n + 1.0, n)
    return count, x_pivot, y_pivot, sx + dx, sy + dy, fma(dx, dx, sxx), fma(dy, dy, syy), fma(dx, dy, sxy)


@jit_inline
def _add_dated_pair(state: State, x: Lanes, y: Lanes, row: float) -> State:
    return add_pair(state, x, broadcast(row), row)


@jit_inline
def merge_pair_states(older: State, newer: State) -> State:
    """The count, the sums of dx and dy, and n times the central sums xx, yy and xy. Swapping x and y swaps no bit."""
    n, x_gap, y_gap = older[0] + newer[0], _get_pivot_offset(older, newer, 1), _get_pivot_offset(older, newer, 2)
    x_moved, y_moved = fma(older[0], x_gap, older[3]), fma(older[0], y_gap, older[4])
    sx, sy = x_moved + newer[3], y_moved + newer[4]
    x_shift, y_shift = x_gap * (older[3] + x_moved), y_gap * (older[4] + y_moved)
    both_shift = 0.5 * (x_gap * (older[4] + y_moved) + y_gap * (older[3] + x_moved))
    xx = n * (older[5] + x_shift + newer[5]) - sx * sx
    yy = n * (older[6] + y_shift + newer[6]) - sy * sy
    return n, sx, sy, xx, yy, n * (older[7] + both_shift + newer[7]) - sx * sy


@jit_inline
def compute_correlation(xx: Lanes, yy: Lanes, xy: Lanes) -> Lanes:
    scale = sqrt(xx * yy)
    return where((xx > 0.0) & (scale > 0.0) & (scale < inf), minimum(1.0, maximum(-1.0, xy / scale)), nan)


@_register_window_kernel("cov", create_pair_state, add_pair)
def _cov(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    n, _, _, _, _, xy = merge_pair_states(older, newer)
    return where(n > settings[0], xy / (n * (n - settings[0])), nan)


@_register_window_kernel("corr", create_pair_state, add_pair)
def _corr(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    _, _, _, xx, yy, xy = merge_pair_states(older, newer)
    return compute_correlation(xx, yy, xy)


@_register_window_kernel("slope", create_pair_state, _add_dated_pair)
def _slope(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    _, _, _, _, tt, xt = merge_pair_states(older, newer)
    return xt / tt


@_register_window_kernel("rsquare", create_pair_state, _add_dated_pair)
def _rsquare(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    _, _, _, xx, tt, xt = merge_pair_states(older, newer)
    return where(xx > 0.0, minimum(1.0, xt * xt / (xx * tt)), nan)


@_register_window_kernel("residual", create_pair_state, _add_dated_pair)
def _residual(older: State, newer: State, x: Lanes, row: float, settings: Any) -> Lanes:
    n, sx, st, _, tt, xt = merge_pair_states(older, newer)
    residual = ((n * (x - newer[1]) - sx) * tt - (n * (row - newer[2]) - st) * xt) / (n * tt)
    return where(is_finite(x), where(n == 2.0, 0.0, residual), nan)
