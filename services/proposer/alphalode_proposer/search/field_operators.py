"""Samples terms over a campaign's fields, and the genetic operators that bring fields into a term."""

from collections.abc import Mapping, Sequence

from alphalode_proposer.search.genetic_operators import Variation, aggregate_series, choose_subterm
from alphalode_proposer.search.grammar import RULE_GROUPS, GrammarRule, Term
from alphalode_proposer.search.sampler import TermSampler

_SERIES_WEIGHT = 6  # A daily series has many statistics, so it weighs as much as several signals.
_INTERACTION_GROUPS = ("amplified", "amplified", "joint", "versus")


def _apply_rule(sampler: TermSampler, rule: GrammarRule, *operands: Term) -> Term:
    return Term(rule, operands, sampler.sample_windows(rule))


def sample_field_score(sampler: TermSampler) -> Term:
    """Return a signal of the fields, or a statistic of a daily one."""
    grammar = sampler.field_grammar
    rule = sampler.choose_weighted(
        (*grammar.signals, *grammar.series),
        lambda option: option.weight if option.group.gives == "score" else _SERIES_WEIGHT,
    )
    term = _apply_rule(sampler, rule)
    return term if rule.group.gives == "score" else aggregate_series(sampler, term)


def add_field_interaction(sampler: TermSampler, term: Term) -> Term:
    return sampler.sample_term(
        RULE_GROUPS[sampler.choose_weighted(_INTERACTION_GROUPS)], term, sample_field_score(sampler)
    )


def replace_adjustment(sampler: TermSampler, term: Term) -> Term:
    """Apply a cross-sectional adjustment to `term`, instead of the one at its root if it has one."""
    adjustments = sampler.field_grammar.adjustments
    rule = sampler.choose_weighted((rule for rule in adjustments if rule is not term.rule), lambda rule: rule.weight)
    return _apply_rule(sampler, rule, term.operands[0] if term.rule in adjustments else term)


def _replace_signal(sampler: TermSampler, term: Term) -> Term:
    path, _ = choose_subterm(sampler, term, lambda subterm: subterm.rule in sampler.field_grammar.signals)
    return term.replace_subterm(path, sample_field_score(sampler))


def _insert_field_series(sampler: TermSampler, term: Term) -> Term:
    path, _ = choose_subterm(sampler, term, lambda subterm: subterm.group.gives not in ("score", "flag"))
    return term.replace_subterm(path, _apply_rule(sampler, sampler.choose_weighted(sampler.field_grammar.series)))


FIELD_VARIATIONS: Mapping[str, Sequence[Variation]] = {
    "refinement": (Variation(replace_adjustment, 5, "it may be clearer when compared with similar stocks"),),
    "mutation": (
        Variation(_replace_signal, 5, "another characteristic may predict them too"),
        Variation(_insert_field_series, 2, "the same pattern may show in another field"),
        Variation(add_field_interaction, 2, "its effect may depend on another characteristic"),
    ),
}
