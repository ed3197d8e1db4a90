"""The xalpha preset without an LLM, and its interaction with the other campaign keys."""

import re

import pytest
from support.product import run_cli
from support.scripted_llm import RawReply, run_scripted_llm
from support.xalpha_fixtures import build_xalpha_campaign, compute_ledger_states

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_proto import v1 as pb
from alphalode_research import scheduler
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.config.campaign import resolve_campaign
from alphalode_research.ledger import fold_events
from alphalode_research.methods.xalpha import cycles

LENIENT = "library_score = 0.5"


def run_campaign(text):
    return fold_events(fetch_events(alphalode.run(text)["id"]))


def test_a_cycle_of_the_papers_length_injects_at_generations_3_and_7(small):
    text = re.sub(
        r"generations = 2|novelty_interval = 2", "", build_xalpha_campaign(rounds=11, slots=6, admission=LENIENT)
    )
    ledger = run_campaign(text)
    assert [len(round_.trials) for round_ in ledger.rounds] == [6, 6, 6, 9, 6, 6, 6, 9, 6, 6, 6]
    assert {trial.candidate.author for trial in ledger.iter_trials()} == {"rules"}
    assert 0 < len(ledger.accepted) <= 6
    for lessons, rounds in zip(
        cycles.list_lessons(ledger), ({1, 2, 3}, {4, 5, 6, 7}), strict=True
    ):  # the buffer is cleared
        assert lessons.bad
        assert {ledger.find_trial(lesson.trial).round for lesson in (*lessons.good, *lessons.bad)} <= rounds


def test_invalid_replies_stop_each_round_and_resume_to_the_rule_based_campaign(small):
    rule_based = run_campaign(build_xalpha_campaign("plain", rounds=4, slots=4, admission=LENIENT))
    with run_scripted_llm(lambda _: RawReply("No.")) as server, alphalode.connect():
        text = build_xalpha_campaign("mute", rounds=4, slots=4, keys=f"model = {server.table}", admission=LENIENT)
        statuses = [alphalode.run(text), *(alphalode.resume("mute") for _ in range(3))]
        assert alphalode.recompute("mute")["differences"] == []
    for round_number, status in enumerate(statuses, 1):
        assert status["stopped_because"] == "error"
        assert re.search(rf"round {round_number} failed.*rule-based search wrote", status["detail"])
    fallback = fold_events(fetch_events("mute"))
    assert {request.schema_name for request in server.requests_received} >= {
        "Routing",
        "Subsets",
        "Draft",
        "Alignment",
        "Attribution",
        "Lessons",
    }
    assert alphalode.ledger("mute").equals(alphalode.ledger("plain"))
    assert cycles.list_routes(fallback) == cycles.list_routes(rule_based)
    assert {record.author for record in (*cycles.list_routes(fallback), *cycles.list_lessons(fallback))} == {"rules"}
    assert {trial.passed.reviewer for trial in fallback.iter_trials() if trial.passed} == {"rules"}


def test_without_feedback_every_round_has_only_seeds(small):
    ledger = run_campaign(build_xalpha_campaign(rounds=4, slots=4, keys="feedback = false", search="guided_cycles = 0"))
    assert [(route.mode, route.primary) for route in cycles.list_routes(ledger)] == [
        ("coarse", "B2"),
        ("coarse", "B10"),
    ]
    assert [trial.direction.action for trial in ledger.iter_trials()] == ["new"] * 16
    assert not cycles.list_lessons(ledger)
    assert not ledger.list_events("factor_attributed")


def test_trial_budget_truncates_a_round_and_the_library_still_admits(small):
    ledger = run_campaign(
        build_xalpha_campaign(rounds=9, keys="budget.trials = 11", admission=LENIENT, confirmation=False)
    )
    assert ([len(round_.trials) for round_ in ledger.rounds], ledger.stopped.reason) == ([8, 3], "trials")
    assert ledger.accepted
    assert all(trial.score.evidence.combined == trial.score.evidence.train for trial in ledger.accepted)


def test_continued_campaign_inherits_the_archive_and_the_memory(small):
    first = run_campaign(build_xalpha_campaign("first", search="guided_cycles = 1", admission=LENIENT))
    second = run_campaign('name = "second"\nfrom = "first"\nrounds = 1\n')
    route = cycles.list_routes(second)[-1]
    assert (route.cycle, route.mode) == (2, "memory")
    assert set(cycles.get_pools(first).elite) <= set(cycles.get_pools(second).elite)
    assert len({trial.id for trial in second.accepted}) == len(second.accepted) > len(first.accepted)


def test_the_presets_can_continue_each_other(small):
    run_campaign(build_xalpha_campaign("first", rounds=1))
    second = run_campaign('name = "second"\nfrom = "first"\npreset = "mechanism"\nrounds = 1\nslots = 5\n')
    assert second.campaign.gate == resolve_campaign({"name": "c", "data": "d", "preset": "mechanism"}).gate
    third = run_campaign(build_xalpha_campaign("third", rounds=1, keys='from = "second"'))
    assert (third.stopped.reason, cycles.get_round_position(third.rounds[-1])) == ("rounds", (1, 1))


