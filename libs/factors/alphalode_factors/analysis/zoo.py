"""An index of existing factors that finds a candidate's rewrites, parameter variants and shared subtrees."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from alphalode_factors.analysis.canonical import CanonicalForm
from alphalode_factors.ir.graph import Node, walk_graph
from alphalode_factors.ir.primitives import PRIMITIVES
from alphalode_factors.printers.pandas import describe_step

# A shared subtree matches from this operation count and this share of the candidate. Primitives count as 0.
MIN_SUBTREE_OPERATIONS = 5
MIN_SUBTREE_SHARE = 0.6


@dataclass(frozen=True, slots=True)
class Match:
    kind: Literal["rewrite", "parameters", "subtree"]
    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class _Fingerprint:
    """The digests by which a factor is matched."""

    digest: str
    shape: str
    size: int
    subtrees: Mapping[str, int]  # digest -> operations


@cache
def _get_primitive_subtrees() -> frozenset[Node]:
    return frozenset(
        subtree for primitive in PRIMITIVES.values() for subtree in CanonicalForm(primitive.graph).signatures
    )


@lru_cache(maxsize=20_000)
def _compute_fingerprint(graph: Node) -> _Fingerprint:
    while graph.op in ("sub", "div") and _is_daily_statistic(graph):
        graph = graph.inputs[0]
    canonical_form = CanonicalForm(graph)
    core = canonical_form.get_ranking_core()
    operations: dict[Node, frozenset[Node]] = {}
    for atom, signature in canonical_form.signatures.items():  # inputs come before their users
        is_leaf = not signature.inputs or atom in _get_primitive_subtrees()
        operations[atom] = (
            frozenset() if is_leaf else frozenset({atom}).union(*(operations[subtree] for subtree in signature.inputs))
        )
    subtrees = {subtree.digest: len(operations[subtree]) for subtree in operations[canonical_form.root] | {core}}
    return _Fingerprint(
        core.digest, canonical_form.signatures[core].shape, len(operations[canonical_form.root]), subtrees
    )


def _is_daily_statistic(node: Node) -> bool:
    return node.inputs[1].op == ("cs_mean" if node.op == "sub" else "cs_std")


@dataclass(frozen=True, slots=True)
class Zoo:
    """An immutable index of factor fingerprints. Among equal matches, the factor added first is reported."""

    _digests: Mapping[str, str]
    _shapes: Mapping[str, str]
    _subtrees: Mapping[str, str]

    @classmethod
    def from_graphs(cls, named_graphs: Iterable[tuple[str, Node]] = ()) -> Zoo:
        return cls({}, {}, {}).with_graphs(named_graphs)

    def with_graphs(self, named_graphs: Iterable[tuple[str, Node]]) -> Zoo:
        digests, shapes, subtrees = dict(self._digests), dict(self._shapes), dict(self._subtrees)
        for name, graph in named_graphs:
            fingerprint = _compute_fingerprint(graph)
            digests.setdefault(fingerprint.digest, name)
            shapes.setdefault(fingerprint.shape, name)
            for digest, size in fingerprint.subtrees.items():
                if size >= MIN_SUBTREE_OPERATIONS:
                    subtrees.setdefault(digest, name)
        return Zoo(digests, shapes, subtrees)

    def match(self, graph: Node) -> Match | None:
        fingerprint = _compute_fingerprint(graph)
        if (name := self._digests.get(fingerprint.digest)) is not None:
            return Match("rewrite", name, f"it is a rewrite of {name}, and orders stocks as that does or in reverse")
        if (name := self._shapes.get(fingerprint.shape)) is not None:
            return Match("parameters", name, f"it is {name} with other windows or constants")
        size, digest = max(
            (
                (operation_count, subtree)
                for subtree, operation_count in fingerprint.subtrees.items()
                if subtree in self._subtrees
            ),
            default=(0, ""),
        )
        if not size or size < MIN_SUBTREE_SHARE * fingerprint.size:
            return None
        name, canonical_form = self._subtrees[digest], CanonicalForm(graph)
        subtree_description = next(
            (
                f": {describe_step(subtree)}"
                for subtree in walk_graph([graph])
                if canonical_form.get_canonical_node(subtree).digest == digest
            ),
            "",
        )
        return Match(
            "subtree", name, f"{size} of its {fingerprint.size} operations are a subtree of {name}{subtree_description}"
        )


def compute_subtree_distance(a: Node, b: Node) -> float:
    """Return the Jaccard distance between the canonical subtrees of `a` and `b`: 0 for a rewrite, 1 if disjoint."""
    left, right = _compute_fingerprint(a), _compute_fingerprint(b)
    if left.digest == right.digest:
        return 0.0
    return 1 - len(left.subtrees.keys() & right.subtrees.keys()) / len(left.subtrees.keys() | right.subtrees.keys())
