"""Elementwise arithmetic, logic and selection, with pandas' rules for dtypes, missing values and alignment."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import apply_op, is_flag
from alphalode_factors.ir.context import COMPILE_CONTEXT
from alphalode_factors.ir.graph import Node
from alphalode_factors.ir.limits import create_limit_error, create_unsupported_error
from alphalode_factors.parsers.pandas.groups import compare_group
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    OBJECT_DTYPES,
    Calendar,
    Dtype,
    Form,
    Frame,
    Function,
    Group,
    Length,
    LengthCheck,
    Series,
    Value,
    align_values,
    check_bounded,
    check_item_count,
    create_length_leak_error,
    is_all_numeric,
    is_constant,
    is_labeled,
    parse_float,
    to_series,
)

RELATIONS = ("lt", "le", "gt", "ge", "eq", "ne")
_PYTHON_OPERATORS = {
    name: getattr(operator, f"__{name}__") for name in (*RELATIONS, "add", "sub", "mul", "pow", "mod")
} | {
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_SHIFTED_MASK_MESSAGE = "a shifted or gapped mask is no longer boolean in pandas; use .shift(n, fill_value=False)"


def map_over_columns(function: Callable[..., Value], *values: Value) -> Frame:
    """Apply `function` to each column of the frames in `values`."""
    frames = [operand for operand in values if isinstance(operand, Frame)]
    if any(list(operand.columns) != list(frames[0].columns) for operand in frames):
        raise create_unsupported_error("frames with different columns are combined; work on their columns one by one")
    if not all(isinstance(operand, (Frame, *NUMBER_TYPES)) or operand is None for operand in values):
        raise create_unsupported_error(
            "pandas aligns a Series with a frame's columns; use .mul(series, axis=0) or its kin"
        )
    return Frame(
        {
            label: function(*(operand.columns[label] if isinstance(operand, Frame) else operand for operand in values))
            for label in frames[0].columns
        },
        frames[0].is_bars,
        is_mapped=True,
    )


def _apply_to_constants(name: str, left: Value, right: Value) -> Value:
    if type(left) is int and type(right) is int and name == "pow" and abs(left) > 1 and right > 64:
        raise create_limit_error("a whole number needs more than 64 bits; write it as a float")
    if not (isinstance(left, NUMBER_TYPES) and isinstance(right, NUMBER_TYPES)):
        is_constant_only = check_bounded(left) & check_bounded(right)
        is_sequence_operation = name in ("add", "mul") and not (
            isinstance(left, np.ndarray) or isinstance(right, np.ndarray)
        )
        if not (is_constant_only or is_sequence_operation) or (isinstance(left, str) and name == "mod"):
            raise create_unsupported_error("this operator does not apply to these values; use it on Series or numbers")
        if is_sequence_operation and name == "mul":
            check_item_count(
                math.prod(
                    int(operand) if isinstance(operand, NUMBER_TYPES) else len(operand) for operand in (left, right)
                )
            )
        elif isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
            is_all_numeric(left, right)
    result = _PYTHON_OPERATORS[name](left, right)
    check_bounded(result)
    return result


def _apply_to_length(name: str, left: Value, right: Value) -> Value:
    if isinstance(left, Length) and type(right) is int and name in ("add", "sub"):
        return Length(left.offset + (right if name == "add" else -right))
    if name == "mul" and right == Length() and isinstance(left, list) and len(left) == 1:
        raise create_unsupported_error("a list with one item a bar is not supported; use np.full(len(df), value)")
    if (
        isinstance(left, Length)
        and type(right) is int
        and right + (name in ("le", "eq", "ne", "gt")) - left.offset <= 1
    ):
        return _PYTHON_OPERATORS[name](1 + left.offset, right) if name in RELATIONS else to_series(left)  # len(df) >= 1
    if isinstance(left, Length) and type(right) is int and name in ("lt", "le"):
        return LengthCheck(right - left.offset - (name == "lt"))
    if isinstance(left, Length) and isinstance(right, Length) and name in RELATIONS:
        return _PYTHON_OPERATORS[name](left.offset, right.offset)
    raise create_length_leak_error()


def _apply_logical(name: str, left: Series, right: Series) -> tuple[Node, Dtype]:
    if any(
        operand.dtype in ("float", "mixed") or (operand.dtype == "int" and not is_flag(operand.node))
        for operand in (left, right)
    ):
        raise create_unsupported_error(
            "& | ^ need conditions on both sides; compare first, in brackets: (a > 0) & (b > 0)"
        )
    if is_labeled(right) and not is_labeled(left):  # pandas dispatches to the Series
        left, right = right, left
    a, b = (to_mask(operand) for operand in (left, right))
    result = apply_op("ne" if name == "xor" else name, a, b)
    if left.dtype == "object" and name != "and":  # pandas gives False wherever the left side is missing
        result = apply_op("and", composites.build_is_present(left.node), result)
    return result, "int" if left.dtype == right.dtype == "int" else "bool"


def to_mask(x: Series) -> Node:
    """Return `x` as a condition in which a missing value is false."""
    if x.dtype == "object":
        return apply_op("eq", x.node, 1)
    return composites.to_predicate(x.node)


def _normalize_zeros(x: Series) -> Node:
    """Return `x` with -0 replaced by 0 if its dtype is an integer, which has no negative zero."""
    return apply_op("add", x.node, 0) if x.dtype == "int" and x.node.op in ("neg", "mul") else x.node


def apply_binary(name: str, left: Value, right: Value) -> Value:
    if isinstance(left, Group) or isinstance(right, Group):
        return compare_group(name, left, right)
    if not (isinstance(left, Series) or isinstance(right, Series)):
        if isinstance(left, Frame) or isinstance(right, Frame):
            return map_over_columns(lambda a, b: apply_binary(name, a, b), left, right)
        if isinstance(left, Length) or isinstance(right, Length):
            return _apply_to_length(name, left, right)
        if isinstance(left, Calendar) or isinstance(right, Calendar):
            return Calendar()
        return _apply_to_constants(name, left, right)
    if isinstance(left, Frame) or isinstance(right, Frame):
        return map_over_columns(apply_binary, left, right)
    logical = name in ("and", "or", "xor")
    (a, b), shape = align_values((left, right), outer=not logical and name not in RELATIONS)
    if name in RELATIONS:
        return shape.like(apply_op(name, a.node, b.node), "bool")
    if logical:
        return shape.like(*_apply_logical(name, a, b))
    if a.dtype == b.dtype == "bool":
        if name not in ("add", "mul") or (name == "add" and shape.form is Form.SCALAR):
            raise create_unsupported_error(
                "arithmetic between two conditions is logic in numpy; convert each with .astype(float)"
            )
        return shape.like(apply_op("or" if name == "add" else "and", to_mask(a), to_mask(b)), "bool")
    dtype: Dtype = "int" if name != "div" and {a.dtype, b.dtype} <= {"int", "bool"} else "float"
    dtype = "mixed" if {a.dtype, b.dtype} & OBJECT_DTYPES else dtype
    if name == "floordiv":
        if not composites.get_constant_value(b.node):
            raise create_unsupported_error("// needs a constant divisor other than 0; use np.floor(a / b)")
        return shape.like(
            apply_op("rint", apply_op("div", apply_op("sub", a.node, apply_op("mod", a.node, b.node)), b.node)), dtype
        )
    if name == "mod" and dtype == "int" and not composites.get_constant_value(b.node):
        raise create_unsupported_error(
            "% of whole numbers needs a constant divisor other than 0; convert with .astype(float)"
        )
    return shape.like(apply_op(name, a.node, _normalize_zeros(b) if name == "div" else b.node), dtype)


def negate(x: Value) -> Value:
    if isinstance(x, Frame):
        return x.map(negate)
    if is_constant(x):
        return -x
    series = to_series(x)
    if series.dtype == "bool":  # pandas inverts, which is never what the author of -(a > b) meant
        return invert(series)
    return series.like(apply_op("neg", series.node), "mixed" if series.dtype == "object" else series.dtype)


def invert(x: Value) -> Value:
    if isinstance(x, Frame):
        return x.map(invert)
    if is_constant(x):
        return ~x if not isinstance(x, bool) else -1 - x
    series = to_series(x)
    if series.form is Form.SCALAR:
        raise create_unsupported_error("~ and - of one truth value depend on its type; write `not x` or -float(x)")
    if series.dtype != "bool":
        raise create_unsupported_error(
            _SHIFTED_MASK_MESSAGE if series.dtype == "object" else "~ needs a condition; write x == 0"
        )
    return series.like(apply_op("not", to_mask(series)), "bool")


def _truncate(x: Node) -> Node:
    return apply_op("mul", apply_op("sign", x), apply_op("floor", apply_op("abs", x)))


def _create_operator_builder(name: str) -> Callable[..., Node]:
    return lambda *inputs: apply_op(name, *inputs)


def _build_hyperbolic(x: Node, combine: str) -> Node:
    return apply_op("div", apply_op(combine, apply_op("exp", x), apply_op("exp", apply_op("neg", x))), 2)


def _arcsin(x: Node) -> Node:
    return apply_op(
        "arctan", apply_op("div", x, apply_op("sqrt", apply_op("mul", apply_op("sub", 1, x), apply_op("add", 1, x))))
    )


def _arctan2(y: Node, x: Node) -> Node:
    is_y_negative, is_x_negative = (
        apply_op("lt", apply_op("add", operand, apply_op("div", 1, operand)), 0) for operand in (y, x)
    )  # true of -0 too
    has_equal_magnitudes = apply_op("eq", apply_op("abs", y), apply_op("abs", x))  # covers 0 / 0, inf / inf
    slope = apply_op(
        "where", has_equal_magnitudes, apply_op("mul", apply_op("sign", y), apply_op("sign", x)), apply_op("div", y, x)
    )
    return apply_op(
        "add",
        apply_op("arctan", slope),
        apply_op("where", is_x_negative, apply_op("where", is_y_negative, -math.pi, math.pi), 0),
    )


def _hypot(x: Node, y: Node) -> Node:
    length = apply_op("sqrt", apply_op("add", apply_op("pow", x, 2), apply_op("pow", y, 2)))
    return apply_op("where", apply_op("or", apply_op("isinf", x), apply_op("isinf", y)), math.inf, length)


# numpy's functions by name. The number of inputs is numpy's own.
UFUNCS: dict[str, Callable[..., Node]] = {
    **{
        name: _create_operator_builder(name)
        for name in ("abs", "sign", "sqrt", "log", "log1p", "exp", "expm1", "tanh", "arctan")
    },
    **{name: _create_operator_builder(name) for name in ("arcsinh", "sin", "cos", "floor", "rint", "isnan", "isinf")},
    **{name: _create_operator_builder(name) for name in ("maximum", "minimum", "fmax", "fmin")},
    "absolute": _create_operator_builder("abs"),
    "fabs": _create_operator_builder("abs"),
    "log10": lambda x: apply_op("div", apply_op("log", x), math.log(10)),
    "log2": lambda x: apply_op("div", apply_op("log", x), math.log(2)),
    "exp2": lambda x: apply_op("pow", 2, x),
    "square": lambda x: apply_op("pow", x, 2),
    "cbrt": lambda x: apply_op("mul", apply_op("sign", x), apply_op("pow", apply_op("abs", x), 1 / 3)),
    "ceil": lambda x: apply_op("neg", apply_op("floor", apply_op("neg", x))),
    "trunc": _truncate,
    "tan": lambda x: apply_op("div", apply_op("sin", x), apply_op("cos", x)),
    "sinh": lambda x: _build_hyperbolic(x, "sub"),
    "cosh": lambda x: _build_hyperbolic(x, "add"),
    "arcsin": _arcsin,
    "arccos": lambda x: apply_op("sub", math.pi / 2, _arcsin(x)),
    "arctanh": lambda x: apply_op(
        "div", apply_op("sub", apply_op("log1p", x), apply_op("log1p", apply_op("neg", x))), 2
    ),
    "arctan2": _arctan2,
    "degrees": lambda x: apply_op("mul", x, 180 / math.pi),
    "radians": lambda x: apply_op("mul", x, math.pi / 180),
    "hypot": _hypot,
    "isfinite": composites.build_is_finite,
    "logical_and": lambda x, y: apply_op("and", composites.to_predicate(x), composites.to_predicate(y)),
    "logical_or": lambda x, y: apply_op("or", composites.to_predicate(x), composites.to_predicate(y)),
    "logical_xor": lambda x, y: apply_op("ne", composites.to_predicate(x), composites.to_predicate(y)),
    "logical_not": lambda x: apply_op("not", composites.to_predicate(x)),
}
_KEEP_DTYPE = frozenset({"abs", "absolute", "sign", "maximum", "minimum", "fmax", "fmin", "square", "floor", "ceil"})


def get_common_dtype(*operands: Series) -> Dtype:
    """Return the dtype to which numpy promotes the arguments."""
    dtypes = {operand.dtype for operand in operands}
    if dtypes & OBJECT_DTYPES:
        return "object" if dtypes <= {"object", "bool"} else "mixed"
    return "float" if "float" in dtypes else "int" if "int" in dtypes else "bool"


def get_row_dtype(name: str, operands: list[Series]) -> Dtype:
    """Return the dtype of the row statistic `name` of `operands`."""
    common = get_common_dtype(*operands)
    if name in ("any", "all"):
        return "bool"
    if name == "count" or (name in ("sum", "prod") and common in ("bool", "int")):
        return "int"
    return common if name in ("min", "max") else "float"


def check_numeric(operands: list[Series]) -> None:
    if any(operand.dtype in OBJECT_DTYPES for operand in operands):
        raise create_unsupported_error(
            "pandas holds a mask with gaps or numbers in it as objects; convert it with .astype(float)"
        )


def apply_ufunc(name: str, *values: Value) -> Value:
    if len(values) != getattr(np, name).nin:
        raise create_unsupported_error(f"np.{name} takes {getattr(np, name).nin} input(s); nest the calls for more")
    if any(isinstance(operand, Frame) for operand in values):
        return map_over_columns(lambda *columns: apply_ufunc(name, *columns), *values)
    if is_all_numeric(*values):
        return getattr(np, name)(*values)
    operands, shape = align_values(values, outer=True)
    if name not in ("abs", "absolute", "isnan"):
        check_numeric(operands)
    result = UFUNCS[name](*(_normalize_zeros(operand) if name == "arctan2" else operand.node for operand in operands))
    if result.op in composites.PREDICATES:
        return shape.like(result, "bool")
    dtype = get_common_dtype(*operands)
    if dtype == "bool" and (name not in _KEEP_DTYPE or name == "square"):
        raise create_unsupported_error(
            f"np.{name} of a condition is computed in half precision; convert it with .astype(float)"
        )
    return shape.like(result, dtype if name in _KEEP_DTYPE else "float")


def choose_values(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Implement np.where: operands align by position, and a missing `condition` is true."""
    if is_all_numeric(condition, if_true, if_false):
        return np.asarray(np.where(condition, if_true, if_false))[()]
    (test, a, b), shape = align_values(tuple(to_positional(operand) for operand in (condition, if_true, if_false)))
    return shape.like(apply_op("where", composites.to_predicate(test.node), a.node, b.node), get_common_dtype(a, b))


