"""Finds the blobs that events refer to, and verifies the integrity of events and blobs."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from google.protobuf.message import Message

from alphalode_common.storage import blobs
from alphalode_common.storage.blobs import DamagedBlobError, LocalBlobStore
from alphalode_curator.curator import Curator
from alphalode_curator.dispatch.answer_inbox import ALLOWED_ANSWER_KINDS
from alphalode_curator.storage.event_log import DamagedLogError
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_proto.v1.archive_api_pb2 import Chain, Holdings

MAX_REPORTED_ERRORS = 1000
# LLM text can look like a blob name. These services store no blobs except their LLM calls.
_LLM_TEXT_KINDS = ALLOWED_ANSWER_KINDS["planner"] | ALLOWED_ANSWER_KINDS["proposer"] | ALLOWED_ANSWER_KINDS["gate"]


def _iter_blob_names(message: Message) -> Iterator[str]:
    """Yield every string in `message`, at any depth, that is the name of a permanent blob."""
    for field, value in message.ListFields():
        if field.type in (field.TYPE_STRING, field.TYPE_MESSAGE):
            for element in value.values() if hasattr(value, "keys") else value if field.is_repeated else [value]:
                if isinstance(element, Message):
                    yield from _iter_blob_names(element)
                elif (
                    isinstance(element, str)
                    and blobs.is_blob_name(element)
                    and blobs.get_blob_kind(element) != "transit"
                ):
                    yield element


def find_referenced_blobs(events: Iterable[pb.Event]) -> set[str]:
    """Return the blob names in `events`. They are found by their format, so a new event kind needs no change here."""
    messages = (
        message
        for event in events
        for message in (event.calls if envelope.get_kind(event) in _LLM_TEXT_KINDS else [event])
    )
    return {name for message in messages for name in _iter_blob_names(message)}


def find_value_blobs(library_path: Path) -> set[str]:
    """Return the blobs of factor values that the `Library` message in `library_path` refers to."""
    return set(_iter_blob_names(pb.Library.FromString(library_path.read_bytes())))


def verify_blobs(blob_store: LocalBlobStore, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield `(name, error)` for `names` and the blobs that they refer to. `error` is "" for an intact blob."""
    seen = set(names)
    queue = sorted(seen)
    for name in queue:
        try:
            path = blob_store.get_path(name)
        except DamagedBlobError as blob_error:
            yield name, str(blob_error)
        except OSError as error:
            yield name, f"the blob {name} cannot be read: {error.strerror}"
        else:
            if blobs.get_blob_kind(name) == "factors":
                queue += sorted(new_names := find_value_blobs(path) - seen)
                seen |= new_names
            yield name, ""


async def verify_integrity(curator: Curator, campaign_id: str) -> Holdings:
    """Verify the events and blobs of `campaign_id`, or of everything if it is empty. Reads the disk, never a cache."""
    log, result = curator.store.log, Holdings()
    blob_names: set[str] = set()
    if campaign_id:
        curator.store.require_campaign(campaign_id)
    chain_ids = [campaign_id] if campaign_id else ["", *log.list_campaigns()]
    for chain_id in chain_ids:
        head = log.get_head(chain_id)
        result.chains.append(Chain(campaign=chain_id, events=head.sequence, seal=head.chain_hash.hex()))
        try:
            events = log.read_events(chain_id)
        except DamagedLogError as error:
            result.faults.append(str(error))
            continue
        if events and (started := events[0].campaign_started).continues:
            if log.count_events(started.continues) < started.continues_after:
                result.faults.append(f"events of {started.continues}, which {chain_id} continues, are missing")
            elif started.continues not in chain_ids:
                chain_ids.append(started.continues)
        blob_names |= await asyncio.to_thread(find_referenced_blobs, events)
    blob_errors = await asyncio.to_thread(
        lambda: [blob_error for _, blob_error in verify_blobs(curator.blobs, blob_names)]
    )
    result.blobs = len(blob_errors)
    result.faults.extend(islice(filter(None, blob_errors), MAX_REPORTED_ERRORS))
    return result
