"""Each rule of the mechanism method, checked against precomputed values."""

import math
import random
from collections import Counter
from datetime import date

import numpy as np
import pytest
from scipy import stats

from alphalode_proto import v1 as pb
from alphalode_research.archetypes import MECHANISMS
from alphalode_research.config import segments
from alphalode_research.config.campaign import resolve_campaign
from alphalode_research.ledger import Ledger, Round, Trial
from alphalode_research.methods import notes
from alphalode_research.methods.mechanism import admission, parent_selection
from alphalode_research.methods.mechanism.briefing import limit_themes, select_informative_trials
from alphalode_research.methods.mechanism.search import allocate_mechanisms
from alphalode_research.methods.registry import get_admission_rule

RISING_DECILES = list(range(10))


def create_score(rank_ic=0.03, t=5.0, coverage=0.9, nearest=0.1, deciles=RISING_DECILES, turnover=0.2):
    return pb.Score(
        coverage=coverage,
        rank_ic=pb.Statistic(mean=rank_ic, days=100),
        partial_ic=pb.Statistic(t=t),
        nearest=pb.Correlation(name="other", value=nearest),
        deciles=deciles,
        turnover=turnover,
    )


def create_child_trial(t=None, action="refinement", threshold=4.0, accepted=False, name="T2-01"):
    return Trial(
        name,
        2,
        pb.Slot(),
        direction=pb.Direction(action=action),
        score=None if t is None else create_score(t=t),
        verdict=None if t is None else pb.TrialJudged(bar=threshold),
        admitted=pb.FactorAdmitted() if accepted else None,
    )


@pytest.mark.parametrize(("trials", "expected"), [(1, 3.21), (10, 3.82), (100, 4.35), (600, 4.73)])
def test_threshold_rises_with_the_trial_count(trials, expected):
    assert round(admission.compute_bonferroni_threshold(trials), 2) == expected
    assert admission.compute_bonferroni_threshold(trials) == pytest.approx(
        stats.norm.isf(stats.norm.sf(3) / (2 * trials))
    )


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"coverage": 0.49, "rank_ic": 0, "nearest": 0.9, "t": 0, "deciles": RISING_DECILES[::-1]}, "coverage"),
        ({"rank_ic": 0, "nearest": 0.9, "t": 0, "deciles": RISING_DECILES[::-1]}, "direction"),
        ({"nearest": 0.71, "t": 0, "deciles": RISING_DECILES[::-1]}, "correlation"),
        ({"nearest": -1.0}, "correlation"),
        ({"t": 3.99, "deciles": RISING_DECILES[::-1]}, "significance"),
        ({"t": -9.0}, "significance"),
        ({"t": math.nan}, "significance"),
        ({"deciles": RISING_DECILES[::-1], "turnover": 0.9}, "deciles"),
        ({"turnover": 0.51}, "turnover"),
        ({"coverage": 0.5, "nearest": 0.7, "t": 4.0, "turnover": 0.5}, None),
        ({"rank_ic": -0.03, "t": -4.0, "deciles": RISING_DECILES[::-1]}, None),
    ],
)
def test_first_failed_test_is_the_rejection_reason(overrides, expected):
    rejection = admission.find_training_rejection(
        create_score(**overrides), admission.DEFAULT_CONFIG, threshold=4.0, max_turnover=0.5
    )
    assert (rejection and rejection[0]) == expected


@pytest.mark.parametrize("deciles", [[3, 1, 2, 5, 4, 9, 7, 8, 6, 10], [1, 1, 2, 2, 0, 5, 5, 3, 9, 1]])
def test_monotonicity_is_the_spearman_correlation(deciles):
    assert admission.compute_monotonicity(deciles) == pytest.approx(stats.spearmanr(RISING_DECILES, deciles).statistic)


def test_deciles_left_empty_by_ties_are_skipped():
    assert admission.compute_monotonicity([math.nan] * 4 + [0.0] + [math.nan] * 4 + [0.1]) == pytest.approx(1)
    assert admission.compute_monotonicity([math.nan] * 9 + [0.1]) == 0


