"""Repeats a campaign's deterministic work and compares the results with the log. It calls no LLM and logs nothing.

Each step starts from the logged state before it, so one difference neither hides nor causes another. The outputs of the
planner, the proposer and the reviewer are taken from the log.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice

from google.protobuf.message import Message

from alphalode_common.errors import BadInput, Outage
from alphalode_common.storage import blobs
from alphalode_curator.archive import integrity
from alphalode_curator.curator import Curator
from alphalode_curator.dispatch.answer_inbox import ALLOWED_ANSWER_KINDS
from alphalode_factors.language import FactorCompileError
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_proto.v1.archive_api_pb2 import Recomputed, RecomputeRequest
from alphalode_research import scheduler
from alphalode_research.ledger import Ledger, apply_event
from alphalode_research.methods.registry import get_search_rule
from alphalode_research.steps import Step

MAX_DIFFERENCES = 1000
MAX_VALUE_LENGTH = 200  # characters of a reported value
_ANSWER_KINDS = set().union(*ALLOWED_ANSWER_KINDS.values())
Mismatch = tuple[str, object, object]  # the field path, the logged value and the recomputed value


def find_mismatches(field: str, logged: object, recomputed: object, tolerance: float) -> Iterator[Mismatch]:
    """Yield each leaf under `field` where `logged` and `recomputed` differ. Floats may differ by `tolerance`."""
    if isinstance(logged, Message) and isinstance(recomputed, Message):
        if logged != recomputed:
            for name in logged.DESCRIPTOR.fields_by_name:
                yield from find_mismatches(
                    f"{field}.{name}", getattr(logged, name), getattr(recomputed, name), tolerance
                )
    elif isinstance(logged, float) and isinstance(recomputed, float):
        is_close = math.isclose(logged, recomputed, rel_tol=tolerance, abs_tol=tolerance)
        if not (is_close or (math.isnan(logged) and math.isnan(recomputed))):
            yield field, logged, recomputed
    elif isinstance(logged, str) and isinstance(recomputed, str):
        # Blob names are not compared, because a difference in the last bit of a number changes them.
        if logged != recomputed and not (blobs.is_blob_name(logged) and blobs.is_blob_name(recomputed)):
            yield field, logged, recomputed
    elif isinstance(logged, Mapping) and isinstance(recomputed, Mapping) and set(logged) == set(recomputed):
        for key in logged:
            yield from find_mismatches(f"{field}[{key}]", logged[key], recomputed[key], tolerance)
    elif isinstance(logged, Sequence) and isinstance(recomputed, Sequence) and len(logged) == len(recomputed):
        for index, (logged_element, recomputed_element) in enumerate(zip(logged, recomputed, strict=True)):
            yield from find_mismatches(f"{field}[{index}]", logged_element, recomputed_element, tolerance)
    elif logged != recomputed:
        yield field, logged, recomputed


def _compare_events(logged: pb.Event, recomputed: pb.Event, tolerance: float) -> list[Mismatch]:
    if (kind := envelope.get_kind(logged)) != envelope.get_kind(recomputed):
        reason = getattr(getattr(recomputed, envelope.get_kind(recomputed)), "reason", "")
        return [("kind", kind, f"{envelope.get_kind(recomputed)} {reason}".strip())]
    return list(find_mismatches(kind, getattr(logged, kind), getattr(recomputed, kind), tolerance))


def _apply_logged_review(logged: pb.Event, recomputed: pb.Event) -> pb.Event:
    """Return the gate's `recomputed` answer as if the LLM review had been that of `logged`.

    The review runs after the code checks, so a failed code check is returned unchanged.
    """
    if recomputed.HasField("task_failed") or "code" in (
        recomputed.candidate_returned.by,
        recomputed.candidate_refused.by,
    ):
        return recomputed
    if not logged.HasField("candidate_passed"):
        return logged
    reviewed, checked = copy(logged), recomputed.candidate_passed
    reviewed.candidate_passed.digest, reviewed.candidate_passed.complexity = checked.digest, checked.complexity
    return reviewed


def _is_rule_derived(event: pb.Event) -> bool:
    """Return whether the research rules cause `event`. They do not cause a pause, a user's stop or a validation."""
    kind = envelope.get_kind(event)
    return bool(event.trial) or kind in _ANSWER_KINDS or kind.startswith("round_")


