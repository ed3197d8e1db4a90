"""The XAlpha paper's formulas and thresholds, on synthetic metrics."""

import math
import random

import pytest

from alphalode_factors.language import compute_discount
from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import resolve_campaign
from alphalode_research.ledger import Trial
from alphalode_research.methods.xalpha import breeding, cycles, feedback, scores, survivor_selection
from alphalode_research.methods.xalpha.scores import Robustness
from alphalode_research.methods.xalpha.survivor_selection import Individual
from alphalode_research.month_windows import count_months, list_window_starts

PRESET = resolve_campaign({"name": "c", "data": "d", "preset": "xalpha"})
RULES = PRESET.admission
STABLE_RANK_ICS = (0.02, 0.03, 0.04, 0.05, 0.06)


def compute_sigmoid(z):
    return 1 / (1 + math.exp(-z))


def create_window(test, fit=0.03, icir=0.2, positive=0.6):
    return pb.RollingWindow(fit_rank_ic=fit, fit_rank_icir=icir, fit_positive=positive, test_rank_ic=test)


def create_metrics(rank_ic=0.05, tests=STABLE_RANK_ICS, **overrides):
    ic_metrics = {"ic": rank_ic, "icir": 5 * rank_ic, "rank_icir": 6 * rank_ic, "positive": 0.6}
    return_metrics = {"top_excess": 0.001, "long_short": 0.002}
    return pb.SplitFigures(
        rank_ic=rank_ic, windows=map(create_window, tests), **ic_metrics | return_metrics | overrides
    )


def create_candidate(number, train, combined=None, digest=None, archetype="C101"):
    score = pb.Score(evidence=pb.Evidence(train=train, combined=combined or train))
    passed, direction = pb.CandidatePassed(digest=digest or str(number)), pb.Direction(archetype=archetype)
    return Individual.from_trial(Trial(f"T1-{number:02d}", 1, pb.Slot(), direction, passed=passed, score=score), RULES)


def create_ascending_candidates(count, step=0.002, first=1):
    """Return `count` candidates whose RankIC rises by `step` from one to the next."""
    return [create_candidate(number, create_metrics(step * number)) for number in range(first, first + count)]


def get_trial_numbers(candidates):
    return sorted(int(candidate.trial.id[3:]) for candidate in candidates)


def get_normal_gate_passes(candidates, is_warm_up=False):
    return get_trial_numbers(set(candidates) - set(survivor_selection.apply_normal_gate(candidates, RULES, is_warm_up)))


def test_the_preset_has_the_papers_sizes():
    assert (PRESET.slots, RULES.parents, PRESET.search.generations, RULES.library_budget) == (64, 80, 10, 6)
    assert (PRESET.horizon, PRESET.search.guided_cycles, RULES.max_correlation) == (10, 5, 0.95)
    assert PRESET.rounds == 1 + PRESET.search.generations


@pytest.mark.parametrize(("value", "z"), [(0.015, 0), (0.03, 1), (0.0, -1), (0.06, 3), (0.5, 3), (-0.5, -3)])
def test_metric_is_centered_scaled_and_clipped(value, z):
    assert scores.normalize_metric(value) == pytest.approx(compute_sigmoid(z))


def test_the_alpha_score_weighs_rank_ic_and_ic():
    assert scores.compute_alpha_score(create_metrics(0.045, ic=0.0)) == pytest.approx(
        0.7 * compute_sigmoid(2) + 0.3 * compute_sigmoid(-1)
    )


@pytest.mark.parametrize(
    ("complexity", "expected"),
    [(0, 1), (5.4, 0.95), (10.8, 0.9), (12.9, 0.825), (15, 0.75), (15.2, 0.75 * math.exp(-0.05)), (16, 0.7), (99, 0.7)],
)
def test_the_discount_is_piecewise_with_a_floor(complexity, expected):
    assert compute_discount(complexity) == pytest.approx(expected)


def test_the_rolling_score_counts_every_window_with_values():
    fits = [
        create_window(0.03),
        create_window(0.06),
        create_window(-0.015, fit=0.004),
        create_window(0.03, icir=0.04),
        create_window(0.045, positive=0.4),
    ]
    robustness = scores.compute_robustness(pb.SplitFigures(windows=[*fits, create_window(None)]), RULES.rolling)
    ratio = 0.03 / math.sqrt((0.03**2 + 0.045**2 + 0.015**2) / 4)
    assert vars(robustness) == pytest.approx(vars(Robustness(6, 5, 0.4, 0.03, 0.8, ratio, -0.015)))
    expected = (
        0.25 * 0.4
        + 0.3 * compute_sigmoid(1)
        + 0.2 * 0.8
        + 0.2 * compute_sigmoid((ratio - 0.5) / 0.5)
        + 0.05 * compute_sigmoid(-2)
    )
    assert robustness.score == pytest.approx(expected)


