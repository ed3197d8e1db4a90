"""Genetic operators on terms. One may return an ill-formed term or raise `SamplingError`; the caller samples again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import geometric_mean
from typing import NamedTuple

from alphalode_factors.analysis.scaling import is_dimensionless
from alphalode_factors.ir.composites import substitute_nodes
from alphalode_factors.ir.graph import create_field
from alphalode_factors.language import BASE_FIELDS, get_used_fields
from alphalode_proposer.search.grammar import INHERITED_GROUP, RULE_GROUPS, SERIES_KINDS, RuleGroup, Term, TermPath
from alphalode_proposer.search.patterns import swap_estimators
from alphalode_proposer.search.sampler import SamplingError, TermSampler, get_group_weight
from alphalode_proposer.search.sketches import parse_choice
from alphalode_proposer.search.term_parser import parse_graph


class Variation(NamedTuple):
    """A genetic operator on one parent, with its sampling weight."""

    transform: Callable[[TermSampler, Term], Term]
    weight: float
    reason: str  # Why the child may perform better; used in its hypothesis.


_NARROW_LOG_WINDOW_STD = 0.15  # For windows that must stay near the parent's horizon.
_TRANSFORM_GROUPS = [group for group in RULE_GROUPS.values() if group.topic == "{x}" and group.gives != "score"]
_STATISTIC_GROUPS = [group for group in RULE_GROUPS.values() if group.gives == "score" and group.takes and group.weight]
_CONTROL_SKETCHES = parse_choice("level(returns) | dispersion(returns) | level(ranges) | growth(activity) | depth")


def compute_horizon(term: Term) -> int | None:
    """Return the geometric mean of the windows of the first subterm of `term` that has any, or None."""
    return next(
        (round(geometric_mean(subterm.windows)) for _, subterm in term.iter_subterms() if subterm.windows), None
    )


def choose_subterm(sampler: TermSampler, term: Term, predicate: Callable[[Term], object]) -> tuple[TermPath, Term]:
    return sampler.choose_weighted((path, subterm) for path, subterm in term.iter_subterms() if predicate(subterm))


def _get_enclosing_group(term: Term, path: TermPath) -> RuleGroup:
    return dict(term.iter_subterms())[path[:-1]].group


def _is_series(term: Term) -> bool:
    return term.group.gives in SERIES_KINDS


def _is_statistic(term: Term) -> bool:
    return term.group.gives == "score" and bool(term.operands) and term.operands[0].group.gives != "score"


def _inherit_windows(sampler: TermSampler, term: Term, original: Term) -> Term:
    """Return `term` with the windows of `original`, or similar ones, so that a variation changes one property."""
    if term.rule.window_names == original.rule.window_names:
        return replace(term, windows=original.windows)
    return replace(term, windows=sampler.sample_windows(term.rule, compute_horizon(original), _NARROW_LOG_WINDOW_STD))


def aggregate_series(sampler: TermSampler, series: Term, days: int | None = None) -> Term:
    """Return a random statistic of `series`, weighted towards those in the archetype's sketches."""
    preferred = {sketch.group for sketches in sampler.prior.sketches for sketch in sketches}
    compatible = (group for group in _STATISTIC_GROUPS if group.accepts_operand(0, series.group))
    group = sampler.choose_weighted(
        compatible, lambda option: option.weight * (4 if option in preferred else 1) / len(option.takes)
    )
    return sampler.sample_term(group, series, days=days)


# Refinement keeps the theme.


def _replace_estimator(sampler: TermSampler, term: Term) -> Term:
    path, original = choose_subterm(sampler, term, lambda subterm: True)
    if original.group.name == INHERITED_GROUP:
        return term.replace_subterm(
            path, replace(original, rule=replace(original.rule, pattern=swap_estimators(original.rule.pattern)))
        )
    alternatives = (group for group in RULE_GROUPS.values() if _is_interchangeable(group, original.group))
    group = sampler.choose_weighted(alternatives, lambda option: option.weight or 1)
    return term.replace_subterm(
        path,
        _inherit_windows(
            sampler, Term(sampler.sample_rule(group, excluded=original.rule), original.operands), original
        ),
    )


def _is_interchangeable(first: RuleGroup, second: RuleGroup) -> bool:
    return first.topic == second.topic and len(first.takes) == len(second.takes) and first.name != "negated"


def _replace_horizon(sampler: TermSampler, term: Term) -> Term:
    path, original = choose_subterm(sampler, term, lambda subterm: subterm.windows)
    return term.replace_subterm(path, replace(original, windows=sampler.scale_windows(original)))


def _replace_estimator_and_horizon(sampler: TermSampler, term: Term) -> Term:
    return _replace_horizon(sampler, _replace_estimator(sampler, term))


