"""Imports an archive into the event log in one transaction, without changing any existing event."""

import asyncio
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path

from google.protobuf.message import DecodeError

from alphalode_common.errors import BadInput
from alphalode_common.storage import blobs
from alphalode_common.storage.blobs import CHUNK_BYTES, LocalBlobStore
from alphalode_curator.archive import integrity, limits
from alphalode_curator.archive.writer import build_chain_summary
from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.storage.event_log import LOG_FORMAT_VERSION, describe_chain
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_proto.v1.archive_api_pb2 import Holdings, Manifest, Payloads
from alphalode_research import catalog, holdout
from alphalode_research.config.campaign import check_name
from alphalode_research.ledger import fold_events

STOPPED_BY_IMPORT = pb.CampaignStopped(reason="user", detail="archived while running; continue with `resume`")
EventChains = Mapping[str, Sequence[pb.Event]]
_ARCHIVE_READ_ERRORS = (zipfile.BadZipFile, zlib.error, DecodeError, EOFError, NotImplementedError, RuntimeError)


def _read_archive(path: Path, blob_store: LocalBlobStore) -> tuple[Holdings, EventChains, set[str]]:
    """Verify the archive at `path` and store its blobs, which repairs damaged local copies.

    Return its summary, its event chains, and the ids of its campaigns that had not stopped.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size_limits(archive, path.stat().st_size)
            manifest = Manifest.FromString(_read_member(archive, "manifest"))
            if manifest.format != LOG_FORMAT_VERSION:
                raise BadInput(
                    f"the archive has format {manifest.format}, but this version reads format {LOG_FORMAT_VERSION}"
                )
            chains = dict(_read_chains(archive, manifest))
            running_ids = {name for name in chains if name and not _has_stopped(name, chains)}
            omitted_names = set(manifest.left_out)
            blob_names = (
                integrity.find_referenced_blobs(event for events in chains.values() for event in events) - omitted_names
            )
            _store_blobs(archive, blob_store, blob_names)
            library_paths = (blob_store.get_path(name) for name in blob_names if blobs.get_blob_kind(name) == "factors")
            value_blobs = set().union(*map(integrity.find_value_blobs, library_paths)) - blob_names - omitted_names
            _store_blobs(archive, blob_store, value_blobs)
    except _ARCHIVE_READ_ERRORS as error:
        raise BadInput(f"the file is not an archive written by alphalode, or it is damaged: {error}") from None
    notes = [f"left out of the archive: {reason}" for _, reason in sorted(manifest.left_out.items())]
    return (
        Holdings(
            chains=manifest.chains, blobs=len(blob_names | value_blobs), notes=notes[: integrity.MAX_REPORTED_ERRORS]
        ),
        chains,
        running_ids,
    )


def _check_size_limits(archive: zipfile.ZipFile, file_bytes: int) -> None:
    sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    event_bytes = sum(size for name, size in sizes.items() if not blobs.is_blob_name(name))
    limits.check_archive_size(file_bytes, sum(sizes.values()), event_bytes)
    if sum(sizes.values()) > limits.MAX_EXPANSION * max(file_bytes, CHUNK_BYTES):
        raise BadInput(f"the archive's compression ratio exceeds the limit of {limits.MAX_EXPANSION}")


def _read_member_chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    try:
        member = archive.open(name)
    except KeyError:
        raise BadInput(f"the archive lacks {name}") from None
    with member:
        yield from iter(lambda: member.read(CHUNK_BYTES), b"")


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    return b"".join(_read_member_chunks(archive, name))


def _read_chains(archive: zipfile.ZipFile, manifest: Manifest) -> Iterator[tuple[str, list[pb.Event]]]:
    for index, chain_summary in enumerate(manifest.chains):
        payloads = Payloads.FromString(_read_member(archive, f"events/{index}")).events
        events = [pb.Event.FromString(payload) for payload in payloads]
        if build_chain_summary(chain_summary.campaign, payloads) != chain_summary or any(
            event.campaign != chain_summary.campaign for event in events
        ):
            raise BadInput(
                f"in the archive, events of {describe_chain(chain_summary.campaign)} were changed or are missing"
            )
        yield chain_summary.campaign and check_name(chain_summary.campaign), events


def _has_stopped(campaign_id: str, chains: EventChains) -> bool:
    """Return whether `campaign_id` has stopped.

    Raise `BadInput` if its events cannot be replayed, because the log would store them permanently.
    """
    history, lineage = list(chains[campaign_id]), [campaign_id]
    while history and (started := history[0].campaign_started).continues:
        inherited_events = chains.get(started.continues, ())[: started.continues_after]
        if started.continues in lineage or not 0 < len(inherited_events) == started.continues_after:
            raise BadInput(f"the archive lacks events of {started.continues}, which {campaign_id} continues")
        history, lineage = [*inherited_events, *history], [*lineage, started.continues]
    try:
        if not chains[campaign_id][0].HasField("campaign_started"):
            raise ValueError("its first event is not campaign_started")
        return fold_events(history).stopped is not None
    except (ValueError, LookupError) as error:
        raise BadInput(f"this version cannot replay the archive's campaign {campaign_id}: {error}") from None


def _store_blobs(archive: zipfile.ZipFile, blob_store: LocalBlobStore, names: set[str]) -> None:
    for name in sorted(names):
        if blob_store.put_blob(blobs.get_blob_kind(name), _read_member_chunks(archive, name)) != name:
            raise BadInput(f"in the archive, the blob {name} was changed")


def _get_catalog_key(event: pb.Event) -> str:
    """Return a description of the catalog entry that `event` would replace, or "" if there is none."""
    match envelope.get_kind(event):
        case "data_imported":
            return f"data set {event.data_imported.name}"
        case "report_read":
            return "report memory"
    return ""


def _relink_holdout_accesses(local_events: Sequence[pb.Event], chains: EventChains) -> Iterator[pb.Event]:
    """Yield a local copy of each hold-out access that was imported as foreign before its campaign, which `chains` has.

    The access must now also lock the hold-out for that campaign's relatives.
    """
    foreign_access_ids = {
        event.id
        for event in local_events
        if event.data_scored.by == holdout.HOLDOUT_ACCESSOR + holdout.EXTERNAL_ACCESS_SUFFIX
    }
    for event in chains.get("", ()):
        if (
            event.id in foreign_access_ids
            and event.data_scored.by == holdout.HOLDOUT_ACCESSOR
            and event.data_scored.campaign in chains
        ):
            yield pb.Event(id=f"{event.id}-here", at=event.at, data_scored=event.data_scored)


def _select_catalog_events(local_events: Sequence[pb.Event], chains: EventChains) -> tuple[list[pb.Event], list[str]]:
    """Return the archive's catalog events to add, and a note for each local entry that is not replaced."""
    archived_events = chains.get("", ())
    local_ids, archived_ids = {event.id for event in local_events}, {event.id for event in archived_events}
    local_keys = {_get_catalog_key(event) for event in local_events if event.id not in archived_ids} - {""}
    # A data set name can denote other bars here, so each access names the bars that it scored.
    accesses = {
        event.id: event
        for event in reduce(catalog.apply_catalog_event, archived_events, catalog.Catalog()).data_accesses
    }
    new_events = [accesses.get(event.id, event) for event in archived_events if event.id not in local_ids]
    for access in (event.data_scored for event in new_events):
        # It must not be attributed to a local campaign of the same name.
        if access.campaign and access.campaign not in chains:
            access.by = access.by.removesuffix(holdout.EXTERNAL_ACCESS_SUFFIX) + holdout.EXTERNAL_ACCESS_SUFFIX
    new_events += [
        event
        for event in _relink_holdout_accesses(local_events, chains)
        if event.id not in local_ids and event.id not in archived_ids
    ]
    notes = [f"the local {key} was not replaced" for key in sorted(local_keys & set(map(_get_catalog_key, new_events)))]
    return [event for event in new_events if _get_catalog_key(event) not in local_keys], notes


