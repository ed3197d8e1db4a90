"""numpy's functions. On constant arguments within the size limit, numpy itself computes the result."""

import math

import numpy as np

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op
from alphalode_factors.ir.graph import Param
from alphalode_factors.ir.limits import create_leak_error, create_unsupported_error
from alphalode_factors.parsers.pandas import frames, series, window_reductions, window_vectors, windows
from alphalode_factors.parsers.pandas.array_construction import (
    arange,
    as_array,
    concatenate,
    create_full,
    create_full_like,
    create_spacing_function,
    create_taper_function,
    insert,
    stack,
    to_array,
)
from alphalode_factors.parsers.pandas.elementwise import (
    RELATIONS,
    UFUNCS,
    apply_binary,
    apply_ufunc,
    cast_values,
    check_numeric,
    choose_values,
    get_row_dtype,
    negate,
    parse_dtype,
    round_values,
    to_positional,
)
from alphalode_factors.parsers.pandas.indexing import get_item
from alphalode_factors.parsers.pandas.mutation import overwrite_value
from alphalode_factors.parsers.pandas.row_statistics import reduce_row
from alphalode_factors.parsers.pandas.series_statistics import STATISTICS, compute_statistic
from alphalode_factors.parsers.pandas.values import (
    Form,
    Frame,
    Method,
    Overhang,
    Series,
    Stack,
    Value,
    align_values,
    check_bounded,
    create_whole_series_leak_error,
    is_all_numeric,
    is_labeled,
    parse_choice,
    parse_float,
    require_bar_series,
    to_series,
)

_OPERATORS = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div"} | {
    "power": "pow",
    "mod": "mod",
    **dict(zip(("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"), RELATIONS, strict=True)),
}


def _wrap_constant_call(name: str, fallback: Method) -> Method:
    def function(*arguments: Value, **keywords: Value) -> Value:
        all_arguments = [*(arguments[0] if name == "concatenate" else arguments), *keywords.values()]
        if not keywords.keys() - {"ddof", "weights", "axis", "q"} and is_all_numeric(*all_arguments):
            if len(arguments) > 3:
                raise create_unsupported_error(f"pass the options of np.{name} by name")
            if name in ("diff", "round") and abs(parse_float((*arguments, 1)[1], "the second argument")) > 300:
                raise create_unsupported_error(f"the second argument of np.{name} is too large")
            return getattr(np, name)(*arguments, **keywords)
        return fallback(*arguments, **keywords)

    return function


def _create_statistic(name: str, skipna: bool | None, *params: Param) -> Method:
    """Create numpy's statistic `name`. If `skipna` is unspecified, a Series argument skips missing values."""

    def function(x: Value, axis: Value = None, *, ddof: Value = 0) -> Value:
        if isinstance(x := to_array(x), Stack):
            if axis != x.axis:
                raise create_whole_series_leak_error(name)
            operands, shape = align_values(tuple(map(to_positional, x.parts)))
            check_numeric(operands)
            median = name == "quantile" and params == (0.5,)
            nodes = [operand.node for operand in operands]
            result = reduce_row("median" if median else name, nodes, bool(skipna), windows.parse_ddof(ddof))
            return shape.like(result, get_row_dtype(name, operands))
        if isinstance(x, Frame) and name in frames.FRAME_METHODS and not params:
            return frames.FRAME_METHODS[name](x, axis, skipna is not False, ddof=ddof)
        parse_choice(axis, (None, 0, -1), "axis")
        values = to_series(to_array(x))
        statistic_params = (windows.parse_ddof(ddof),) if name in ("std", "var") else params
        return compute_statistic(name, values, is_labeled(values) if skipna is None else skipna, *statistic_params)

    return function


def _create_quantile(skipna: bool, scale: int) -> Method:
    def function(x: Value, q: Value) -> Value:
        if isinstance(q, list | tuple):
            return window_vectors.create_vector_from_items([function(x, quantile) for quantile in q])
        return _create_statistic("quantile", skipna, windows.parse_quantile(parse_float(q, "the quantile") / scale))(x)

    return function


def _require_window(x: Value, label: str) -> Series:
    values = to_series(to_array(x))
    if values.form is not Form.WINDOW:
        raise create_whole_series_leak_error(label)
    return values


def _dot(a: Value, b: Value) -> Series:
    return window_reductions.dot(_require_window(a, "np.dot"), _require_window(b, "np.dot"))


def _average(x: Value, axis: Value = None, weights: Value = None) -> Value:
    if weights is None:
        return _create_statistic("mean", False)(x, axis)
    parse_choice(axis, (None,), "axis")
    if check_bounded(weights):
        return _dot(x, np.divide(weights, np.sum(weights)))
    return apply_binary(
        "div", _dot(x, cast_values(to_array(weights), "float")), _create_statistic("sum", False)(weights)
    )


def _build_moment_matrix(a: Value, b: Value, ddof: int | None) -> Value:
    pair = _require_window(a, "a correlation"), _require_window(b, "a correlation")
    off_diagonal = window_reductions.compute_covariance(*pair, ddof)
    diagonal = [
        1.0 if ddof is None else window_reductions.reduce_window("var", operand, False, ddof) for operand in pair
    ]
    return (diagonal[0], off_diagonal), (off_diagonal, diagonal[1])


