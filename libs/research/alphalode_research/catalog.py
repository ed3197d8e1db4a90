"""Log state that is not specific to a campaign: data sets, accesses to their bars, and report memory."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace

from alphalode_proto import envelope
from alphalode_proto import v1 as pb


@dataclass(frozen=True)
class Catalog:
    data: Mapping[str, pb.DataImported] = field(default_factory=dict)  # The latest import of each data set.
    data_accesses: tuple[pb.Event, ...] = ()  # DataScored events, with `bars` set where it is known.
    memory: str = ""  # The blob name of the report memory.
    # An error message for each data set that a corrupt event may have updated.
    stale_data: Mapping[str, str] = field(default_factory=dict)

    def get_data_set(self, name: str) -> pb.DataImported:
        if name not in self.data:
            hint = f"there are {', '.join(sorted(self.data))}" if self.data else "add one with `alphalode data import`"
            raise ValueError(f"there is no data set {name!r}; {hint}")
        if name in self.stale_data:
            raise ValueError(
                f"{self.stale_data[name]}, so the data set {name} may lack its latest import. Import its bars again "
                "with --replace, or restore a backup into an empty home"
            )
        return self.data[name]

    def resolve_bars(self, event: pb.Event) -> pb.Event:
        """Return the access `event` with `bars` defaulting to the current bars of its data set."""
        if event.data_scored.bars or event.data_scored.data not in self.data:
            return event
        resolved = copy(event)
        resolved.data_scored.bars = self.data[event.data_scored.data].snapshot.bars
        return resolved


def apply_catalog_event(catalog: Catalog, event: pb.Event) -> Catalog:
    match envelope.get_kind(event):
        case "data_imported":
            name = event.data_imported.name
            stale_data = {other_name: error for other_name, error in catalog.stale_data.items() if other_name != name}
            return replace(catalog, data={**catalog.data, name: event.data_imported}, stale_data=stale_data)
        case "data_scored":
            return replace(catalog, data_accesses=(*catalog.data_accesses, catalog.resolve_bars(event)))
        case "report_read":
            return replace(catalog, memory=event.report_read.memory or catalog.memory)
    return catalog
