"""Creates data access events, and finds those of a snapshot's bars under any data set name and in any version."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from alphalode_common.storage.blobs import DamagedBlobError, LocalBlobStore
from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.storage.event_log import DamagedLogError
from alphalode_curator.storage.ledger_store import LedgerStore
from alphalode_proto import v1 as pb
from alphalode_research import holdout
from alphalode_research.ledger import Ledger

# These commands read the snapshot that their campaign started with, whatever its data set holds by now.
PINNED_COMMANDS = ("run", "validate", holdout.HOLDOUT_ACCESSOR)


class _Comparison(NamedTuple):
    bars: str  # the blob that an access scored
    first: str
    last: str


def create_data_access_event(ledger: Ledger, period: pb.Period, command: str, data_name: str = "") -> pb.Event:
    return create_external_event(
        pb.DataScored(data=data_name or ledger.campaign.data, period=period, by=command, campaign=ledger.id)
    )


def list_holdout_accesses(store: LedgerStore, campaign_id: str) -> list[holdout.HoldoutAccess]:
    return holdout.list_holdout_accesses(store.get_ledger(campaign_id), store.catalog, store.get_ledger)


async def find_data_accesses(
    curator: Curator, data_name: str, snapshot: pb.Snapshot, period: pb.Period | None = None
) -> list[pb.Event]:
    """Return each `DataScored` event that scored bars of `snapshot` within `period`, up to the moment of return.

    Their `bars` is `snapshot.bars`. An access whose bars are unknown counts if it names the data set `data_name`.
    """
    period, store = period or snapshot.span, curator.store
    overlaps: dict[_Comparison, bool] = {}
    while True:  # Further accesses can be logged during a comparison.
        candidates = [
            (
                event,
                _Comparison(_get_scored_bars(store, access) or snapshot.bars * (access.data == data_name), first, last),
            )
            for event in store.catalog.data_accesses
            if (access := event.data_scored)
            if (first := max(access.period.first, period.first)) <= (last := min(access.period.last, period.last))
        ]
        overlaps |= {key: bool(key.bars) for _, key in candidates if key.bars in ("", snapshot.bars)}
        if not (uncompared := {key for _, key in candidates} - overlaps.keys()):
            return [_replace_bars(event, snapshot.bars) for event, key in candidates if overlaps[key]]
        overlaps |= await asyncio.to_thread(_find_overlaps, curator.blobs, snapshot.bars, uncompared)


def _get_scored_bars(store: LedgerStore, access: pb.DataScored) -> str:
    if access.by in PINNED_COMMANDS:
        with suppress(DamagedLogError):
            return store.get_start(access.campaign).scope.snapshot.bars
    return access.bars


def _replace_bars(event: pb.Event, bars: str) -> pb.Event:
    result = copy(event)
    result.data_scored.bars = bars
    return result


def _find_overlaps(blobs: LocalBlobStore, bars: str, comparisons: Iterable[_Comparison]) -> dict[_Comparison, bool]:
    overlaps = dict.fromkeys(comparisons, True)
    for comparison in overlaps:
        with suppress(DamagedBlobError):  # A damaged blob must not unlock a hold-out, so it counts as an overlap.
            overlaps[comparison] = _compare_bars(blobs, bars, comparison)
    return overlaps


@lru_cache(maxsize=1 << 14)
def _compare_bars(blobs: LocalBlobStore, bars: str, comparison: _Comparison) -> bool:
    from alphalode_curator.storage.bar_overlap import (
        has_overlap,  # Polars is slow to import, and most calls never get here.
    )

    first, last = date.fromisoformat(comparison.first), date.fromisoformat(comparison.last)
    return has_overlap(blobs.get_path(bars), blobs.get_path(comparison.bars), first, last)
