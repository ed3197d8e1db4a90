"""Attribute access, method binding and calls. A call with invalid arguments raises `FactorCompileError`."""

import ast
import re
from dataclasses import replace
from functools import partial

import numpy as np

from alphalode_factors.ir.context import COMPILE_CONTEXT, consume_steps
from alphalode_factors.ir.limits import FactorCompileError, create_unsupported_error
from alphalode_factors.ir.operators import SYMBOLS
from alphalode_factors.parsers.pandas import builtins, frames, namespaces, numpy_functions, series, windows
from alphalode_factors.parsers.pandas.array_construction import get_size
from alphalode_factors.parsers.pandas.day_groups import DayGroups, get_day_groups_attribute, get_day_statistic
from alphalode_factors.parsers.pandas.elementwise import apply_binary, cast_values, negate, parse_dtype
from alphalode_factors.parsers.pandas.groups import GROUP_METHODS
from alphalode_factors.parsers.pandas.indexing import Indexer, get_item
from alphalode_factors.parsers.pandas.mutation import check_mutable, overwrite_value
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    Calendar,
    Form,
    Frame,
    Function,
    Group,
    Index,
    Method,
    Series,
    Stack,
    Value,
    check_bounded,
    create_filter_error,
    describe_type,
    is_labeled,
    parse_bool,
    to_callable,
)
from alphalode_factors.parsers.pandas.windows import Ewm, Rolling, Runs

_IN_PLACE_METHODS = frozenset(
    {"fillna", "replace", "clip", "ffill", "where", "mask", "rename", "drop", "sort_index", "bfill"}
)
_GROUP_AGGREGATES = frozenset({"sum", "mean", "min", "max", "std", "count", "size", "last", "median", "rank", "bfill"})


def _call_with_inplace(
    name: str, method: Method, owner: Series | Frame, /, *arguments: Value, inplace: Value = False, **keywords: Value
) -> Value:
    result = method(owner, *arguments, **keywords)
    if not parse_bool(inplace, "inplace"):
        return result
    if isinstance(owner, Series):
        overwrite_value(owner, result)
    else:
        check_mutable(owner)
        for label in owner.columns.keys() & result.columns.keys():
            if owner.columns[label].node is not result.columns[label].node:
                overwrite_value(owner.columns[label].copy(), result.columns[label])
        owner.columns, owner.is_mapped = result.columns, result.is_mapped
    return None if name in ("drop", "sort_index") or (name == "rename" and isinstance(owner, Frame)) else owner


def _bind_method(name: str, method: Method, owner: Value) -> Function:
    return Function(
        name, partial(_call_with_inplace, name, method, owner) if name in _IN_PLACE_METHODS else partial(method, owner)
    )


def _get_shape_attribute(x: Series | Frame, name: str) -> Value:
    if name == "empty":
        size = get_size(x)
        return size.like(apply_binary("eq", size, 0).node, "bool") if isinstance(size, Series) else False
    if isinstance(x, Series):
        return (get_size(x),) if name == "shape" else get_size(x)
    return (get_size(x), None if x.is_bars else len(x.columns)) if name == "shape" else None


def _get_series_attribute(x: Series, name: str) -> Value:
    has_labels = is_labeled(x)
    methods = series.SERIES_METHODS if has_labels else series.ARRAY_METHODS
    if name in methods:
        return _bind_method(name, methods[name], x)
    if name in ("shape", "size", "empty"):
        return _get_shape_attribute(x, name)
    if not has_labels:
        raise create_unsupported_error(
            f"{describe_type(x)} has no .{name} here; wrap it in pd.Series(values, index=df.index) first"
        )
    match name:
        case "values":
            return series.to_numpy(x)
        case "index":
            return frames.get_index(x)
        case "loc" | "iloc" | "iat":
            return Indexer(x, name != "loc")
    raise create_unsupported_error(
        f"Series.{name} is not supported; use arithmetic, where, clip, shift, rolling, ewm or cumsum"
    )