@pytest.mark.parametrize(
    ("sign", "t", "passes"), [(1, 2.0, True), (1, 1.99, False), (-1, -2.5, True), (-1, 2.5, False)]
)
def test_confirmation_needs_a_t_of_two_in_the_training_direction(sign, t, passes):
    rejection = admission.find_audit_rejection(
        pb.Audit(confirmation=pb.Statistic(t=t)), create_score(rank_ic=sign), admission.DEFAULT_CONFIG, 4.0
    )
    assert (rejection is None) == passes
    assert passes or not any(character.isdigit() for character in rejection[1])


@pytest.mark.parametrize(("threshold", "passes"), [(4.24, True), (4.25, False)])
def test_pooled_t_must_reach_the_threshold(threshold, passes):
    # The sums are 24 and 6, with standard errors of 5 and 5: 30 / sqrt(50) = 4.243.
    train, confirmation = pb.Statistic(mean=-0.012, days=2000, t=-4.8), pb.Statistic(mean=-0.008, days=750, t=-1.2)
    rules = admission.DEFAULT_CONFIG.model_copy(update={"pooled": True, "confirmation_t": 1.0})
    train_score = pb.Score(rank_ic=train, partial_ic=train)
    assert (
        admission.find_audit_rejection(pb.Audit(confirmation=confirmation), train_score, rules, threshold) is None
    ) == passes


@pytest.mark.parametrize(("slots", "min_slots"), [(20, 3), (64, 9), (5, 1), (6, 1)])
def test_every_mechanism_gets_its_minimum_slots(slots, min_slots):
    trial_counts = dict.fromkeys(MECHANISMS, 1000)
    shares = Counter(allocate_mechanisms(slots, 0.15, {"risk": 900}, trial_counts, random.Random(0)))
    assert shares == dict.fromkeys(MECHANISMS, min_slots) | {"risk": slots - 4 * min_slots}


def test_remaining_slots_follow_the_beta_draws():
    # One success in one trial is Beta(2, 1). It exceeds four uniform draws with probability 1/3, the integral of 2x *
    # x^4.
    shares = Counter(allocate_mechanisms(6000, 0, {"risk": 1}, {"risk": 1}, random.Random(0)))
    assert shares["risk"] / 6000 == pytest.approx(1 / 3, abs=0.02)
    assert shares["liquidity"] / 6000 == pytest.approx(1 / 6, abs=0.02)


def test_fertility_is_the_mean_excess_t_of_the_three_best_children():
    children = [
        create_child_trial(5.0),
        create_child_trial(1.0),
        create_child_trial(3.0),
        create_child_trial(4.5, threshold=4.25),
        create_child_trial(),
    ]
    assert parent_selection.compute_offspring_quality(children) == pytest.approx((1.0 + 0.25 - 1.0) / 3)
    assert math.isnan(parent_selection.compute_offspring_quality([create_child_trial()]))


def test_distance_averages_structure_and_correlation_over_the_ten_nearest():
    assert parent_selection.compute_mean_distance([0.8, 0.4, 0.9], [-0.6, 0.2]) == pytest.approx((0.6 + 0.6 + 0.9) / 3)
    assert parent_selection.compute_mean_distance([0.2] * 10 + [1.0] * 5, [0.8] * 10 + [0.0] * 5) == pytest.approx(0.2)


def test_metrics_are_smoothed_over_related_trials_only():
    metrics = np.array([[4.0, np.nan], [2.0, -1.0], [8.0, -3.0], [1.0, np.nan]])
    related = np.array([[1, 0.6, 0.3, 0.1], [0.6, 1, 0, 0], [0.3, 0, 1, 0], [0.1, 0, 0, 1]])
    expected = [[(4 + (0.6 * 2 + 0.3 * 8) / 0.9) / 2, (-0.6 - 0.9) / 0.9], [3, -1], [6, -3], [1, -2]]
    assert parent_selection.smooth_objectives(metrics, related) == pytest.approx(np.array(expected))


