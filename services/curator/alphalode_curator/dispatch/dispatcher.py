"""Sends pending tasks to their services, and resends those that fail or that the bus loses. No state is persisted."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from alphalode_common.bus import ANSWER_QUEUE, Bus
from alphalode_common.errors import BadInput, Outage
from alphalode_curator.dispatch import retry_policy
from alphalode_curator.dispatch.batching import group_ready_tasks, split_tasks
from alphalode_curator.dispatch.pending_task import PendingTask
from alphalode_factors import ENGINE_VERSION
from alphalode_proto import v1 as pb

logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self, bus: Bus, log_id: str, check_interval: float, reject_task: Callable[[PendingTask, str], None]
    ) -> None:
        self.pending_tasks: dict[str, PendingTask] = {}
        self._bus = bus
        self._log_id = log_id
        self._check_interval = check_interval
        self._reject_task = reject_task
        self._dispatch_signal = asyncio.Event()
        self._evaluator_count = 1

    def request_dispatch(self) -> None:
        self._dispatch_signal.set()

    def retry_task(self, pending_task: PendingTask, *, backoff: bool = False) -> None:
        """Mark `pending_task` as unsent. With `backoff`, delay it exponentially in its `outage_count`."""
        pending_task.request_id = ""
        pending_task.overdue_request_ids.clear()
        if backoff:
            pending_task.outage_count += 1
            delay = retry_policy.compute_backoff_seconds(pending_task.outage_count)
            pending_task.retry_time = time.monotonic() + delay
            asyncio.get_running_loop().call_later(delay + 0.01, self.request_dispatch)
        self.request_dispatch()

    def reset_backoff(self, service: str) -> None:
        """Cancel the retry delays of the tasks for `service`, which has recovered."""
        for pending_task in self.pending_tasks.values():
            if pending_task.task.service == service and retry_policy.can_reset_backoff(pending_task):
                pending_task.outage_count, pending_task.retry_time = 1, 0.0

    async def run_dispatch_loop(self) -> None:
        last_check_time = time.monotonic()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._check_interval):
                    await self._dispatch_signal.wait()
            self._dispatch_signal.clear()
            try:
                if time.monotonic() - last_check_time >= self._check_interval:
                    last_check_time = time.monotonic()
                    await self._requeue_lost_tasks()
                    self._evaluator_count = await self._bus.estimate_concurrency("evaluator")
                for compatible_tasks, max_size in group_ready_tasks(self.pending_tasks.values(), self._evaluator_count):
                    build_context = cache(compatible_tasks[0].build_context)
                    for batch in split_tasks(compatible_tasks, max_size):
                        await self._send_batch(batch, build_context)
            except Outage as error:
                logger.warning("%s", error)

    async def _send_batch(self, pending_tasks: Sequence[PendingTask], build_context: Callable[[], pb.Context]) -> None:
        # An earlier send yielded to the event loop, so some tasks may have been answered or suspended since.
        if not (
            batch := [
                pending_task
                for pending_task in pending_tasks
                if pending_task.task.id in self.pending_tasks and not pending_task.is_suspended
            ]
        ):
            return
        first = batch[0]
        try:
            context = build_context()
        except Exception as error:  # An error in one campaign's rules must not end the curator.
            logger.exception("building a task context failed for %s", first.owner_id)
            for pending_task in batch:
                self._reject_task(pending_task, repr(error))
            return
        bus_request = pb.Request(
            id=uuid.uuid4().hex,
            log=self._log_id,
            campaign="" if first.job_future else first.owner_id,
            engine=ENGINE_VERSION,
            context=context,
            tasks=[pending_task.task for pending_task in batch],
        )
        for pending_task in batch:
            pending_task.request_id, pending_task.check_count = bus_request.id, 0
        try:
            await self._bus.send_message(first.task.service, "curator", bus_request.SerializeToString())
        except BadInput as size_error:
            for pending_task in batch:
                pending_task.is_isolated = True
                self.retry_task(pending_task)
            if len(batch) == 1:
                self._reject_task(first, str(size_error))
        except Outage:
            for pending_task in batch:
                pending_task.request_id = ""
            raise

    async def _requeue_lost_tasks(self) -> None:
        """Mark the tasks that the bus lost, and the overdue ones, as unsent.

        A queue holds a request until its answer is queued, so a sent task that is in neither queue is lost.
        """
        sent_tasks = [
            (pending_task, pending_task.request_id)
            for pending_task in self.pending_tasks.values()
            if pending_task.request_id
        ]
        recreated_queues = await self._bus.ensure_queues()
        empty_queues = {
            queue
            for queue in {pending_task.task.service for pending_task, _ in sent_tasks}
            if not await self._bus.get_backlog_size(queue)
        }
        if empty_queues and await self._bus.get_backlog_size(ANSWER_QUEUE):
            empty_queues = set()
        for pending_task, request_id in sent_tasks:
            pending_task.check_count += 1
            if pending_task.request_id != request_id:
                continue
            if recreated_queues or pending_task.task.service in empty_queues:
                pending_task.request_id = ""
            elif retry_policy.is_overdue(pending_task):
                pending_task.overdue_request_ids.add(request_id)
                pending_task.request_id = ""