def _select_campaign_events(curator: Curator, campaign_id: str, archived_events: Sequence[pb.Event]) -> list[pb.Event]:
    """Return the `archived_events` that the local chain lacks. Raise `BadInput` if they cannot be appended to it."""
    local_events = curator.store.log.read_events(campaign_id)
    if list(archived_events[: len(local_events)]) != local_events[: len(archived_events)]:
        raise BadInput(
            f"this installation has another campaign {campaign_id}, or its events diverge: use another ALPHALODE_HOME"
        )
    if (
        len(archived_events) > len(local_events) > 0
        and campaign_id in curator.active_campaigns
        and not curator.store.get_ledger(campaign_id).stopped
    ):
        raise BadInput(f"the campaign {campaign_id} is running here: stop it first")
    return list(archived_events[len(local_events) :])


async def import_archive(curator: Curator, blob_name: str) -> Holdings:
    path = await asyncio.to_thread(curator.blobs.get_path, blob_name)
    summary, chains, running_ids = await asyncio.to_thread(_read_archive, path, curator.blobs)
    events, notes = _select_catalog_events(curator.store.log.read_events(""), chains)
    for campaign_id in filter(None, chains):
        if not (new_events := _select_campaign_events(curator, campaign_id, chains[campaign_id])):
            notes.append(f"{campaign_id} is already up to date")
        # Otherwise a curator would resume it at its next start, and call the LLM that it names.
        elif campaign_id in running_ids:
            new_events.append(stop_event := create_external_event(STOPPED_BY_IMPORT, campaign_id))
            stop_event.at = new_events[-2].at
            notes.append(f"{campaign_id} was running: continue it with `alphalode resume {campaign_id}`")
        events += new_events
    curator.store.import_events(events)
    curator.notify_watchers()
    summary.notes.extend(notes)
    return summary