def test_each_direction_gets_a_seed_and_the_first_sets_the_primary_family(small):
    ledger = run_campaign(build_xalpha_campaign(rounds=1, keys='directions = ["crowding", "volatility regime"]'))
    assert cycles.list_routes(ledger)[0].primary == "B15"
    seeded = [trial.direction for trial in ledger.iter_trials() if trial.slot.seed_direction]
    assert [(direction.idea, ARCHETYPES[direction.archetype].family) for direction in seeded] == [
        ("crowding", "B15"),
        ("volatility regime", "B7"),
    ]


def test_fixed_theme_turnover_cap_and_references_are_enforced(small):
    keys = 'max_turnover = 0.15\nreferences = "classic"'
    ledger = run_campaign(
        build_xalpha_campaign(
            rounds=1, slots=24, keys=keys, search='theme = "liquidity"', admission="max_correlation = 0.5"
        )
    )
    [route], parents = cycles.list_routes(ledger), cycles.find_trials(ledger, cycles.get_pools(ledger).parents)
    assert (route.mode, route.theme, route.primary) == ("fixed", "liquidity", "B11")
    assert parents
    assert all(trial.score.turnover <= 0.15 and abs(trial.score.nearest.value) < 0.5 for trial in parents)
    assert {"turnover", "redundancy"} <= {trial.verdict.test for trial in ledger.rounds[0].evaluated}


def test_failed_audit_excludes_a_trial_from_every_pool_in_any_audit_order(small):
    events = fetch_events(alphalode.run(build_xalpha_campaign(rounds=1, admission=LENIENT))["id"])
    best = fold_events(events).accepted[0].id
    events = events[: next(index for index, event in enumerate(events) if event.HasField("trial_judged"))]
    audits = [event for event in events if event.HasField("candidate_audited")]
    next(event for event in audits if event.trial == best).candidate_audited.audit.fault = "it leaks"
    other_events = [event for event in events if event not in audits]
    steps = scheduler.list_pending_steps(fold_events([*other_events, *audits]))
    assert steps == scheduler.list_pending_steps(fold_events([*other_events, *reversed(audits)]))
    assert [step.trial_judged.test for step in steps if step.trial == best] == ["soundness"]
    assert best not in (*steps[-1].round_closed.pools.parents, *steps[-1].round_closed.pools.elite)


def test_requests_stay_small_with_the_longest_code(small):
    events = fetch_events(alphalode.run(build_xalpha_campaign(rounds=1, slots=24))["id"])
    for event in events:
        if event.HasField("candidate_proposed"):
            event.candidate_proposed.candidate.code += "#" * 19_000
    last_scored_index = max(index for index, event in enumerate(events) if event.HasField("candidate_scored"))
    tasks = scheduler.list_pending_steps(compute_ledger_states(events)[last_scored_index])
    assert 8 * max(task.ByteSize() for task in tasks) < 700_000
    pairs = {
        frozenset((a.trial, b.trial)) for task in tasks for a in task.correlate.rows for b in task.correlate.columns
    }
    count = len(set().union(*pairs))
    assert count > 20
    assert len(pairs) == count * (count + 1) // 2
    assert all(isinstance(task, pb.Task) for task in tasks)


def test_short_training_span_is_rejected_with_the_setting_to_change(small, tmp_path):
    (file := tmp_path / "c.toml").write_text(build_xalpha_campaign().replace("rolling.fit_months = 18", ""))
    result = run_cli("run", file)
    assert result.returncode == 2
    assert re.search(r"\b36 months.*\b75\b.*fit_months = 21\b.*\[admission\.rolling\]", result.stderr)
    with pytest.raises(alphalode.BadInput, match=r"fit_months = 21\b"):
        alphalode.run(build_xalpha_campaign().replace("= 18", "= 22"))
    assert cycles.get_pools(run_campaign(build_xalpha_campaign(rounds=1).replace("= 18", "= 21"))).elite


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keys": "budget.dry_rounds = 2"}, "once in a cycle of 3 rounds"),
        ({"search": "them = 'x'"}, r"unknown key search\.them \(did you mean theme"),
        ({"admission": "elite.percentile = 101"}, r"^admission\.elite\.percentile: "),
    ],
)
def test_error_names_the_invalid_setting(small, change, message):
    with pytest.raises(alphalode.BadInput, match=message):
        alphalode.run(build_xalpha_campaign(**change))


def test_xalpha_search_rule_requires_its_admission_rule():
    with pytest.raises(ValueError, match=r'admission\.rule = "staged"'):
        resolve_campaign({"name": "c", "data": "d", "preset": "xalpha", "admission": {"rule": "trial-counted"}})
