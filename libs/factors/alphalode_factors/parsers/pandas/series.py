"""Series methods. Each takes pandas' arguments; an undeclared argument is rejected, never ignored."""

import math

import numpy as np

from alphalode_factors.analysis.nullability import is_never_missing
from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import BAR_NUMBER, NAN, apply_op
from alphalode_factors.ir.context import COMPILE_CONTEXT, parse_bar_count, parse_lag
from alphalode_factors.ir.graph import create_node
from alphalode_factors.ir.limits import create_leak_error, create_unsupported_error
from alphalode_factors.parsers.pandas import series_statistics, window_vectors, windows
from alphalode_factors.parsers.pandas.control_flow import is_bar_dependent, merge_values
from alphalode_factors.parsers.pandas.day_groups import parse_day_groups
from alphalode_factors.parsers.pandas.elementwise import (
    RELATIONS,
    apply_binary,
    apply_ufunc,
    cast_values,
    get_common_dtype,
    get_stored_dtype,
    parse_dtype,
    round_values,
    to_mask,
    to_positional,
)
from alphalode_factors.parsers.pandas.mutation import check_not_nested, enter_conditional_branch
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    OBJECT_DTYPES,
    Form,
    Frame,
    Function,
    Index,
    Length,
    Method,
    Series,
    Value,
    align_values,
    check_broadcastable,
    create_alignment_error,
    create_filter_error,
    create_length_leak_error,
    is_labeled,
    parse_bool,
    parse_choice,
    parse_float,
    remove_filter,
    require_bar_series,
    require_time_series,
    to_callable,
    to_series,
)


def _parse_shift_periods(x: Series, periods: Value, label: str) -> int:
    if isinstance(periods, Length):
        raise create_length_leak_error()
    lag = parse_lag(periods, label)
    if x.form is not Form.WINDOW:
        require_time_series(x, label)
    return lag


def shift(x: Series, periods: Value = 1, *, fill_value: Value = None) -> Series:
    lag = _parse_shift_periods(x, periods, "shift")
    filler = to_series(math.nan if fill_value is None else fill_value)
    if x.form is Form.WINDOW:
        values = window_vectors.get_items(x)
        return window_vectors.create_vector_from_items(
            [*[filler] * lag, *values][: len(values)], window_vectors.get_extent(x).labels
        )
    if not lag:
        return x.copy()
    if filler.form is not Form.SCALAR:
        raise create_unsupported_error("fill_value must be a number")
    check_broadcastable(filler)
    shifted = composites.shift(
        (require_time_series if filler.node is NAN else require_bar_series)(x, "shift").node, lag
    )
    if filler.node is not NAN:
        shifted = apply_op("where", apply_op("le", BAR_NUMBER, lag), filler.node, shifted)
    return x.like(shifted, get_stored_dtype(x, filler))


def _diff(x: Series, periods: Value = 1) -> Value:
    earlier = shift(x, _parse_shift_periods(x, periods, "diff"))
    if x.dtype == "bool":  # pandas takes the exclusive or
        return x.like(apply_op("abs", apply_op("sub", x.node, earlier.node)), "object")
    return apply_binary("sub", x, earlier)


def _pct_change(x: Series, periods: Value = 1, fill_method: Value = None) -> Value:
    parse_choice(fill_method, (None,), "fill_method")
    return apply_binary("sub", apply_binary("div", x, shift(x, _parse_shift_periods(x, periods, "pct_change"))), 1)


def _ffill(x: Series, *, limit: Value = None) -> Series:
    max_distance = 0 if limit is None else parse_bar_count(limit, "limit")
    return x.like(create_node("ffill", require_time_series(x, "ffill").node, params=(max_distance,)), x.dtype)


def _reject_backward_fill(*_: Value, **__: Value) -> Series:
    raise create_leak_error("filling a gap from the next value copies later bars into earlier ones; use .ffill()")


def _align_to(x: Series, other: Value) -> Series:
    """Return `other` aligned to the rows of `x`."""
    new = to_series(math.nan if other is None else other)
    if new.form is x.form is Form.SERIES and new.rows is not x.rows:
        new = x.like(remove_filter(new).node, remove_filter(new).dtype)
    return new


