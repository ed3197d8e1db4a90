"""The curator's retry policy: what is retried, when, how often, and how a failure changes a campaign's state.

A worker reports a failure as an outage (a dependency is unavailable, so the same task can succeed later), a crash, an
exhausted quota or bad input. The bus itself redelivers the request of a worker that died; after `MAX_DELIVERIES`
(in `alphalode_common.worker`) the next worker reports it as a crash.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from google.protobuf.message import Message

from alphalode_common.errors import BadInput, Outage
from alphalode_curator.dispatch.pending_task import PendingTask
from alphalode_proto import v1 as pb
from alphalode_research.ledger import Ledger

logger = logging.getLogger(__name__)
BASE_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 15.0
# After outages. A job has a waiting caller, so it is not retried indefinitely as a campaign's task is.
MAX_JOB_RETRIES = 3
# A loss cannot be detected in a queue that is never empty, so a campaign's task is resent after this many checks.
MAX_UNANSWERED_CHECKS = 300
# The errors of the curator's own disk and bus that count as an outage. Any other error is not retried.
OUTAGE_ERRORS = (Outage, OSError)
_JOB_ERROR_TYPES = {pb.TaskFailed.KIND_OUTAGE: Outage, pb.TaskFailed.KIND_CRASH: RuntimeError}


class Retry(Enum):
    NEVER = auto()
    ISOLATED = auto()  # at once, in a request of its own
    WITH_BACKOFF = auto()


@dataclass(frozen=True)
class FailureDecision:
    retry: Retry
    event_body: Message | None = None  # to log in the task's campaign
    job_error: Exception | None = None  # to raise in the job's caller


def resolve_failure(pending_task: PendingTask, failure: pb.TaskFailed) -> FailureDecision:
    """Return what follows from `failure` of `pending_task`."""
    is_crash, is_outage = failure.kind == failure.KIND_CRASH, failure.kind == failure.KIND_OUTAGE
    if is_crash and not pending_task.is_isolated:  # Another task of its batch may have caused the crash.
        return FailureDecision(Retry.ISOLATED)
    if pending_task.job_future:
        if is_outage and pending_task.outage_count < MAX_JOB_RETRIES:
            return FailureDecision(Retry.WITH_BACKOFF)
        return FailureDecision(Retry.NEVER, job_error=_JOB_ERROR_TYPES.get(failure.kind, BadInput)(failure.reason))
    if is_outage:
        return FailureDecision(Retry.WITH_BACKOFF, pb.CampaignPaused(reason=failure.reason))
    if is_crash and pending_task.task.trial:
        reason = f"the {pending_task.task.service} failed on it: {failure.reason}"
        return FailureDecision(Retry.NEVER, pb.CandidateFailed(reason=reason))
    # The stop suspends the task, so it is resent only after a resume.
    stop_reason = "quota" if failure.kind == failure.KIND_QUOTA else "error"
    return FailureDecision(Retry.WITH_BACKOFF, pb.CampaignStopped(reason=stop_reason, detail=failure.reason))


def select_state_change(
    ledger: Ledger, interruptions: Sequence[pb.Event], has_recovered: bool
) -> pb.CampaignStopped | pb.CampaignResumed | pb.CampaignPaused | None:
    """Return the one change of a campaign's state to log with a group of answers, if any.

    `interruptions` are the group's pauses and stops. `has_recovered` is whether a retry or an LLM call succeeded.
    """
    if stops := [event.campaign_stopped for event in interruptions if event.HasField("campaign_stopped")]:
        return None if ledger.stopped else stops[0]
    if ledger.pause_reason:
        return pb.CampaignResumed() if has_recovered else None
    return interruptions[0].campaign_paused if interruptions and not ledger.stopped else None


def compute_backoff_seconds(outage_count: int) -> float:
    """Return the delay before retry number `outage_count`, which doubles up to `MAX_BACKOFF_SECONDS`."""
    return min(MAX_BACKOFF_SECONDS, BASE_BACKOFF_SECONDS * 2.0 ** min(outage_count, 10))


def can_reset_backoff(pending_task: PendingTask) -> bool:
    """Return whether `pending_task` may skip its delay once its service has recovered.

    Jobs keep their delays, and so do LLM tasks, because the provider may be limiting their rate.
    """
    return bool(pending_task.outage_count) and not (pending_task.llm_concurrency or pending_task.job_future)


def is_overdue(pending_task: PendingTask) -> bool:
    """Return whether the unanswered `pending_task` must be resent. A resend duplicates work, so the timeout doubles."""
    max_check_count = MAX_UNANSWERED_CHECKS << len(pending_task.overdue_request_ids)
    return not pending_task.job_future and pending_task.check_count > max_check_count


def has_worker_wait_expired(pending_task: PendingTask, waited_seconds: float, job_timeout: float) -> bool:
    """Return whether `pending_task` fails because no replica of its service runs. A campaign waits indefinitely."""
    return pending_task.job_future is not None and waited_seconds >= job_timeout


def write_with_retries(write: Callable[[], None], retry_interval: float) -> Coroutine[None, None, None]:
    """Call `write` now, and return a coroutine that retries it every `retry_interval` seconds after an outage.

    The curator must still serve on a full disk, so that a backup is possible.
    """

    async def retry_write() -> None:
        while True:
            await asyncio.sleep(retry_interval)
            with suppress(*OUTAGE_ERRORS):
                return write()

    try:
        write()
    except OUTAGE_ERRORS as error:
        logger.error("%s", error)
        return retry_write()
    return asyncio.sleep(0)
