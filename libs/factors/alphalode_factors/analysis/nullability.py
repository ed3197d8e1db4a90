"""Static analysis of missing values, infinities and signs. False means only that there is no proof.

It assumes that stored fields are finite, base fields are never missing, prices are positive, and sums and products do
not overflow.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from alphalode_factors import BASE_FIELDS, PRICES
from alphalode_factors.ir.composites import NAN, PREDICATES, apply_op, build_is_finite, get_constant_value, to_int
from alphalode_factors.ir.context import walk_metered
from alphalode_factors.ir.graph import Node
from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.ir.primitives import PRIMITIVE_NAMES, PRIMITIVES
from alphalode_factors.ir.traits import Finiteness, Nullability, Sign

PROPAGATES_MISSING = frozenset(name for name, operator in OPERATORS.items() if operator.propagates_missing)
_NEVER_MISSING_PRIMITIVES = frozenset(PRIMITIVES[name].graph for name in ("log_close", "true_range", "intra_1"))


class _SignBound(IntEnum):
    ANY = 0
    NOT_NEGATIVE = 1
    POSITIVE = 2


class _Properties(NamedTuple):
    present: bool  # on every bar
    finite: bool  # wherever it has a value
    contiguous: bool  # finite on every bar after its first value
    sign: _SignBound


def _infer_leaf(node: Node) -> _Properties:
    if (value := get_constant_value(node)) is None:
        is_base_field = node.params[0] in BASE_FIELDS
        return _Properties(is_base_field, True, is_base_field, _SignBound(is_base_field + (node.params[0] in PRICES)))
    sign = _SignBound.ANY if value < 0 else _SignBound.NOT_NEGATIVE if value == 0 else _SignBound.POSITIVE
    return _Properties(not math.isnan(value), not math.isinf(value), math.isfinite(value), sign)


def _infer_where(node: Node, if_true: _Properties, if_false: _Properties) -> _Properties:
    test, true_node, false_node = node.inputs
    present = if_true.present and (if_false.present or test is apply_op("isnan", false_node))
    bounded = (if_true.finite or test is build_is_finite(true_node)) and (
        if_false.finite or test is apply_op("isinf", false_node)
    )
    return _Properties(present, bounded, present and bounded, min(if_true.sign, if_false.sign))


def _is_square(node: Node) -> bool:
    return node.op == "pow" and get_constant_value(node.inputs[1]) == 2


def _is_clipped(node: Node) -> bool:
    inner, bound = node.inputs[0], node.inputs[-1]
    if {node.op, inner.op} != {"minimum", "maximum"}:
        return False
    return all(
        operand.op == "const" and math.isfinite(get_constant_value(operand) or 0)
        for operand in (bound, inner.inputs[1])
    )


def _is_never_zero(x: Node, properties: _Properties) -> bool:
    masks_zero = x.op == "where" and x.inputs[:2] == (apply_op("eq", x.inputs[2], 0), NAN)
    return properties.sign is _SignBound.POSITIVE or bool(get_constant_value(x)) or masks_zero


def _infer_sign(node: Node, inputs: list[_Properties]) -> _SignBound:
    signs = [operand.sign for operand in inputs]
    if OPERATORS[node.op].sign is Sign.PRESERVED or (node.op == "div" and inputs[1].finite):
        return min(signs)
    if node.op == "maximum" or (node.op == "add" and all(signs)):
        return max(signs)
    return _SignBound(OPERATORS[node.op].sign is Sign.NON_NEGATIVE or _is_square(node))


def _is_finite(node: Node, inputs: list[_Properties]) -> bool:
    if OPERATORS[node.op].finiteness is Finiteness.ALWAYS or _is_clipped(node):
        return True
    if not all(operand.finite for operand in inputs):
        return False
    match node.op:
        case "div":
            return _is_never_zero(node.inputs[1], inputs[1])
        case "log":
            return _is_never_zero(node.inputs[0], inputs[0])
        case "log1p":
            return bool(inputs[0].sign)
        case "pow":
            return 0 < (get_constant_value(node.inputs[1]) or 0) <= 4  # a high power may overflow
    return OPERATORS[node.op].finiteness is Finiteness.FOR_FINITE_INPUTS


def _is_contiguous(node: Node, inputs: list[_Properties]) -> bool:
    preserves_values = OPERATORS[node.op].nullability is not Nullability.POSSIBLE or _is_square(node)
    defined = node.op in ("div", "log", "sqrt") and inputs[-1].sign is _SignBound.POSITIVE
    return node.op in PREDICATES or ((preserves_values or defined) and all(operand.contiguous for operand in inputs))


def _infer_operation(node: Node, inputs: list[_Properties]) -> _Properties:
    nullability = OPERATORS[node.op].nullability
    adds_no_missing = nullability is Nullability.NEVER or (
        nullability is Nullability.AT_INFINITY and all(operand.finite for operand in inputs)
    )
    present = node.op in PREDICATES or (adds_no_missing and all(operand.present for operand in inputs))
    return _Properties(present, _is_finite(node, inputs), _is_contiguous(node, inputs), _infer_sign(node, inputs))


def _infer_properties(x: Node, known_finite: Node | None = None) -> _Properties:
    inferred: dict[Node, _Properties] = {}
    for node in walk_metered([x]):
        inputs = [inferred[operand] for operand in node.inputs]
        if not inputs:
            properties = _infer_leaf(node)
        else:
            properties = _infer_where(node, *inputs[1:]) if node.op == "where" else _infer_operation(node, inputs)
        if node in PRIMITIVE_NAMES:
            properties = properties._replace(
                present=properties.present or node in _NEVER_MISSING_PRIMITIVES, finite=True, contiguous=True
            )
        inferred[node] = properties._replace(finite=True) if node is known_finite else properties
    return inferred[x]


def is_never_missing(x: Node) -> bool:
    return _infer_properties(x).present


def is_never_infinite(x: Node, known_finite: Node | None = None) -> bool:
    return _infer_properties(x, known_finite).finite


def is_always_finite(x: Node) -> bool:
    properties = _infer_properties(x)
    return properties.present and properties.finite


def is_finite_after_warm_up(x: Node) -> bool:
    """Return True if `x` is provably finite on every bar after its first value."""
    return _infer_properties(x).contiguous


def compute_warm_up(x: Node) -> float:
    """Return the number of a ticker's first bars on which `x` is always missing."""
    warm_up_bars: dict[Node, float] = {}
    for node in walk_metered([x]):
        inputs = [warm_up_bars[operand] for operand in node.inputs]
        if node.op == "const":
            warm_up_bars[node] = math.inf if node is NAN else 0
        elif node.op in PROPAGATES_MISSING or node.op in ("ffill", "cumsum", "cumprod", "cummax", "cummin"):
            warm_up_bars[node] = max(inputs) if node.op in PROPAGATES_MISSING else inputs[0]
        elif node.op == "pow" and get_constant_value(node.inputs[1]):
            warm_up_bars[node] = inputs[0]
        elif node.op == "shift":
            warm_up_bars[node] = inputs[0] + to_int(node.params[0])
        elif "min_periods" in (names := OPERATORS[node.op].params):
            warm_up_bars[node] = max(inputs) + to_int(node.params[names.index("min_periods")]) - 1
        else:
            warm_up_bars[node] = min(inputs[1:]) if node.op == "where" else 0
    return warm_up_bars[x]
