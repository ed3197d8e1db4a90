"""In-place mutation, and checks that reject mutations that a single interpretation pass cannot represent."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from alphalode_factors.ir.context import COMPILE_CONTEXT, consume_steps
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.parsers.pandas.values import Form, Series, Value


@contextmanager
def enter_conditional_branch(*extra_values: Value) -> Iterator[None]:
    """Enter code that runs on some bars only, or once per bar. It may mutate only objects that it creates."""
    context = COMPILE_CONTEXT.get()
    previous_values, context.may_raise = context.guarded_values, True
    context.guarded_values = [*extra_values, *(value for scope in context.scopes for value in scope.values())]
    consume_steps(len(context.guarded_values) // 8)
    try:
        yield
    finally:  # a rejected function may be interpreted again per window length
        context.guarded_values = previous_values


def check_mutable(target: Value) -> None:
    pending = list(COMPILE_CONTEXT.get().guarded_values)
    while pending:
        consume_steps(1)
        value = pending.pop()
        if value is target or (
            isinstance(value, np.ndarray) and isinstance(target, np.ndarray) and np.may_share_memory(value, target)
        ):
            raise create_unsupported_error(
                "state is changed bar by bar; return a new value, or use cumsum, ewm or np.where"
            )
        if isinstance(value, list | tuple | dict):
            pending.extend(value.values() if isinstance(value, dict) else value)
    if isinstance(target, Series) and (target.read_only or target.form is Form.WINDOW):
        raise create_unsupported_error(
            "this array shares its memory with other values; take a .copy() before changing it"
        )


def overwrite_value(target: Series, new: Series, *, in_memory: bool = True) -> None:
    check_mutable(target)
    if in_memory and target.form is not Form.ARRAY and target.node in COMPILE_CONTEXT.get().viewed_nodes:
        raise create_unsupported_error(
            "an array taken with .values would see this change; use .where(), which makes a new Series"
        )
    target.node, target.dtype, target.rows = new.node, new.dtype, new.rows


def check_not_nested() -> None:
    if COMPILE_CONTEXT.get().guarded_values:
        raise create_unsupported_error(
            "apply on a whole series runs inside code for one bar; compute that series beforehand"
        )
