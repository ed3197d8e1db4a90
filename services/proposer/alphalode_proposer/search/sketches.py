"""Each archetype's sketches: partial terms with open choices, read from sketches.toml.

A name is a rule group or a named set, `a | b` is a choice, `a(b, c)` constrains the operands of `a`, and `_` or an
omitted operand is unconstrained.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from alphalode_proposer.search.grammar import RULE_GROUPS, RuleGroup, load_grammar_file

type Choice = "tuple[Sketch, ...]"
UNCONSTRAINED: Choice = ()


@dataclass(frozen=True)
class Sketch:
    group: RuleGroup
    operands: tuple[Choice, ...] = ()


@dataclass(frozen=True)
class ArchetypePrior:
    """An archetype's typical horizon in `days`, and the `sketches` that its new factors are sampled from."""

    days: int
    sketches: tuple[Choice, ...]


_SKETCH_FILE = load_grammar_file("sketches")


def parse_choice(text: str) -> Choice:
    return _convert_choice(ast.parse(text, mode="eval").body)


def _convert_choice(tree: ast.expr) -> Choice:
    match tree:
        case ast.Name("_"):
            return UNCONSTRAINED
        case ast.Name(name):
            return (
                parse_choice(_SKETCH_FILE["sets"][name])
                if name in _SKETCH_FILE["sets"]
                else (Sketch(RULE_GROUPS[name]),)
            )
        case ast.BinOp(left, ast.BitOr(), right):
            return _convert_choice(left) + _convert_choice(right)
        case ast.Call(callee, arguments):
            return tuple(
                Sketch(sketch.group, tuple(map(_convert_choice, arguments))) for sketch in _convert_choice(callee)
            )
    raise ValueError(f"not a sketch: {ast.unparse(tree)}")


ARCHETYPE_PRIORS: Mapping[str, ArchetypePrior] = {
    archetype: ArchetypePrior(entry["days"], tuple(map(parse_choice, entry["sketches"])))
    for archetype, entry in _SKETCH_FILE["archetypes"].items()
}
