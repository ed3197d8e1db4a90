"""Writes an archive while the curator runs: the event log at one point in time, and the blobs that it refers to."""

import asyncio
import io
import zipfile
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from alphalode_common.storage.blobs import CHUNK_BYTES, LocalBlobStore, get_blob_kind, is_blob_name, read_chunks
from alphalode_curator.archive import integrity, limits
from alphalode_curator.curator import Curator
from alphalode_curator.storage.catalog_recovery import recover_catalog
from alphalode_curator.storage.event_log import LOG_FORMAT_VERSION, DamagedLogError, compute_chain_hash
from alphalode_curator.storage.ledger_store import LedgerStore
from alphalode_curator.use_cases.data_accesses import find_data_accesses
from alphalode_proto import v1 as pb
from alphalode_proto.v1.archive_api_pb2 import Chain, Manifest, Payloads
from alphalode_research import holdout
from alphalode_research.ledger import Ledger
from alphalode_research.universes import is_selected_from


class ArchiveMember(NamedTuple):
    name: str
    chunks: Iterable[bytes]
    byte_count: int
    compressible: bool


def build_chain_summary(campaign_id: str, payloads: Sequence[bytes]) -> Chain:
    """Return the manifest entry for `payloads`: their count and their final chain hash."""
    return Chain(campaign=campaign_id, events=len(payloads), seal=reduce(compute_chain_hash, payloads, b"").hex())


def _find_related_campaigns(store: LedgerStore, campaign_id: str) -> list[str]:
    """Return the lineage of `campaign_id`, and those of the related campaigns that accessed their common hold-out.

    The hold-out must count as accessed wherever the archive is imported.
    """
    own_lineage, data_name = store.get_lineage(campaign_id), store.get_ledger(campaign_id).campaign.data
    data_accesses = (event.data_scored for event in store.catalog.data_accesses)
    opener_ids = {
        access.campaign for access in data_accesses if (access.by, access.data) == (holdout.HOLDOUT_ACCESSOR, data_name)
    }
    lineages = [own_lineage]
    for opener_id in opener_ids:
        with suppress(DamagedLogError):  # Its access event is exported, and locks the hold-out without it.
            lineages.append(store.get_lineage(opener_id))
    related_ids = {name for lineage in lineages if lineage[0] == own_lineage[0] for name in lineage}
    return [name for name in store.log.list_campaigns() if name in related_ids]


def _find_import_events(store: LedgerStore, ledger: Ledger, events: Sequence[pb.Event]) -> list[pb.Event]:
    """Return those of the catalog's `events` that imported the bars of `ledger`, under each of their names."""
    data_name, snapshot = ledger.campaign.data, ledger.started.scope.snapshot
    names = holdout.find_data_aliases(store.catalog, data_name, snapshot)
    expected_snapshots = {name: snapshot if name == data_name else store.catalog.data[name].snapshot for name in names}
    imports = {
        event.data_imported.name: event
        for event in events
        if event.data_imported.name in names
        and is_selected_from(expected_snapshots[event.data_imported.name], event.data_imported.snapshot)
    }
    return list(imports.values())


