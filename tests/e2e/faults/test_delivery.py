"""The bus, the log and the blob store under the known failure modes of NATS, DuckDB and the file system."""

import asyncio
import logging
import os
import subprocess
import sys
from contextlib import ExitStack, closing

import duckdb
import pytest
from support.nats_server import run_nats_server

import alphalode
from alphalode.connection import connect
from alphalode_common import telemetry
from alphalode_common.bus import ANSWER_QUEUE, MAX_MESSAGE_BYTES
from alphalode_common.bus.jetstream import JetStreamBus
from alphalode_common.grpc_client import RemoteBlobStore
from alphalode_common.settings import Settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.worker import bus_binding, handlers
from alphalode_curator.curator import create_external_event
from alphalode_curator.storage import event_log as logs
from alphalode_curator.storage.event_log import EventLog
from alphalode_factors import ENGINE_VERSION
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_proto.v1.api_pb2_grpc import BlobsStub

ACK_WAIT = 0.6


def run_on_bus(scenario):
    async def run_with_server(url):
        bus = await JetStreamBus.connect("curator", Settings(nats_url=url, ack_wait=ACK_WAIT))
        try:
            await bus.ensure_queues()
            await asyncio.wait_for(scenario(bus), 30)
        finally:
            await bus.close()

    with run_nats_server() as url:
        asyncio.run(run_with_server(url))


async def send_request(bus, request_id):
    await bus.send_message("gate", "curator", pb.Request(id=request_id).SerializeToString())


async def wait_until_drained(bus, queue="gate"):
    while await bus.get_backlog_size(queue):
        await asyncio.sleep(0.02)


def test_message_is_redelivered_when_its_handler_raises():
    counts = []

    async def handle_delivery(delivery):
        counts.append(delivery.attempt)
        if delivery.attempt == 1:
            raise RuntimeError("once")

    async def run_scenario(bus):
        await bus.start_consumer("gate", pb.Request, handle_delivery, 1)
        await send_request(bus, "work")
        await wait_until_drained(bus)

    run_on_bus(run_scenario)
    assert counts == [1, 2]


def test_undecodable_message_is_dropped_and_the_next_has_its_log_context():
    received = []

    async def handle_delivery(delivery):
        received.append((delivery.sender, telemetry.get_trace_fields(logging.makeLogRecord({}))))

    async def run_scenario(bus):
        await bus.send_message("gate", "curator", b"\xff")
        await bus.send_message("gate", "curator", pb.Request(campaign="c").SerializeToString())
        await bus.start_consumer("gate", pb.Request, handle_delivery, 1)
        await wait_until_drained(bus)

    run_on_bus(run_scenario)
    assert received == [("curator", {"campaign": "c"})]


def test_neither_a_slow_handler_nor_queueing_causes_a_redelivery():
    deliveries = []

    async def handle_delivery(delivery):
        deliveries.append((delivery.body.id, delivery.attempt))
        await asyncio.sleep(2.5 * ACK_WAIT if delivery.body.id == "slow" else 0)

    async def run_scenario(bus):
        for request_id in ("slow", "next"):
            await send_request(bus, request_id)
        await bus.start_consumer("gate", pb.Request, handle_delivery, 1)
        await wait_until_drained(bus)

    run_on_bus(run_scenario)
    assert deliveries == [("slow", 1), ("next", 1)]


def test_repeatedly_redelivered_message_is_handled_in_isolation():
    in_progress, concurrent_ids = set(), {}

    async def handle_delivery(delivery):
        if delivery.attempt < 3:
            raise RuntimeError("as if the worker had died")
        concurrent_ids[delivery.body.id] = set(in_progress)
        in_progress.add(delivery.body.id)
        await asyncio.sleep(0.1)
        in_progress.discard(delivery.body.id)

    async def run_scenario(bus):
        for request_id in ("a", "b"):
            await send_request(bus, request_id)
        await bus.start_consumer("gate", pb.Request, handle_delivery, 8)
        await wait_until_drained(bus)

    run_on_bus(run_scenario)
    assert concurrent_ids == {"a": set(), "b": set()}


def test_busy_worker_counts_as_live_and_a_lost_bus_is_an_outage():
    async def run_with_server(server):
        bus = await JetStreamBus.connect("curator", Settings(nats_url=server.enter_context(run_nats_server())))
        await bus.ensure_queues()
        await send_request(bus, "long")
        await bus.start_consumer("gate", pb.Request, lambda _: asyncio.Future(), 1)
        assert (await bus.has_consumer("gate"), await bus.has_consumer("planner")) == (True, False)
        server.close()
        with pytest.raises(alphalode.Outage, match="cannot reach NATS"):
            for _ in range(30):
                await bus.has_consumer("gate")
        await bus.close()

    with ExitStack() as server:
        asyncio.run(run_with_server(server))


def test_oversized_message_is_rejected_and_the_maximum_size_passes():
    async def run_scenario(bus):
        with pytest.raises(alphalode.BadInput, match="exceeds the bus's limit"):
            await bus.send_message("gate", "curator", bytes(MAX_MESSAGE_BYTES + 1))
        await bus.send_message("gate", "curator", bytes(MAX_MESSAGE_BYTES))
        assert await bus.get_backlog_size("gate") == 1

    run_on_bus(run_scenario)


