"""How a graph's value changes when one ticker's prices are multiplied by k and its volume is divided by k.

A later split rescales adjusted bars in this way, so a factor that depends on k reads the future.
"""

import math
from typing import NamedTuple

from alphalode_factors import BASE_FIELDS
from alphalode_factors.analysis.guards import strip_guards
from alphalode_factors.ir.composites import NAN, ONE, ZERO, get_constant_value, to_int
from alphalode_factors.ir.graph import Node, create_constant, walk_graph
from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.ir.traits import Scaling

# A split multiplies these fields by k to this power. `factor` is adjusted / raw price.
FIELD_POWERS = {"open": 1, "high": 1, "low": 1, "close": 1, "vwap": 1, "factor": 1, "volume": -1}


class Unit(NamedTuple):
    """The value v becomes k**power * v + offset * log(k)."""

    power: float = 0.0
    offset: float = 0.0


DIMENSIONLESS = Unit()
_VOLUME = Unit(FIELD_POWERS["volume"])
# An additional field may be a price, a volume or neither, so it gets a power that only another such field cancels.
_UNKNOWN = Unit(math.pi)
_INFINITIES = (create_constant(math.inf), create_constant(-math.inf))


def infer_units(root: Node, *, exact: bool = False) -> dict[Node, Unit | None]:
    """Return the unit of each node under `root`, or None where the change follows no such law.

    By default, guards such as `+ 1e-12` and the 1 in `volume + 1` are negligible, and additional fields have an
    unknown unit. With `exact`, the law holds to the last bit when only `FIELD_POWERS` scale, by a power of two.
    """
    units: dict[Node, Unit | None] = {}
    for node in walk_graph([root]):
        inputs = node.inputs if exact else node.inputs[: len(node.inputs) - _count_group_inputs(node)]
        input_units = [unit for source in inputs if (unit := units[source]) is not None]
        if node.op == "field":
            units[node] = _get_field_unit(str(node.params[0]), exact)
        elif len(input_units) < len(inputs):
            units[node] = None
        elif not exact and (core := strip_guards(node)) is not node:
            units[node] = units[core]
        else:
            units[node] = _infer_operator_unit(node, input_units, exact)
    return units


def is_dimensionless(graph: Node, *, exact: bool = False) -> bool:
    """Return True if `graph` provably does not depend on k. False means only that there is no proof."""
    return infer_units(graph, exact=exact)[graph] == DIMENSIONLESS


def _count_group_inputs(node: Node) -> int:
    operator = OPERATORS[node.op]
    return to_int(node.params[0]) if "group_count" in operator.params else int(operator.grouped)


def _get_field_unit(name: str, exact: bool) -> Unit:
    return Unit(FIELD_POWERS.get(name, 0)) if exact or name in BASE_FIELDS else _UNKNOWN


def _infer_operator_unit(node: Node, inputs: list[Unit], exact: bool) -> Unit | None:
    if all(unit == DIMENSIONLESS for unit in inputs):
        return DIMENSIONLESS
    operator, first, last = OPERATORS[node.op], inputs[0], inputs[-1]
    if exact and not operator.exact_scaling:
        return None
    match operator.scaling:
        case Scaling.INVARIANT:
            return DIMENSIONLESS
        case Scaling.SELECTION:
            return _find_common_unit(node, inputs, exact)
        case Scaling.COMPARISON:
            return None if _find_common_unit(node, inputs, exact) is None else DIMENSIONLESS
        case Scaling.SUM if first.power == last.power:
            return Unit(first.power, first.offset + last.offset)
        case Scaling.SUM if not exact and first == _VOLUME and node.inputs[1] is ONE:
            return first
        case Scaling.DIFFERENCE if first.power == last.power:
            return Unit(first.power, first.offset - last.offset)
        case Scaling.NEGATION:
            return Unit(first.power, -first.offset)
        case Scaling.EQUIVARIANT:
            return first
        case Scaling.CENTERED:
            return Unit(first.power)
        case Scaling.BILINEAR:
            return Unit(first.power + last.power)
    return None if first.offset or last.offset else _infer_unit_without_offset(node, first, last)


def _infer_unit_without_offset(node: Node, first: Unit, last: Unit) -> Unit | None:
    match OPERATORS[node.op].scaling:
        case Scaling.LINEAR:
            return first
        case Scaling.PRODUCT:
            return Unit(first.power + last.power)
        case Scaling.QUOTIENT:
            return Unit(first.power - last.power)
        case Scaling.SQUARE_ROOT:
            return Unit(first.power / 2)
        case Scaling.POWER if (exponent := get_constant_value(node.inputs[1])) is not None:
            return Unit(first.power * exponent)
        case Scaling.LOG:
            return Unit(offset=first.power)
        case Scaling.LOG1P if first == _VOLUME:
            return Unit(offset=first.power)
        case Scaling.SIGN:
            return DIMENSIONLESS
    return None


def _find_common_unit(node: Node, inputs: list[Unit], exact: bool) -> Unit | None:
    """Return the unit that the last two inputs share. Earlier inputs are conditions, and must be dimensionless."""
    if any(unit != DIMENSIONLESS for unit in inputs[:-2]):
        return None
    scale_free = (ZERO, NAN, *_INFINITIES) if exact else (ZERO, NAN)  # constants that match any power
    candidates = {unit for source, unit in zip(node.inputs[-2:], inputs[-2:], strict=True) if source not in scale_free}
    if len(candidates) != 1:
        return None
    unit = candidates.pop()
    return None if unit.offset and inputs[-2] != inputs[-1] else unit
