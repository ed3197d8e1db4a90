"""Checks that each worker service answers a task."""

import asyncio

from alphalode_common.errors import BadInput, Outage
from alphalode_common.settings import WORKERS
from alphalode_curator.curator import Curator
from alphalode_proto import v1 as pb


async def probe_workers(curator: Curator, timeout_seconds: float) -> dict[str, str]:
    """Return, for each worker service, why it did not answer within `timeout_seconds`, or "" if it did."""

    async def probe_service(service: str) -> str:
        try:
            await asyncio.wait_for(curator.run_job(service, pb.Probe(), pb.Context()), timeout_seconds)
        except TimeoutError:
            return f"no answer in {timeout_seconds:g} s"
        except (Outage, BadInput) as error:
            return str(error)
        return ""

    return dict(zip(WORKERS, await asyncio.gather(*map(probe_service, WORKERS)), strict=True))
