"""Operators that carry a state through a ticker's bars."""

from collections.abc import Callable
from math import inf, nan
from typing import Any

from alphalode_factors.engine.kernels.columns import Column
from alphalode_factors.engine.kernels.elementary import is_finite
from alphalode_factors.engine.kernels.jit import F, jit_inline, register_kernel
from alphalode_factors.engine.kernels.lanes import Lanes, broadcast, maximum, minimum, where


@register_kernel("shift")
def _shift(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    periods = int(min(params[0], rows))
    for row in range(periods):
        out[row] = nan
    for row in range(periods, rows):
        out[row] = x[row - periods]


@register_kernel("ffill")
def _ffill(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    limit = params[0] if params[0] else inf
    last, age = broadcast(nan), broadcast(0.0)
    for row in range(rows):
        value = x[row]
        last, age = where(value == value, value, last), where(value == value, 0.0, age + 1.0)
        out[row] = where(age <= limit, last, nan)


@jit_inline
def _update_mean(mean: Lanes, x: Lanes, old: Lanes, new: float) -> Lanes:
    """Update `mean` with `x` in pandas' order of operations, so ties match pandas and a constant series stays
    constant.
    """
    return where(mean == x, mean, (old * mean + new * x) / (old + new))


@register_kernel("ewm_mean")
def _ewm_mean(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    decay, adjust, ignore_na, min_periods = 1.0 - params[0], params[1], params[2], max(params[3], 1.0)
    new, idle_decay = 1.0 if adjust else params[0], 1.0 if ignore_na else decay
    mean, old, count = broadcast(0.0), broadcast(0.0), broadcast(0.0)
    for row in range(rows):
        value = x[row]
        present, started = is_finite(value), count > 0.0
        old *= where(present, decay, idle_decay)
        mean = where(present, where(started, _update_mean(mean, value, old, new), value), mean)
        old = where(present, old + 1.0 if adjust else broadcast(1.0), old)
        count = where(present, count + 1.0, count)
        out[row] = where(count >= min_periods, mean, nan)


@register_kernel("ewm_cov")
def _ewm_cov(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    decay, adjust, ignore_na, min_periods, bias = 1.0 - params[0], params[1], params[2], max(params[3], 1.0), params[4]
    new, idle_decay = 1.0 if adjust else params[0], 1.0 if ignore_na else decay
    x_mean = y_mean = cov = old = count = unbiased = broadcast(0.0)
    crossed = broadcast(0.0)  # the sum of products of two different weights
    for row in range(rows):
        a, b = x[row], y[row]
        present, started = is_finite(a) & is_finite(b), count > 0.0
        fading = where(present, decay, idle_decay)
        old, crossed = old * fading, crossed * (fading * fading)
        x_next, y_next = (
            where(started, _update_mean(x_mean, a, old, new), a),
            where(started, _update_mean(y_mean, b, old, new), b),
        )
        total = where(started, old + new, 1.0)
        moved = old * (cov + (x_mean - x_next) * (y_mean - y_next)) + new * ((a - x_next) * (b - y_next))
        cov = where(present & started, moved / total, cov)
        x_mean, y_mean = where(present, x_next, x_mean), where(present, y_next, y_mean)
        grown = crossed + 2.0 * new * old
        crossed = where(present, grown if adjust else grown / (total * total), crossed)
        old = where(present, total if adjust else broadcast(1.0), old)
        count = where(present, count + 1.0, count)
        unbiased = where(present, where(crossed > 0.0, old * old / crossed, nan), unbiased)
        out[row] = where(count >= min_periods, cov if bias else cov * unbiased, nan)


def _register_cumulative_kernel(name: str, start: float) -> Callable[[F], F]:
    def register_function(combine: F) -> F:
        @register_kernel(name)
        def scan_rows(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
            state = broadcast(start)
            for row in range(rows):
                value, state = x[row], where(y[row] != 0.0, start, state)
                state = where(value == value, combine(state, value), state)
                out[row] = where(value == value, state, nan)

        return jit_inline(combine)

    return register_function


@_register_cumulative_kernel("cumsum", 0.0)
def _cumsum(state: Lanes, x: Lanes) -> Lanes:
    return state + x


@_register_cumulative_kernel("cumprod", 1.0)
def _cumprod(state: Lanes, x: Lanes) -> Lanes:
    return state * x


@_register_cumulative_kernel("cummax", -inf)
def _cummax(state: Lanes, x: Lanes) -> Lanes:
    return maximum(state, x)


@_register_cumulative_kernel("cummin", inf)
def _cummin(state: Lanes, x: Lanes) -> Lanes:
    return minimum(state, x)


@register_kernel("recur")
def _recur(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
    state = broadcast(0.0)
    for row in range(rows):
        decay, value = x[row], y[row]
        present = (decay == decay) & (value == value)
        state = where(present, maximum(z[row], decay * state + value), state)
        out[row] = where(present, state, nan)
