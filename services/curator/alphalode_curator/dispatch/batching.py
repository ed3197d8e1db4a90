"""Selects the tasks that can be sent now, and splits them into the batches that share a request."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from alphalode_curator.dispatch.pending_task import PendingTask
from alphalode_proto import envelope

MAX_BATCH_SIZE = 8
# A campaign's pending tasks are split this finely, so that all evaluators finish a round at about the same time.
BATCHES_PER_EVALUATOR = 8


def split_tasks(pending_tasks: Sequence[PendingTask], max_size: int) -> Iterator[Sequence[PendingTask]]:
    """Split `pending_tasks` into near-equal batches of at most `max_size`."""
    batch_count = math.ceil(len(pending_tasks) / max_size)
    return (
        pending_tasks[index * len(pending_tasks) // batch_count : (index + 1) * len(pending_tasks) // batch_count]
        for index in range(batch_count)
    )


def group_ready_tasks(
    pending_tasks: Collection[PendingTask], evaluator_count: int
) -> list[tuple[Sequence[PendingTask], int]]:
    """Return the sendable tasks, in groups that can share a request, each with its maximum batch size."""
    llm_task_counts = Counter(
        pending_task.owner_id
        for pending_task in pending_tasks
        if pending_task.request_id and pending_task.llm_concurrency
    )
    groups: defaultdict[tuple[str, ...], list[PendingTask]] = defaultdict(list)
    now = time.monotonic()
    for pending_task in pending_tasks:
        if (
            pending_task.request_id
            or pending_task.is_suspended
            or pending_task.retry_time > now
            or 0 < pending_task.llm_concurrency <= llm_task_counts[pending_task.owner_id]
        ):
            continue
        llm_task_counts[pending_task.owner_id] += bool(pending_task.llm_concurrency)
        task = pending_task.task
        groups[
            pending_task.owner_id, envelope.get_kind(task), task.role, task.id if pending_task.is_isolated else ""
        ].append(pending_task)
    task_counts = Counter(pending_task.owner_id for pending_task in pending_tasks)

    def get_max_batch_size(first: PendingTask) -> int:
        if first.task.service != "evaluator" or evaluator_count < 2:
            return MAX_BATCH_SIZE
        return min(MAX_BATCH_SIZE, math.ceil(task_counts[first.owner_id] / (BATCHES_PER_EVALUATOR * evaluator_count)))

    return [(group, get_max_batch_size(group[0])) for group in groups.values()]
