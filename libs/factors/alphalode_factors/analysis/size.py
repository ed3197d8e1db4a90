"""The lookback, fields and size of a graph."""

from alphalode_factors.ir.composites import to_int
from alphalode_factors.ir.graph import Node, walk_graph
from alphalode_factors.ir.limits import Limits, create_limit_error
from alphalode_factors.ir.operators import MAX_MONTH_DAYS, OPERATORS, Axis


def _get_node_lookback(node: Node) -> int | None:
    """Return the number of earlier bars that `node` reads, or None for the whole history."""
    axis = OPERATORS[node.op].axis
    if axis is Axis.WINDOW:
        return to_int(node.params[0]) - 1 if node.params[0] else None
    if node.op == "cs_peer_mean":
        return to_int(node.params[1]) + MAX_MONTH_DAYS
    if node.op in ("shift", "ffill"):
        return to_int(node.params[0]) or None
    return None if axis is Axis.HISTORY else 0


def compute_lookback(graph: Node) -> int | None:
    """Return the number of earlier bars that can affect a value of `graph`, or None if it is unbounded."""
    lookbacks: dict[Node, int] = {}
    for node in walk_graph([graph]):
        node_lookback = _get_node_lookback(node)
        if node_lookback is None:
            return None
        lookbacks[node] = node_lookback + max((lookbacks[source] for source in node.inputs), default=0)
    return lookbacks[graph]


def get_used_fields(graph: Node) -> frozenset[str]:
    """Return the names of the stored columns that `graph` reads, including groups."""
    return frozenset(str(node.params[0]) for node in walk_graph([graph]) if node.op == "field")


def check_size(graph: Node, limits: Limits) -> None:
    nodes = walk_graph([graph])
    ops = [node.op for node in nodes]
    for count, limit, label in (
        (len(nodes), limits.nodes, "operations"),
        (ops.count("const"), limits.constants, "distinct constants"),
        (ops.count("field"), limits.fields, "fields"),
    ):
        if count > limit:
            raise create_limit_error(
                f"the factor has {count} {label} and the limit is {limit}; keep one idea and drop the rest"
            )
    max_window = max((_get_node_lookback(node) or 0) + (OPERATORS[node.op].axis is Axis.WINDOW) for node in nodes)
    if max_window > limits.window:
        raise create_limit_error(
            f"a window of {max_window} bars is longer than {limits.window}; shorten it or use expanding()"
        )