def test_only_the_normal_score_is_discounted_and_only_the_elite_score_uses_confirmation():
    evidence = pb.Evidence(train=create_metrics(0.03), combined=create_metrics(0.045))
    rolling_score = scores.compute_robustness(evidence.train, RULES.rolling).score
    assert scores.compute_normal_score(evidence, 15, RULES) == pytest.approx(
        (0.7 * compute_sigmoid(1) + 0.3 * rolling_score) * 0.75
    )
    assert scores.compute_elite_score(evidence, RULES) == pytest.approx(0.7 * compute_sigmoid(2) + 0.3 * rolling_score)


def test_the_elite_score_has_no_rolling_part_without_the_rolling_gate():
    evidence = pb.Evidence(combined=create_metrics(0.045, tests=STABLE_RANK_ICS[:4]))
    assert scores.compute_elite_score(evidence, RULES) == pytest.approx(0.7 * compute_sigmoid(2))


@pytest.mark.parametrize(
    ("gate", "minimums"),
    [
        (RULES.normal, Robustness(4, 3, 0.25, -0.005, 0.45, -0.05)),
        (RULES.elite, Robustness(5, 5, 0.55, 0.01, 0.6, 0.1)),
    ],
)
def test_each_minimum_of_a_rolling_gate_is_enforced(gate, minimums):
    assert scores.find_rolling_rejection(minimums, gate) is None
    for name in vars(minimums).keys() - {"worst"}:
        assert scores.find_rolling_rejection(
            Robustness(**vars(minimums) | {name: getattr(minimums, name) - 1e-6}), gate
        ), name


def test_the_static_gates_take_percentiles_of_the_generation():
    candidates = create_ascending_candidates(11, 0.005)
    assert get_normal_gate_passes(candidates) == [7, 8, 9, 10, 11]
    assert get_trial_numbers(survivor_selection.select_elites(candidates, RULES, is_warm_up=False)) == [9, 10, 11]
    pool = [candidate.train for candidate in candidates]
    assert (
        scores.compute_static_thresholds(pool, RULES.normal).ic,
        scores.compute_static_thresholds(pool, RULES.elite).ic,
    ) == pytest.approx((0.03, 0.04))


@pytest.mark.parametrize(("gate", "rank_ic", "positive"), [(RULES.normal, 0.005, 0.5), (RULES.elite, 0.01, 0.55)])
def test_static_gates_have_absolute_minimums(gate, rank_ic, positive):
    def find_rejection(metrics):
        return scores.find_static_rejection(metrics, scores.compute_static_thresholds([metrics], gate))

    assert find_rejection(create_metrics(rank_ic, positive=positive)) is None
    assert find_rejection(create_metrics(rank_ic - 1e-6, positive=positive))[0] == "strength"
    assert find_rejection(create_metrics(rank_ic, positive=positive - 1e-6))[0] == "consistency"


def test_one_secondary_metric_is_enough():
    thresholds = create_metrics(0.03)
    assert scores.find_static_rejection(create_metrics(ic=0, icir=0, rank_icir=0), thresholds)[0] == "stability"
    assert scores.find_static_rejection(create_metrics(ic=0, icir=1, rank_icir=0), thresholds) is None


def test_warm_up_keeps_a_share_of_what_passes_the_rolling_gate():
    weak = create_ascending_candidates(20, 0.0001)  # All are below the static minimums.
    unstable = create_candidate(21, create_metrics(0.09, tests=(-0.02, -0.03, 0.01, -0.01, -0.02)))
    assert get_normal_gate_passes([*weak, unstable], is_warm_up=True) == list(range(12, 21))
    assert get_trial_numbers(survivor_selection.select_elites([*weak, unstable], RULES, is_warm_up=True)) == [
        18,
        19,
        20,
    ]
    assert get_normal_gate_passes([*weak, unstable]) == []


@pytest.mark.parametrize("warming", [True, False])
@pytest.mark.parametrize("zeroed_metric", ["top_excess", "long_short"])
def test_elite_needs_positive_top_excess_and_long_short_returns(zeroed_metric, warming):
    assert survivor_selection.select_elites([create_candidate(1, create_metrics())], RULES, warming)
    assert not survivor_selection.select_elites(
        [create_candidate(1, create_metrics(), create_metrics(**{zeroed_metric: 0}))], RULES, warming
    )


def test_novelty_is_injected_at_generations_3_and_7():
    assert [generation for generation in range(11) if cycles.is_injection_generation(generation, PRESET.search)] == [
        3,
        7,
    ]
    seven_generations = PRESET.search.model_copy(update={"generations": 7})
    assert [generation for generation in range(8) if cycles.is_injection_generation(generation, seven_generations)] == [
        3
    ]  # never at the last step
    assert scores.compute_share_count(PRESET.slots, PRESET.search.novelty_share) == 32


