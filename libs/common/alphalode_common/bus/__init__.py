"""Work queues between the curator and the other services. Delivery is at least once and unordered."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from google.protobuf.message import Message

from alphalode_common.errors import BadInput

logger = logging.getLogger(__name__)
ANSWER_QUEUE = "answers"  # The curator's queue. Each worker's queue is named after its service.
MAX_MESSAGE_BYTES = 1_000_000  # NATS allows 1 MiB, headers included


@dataclass(frozen=True)
class Delivery[Body: Message]:
    body: Body
    sender: str
    attempt: int  # 1 for the first delivery


type Consumer[Body: Message] = Callable[[Delivery[Body]], Awaitable[None]]


class Bus(Protocol):
    async def send_message(self, queue: str, sender: str, payload: bytes) -> None:
        """Publish `payload` to `queue`. Raise `Outage` if the bus does not accept a request.

        An answer is expensive to recompute, so sending it is retried until the bus accepts it.
        """
        ...

    async def start_consumer[Body: Message](
        self, queue: str, body_type: type[Body], consumer: Consumer[Body], concurrency: int
    ) -> None:
        """Start passing up to `concurrency` messages of `queue` at once to `consumer`.

        A message is redelivered if `consumer` raises, and dropped if it cannot be decoded as `body_type`.
        """
        ...

    async def ensure_queues(self, *, take_over: bool = False) -> set[str]:
        """Create the missing queues, and return their names.

        With `take_over`, the calling curator takes ownership of the bus and purges the queued requests. Raise
        `BadInput` if another curator owns it.
        """
        ...

    async def get_backlog_size(self, queue: str) -> int:
        """Return the number of messages in `queue` that are waiting or being processed."""
        ...

    async def estimate_concurrency(self, queue: str) -> int:
        """Estimate how many messages of `queue` can be processed at once, if each consumer takes one at a time."""
        ...

    async def has_consumer(self, queue: str) -> bool:
        """Return whether a worker, busy or not, consumes `queue`.

        A frozen worker counts until the bus disconnects it.
        """
        ...

    async def pause_consumers(self) -> None:
        """Stop fetching messages. Messages in progress can still be finished."""
        ...

    async def close(self) -> None: ...


def check_message_size(payload: bytes) -> None:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise BadInput(f"a message of {len(payload):,} bytes exceeds the bus's limit of {MAX_MESSAGE_BYTES:,} bytes")


def log_invalid_message(source: str) -> None:
    logger.warning("dropped an invalid message on %s", source)
