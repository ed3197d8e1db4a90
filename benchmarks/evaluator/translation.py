"""Translates graphs to a peer library's operators, as efficiently as its users would write them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from alphalode_factors.ir.composites import PREDICATES
from alphalode_factors.ir.graph import Node, walk_graph
from alphalode_factors.language import compile_factor

type Translations = Mapping[str, Callable[..., Any]]  # By operator; each takes the inputs, then the parameters.

ARITHMETIC: Translations = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def _count_boolean_inputs(step: Node) -> int:
    """Return how many leading inputs of `step` are booleans."""
    return {"and": 2, "or": 2, "not": 1, "where": 1}.get(step.op, 0)


def translate_graphs(graphs: Sequence[Node], translations: Translations) -> list[Any]:
    """Translate `graphs`.

    Peers distinguish booleans from numbers: the entries "as_number" and "as_truth" convert them.
    """
    translated: dict[Node, Any] = {}

    def cast_step(step: Node, to_boolean: bool) -> Any:
        if (step.op in PREDICATES) == to_boolean:
            return translated[step]
        return translations["as_truth" if to_boolean else "as_number"](translated[step])

    for step in walk_graph(graphs):
        inputs = [cast_step(operand, index < _count_boolean_inputs(step)) for index, operand in enumerate(step.inputs)]
        translated[step] = translations[step.op](*inputs, *step.params)
    return [cast_step(graph, False) for graph in graphs]


def filter_supported(translations: Translations, sources: Mapping[str, str]) -> dict[str, str]:
    """Return the `sources` whose operators are all in `translations`. No peer has expanding windows."""

    def is_supported(step: Node) -> bool:
        return step.op in translations and not (len(step.params) > 1 and step.params[0] == 0)

    return {name: code for name, code in sources.items() if all(map(is_supported, walk_graph([compile_factor(code)])))}