def to_positional(x: Value) -> Value:
    """Return `x` without its index labels."""
    if not isinstance(x, Series) or x.form is Form.SCALAR:
        return x
    if x.extent:
        return Series(x.node, x.dtype, x.form, x.rows, replace(x.extent, labels=None))
    return Series(x.node, x.dtype, Form.ARRAY, x.rows)


def get_stored_dtype(old: Series, new: Series) -> Dtype:
    """Return the dtype after pandas stores `new` values in `old`. Booleans mixed with numbers give object."""
    if old.dtype == "int" and new.dtype == "float" and (composites.get_constant_value(new.node) or 0.0).is_integer():
        return "int" if new.node.op == "const" else "float"  # 1.0 casts losslessly
    boolean_flags = [operand.dtype in ("bool", "object") for operand in (old, new)]
    if not any(boolean_flags) or old.dtype == new.dtype or "mixed" in (old.dtype, new.dtype):
        return get_common_dtype(old, new)
    numbers = [operand.node for operand, is_boolean in zip((old, new), boolean_flags, strict=True) if not is_boolean]
    return "object" if all(operand is composites.NAN or is_flag(operand) for operand in numbers) else "mixed"


def round_values(x: Value, decimals: Value = 0) -> Value:
    if is_constant(x):
        return np.round(x, max(-300, min(decimals, 300)))
    series, scale = to_series(x), 10.0 ** abs(parse_float(decimals, "decimals"))
    if decimals >= 0 and series.dtype in ("bool", "int"):
        return series.copy()
    if not decimals:
        return series.like(apply_op("rint", series.node), series.dtype)
    scale_op, unscale_op = ("mul", "div") if decimals > 0 else ("div", "mul")
    return series.like(
        apply_op(unscale_op, apply_op("rint", apply_op(scale_op, series.node, scale)), scale), series.dtype
    )