def _evaluate_formula(frame: Frame, text: Value) -> Value:
    """Evaluate `text` as DataFrame.eval does.

    Only arithmetic is supported, because its logical operators have another precedence.
    """

    def evaluate_node(tree: ast.AST | None) -> Value:
        consume_steps(1)
        match tree:
            case ast.Name(id=name):
                return frames.get_column(frame, name)
            case ast.Constant(value=int() | float() as constant):
                return constant
            case ast.UnaryOp(op=ast.USub()):
                return negate(evaluate_node(tree.operand))
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow()):
                return apply_binary(SYMBOLS[type(tree.op)], evaluate_node(tree.left), evaluate_node(tree.right))
        raise create_unsupported_error("eval takes arithmetic on columns only; write it with df['name']")

    return evaluate_node(ast.parse(text.strip(), mode="eval").body if isinstance(text, str) else None)


def _get_matrix_attribute(matrix: Stack, name: str) -> Value:
    if name == "T":
        return Stack(matrix.parts, 1 - matrix.axis)
    if name in ("sum", "mean", "min", "max", "std", "var", "prod", "any", "all"):
        return Function(name, partial(numpy_functions.NUMPY_FUNCTIONS[name], matrix))
    raise create_unsupported_error(f".{name[:40]} of a matrix is not supported; work on its columns")


def _get_frame_attribute(frame: Frame, name: str) -> Value:
    if name in frames.FRAME_METHODS:
        return _bind_method(name, frames.FRAME_METHODS[name], frame)
    match name:
        case "index":
            return frames.get_index(frame)
        case "loc" | "iloc":
            return Indexer(frame, name == "iloc")
        case "shape" | "empty":
            return _get_shape_attribute(frame, name)
        case "columns":
            return (*frame.columns, *COMPILE_CONTEXT.get().groups) if frame.is_bars else tuple(frame.columns)
        case "iterrows" | "itertuples":
            raise builtins.BarLoopError
        case "values":
            return frames.to_matrix(frame)
        case "eval":
            return Function(name, partial(_evaluate_formula, frame))
        case "T" | "size" | "at" | "iat" | "query" | "skew" | "kurt" | "dot" | "mode":
            raise create_unsupported_error(
                f"DataFrame.{name} is not supported; work on columns, and on rows with axis=1"
            )
    return get_item(frame, name)


def _get_window_attribute(window: Rolling | Ewm | Runs, name: str) -> Value:
    if not isinstance(window, Runs) and window.selection is not None:
        window = replace(window, source=get_item(window.source, window.selection), selection=None)
    methods = (
        windows.ROLLING_METHODS
        if isinstance(window, Rolling)
        else windows.EWM_METHODS
        if isinstance(window, Ewm)
        else windows.RUN_METHODS
    )
    if name not in methods:
        if isinstance(window, Runs) and name in _GROUP_AGGREGATES:
            raise windows.create_group_leak_error(name)
        if isinstance(window.source, Frame) and name in window.source.columns:
            return get_item(window, name)
        raise create_unsupported_error(f".{name} is not supported here; use one of {', '.join(methods)}")
    owner = window.source
    if isinstance(owner, Series) or name == "cumcount":
        return Function(name, partial(methods[name], window))
    if isinstance(window, Runs):
        raise create_unsupported_error("choose a column of the groups first, as in df.groupby(key)['name']")
    return Function(
        name, lambda *given, **named: owner.map(lambda x: methods[name](replace(window, source=x), *given, **named))
    )


def _wrap_mutator(owner: Value, mutate: Method) -> Method:
    def method(value: Value) -> None:
        check_mutable(owner)
        mutate(value)
        check_bounded(owner)

    return method


def _format_template(template: str, *values: Value) -> str:
    if re.search(r"\{[^}]", template):
        raise create_unsupported_error("format takes plain {} only; use an f-string")
    return template.format(*map(builtins.to_text, values))


