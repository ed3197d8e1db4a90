"""Reads the catalog despite damaged events, without hiding a data access or unlocking a hold-out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from alphalode_curator.storage.event_log import DamagedLogError, EventLog, LostEvent
from alphalode_proto import v1 as pb
from alphalode_research import holdout
from alphalode_research.ledger import Ledger

UNKNOWN_COMMAND = "unreadable event"  # the `by` of a placeholder access


@dataclass
class RecoveredCatalog:
    events: list[pb.Event] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    stale_data: dict[str, str] = field(default_factory=dict)  # data sets that a lost event may have updated, and why


def recover_catalog(log: EventLog, get_ledger: Callable[[str], Ledger]) -> RecoveredCatalog:
    """Return the intact events. A lost event that may be an access becomes an access to every earlier data set."""
    result = RecoveredCatalog()
    snapshots_by_name: dict[str, pb.Snapshot] = {}
    for entry in log.recover_events(""):
        if isinstance(entry, LostEvent):
            result.errors.append(error := f"event {entry.sequence} of the catalog ({entry.kind}) is damaged")
            if entry.can_have_kind("data_imported"):
                result.stale_data |= dict.fromkeys(snapshots_by_name, error)
            if entry.can_have_kind("data_scored"):
                logged_at = result.events[-1].at if result.events else 0
                result.events += _create_placeholders(f"{log.id}-lost-{entry.sequence}", logged_at, snapshots_by_name)
            continue
        result.events.append(entry)
        if entry.HasField("data_imported"):
            snapshots_by_name[entry.data_imported.name] = entry.data_imported.snapshot
            result.stale_data.pop(entry.data_imported.name, None)
    if result.errors:
        result.events += list(_rebuild_holdout_accesses(log.list_campaigns(), result.events, get_ledger))
    return result


def _create_placeholders(
    id_prefix: str, logged_at: float, snapshots_by_name: dict[str, pb.Snapshot]
) -> Iterator[pb.Event]:
    for name, snapshot in snapshots_by_name.items():
        access = pb.DataScored(data=name, period=snapshot.span, by=UNKNOWN_COMMAND)
        yield pb.Event(id=f"{id_prefix}-{name}", at=logged_at, data_scored=access)


def _rebuild_holdout_accesses(
    campaign_ids: Sequence[str], events: Sequence[pb.Event], get_ledger: Callable[[str], Ledger]
) -> Iterator[pb.Event]:
    """Yield the hold-out accesses that `events` lacks.

    A campaign logs each access in its own chain too, with the same timestamp.
    """
    intact_accesses = {
        (event.at, event.data_scored.campaign) for event in events if event.data_scored.by == holdout.HOLDOUT_ACCESSOR
    }
    for campaign_id in campaign_ids:
        with suppress(DamagedLogError):
            ledger = get_ledger(campaign_id)
            for _, event in ledger.list_events("holdout_opened"):
                if event.campaign == campaign_id and (event.at, campaign_id) not in intact_accesses:
                    period = event.holdout_opened.period
                    access = pb.DataScored(
                        data=ledger.campaign.data, period=period, by=holdout.HOLDOUT_ACCESSOR, campaign=campaign_id
                    )
                    yield pb.Event(id=f"{event.id}-access", at=event.at, data_scored=access)
