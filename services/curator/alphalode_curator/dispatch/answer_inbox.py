"""Receives the workers' answers, validates them, and commits them in groups."""

import asyncio
import logging
from collections import defaultdict

from alphalode_common.bus import Delivery
from alphalode_curator.curator import Curator
from alphalode_curator.dispatch.pending_task import PendingTask
from alphalode_proto import envelope
from alphalode_proto import v1 as pb

logger = logging.getLogger(__name__)
# The interval between commits of answers. A commit visits every pending task, so large rounds need large batches.
COMMIT_SECONDS_PER_TASK = 0.0001
MAX_COMMIT_INTERVAL_SECONDS = 0.2

# The event kinds that each service may add to a campaign. Only the research rules judge and admit factors.
ALLOWED_ANSWER_KINDS = {
    "planner": {"round_planned", "feedback_written", "cycle_routed", "factor_attributed", "lessons_written"},
    "proposer": {"candidate_proposed"},
    "gate": {"candidate_returned", "candidate_passed", "candidate_refused"},
    "evaluator": {"candidate_scored", "candidate_audited", "candidates_correlated", "set_weighed"},
}


class AnswerInbox:
    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._answers: list[tuple[str, pb.Answer]] = []  # with their senders
        self._commit_future: asyncio.Future[None] | None = None
        self._last_commit_time = 0.0

    async def receive_answer(self, delivery: Delivery[pb.Answer]) -> None:
        """Return once the answer in `delivery` is committed. Answers that arrive together share one transaction."""
        answer = delivery.body
        if answer.log != self._curator.store.log.id:
            return
        self._answers.append((delivery.sender, answer))
        if self._commit_future is None:
            loop = asyncio.get_running_loop()
            self._commit_future = loop.create_future()
            commit_time = self._last_commit_time + min(
                MAX_COMMIT_INTERVAL_SECONDS, COMMIT_SECONDS_PER_TASK * len(self._curator.dispatcher.pending_tasks)
            )
            loop.call_at(max(commit_time, loop.time() + 0.001), self._commit_answers, self._commit_future)
        await asyncio.shield(self._commit_future)

    def _commit_answers(self, commit_future: asyncio.Future[None]) -> None:
        answers, self._answers, self._commit_future = self._answers, [], None
        events_by_campaign: defaultdict[str, dict[str, pb.Event]] = defaultdict(dict)
        try:
            for sender, answer in answers:
                for event in answer.events:
                    pending_task = self._curator.dispatcher.pending_tasks.get(event.id)
                    # The first answer wins: a later one finds no pending task.
                    if (
                        not pending_task
                        or pending_task.task.service != sender
                        or event.id in events_by_campaign.get(pending_task.owner_id, ())
                    ):
                        continue
                    if accepted_event := self._accept_answer(pending_task, event, answer.request):
                        events_by_campaign[pending_task.owner_id][event.id] = accepted_event
            for campaign_id, events in events_by_campaign.items():
                self._curator.record_answers(campaign_id, list(events.values()))
            commit_future.set_result(None)
        except Exception as error:
            commit_future.set_exception(error)
        self._last_commit_time = commit_future.get_loop().time()

    def _accept_answer(self, pending_task: PendingTask, event: pb.Event, request_id: str) -> pb.Event | None:
        """Return the event to log for the answer `event` to request `request_id`, if any."""
        kind = envelope.get_kind(event)
        if kind == "task_failed":
            failure = event.task_failed
        elif pending_task.job_future:
            self._curator.finish_job_task(pending_task, event)
            return None
        elif kind in ALLOWED_ANSWER_KINDS[pending_task.task.service] or (
            kind == "candidate_failed" and pending_task.task.trial
        ):
            if pending_task.outage_count:
                self._curator.dispatcher.reset_backoff(pending_task.task.service)
            event.campaign, event.trial, event.at = pending_task.owner_id, pending_task.task.trial, 0
            return event
        else:
            failure = pb.TaskFailed(kind=pb.TaskFailed.KIND_CRASH, reason=f"the answer kind {kind!r} is not allowed")
            logger.error("rejected an answer of the %s service: %s", pending_task.task.service, failure.reason)
        body = (
            self._curator.handle_task_failure(pending_task, failure)
            if pending_task.matches_request(request_id)
            else None
        )
        return (
            envelope.wrap_event(body, id=event.id, campaign=pending_task.owner_id, trial=pending_task.task.trial)
            if body
            else None
        )
