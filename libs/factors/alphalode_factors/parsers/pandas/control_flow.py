"""Python's semantics of truth testing, bar-dependent branches, argument binding and augmented assignment."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from alphalode_factors.analysis.nullability import compute_warm_up
from alphalode_factors.ir.composites import NAN, apply_op, to_predicate
from alphalode_factors.ir.context import COMPILE_CONTEXT
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.parsers.pandas.elementwise import get_common_dtype
from alphalode_factors.parsers.pandas.mutation import check_mutable, enter_conditional_branch, overwrite_value
from alphalode_factors.parsers.pandas.values import (
    NUMBER_TYPES,
    Form,
    Frame,
    Function,
    LengthCheck,
    Series,
    Value,
    align_values,
    create_length_leak_error,
    to_series,
)

PATH_DEPENDENT = object()  # marks a name whose value depends on a bar-dependent branch or loop


def is_bar_dependent(test: Value) -> bool:
    return isinstance(test, Series) and test.form is Form.SCALAR


def to_constant_bool(test: Value) -> bool:
    if test is None or isinstance(test, (*NUMBER_TYPES, str, list, tuple, dict, frozenset, np.ndarray, Function)):
        return bool(test)
    if not isinstance(test, Frame):
        to_series(test)
    raise create_unsupported_error("if, and, or and not cannot test a Series; use np.where, .where(), & | and ~")


def require_defined(value: Value, name: str) -> Value:
    if value is PATH_DEPENDENT:
        raise create_unsupported_error(f"{name} has no one value here, as it varies by bar; compute it as a Series")
    return value


def merge_values(test: Series, if_true: Value, if_false: Value) -> Value:
    (a, b), shape = align_values((if_true, if_false))
    if a.form is not b.form or a.form is not Form.SCALAR:
        raise create_unsupported_error("a test that varies by bar chooses between two numbers only; use np.where")
    if {a.dtype, b.dtype} == {"bool"}:
        return shape.like(to_predicate(apply_op("where", to_predicate(test.node), a.node, b.node)), "bool")
    return shape.like(apply_op("where", to_predicate(test.node), a.node, b.node), get_common_dtype(a, b))


def merge_names(test: Series, if_true: dict[str, Value], if_false: dict[str, Value]) -> dict[str, Value]:
    merged = {}
    for name in if_true | if_false:
        a, b = if_true.get(name, PATH_DEPENDENT), if_false.get(name, PATH_DEPENDENT)
        are_scalars = all(isinstance(value, NUMBER_TYPES) or is_bar_dependent(value) for value in (a, b))
        merged[name] = a if a is b else merge_values(test, a, b) if are_scalars else PATH_DEPENDENT
    return merged


def select_branch(test: Value, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
    if not is_bar_dependent(test):
        return if_true() if to_constant_bool(test) else if_false()
    with enter_conditional_branch():
        return merge_values(test, if_true(), if_false())


def combine_length_checks(test: LengthCheck, other: Value) -> Value:
    """Return the value of `test or other`, where `test` is `len(df) < n`."""
    return (
        LengthCheck(max(test.bars, other.bars)) if isinstance(other, LengthCheck) else to_constant_bool(other) or test
    )


def check_length_guard(test: LengthCheck, when_short: Value, otherwise: Value) -> None:
    """Raise a leak error unless the length check `test` affects only warm-up bars.

    `when_short` is True if its branch raises.
    """
    is_missing_when_short = when_short is True or (isinstance(when_short, Series) and when_short.node is NAN)
    if not (is_missing_when_short and isinstance(otherwise, Series) and compute_warm_up(otherwise.node) >= test.bars):
        raise create_length_leak_error()


@contextmanager
def require_no_exception(tree: ast.Try) -> Iterator[None]:
    """Refuse the `try` statement `tree` if some data could make its body raise."""
    context = COMPILE_CONTEXT.get()
    previous_may_raise, context.may_raise = context.may_raise, False
    yield
    if context.may_raise or context.guarded_values or any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        raise create_unsupported_error("what this `try` catches depends on the data; remove it and test with np.where")
    context.may_raise = previous_may_raise


def update_in_place(old: Value, new: Value) -> Value:
    """Return the result of the augmented assignment `old op= y`, where `new` is `old op y`."""
    if isinstance(old, Series) and old.form is not Form.SCALAR:
        if new.rows is not old.rows or (old.form is Form.ARRAY and old.dtype != "float" and new.dtype != old.dtype):
            raise create_unsupported_error("this result does not fit the left side; write a = a + b")
        overwrite_value(old, new, in_memory=False)
    elif isinstance(old, list | np.ndarray | Frame):
        check_mutable(old)
        if isinstance(old, Frame):
            old.columns = new.columns
        elif isinstance(old, list) and isinstance(new, list):
            old[:] = new
        elif isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
            np.copyto(old, new)
        else:
            raise create_unsupported_error("this result does not fit the left side; write a = a + b")
    else:
        return new
    return old


def create_argument_binder(
    parameters: ast.arguments, evaluate: Callable[[ast.expr], Value]
) -> Callable[[tuple[Value, ...], dict[str, Value]], dict[str, Value]]:
    positional = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    names = positional + [parameter.arg for parameter in parameters.kwonlyargs]
    default_trees = [None] * (len(positional) - len(parameters.defaults)) + [
        *parameters.defaults,
        *parameters.kw_defaults,
    ]
    defaults = {name: evaluate(tree) for name, tree in zip(names, default_trees, strict=True) if tree}

    def bind(arguments: tuple[Value, ...], keywords: dict[str, Value]) -> dict[str, Value]:
        bound = dict(zip(positional, arguments, strict=False))
        extra_arguments, extra_keywords = (
            arguments[len(positional) :],
            {k: v for k, v in keywords.items() if k not in names},
        )
        if (
            (extra_arguments and not parameters.vararg)
            or (extra_keywords and not parameters.kwarg)
            or bound.keys() & keywords.keys()
        ):
            raise create_unsupported_error("the call has arguments that the function does not take; match its def")
        bound = defaults | bound | {name: value for name, value in keywords.items() if name in names}
        if missing := [name for name in names if name not in bound]:
            raise create_unsupported_error(f"the argument {missing[0]} is not given; pass it, or give it a default")
        variadic = ((parameters.vararg, extra_arguments), (parameters.kwarg, extra_keywords))
        return bound | {parameter.arg: value for parameter, value in variadic if parameter}

    return bind


def find_look_ahead_line(loop: ast.For) -> int:
    """Return the line at which `loop` indexes a bar after the current one, or 0."""

    def get_forward_offset(index: ast.expr | None) -> int:
        match index, loop.target:
            case ast.BinOp(ast.Name(id=name), ast.Add(), ast.Constant(value=int() as offset)), ast.Name(id=counter):
                return offset if name == counter else 0
        return 0

    for node in ast.walk(loop):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            index = node.slice
            if get_forward_offset(index.upper) > 1 if isinstance(index, ast.Slice) else get_forward_offset(index) > 0:
                return node.lineno
    return 0