def test_parents_are_sorted_by_pareto_front_then_crowding_then_index():
    # The Pareto front is 1, 2, 3 and 4. Its extremes come first. The crowding distance is 0.9 + 0.9 for 3, and 0.5 +
    # 0.5 for 2.
    metrics = np.array([[1, 1], [0, 10], [1, 9], [5, 5], [10, 0], [0.5, 0.5]], float)
    assert parent_selection.argsort_pareto(metrics) == [1, 4, 3, 2, 0, 5]


def test_lineage_counts_the_children():
    children = [
        create_child_trial(2.0),
        create_child_trial(6.0, "mutation", accepted=True, name="T2-05"),
        create_child_trial(None, "mutation"),
    ]
    assert notes.summarize_lineage(children) == pb.Lineage(
        refinements=1, mutations=2, unevaluated=1, accepted=["T2-05"], best_child_t=6.0
    )


def test_truncated_trial_list_keeps_the_strongest_and_samples_the_rest():
    trials = [create_child_trial(float(t)) for t in range(12)]
    assert [trial.partial_t for trial in select_informative_trials(trials, 4)] == [0, 5, 10, 11]


def test_truncated_theme_list_keeps_the_prioritized_and_the_newest():
    assert limit_themes(list("abcdefg"), {"b", "d"}, 4) == list("bdfg")


def create_planned_ledger(earlier_trial_count=0, **keys):
    """Return a ledger that plans ten rounds of ten trials.

    The standard errors are 0.003 in training, 0.004 in confirmation and 0.0024 pooled.
    """
    started = pb.CampaignStarted(survey=pb.DataSurveyed(standard_error=0.003, confirmation_error=0.004))
    earlier_round = Round(1, dict.fromkeys(range(earlier_trial_count), create_child_trial()), pb.RoundClosed())
    table = {"name": "c", "data": "d", "preset": "mechanism", "rounds": 10, "slots": 10, **keys}
    return Ledger("c", started, resolve_campaign(table), rounds=(earlier_round,) * bool(earlier_trial_count))


@pytest.mark.parametrize(
    ("ledger", "expected"),
    [
        (create_planned_ledger(), (4.35 + 0.84) * 0.003),
        (create_planned_ledger(budget={"trials": 10}), (3.82 + 0.84) * 0.003),
        (create_planned_ledger(earlier_trial_count=500), (4.73 + 0.84) * 0.003),
        (create_planned_ledger(admission={"pooled": True}), (4.35 + 0.84) * 0.0024),
        (create_planned_ledger(admission={"pooled": True, "screen": 0.9}), (0.9 * 4.35 + 0.84) * 0.003),
        (create_planned_ledger(admission={"confirmation_t": 4}), (4 + 0.84) * 0.004),
        (create_planned_ledger(preset="xalpha"), 0),
    ],
)
def test_detectable_ic_is_that_of_the_strictest_test(ledger, expected):
    assert get_admission_rule(ledger).compute_detectable_ic(ledger) == pytest.approx(expected, rel=2e-3)


def test_twelve_years_are_split_into_whole_years():
    split = segments.split_period(pb.Period(first="2010-01-04", last="2021-12-31"))
    assert dict(split.list_ranges()) == {
        "train": (date(2011, 1, 1), date(2016, 12, 31)),
        "confirmation": (date(2017, 1, 1), date(2019, 12, 31)),
        "validation": (date(2020, 1, 1), date(2020, 12, 31)),
        "holdout": (date(2021, 1, 1), date(2021, 12, 31)),
    }


@pytest.mark.parametrize("years", range(1, 31))
def test_any_span_can_be_split_and_eight_years_give_three_of_confirmation(years):
    span = pb.Period(first="2000-01-03", last=f"{1999 + years}-12-29")
    split = segments.split_period(span)
    train = segments.resolve_segments(split, span).train
    assert span.first <= train.first < train.last <= span.last
    assert (train.last == span.last) == (years == 1)
    assert years < 8 or (split.confirmation[1] - split.confirmation[0]).days >= 3 * 365 - 2
