"""The append-only event log, in DuckDB.

Each campaign's events form a hash chain, whose hashes are in the `seal` column. The chain with the empty id is the
catalog.
"""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from alphalode_common.errors import BadInput, Outage
from alphalode_proto import envelope
from alphalode_proto import v1 as pb

LOG_FORMAT_VERSION = 1
# Each write adds a row to `heads` for each campaign that it changes. Without it, a truncated chain would look complete.
_SCHEMA_SQL = """
    CREATE TABLE IF NOT EXISTS about (format INTEGER NOT NULL, id TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS events (
        position BIGINT NOT NULL,
        id TEXT NOT NULL UNIQUE,
        campaign TEXT NOT NULL,
        sequence BIGINT NOT NULL,
        kind TEXT NOT NULL,
        payload BLOB NOT NULL,
        seal BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS heads (
        position BIGINT NOT NULL, campaign TEXT NOT NULL, sequence BIGINT NOT NULL, seal BLOB NOT NULL
    );
"""
_CATALOG_KINDS = ("data_imported", "data_scored", "report_read")
_HEADS_QUERY = """
    SELECT campaign, max(position), max(sequence), arg_max(seal, (vouched, position))
    FROM (SELECT *, true AS vouched FROM heads UNION ALL SELECT position, campaign, sequence, seal, false FROM events)
    GROUP BY campaign ORDER BY min(position)
"""


class DamagedLogError(BadInput):
    """Stored events are changed or missing, or cannot be replayed."""


class ChainHead(NamedTuple):
    """The last event of a campaign's hash chain."""

    position: int = 0  # among all events
    sequence: int = 0
    chain_hash: bytes = b""


class LostEvent(NamedTuple):
    """A damaged event, or a run of missing events that starts at `sequence`."""

    sequence: int
    kind: str = "missing"  # otherwise the stored kind, which no hash covers

    def can_have_kind(self, kind: str) -> bool:
        return self.kind == kind or self.kind not in _CATALOG_KINDS


def compute_chain_hash(previous_hash: bytes, payload: bytes) -> bytes:
    return hashlib.sha256(previous_hash + payload).digest()


def describe_chain(campaign_id: str) -> str:
    return campaign_id or "the catalog"


class EventLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._heads: dict[str, ChainHead] = {}
        self._event_count = 0
        self.id = ""
        with self._open_connection() as connection:
            self.id = connection.execute("SELECT id FROM about").fetchall()[0][0]
            self._heads = {
                campaign_id: ChainHead(*head) for campaign_id, *head in connection.execute(_HEADS_QUERY).fetchall()
            }
        self._event_count = max((head.position for head in self._heads.values()), default=0)

    def list_campaigns(self) -> list[str]:
        """Return the campaign ids in the order in which the campaigns started."""
        return [campaign_id for campaign_id in self._heads if campaign_id]

    def get_head(self, campaign_id: str) -> ChainHead:
        return self._heads.get(campaign_id, ChainHead())

    def count_events(self, campaign_id: str) -> int:
        return self.get_head(campaign_id).sequence

    def append_events(self, events: Sequence[pb.Event]) -> None:
        """Set the `sequence` of each of `events`, and store them in one transaction."""
        heads: dict[str, ChainHead] = {}
        rows = []
        for position, event in enumerate(events, self._event_count + 1):
            previous_head = heads.get(event.campaign) or self.get_head(event.campaign)
            event.sequence = previous_head.sequence + 1
            payload = event.SerializeToString(deterministic=True)
            heads[event.campaign] = head = ChainHead(
                position, event.sequence, compute_chain_hash(previous_head.chain_hash, payload)
            )
            rows.append(
                (position, event.id, event.campaign, event.sequence, envelope.get_kind(event), payload, head.chain_hash)
            )
        with self._open_connection() as connection:
            connection.begin()
            _insert_rows(connection, "events", rows)
            _insert_rows(
                connection,
                "heads",
                ((head.position, campaign_id, head.sequence, head.chain_hash) for campaign_id, head in heads.items()),
            )
            connection.commit()
        self._heads |= heads
        self._event_count += len(rows)

    def read_payloads(self, campaign_id: str) -> list[bytes]:
        """Return the serialized events of `campaign_id` alone, or the catalog's if it is empty. Verifies every hash."""
        with self._open_connection() as connection:
            query = "SELECT payload, seal FROM events WHERE campaign = ? ORDER BY position"
            rows = connection.execute(query, [campaign_id]).fetchall()
        previous_hash = b""
        for sequence, (payload, stored_hash) in enumerate(rows, 1):
            if (previous_hash := compute_chain_hash(previous_hash, payload)) != stored_hash:
                raise DamagedLogError(f"event {sequence} of {describe_chain(campaign_id)} was changed or is missing")
        if len(rows) < self.count_events(campaign_id):
            raise DamagedLogError(f"event {len(rows) + 1} of {describe_chain(campaign_id)} is missing")
        if previous_hash != self.get_head(campaign_id).chain_hash:
            raise DamagedLogError(f"event {len(rows)} of {describe_chain(campaign_id)} was changed")
        return [payload for payload, _ in rows]

    def read_events(self, campaign_id: str) -> list[pb.Event]:
        return [pb.Event.FromString(payload) for payload in self.read_payloads(campaign_id)]

    def recover_events(self, campaign_id: str) -> Iterator[pb.Event | LostEvent]:
        """Yield each event whose hash is valid, and a `LostEvent` instead of every other."""
        with self._open_connection() as connection:
            query = "SELECT sequence, kind, payload, seal FROM events WHERE campaign = ? ORDER BY position"
            rows = connection.execute(query, [campaign_id]).fetchall()
            head_hashes = dict(
                connection.execute("SELECT sequence, seal FROM heads WHERE campaign = ?", [campaign_id]).fetchall()
            )
        # Any one copy of the previous hash can be the damaged one: stored, recomputed, or in the `heads` table.
        previous_hashes, previous_sequence = {b""}, 0
        for sequence, kind, payload, stored_hash in rows:
            expected_hash, computed_hashes = (
                head_hashes.get(sequence, stored_hash),
                {compute_chain_hash(previous_hash, payload) for previous_hash in previous_hashes},
            )
            if expected_hash not in computed_hashes and sequence > previous_sequence + 1:
                yield LostEvent(previous_sequence + 1)
            if expected_hash in computed_hashes or expected_hash == compute_chain_hash(
                head_hashes.get(sequence - 1, b""), payload
            ):
                yield pb.Event.FromString(payload)
                previous_hashes = {expected_hash}
            else:
                yield LostEvent(sequence, kind)
                previous_hashes = {stored_hash, compute_chain_hash(min(previous_hashes), payload)}
            previous_sequence = sequence
        if (
            previous_sequence < self.count_events(campaign_id)
            and self.get_head(campaign_id).chain_hash not in previous_hashes
        ):
            yield LostEvent(previous_sequence + 1)

    def read_first_event(self, campaign_id: str) -> pb.Event:
        """Verify only that event's hash, so that the cost does not depend on the campaign's length."""
        with self._open_connection() as connection:
            query = "SELECT payload, seal FROM events WHERE campaign = ? ORDER BY position LIMIT 1"
            row = connection.execute(query, [campaign_id]).fetchone()
        if not row or compute_chain_hash(b"", row[0]) != row[1]:
            raise DamagedLogError(f"event 1 of {describe_chain(campaign_id)} was changed or is missing")
        return pb.Event.FromString(row[0])

    def read_history(self, campaign_id: str) -> list[pb.Event]:
        """Return the events of `campaign_id`, preceded by those of the campaigns that it continues."""
        events = chain_events = self.read_events(campaign_id)
        while chain_events and (started := chain_events[0].campaign_started).continues:
            chain_events = self.read_events(started.continues)[: started.continues_after]
            if len(chain_events) < started.continues_after:
                raise DamagedLogError(f"events of {started.continues}, which {campaign_id} continues, are missing")
            events = chain_events + events
        return events

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            # On a full disk the checkpoint fails, and the write-ahead log remains.
            with suppress(duckdb.Error):
                connection.close()

    @contextmanager
    def _open_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield the connection.

        After a failed write DuckDB rejects all statements, so the next use reopens the file.
        """
        try:
            if self._connection is None:
                self._connection = duckdb.connect(self._path, config={"threads": 1, "memory_limit": "1GB"})
                self._prepare_database(self._connection)
            yield self._connection
        except BaseException as error:
            self.close()
            if isinstance(error, duckdb.OperationalError | duckdb.FatalException):
                raise Outage(f"the log {self._path} cannot be used: {error}") from None
            if isinstance(error, duckdb.ConstraintException):
                raise BadInput(f"the log already has an event with this id: {error}") from None
            raise

    def _prepare_database(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Create the schema and check its format version, or, on a reconnection, roll back unconfirmed writes."""
        if self.id:
            # A write can reach the disk and still be reported as failed. Nothing has acted on it, so it is deleted.
            delete_statements = (
                f"DELETE FROM {table} WHERE position > {self._event_count}" for table in ("events", "heads")
            )
            connection.execute(f"BEGIN; {'; '.join(delete_statements)}; COMMIT")
            return
        connection.execute(_SCHEMA_SQL)
        connection.execute(
            f"INSERT INTO about SELECT {LOG_FORMAT_VERSION}, '{uuid.uuid4().hex}' WHERE NOT EXISTS (FROM about)"
        )
        [(version,)] = connection.execute("SELECT format FROM about").fetchall()
        if version != LOG_FORMAT_VERSION:
            raise BadInput(
                f"{self._path} has format {version}, but this version reads {LOG_FORMAT_VERSION}: upgrade alphalode"
            )


def _insert_rows(connection: duckdb.DuckDBPyConnection, table: str, rows: Iterable[tuple[object, ...]]) -> None:
    if columns := [list(column) for column in zip(*rows, strict=True)]:
        connection.execute(f"INSERT INTO {table} SELECT {', '.join(['unnest(?)'] * len(columns))}", columns)
