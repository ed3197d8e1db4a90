"""Implements `serve`: runs one service on NATS."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import suppress
from functools import partial

import tenacity
from filelock import BaseFileLock

from alphalode_common import grpc_client
from alphalode_common.bus.jetstream import JetStreamBus
from alphalode_common.errors import BadInput
from alphalode_common.json_logging import configure_json_logging
from alphalode_common.settings import SERVICES, Settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.storage.home import HomeDirectory
from alphalode_common.worker.probe_server import ProbeServer
from alphalode_proto.v1.api_pb2_grpc import BlobsStub
from alphalode_runtime.workers import load_service, start_service

logger = logging.getLogger(__name__)
LOCK_TIMEOUT = 5.0
EVICTION_INTERVAL = 3600.0
_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_service(name: str, settings: Settings) -> None:
    """Run the service `name` on NATS until SIGTERM or SIGINT."""
    if name not in SERVICES:
        raise BadInput(f"unknown service {name!r}; expected one of {', '.join(SERVICES)}")
    if name != "curator" and not settings.url:
        raise BadInput(f"the {name} needs the curator's address in ALPHALODE_URL")
    # The author of a campaign file may not own this service's API keys.
    if "models" not in settings.model_fields_set:
        settings = settings.model_copy(update={"models": "keyless"})
    configure_json_logging(name, settings)
    # Exit at once during startup. PID 1 in a container has no default handler for these signals.
    for signal_number in _SHUTDOWN_SIGNALS:
        signal.signal(signal_number, lambda *_: os._exit(0))
    asyncio.new_event_loop().run_until_complete((_run_curator if name == "curator" else _run_worker)(name, settings))
    logger.info("ended")
    sys.stderr.flush()
    os._exit(0)  # A requeued task's computation would block the interpreter's shutdown.


async def _run_curator(name: str, settings: Settings) -> None:
    from alphalode_curator.app import run_curator

    # Deferred, so that workers import neither DuckDB nor the research rules.
    from alphalode_curator.rpc.server import check_listen_security

    check_listen_security(settings)
    with _acquire_curator_lock(HomeDirectory(settings.home)):
        monitor = ProbeServer(settings)
        async with run_curator(settings, await JetStreamBus.connect(name, settings), resume_all=True, grace_seconds=1):
            # Always ready: without the bus, it still serves clients and reports why campaigns wait.
            monitor.readiness_check = partial(asyncio.sleep, 0)
            await _wait_for_shutdown_signal()
            monitor.readiness_check = None


async def _run_worker(name: str, settings: Settings) -> None:

    load_service(name)
    monitor = ProbeServer(settings)
    stub = BlobsStub(grpc_client.open_channel(settings.url, settings.token.get_secret_value(), settings.ca))
    blobs = grpc_client.RemoteBlobStore(stub, LocalBlobStore(settings.home / "cache" / "blobs"))
    bus = await JetStreamBus.connect(name, settings)
    running_worker = await start_service(name, bus, blobs, settings)
    # Succeeds only with a connection, a valid password and the consumer.
    monitor.readiness_check = partial(bus.get_backlog_size, name)
    eviction_task = asyncio.create_task(_evict_blobs_periodically(blobs))
    await _wait_for_shutdown_signal()
    monitor.readiness_check = None
    eviction_task.cancel()
    await running_worker.drain_and_close(settings.drain)


async def _wait_for_shutdown_signal() -> None:
    shutdown_requested = asyncio.Event()
    for signal_number in _SHUTDOWN_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(signal_number, shutdown_requested.set)
    logger.info("ready")
    await shutdown_requested.wait()
    logger.info("ending")


async def _evict_blobs_periodically(blobs: grpc_client.RemoteBlobStore) -> None:
    while True:
        with suppress(OSError):  # Replicas on one machine share the cache directory.
            await asyncio.to_thread(blobs.evict_idle_blobs)
        await asyncio.sleep(EVICTION_INTERVAL)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(BadInput),
    stop=tenacity.stop_after_delay(LOCK_TIMEOUT),
    wait=tenacity.wait_fixed(0.1),
    reraise=True,
)
def _acquire_curator_lock(home: HomeDirectory) -> BaseFileLock:
    if (lock := home.acquire_curator_lock()) is None:
        raise BadInput(f"another curator is running in {home.root}; the event log allows only one writer")
    return lock