class _ChunkBuffer(io.RawIOBase):
    """A write-only stream that buffers the ZIP output until `drain_chunks` yields it."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self.byte_count = 0

    def write(self, content: Any) -> int:
        self._buffer += content
        self.byte_count += len(content)
        return len(content)

    def drain_chunks(self, min_bytes: int) -> Iterator[bytes]:
        limits.check_archive_size(file_bytes=self.byte_count)
        while len(self._buffer) >= min_bytes:
            yield bytes(self._buffer[:CHUNK_BYTES])
            del self._buffer[:CHUNK_BYTES]


def _iter_archive_members(
    chains: Mapping[str, Sequence[bytes]], chain_errors: Mapping[str, str], blob_store: LocalBlobStore
) -> Iterator[ArchiveMember]:
    manifest = Manifest(
        format=LOG_FORMAT_VERSION,
        chains=[build_chain_summary(*entry) for entry in chains.items()],
        left_out=chain_errors,
    )
    blob_names: set[str] = set()
    for index, payloads in enumerate(chains.values()):
        limits.check_archive_size(event_bytes=sum(map(len, payloads)))  # Protobuf cannot serialize more.
        content = Payloads(events=payloads).SerializeToString()
        yield ArchiveMember(f"events/{index}", [content], len(content), True)
        blob_names |= integrity.find_referenced_blobs(map(pb.Event.FromString, payloads))
    for name, error in integrity.verify_blobs(blob_store, blob_names):
        if error:
            manifest.left_out[name] = error
        else:
            byte_count = (path := blob_store.root / name).stat().st_size
            yield ArchiveMember(
                name, read_chunks(path), byte_count, get_blob_kind(name) != "bars" or byte_count < CHUNK_BYTES
            )
    content = manifest.SerializeToString(deterministic=True)
    yield ArchiveMember("manifest", [content], len(content), False)


def _stream_zip(members: Iterable[ArchiveMember]) -> Iterator[bytes]:
    """Yield a ZIP file of `members` in chunks. Nothing is written to disk, so that a backup works on a full disk."""
    members, buffer, unpacked_bytes = list(members), _ChunkBuffer(), 0
    limits.check_archive_size(
        file_bytes=sum(member.byte_count for member in members if not member.compressible),
        unpacked_bytes=sum(member.byte_count for member in members),
        event_bytes=sum(member.byte_count for member in members if not is_blob_name(member.name)),
    )
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, chunks, byte_count, compressible in members:
            # Compress only if the expansion limit holds however small the member becomes.
            unpacked_bytes += byte_count
            should_compress = compressible and unpacked_bytes <= limits.MAX_EXPANSION * buffer.byte_count
            entry = zipfile.ZipInfo(name)
            entry.compress_type = zipfile.ZIP_DEFLATED if should_compress else zipfile.ZIP_STORED
            with archive.open(entry, "w", force_zip64=True) as member:
                for chunk in chunks:
                    member.write(chunk)
                    yield from buffer.drain_chunks(CHUNK_BYTES)
    yield from buffer.drain_chunks(1)


async def write_archive(curator: Curator, campaign_id: str) -> AsyncIterator[bytes]:
    """Yield an archive of `campaign_id`, or of everything if it is empty.

    Damaged blobs, and in a full backup damaged campaigns, are omitted and listed in the manifest.
    """
    store, log = curator.store, curator.store.log
    ledger = store.get_ledger(campaign_id) if campaign_id else None
    accesses = await find_data_accesses(curator, ledger.campaign.data, ledger.started.scope.snapshot) if ledger else []
    event_counts = {
        chain_id: log.count_events(chain_id)
        for chain_id in (_find_related_campaigns(store, campaign_id) if campaign_id else log.list_campaigns())
    }
    recovered = recover_catalog(log, store.get_ledger)
    events = [*_find_import_events(store, ledger, recovered.events), *accesses] if ledger else recovered.events
    chains = {"": [event.SerializeToString(deterministic=True) for event in events]}
    chain_errors = {"": "; ".join(recovered.errors)} if recovered.errors and not campaign_id else {}
    for chain_id, event_count in event_counts.items():
        await asyncio.sleep(0)  # Campaigns keep running, and the events that they add are excluded.
        try:
            payloads = log.read_payloads(chain_id)[:event_count]
            if (
                continued_id := pb.Event.FromString(payloads[0]).campaign_started.continues
            ) and continued_id not in chains:
                raise DamagedLogError(f"{chain_id} continues {continued_id}, which is damaged")
            store.get_ledger(chain_id)  # `restore` refuses a campaign that does not fold.
            chains[chain_id] = payloads
        except DamagedLogError as error:
            if campaign_id:
                raise
            chain_errors[chain_id] = str(error)
    chunks = _stream_zip(_iter_archive_members(chains, chain_errors, curator.blobs))
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk
