"""Lists and streams the statuses of campaigns."""

import asyncio
from collections.abc import AsyncIterator

from alphalode_curator.curator import Curator
from alphalode_curator.storage.event_log import DamagedLogError
from alphalode_proto import v1 as pb

MIN_WATCH_INTERVAL_SECONDS = 0.05  # between two streamed statuses


class CuratorClosingError(Exception):
    """The curator began to shut down while a campaign was being watched."""


def list_statuses(curator: Curator, campaign_id: str) -> list[pb.Status]:
    """Return the status of `campaign_id`, or of every campaign if it is empty."""
    if campaign_id:
        return [curator.get_status(campaign_id)]
    return [_get_status_or_error(curator, listed_id) for listed_id in curator.store.log.list_campaigns()]


async def watch_status(curator: Curator, campaign_id: str) -> AsyncIterator[pb.Status]:
    """Yield the status of `campaign_id` after each change, until it is stopped or interrupted."""
    while not curator.is_closing:
        change_signal, status = curator.get_change_signal(), curator.get_status(campaign_id)
        yield status
        if status.state in ("stopped", "interrupted"):
            return
        await asyncio.sleep(MIN_WATCH_INTERVAL_SECONDS)
        await change_signal.wait()
    raise CuratorClosingError


def _get_status_or_error(curator: Curator, campaign_id: str) -> pb.Status:
    """Return the status of `campaign_id`, with the state `damaged` if its events cannot be read."""
    try:
        return curator.get_status(campaign_id)
    except DamagedLogError as error:
        return pb.Status(id=campaign_id, state="damaged", detail=str(error))
