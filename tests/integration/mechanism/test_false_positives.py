"""Admission under an adaptive search, and on short data."""

from dataclasses import replace
from statistics import NormalDist

import pytest
from scipy import stats

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.errors import BadInput
from alphalode_factors import engine
from alphalode_factors.engine.significance import compute_robust_t
from alphalode_factors.language import compile_factor
from alphalode_ingest.simulator import simulate_market
from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import resolve_campaign
from alphalode_research.config.segments import parse_period
from alphalode_research.ledger import Ledger, Round, Trial, apply_event, fold_events
from alphalode_research.methods.mechanism import admission
from alphalode_research.methods.mechanism.power import compute_detectable_ic


def create_ledger(has_confirmation, preset="default", **admission):
    segments = pb.Segments(confirmation=pb.Period(first="2020-01-01") if has_confirmation else None)
    campaign = resolve_campaign({"name": "c", "data": "d", "preset": preset, "admission": admission})
    return Ledger("c", pb.CampaignStarted(scope=pb.Scope(segments=segments)), campaign)


def create_statistic(t, day_count):
    return pb.Statistic(mean=t / day_count**0.5, t=t, days=day_count)


def judge_trial(ledger, train_t, confirmation_t=None, parents=()):
    """Judge a round of one scored and audited trial. Return the new ledger and the verdict."""
    number, train = len(ledger.rounds) + 1, create_statistic(train_t, 1000)
    trial = Trial(
        f"T{number}-01",
        number,
        pb.Slot(),
        direction=pb.Direction(parents=parents),
        score=pb.Score(accepted=len(ledger.accepted), coverage=1, rank_ic=train, partial_ic=train, deciles=range(10)),
        audit=pb.Audit(confirmation=None if confirmation_t is None else create_statistic(confirmation_t, 500)),
    )
    ledger = replace(ledger, rounds=(*ledger.rounds, Round(number, {trial.id: trial})))
    while ledger.open_round:
        for event in admission.judge_round(ledger):
            ledger = apply_event(ledger, event)
    return ledger, ledger.find_trial(trial.id).verdict


@pytest.mark.parametrize("preset", ["default", "mechanism"])
def test_overfitted_trials_share_five_percent_of_confirmation_passes(preset):
    ledger = create_ledger(True, preset)
    for _ in range(60):
        ledger, _ = judge_trial(ledger, 12, 0.1)
    assert 0.045 < sum(trial.verdict.alpha_spent for trial in ledger.iter_trials()) < 0.05
    assert [judge_trial(ledger, 12, t)[1].test for t in (3.5, 4.5)] == ["confirmation", ""]


@pytest.mark.parametrize("train_t", [2.5, 12])
def test_alpha_spent_is_the_probability_of_passing(train_t):
    ledger = create_ledger(True)
    min_t = -NormalDist().inv_cdf(judge_trial(ledger, train_t, 0.1)[1].alpha_spent)
    assert [judge_trial(ledger, train_t, min_t + step)[1].test for step in (-0.01, 0.01)] == ["confirmation", ""]


def test_an_acceptance_lowers_the_next_confirmation_threshold():
    ledger = create_ledger(True)
    assert judge_trial(ledger, 12, 1.9)[1].test == "confirmation"
    ledger, verdict = judge_trial(ledger, 12, 2.0)
    assert (verdict.test, judge_trial(ledger, 12, 1.7)[1].test) == ("", "")


def test_stored_settings_keep_the_fixed_confirmation_threshold():
    ledger, verdict = judge_trial(create_ledger(True, false_positive_rate=0), 12, 0.1)
    assert (verdict.alpha_spent, judge_trial(ledger, 12, 1.5)[1].test) == (0, "")


def test_without_confirmation_each_rejected_ancestor_multiplies_the_trial_count():
    ledger, _ = judge_trial(create_ledger(False), 2.5)
    ledger, _ = judge_trial(ledger, 2.5, parents=["T1-01"])
    ledger, _ = judge_trial(ledger, 12)
    thresholds = [judge_trial(ledger, 4, parents=parents)[1].bar for parents in ([], ["T3-01"], ["T1-01"], ["T2-01"])]
    assert thresholds == [admission.compute_bonferroni_threshold(trial_count) for trial_count in (4, 4, 4**2, 4**3)]


def test_the_detectable_ic_has_eighty_percent_power_at_few_degrees_of_freedom():
    ledger = create_ledger(False)
    ledger.started.survey.CopyFrom(pb.DataSurveyed(standard_error=0.01, degrees_of_freedom=24))
    critical_t = stats.t.isf(stats.norm.sf(admission.compute_bonferroni_threshold(500)), 24)
    assert stats.nct.sf(critical_t, 24, compute_detectable_ic(ledger) / 0.01) == pytest.approx(0.8, abs=0.02)


def test_eval_and_campaigns_use_the_robust_t_and_short_data_names_the_needed_span(home):
    alphalode.simulate("short", years=2, members=40, seed=0)
    settings = 'data = "short"\nrounds = 1\nslots = 5\nadmission.beyond_baseline = false\n'
    with pytest.raises(BadInput, match=r"horizon.*\b20\b.*\b400\b.*\b22 months"):
        alphalode.run(f'name = "refused"\nhorizon = 20\n{settings}')
    alphalode.run(f'name = "c"\n{settings}')
    ledger = fold_events(fetch_events("c"))
    trial = max(ledger.iter_trials(), key=lambda trial: trial.partial_t)
    assert ledger.started.survey.degrees_of_freedom == ledger.started.survey.days // 15

    market, _ = simulate_market(pb.Simulation(years=2, members=40))
    sample = engine.Sample.from_panel(
        engine.Panel.from_market(market), *parse_period(ledger.started.scope.segments.train)
    )
    pool, [factor] = engine.Pool.create_empty(sample), engine.prepare_factors(sample, [compile_factor(trial.code)])
    [measures] = engine.score_against_pool(sample, [factor], pool)
    assert trial.score.partial_ic.t == pytest.approx(compute_robust_t(measures.partial_ic, factor, pool))
    eval_t = alphalode.evaluate(trial.code, "short")["t"][0]
    assert eval_t == pytest.approx(compute_robust_t(measures.rank_ic, factor, pool))
