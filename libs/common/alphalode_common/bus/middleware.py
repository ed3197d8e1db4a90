"""FastStream middleware for the subscribers of `JetStreamBus`, from the outermost to the innermost."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from faststream import BaseMiddleware, ContextRepo
from faststream.message import StreamMessage
from faststream.nats.message import NatsMessage
from google.protobuf.message import DecodeError
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from alphalode_common import telemetry
from alphalode_common.bus import log_invalid_message
from alphalode_common.errors import Outage
from alphalode_proto import v1 as pb

logger = logging.getLogger(__name__)
REDELIVERY_DELAY_SECONDS = 0.25
# From this delivery on, a request may be what crashes its workers, so it runs alone in the process.
MIN_ISOLATED_ATTEMPT = 3
CallNext = Callable[[Any], Awaitable[Any]]


@dataclass
class SubscriberState:
    """What the messages of one subscriber share."""

    concurrency: int
    ack_wait: float
    is_worker: bool
    is_paused: bool = False
    tasks: list[asyncio.Future[Any]] = field(default_factory=list)  # The messages in progress, oldest first.


class SubscriberMiddleware(BaseMiddleware[Any, Msg]):
    def __init__(self, msg: Msg, /, *, context: ContextRepo, state: SubscriberState) -> None:
        super().__init__(msg, context=context)
        self.state = state

    @property
    def is_isolated(self) -> bool:
        return self.state.is_worker and self.msg.metadata.num_delivered >= MIN_ISOLATED_ATTEMPT


class ConcurrencyMiddleware(SubscriberMiddleware):
    """Processes each message in its own task, and delays the next pull until there is capacity for it.

    FastStream's `max_workers` cannot suspend pulling during an isolated message. The messages that it pulled meanwhile
    would be lost in the same crash, and would use up their deliveries.
    """

    async def consume_scope(self, call_next: CallNext, msg: StreamMessage[Any]) -> None:
        tasks = self.state.tasks
        tasks.append(task := asyncio.ensure_future(call_next(msg)))
        task.add_done_callback(tasks.remove)
        while len(tasks) >= (1 if self.is_isolated else self.state.concurrency):
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if self.state.is_paused:
            await asyncio.Future()


class AcknowledgementMiddleware(SubscriberMiddleware):
    """Sends heartbeats while a message is in progress, then acknowledges it or requests its redelivery."""

    async def consume_scope(self, call_next: CallNext, msg: NatsMessage) -> None:  # type: ignore[override]
        heartbeat = asyncio.create_task(self._send_heartbeats(msg))
        try:
            await call_next(msg)
            await msg.ack()
        except asyncio.CancelledError:
            with suppress(NatsError):
                await msg.nack()  # Another worker gets it without waiting for `ack_wait`.
            raise
        except Exception as error:
            log_format = "a message on %s failed and will be redelivered: %s"
            logger.warning(log_format, self.msg.subject, error, exc_info=not isinstance(error, Outage))
            with suppress(NatsError):
                await msg.nack(delay=REDELIVERY_DELAY_SECONDS)
        finally:
            heartbeat.cancel()

    async def _send_heartbeats(self, msg: NatsMessage) -> None:
        while True:
            await asyncio.sleep(self.state.ack_wait / 3)
            with suppress(NatsError):
                await msg.in_progress()


class IsolationMiddleware(SubscriberMiddleware):
    """Starts an isolated message only after all other messages have finished."""

    async def consume_scope(self, call_next: CallNext, msg: StreamMessage[Any]) -> None:
        if self.is_isolated and (other_tasks := set(self.state.tasks) - {asyncio.current_task()}):
            await asyncio.wait(other_tasks)
        await call_next(msg)


class TracingMiddleware(SubscriberMiddleware):
    """Adds a request's campaign to the log context. Drops a message that cannot be decoded, as a retry cannot help."""

    async def consume_scope(self, call_next: CallNext, msg: StreamMessage[Any]) -> None:
        try:
            delivery: Any = await msg.decode()
        except DecodeError:
            log_invalid_message(self.msg.subject)
            return
        if isinstance(delivery.body, pb.Request):
            telemetry.set_campaign_context(delivery.body.log, delivery.body.campaign)
        await call_next(msg)


MIDDLEWARE_TYPES: tuple[Callable[..., BaseMiddleware[Any, Any]], ...] = (
    ConcurrencyMiddleware,
    AcknowledgementMiddleware,
    IsolationMiddleware,
    TracingMiddleware,
)