_DTYPES: dict[str, Dtype] = {
    **dict.fromkeys(("float", "float64", "double", "f8"), "float"),
    **dict.fromkeys(("int", "int64", "int_"), "int"),
    **dict.fromkeys(("bool", "bool_"), "bool"),
}


def parse_dtype(spelling: Value) -> Dtype:
    name = spelling.name.removeprefix("numpy.") if isinstance(spelling, Function) else spelling
    if not isinstance(name, str) or name not in _DTYPES:
        raise create_unsupported_error("this dtype rounds, overflows or has gaps of its own; use float, int or bool")
    return _DTYPES[name]


def cast_values(x: Value, dtype: Dtype) -> Any:
    if isinstance(x, Frame):
        return x.map(lambda column: cast_values(column, dtype))
    if isinstance(x, np.ndarray):
        return x.astype(dtype)
    if isinstance(x, (*NUMBER_TYPES, str)):
        return {"float": float, "int": int, "bool": bool}[dtype](x)
    series = to_series(x)
    if dtype == "bool":
        return series.like(composites.to_predicate(series.node), dtype)
    COMPILE_CONTEXT.get().may_raise |= dtype == "int" and series.dtype not in ("int", "bool")
    if dtype == "int" and series.dtype in ("float", "mixed") and not is_flag(series.node) and series.node.op != "sign":
        return series.like(_truncate(series.node), dtype)
    return series.like(series.node, dtype)
