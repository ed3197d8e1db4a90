"""The curator's core: it dispatches tasks to the workers, and logs each answer before it dispatches what follows."""

import asyncio
import logging
import uuid
from collections.abc import Sequence
from copy import copy
from functools import partial

from google.protobuf.message import Message

from alphalode_common.bus import Bus
from alphalode_common.errors import BadInput, Outage
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_curator.dispatch import retry_policy
from alphalode_curator.dispatch.api_keys import ApiKeyStore
from alphalode_curator.dispatch.dispatcher import Dispatcher
from alphalode_curator.dispatch.pending_task import PendingTask
from alphalode_curator.storage.ledger_store import LedgerStore
from alphalode_factors import ENGINE_VERSION
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_research import scheduler, views

logger = logging.getLogger(__name__)
_INTERRUPTION_KINDS = ("campaign_paused", "campaign_stopped")


def create_external_event(body: Message, campaign_id: str = "") -> pb.Event:
    """Return an event with a random id, for what a user or an external failure caused and no research rule did."""
    return envelope.wrap_event(body, id=uuid.uuid4().hex, campaign=campaign_id)


class Curator:
    def __init__(
        self, store: LedgerStore, blobs: LocalBlobStore, bus: Bus, check_interval: float, api_keys: ApiKeyStore
    ) -> None:
        self.store = store
        self.blobs = blobs
        self.api_keys = api_keys
        self.active_campaigns: set[str] = set()  # The campaigns that this process runs.
        self.campaigns_to_resume: set[str] = set()  # Those to resume once the log is writable.
        self.log_write_error = ""  # Why the log is not writable, if it is not.
        self.unavailable_services: dict[str, str] = {}  # The reason, by service name.
        self.is_closing = False
        self.dispatcher = Dispatcher(bus, store.log.id, check_interval, self._reject_task)
        self._change_signal = asyncio.Event()

    def record_events(self, *events: pb.Event) -> None:
        """Commit `events` and update the pending tasks.

        If the log is not writable, raise `Outage` and change nothing.
        """
        try:
            open_tasks = self.store.commit_events(events, self.active_campaigns)
            self.log_write_error = ""
        except Outage as error:
            self.log_write_error = str(error)
            raise
        finally:
            self.notify_watchers()
        for event in events:
            self.dispatcher.pending_tasks.pop(event.id, None)
        for campaign_id, tasks in open_tasks.items():
            self._update_pending_tasks(campaign_id, tasks)

    def activate_campaign(self, first_event: pb.Event, *other_events: pb.Event) -> None:
        """Commit `first_event`, which starts or resumes a campaign, and `other_events`, and run that campaign here."""
        previously_active, self.active_campaigns = self.active_campaigns, self.active_campaigns | {first_event.campaign}
        try:
            self.record_events(first_event, *other_events)
        except Exception:
            self.active_campaigns = previously_active
            raise
        self.campaigns_to_resume.discard(first_event.campaign)

    def resume_campaign(self, campaign_id: str, settings_json: str = "") -> None:
        if (engine := self.store.get_ledger(campaign_id).started.engine) != ENGINE_VERSION:
            raise BadInput(
                f"campaign {campaign_id} started with engine {engine}, but this is engine {ENGINE_VERSION}: "
                f'stop it, and continue in a new campaign with from = "{campaign_id}"'
            )
        self.activate_campaign(create_external_event(pb.CampaignResumed(settings=settings_json), campaign_id))

    def get_status(self, campaign_id: str) -> pb.Status:
        """Return the ledger's status, as `paused` if the log is not writable or a needed service is unavailable."""
        status = views.build_status(
            self.store.get_ledger(campaign_id),
            campaign_id in self.active_campaigns or campaign_id in self.campaigns_to_resume,
        )
        campaign_tasks = (
            pending_task
            for pending_task in self.dispatcher.pending_tasks.values()
            if pending_task.owner_id == campaign_id and not pending_task.is_suspended
        )
        reasons = {
            self.unavailable_services[pending_task.task.service]
            for pending_task in campaign_tasks
            if pending_task.task.service in self.unavailable_services
        }
        if status.state in ("running", "paused") and (cause := self.log_write_error or "; ".join(sorted(reasons))):
            status.state, status.detail = "paused", cause
        return status

    async def run_job(self, service: str, work: Message, context: pb.Context, role: str = "") -> pb.Event:
        """Run `work` on `service` outside any campaign, and return its answer.

        The answer is logged only if the caller records it.
        """
        [answer] = await self.run_batch_job([envelope.wrap_task(work, service=service, role=role, seed=role)], context)
        if isinstance(answer, BaseException):
            raise answer
        return answer

    async def run_batch_job(self, tasks: Sequence[pb.Task], context: pb.Context) -> list[pb.Event | BaseException]:
        """Run `tasks` as one job, under new ids and in batched requests. Return each task's answer or exception."""
        job_id, loop = uuid.uuid4().hex, asyncio.get_running_loop()
        futures: dict[str, asyncio.Future[pb.Event]] = {}
        for task in map(copy, tasks):
            task.id = uuid.uuid4().hex
            futures[task.id] = loop.create_future()
            self.dispatcher.pending_tasks[task.id] = PendingTask(
                task, job_id, lambda: context, job_future=futures[task.id]
            )
        self.dispatcher.request_dispatch()
        try:
            return await asyncio.gather(*futures.values(), return_exceptions=True)
        finally:
            for task_id in futures:
                self.dispatcher.pending_tasks.pop(task_id, None)

    def finish_job_task(self, pending_task: PendingTask, outcome: pb.Event | Exception) -> None:
        """Remove `pending_task` and pass `outcome` to its caller, without waiting for the job's other tasks."""
        self.dispatcher.pending_tasks.pop(pending_task.task.id, None)
        if pending_task.job_future and not pending_task.job_future.done():
            if isinstance(outcome, Exception):
                pending_task.job_future.set_exception(outcome)
            else:
                pending_task.job_future.set_result(outcome)

    def notify_watchers(self) -> None:
        self._change_signal.set()
        self._change_signal = asyncio.Event()

    def get_change_signal(self) -> asyncio.Event:
        """Return the `asyncio.Event` that the next `notify_watchers` call sets."""
        return self._change_signal

    def record_answers(self, campaign_id: str, events: list[pb.Event]) -> None:
        """Commit the answers among `events`, with at most one event that stops, resumes or pauses the campaign."""
        ledger = self.store.get_ledger(campaign_id)
        interruptions = [event for event in events if envelope.get_kind(event) in _INTERRUPTION_KINDS]
        answers = [event for event in events if envelope.get_kind(event) not in _INTERRUPTION_KINDS]
        has_recovered = any(self.dispatcher.pending_tasks[event.id].outage_count or event.calls for event in answers)
        if state_change := retry_policy.select_state_change(ledger, interruptions, has_recovered):
            index = 0 if isinstance(state_change, pb.CampaignResumed) else len(answers)
            answers.insert(index, create_external_event(state_change, campaign_id))
        try:
            if answers:
                self.record_events(*answers)
        except Outage:
            raise
        # An error in the research rules must not hang this campaign or affect another.
        except Exception as error:
            logger.exception("applying the research rules failed in campaign %s", campaign_id)
            if not ledger.stopped:
                self.record_events(
                    create_external_event(pb.CampaignStopped(reason="error", detail=repr(error)), campaign_id)
                )

    def handle_task_failure(self, pending_task: PendingTask, failure: pb.TaskFailed) -> Message | None:
        """Apply the retry policy to `failure`, and return the event body to log, if any."""
        decision = retry_policy.resolve_failure(pending_task, failure)
        if decision.retry is not retry_policy.Retry.NEVER:
            pending_task.is_isolated |= decision.retry is retry_policy.Retry.ISOLATED
            self.dispatcher.retry_task(pending_task, backoff=decision.retry is retry_policy.Retry.WITH_BACKOFF)
        if decision.job_error:
            self.finish_job_task(pending_task, decision.job_error)
        return decision.event_body

    def _reject_task(self, pending_task: PendingTask, reason: str) -> None:
        """Fail a task that cannot be sent, which ends its job or stops its campaign."""
        if stopped := self.handle_task_failure(
            pending_task, pb.TaskFailed(kind=pb.TaskFailed.KIND_BAD_INPUT, reason=reason)
        ):
            self.record_answers(pending_task.owner_id, [create_external_event(stopped, pending_task.owner_id)])

    def _update_pending_tasks(self, campaign_id: str, tasks: Sequence[pb.Task]) -> None:
        """Add the new `tasks` to the dispatcher, and suspend the campaign's pending tasks that are not in `tasks`."""
        pending_tasks, settings = self.dispatcher.pending_tasks, self.store.get_ledger(campaign_id).campaign
        task_ids = {task.id for task in tasks}
        for pending_task in pending_tasks.values():
            if pending_task.owner_id == campaign_id:
                pending_task.is_suspended = pending_task.task.id not in task_ids
        for task in tasks:
            if task.id not in pending_tasks:
                llm_concurrency = settings.model.concurrency if settings.model and settings.has_model(task.role) else 0
                pending_tasks[task.id] = PendingTask(
                    task, campaign_id, partial(self._build_task_context, campaign_id, task), llm_concurrency
                )
        self.dispatcher.request_dispatch()

    def _build_task_context(self, campaign_id: str, task: pb.Task) -> pb.Context:
        return self.api_keys.authorize_campaign(
            scheduler.build_task_context(self.store.get_ledger(campaign_id), task), campaign_id
        )
