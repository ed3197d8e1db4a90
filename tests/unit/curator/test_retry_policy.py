"""The curator's decisions after a failure, without a bus or a log."""

import asyncio
from types import SimpleNamespace

import pytest

from alphalode_common.errors import BadInput, Outage
from alphalode_curator.dispatch import retry_policy
from alphalode_curator.dispatch.pending_task import PendingTask
from alphalode_curator.dispatch.retry_policy import FailureDecision, Retry
from alphalode_proto import v1 as pb

CRASH, OUTAGE = pb.TaskFailed.KIND_CRASH, pb.TaskFailed.KIND_OUTAGE
QUOTA, BAD_INPUT = pb.TaskFailed.KIND_QUOTA, pb.TaskFailed.KIND_BAD_INPUT
PAUSED, STOPPED = pb.CampaignPaused(reason="cause"), pb.CampaignStopped(reason="error", detail="cause")


def resolve_failure(kind, trial="", **state):
    pending_task = PendingTask(pb.Task(service="gate", trial=trial), "owner", pb.Context, **state)
    return retry_policy.resolve_failure(pending_task, pb.TaskFailed(kind=kind, reason="cause"))


@pytest.mark.parametrize(
    ("kind", "state", "retry", "event_body"),
    [
        (CRASH, {"trial": "T1"}, Retry.ISOLATED, None),
        (
            CRASH,
            {"trial": "T1", "is_isolated": True},
            Retry.NEVER,
            pb.CandidateFailed(reason="the gate failed on it: cause"),
        ),
        (CRASH, {"is_isolated": True}, Retry.WITH_BACKOFF, STOPPED),
        (OUTAGE, {"trial": "T1", "outage_count": 1000}, Retry.WITH_BACKOFF, PAUSED),
        (QUOTA, {}, Retry.WITH_BACKOFF, pb.CampaignStopped(reason="quota", detail="cause")),
        (BAD_INPUT, {"trial": "T1"}, Retry.WITH_BACKOFF, STOPPED),
    ],
)
def test_failure_of_a_campaign_task(kind, state, retry, event_body):
    assert resolve_failure(kind, **state) == FailureDecision(retry, event_body)


@pytest.mark.parametrize(("kind", "error_type"), [(OUTAGE, Outage), (CRASH, RuntimeError), (QUOTA, BadInput)])
def test_job_fails_once_its_retries_are_exhausted(kind, error_type):
    decision = resolve_failure(kind, job_future=object(), is_isolated=True, outage_count=3)
    assert (decision.retry, decision.event_body) == (Retry.NEVER, None)
    assert (type(decision.job_error), str(decision.job_error)) == (error_type, "cause")


def test_outage_of_a_job_is_retried_without_an_event():
    assert resolve_failure(OUTAGE, job_future=object(), outage_count=2) == FailureDecision(Retry.WITH_BACKOFF)


def test_backoff_doubles_up_to_its_limit():
    assert [retry_policy.compute_backoff_seconds(count) for count in (1, 2, 5, 6, 10_000)] == [0.5, 1, 8, 15, 15]


@pytest.mark.parametrize(
    ("state", "interruption_kinds", "has_recovered", "expected"),
    [
        ("running", ["pause"], False, PAUSED),
        ("running", [], True, None),
        ("paused", ["pause"], False, None),
        ("paused", ["pause"], True, pb.CampaignResumed()),
        ("paused", ["pause", "stop"], True, STOPPED),
        ("stopped", ["pause"], False, None),
        ("stopped", ["stop"], False, None),
    ],
)
def test_group_of_answers_changes_the_state_at_most_once(state, interruption_kinds, has_recovered, expected):
    ledger = SimpleNamespace(
        stopped=STOPPED if state == "stopped" else None, pause_reason="cause" * (state == "paused")
    )
    events = {"pause": pb.Event(campaign_paused=PAUSED), "stop": pb.Event(campaign_stopped=STOPPED)}
    interruptions = [events[kind] for kind in interruption_kinds]
    assert retry_policy.select_state_change(ledger, interruptions, has_recovered) == expected


def test_write_is_attempted_at_once_and_retried_until_it_succeeds():
    errors = [OSError("disk full"), Outage("log unavailable"), None, AssertionError("retried after a success")]

    def write_file():
        if error := errors.pop(0):
            raise error

    retries = retry_policy.write_with_retries(write_file, 0)
    assert len(errors) == 3
    asyncio.run(retries)
    assert len(errors) == 1
