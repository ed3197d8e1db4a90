"""In the default preset, an accepted factor is new relative to the classic set and the prediction's baseline."""

import itertools
from datetime import date

import numpy as np
import polars as pl
import pytest
from support.mechanism_script import create_draft, generate_mechanism_reply, parse_trial_id
from support.product import build_campaign_toml
from support.scripted_llm import run_scripted_llm

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.settings import load_settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator.handlers import mining
from alphalode_factors import engine
from alphalode_factors.engine import Baseline, Panel, Sample
from alphalode_factors.language import compile_factor, get_builtin_factors
from alphalode_ingest import simulator
from alphalode_ingest.simulator import planted_effects
from alphalode_ingest.simulator.mechanisms import MECHANISMS, Mechanism
from alphalode_proto import v1 as pb
from alphalode_research.methods.mechanism import admission

REVERSAL = Mechanism("reversal", "", (10,), "", lambda window: 1 - pl.col("close") / pl.col("close").shift(window))
EXPRESSIONS = (
    "df['close'].pct_change(11)",  # nearly Alpha158's ROC10
    "df['close_location_range_1d_ohlc'].rolling(10).mean()",  # a proxy of it
    "df['upper_shadow_to_range_1d_ohlc'].rolling(20).mean()",  # the planted effect that the baseline lacks
)


def run_campaign(name, keys=""):
    """Run one round that proposes EXPRESSIONS. Return each trial's first score and its failed test."""

    def generate_reply(request):
        return (
            create_draft(EXPRESSIONS[int(parse_trial_id(request)[-2:]) - 1])
            if request.schema_name == "Draft"
            else generate_mechanism_reply(request)
        )

    with run_scripted_llm(generate_reply) as server:
        alphalode.run(
            build_campaign_toml(name, "market", rounds=1, slots=3, extra_toml=f"model = {server.table}\n{keys}")
        )
    events = fetch_events(name)
    scores = {
        event.trial: event.candidate_scored.score for event in reversed(events) if event.HasField("candidate_scored")
    }
    failed_tests = {event.trial: event.trial_judged.test for event in events if event.HasField("trial_judged")}
    return [scores[trial] for trial in sorted(scores)], [failed_tests[trial] for trial in sorted(failed_tests)]


@pytest.fixture
def market(home, monkeypatch):
    """50 members, with a textbook effect and a new one."""
    [upper_shadow] = [mechanism for mechanism in MECHANISMS if mechanism.name == "upper_shadow"]
    monkeypatch.setattr(planted_effects, "MECHANISMS", (REVERSAL, upper_shadow))
    with alphalode.connect():
        alphalode.simulate("market", seed=1, members=50, years=10, effects=2, rank_ic=0.12)
        yield


def test_only_the_effect_that_the_baseline_lacks_is_accepted(market):
    (copy, proxy, _), tests = run_campaign("default")
    assert tests == ["correlation", "significance", ""]
    assert copy.nearest.name in {source.name for source in get_builtin_factors("alpha158")}
    assert abs(copy.nearest.value) > 0.9
    assert abs(proxy.rank_ic.t) > 3.5
    assert abs(proxy.partial_ic.t) < 2.5

    _, tests = run_campaign("without", "admission.beyond_baseline = false")
    assert tests[0] == ""


def test_references_replace_alpha158_and_the_classic_set_stays(market, tmp_path):
    (tmp_path / "own.py").write_text(
        create_draft("df['upper_shadow_to_range_1d_ohlc'].ewm(span=20).mean()", "own")["code"]
    )
    (copy, _, shadow), tests = run_campaign("own", f'references = "{tmp_path / "own.py"}"')
    assert copy.nearest.name in {source.name for source in get_builtin_factors("classic")}
    assert (shadow.nearest.name, tests[2]) == ("own", "correlation")


def test_confirmation_is_relative_to_the_baseline(market, home):
    alphalode.run(build_campaign_toml("c", "market", rounds=1, slots=1))
    started = fetch_events("c")[0].campaign_started
    task = pb.Task(examine=pb.Examine(code=create_draft(EXPRESSIONS[0])["code"], confirm=True))

    def run_audit(novelty):
        context = pb.Context(scope=started.scope, library=started.library, novelty=novelty)
        return mining.audit_candidate(
            task, context, WorkerDependencies(LocalBlobStore(home / "blobs"), load_settings())
        ).audit

    assert run_audit(None).confirmation.t < -4
    audit = run_audit(pb.Novelty(max_correlation=0.7))
    assert abs(audit.confirmation.t) < 2
    assert abs(audit.baseline_nearest.value) > 0.9

    # With a sufficient t, the correlation alone decides.
    audit.confirmation.t, score = 9, pb.Score(rank_ic=pb.Statistic(mean=0.1))
    assert admission.find_audit_rejection(audit, score, admission.DEFAULT_CONFIG, 3)[0] == "confirmation"
    audit.baseline_nearest.value = 0.69
    assert admission.find_audit_rejection(audit, score, admission.DEFAULT_CONFIG, 3) is None


def test_the_baseline_lacks_every_simulated_mechanism():
    market, _ = simulator.simulate_market(pb.Simulation(seed=1, members=60, years=3))
    sample = Sample.from_panel(Panel.from_market(market), date(2011, 1, 1), date(2012, 12, 31))
    sources = itertools.chain(get_builtin_factors("classic"), get_builtin_factors("alpha158"))
    baseline = Baseline(sample, [compile_factor(source.code) for source in sources])
    codes = [mechanism.render_source(window) for mechanism in MECHANISMS for window in mechanism.windows]
    prepared = engine.prepare_factors(sample, [compile_factor(code) for code in codes])
    fits = baseline.fit_factors(prepared)
    correlations = [baseline.find_nearest(factor, fit, 0.6)[1] for factor, fit in zip(prepared, fits, strict=True)]
    assert np.abs(correlations).max() < 0.6
