"""Guards against division by zero, which change a factor's values negligibly."""

from alphalode_factors.ir.composites import get_constant_value
from alphalode_factors.ir.graph import Node

_MAX_GUARD_MAGNITUDE = 1e-5


def strip_guards(graph: Node) -> Node:
    """Return `graph` without its outer guards against division by zero: a tiny addend, a mask or a fill."""
    while True:
        inputs = graph.inputs[1:] if graph.op == "where" else graph.inputs
        unguarded = [operand for operand in inputs if not _is_guard_constant(operand)]
        if len(unguarded) != 1 or len(inputs) != 2:
            return graph
        if graph.op != "add" and not (graph.op == "where" and graph.inputs[0].op in ("eq", "ne", "isnan", "isinf")):
            return graph
        graph = unguarded[0]


def _is_guard_constant(graph: Node) -> bool:
    value = get_constant_value(graph)
    return value is not None and not abs(value) > _MAX_GUARD_MAGNITUDE
