"""The bus between processes: FastStream on NATS JetStream, with one work-queue stream for each queue."""

import asyncio
import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import tenacity
from faststream import AckPolicy
from faststream.message import StreamMessage
from faststream.nats import JStream, NatsBroker, NatsRouter, PullSub
from faststream.security import SASLPlaintext
from google.protobuf.message import Message
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.js import api
from nats.js.errors import NotFoundError

from alphalode_common.bus import ANSWER_QUEUE, Consumer, Delivery, check_message_size
from alphalode_common.bus.middleware import MIDDLEWARE_TYPES, SubscriberState
from alphalode_common.bus.subjects import get_inbox_prefix, get_presence_subject, get_queue_subject, get_stream_name
from alphalode_common.errors import BadInput, Outage
from alphalode_common.settings import WORKERS, Settings

logger = logging.getLogger(__name__)
QUEUE_NAMES = (*WORKERS, ANSWER_QUEUE)
RETRY_DELAY_SECONDS = 0.25
REPLY_TIMEOUT = 3.0
PRESENCE_TIMEOUT = 1.0
_retry_during_outage = tenacity.retry(
    retry=tenacity.retry_if_exception_type(Outage), wait=tenacity.wait_fixed(RETRY_DELAY_SECONDS)
)


@contextmanager
def _convert_to_outage() -> Iterator[None]:
    try:
        yield
    except (NatsError, TimeoutError) as error:
        raise Outage(f"a request to NATS failed: {error!r}") from None


async def _log_nats_error(error: Exception) -> None:
    logger.warning("NATS error: %r", error)


async def _ignore_message(message: Msg) -> None:
    pass


