"""Samples random terms of the grammar."""

import math
import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean
from typing import TypeVar

from alphalode_factors.ir.graph import Node, walk_graph
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_proposer.search.field_grammar import EMPTY_FIELD_GRAMMAR, FieldGrammar
from alphalode_proposer.search.grammar import (
    RULE_GROUPS,
    RULES_BY_GROUP,
    GrammarRule,
    RuleGroup,
    Term,
    create_extra_field_term,
)
from alphalode_proposer.search.sketches import UNCONSTRAINED, ArchetypePrior, Choice, Sketch

T = TypeVar("T")

_WINDOW_LENGTHS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 120, 160, 200, 250)
# Length bounds by window name. A mean needs few bars, a deviation or correlation more, and a quantile or conditional
# sum the most.
_WINDOW_BOUNDS: Mapping[str, tuple[int, int]] = {
    "s": (2, 20),
    "t": (5, 20),
    "w": (3, 250),
    "n": (8, 250),
    "m": (15, 250),
    "l": (40, 250),
}
_LOG_WINDOW_STD = 0.8  # Standard deviation of the log window length around the horizon.
_WINDOW_MULTIPLIERS = (1 / 3, 1 / 2, 2 / 3, 3 / 2, 2, 3)
_DERIVED_SERIES_WEIGHT = 0.3  # Sampling weight of a series derived from another, relative to a primitive one.


class SamplingError(Exception):
    """The partial term cannot be completed. The caller samples again."""


@dataclass(frozen=True)
class TermSampler:
    rng: random.Random
    prior: ArchetypePrior
    extra_fields: tuple[str, ...]
    cross_sectional: bool
    field_grammar: FieldGrammar = EMPTY_FIELD_GRAMMAR

    def choose_weighted(self, options: Iterable[T], get_weight: Callable[[T], float] = lambda _: 1.0) -> T:
        """Return a random one of `options`. Raise `SamplingError` if none has a positive weight."""
        weighted = [(option, weight) for option in options if (weight := get_weight(option)) > 0]
        if not weighted:
            raise SamplingError
        return self.rng.choices([option for option, _ in weighted], [weight for _, weight in weighted])[0]

    def sample_bernoulli(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sample_rule(self, group: RuleGroup, excluded: GrammarRule | None = None) -> GrammarRule:
        rules = _list_allowed_rules(group.name, self.cross_sectional)
        return self.choose_weighted((rule for rule in rules if rule is not excluded), lambda rule: rule.weight)

    def sample_windows(
        self, rule: GrammarRule, days: float | None = None, log_std: float = _LOG_WINDOW_STD
    ) -> tuple[int, ...]:
        """Sample the window lengths of `rule` near `days`. The long window `l` is at least twice any other."""
        days = days or self.prior.days
        lengths: dict[str, int] = {}
        for name in sorted(rule.window_names, key=lambda window_name: window_name == "l"):
            low, high = _WINDOW_BOUNDS[name[0]]
            if name == "l":
                low = max([low, *(2 * length for length in lengths.values())])
            elif "l" in rule.window_names:
                high = min(high, 120)
            center = 3 * days if name == "l" or rule.group.baseline else days
            lengths[name] = self.choose_weighted(
                _list_window_lengths(low, high),
                partial(_compute_window_weight, min(max(center, low), high / (1 + log_std)), log_std),
            )
        return tuple(lengths[name] for name in rule.window_names)

    def scale_windows(self, term: Term) -> tuple[int, ...]:
        """Return the windows of `term` scaled by one random multiplier, within their bounds."""
        multiplier = self.choose_weighted(_WINDOW_MULTIPLIERS)
        windows = tuple(
            max(
                _list_window_lengths(*_WINDOW_BOUNDS[name[0]]),
                key=partial(_compute_window_weight, multiplier * length, _LOG_WINDOW_STD),
            )
            for name, length in term.windows_by_name.items()
        )
        if windows == term.windows or len(set(windows)) < len(windows):
            raise SamplingError
        return windows

    def sample_term(self, group: RuleGroup, *operands: Term, days: float | None = None) -> Term:
        """Apply a random rule of `group` to `operands`, sampling any remaining operands."""
        rule = self.sample_rule(group)
        extra_operands = (self.sample_operand(group, index) for index in range(len(operands), len(group.takes)))
        return Term(rule, (*operands, *extra_operands), self.sample_windows(rule, days))

    def sample_from_sketch(self, sketch: Sketch) -> Term:
        operands = (self.sample_operand(sketch.group, index, choice) for index, choice in enumerate(sketch.operands))
        return self.sample_term(sketch.group, *operands)

    def sample_operand(self, group: RuleGroup, index: int, choice: Choice = UNCONSTRAINED) -> Term:
        if choice:
            return self.sample_from_sketch(
                self.choose_weighted(sketch for sketch in choice if group.accepts_operand(index, sketch.group))
            )
        return self.sample_term(self.choose_weighted(_list_operand_groups(group, index), get_group_weight))

    def sample_score(self) -> Term:
        """Sample a score from the archetype's sketches."""
        return self.sample_from_sketch(
            self.choose_weighted(self.choose_weighted(self.prior.sketches, _compute_choice_weight))
        )

    def sample_extra_field(self) -> Term:
        return create_extra_field_term(self.choose_weighted(self.extra_fields))


def get_group_weight(group: RuleGroup) -> float:
    is_derived = group.takes and group.gives not in ("score", "flag")
    return group.weight * (_DERIVED_SERIES_WEIGHT if is_derived else 1.0)


def _compute_choice_weight(choice: Choice) -> float:
    return fmean(max(sketch.group.weight, 1.0) for sketch in choice)


def _list_window_lengths(low: int, high: int) -> list[int]:
    return [length for length in _WINDOW_LENGTHS if low <= length <= high]


def _compute_window_weight(center: float, log_std: float, length: int) -> float:
    return math.exp(-0.5 * (math.log(length / center) / log_std) ** 2)


def _list_operand_groups(group: RuleGroup, index: int) -> list[RuleGroup]:
    return [operand_group for operand_group in RULE_GROUPS.values() if group.accepts_operand(index, operand_group)]


@cache
def _list_allowed_rules(group_name: str, cross_sectional: bool) -> tuple[GrammarRule, ...]:
    return tuple(
        rule for rule in RULES_BY_GROUP.get(group_name, ()) if cross_sectional or not is_cross_sectional(rule.pattern)
    )


def is_cross_sectional(graph: Node) -> bool:
    return any(OPERATORS[node.op].axis is Axis.DAY for node in walk_graph([graph]))
