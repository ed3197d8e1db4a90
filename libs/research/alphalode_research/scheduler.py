"""The campaign loop: allocate, plan, write, gate, score, judge, reflect.

`list_pending_steps` depends only on the ledger, so calling it again implements resume, crash recovery and recovery from
a lost bus.
"""

from collections.abc import Collection, Sequence

from alphalode_proto import v1 as pb
from alphalode_research import budgets
from alphalode_research.ledger import Ledger, Round, Trial
from alphalode_research.methods.registry import get_admission_rule, get_search_rule
from alphalode_research.steps import Step, create_decision, create_task


def list_pending_steps(ledger: Ledger) -> Sequence[Step]:
    """Return the open tasks, or if there are none, the decisions that are due."""
    if ledger.stopped:
        return ()
    if current_round := ledger.open_round:
        return _list_round_tasks(ledger, current_round) or get_admission_rule(ledger).judge_round(ledger)
    if stop := budgets.check_failed_round(ledger) or budgets.check_budgets(ledger):
        return [create_decision(ledger, stop, ledger.state_change_count)]
    return get_search_rule(ledger).list_reflection_tasks(ledger) or [_open_round(ledger)]


def build_field_context(snapshot: pb.Snapshot, names: Collection[str], *, field_aware_search: bool) -> pb.Context:
    """Return a context that describes the columns `names` of `snapshot`, and holds none of its bars or dates."""
    return pb.Context(
        fields=[name for name in snapshot.fields if name in names],
        groups=[name for name in snapshot.groups if name in names],
        columns=[column for column in snapshot.columns if column.name in names],
        benchmark=bool(snapshot.benchmark),
        field_aware_search=field_aware_search,
    )


def build_task_context(ledger: Ledger, task: pb.Task) -> pb.Context:
    """Return what the service of `task` may read.

    This is the leakage firewall: only the evaluator gets bars and dates.
    """
    campaign, started = ledger.campaign, ledger.started
    context = build_field_context(
        started.scope.snapshot, campaign.fields, field_aware_search=started.field_aware_search
    )
    if campaign.model and campaign.has_model(task.role):
        context.model.CopyFrom(campaign.model.resolve_role(task.role))
    if task.service in ("gate", "evaluator"):
        context.library = started.library
        context.accepted.extend(trial.to_factor() for trial in ledger.accepted)
    if task.service == "evaluator":
        context.scope.CopyFrom(started.scope)
        if (limit := get_admission_rule(ledger).get_baseline_correlation_limit(campaign)) is not None:
            context.novelty.max_correlation = limit
    elif task.service == "gate":
        context.briefing.themes.extend(get_search_rule(ledger).build_briefing(ledger).themes)
    elif task.service == "planner" or context.HasField("model"):
        context.briefing.CopyFrom(get_search_rule(ledger).build_briefing(ledger))
        context.memory = started.memory
    return context


def _open_round(ledger: Ledger) -> pb.Event:
    round_number = len(ledger.rounds) + 1
    slots = get_search_rule(ledger).allocate_slots(ledger)[: budgets.count_remaining_trials(ledger)]
    return create_decision(ledger, pb.RoundOpened(round=round_number, slots=slots), round_number)


def _list_round_tasks(ledger: Ledger, current_round: Round) -> list[pb.Task]:
    active_trials = [trial for trial in current_round.trials.values() if not trial.ended and trial.score is None]
    plan_tasks = (
        get_search_rule(ledger).list_plan_tasks(ledger)
        if any(trial.direction is None for trial in active_trials)
        else ()
    )
    return [*plan_tasks, *(_create_next_task(ledger, trial) for trial in active_trials if trial.direction)]


def _create_next_task(ledger: Ledger, trial: Trial) -> pb.Task:
    if trial.passed:
        return get_admission_rule(ledger).create_score_task(ledger, trial)
    if trial.draft_count > len(trial.returns):
        return create_task(
            ledger, "gate", _build_check_payload(ledger, trial), trial.draft_count, trial=trial.id, role="reviewer"
        )
    payload = get_search_rule(ledger).build_write_payload(ledger, trial)
    if trial.candidate:
        payload.previous.CopyFrom(trial.candidate)
        payload.objection.CopyFrom(trial.returns[-1])
    return create_task(ledger, "proposer", payload, trial.draft_count, trial=trial.id, role="proposer")


def _build_check_payload(ledger: Ledger, trial: Trial) -> pb.Check:
    gate, returned_by = ledger.campaign.gate, [returned.by for returned in trial.returns]
    return pb.Check(
        candidate=trial.candidate,
        review=gate.review,
        may_fix=returned_by.count("code") < gate.fixes,
        may_rewrite=returned_by.count("review") < gate.rewrites,
        return_repeat=get_search_rule(ledger).should_return_repeats(ledger)
        and not trial.parents
        and "theme" not in returned_by,
        allow_variants=gate.allow_variants,
        max_complexity=gate.max_complexity,
        strict_syntax=gate.strict_syntax,
    )
