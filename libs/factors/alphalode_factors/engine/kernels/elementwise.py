"""Operators that read one bar."""

import math
from collections.abc import Callable
from math import inf, nan
from typing import Any

import numpy as np

from alphalode_factors.engine.kernels import elementary
from alphalode_factors.engine.kernels.columns import Column
from alphalode_factors.engine.kernels.jit import F, jit_inline, register_kernel
from alphalode_factors.engine.kernels.lanes import WIDTH, Lanes, floor, maximum, minimum, rint, sqrt, where


def _register_lane_kernel(name: str) -> Callable[[F], F]:
    """Register a formula on lanes as the kernel of the operator `name`."""

    def register_formula(formula: F) -> F:
        arity = formula.__code__.co_argcount

        @register_kernel(name)
        def map_rows(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
            for row in range(rows):
                out[row] = formula(*(x[row], y[row], z[row])[:arity])

        return jit_inline(formula)

    return register_formula


def _register_scalar_kernel(name: str, function: Callable[..., Any], arity: int = 1) -> None:
    """Register the scalar `function` as the kernel of `name`, for operators too rare to vectorize."""

    @register_kernel(name)
    def map_cells(out: Column, x: Column, y: Column, z: Column, rows: int, params: Any, scratch: Column) -> None:
        for row in range(rows):
            for lane in range(WIDTH):
                out[row, lane] = function(*(x[row, lane], y[row, lane])[:arity])


_register_scalar_kernel("pow", np.power, 2)
_register_scalar_kernel("mod", np.mod, 2)
_register_scalar_kernel("arctan", math.atan)
_register_scalar_kernel("arcsinh", math.asinh)
_register_scalar_kernel("sin", math.sin)
_register_scalar_kernel("cos", math.cos)


@jit_inline
def _to_indicator(condition: Lanes) -> Lanes:
    return where(condition, 1.0, 0.0)


@_register_lane_kernel("copy")
def _copy(x: Lanes) -> Lanes:
    return x


@_register_lane_kernel("add")
def _add(x: Lanes, y: Lanes) -> Lanes:
    return x + y


@_register_lane_kernel("sub")
def _sub(x: Lanes, y: Lanes) -> Lanes:
    return x - y


@_register_lane_kernel("mul")
def _mul(x: Lanes, y: Lanes) -> Lanes:
    return x * y


@_register_lane_kernel("div")
def _div(x: Lanes, y: Lanes) -> Lanes:
    return x / y


@_register_lane_kernel("neg")
def _neg(x: Lanes) -> Lanes:
    return -x


@_register_lane_kernel("abs")
def _abs(x: Lanes) -> Lanes:
    return abs(x)


@_register_lane_kernel("sign")
def _sign(x: Lanes) -> Lanes:
    return where(x == x, _to_indicator(x > 0.0) - _to_indicator(x < 0.0), nan)


@_register_lane_kernel("sqrt")
def _sqrt(x: Lanes) -> Lanes:
    return sqrt(x)


@_register_lane_kernel("log")
def _log(x: Lanes) -> Lanes:
    return elementary.log(x)


@_register_lane_kernel("log1p")
def _log1p(x: Lanes) -> Lanes:
    return elementary.log1p(x)


@_register_lane_kernel("exp")
def _exp(x: Lanes) -> Lanes:
    return elementary.exp(x)


@_register_lane_kernel("expm1")
def _expm1(x: Lanes) -> Lanes:
    return elementary.expm1(x)


@_register_lane_kernel("tanh")
def _tanh(x: Lanes) -> Lanes:
    return elementary.tanh(x)


@_register_lane_kernel("floor")
def _floor(x: Lanes) -> Lanes:
    return floor(x)


@_register_lane_kernel("rint")
def _rint(x: Lanes) -> Lanes:
    return rint(x)


@_register_lane_kernel("maximum")
def _maximum(x: Lanes, y: Lanes) -> Lanes:
    return where(x == x, maximum(x, y), nan)


@_register_lane_kernel("minimum")
def _minimum(x: Lanes, y: Lanes) -> Lanes:
    return where(x == x, minimum(x, y), nan)


@_register_lane_kernel("fmax")
def _fmax(x: Lanes, y: Lanes) -> Lanes:
    return where(y == y, maximum(x, y), x)


@_register_lane_kernel("fmin")
def _fmin(x: Lanes, y: Lanes) -> Lanes:
    return where(y == y, minimum(x, y), x)


@_register_lane_kernel("lt")
def _lt(x: Lanes, y: Lanes) -> Lanes:
    return _to_indicator(x < y)


@_register_lane_kernel("le")
def _le(x: Lanes, y: Lanes) -> Lanes:
    return _to_indicator(x <= y)


@_register_lane_kernel("eq")
def _eq(x: Lanes, y: Lanes) -> Lanes:
    return _to_indicator(x == y)


@_register_lane_kernel("ne")
def _ne(x: Lanes, y: Lanes) -> Lanes:
    return _to_indicator(x != y)


@_register_lane_kernel("and")
def _and(x: Lanes, y: Lanes) -> Lanes:
    return _to_indicator((x != 0.0) & (y != 0.0))


@_register_lane_kernel("or")
def _or(x: Lanes, y: Lanes) -> Lanes:
    return _to_indicator((x != 0.0) | (y != 0.0))


@_register_lane_kernel("not")
def _not(x: Lanes) -> Lanes:
    return _to_indicator(x == 0.0)


@_register_lane_kernel("isnan")
def _isnan(x: Lanes) -> Lanes:
    return _to_indicator(x != x)


@_register_lane_kernel("isinf")
def _isinf(x: Lanes) -> Lanes:
    return _to_indicator(abs(x) == inf)


@_register_lane_kernel("where")
def _where(x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    return where(x != 0.0, y, z)