def _fillna(x: Series, value: Value = None, *, method: Value = None, limit: Value = None) -> Series:
    if isinstance(method, str) and method in ("bfill", "backfill"):
        _reject_backward_fill()
    if value is None:
        parse_choice(method, ("ffill", "pad"), "method")
        return _ffill(x, limit=limit)
    parse_choice(limit, (None,), "limit")
    parse_choice(method, (None,), "method")
    (_, new), shape = align_values((x, _align_to(x, value)))
    if x.dtype in ("bool", "int"):
        return x.copy()
    return shape.like(composites.fill_missing(x.node, new.node), get_stored_dtype(x, new))


def _create_selection_method(keep_where_true: bool) -> Method:
    def select(x: Series, cond: Value, other: Value = math.nan) -> Series:
        cond, other = (operand.call(x) if isinstance(operand, Function) else operand for operand in (cond, other))
        (_, test, new), shape = align_values((x, cond, _align_to(x, other)))
        if test.dtype != "bool" and not (keep_where_true and test.dtype == "object"):
            raise create_unsupported_error(
                "the condition must be boolean; compare first, and shift masks with fill_value=False"
            )
        branches = (x.node, new.node) if keep_where_true else (new.node, x.node)
        return shape.like(apply_op("where", to_mask(test), *branches), get_stored_dtype(x, new))

    return select


def is_clip_noop(*bounds: Value) -> bool:
    """Return True if the bounds have no effect, in which case pandas returns the object itself and not a copy."""
    return all(bound is None or (isinstance(bound, NUMBER_TYPES) and math.isnan(bound)) for bound in bounds)


def clip(x: Series, lower: Value = None, upper: Value = None) -> Series:
    has_labels = is_labeled(x)
    if has_labels and is_clip_noop(lower, upper):
        return x
    if has_labels and isinstance(lower, NUMBER_TYPES) and isinstance(upper, NUMBER_TYPES) and lower > upper:
        lower, upper = upper, lower
    elif (
        has_labels
        and any(map(is_bar_dependent, (lower, upper)))
        and all(is_bar_dependent(bound) or isinstance(bound, NUMBER_TYPES) for bound in (lower, upper))
    ):
        crossed = apply_binary("gt", lower, upper)
        lower, upper = merge_values(crossed, upper, lower), merge_values(crossed, lower, upper)
    if x.dtype == "bool":
        raise create_unsupported_error("a condition cannot be clipped; convert it with .astype(float)")
    original = x.node
    for bound, name, relation in ((lower, "maximum", "lt"), (upper, "minimum", "gt")):
        if bound is not None:
            (_, limit), shape = align_values((x, bound))
            if not has_labels or (limit.node.op == "const" and limit.node is not NAN):
                x = shape.like(
                    apply_op(name, x.node, limit.node), (get_stored_dtype if has_labels else get_common_dtype)(x, limit)
                )
            else:  # pandas ignores a missing bound, and tests each against the unclipped value
                x = shape.like(
                    apply_op("where", apply_op(relation, original, limit.node), limit.node, x.node),
                    get_stored_dtype(x, limit),
                )
    return x.copy()


def _build_value_test(x: Series, value: Value) -> Value:
    if isinstance(value, bool | np.bool_) != (x.dtype == "bool") or x.dtype in OBJECT_DTYPES:
        raise create_unsupported_error("truth values and numbers are mixed; convert with .astype(float) first")
    target = parse_float(value, "the value to look for")
    return apply_op("isnan", x.node) if math.isnan(target) else apply_op("eq", x.node, target)


def _replace(x: Series, to_replace: Value, value: Value = ...) -> Series:
    if isinstance(to_replace, dict) and value is ...:
        to_replace, value = list(to_replace), list(to_replace.values())
    old_values = list(to_replace) if isinstance(to_replace, list | tuple) else [to_replace]
    if not isinstance(value, list | tuple) and len(old_values) == 2 and set(old_values) == {math.inf, -math.inf}:
        if x.dtype in ("bool", "int"):
            return x.copy()
        tests, new_values = [apply_op("isinf", x.node)], [value]
    else:
        tests, new_values = (
            [_build_value_test(x, old) for old in old_values],
            list(value) if isinstance(value, list | tuple) else [value] * len(old_values),
        )
    result = x.copy()
    for test, new in zip(tests, new_values, strict=True):
        replacement = parse_float(new, "the replacement")
        result = x.like(apply_op("where", test, replacement, result.node), get_stored_dtype(result, to_series(new)))
    return result