def test_fresh_seeds_need_both_ratios_at_the_65th_percentile_of_those_forwarded():
    batch = [
        *create_ascending_candidates(19),
        create_candidate(20, create_metrics(0.04, icir=0)),
        create_candidate(21, create_metrics(0.042, rank_icir=0)),
    ]
    assert get_trial_numbers(set(batch) - set(survivor_selection.apply_novelty_gate(batch, RULES))) == [
        15,
        16,
        17,
        18,
        19,
    ]


def test_the_redundancy_filter_keeps_the_better_of_a_pair():
    incumbent, (a, b, c, d), duplicate = (
        create_candidate(9, create_metrics(0.001)),
        create_ascending_candidates(4),
        create_candidate(5, create_metrics(), digest="9"),
    )
    correlations = {frozenset(pair): -0.97 for pair in [("T1-04", "T1-03"), ("T1-03", "T1-02"), ("T1-01", "T1-09")]}
    rejections = survivor_selection.find_redundant([a, b, c, d, duplicate], [incumbent], [incumbent], correlations)
    assert get_trial_numbers(rejections) == [1, 3, 5]  # Candidate 2 is correlated only with a rejected one.
    assert "0.97 with T1-04" in rejections[c][1]
    assert "rewrite of T1-09" in rejections[duplicate][1]


def test_hybrid_pool_keeps_the_top_half_and_samples_the_rest():
    ranked = survivor_selection.sort_by_normal_score(create_ascending_candidates(20))
    assert survivor_selection.fill_pool(ranked, 8, "top-k", random.Random(0)) == ranked[:8]
    pools = [survivor_selection.fill_pool(ranked, 8, "hybrid", random.Random(seed)) for seed in range(50)]
    assert all(pool[:4] == ranked[:4] and len(set(pool)) == 8 for pool in pools)
    assert sum(ranked[4] in pool for pool in pools) > sum(ranked[14] in pool for pool in pools) > 0


def test_new_elites_have_a_quota_of_a_full_archive():
    rules = RULES.model_copy(update={"archive": 10, "archive_quota": 0.2, "pool": "top-k"})
    assert get_trial_numbers(
        survivor_selection.update_archive(
            create_ascending_candidates(10, first=11), create_ascending_candidates(5), rules, random.Random(0)
        )
    ) == [4, 5, *range(13, 21)]


def test_library_admits_the_top_half_above_its_threshold_and_six_at_most():
    # 0.75 is the alpha score of a RankIC and an IC of 0.0315.
    assert get_trial_numbers(survivor_selection.select_for_library(create_ascending_candidates(35, 0.001), RULES)) == [
        34,
        35,
    ]
    assert get_trial_numbers(survivor_selection.select_for_library(create_ascending_candidates(31, 0.001), RULES)) == []
    assert get_trial_numbers(
        survivor_selection.select_for_library(create_ascending_candidates(55, 0.001), RULES)
    ) == list(range(50, 56))


def test_buffer_holds_eight_trials_with_at_most_two_per_family():
    archetypes = [f"C{family}0{member}" for family in range(1, 7) for member in (1, 1, 2)]
    trials = [
        create_candidate(number, create_metrics(), archetype=archetype).trial
        for number, archetype in enumerate(archetypes, 1)
    ]
    assert [int(trial.id[3:]) for trial in feedback.select_diverse_trials(trials, {})] == [1, 2, 4, 5, 7, 8, 10, 11]
    assert trials[2] in feedback.select_diverse_trials(trials, {"T1-03": "C1601"})  # the attributed archetype counts


def test_parents_are_sampled_by_weight_and_a_field_is_never_simplified():
    parents = {f"T1-{number}": 3 if number < 200 else 1 for number in range(400)} | dict.fromkeys(
        breeding.PARENT_FIELDS, 4
    )
    sampled = list(breeding.sample_offspring(parents, 300, PRESET.search, random.Random(0)))
    assert {(action, len(set(names))) for action, names in sampled} == {
        ("mutation", 1),
        ("crossover", 2),
        ("simplification", 1),
    }
    first_parent_weights = [parents[names[0]] for _, names in sampled]
    assert first_parent_weights.count(3) > 2 * first_parent_weights.count(1)
    assert not [names for action, names in sampled if action == "simplification" and names[0] in breeding.PARENT_FIELDS]


def test_the_papers_calendar_has_19_and_23_windows():
    train, confirmation = (
        pb.Period(first="2011-01-01", last="2020-12-31"),
        pb.Period(first="2021-01-01", last="2021-12-31"),
    )
    spans = RULES.rolling.fit_months, RULES.rolling.test_months, RULES.rolling.step_months
    assert spans == (60, 6, 3)
    assert [len(list_window_starts(count_months(train, last), *spans)) for last in (train, confirmation)] == [19, 23]
