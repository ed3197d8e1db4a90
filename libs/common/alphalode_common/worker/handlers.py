"""Task handlers, which answer tasks with events and are independent of the transport."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from google.protobuf.message import Message

from alphalode_common import telemetry
from alphalode_common.errors import BadInput, BadReplyError, Outage, QuotaExhaustedError
from alphalode_common.settings import Settings
from alphalode_common.storage.blobs import BlobStore
from alphalode_proto import envelope
from alphalode_proto import v1 as pb

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerDependencies:
    blobs: BlobStore
    settings: Settings


@dataclass(frozen=True)
class TaskExecution:
    """The execution of one task. It collects the spans and the LLM calls for the task's event."""

    task: pb.Task
    context: pb.Context
    dependencies: WorkerDependencies
    spans: list[pb.Span] = field(default_factory=list)
    calls: list[pb.Call] = field(default_factory=list)

    @property
    def has_llm(self) -> bool:
        return self.context.HasField("model")

    @property
    def author(self) -> str:
        return self.context.model.name if self.has_llm else "rules"

    @contextmanager
    def record_span(self, name: str) -> Iterator[None]:
        start = time.time()
        try:
            yield
        finally:
            self.spans.append(pb.Span(service=self.task.service, name=name, start=start, seconds=time.time() - start))

    def create_event(self, body: Message) -> pb.Event:
        return envelope.wrap_event(body, id=self.task.id, trial=self.task.trial, spans=self.spans, calls=self.calls)


Handler = Callable[[Sequence[TaskExecution]], AsyncIterator[list[pb.Event]]]


@dataclass(frozen=True)
class WorkerService:
    name: str
    handlers: Mapping[str, Handler]  # by task kind


def _get_span_name(task: pb.Task) -> str:
    return "fix" if task.write.HasField("objection") else envelope.get_kind(task)


def create_concurrent_handler(run_task: Callable[[TaskExecution], Awaitable[Message]]) -> Handler:
    """Return a handler that runs `run_task` concurrently on a request's tasks, and yields each event when it is
    ready.
    """

    async def execute_task(execution: TaskExecution) -> pb.Event:
        telemetry.set_trial_context(execution.task.trial)
        try:
            with execution.record_span(_get_span_name(execution.task)):
                body = await run_task(execution)
        except Exception as error:
            body = _classify_failure(error, execution)
        return execution.create_event(body)

    async def handle_tasks(executions: Sequence[TaskExecution]) -> AsyncIterator[list[pb.Event]]:
        running_tasks = {asyncio.create_task(execute_task(execution)) for execution in executions}
        try:
            while running_tasks:
                finished_tasks, running_tasks = await asyncio.wait(running_tasks, return_when=asyncio.FIRST_COMPLETED)
                yield [task.result() for task in finished_tasks]
        finally:
            for task in running_tasks:
                task.cancel()

    return handle_tasks


def create_batch_handler(
    run_batch: Callable[[Sequence[pb.Task], pb.Context, WorkerDependencies], Sequence[Message]],
) -> Handler:
    """Return a handler that passes all tasks of a request to `run_batch`.

    It runs in a thread, so that the event loop can still send heartbeats to the bus.
    """

    async def handle_tasks(executions: Sequence[TaskExecution]) -> AsyncIterator[list[pb.Event]]:
        first = executions[0]
        try:
            with first.record_span(_get_span_name(first.task)):
                bodies = await asyncio.to_thread(
                    run_batch, [execution.task for execution in executions], first.context, first.dependencies
                )
        except Exception as error:
            bodies = [_classify_failure(error, first)] * len(executions)
        for execution in executions[1:]:
            execution.spans.extend(first.spans)
        yield [execution.create_event(body) for execution, body in zip(executions, bodies, strict=True)]

    return handle_tasks


def create_sequential_handler(run_task: Callable[[pb.Task, pb.Context, WorkerDependencies], Message]) -> Handler:
    """Return a handler that runs `run_task` on one task after another in a thread, for work that a batch does not
    speed up.
    """
    return create_batch_handler(
        lambda tasks, context, dependencies: [run_task(task, context, dependencies) for task in tasks]
    )


def _classify_failure(error: Exception, execution: TaskExecution) -> Message:
    """Return the event body that reports `error` to the curator."""
    if isinstance(error, BadReplyError) and execution.task.trial:
        return pb.CandidateFailed(reason=str(error))
    if isinstance(error, Outage | OSError):  # An `OSError`, such as a full disk, must not fail the candidate.
        return pb.TaskFailed(kind=pb.TaskFailed.KIND_OUTAGE, reason=str(error))
    if isinstance(error, QuotaExhaustedError):
        return pb.TaskFailed(kind=pb.TaskFailed.KIND_QUOTA, reason=str(error))
    if isinstance(error, BadInput | BadReplyError):
        return pb.TaskFailed(kind=pb.TaskFailed.KIND_BAD_INPUT, reason=str(error))
    logger.error("%s crashed", envelope.get_kind(execution.task), exc_info=error)
    return pb.TaskFailed(kind=pb.TaskFailed.KIND_CRASH, reason=f"{type(error).__name__}: {error}"[:500])


async def handle_request(
    service: WorkerService, dependencies: WorkerDependencies, request: pb.Request
) -> AsyncIterator[list[pb.Event]]:
    """Yield the events that answer the tasks of `request`, which are all of one kind."""
    executions = [TaskExecution(task, request.context, dependencies) for task in request.tasks]
    async for events in service.handlers[envelope.get_kind(request.tasks[0])](executions):
        yield events
