"""Binds a service's handlers to a bus."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from alphalode_common import telemetry
from alphalode_common.bus import ANSWER_QUEUE, MAX_MESSAGE_BYTES, Bus, Delivery, log_invalid_message
from alphalode_common.settings import Settings
from alphalode_common.worker.handlers import WorkerDependencies, WorkerService, handle_request
from alphalode_factors import ENGINE_VERSION
from alphalode_proto import envelope
from alphalode_proto import v1 as pb

logger = logging.getLogger(__name__)
MAX_DELIVERIES = 3  # A request that is delivered more often has crashed its workers.


def get_llm_rejection_reason(model: pb.Model, settings: Settings) -> str:
    """Return why `settings.models` forbids calling `model`, or "" if it is allowed.

    A campaign file names a URL and an environment variable, so without this check its author could send any secret
    anywhere.
    """
    if settings.models == "any":
        return ""
    if settings.models == "caller":  # `resolve_key` compares the fingerprint with that of this worker's key.
        if model.api_key_env and not model.api_key_fingerprint:
            return (
                f"the environment variable {model.api_key_env}, which api_key_env names, is not set in the terminal "
                f"that submitted this work, so no key was sent to {model.url}. Export it there, then run or resume"
            )
        return ""
    if settings.models == "keyless":
        keyless_reason = "api_key_env is not allowed until the operator lists the LLM's URL in ALPHALODE_MODELS"
        return keyless_reason if model.api_key_env else ""
    key_variables = {url.rstrip("/"): variable for url, variable in settings.models.items()}
    url = model.url.rstrip("/")
    if url in key_variables and model.api_key_env in ("", key_variables[url]):
        return ""
    choices = (
        f"{allowed_url} with api_key_env {variable}" if variable else allowed_url
        for allowed_url, variable in key_variables.items()
    )
    return f"ALPHALODE_MODELS does not allow this LLM; allowed: {' or '.join(choices) or 'none'}"


def _find_rejection(
    request: pb.Request, attempt: int, service: WorkerService, settings: Settings
) -> pb.TaskFailed | None:
    """Return the failure with which to answer every task of `request`, or None if `service` may process it."""
    if request.context.HasField("model") and (reason := get_llm_rejection_reason(request.context.model, settings)):
        return pb.TaskFailed(kind=pb.TaskFailed.KIND_BAD_INPUT, reason=reason)
    if request.engine != ENGINE_VERSION:
        reason = f"the {service.name} runs engine {ENGINE_VERSION}, but the campaign requires engine {request.engine}"
        return pb.TaskFailed(kind=pb.TaskFailed.KIND_OUTAGE, reason=reason)
    if attempt > MAX_DELIVERIES:
        return pb.TaskFailed(kind=pb.TaskFailed.KIND_CRASH, reason=f"the {service.name} crashed {MAX_DELIVERIES} times")
    return None


@dataclass
class RunningWorker:
    """A worker that consumes requests from `bus`."""

    bus: Bus
    active_request_count: int = 0

    async def drain_and_close(self, timeout: float) -> None:
        """Stop consuming, and wait up to `timeout` seconds for the active requests. Unfinished ones are requeued."""
        await self.bus.pause_consumers()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.active_request_count:
                    await asyncio.sleep(0.05)
        await self.bus.close()


def _build_answers(request: pb.Request, events: Sequence[pb.Event]) -> Iterator[pb.Answer]:
    """Yield `events` as answers of at most `MAX_MESSAGE_BYTES`. An event that is too large is replaced by a failure."""
    answer = pb.Answer(request=request.id, log=request.log, events=events)
    if (byte_count := answer.ByteSize()) <= MAX_MESSAGE_BYTES:
        yield answer
    elif len(events) > 1:
        for event in events:
            yield from _build_answers(request, [event])
    else:
        [event], task = events, request.tasks[0]
        reason = (
            f"the {task.service}'s answer has {byte_count:,} bytes; the message limit is {MAX_MESSAGE_BYTES:,} bytes"
        )
        task_failure = pb.TaskFailed(kind=pb.TaskFailed.KIND_BAD_INPUT, reason=reason)
        body = pb.CandidateFailed(reason=reason) if event.trial else task_failure
        failure_event = envelope.wrap_event(
            body, id=event.id, trial=event.trial, calls=event.calls if event.trial else ()
        )
        yield pb.Answer(request=request.id, log=request.log, events=[failure_event])


async def start_worker(
    service_name: str,
    load_service: Callable[[], WorkerService],
    bus: Bus,
    dependencies: WorkerDependencies,
    concurrency: int,
) -> RunningWorker:
    """Start consuming the queue `service_name`.

    `load_service` runs on the first request, so that a command imports only the services that it uses.
    """
    worker = RunningWorker(bus)

    async def consume_delivery(delivery: Delivery[pb.Request]) -> None:
        worker.active_request_count += 1
        try:
            await process_request(delivery)
        finally:
            worker.active_request_count -= 1

    async def process_request(delivery: Delivery[pb.Request]) -> None:
        request = delivery.body
        # NATS replies to any subject that a client names, so a queue can hold messages that the curator never sent.
        if not request.tasks or request.tasks[0].service != service_name:
            log_invalid_message(service_name)
            return
        service = await asyncio.to_thread(load_service)

        async def send_answers(events: Sequence[pb.Event]) -> None:
            for answer in _build_answers(request, events):
                await bus.send_message(ANSWER_QUEUE, service_name, answer.SerializeToString())
                telemetry.log_events(logger, "answered", request.log, request.campaign, answer.events)

        if rejection := _find_rejection(request, delivery.attempt, service, dependencies.settings):
            await send_answers([envelope.wrap_event(rejection, id=task.id) for task in request.tasks])
        else:
            async for events in handle_request(service, dependencies, request):
                await send_answers(events)

    await bus.start_consumer(service_name, pb.Request, consume_delivery, concurrency)
    return worker