def _replace_transform(sampler: TermSampler, term: Term) -> Term:
    path, original = choose_subterm(sampler, term, _is_series)
    base_series = original.operands[0] if original.group in _TRANSFORM_GROUPS else original
    enclosing = _get_enclosing_group(term, path)
    transforms = (
        transform
        for transform in _TRANSFORM_GROUPS
        if transform.accepts_operand(0, base_series.group) and enclosing.accepts_operand(path[-1], transform)
    )
    return term.replace_subterm(
        path,
        sampler.sample_term(
            sampler.choose_weighted(transforms, get_group_weight), base_series, days=compute_horizon(term)
        ),
    )


def _compare_with_history(sampler: TermSampler, term: Term) -> Term:
    return sampler.sample_term(RULE_GROUPS["against_history"], term, days=compute_horizon(term))


def _add_smoothing(sampler: TermSampler, term: Term) -> Term:
    return sampler.sample_term(RULE_GROUPS["smoothed"], term, days=10)


def _neutralize_control(sampler: TermSampler, term: Term) -> Term:
    horizon_sampler = replace(sampler, prior=replace(sampler.prior, days=compute_horizon(term) or sampler.prior.days))
    return sampler.sample_term(
        RULE_GROUPS["purged"], term, horizon_sampler.sample_from_sketch(sampler.choose_weighted(_CONTROL_SKETCHES))
    )


# Mutation changes the theme.


def _replace_series(sampler: TermSampler, term: Term) -> Term:
    path, _ = choose_subterm(sampler, term, lambda subterm: _is_series(subterm) or subterm.group.gives == "flag")
    enclosing = _get_enclosing_group(term, path)
    if sampler.sample_bernoulli(0.5):
        return term.replace_subterm(path, sampler.sample_operand(enclosing, path[-1]))
    return term.replace_subterm(
        path,
        choose_subterm(
            sampler, sampler.sample_score(), lambda subterm: enclosing.accepts_operand(path[-1], subterm.group)
        )[1],
    )


def _replace_field(sampler: TermSampler, term: Term) -> Term:
    """Replace one field of an inherited formula with a base field that it does not read."""
    path, original = choose_subterm(sampler, term, lambda subterm: subterm.group.name == INHERITED_GROUP)
    used_fields = get_used_fields(original.graph)
    old_field, new_field = (
        sampler.choose_weighted(sorted(used_fields)),
        sampler.choose_weighted(name for name in BASE_FIELDS if name not in used_fields),
    )
    graph = substitute_nodes(original.graph, {create_field(old_field): create_field(new_field)})
    if not is_dimensionless(graph) or (replacement := parse_graph(graph)) is None:
        raise SamplingError
    return term.replace_subterm(path, replacement)


def _replace_statistic(sampler: TermSampler, term: Term) -> Term:
    path, original = choose_subterm(sampler, term, _is_statistic)
    return term.replace_subterm(
        path, _inherit_windows(sampler, aggregate_series(sampler, sampler.choose_weighted(original.operands)), original)
    )


def _add_condition(sampler: TermSampler, term: Term) -> Term:
    path, original = choose_subterm(sampler, term, _is_statistic)
    group = RULE_GROUPS[sampler.choose_weighted(("on_days", "on_days", "contrast", "weighted"))]
    return term.replace_subterm(path, sampler.sample_term(group, original.operands[0], days=compute_horizon(original)))


def _measure_change(sampler: TermSampler, term: Term) -> Term:
    return sampler.sample_term(
        RULE_GROUPS[sampler.choose_weighted(("moved", "instability"))], term, days=compute_horizon(term)
    )


def insert_extra_field(sampler: TermSampler, term: Term) -> Term:
    """Replace a series of `term` with an extra field.

    Its unit is unknown, so it is used only where the unit cancels.
    """
    path, _ = choose_subterm(sampler, term, _is_series)
    enclosing, operand = _get_enclosing_group(term, path), sampler.sample_extra_field()
    if not enclosing.accepts_operand(path[-1], operand.group):
        transforms = (
            transform
            for transform in _TRANSFORM_GROUPS
            if transform.accepts_operand(0, operand.group) and enclosing.accepts_operand(path[-1], transform)
        )
        operand = sampler.sample_term(sampler.choose_weighted(transforms), operand)
    return term.replace_subterm(path, operand)


# Simplification makes the term smaller.


def _remove_wrapper(sampler: TermSampler, term: Term) -> Term:
    path, original = choose_subterm(sampler, term, _is_wrapper)
    return term.replace_subterm(
        path,
        original.operands[0]
        if original.group.topic == "{x}"
        else sampler.choose_weighted(original.operands, lambda operand: operand.size),
    )


def _is_wrapper(term: Term) -> bool:
    if not term.operands:
        return False
    return (
        term.group.topic == "{x}"
        or term.group.name == INHERITED_GROUP
        or term.operands[0].group.gives in ("score", "flag")
    )


