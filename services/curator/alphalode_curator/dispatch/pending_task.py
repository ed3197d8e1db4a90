"""The in-memory state of a task that has no answer yet."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from alphalode_proto import v1 as pb


@dataclass(eq=False)
class PendingTask:
    """A task that has no answer yet, with its dispatch and retry state."""

    task: pb.Task
    owner_id: str  # a campaign id or a job id
    build_context: Callable[[], pb.Context]
    llm_concurrency: int = 0  # The owner's limit of concurrent LLM tasks; 0 if this task calls no LLM.
    job_future: asyncio.Future[pb.Event] | None = None
    request_id: str = ""  # The request that carries the task; empty while it is unsent.
    is_suspended: bool = False  # Its campaign is stopped: it is not sent, but an answer is still accepted.
    is_isolated: bool = False  # It is sent in a request of its own.
    outage_count: int = 0  # retries with backoff
    retry_time: float = 0.0  # The earliest `time.monotonic()` at which it may be sent.
    check_count: int = 0  # checks for lost tasks since it was sent
    overdue_request_ids: set[str] = field(default_factory=set)  # earlier requests, which may only be slow

    def matches_request(self, request_id: str) -> bool:
        """Return whether `request_id` is the current request of this task, or an overdue one."""
        return request_id == self.request_id or request_id in self.overdue_request_ids
