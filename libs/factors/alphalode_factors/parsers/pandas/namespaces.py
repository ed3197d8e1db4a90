"""The names in scope, and the functions of `pd` and `math`."""

import math
import sys
from dataclasses import replace
from itertools import pairwise

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.parsers.pandas import frames, numpy_functions
from alphalode_factors.parsers.pandas.builtins import BUILTINS, create_scalar_converter, iterate, reduce_values
from alphalode_factors.parsers.pandas.elementwise import apply_ufunc, cast_values, parse_dtype
from alphalode_factors.parsers.pandas.intrinsics import INTRINSICS
from alphalode_factors.parsers.pandas.values import (
    Extent,
    Form,
    Function,
    Index,
    Method,
    Series,
    Value,
    check_bounded,
    create_alignment_error,
    create_whole_series_leak_error,
    is_labeled,
    parse_bool,
    parse_choice,
    parse_float,
    to_series,
)


def _create_series(data: Value = None, index: Value = None, dtype: Value = None, name: Value = None) -> Series:
    values = to_series(math.nan if data is None else data)
    values = values if dtype is None else cast_values(values, parse_dtype(dtype))
    if values.extent and index is None and not is_labeled(values):
        # A RangeIndex: negative labels, which align only with another window on a RangeIndex.
        extent: Extent = replace(values.extent, labels=tuple(range(-1, -1 - values.extent.size, -1)))
        return Series(values.node, values.dtype, Form.WINDOW, values.rows, extent)
    if index is None and values.form is Form.ARRAY and values.rows is None:
        index = Index(Form.RENUMBERED)
    if index is None and is_labeled(values):
        return values.copy(name)
    if not isinstance(index, Index):
        raise create_alignment_error()
    return frames.align_to_index(values, index).copy(name)


def _is_missing(x: Value, *, missing: bool = True) -> Value:
    is_missing = x is None or apply_ufunc("isnan", x)
    return is_missing if missing else apply_ufunc("logical_not", is_missing)


def _reject_qcut(*_: Value, **__: Value) -> Value:
    raise create_whole_series_leak_error("cutting into quantiles")


def _cut(x: Series, bins: Value, *, labels: Value = None, right: Value = True) -> Series:
    if isinstance(bins, int):
        raise create_whole_series_leak_error("cutting the range into equal bins")
    parse_choice(labels, (False,), "labels")
    edges, result = [parse_float(edge, "a bin's edge") for edge in iterate(bins)], composites.NAN
    lower_relation, upper_relation = ("gt", "le") if parse_bool(right, "right") else ("ge", "lt")
    for bin_index, (low, high) in enumerate(pairwise(edges)):
        result = apply_op(
            "where",
            apply_op("and", apply_op(lower_relation, x.node, low), apply_op(upper_relation, x.node, high)),
            bin_index,
            result,
        )
    return x.like(result)


def _to_numeric(x: Value, errors: Value = "raise") -> Series:
    if to_series(x).dtype == "object":
        raise create_unsupported_error("convert with .astype(float)")
    return to_series(x).copy() if is_labeled(to_series(x)) else to_series(x)


_PANDAS: dict[str, Method] = {
    "Series": _create_series,
    "DataFrame": frames.create_frame,
    "concat": lambda objs, **options: frames.concat(objs if isinstance(objs, dict) else iterate(objs), **options),
    **dict.fromkeys(("isna", "isnull"), lambda x: _is_missing(x)),
    **dict.fromkeys(("notna", "notnull"), lambda x: _is_missing(x, missing=False)),
    "to_numeric": _to_numeric,
    "qcut": _reject_qcut,
    "cut": _cut,
}


def _create_math_function(name: str) -> Method:
    numpy_name = {"atan": "arctan", "asinh": "arcsinh"}.get(name, name)
    return create_scalar_converter(
        lambda *x: getattr(math, name)(*x) if check_bounded(x) else apply_ufunc(numpy_name, *x)
    )


_MATH = ("sqrt", "log", "log1p", "log2", "log10", "exp", "tanh", "atan", "sin", "cos", "floor", "ceil", "fabs", "isnan")


def _finfo(dtype: Value) -> Value:
    parse_choice(parse_dtype(dtype), ("float",), "the type")
    return resolve_member("numpy.finfo.float64")


def _filter_warnings(action: Value, *_: Value, **__: Value) -> None:
    parse_choice(action, ("ignore",), "the action")


def _errstate(**actions: Value) -> None:
    for action in actions.values():
        parse_choice(action, ("ignore", "warn"), "the action")


_MISCELLANEOUS_FUNCTIONS: dict[str, Method] = {
    "functools.reduce": reduce_values,
    "numpy.finfo": _finfo,
    "numpy.errstate": _errstate,
    "warnings.catch_warnings": lambda action="ignore", **_: _filter_warnings(action),
    **dict.fromkeys(("warnings.simplefilter", "warnings.filterwarnings"), _filter_warnings),
}
_FUNCTIONS: dict[str, Method] = {
    **BUILTINS,
    **INTRINSICS,
    **_MISCELLANEOUS_FUNCTIONS,
    **{f"numpy.{name}": function for name, function in numpy_functions.NUMPY_FUNCTIONS.items()},
    **{f"pandas.{name}": function for name, function in _PANDAS.items()},
    **{f"math.{name}": _create_math_function(name) for name in _MATH},
}
_CONSTANTS = {
    **{f"{module}.{name}": getattr(math, name) for module in ("numpy", "math") for name in ("nan", "inf", "pi", "e")},
    **dict.fromkeys(("numpy.NaN", "numpy.NAN"), math.nan),
    "numpy.finfo.float64.eps": sys.float_info.epsilon,
    "numpy.finfo.float64.tiny": sys.float_info.min,
}


def resolve_member(name: str) -> Value:
    """Resolve the dotted `name`. An unknown name is refused only when it is called or used in a computation."""
    if name in _CONSTANTS:
        return _CONSTANTS[name]

    def reject_call(*_: Value, **__: Value) -> Value:
        raise create_unsupported_error(
            f"{name[:60]} is not supported; use numpy's elementwise functions with rolling, ewm and shift"
        )

    return Function(name, _FUNCTIONS.get(name, reject_call))


GLOBALS: dict[str, Value] = {
    **{name: resolve_member(name) for name in (*BUILTINS, *INTRINSICS)},
    "np": resolve_member("numpy"),
    "pd": resolve_member("pandas"),
}
