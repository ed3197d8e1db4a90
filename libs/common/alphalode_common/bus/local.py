"""The bus of the embedded mode: queues in one event loop."""

import asyncio
import logging
from collections import Counter, defaultdict

from google.protobuf.message import Message

from alphalode_common.bus import Consumer, Delivery, check_message_size

logger = logging.getLogger(__name__)
RETRY_DELAY_SECONDS = 1.0


class LocalBus:
    def __init__(self) -> None:
        # Each item is a payload, its sender and the delivery attempt.
        self._queues: defaultdict[str, asyncio.Queue[tuple[bytes, str, int]]] = defaultdict(asyncio.Queue)
        self._backlog_sizes: Counter[str] = Counter()
        self._consumer_tasks: list[asyncio.Task[None]] = []

    async def send_message(self, queue: str, sender: str, payload: bytes) -> None:
        check_message_size(payload)
        self._backlog_sizes[queue] += 1
        self._queues[queue].put_nowait((payload, sender, 1))

    async def start_consumer[Body: Message](
        self, queue: str, body_type: type[Body], consumer: Consumer[Body], concurrency: int
    ) -> None:
        self._consumer_tasks += [
            asyncio.create_task(self._run_consumer(queue, body_type, consumer)) for _ in range(concurrency)
        ]

    async def _run_consumer[Body: Message](self, queue: str, body_type: type[Body], consumer: Consumer[Body]) -> None:
        deliveries = self._queues[queue]
        while True:
            payload, sender, attempt = await deliveries.get()
            try:
                await consumer(Delivery(body_type.FromString(payload), sender, attempt))
            except Exception:
                logger.info("a message on %s failed and will be redelivered", queue, exc_info=True)
                await asyncio.sleep(RETRY_DELAY_SECONDS)
                deliveries.put_nowait((payload, sender, attempt + 1))
            else:
                self._backlog_sizes[queue] -= 1

    async def ensure_queues(self, *, take_over: bool = False) -> set[str]:
        return set()  # These queues exist exactly as long as the curator.

    async def get_backlog_size(self, queue: str) -> int:
        return self._backlog_sizes[queue]

    async def estimate_concurrency(self, queue: str) -> int:
        return 1

    async def has_consumer(self, queue: str) -> bool:
        return True

    async def pause_consumers(self) -> None:
        pass  # no other process could take the messages

    async def close(self) -> None:
        for task in self._consumer_tasks:
            task.cancel()
        await asyncio.gather(*self._consumer_tasks, return_exceptions=True)