def _polyval(coefficients: Value, x: Value) -> Value:
    terms = window_vectors.get_items(coefficients) if isinstance(coefficients, Series) else list(coefficients)
    result, *rest = terms if len(terms) > 1 else [0, *terms]
    for coefficient in rest:
        result = apply_binary("add", apply_binary("mul", result, x), coefficient)
    return result


def _select(condlist: Value, choicelist: Value, default: Value = 0) -> Value:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        if to_series(condition).dtype != "bool":
            raise create_unsupported_error("np.select needs boolean conditions; shift masks with fill_value=False")
        result = choose_values(condition, choice, result)
    return result


def _clip(x: Value, a_min: Value = None, a_max: Value = None) -> Value:
    return (
        frames.FRAME_METHODS["clip"](x, a_min, a_max)
        if isinstance(x, Frame)
        else series.clip(to_series(x), a_min, a_max)
    )


def _nan_to_num(x: Value, *, nan: Value = 0.0, posinf: Value = None, neginf: Value = None) -> Series:
    values, largest = to_positional(to_series(x)), np.finfo(float).max
    check_numeric([values])
    result = composites.fill_missing(values.node, parse_float(nan, "nan"))
    for infinity, fill_value in ((math.inf, posinf), (-math.inf, neginf)):
        replacement = (
            math.copysign(largest, infinity) if fill_value is None else parse_float(fill_value, "the replacement")
        )
        result = apply_op("where", apply_op("eq", values.node, infinity), replacement, result)
    return values.like(result) if values.dtype == "float" else values.copy()  # type: ignore[no-any-return]


def _diff(x: Value, n: Value = 1, *, prepend: Value = None) -> Value:
    values = to_positional(to_series(x)).copy()
    parse_choice(n, (1,), "n")
    if prepend is None:
        return apply_binary("sub", get_item(values, slice(1, None)), get_item(values, slice(None, -1)))
    return apply_binary("sub", values, series.shift(require_bar_series(values, "np.diff"), 1, fill_value=prepend))


def _convolve(x: Value, kernel: Value, mode: Value = "full") -> Value:
    if isinstance(mode, str) and mode == "same":
        raise create_leak_error(
            "np.convolve with mode='same' centres the kernel on later bars; use .rolling(n).apply with np.dot"
        )
    if not isinstance(mode, str) or mode != "full" or not is_all_numeric(kernel):
        raise create_unsupported_error("this convolution moves bars out of line; use .rolling(n).apply with np.dot")
    values = cast_values(to_positional(require_bar_series(x, "np.convolve")), "float")
    terms = (
        apply_binary("mul", series.shift(values, lag, fill_value=0.0), weight) for lag, weight in enumerate(kernel)
    )
    return Overhang(values.like(composites.fold_nodes("add", (term.node for term in terms))))


def _isclose(a: Value, b: Value, rtol: Value = 1e-5, atol: Value = 1e-8) -> Value:
    x, y = (cast_values(to_positional(to_series(operand)), "float") for operand in (a, b))
    tolerance = apply_binary(
        "add", parse_float(atol, "atol"), apply_binary("mul", parse_float(rtol, "rtol"), apply_ufunc("abs", y))
    )
    is_close = apply_binary(
        "and", apply_binary("le", apply_ufunc("abs", apply_binary("sub", x, y)), tolerance), apply_ufunc("isfinite", y)
    )
    return apply_binary("or", is_close, apply_binary("eq", x, y))


def _reject_roll(*_: Value, **__: Value) -> Value:
    raise create_leak_error("np.roll wraps the last bars round to the start; use .shift(n) with a positive n")


def _create_whole_series_function(name: str) -> Method:
    def function(x: Value, *_: Value, **__: Value) -> Value:
        _require_window(x, name)
        raise create_unsupported_error(
            f"{name} of a window is not supported; use np.sort, np.dot, np.polyfit or .rolling(n).rank()"
        )

    return function


def _create_ufunc(name: str) -> Method:
    return lambda *values: apply_ufunc(name, *map(to_array, values))


def _create_operator(name: str) -> Method:
    def function(a: Value, b: Value, *, out: Value = None, where: Value = None) -> Value:
        result = apply_binary(
            name, *(np.asarray(operand)[()] if is_all_numeric(operand) else operand for operand in (a, b))
        )
        if out is None and where is None:
            return result
        if (
            require_bar_series(out, "out").form is not Form.ARRAY
            or out.dtype != "float"
            or to_series(where).dtype != "bool"
        ):
            raise create_unsupported_error("out must be an array of floats and where a condition; use np.where")
        overwrite_value(out, cast_values(choose_values(where, result, out), "float"))
        return result.like(out.node) if is_labeled(result) else out

    return function