class JetStreamBus:
    def __init__(self, broker: NatsBroker, connection: Client, service: str, ack_wait: float) -> None:
        self._service = service
        self._broker = broker
        self._connection = connection
        self._jetstream = connection.jetstream(timeout=REPLY_TIMEOUT)
        self._ack_wait = ack_wait
        self._subscriber_states: list[SubscriberState] = []

    @classmethod
    async def connect(cls, service: str, settings: Settings) -> JetStreamBus:
        password = settings.nats_password.get_secret_value()
        broker = NatsBroker(
            settings.nats_url,
            name=service,
            security=SASLPlaintext(service, password) if password else None,
            inbox_prefix=get_inbox_prefix(service),
            max_reconnect_attempts=-1,
            reconnect_time_wait=RETRY_DELAY_SECONDS,  # type: ignore[arg-type]  # nats-py takes a float
            error_cb=_log_nats_error,
            apply_types=False,
            logger=None,
            graceful_timeout=0.1,
        )
        connection = await broker.connect()
        await broker.start()
        return cls(broker, connection, service, settings.ack_wait)

    async def send_message(self, queue: str, sender: str, payload: bytes) -> None:
        check_message_size(payload)
        publish = _retry_during_outage(self._publish) if queue == ANSWER_QUEUE else self._publish
        await publish(queue, sender, payload)

    async def _publish(self, queue: str, sender: str, payload: bytes) -> None:
        with _convert_to_outage():
            await self._broker.publish(
                payload,
                get_queue_subject(queue, sender),
                stream=get_stream_name(queue),
                timeout=REPLY_TIMEOUT,
            )

    async def start_consumer[Body: Message](
        self, queue: str, body_type: type[Body], consumer: Consumer[Body], concurrency: int
    ) -> None:
        # The server's `ack_wait` applies. It can predate this process's setting, or come from the curator's.
        ack_wait = (await self._wait_for_consumer(queue)).config.ack_wait or self._ack_wait
        state = SubscriberState(concurrency, ack_wait, is_worker=queue != ANSWER_QUEUE)
        self._subscriber_states.append(state)

        async def decode_delivery(message: StreamMessage[Msg]) -> Any:
            raw_message = message.raw_message
            sender = raw_message.subject.rpartition(".")[2]
            return Delivery(body_type.FromString(message.body), sender, raw_message.metadata.num_delivered)

        router = NatsRouter(middlewares=[partial(middleware, state=state) for middleware in MIDDLEWARE_TYPES])
        subscriber = router.subscriber(
            get_queue_subject(queue, "*"),
            stream=JStream(get_stream_name(queue), declare=False),
            durable=queue,
            inbox_prefix=f"{get_inbox_prefix(self._service)}.".encode(),
            pull_sub=PullSub(batch_size=1, timeout=2),
            ack_policy=AckPolicy.MANUAL,  # by `AcknowledgementMiddleware`, since FastStream's sends no heartbeats
            decoder=decode_delivery,
            no_reply=True,
        )
        subscriber(consumer)
        self._broker.include_router(router)
        if queue != ANSWER_QUEUE:
            await self._connection.subscribe(get_presence_subject(queue), cb=_ignore_message)
        await subscriber.start()

    async def _get_consumer_info(self, queue: str) -> api.ConsumerInfo:
        info: api.ConsumerInfo = await self._jetstream.consumer_info(get_stream_name(queue), queue)
        return info

    @_retry_during_outage
    async def _wait_for_consumer(self, queue: str) -> api.ConsumerInfo:
        """Wait until the consumer of `queue` exists. Only the curator may create streams, and it may start last."""
        with _convert_to_outage():
            return await self._get_consumer_info(queue)

    async def ensure_queues(self, *, take_over: bool = False) -> set[str]:
        with _convert_to_outage():
            if take_over:
                await self._acquire_ownership()
            created = {queue for queue in QUEUE_NAMES if await self._declare_queue(queue)}
            for queue in WORKERS if take_over else ():
                await self._jetstream.purge_stream(get_stream_name(queue))
        return created

    async def _acquire_ownership(self) -> None:
        """Raise `BadInput` if another curator answers on this bus, because two would drop each other's answers.

        A frozen or disconnected curator loses its ownership.
        """
        with suppress(NoRespondersError, TimeoutError):
            await self._connection.request(get_presence_subject(self._service), timeout=REPLY_TIMEOUT)
            raise BadInput("another curator is using this bus; each installation needs a NATS server or account")

        async def confirm_presence(message: Msg) -> None:
            if message.reply.startswith(f"{get_inbox_prefix(self._service)}."):
                await message.respond(b"")

        await self._connection.subscribe(get_presence_subject(self._service), cb=confirm_presence)

    async def _declare_queue(self, queue: str) -> bool:
        """Create the stream and the consumer of `queue` if they are missing, and return whether they were."""
        with suppress(NotFoundError):
            await self._get_consumer_info(queue)
            return False
        await self._jetstream.add_stream(
            name=get_stream_name(queue),
            subjects=[get_queue_subject(queue, "*")],
            retention=api.RetentionPolicy.WORK_QUEUE,
        )
        await self._jetstream.add_consumer(
            get_stream_name(queue), durable_name=queue, ack_policy=api.AckPolicy.EXPLICIT, ack_wait=self._ack_wait
        )
        return True

    async def get_backlog_size(self, queue: str) -> int:
        with _convert_to_outage():
            info = await self._get_consumer_info(queue)
        return (info.num_pending or 0) + (info.num_ack_pending or 0)

    async def estimate_concurrency(self, queue: str) -> int:
        with _convert_to_outage():
            info = await self._get_consumer_info(queue)
        return (info.num_waiting or 0) + (info.num_ack_pending or 0)

    async def has_consumer(self, queue: str) -> bool:
        """Workers have no permission to reply, so a timeout means True.

        The only possible reply is the server's "no responders" status, which means False.
        """
        if not self._connection.is_connected:
            raise Outage("the curator cannot reach NATS")
        with _convert_to_outage():
            replies = await self._connection.subscribe(f"{get_inbox_prefix(self._service)}.{uuid.uuid4().hex}")
            try:
                await self._connection.publish(get_presence_subject(queue), reply=replies.subject)
                await replies.next_msg(PRESENCE_TIMEOUT)
            except TimeoutError:
                return True
            finally:
                await replies.unsubscribe()
        return False

    async def pause_consumers(self) -> None:
        for state in self._subscriber_states:
            state.is_paused = True

    async def close(self) -> None:
        active_tasks = [task for state in self._subscriber_states for task in state.tasks]
        for task in active_tasks:
            task.cancel()
        await asyncio.gather(*active_tasks, return_exceptions=True)
        with suppress(NatsError, TimeoutError):
            await asyncio.wait_for(self._broker.stop(), timeout=3)