def _apply_per_bar(x: Series, func: Value, *, args: Value = ()) -> Series:
    if isinstance(func, dict):
        result = NAN
        for old, new in func.items():
            result = apply_op("where", _build_value_test(x, old), parse_float(new, "a mapped value"), result)
        return x.like(result, "object" if any(isinstance(new, bool) for new in func.values()) else "float")
    check_not_nested()
    with enter_conditional_branch():
        value = to_series(to_callable(func)(window_vectors.create_scalar(x.node, x.dtype), *args))
    if value.form is not Form.SCALAR or x.form is Form.WINDOW:
        raise create_unsupported_error("the function must turn one number into one number; use the Series' own methods")
    return x.like(value.node, value.dtype)


def _create_arithmetic_method(name: str, reflected: bool) -> Method:
    def method(x: Series, other: Value, *, fill_value: Value = None, axis: Value = 0) -> Value:
        parse_choice(axis, (0, "index"), "axis")
        if fill_value is not None:
            (a, b), shape = align_values((x, other), outer=True)
            is_one_missing = apply_op("ne", apply_op("isnan", a.node), apply_op("isnan", b.node))
            filler = composites.mask_unless(is_one_missing, to_series(parse_float(fill_value, "fill_value")).node)
            if "bool" in (a.dtype, b.dtype):
                raise create_unsupported_error(
                    "convert conditions with .astype(float) before arithmetic with fill_value"
                )
            x, other = (shape.like(composites.fill_missing(operand.node, filler)) for operand in (a, b))
        return apply_binary(name, other, x) if reflected else apply_binary(name, x, other)

    return method


def _between(x: Series, left: Value, right: Value, inclusive: Value = "both") -> Value:
    parse_choice(inclusive, ("both", "neither", "left", "right"), "inclusive")
    above = apply_binary("ge" if inclusive in ("both", "left") else "gt", x, left)
    return apply_binary("and", above, apply_binary("le" if inclusive in ("both", "right") else "lt", x, right))


def apply_cumulative(name: str, x: Series) -> Series:
    dtype = windows.get_cumulative_dtype(name, x)
    if x.form is Form.WINDOW:
        return window_vectors.accumulate_vector(
            {"cumsum": "add", "cumprod": "mul"}.get(name, f"{name[3:]}imum"), x, dtype
        )
    values = composites.build_cumulative(name, require_time_series(x, name).node)
    if x.form is Form.ARRAY and not is_never_missing(x.node):  # numpy propagates NaN to all later rows
        values = apply_op(
            "where", apply_op("gt", composites.build_cumulative("cumsum", apply_op("isnan", x.node)), 0), NAN, values
        )
    return x.like(values, dtype)


def to_numpy(x: Series, dtype: Value = None, copy: Value = False) -> Series:
    array: Series = to_positional(x if dtype is None else cast_values(x, parse_dtype(dtype))).copy()
    if not parse_bool(copy, "copy"):
        array.read_only = True
        x.read_only |= x.form is Form.ARRAY
        COMPILE_CONTEXT.get().viewed_nodes.add(x.node)
    return array


def _dropna(x: Series) -> Series:
    if x.extent and window_vectors.is_finite_in_window(
        window_vectors.find_source_series(x.node, x.extent) or NAN, x.extent
    ):
        return x.copy()
    if x.rows is None and x.extent is None and is_never_missing(x.node):
        return x.copy()
    rows = composites.build_is_present(x.node)
    return Series(x.node, x.dtype, x.form, apply_op("and", x.rows, rows) if x.rows else rows, x.extent)


def _reindex(x: Series, index: Value, *, fill_value: Value = math.nan) -> Series:
    if not isinstance(index, Index) or index.form is not x.form or x.extent:
        raise create_alignment_error()
    if index.rows is not None:
        raise create_filter_error("reindex")
    if x.rows is None:
        return x.copy()
    filler = to_series(parse_float(fill_value, "fill_value") if not isinstance(fill_value, bool) else fill_value)
    return Series(apply_op("where", x.rows, x.node, filler.node), get_stored_dtype(x, filler), x.form)


def _reset_index(x: Series, *, drop: Value = False) -> Series:
    parse_choice(drop, (True,), "drop")
    return Series(require_bar_series(x, "reset_index").node, x.dtype, Form.RENUMBERED)


def _rename(x: Series, name: Value) -> Series:
    if not (isinstance(name, str | int) or name is None):
        raise create_unsupported_error("rename takes the factor's name, as a text")
    return x.copy(name)


def _combine_first(x: Series, other: Value) -> Series:
    (a, b), shape = align_values((x, other), outer=True)
    return shape.like(composites.fill_missing(a.node, b.node), get_stored_dtype(a, b))


