"""The factor graph: immutable and interned, so equal subexpressions are one object."""

import hashlib
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from alphalode_factors.ir.operators import OPERATORS

type Param = "int | float | str | tuple[Param, ...]"


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True, repr=False)
class Node:
    """Build nodes with `create_node`, `create_field` and `create_constant`. The digest is the same in every process."""

    op: str
    inputs: tuple[Node, ...]
    params: tuple[Param, ...]
    digest: str

    def __repr__(self) -> str:
        return f"<{self.op} {self.digest[:8]}>"


_interned_nodes: WeakValueDictionary[str, Node] = WeakValueDictionary()
_intern_lock = threading.Lock()


def create_node(op: str, *inputs: Node, params: tuple[Param, ...] = ()) -> Node:
    operator = OPERATORS[op]
    has_valid_arity = len(inputs) >= operator.arity if operator.variadic else len(inputs) == operator.arity
    if not has_valid_arity or len(params) != len(operator.params):
        raise TypeError(f"{op} takes {operator.arity} inputs and the parameters {operator.params}")
    serialized = repr((op, [source.digest for source in inputs], params))
    digest = hashlib.blake2b(serialized.encode(), digest_size=16).hexdigest()
    with _intern_lock:
        return _interned_nodes.setdefault(digest, Node(op, inputs, params, digest))


def create_field(name: str) -> Node:
    return create_node("field", params=(name,))


def create_constant(value: float) -> Node:
    return create_node("const", params=(float(value),))


def walk_graph(roots: Iterable[Node]) -> list[Node]:
    """Return the distinct nodes under `roots` in topological order, inputs first."""
    order: list[Node] = []
    visited: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        current, expanded = stack.pop()
        if expanded:
            order.append(current)
        elif current not in visited:
            visited.add(current)
            stack.append((current, True))
            stack.extend((source, False) for source in reversed(current.inputs))
    return order