def create_access_event(by):
    return create_external_event(pb.DataScored(by=by))


def test_log_rejects_a_batch_with_a_duplicate_id_atomically(tmp_path):
    with closing(EventLog(tmp_path / "log")) as log:
        log.append_events([first := create_access_event("first")])
        with pytest.raises(alphalode.BadInput, match="already"):
            log.append_events([create_access_event("second"), pb.Event(id=first.id)])
        log.append_events([create_access_event("third")])
        assert [(event.sequence, event.data_scored.by) for event in log.read_events("")] == [(1, "first"), (2, "third")]


def test_committed_write_reported_as_failed_can_be_retried(tmp_path, monkeypatch):
    insert = logs._insert_rows

    def commit_and_fail(database, table, rows):
        insert(database, table, rows)
        if table == "heads":
            database.commit()
            raise duckdb.IOException("the checkpoint found no space")

    with closing(EventLog(tmp_path / "log")) as log:
        with monkeypatch.context() as patch, pytest.raises(alphalode.Outage):
            patch.setattr(logs, "_insert_rows", commit_and_fail)
            log.append_events([event := create_access_event("once")])
        log.append_events([event])
    with closing(EventLog(tmp_path / "log")) as log:
        assert log.read_events("") == [event]


def test_log_locked_by_another_process_is_reported(home):
    home.mkdir()
    lock_script = "import duckdb, sys; log = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", lock_script, home / "log.duckdb"], stdin=-1, stdout=-1) as lock_holder:
        lock_holder.stdout.readline()
        try:
            with pytest.raises(alphalode.Outage, match=r"log\.duckdb cannot be used.*lock"):
                alphalode.status()
        finally:
            lock_holder.kill()


def test_shared_upload_is_deleted_only_after_both_connections_close(home, tmp_path):
    (file := tmp_path / "file").write_bytes(b"the same")
    with connect() as first:
        name = first.upload_file(file)
        with connect() as second:
            assert second.upload_file(file) == name
        assert LocalBlobStore(home / "blobs").get_path(name).read_bytes() == b"the same"
    assert list((home / "blobs" / "transit").iterdir()) == []


def test_sweep_deletes_only_stale_transit_blobs(tmp_path):
    blob_directory = LocalBlobStore(tmp_path)
    permanent, stale = (blob_directory.put_blob(kind, [b"old"]) for kind in ("bars", "transit"))
    for path in tmp_path.glob("*/*"):
        os.utime(path, (0, 0))
    recent = blob_directory.put_blob("transit", [b"new"])
    blob_directory.remove_idle_blobs()
    assert [blob_directory.has_blob(name) for name in (permanent, stale, recent)] == [True, False, True]


def test_worker_cache_evicts_blobs_not_recently_used(home, tmp_path):
    used, unused = (
        LocalBlobStore(home / "blobs").put_blob("bars", [content]) for content in (b"today's", b"last year's")
    )
    with connect() as connection:
        blobs = RemoteBlobStore(BlobsStub(connection.channel), LocalBlobStore(tmp_path / "cache"))
        for name in (used, unused):
            os.utime(blobs.get_path(name), (0, 0))
        blobs.get_path(used)
        blobs.evict_idle_blobs()
        assert [blobs.cache.has_blob(name) for name in (used, unused)] == [True, False]
        assert blobs.get_path(unused).read_bytes() == b"last year's"


@pytest.mark.parametrize(("trial", "failure"), [("T1-01", "candidate_failed"), ("", "task_failed")])
def test_oversized_answer_fails_only_its_task_and_states_the_limit(trial, failure):
    sizes = {"half": MAX_MESSAGE_BYTES // 2, "other half": MAX_MESSAGE_BYTES // 2, "whole": MAX_MESSAGE_BYTES}
    tasks = [envelope.wrap_task(pb.Check(), id=name, service="gate", trial=trial) for name in sizes]
    handler = handlers.create_sequential_handler(lambda task, *_: pb.CandidateRefused(reason="x" * sizes[task.id]))
    received = {}

    async def record_answer(delivery):
        received.update({event.id: event for event in delivery.body.events})

    async def run_scenario(bus):
        await bus.start_consumer(ANSWER_QUEUE, pb.Answer, record_answer, 1)
        await bus_binding.start_worker(
            "gate",
            lambda: handlers.WorkerService("gate", {"check": handler}),
            bus,
            handlers.WorkerDependencies(None, None),
            1,
        )
        await bus.send_message("gate", "curator", pb.Request(engine=ENGINE_VERSION, tasks=tasks).SerializeToString())
        await wait_until_drained(bus)
        await wait_until_drained(bus, ANSWER_QUEUE)

    run_on_bus(run_scenario)
    assert [envelope.get_kind(received[name]) for name in sizes] == ["candidate_refused", "candidate_refused", failure]
    assert "the message limit is 1,000,000 bytes" in getattr(received["whole"], failure).reason
