"""`stub_workers.py SECONDS REPLICAS serve SERVICE`: workers that sleep SECONDS for each task and compute nothing.

Each replica has its own bus connection. The results are as large as real ones, and no candidate is accepted.
"""

import asyncio
import random
import sys
from collections.abc import AsyncIterator, Sequence

from google.protobuf.message import Message

from alphalode_common.bus.jetstream import JetStreamBus
from alphalode_common.settings import load_settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.worker import bus_binding, handlers
from alphalode_proto import v1 as pb

POOL_SIZE = 50


def build_result(task: pb.Task) -> Message:
    rng = random.Random(task.seed)
    if task.HasField("write"):
        code = f"def factor(df):\n    # {'words ' * 50}\n    return df['close'].pct_change({rng.randint(2, 250)})\n"
        candidate = pb.Candidate(name="factor", hypothesis="words " * 40, description="words " * 30, code=code)
        return pb.CandidateProposed(candidate=candidate)
    if task.HasField("check"):
        return pb.CandidatePassed(digest=rng.randbytes(16).hex(), complexity=9, theme=f"theme {rng.randrange(99)}")
    if task.HasField("survey"):
        return pb.DataSurveyed(days=2000, members=300, standard_error=0.005)
    statistic = pb.Statistic(mean=0.01, ir=0.1, t=rng.uniform(0, 3), positive=0.5, days=2000)
    score = pb.Score(coverage=1, ic=statistic, rank_ic=statistic, partial_ic=statistic, deciles=range(10), turnover=0.1)
    score.correlations.extend(rng.uniform(-0.3, 0.3) for _ in range(POOL_SIZE))
    return pb.CandidateScored(score=score)


async def main(seconds: float, replica_count: int, name: str) -> None:
    async def handle_tasks(executions: Sequence[handlers.TaskExecution]) -> AsyncIterator[list[pb.Event]]:
        await asyncio.sleep(seconds * len(executions))
        yield [execution.create_event(build_result(execution.task)) for execution in executions]

    settings = load_settings()
    service = handlers.WorkerService(name, dict.fromkeys(("write", "check", "survey", "measure"), handle_tasks))
    for _ in range(replica_count):
        bus = await JetStreamBus.connect(name, settings)
        lanes = 1 if name == "evaluator" else settings.lanes
        await bus_binding.start_worker(
            name, lambda: service, bus, handlers.WorkerDependencies(LocalBlobStore(settings.home), settings), lanes
        )
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]), int(sys.argv[2]), sys.argv[-1]))