def _create_reduction(name: str) -> Method:
    def function(values: Value) -> Value:
        result, *rest = map(
            to_positional, values if isinstance(values, list | tuple) else [_require_window(values, name)]
        )
        for operand in rest:
            result = apply_ufunc(name, result, operand)
        return result if rest else _create_statistic(name[:3], False)(result)

    return function


def _create_accumulation(name: str) -> Method:
    def function(x: Value) -> Value:
        values = to_series(x)
        result = series.apply_cumulative(name, to_positional(values))
        return result if values.extent else values.like(result.node, result.dtype)

    return function


def _create_converter(name: str) -> Method:
    def function(x: Value) -> Value:
        if isinstance(x, Series) and x.form is not Form.SCALAR:
            return as_array(x, name, copy=False)
        return getattr(np, name)(x) if check_bounded(x) else cast_values(x, parse_dtype(name))

    return function


_CONSTANT_FOLDED_FUNCTIONS: dict[str, Method] = {
    **{name: _create_statistic(name, None) for name in (*STATISTICS, "any", "all")},
    **{f"nan{name}": _create_statistic(name, True) for name in STATISTICS},
    "amax": _create_statistic("max", None),
    "amin": _create_statistic("min", None),
    "median": _create_statistic("quantile", False, 0.5),
    "nanmedian": _create_statistic("quantile", True, 0.5),
    "quantile": _create_quantile(False, 1),
    "nanquantile": _create_quantile(True, 1),
    "percentile": _create_quantile(False, 100),
    "nanpercentile": _create_quantile(True, 100),
    "ptp": lambda x: apply_binary("sub", _create_statistic("max", False)(x), _create_statistic("min", False)(x)),
    "count_nonzero": lambda x: _create_statistic("sum", False)(cast_values(x, "bool")),
    "average": _average,
    "dot": _dot,
    "inner": _dot,
    "sort": lambda x: window_vectors.sort_vector(_require_window(x, "sorting")),
    "flip": lambda x: get_item(to_series(x), slice(None, None, -1)),
    "cumsum": lambda x: series.apply_cumulative("cumsum", to_series(x)),
    "cumprod": lambda x: series.apply_cumulative("cumprod", to_series(x)),
    "diff": _diff,
    "clip": _clip,
    "round": lambda x, decimals=0: round_values(x, decimals),
    "nan_to_num": _nan_to_num,
    "concatenate": concatenate,
    "append": lambda head, body: concatenate((head, body)),
    "insert": insert,
    "roll": _reject_roll,
}
NUMPY_FUNCTIONS: dict[str, Method] = {
    **{name: _wrap_constant_call(name, function) for name, function in _CONSTANT_FOLDED_FUNCTIONS.items()},
    **{name: _create_ufunc(name) for name in UFUNCS},
    **{name: _create_operator(operator_name) for name, operator_name in _OPERATORS.items()},
    **{f"{name}.reduce": _create_reduction(name) for name in ("maximum", "minimum")},
    **{name: create_spacing_function(name) for name in ("linspace", "geomspace", "logspace")},
    **{name: create_taper_function(name) for name in ("hanning", "hamming", "blackman", "bartlett")},
    **{name: _create_converter(name) for name in ("float64", "double", "int64", "int_", "bool_")},
    **{
        name: _create_whole_series_function(f"np.{name}")
        for name in ("gradient", "argsort", "unique", "histogram", "partition")
    },
    "maximum.accumulate": _create_accumulation("cummax"),
    "minimum.accumulate": _create_accumulation("cummin"),
    "isclose": _isclose,
    "isposinf": lambda x: apply_binary("eq", to_series(x), math.inf),
    "isneginf": lambda x: apply_binary("eq", to_series(x), -math.inf),
    "linalg.norm": lambda x: apply_ufunc("sqrt", _dot(x, cast_values(to_array(x), "float"))),
    "negative": negate,
    "reciprocal": lambda x: apply_binary("div", 1, x if to_series(x).dtype == "float" else None),
    "where": lambda condition, x, y: choose_values(condition, x, y),
    "select": _select,
    "stack": stack,
    "vstack": lambda parts: stack(parts),
    "column_stack": lambda parts: stack(parts, 1),
    "array": lambda x, dtype=None: as_array(x, dtype, copy=True),
    "asarray": lambda x, dtype=None: as_array(x, dtype, copy=False),
    "arange": arange,
    "full": create_full,
    "zeros": lambda shape, dtype=None: create_full(shape, 0.0, dtype),
    "ones": lambda shape, dtype=None: create_full(shape, 1.0, dtype),
    "empty": lambda shape, dtype=None: create_full(shape, math.nan, dtype),
    "full_like": create_full_like,
    "zeros_like": lambda x, dtype=None: create_full_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: create_full_like(x, 1, dtype),
    "polyfit": lambda x, y, deg: window_reductions.polyfit(x, _require_window(y, "np.polyfit"), deg),
    "polyval": _polyval,
    "corrcoef": lambda x, y: _build_moment_matrix(x, y, None),
    "cov": lambda m, y, *, ddof=1: _build_moment_matrix(m, y, windows.parse_ddof(ddof)),
    "convolve": _convolve,
}
