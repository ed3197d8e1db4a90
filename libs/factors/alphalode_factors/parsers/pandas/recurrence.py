"""Converts linear loop-carried state into the `recur` operator."""

import math
from typing import NamedTuple

from alphalode_factors.ir.composites import (
    BAR_NUMBER,
    NAN,
    ONE,
    ZERO,
    apply_op,
    build_is_finite,
    shift,
    substitute_nodes,
)
from alphalode_factors.ir.context import walk_metered
from alphalode_factors.ir.graph import Node, create_constant
from alphalode_factors.ir.limits import FactorCompileError, create_unsupported_error


class LoopState(NamedTuple):
    before: Node  # a placeholder for its value one bar earlier
    after: Node  # its value at the end of the loop's body
    initial: Node  # what `before` is on the loop's first bar


class _LinearForm(NamedTuple):
    """slope * state + intercept. `reads_state` is 1 on the bars where a missing state gives a missing result."""

    slope: Node
    intercept: Node
    reads_state: Node


def _create_nonlinear_error() -> FactorCompileError:
    return create_unsupported_error(
        "a loop over bars is supported only if each state is a multiple of its last value plus a term, with an "
        "optional floor; use rolling, ewm, cumsum, ffill or np.where"
    )


def _combine_terms(name: str, a: Node, b: Node) -> Node:
    return a if b is ZERO else b if a is ZERO and name == "add" else apply_op(name, a, b)


def _extract_linear_form(root: Node, state: Node) -> _LinearForm:
    forms = {state: _LinearForm(ONE, ZERO, ONE)}
    for node in walk_metered([root]):
        depends_on_state = [operand in forms for operand in node.inputs]
        if not any(depends_on_state):
            continue
        *_, a, b = (forms.get(operand) or _LinearForm(ZERO, operand, ZERO) for operand in (ZERO, *node.inputs))
        if node.op in ("add", "sub", "neg"):
            name = "add" if node.op == "add" else "sub"
            reads_state = (
                ONE if ONE in (a.reads_state, b.reads_state) else apply_op("maximum", a.reads_state, b.reads_state)
            )
            forms[node] = _LinearForm(
                _combine_terms(name, a.slope, b.slope), _combine_terms(name, a.intercept, b.intercept), reads_state
            )
        elif node.op in ("mul", "div") and (not depends_on_state[1] or (node.op == "mul" and not depends_on_state[0])):
            form, coefficient = (a, b.intercept) if depends_on_state[0] else (b, a.intercept)
            forms[node] = _LinearForm(
                apply_op(node.op, form.slope, coefficient),
                apply_op(node.op, form.intercept, coefficient),
                form.reads_state,
            )
        elif node.op == "where" and not depends_on_state[0]:
            forms[node] = _LinearForm(
                *(apply_op("where", node.inputs[0], if_true, if_false) for if_true, if_false in zip(a, b, strict=True))
            )
        else:
            raise _create_nonlinear_error()
    return forms[root]


def _split_floor(after: Node) -> tuple[Node, Node, bool]:
    """Return (operand, constant floor, whether a missing operand gives the floor) of `after`, such as max(0, x)."""
    if after.op == "maximum" and any(operand.op == "const" for operand in after.inputs):
        value, floor = sorted(after.inputs, key=lambda operand: operand.op == "const")
        return value, floor, False
    if after.op == "where" and after.inputs[0].op == "lt" and after.inputs[0].inputs == after.inputs[:0:-1]:
        _, larger, smaller = after.inputs
        if "const" in (larger.op, smaller.op):
            return (larger, smaller, True) if smaller.op == "const" else (smaller, larger, False)
    return after, create_constant(-math.inf), False


def _solve_state(state: LoopState, start: int) -> Node:
    """Return the value of `state` at the end of each bar from `start` on."""
    if state.before not in walk_metered([state.after]):
        return state.after
    value, floor, floors_missing = _split_floor(state.after)
    form, is_after_start = _extract_linear_form(value, state.before), apply_op("gt", BAR_NUMBER, start + 1)
    slope = apply_op("where", is_after_start, form.slope, 0)
    intercept = apply_op(
        "where", is_after_start, form.intercept, substitute_nodes(value, {state.before: state.initial})
    )
    is_finite = apply_op("and", build_is_finite(slope), build_is_finite(intercept))
    result = apply_op(
        "recur",
        apply_op("where", is_finite, slope, 0),
        apply_op("where", is_finite, intercept, floor if floors_missing else 0),
        floor,
    )
    if floors_missing:
        return result
    # A loop keeps a missing state until a branch that does not read it.
    is_state_missing = apply_op(
        "recur", apply_op("where", is_after_start, form.reads_state, 0), apply_op("not", is_finite), -math.inf
    )
    return apply_op("where", apply_op("gt", is_state_missing, 0), NAN, result)


def solve_recurrences(states: list[LoopState], outputs: list[Node], start: int) -> list[Node]:
    """Return `outputs` with the placeholders of `states` replaced. Dependencies between states must be acyclic."""
    by_placeholder = {state.before: state for state in states}
    solved: dict[Node, Node] = {}

    def resolve_placeholders(root: Node, resolution_stack: tuple[Node, ...]) -> Node:
        for node in walk_metered([root]):
            if node in by_placeholder and node not in solved and node not in resolution_stack[-1:]:
                if node in resolution_stack:
                    raise _create_nonlinear_error()
                state = by_placeholder[node]
                values = _solve_state(
                    state._replace(after=resolve_placeholders(state.after, (*resolution_stack, node))), start
                )
                solved[node] = apply_op("where", apply_op("gt", BAR_NUMBER, start + 1), shift(values, 1), state.initial)
        return substitute_nodes(root, solved)

    return [resolve_placeholders(output, ()) for output in outputs]
