"""Composes a candidate: samples terms until one is valid and novel, then prints its code and description."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from alphalode_factors.ir.graph import Node, walk_graph
from alphalode_factors.language import (
    BASE_FIELDS,
    BASE_SCHEMA,
    PRIMITIVES,
    FactorCompileError,
    FieldKind,
    FieldSchema,
    UnsupportedExportError,
    Zoo,
    compile_factor,
    to_pandas,
)
from alphalode_proposer.search import descriptions, field_operators, genetic_operators
from alphalode_proposer.search.field_grammar import EMPTY_FIELD_GRAMMAR, FieldGrammar, build_field_grammar
from alphalode_proposer.search.grammar import INHERITED_GROUP, Term, is_well_formed
from alphalode_proposer.search.sampler import SamplingError, TermSampler, is_cross_sectional
from alphalode_proposer.search.sketches import ARCHETYPE_PRIORS
from alphalode_proposer.search.term_parser import parse_graph, strip_sign
from alphalode_research.archetypes import ARCHETYPES, Archetype

ACTIONS = ("new", "refinement", "mutation", "crossover", "simplification")

_MAX_ATTEMPTS = 30
_MAX_TERM_SIZE = 9  # A child may be larger only if a parent is.
_MAX_WARM_UP = 400  # Bars in nested windows. A child may need more only if a parent does.
# Probability that a new factor is the shortest of several samples. Short factors are rare and generalize best.
_SIMPLE_PROBABILITY = 0.5
_SIMPLE_SAMPLE_COUNT = 4
_REFINE_PROBABILITY = 0.3  # Probability that any other new factor gets one refinement.
# Probability that a child may be a variant of a parent: the same formula with other parameters, or mostly a subtree.
_VARIANT_PROBABILITY = 0.2
_EXTRA_FIELD_PROBABILITY = 0.25  # Probability that a new factor reads an extra field, if there is one.
# With a field grammar, the probabilities that a new factor uses the fields, that such a factor is an interaction with
# one of the archetype's scores, and that any new factor gets a cross-sectional adjustment.
_FIELD_SCORE_PROBABILITY = 0.5
_INTERACTION_PROBABILITY = 0.3
_ADJUSTMENT_PROBABILITY = 0.3
_FIELD_PREMISE = "Investors may price a characteristic of a stock slowly, or demand a premium for holding it."

# Samples one term and its hypothesis.
type _Attempt = Callable[[], tuple[Term, str]]


@dataclass(frozen=True, slots=True)
class ComposedFactor:
    name: str
    hypothesis: str
    description: str
    code: str
    theme: str


class _Parent(NamedTuple):
    graph: Node
    term: Term
    sign: int
    zoo: Zoo


def compose_factor(
    archetype: str,
    action: str,
    parents: Sequence[str],
    seed: str,
    schema: FieldSchema = BASE_SCHEMA,
    cross_sectional: bool = True,
    *,
    signs: Sequence[int] = (),
    field_aware: bool = False,
) -> ComposedFactor:
    """Return a factor that depends only on the arguments, in any process.

    `parents` are factor sources. `signs` are their training signs where known, so that a crossover combines them in the
    same direction. `schema` includes the extra columns that they may read. If the parents do not permit `action`, it
    falls back to refinement, mutation and finally a new factor; the hypothesis describes the action taken.

    With `field_aware`, the fields of `schema` are used by their units, and its groups too. Without it, which stored
    campaigns rely on, each field is a daily series of unknown unit.
    """
    if archetype not in ARCHETYPES:
        raise ValueError(f"unknown archetype {archetype!r}: the ids run from C101 to C1603")
    if action not in ACTIONS:
        raise ValueError(f"unknown action {action!r}: choose from {', '.join(ACTIONS)}")
    extra_fields = tuple(sorted(set(schema.get_names(FieldKind.NUMERIC)) - {*BASE_FIELDS, *PRIMITIVES}))
    field_grammar = build_field_grammar(schema) if field_aware else EMPTY_FIELD_GRAMMAR
    sampler = TermSampler(
        random.Random(f"{seed}/{archetype}/{action}"),
        ARCHETYPE_PRIORS[archetype],
        field_grammar.unknown_fields if field_aware else extra_fields,
        cross_sectional,
        field_grammar,
    )
    sources = parents[: {"new": 0, "crossover": 2}.get(action, 1)]
    parse_results = (_parse_parent(*pair, schema, field_grammar) for pair in zip(sources, (*signs, 0, 0), strict=False))
    parsed_parents = [parent for parent in parse_results if parent]
    # The gate rejects a variant of a parent only if that parent was accepted, so some variants are allowed.
    allow_variant = action == "simplification" or sampler.sample_bernoulli(_VARIANT_PROBABILITY)
    for attempt in _iter_attempts(sampler, ARCHETYPES[archetype], action, parsed_parents):
        with suppress(SamplingError, FactorCompileError, UnsupportedExportError):
            term, hypothesis = attempt()
            if _is_valid_candidate(term, parsed_parents, cross_sectional) and _is_novel(
                term, parsed_parents, allow_variant
            ):
                composed = _print_factor(term, hypothesis)
                # Only inherited formulas can exceed a compiler limit.
                if any(subterm.group.name == INHERITED_GROUP for _, subterm in term.iter_subterms()):
                    compile_factor(composed.code, schema)
                return composed
    raise AssertionError("the attempts never end")


@lru_cache(maxsize=1024)
def _parse_parent(code: str, sign: int, schema: FieldSchema, field_grammar: FieldGrammar) -> _Parent | None:
    graph, sign_flip = strip_sign(compile_factor(code, schema))
    term = parse_graph(graph, field_grammar.rules)
    if term is None:
        return None
    return _Parent(graph, term, sign * sign_flip, Zoo.from_graphs([("parent", graph), ("parent", term.graph)]))


def _iter_attempts(
    sampler: TermSampler, archetype: Archetype, action: str, parents: Sequence[_Parent]
) -> Iterator[_Attempt]:
    if parents:
        if action == "crossover":
            yield from [partial(_sample_crossover, sampler, parents)] * _MAX_ATTEMPTS
        for fallback in dict.fromkeys((action, "refinement", "mutation")):
            if fallback in genetic_operators.VARIATIONS:
                yield from [partial(_sample_child, sampler, fallback, parents[0])] * _MAX_ATTEMPTS
    while True:
        yield partial(_sample_new_field_term if sampler.field_grammar.rules else _sample_new_term, sampler, archetype)


def _sample_new_field_term(sampler: TermSampler, archetype: Archetype) -> tuple[Term, str]:
    grammar = sampler.field_grammar
    if not (grammar.signals or grammar.series) or not sampler.sample_bernoulli(_FIELD_SCORE_PROBABILITY):
        term, premise = _sample_new_term(sampler, archetype)[0], archetype.description
    elif sampler.sample_bernoulli(_INTERACTION_PROBABILITY):
        term = field_operators.add_field_interaction(sampler, sampler.sample_score())
        premise = f"{archetype.description} The effect may depend on a characteristic of the stock."
    else:
        term, premise = field_operators.sample_field_score(sampler), _FIELD_PREMISE
    if sampler.sample_bernoulli(_ADJUSTMENT_PROBABILITY):
        term = field_operators.replace_adjustment(sampler, term)
    return term, _format_hypothesis(premise, term)


def _format_hypothesis(premise: str, term: Term) -> str:
    return f"{premise} If so, the {descriptions.get_theme(term)} should predict returns."


def _sample_new_term(sampler: TermSampler, archetype: Archetype) -> tuple[Term, str]:
    is_simple = sampler.sample_bernoulli(_SIMPLE_PROBABILITY)
    term = min(
        (sampler.sample_score() for _ in range(_SIMPLE_SAMPLE_COUNT if is_simple else 1)),
        key=lambda candidate: len(list(candidate.iter_subterms())),
    )
    if not is_simple and sampler.sample_bernoulli(_REFINE_PROBABILITY):
        term = sampler.choose_weighted(
            genetic_operators.VARIATIONS["refinement"], lambda variation: variation.weight
        ).transform(sampler, term)
    if sampler.extra_fields and sampler.sample_bernoulli(_EXTRA_FIELD_PROBABILITY):
        term = genetic_operators.insert_extra_field(sampler, term)
    return term, _format_hypothesis(archetype.description, term)


def _sample_child(sampler: TermSampler, action: str, parent: _Parent) -> tuple[Term, str]:
    theme = descriptions.get_theme(parent.term)
    if parent.term.group.gives != "score":
        reason = "one day of it is noisy, so a statistic over many days may do better"
        return genetic_operators.aggregate_series(
            sampler, parent.term
        ), f"The {theme} may predict returns, but {reason}."
    field_variations = field_operators.FIELD_VARIATIONS.get(action, ()) if sampler.field_grammar.rules else ()
    variation = sampler.choose_weighted(
        (*genetic_operators.VARIATIONS[action], *field_variations), lambda option: option.weight
    )
    child = variation.transform(sampler, parent.term)
    if action == "simplification" and len(walk_graph([child.graph])) >= len(walk_graph([parent.graph])):
        raise SamplingError
    if action == "mutation" and descriptions.get_theme(child) == theme:
        raise SamplingError
    return child, f"If the {theme} predicts returns, {variation.reason}."


def _sample_crossover(sampler: TermSampler, parents: Sequence[_Parent]) -> tuple[Term, str]:
    terms = [
        parent.term if parent.term.group.gives == "score" else genetic_operators.aggregate_series(sampler, parent.term)
        for parent in parents
    ]
    first, second = terms if len(terms) == 2 else (terms[0], sampler.sample_score())
    child, reason = genetic_operators.apply_crossover(
        sampler, first, second, parents[0].sign * parents[1].sign if parents[1:] else 0
    )
    return (
        child,
        f"If the {descriptions.get_theme(first)} and the {descriptions.get_theme(second)} "
        f"both predict returns, {reason}.",
    )


def _compute_term_warm_up(term: Term) -> int:
    return max(term.windows, default=0) + max(map(_compute_term_warm_up, term.operands), default=0)


def _is_valid_candidate(term: Term, parents: Sequence[_Parent], cross_sectional: bool) -> bool:
    """Return whether `term` is a score within the limits. Subterms inherited from `parents` need not be well-formed."""
    inherited = {subterm for parent in parents for _, subterm in parent.term.iter_subterms()}
    return (
        term.group.gives == "score"
        and term.size <= max([_MAX_TERM_SIZE, *(parent.term.size for parent in parents)])
        and _compute_term_warm_up(term)
        <= max([_MAX_WARM_UP, *(_compute_term_warm_up(parent.term) for parent in parents)])
        and all(subterm in inherited or is_well_formed(subterm) for _, subterm in term.iter_subterms())
        and (cross_sectional or not is_cross_sectional(term.graph))
    )


def _is_novel(term: Term, parents: Sequence[_Parent], allow_variant: bool) -> bool:
    matches = (parent.zoo.match(term.graph) for parent in parents)
    return all(match is None or (allow_variant and match.kind != "rewrite") for match in matches)


def _print_factor(term: Term, hypothesis: str) -> ComposedFactor:
    name, phrase = descriptions.build_factor_name(term), descriptions.describe_term(term)
    description = f"{phrase[0].upper()}{phrase[1:]}."
    code = to_pandas(term.graph, name, description)
    return ComposedFactor(name, hypothesis, description, code, descriptions.get_theme(term))