@dataclass(frozen=True)
class _LoggedStep:
    number: int
    event: pb.Event
    step: Step | None  # The step that the rules now derive with the event's id.
    ledger: Ledger  # The state from which they derived it.


def _derive_steps(ledger: Ledger) -> dict[str, Step]:
    """Return the steps that the rules derive from `ledger`, by id."""
    try:
        return {
            step.id: step
            for step in (*get_search_rule(ledger).list_legacy_tasks(ledger), *scheduler.list_pending_steps(ledger))
        }
    except FactorCompileError:  # This engine rejects logged code that the rules read. The gate's answer reports why.
        return {}


def _iter_round_steps(history: Sequence[pb.Event]) -> Iterator[list[_LoggedStep]]:
    """Yield the rule-derived events of `history` with their steps, in one list for each round."""
    ledger = source_ledger = apply_event(None, history[0])
    steps: dict[str, Step] = {}
    logged_steps = []
    for number, event in enumerate(history[1:], 2):
        if event.id not in steps:
            source_ledger = replace(ledger, stopped=None)  # an answer can arrive after a stop
            steps = _derive_steps(source_ledger)
        if (step := steps.pop(event.id, None)) or _is_rule_derived(event):
            logged_steps.append(_LoggedStep(number, event, step, source_ledger))
        if step is None:
            steps = {}  # An event such as a new budget can change the pending steps.
        ledger = apply_event(ledger, event)
        if event.HasField("round_closed"):
            yield logged_steps
            logged_steps = []
    yield logged_steps


async def _recompute_answers(curator: Curator, logged_steps: Sequence[_LoggedStep]) -> dict[int, pb.Event]:
    """Rerun the gate and evaluator tasks among `logged_steps`, and return their answers by event number."""
    tasks_by_context: defaultdict[bytes, dict[int, pb.Task]] = defaultdict(dict)
    for logged_step in logged_steps:
        # A candidate fails because of an LLM reply or because it crashed its workers, and neither is repeated.
        if logged_step.event.HasField("candidate_failed"):
            continue
        if isinstance(task := logged_step.step, pb.Task) and task.service in ("gate", "evaluator"):
            context = scheduler.build_task_context(logged_step.ledger, task)
            context.ClearField("model")
            tasks_by_context[context.SerializeToString(deterministic=True)][logged_step.number] = task
    answers: dict[int, pb.Event] = {}
    for serialized_context, tasks in tasks_by_context.items():
        results = await curator.run_batch_job(list(tasks.values()), pb.Context.FromString(serialized_context))
        for number, result in zip(tasks, results, strict=True):
            if isinstance(result, Outage):
                raise result
            answers[number] = (
                result if isinstance(result, pb.Event) else envelope.wrap_event(pb.TaskFailed(reason=str(result)))
            )
    return answers


async def recompute_campaign(curator: Curator, request: RecomputeRequest) -> Recomputed:
    if not 0 <= request.tolerance < 1:
        raise BadInput(f"tolerance must be at least 0 and below 1, got {request.tolerance:g}")
    history = curator.store.read_history(request.id)[: request.until or None]
    # A worker's cache would hide damaged blobs.
    if integrity_errors := (await integrity.verify_integrity(curator, request.id)).faults:
        raise BadInput(integrity_errors[0])
    result = Recomputed()
    for logged_steps in _iter_round_steps(history):
        answers = await _recompute_answers(curator, logged_steps)
        result.answers += len(answers)
        for logged_step in logged_steps:
            event = logged_step.event
            mismatches: list[Mismatch] = []
            if logged_step.step is None:
                mismatches = [("kind", envelope.get_kind(event), "no such step follows from the research rules")]
            elif isinstance(logged_step.step, pb.Event):
                result.decisions += 1
                mismatches = _compare_events(event, logged_step.step, request.tolerance)
            elif answer := answers.get(logged_step.number):
                mismatches = _compare_events(
                    event, _apply_logged_review(event, answer) if event.calls else answer, request.tolerance
                )
            result.differing += bool(mismatches)
            for field, *values in islice(mismatches, MAX_DIFFERENCES - len(result.differences)):
                logged_text, recomputed_text = (str(value)[:MAX_VALUE_LENGTH] for value in values)
                result.differences.add(
                    event=logged_step.number,
                    trial=event.trial,
                    field=field,
                    logged=logged_text,
                    recomputed=recomputed_text,
                )
    return result
