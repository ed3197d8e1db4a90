"""numpy's array constructors, for arrays of constants and arrays with one value per bar."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import BAR_NUMBER, apply_op
from alphalode_factors.ir.limits import create_leak_error, create_unsupported_error
from alphalode_factors.parsers.pandas import frames, series, window_vectors
from alphalode_factors.parsers.pandas.elementwise import cast_values, get_common_dtype, parse_dtype, to_positional
from alphalode_factors.parsers.pandas.indexing import build_skip_mask
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    OBJECT_DTYPES,
    Extent,
    Form,
    Frame,
    Length,
    Method,
    Series,
    Stack,
    Value,
    check_bounded,
    check_broadcastable,
    check_item_count,
    create_length_leak_error,
    create_whole_series_leak_error,
    is_all_numeric,
    parse_choice,
    parse_float,
    require_bar_series,
    to_series,
)


def to_array(values: Value) -> Value:
    """Convert `values` to an array if it is a list or tuple, as numpy converts its arguments."""
    if not isinstance(values, list | tuple):
        return values
    if is_all_numeric(values):
        return np.array(values)
    has_series = any(to_series(item).form is not Form.SCALAR for item in values)
    return Stack(tuple(values), 0) if has_series else window_vectors.create_vector_from_items(list(values))


def create_full(shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    size = shape[0] if isinstance(shape, tuple) and len(shape) == 1 else shape
    value = fill_value if dtype is None else cast_values(fill_value, parse_dtype(dtype))
    if isinstance(size, Length) and -100 < size.offset <= 0 and to_series(value).form is Form.SCALAR:
        check_broadcastable(value)
        return Series(
            to_series(value).node,
            to_series(value).dtype,
            Form.ARRAY,
            build_skip_mask(-size.offset) if size.offset else None,
        )
    if not isinstance(size, Integral) or not isinstance(value, NUMBER_TYPES):
        raise create_unsupported_error("an array's length must be a constant or len(df), and its value one number")
    check_item_count(int(size))
    return np.full(int(size), value)


def get_size(x: Value) -> Value:
    if isinstance(x, Series) and x.extent:
        return window_vectors.get_length(x)
    if isinstance(x, Series | Frame):
        index = frames.get_index(x)
        if index.rows is not None:
            raise create_whole_series_leak_error("counting the rows that pass a filter")
        if index.form is Form.SCALAR:
            raise create_unsupported_error("one number has no length")
        return Length()
    return len(x)


def create_full_like(x: Value, fill_value: Value, dtype: Value = None) -> Value:
    source_dtype = to_series(x).dtype
    return create_full(
        get_size(x),
        cast_values(fill_value, "float" if source_dtype in OBJECT_DTYPES else source_dtype)
        if dtype is None
        else fill_value,
        dtype,
    )


def arange(*bounds: Value, dtype: Value = None) -> Value:
    start, stop = (0, *bounds)[-2:] if len(bounds) < 3 else bounds[:2]
    if isinstance(stop, Length):
        if len(bounds) > 2 or start != stop.offset:
            raise create_length_leak_error()
        result: Value = Series(BAR_NUMBER if start == 1 else apply_op("add", BAR_NUMBER, start - 1), "int", Form.ARRAY)
    elif (
        isinstance(stop, Series)
        and len(bounds) == 1
        and stop.node.op == "minimum"
        and stop.node.inputs[0] is BAR_NUMBER
    ):
        result = window_vectors.create_vector(
            "ramp", None, Extent(int(composites.get_constant_value(stop.node.inputs[1]) or 0), True, None, {})
        )
    else:
        if any(isinstance(bound, Series) for bound in bounds):
            raise window_vectors.create_partial_window_error()
        check_item_count(
            (parse_float(stop, "stop") - parse_float(start, "start")) / parse_float((*bounds, 1, 1)[2], "step")
        )
        result = np.arange(*bounds)
    return result if dtype is None else cast_values(result, parse_dtype(dtype))


def create_spacing_function(name: str) -> Method:
    def function(start: Value, stop: Value, num: Value = 50, endpoint: Value = True) -> Value:
        if isinstance(num, Length):
            raise create_length_leak_error()
        check_item_count(parse_float(num, "the number of points"))
        return getattr(np, name)(parse_float(start, "start"), parse_float(stop, "stop"), num, endpoint)

    return function


def create_taper_function(name: str) -> Method:
    def function(size: Value) -> Value:
        check_item_count(parse_float(size, "the length"))
        return getattr(np, name)(size)

    return function


def stack(parts: Value, axis: Value = 0) -> Stack:
    parse_choice(axis, (0, 1), "axis")
    # The parts are read-only, because a write to one would have to propagate to the matrix.
    return Stack(
        tuple(replace(to_positional(require_bar_series(part, "stacking")), read_only=True) for part in parts), axis
    )


def as_array(x: Value, dtype: Value = None, *, copy: bool) -> Value:
    x = to_array(x)
    if isinstance(x, Stack) and dtype is None:
        return stack(x.parts, x.axis)
    if isinstance(x, Series):
        can_reuse = x.form is Form.ARRAY and not copy and (dtype is None or parse_dtype(dtype) == x.dtype)
        return x if can_reuse else series.to_numpy(x, dtype, copy)
    if not check_bounded(x):
        raise create_unsupported_error("only a Series or a list of numbers becomes an array; work on columns")
    return np.array(x, None if dtype is None else parse_dtype(dtype), copy=copy or None)


def concatenate(parts: Value) -> Series:
    """Concatenate `parts`: a constant prefix and an array that is shorter by the prefix's length."""
    head, body = parts if len(parts) == 2 else (None, None)
    if isinstance(head, Series) and head.form is not Form.SCALAR and check_bounded(body):
        raise create_leak_error(
            "padding the end moves later values onto earlier bars; pad the start, or use .shift(n) or .diff()"
        )
    prefix_values = list(head) if isinstance(head, list | tuple | np.ndarray) else [head]
    if not isinstance(body, Series) or body.extent or body.rows is not build_skip_mask(len(prefix_values)):
        raise create_unsupported_error(
            "joining arrays is supported only to pad one back to len(df); use .shift(n) or .diff()"
        )
    check_broadcastable(*prefix_values)
    result = body.node
    for position, value in enumerate(map(to_series, prefix_values), 1):
        if value.form is not Form.SCALAR:
            raise create_unsupported_error("pad with numbers")
        result = apply_op("where", apply_op("eq", BAR_NUMBER, position), value.node, result)
    return Series(result, get_common_dtype(body, *map(to_series, prefix_values)), Form.ARRAY)


def insert(x: Value, position: Value, value: Value) -> Series:
    parse_choice(position, (0,), "the position")
    return concatenate(([cast_values(value, to_series(x).dtype)], x))