def _simplify_statistic(sampler: TermSampler, term: Term) -> Term:
    path, original = choose_subterm(
        sampler,
        term,
        lambda subterm: _is_statistic(subterm) and (subterm.operands[1:] or subterm.group.name == INHERITED_GROUP),
    )
    simple_groups = (RULE_GROUPS[name] for name in ("level", "growth", "displacement", "frequency"))
    group = sampler.choose_weighted(
        [option for option in simple_groups if option.accepts_operand(0, original.operands[0].group)][:1]
    )
    return term.replace_subterm(
        path, _inherit_windows(sampler, sampler.sample_term(group, original.operands[0]), original)
    )


VARIATIONS: Mapping[str, Sequence[Variation]] = {
    "refinement": (
        Variation(_replace_estimator, 3, "another estimator may capture it with less noise"),
        Variation(_replace_estimator_and_horizon, 3, "another estimator, on another horizon, may capture it better"),
        Variation(_replace_horizon, 5, "it may act over another horizon"),
        Variation(_replace_transform, 4, "normalising the daily values first may make stocks and days more comparable"),
        Variation(_compare_with_history, 0.5, "its departure from the stock's own norm may matter more than its level"),
        Variation(_add_smoothing, 1, "smoothing may remove noise that does not last"),
        Variation(_neutralize_control, 0.8, "it may be clearer once a familiar effect is taken out"),
    ),
    "mutation": (
        Variation(_replace_series, 6, "the same pattern may show in another quantity"),
        Variation(_replace_statistic, 4, "another property of the same quantity may carry information too"),
        Variation(_add_condition, 2, "some days may carry more of that information than others"),
        Variation(_measure_change, 0.4, "how it changes may matter as well as where it stands"),
        Variation(_replace_field, 4, "the same pattern may show in another field"),
        Variation(insert_extra_field, 2, "the same pattern may show in another field"),
    ),
    "simplification": (
        Variation(_remove_wrapper, 6, "its core alone may do the work, with less to overfit"),
        Variation(_replace_estimator, 3, "a plainer estimator may do the work, with less to overfit"),
        Variation(
            _simplify_statistic, 1, "a plain statistic of its main quantity may do the work, with less to overfit"
        ),
    ),
}


# Crossover combines subterms of two parents.


def _insert_donor_subterm(sampler: TermSampler, recipient: Term, donor: Term) -> Term:
    path, _ = choose_subterm(sampler, recipient, lambda subterm: subterm.group.gives != "score")
    enclosing = _get_enclosing_group(recipient, path)
    return recipient.replace_subterm(
        path, choose_subterm(sampler, donor, lambda subterm: enclosing.accepts_operand(path[-1], subterm.group))[1]
    )


def _combine_series(sampler: TermSampler, first: Term, second: Term) -> Term:
    _, first_series = choose_subterm(sampler, first, _is_series)
    _, second_series = choose_subterm(sampler, second, lambda subterm: subterm.group.gives != "score")
    if second_series.group.gives != "flag" and sampler.sample_bernoulli(0.3):
        flag_groups = (group for group in RULE_GROUPS.values() if group.gives == "flag" and len(group.takes) == 1)
        second_series = sampler.sample_term(
            sampler.choose_weighted(
                (option for option in flag_groups if option.accepts_operand(0, second_series.group)), get_group_weight
            ),
            second_series,
        )
    binary_groups = (group for group in _STATISTIC_GROUPS if len(group.takes) == 2)
    group = sampler.choose_weighted(
        (
            option
            for option in binary_groups
            if option.accepts_operand(0, first_series.group) and option.accepts_operand(1, second_series.group)
        ),
        get_group_weight,
    )
    return sampler.sample_term(group, first_series, second_series, days=compute_horizon(first))


def apply_crossover(sampler: TermSampler, first: Term, second: Term, sign_product: int) -> tuple[Term, str]:
    """Return a child and the reason for its hypothesis.

    `sign_product` is 1 if both parents predict in the same direction, -1 if they do not, and 0 if that is unknown.
    """
    if sampler.sample_bernoulli(0.5):
        first, second = second, first
    method = sampler.choose_weighted(
        ("graft",) * 4 + ("relate",) * 2 + ("blend",) * (4 if sign_product else 2) + ("amplify",)
    )
    if method == "graft":
        return _insert_donor_subterm(sampler, first, second), "the pattern of one may show in a quantity of the other"
    if method == "relate":
        return _combine_series(sampler, first, second), "the relation between their quantities may say more than either"
    if method == "amplify":
        return sampler.sample_term(RULE_GROUPS["amplified"], first, second), "one may work best where the other is high"
    group_name = "joint" if (sign_product or sampler.choose_weighted((1, -1))) > 0 else "versus"
    return sampler.sample_term(
        RULE_GROUPS[group_name], first, second
    ), "together they may cancel some of each other's noise"