def _combine(x: Series, other: Value, func: Value) -> Series:
    (a, b), shape = align_values((x, other), outer=True)
    return _apply_per_bar(shape.like(a.node, a.dtype), func, args=(window_vectors.create_scalar(b.node, b.dtype),))


def _sort_index(x: Value, *, ascending: Value = True) -> Value:
    if not parse_bool(ascending, "ascending"):
        raise create_leak_error("reversing time makes later bars the past; keep the bars in their order")
    return x.copy()


def _copy(x: Series | Frame, deep: Value = True) -> Series | Frame:
    parse_choice(deep, (True,), "deep")
    return x.copy(x.name) if isinstance(x, Series) else x.copy()


def _infer_objects(x: Series, copy: Value = None) -> Series:
    return x.like(x.node, "bool") if x.dtype == "object" and is_never_missing(x.node) else x.copy()


def _group_by(
    x: Value, by: Value = None, *, level: Value = None, sort: Value = True, group_keys: Value = True
) -> Value:
    return parse_day_groups(x, by, level) or windows.create_runs(x, by, level=level, sort=sort, group_keys=group_keys)


def _create_cumulative_method(name: str) -> Method:
    return lambda x: apply_cumulative(name, x)


_OPERATORS = {name: name for name in (*RELATIONS, "add", "sub", "mul", "div", "pow", "mod", "floordiv")} | {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "truediv": "div",
}

# Methods of both a Series and a numpy array.
ARRAY_METHODS: dict[str, Method] = {
    **series_statistics.ARRAY_STATISTICS,
    **{name: _create_cumulative_method(name) for name in ("cumsum", "cumprod")},
    "astype": lambda x, dtype: cast_values(x, parse_dtype(dtype)),
    "clip": lambda x, min=None, max=None: clip(x, min, max),
    "copy": _copy,
    "round": round_values,
    "flatten": Series.copy,
}
# Methods that also apply to each column of a frame.
COLUMNWISE_METHODS: dict[str, Method] = {
    **{name: _create_arithmetic_method(operator_name, False) for name, operator_name in _OPERATORS.items()},
    **{
        f"r{name}": _create_arithmetic_method(_OPERATORS[name], True)
        for name in ("add", "sub", "mul", "div", "truediv", "pow")
    },
    **{name: _create_cumulative_method(name) for name in ("cumsum", "cumprod", "cummax", "cummin")},
    **dict.fromkeys(("bfill", "backfill", "interpolate"), _reject_backward_fill),
    **dict.fromkeys(("isna", "isnull"), lambda x: x.like(apply_op("isnan", x.node), "bool")),
    **dict.fromkeys(("notna", "notnull"), lambda x: x.like(composites.build_is_present(x.node), "bool")),
    **{name: ARRAY_METHODS[name] for name in ("astype", "copy", "round")},
    "abs": lambda x: apply_ufunc("abs", x),
    "shift": shift,
    "diff": _diff,
    "pct_change": _pct_change,
    "ffill": _ffill,
    "fillna": _fillna,
    "where": _create_selection_method(True),
    "mask": _create_selection_method(False),
    "replace": _replace,
    "reindex": _reindex,
    "reset_index": _reset_index,
    "infer_objects": _infer_objects,
    "map": _apply_per_bar,
}
# Methods that take a Series or a whole frame.
SHARED_METHODS: dict[str, Method] = {
    "rolling": windows.create_rolling,
    "expanding": windows.create_expanding,
    "ewm": windows.create_ewm,
    "groupby": _group_by,
    "sort_index": _sort_index,
    "pipe": lambda x, func, *arguments, **keywords: to_callable(func)(_copy(x), *arguments, **keywords),
}
SERIES_METHODS: dict[str, Method] = {
    **ARRAY_METHODS,
    **COLUMNWISE_METHODS,
    **SHARED_METHODS,
    **series_statistics.SERIES_STATISTICS,
    "clip": clip,
    "between": _between,
    "isin": lambda x, values: x.like(
        composites.fold_nodes("or", (_build_value_test(x, operand) for operand in values)), "bool"
    ),
    "apply": _apply_per_bar,
    "to_numpy": to_numpy,
    "dropna": _dropna,
    "rename": _rename,
    "reindex_like": lambda x, other: _reindex(x, Index(to_series(other).form, to_series(other).rows)),
    "combine_first": _combine_first,
    "combine": _combine,
    "to_frame": lambda x, name: Frame({name: x.copy()}),
}
