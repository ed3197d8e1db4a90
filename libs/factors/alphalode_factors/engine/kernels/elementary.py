"""Elementary functions of lanes, within a few units in the last place. The C library's take one number at a time."""

import math
from math import inf, nan

from alphalode_factors.engine.kernels.jit import jit_inline
from alphalode_factors.engine.kernels.lanes import (
    WIDTH,
    Lanes,
    bitcast,
    broadcast,
    fma,
    get_lane_numbers,
    maximum,
    minimum,
    rint,
    sqrt,
    where,
)

_TWO_52 = 2.0**52
_FRACTION = (1 << 52) - 1
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # k * _LN2_HIGH is exact
_LOG2_E = 1 / math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))
# Acklam's rational approximations of the normal quantile, good to a part in a billion.
_CENTER_NUMERATOR = (-39.69683028665376, 220.9460984245205, -275.9285104469687, 138.3577518672690, -30.66479806614716,
                2.506628277459239)  # fmt: skip
_CENTER_DENOMINATOR = (
    -54.47609879822406,
    161.5858368580409,
    -155.6989798598866,
    66.80131188771972,
    -13.28068155288572,
    1.0,
)
_TAIL_NUMERATOR = (0.007784894002430293, 0.3223964580411365, 2.400758277161838, 2.549732539343734, -4.374664141464968,
              -2.938163982698783)  # fmt: skip
_TAIL_DENOMINATOR = (0.0, 0.007784695709041462, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0)
_TAIL = 0.02425


@jit_inline
def is_finite(x: Lanes) -> Lanes:
    return abs(x) < inf


@jit_inline
def to_float(integer: Lanes) -> Lanes:
    """Convert an integer with 0 <= integer < 2 ** 52."""
    return bitcast(integer | bitcast(broadcast(_TWO_52))) - _TWO_52


@jit_inline
def to_integer(x: Lanes) -> Lanes:
    """Convert an integer-valued float from 0 to 2 ** 52."""
    return bitcast(x + _TWO_52) & _FRACTION


@jit_inline
def get_cell_numbers(rows: Lanes) -> Lanes:
    """Return the cell number of `rows` in each lane."""
    return rows * WIDTH + get_lane_numbers()


@jit_inline
def _evaluate_polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    result = broadcast(coefficients[0])
    for power in range(1, len(coefficients)):
        result = fma(result, x, coefficients[power])
    return result


@jit_inline
def _compute_normal_log(x: Lanes, exponent: Lanes) -> Lanes:
    """log(x * 2 ** exponent), for x positive, finite and not subnormal."""
    shifted = bitcast(x) - _ROOT_HALF_BITS
    k = to_float((shifted >> 52) + 2048) - 2048.0 + exponent
    f = bitcast((shifted & _FRACTION) + _ROOT_HALF_BITS) - 1.0
    s = f / (2.0 + f)
    half_square = 0.5 * f * f
    rest = s * s * _evaluate_polynomial(s * s, _ATANH_SERIES)
    return k * _LN2_HIGH - ((half_square - fma(s, half_square + rest, k * _LN2_LOW)) - f)


@jit_inline
def log(x: Lanes) -> Lanes:
    tiny = x < 1e-300
    result = _compute_normal_log(where(tiny, x * 2.0**64, x), where(tiny, -64.0, 0.0))
    return where(x > 0.0, where(x < inf, result, inf), where(x == 0.0, -inf, nan))


@jit_inline
def log1p(x: Lanes) -> Lanes:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + where(is_finite(lost), lost, 0.0)


@jit_inline
def _reduce_exponent(x: Lanes) -> tuple[Lanes, Lanes]:
    """k and p with exp(x) = 2 ** k * (1 + p)."""
    k = rint(x * _LOG2_E)
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    return k, fma(r * r, _evaluate_polynomial(r, _EXP_SERIES), r)


@jit_inline
def _compute_power_of_two(k: Lanes) -> Lanes:
    return bitcast(to_integer(k + 1023.0) << 52)


@jit_inline
def exp(x: Lanes) -> Lanes:
    k, p = _reduce_exponent(minimum(710.0, maximum(-746.0, x)))
    half = rint(0.5 * k)
    return (1.0 + p) * _compute_power_of_two(half) * _compute_power_of_two(k - half)


@jit_inline
def _compute_clipped_expm1(x: Lanes) -> Lanes:
    k, p = _reduce_exponent(minimum(40.0, maximum(-40.0, x)))
    return fma(_compute_power_of_two(k), p, _compute_power_of_two(k) - 1.0)


@jit_inline
def expm1(x: Lanes) -> Lanes:
    return where(x > 40.0, exp(x), _compute_clipped_expm1(x))


@jit_inline
def tanh(x: Lanes) -> Lanes:
    e = _compute_clipped_expm1(2.0 * abs(x))
    large = e > 2.0
    ratio = where(large, 2.0, e) / (e + 2.0)
    size = where(large, 1.0 - ratio, ratio)
    return where(x < 0.0, -size, size)


@jit_inline
def compute_normal_quantile(offset: Lanes) -> Lanes:
    """The quantile of 0.5 + offset. It is exactly odd, so that a factor and its negative span one line."""
    tail = 0.5 - abs(offset)
    far, square = sqrt(-2.0 * _compute_normal_log(tail, broadcast(0.0))), offset * offset
    numerator = where(
        tail < _TAIL,
        _evaluate_polynomial(far, _TAIL_NUMERATOR),
        abs(offset) * _evaluate_polynomial(square, _CENTER_NUMERATOR),
    )
    size = numerator / where(
        tail < _TAIL, _evaluate_polynomial(far, _TAIL_DENOMINATOR), _evaluate_polynomial(square, _CENTER_DENOMINATOR)
    )
    return where(offset < 0.0, -size, size)
