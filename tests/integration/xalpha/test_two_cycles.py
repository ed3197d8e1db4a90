"""A coarse-guided and a memory-driven cycle on real bars, against a scripted LLM server."""

import random
import re
import shutil
from types import SimpleNamespace

import pytest
from support.scripted_llm import MODEL, run_scripted_llm
from support.xalpha_fixtures import CAPPED, build_xalpha_campaign, compute_ledger_states, respond_as_xalpha_researcher

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_research import scheduler
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.ledger import fold_events
from alphalode_research.methods.xalpha import breeding, cycles, feedback, scores


@pytest.fixture(scope="module")
def campaign_run(csi300_template, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, run_scripted_llm(respond_as_xalpha_researcher) as server:
        patch.setenv("ALPHALODE_HOME", str(shutil.copytree(csi300_template, tmp_path_factory.mktemp("run") / "home")))
        keys = f'model = {server.table}\ndirections = ["reversal after the crash of 2015"]'
        status = alphalode.run(build_xalpha_campaign("two", 6, 16, keys, "guided_cycles = 1", data="csi300"))
        events = fetch_events("two")
    return SimpleNamespace(status=status, events=events, ledger=fold_events(events), server=server)


def get_user_messages(campaign_run, shape, substring=""):
    return [request.user for request in campaign_run.server.get_requests(shape) if substring in request.user]


def test_campaign_runs_its_rounds_and_judges_every_evaluated_trial(campaign_run):
    assert (campaign_run.status["stopped_because"], campaign_run.status["trials"]) == ("rounds", 2 * (3 * 16 + 8))
    assert all(trial.verdict.reason for round_ in campaign_run.ledger.rounds for trial in round_.evaluated)


def test_each_route_has_three_primary_and_five_supporting_agents(campaign_run):
    routes = cycles.list_routes(campaign_run.ledger)
    assert [(route.mode, route.primary) for route in routes] == [
        ("coarse", "B2"),
        ("novelty", "B2"),
        ("memory", "B10"),
        ("novelty", "B10"),
    ]
    for route in routes:
        families = [ARCHETYPES[agent.archetype].family for agent in route.agents]
        assert len(set(route.supporting) - {route.primary}) == len(route.supporting) == 3
        assert families[:3] == [route.primary] * 3
        assert len({agent.archetype for agent in route.agents}) == 8
        assert set(families[3:]) <= set(route.supporting)
        assert all(agent.target.startswith(f"Target of {agent.archetype}") and agent.cues for agent in route.agents)
    assert routes[0].theme == routes[1].theme
    assert routes[0].agents != routes[1].agents
    assert "reversal after the crash" in get_user_messages(campaign_run, "Routing")[0]


def test_a_seed_is_written_from_its_subset_and_children_inherit_its_paths(campaign_run):
    seed = campaign_run.ledger.find_trial("T1-04").direction
    [prompt] = get_user_messages(campaign_run, "Draft", "Your task, T1-04")
    assert len(seed.paths) == 2
    assert "Idea for T1-04" in prompt
    assert all(f"{path} (research path)" in prompt for path in seed.paths)
    for child in campaign_run.ledger.rounds[2].trials.values():
        parents = cycles.find_trials(campaign_run.ledger, child.parents)
        assert set(child.direction.paths) == {path for parent in parents for path in parent.direction.paths}


def test_drafts_are_repaired_and_an_invalid_one_falls_back_to_rule_based_search(campaign_run):
    leaky, uncapped, unusable = map(campaign_run.ledger.find_trial, ("T1-01", "T1-02", "T1-03"))
    assert [draft_return.by for draft_return in (*leaky.returns, *uncapped.returns)] == ["code", "review"]
    assert "look-ahead" in get_user_messages(campaign_run, "Draft", "Your task, T1-01")[1]
    assert "financially unsound: Cap it" in get_user_messages(campaign_run, "Draft", "Your task, T1-02")[1]
    assert (uncapped.code, uncapped.passed.reviewer) == (CAPPED, MODEL)
    assert [trial.candidate.author for trial in (leaky, unusable) if trial.score] == [MODEL, "rules"]


def test_soundness_check_receives_only_stripped_code(campaign_run):
    assert get_user_messages(campaign_run, "Alignment", "panic selling")
    assert get_user_messages(campaign_run, "Soundness", "rolling(37")
    assert not [
        prompt for prompt in get_user_messages(campaign_run, "Soundness") if re.search("surge|panic|Hypothesis", prompt)
    ]


def test_children_come_from_the_pools_by_all_three_operators(campaign_run):
    rounds = campaign_run.ledger.rounds
    assert set(breeding.PARENT_FIELDS) <= set(rounds[0].closed.pools.parents)
    assert not set(breeding.PARENT_FIELDS) & set(rounds[1].closed.pools.parents)
    for parent_round, child_round in ((0, 1), (1, 2), (3, 4), (4, 5)):
        pools = rounds[parent_round].closed.pools
        assert {name for trial in rounds[child_round].trials.values() for name in trial.parents} <= {
            *pools.parents,
            *pools.elite,
        }
    assert all(
        get_user_messages(campaign_run, "Draft", f": {task}\n") for task in ("mutation", "crossover", "refinement")
    )
    assert get_user_messages(campaign_run, "Draft", "## Parent: the column")
    assert all(prompt.count("## Parent") == 2 for prompt in get_user_messages(campaign_run, "Draft", ": crossover\n"))


def test_fresh_seeds_get_the_buffer_and_become_parents_only(campaign_run):
    fresh_seed_ids = {
        trial.id for trial in campaign_run.ledger.iter_trials() if trial.slot.assignment.origin == "fresh_seed"
    }
    prompts_with_buffer = get_user_messages(campaign_run, "Draft", "Conclusion of the generations")
    assert {re.search(r"Your task, (T\d+-\d+)", prompt)[1] for prompt in prompts_with_buffer} == fresh_seed_ids
    assert len(fresh_seed_ids) == 16
    pools = [round_.closed.pools for round_ in campaign_run.ledger.rounds]
    assert 0 < len(fresh_seed_ids & {name for round_pools in pools for name in round_pools.parents}) <= 6
    assert not fresh_seed_ids & {name for round_pools in pools for name in round_pools.elite}


def test_elites_are_attributed_with_a_fallback_inside_the_family(campaign_run):
    attributions = [event.factor_attributed for _, event in campaign_run.ledger.list_events("factor_attributed")]
    assert {attribution.trial for attribution in attributions} == {
        name for round_ in campaign_run.ledger.rounds[:-1] for name in round_.closed.pools.elite
    }
    assert {attribution.author for attribution in attributions} == {MODEL, "rules"}
    assert {ARCHETYPES[attribution.archetype].family for attribution in attributions} == {"B10"}


def test_second_cycles_prompts_include_the_first_cycles_lessons(campaign_run):
    [cycle_lessons] = [lessons for lessons in cycles.list_lessons(campaign_run.ledger) if not lessons.generation]
    first, second = get_user_messages(campaign_run, "Routing")
    lesson_texts = (
        "Conclusion of the cycle",
        cycle_lessons.good[0].principle,
        cycle_lessons.bad[0].avoid,
        "Whether calm matters",
    )
    assert not any(text in first for text in lesson_texts)
    for prompt in (
        second,
        *get_user_messages(campaign_run, "Subsets", "- T4-01"),
        *get_user_messages(campaign_run, "Draft", "Your task, T4-"),
    ):
        assert all(text in prompt for text in lesson_texts)
    assert "reversal on heavy volume" in second
    assert "# Coverage" in second
    assert get_user_messages(campaign_run, "Subsets", "(verified idea): Hypothesis of T1-")
    assert get_user_messages(campaign_run, "Draft", "(verified idea): Hypothesis of T")


def test_library_admits_audited_elites_when_a_cycle_ends(campaign_run):
    states = compute_ledger_states(campaign_run.events)
    admission_rounds = {
        len(state.rounds)
        for state, event in zip(states, campaign_run.events, strict=True)
        if event.HasField("factor_admitted")
    }
    assert admission_rounds == {3, 6}
    for trial in campaign_run.ledger.accepted:
        assert trial.audit == pb.Audit()
        assert trial.id in feedback.collect_attributions(campaign_run.ledger) or trial.round == 6
        assert scores.compute_alpha_score(trial.score.evidence.combined) > 0.75


def test_no_prompt_contains_a_date_or_a_ticker(campaign_run):
    assert {request.schema_name for request in campaign_run.server.requests_received} >= {
        "Routing",
        "Targets",
        "Subsets",
        "Attribution",
        "Lessons",
    }
    for request in campaign_run.server.requests_received:
        assert not re.search(r"(?<![\d.])(19|20)\d\d(?!\d)|S[HZ]\d{6}|March|csi300", request.text), request.schema_name
        assert len(request.text) < 30_000


def perturb_confirmation_metrics(events):
    rng, changed = random.Random(0), []
    for event in events:
        copy = pb.Event.FromString(event.SerializeToString())
        if copy.HasField("candidate_scored"):
            combined = copy.candidate_scored.score.evidence.combined
            for metrics in (combined, *combined.windows):
                for field, value in metrics.ListFields():
                    if isinstance(value, float):
                        setattr(metrics, field.name, value * rng.uniform(0.7, 1.3))
        changed.append(copy)
    return changed


def test_confirmation_reaches_the_llm_only_as_pass_or_fail(campaign_run):
    """With other post-training metrics and the same verdicts, every task for an LLM stays the same."""
    compared_kinds = set()
    for original_ledger, perturbed_ledger, event in zip(
        compute_ledger_states(campaign_run.events),
        compute_ledger_states(perturb_confirmation_metrics(campaign_run.events)),
        campaign_run.events,
        strict=True,
    ):
        # These events are in one transaction with `round_closed`.
        if envelope.get_kind(event) in ("trial_judged", "factor_admitted"):
            continue
        steps, perturbed_steps = (
            scheduler.list_pending_steps(original_ledger),
            scheduler.list_pending_steps(perturbed_ledger),
        )
        if steps and isinstance(steps[-1], pb.Event) and steps[-1].HasField("round_closed"):
            reasons = {step.trial: step.trial_judged.reason for step in perturbed_steps if isinstance(step, pb.Event)}
            elite = [step for step in steps if "elite archive" in step.trial_judged.reason]
            assert all(
                reasons[step.trial] == step.trial_judged.reason
                for step in elite
                if "archive" in reasons.get(step.trial, "")
            )
            continue
        visible, perturbed_visible = (
            [step for step in step_list if getattr(step, "service", "") != "evaluator"]
            for step_list in (steps, perturbed_steps)
        )
        if visible and not any(
            isinstance(step, pb.Event) and step.HasField("round_closed") for step in perturbed_visible
        ):
            assert visible == perturbed_visible
            compared_kinds |= set(map(envelope.get_kind, visible))
            if isinstance(task := visible[0], pb.Task):
                assert (context := scheduler.build_task_context(original_ledger, task)) == scheduler.build_task_context(
                    perturbed_ledger, task
                )
                assert not context.HasField("scope")
    assert compared_kinds >= {"route", "assign", "write", "check", "attribute", "summarise", "round_opened"}