def _get_constant_attribute(owner: Value, name: str) -> Value:
    match owner, name:
        case list(), "append":
            return Function(name, _wrap_mutator(owner, owner.append))
        case list(), "extend":
            return Function(name, _wrap_mutator(owner, lambda more: owner.extend(list(builtins.iterate(more)))))
        case dict(), "items" | "keys" | "values":
            return Function(name, getattr(owner, name))
        case dict(), "get":
            return Function(
                name, lambda key, default=None: owner.get(key, default) if check_bounded(key) else owner[None]
            )
        case frozenset(), "issubset" | "issuperset" | "difference":
            return Function(name, lambda other: getattr(owner, name)(builtins.create_set(other)))
        case str(), "format":
            return Function(name, partial(_format_template, owner))
        case np.ndarray(), "size" | "shape":
            return getattr(owner, name)
        case np.ndarray(), "copy" | "tolist":
            return Function(name, lambda: getattr(owner, name)())
        case np.ndarray(), "astype":
            return Function(name, lambda dtype: cast_values(owner, parse_dtype(dtype)))
        case np.ndarray(), "sum" | "mean" | "std" | "var" | "min" | "max" | "dot" | "cumsum" | "clip":
            return Function(name, partial(numpy_functions.NUMPY_FUNCTIONS[name], owner))
    type_description = "a number" if isinstance(owner, NUMBER_TYPES) else describe_type(owner)
    raise create_unsupported_error(f"{type_description} has no .{name[:40]} here; call it on a Series")


def get_attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, Series):
        return get_day_statistic(owner, name) or _get_series_attribute(owner, name)
    if isinstance(owner, DayGroups):
        return get_day_groups_attribute(owner, name)
    if isinstance(owner, Group) and name in GROUP_METHODS:
        return Function(name, partial(GROUP_METHODS[name], owner))
    if isinstance(owner, Group):
        raise create_unsupported_error(f"a group has no .{name[:40]} here; use one of {', '.join(GROUP_METHODS)}")
    if isinstance(owner, Rolling | Ewm | Runs):
        return _get_window_attribute(owner, name)
    if isinstance(owner, Function):
        return namespaces.resolve_member(f"{owner.name[:80]}.{name}")
    if isinstance(owner, Frame):
        return _get_frame_attribute(owner, name)
    if isinstance(owner, Stack):
        return _get_matrix_attribute(owner, name)
    if isinstance(owner, Index) and name == "copy":
        return Function(name, lambda: owner)
    if isinstance(owner, Index | Calendar):
        return Calendar()
    return _get_constant_attribute(owner, name)


def set_attribute(owner: Value, name: str, value: Value) -> None:
    check_mutable(owner if not isinstance(owner, Series) or name != "name" else None)
    if isinstance(owner, Series) and name == "name" and isinstance(value, str | int | None):
        owner.name = value
    elif isinstance(owner, Series) and name == "index" and is_labeled(owner) and value == Index():
        if owner.rows is not None or owner.extent:
            raise create_filter_error("setting the index")
        owner.form = Form.SERIES
    elif isinstance(owner, Frame) and name == "columns":
        columns, labels = frames.get_selected_columns(owner), list(builtins.iterate(value))
        if not check_bounded(labels) or len(set(labels)) != len(columns):
            raise create_unsupported_error("give each column a name of its own")
        owner.columns = dict(zip(labels, columns, strict=True))
    else:
        raise create_unsupported_error(
            f"setting .{name[:40]} is not supported; write df['name'] = values, or bind a new variable"
        )


def call_function(function: Value, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    if isinstance(function, Calendar):
        return function
    method = to_callable(function)
    for argument in (*arguments, *keywords.values()):
        if isinstance(argument, list | tuple | dict):
            check_bounded(argument)
    try:
        return method(*arguments, **keywords)
    except TypeError as error:
        raise _create_argument_error(function.name, str(error)) from None


def _create_argument_error(name: str, message: str) -> FactorCompileError:
    if keyword := re.search(r"unexpected keyword argument '(\w+)'", message):
        return create_unsupported_error(f"the argument {keyword[1][:40]} of {name} is not supported; leave it out")
    return create_unsupported_error(
        f"{name} does not take these arguments here; pass the usual ones, and options by name"
    )
