"""The typed grammar, read from series.toml and scores.toml, and the terms that it derives.

Each table of those files is a rule group: alternative estimators (rules) of one quantity.

    gives      the kind of the result: score (the default), price, volume, move, shape, size, part or flag
    takes      the kinds allowed for each of the operands x and y; `other` is an extra field of unknown unit
    topic      what is measured; "{x}" marks a transform that keeps its operand's topic
    weight     the sampling weight for an unconstrained operand
    only/never the groups that are allowed, or forbidden, as operands
    symmetric  the order of the operands does not change the topic
    baseline   its window is a reference period, which must be longer than a window applied to the result
    rules      name = [formula, phrase, weight]; a rule of weight 0 is recognized in parents but never sampled

A rule that takes a price, a volume or `other` cancels its unit, so no score depends on a ticker's price scale.
"""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from typing import Any

from alphalode_factors.ir.graph import Node, create_field, walk_graph
from alphalode_proposer.search.patterns import PLACEHOLDERS, get_window_length, instantiate_pattern, parse_pattern

type TermPath = tuple[int, ...]

INHERITED_GROUP = "inherited"  # The group name of a parent's formula that matches no rule.
SCORE_KINDS = frozenset({"score"})
UNITLESS_KINDS = frozenset({"move", "shape", "size", "part"})
SERIES_KINDS = UNITLESS_KINDS | {"price", "volume", "other"}


@dataclass(frozen=True, eq=False)
class RuleGroup:
    name: str
    topic: str
    gives: str = "score"
    takes: tuple[frozenset[str], ...] = ()
    weight: float = 1.0
    only: frozenset[str] = frozenset()
    never: frozenset[str] = frozenset()
    symmetric: bool = False
    baseline: bool = False

    def accepts_operand(self, index: int, operand: RuleGroup) -> bool:
        is_allowed = operand.name in self.only or not self.only
        return (
            operand.gives in self.takes[index] and is_allowed and operand.name not in self.never and operand is not self
        )


@dataclass(frozen=True, eq=False)
class GrammarRule:
    name: str
    group: RuleGroup
    pattern: Node
    phrase: str
    weight: float = 1.0

    @cached_property
    def window_names(self) -> tuple[str, ...]:
        """The names of the rule's windows, in the order that its formula uses them."""
        return tuple(
            dict.fromkeys(
                window for node in walk_graph([self.pattern]) if isinstance(window := get_window_length(node), str)
            )
        )


@dataclass(frozen=True)
class Term:
    """A rule applied to operand terms and window lengths."""

    rule: GrammarRule
    operands: tuple[Term, ...] = ()
    windows: tuple[int, ...] = ()

    @property
    def group(self) -> RuleGroup:
        return self.rule.group

    @property
    def windows_by_name(self) -> dict[str, int]:
        return dict(zip(self.rule.window_names, self.windows, strict=True))

    @cached_property
    def graph(self) -> Node:
        return instantiate_pattern(
            self.rule.pattern,
            dict(zip(PLACEHOLDERS, (operand.graph for operand in self.operands), strict=False)),
            self.windows_by_name,
        )

    @cached_property
    def size(self) -> int:
        return 1 + sum(operand.size for operand in self.operands)

    def iter_subterms(self, path: TermPath = ()) -> Iterator[tuple[TermPath, Term]]:
        """Yield this term and all its subterms in preorder, each with its path of operand indices."""
        yield path, self
        for index, operand in enumerate(self.operands):
            yield from operand.iter_subterms((*path, index))

    def replace_subterm(self, path: TermPath, term: Term) -> Term:
        if not path:
            return term
        index = path[0]
        return replace(
            self,
            operands=(
                *self.operands[:index],
                self.operands[index].replace_subterm(path[1:], term),
                *self.operands[index + 1 :],
            ),
        )


def load_grammar_file(name: str) -> dict[str, Any]:
    return tomllib.loads(files("alphalode_proposer.search").joinpath(f"{name}.toml").read_text(encoding="utf-8"))


def _parse_rule_group(name: str, entry: dict[str, Any]) -> tuple[GrammarRule, ...]:
    rules = entry.pop("rules")
    entry["takes"] = tuple(frozenset(kinds.split()) for kinds in entry.get("takes", ()))
    entry |= {key: frozenset(entry.get(key, ())) for key in ("only", "never")}
    group = RuleGroup(name, **entry)
    return tuple(
        GrammarRule(key, group, parse_pattern(formula), *phrase_and_weight)
        for key, (formula, *phrase_and_weight) in rules.items()
    )


RULES_BY_GROUP: Mapping[str, tuple[GrammarRule, ...]] = {
    name: _parse_rule_group(name, entry)
    for file in ("series", "scores")
    for name, entry in load_grammar_file(file).items()
}
RULE_GROUPS: Mapping[str, RuleGroup] = {name: rules[0].group for name, rules in RULES_BY_GROUP.items()}


def escape_braces(text: str) -> str:
    """Escape `text` for use in a phrase or topic, which are format strings."""
    return text.replace("{", "{{").replace("}", "}}")


def create_extra_field_term(name: str) -> Term:
    escaped_name = escape_braces(name)
    return Term(
        GrammarRule(
            name, RuleGroup("field", escaped_name, gives="other"), create_field(name), f"the field {escaped_name}"
        )
    )


def is_well_formed(term: Term) -> bool:
    """Return whether the operands of `term` are allowed and distinct, and its window fits in their baselines."""
    return (
        all(term.group.accepts_operand(index, operand.group) for index, operand in enumerate(term.operands))
        and len({operand.graph for operand in term.operands}) == len(term.operands)
        and not any(
            operand.group.baseline and min(term.windows, default=0) > min(operand.windows) for operand in term.operands
        )
    )
