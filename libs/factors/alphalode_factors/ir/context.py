"""The compile context, which holds the available columns and the resource counters, and argument validation."""

import ast
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from alphalode_factors.ir.fields import BENCHMARK_CLOSE
from alphalode_factors.ir.graph import Node, walk_graph
from alphalode_factors.ir.limits import (
    FactorCompileError,
    Limits,
    create_leak_error,
    create_limit_error,
    create_unsupported_error,
)


@dataclass(slots=True)
class CompileContext:
    columns: Mapping[str, Node]  # fields and primitives
    groups: Mapping[str, Node]
    limits: Limits
    strict: bool = False  # refuse the ambiguous forms that stored factors may contain
    statements: Mapping[str, str] = field(default_factory=dict)  # statement fields, each with its accumulation
    step_count: int = 0
    depth: int = 0
    viewed_nodes: set[Node] = field(default_factory=set)  # values whose memory a numpy array shares
    scopes: list[dict[str, Any]] = field(default_factory=list)
    guarded_values: list[Any] = field(default_factory=list)  # created outside the current conditional branch
    day_groups: list[Node | None] = field(default_factory=list)  # the group key of the current `transform`
    may_raise: bool = False  # the parsed code raises in pandas on some data

    def consume_steps(self, step_count: int) -> None:
        self.step_count += step_count
        if self.step_count > self.limits.steps:
            raise create_limit_error(f"it takes over {self.limits.steps} steps to read; use fewer or shorter loops")

    def enter_level(self) -> None:
        self.consume_steps(1)
        self.depth += 1
        if self.depth > self.limits.nesting:
            raise create_limit_error(
                f"nesting or recursion deeper than {self.limits.nesting}; name the steps one by one"
            )


COMPILE_CONTEXT: ContextVar[CompileContext] = ContextVar("reading")


def consume_steps(step_count: int) -> None:
    if context := COMPILE_CONTEXT.get(None):
        context.consume_steps(step_count)


def walk_metered(roots: Iterable[Node]) -> list[Node]:
    """Return `walk_graph(roots)`, and charge its cost to the current compile context, if there is one."""
    nodes = walk_graph(roots)
    consume_steps(len(nodes) // 4)
    return nodes


def parse_source(code: str, mode: str = "exec") -> ast.AST:
    try:
        return ast.parse(code, "<factor>", mode)
    except SyntaxError as error:
        if "too many" in error.msg:
            raise FactorCompileError("limit", f"{error.msg}; name the steps one by one", error.lineno or 1) from None
        problem = "the brackets do not pair up" if mode == "eval" and "does not match" in error.msg else error.msg
        raise FactorCompileError("syntax", f"{problem}; correct the line", error.lineno or 1) from None
    except ValueError as error:
        raise FactorCompileError("syntax", f"{error}; send plain text", 1) from None
    except RecursionError, MemoryError:
        raise FactorCompileError("limit", "nesting too deep to parse; name the steps one by one", 1) from None


def parse_bar_count(value: object, label: str, minimum: int = 1) -> int:
    """Return `value` as a bar count, or refuse it if it is below `minimum` or above the window limit."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise create_unsupported_error(f"{label} must be a constant whole number of bars; write one, such as 20")
    size, max_window = int(value), COMPILE_CONTEXT.get().limits.window
    if size < minimum:
        raise create_unsupported_error(f"{label} is {size}; make it at least {minimum}")
    if size > max_window:
        raise create_limit_error(f"{label} is {size} bars and the limit on a window is {max_window}; shorten it")
    return size


def parse_lag(value: object, label: str) -> int:
    if isinstance(value, int | float | Integral) and int(value) < 0:
        raise create_leak_error(f"{label} by {value} takes a later bar; use a positive number of bars")
    return parse_bar_count(value, f"the period of {label}", 0)


def create_unknown_field_error(name: object, field_names: list[str]) -> FactorCompileError:
    if isinstance(name, str) and name in COMPILE_CONTEXT.get().groups:
        return FactorCompileError(
            "field", f"{name!r} is a group, not a number; neutralize on it, rank within it or compare it with a name"
        )
    if isinstance(name, str) and name.startswith("benchmark_") and BENCHMARK_CLOSE not in COMPILE_CONTEXT.get().columns:
        return FactorCompileError(
            "field", f"there is no field {name[:60]!r}, because the data has no benchmark; use cs_mean of the return"
        )
    display_name = repr(name)[:60] if isinstance(name, str | int | float) else "of this kind"
    suggestions = get_close_matches(display_name.strip("'").lower(), field_names, 3) or field_names[:8]
    return FactorCompileError(
        "field", f"there is no field {display_name}; use {', '.join(suggestions)} or another listed one, or compute it"
    )
