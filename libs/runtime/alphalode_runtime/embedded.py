"""Runs all services in the calling process, on an in-memory bus."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from alphalode_common.bus.local import LocalBus
from alphalode_common.settings import WORKERS, Settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.storage.home import CuratorAddress, HomeDirectory
from alphalode_runtime.workers import start_service

EMBEDDED_SHUTDOWN_TIMEOUT = 600.0  # Seconds that an embedded curator waits for other clients' calls at shutdown.
# An embedded curator ignores these settings: it listens on loopback and generates its own token.
_DEPLOYMENT_SETTINGS = {"listen", "token", "tokens", "tls_cert", "tls_key", "monitor"}


@contextmanager
def run_embedded(settings: Settings) -> Iterator[CuratorAddress]:
    """Run all six services in this process, and yield the curator's address.

    They get their own thread and event loop, because the caller may be inside a running loop, as in a notebook.
    """
    from alphalode_curator.app import run_curator

    settings = settings.model_copy(update={name: Settings.model_fields[name].default for name in _DEPLOYMENT_SETTINGS})
    ready: Future[CuratorAddress] = Future()
    shutdown: Future[None] = Future()

    async def run_services() -> None:
        bus = LocalBus()
        async with run_curator(settings, bus, resume_all=False, grace_seconds=EMBEDDED_SHUTDOWN_TIMEOUT) as address:
            for name in WORKERS:
                await start_service(name, bus, LocalBlobStore(HomeDirectory(settings.home).blob_directory), settings)
            ready.set_result(address)
            await asyncio.wrap_future(shutdown)

    def run_event_loop() -> None:
        loop = asyncio.new_event_loop()  # `asyncio.run` would wait for abandoned computations.
        try:
            loop.run_until_complete(run_services())
        except BaseException as error:
            if ready.done():
                raise
            ready.set_exception(error)
        finally:
            loop.close()

    thread = threading.Thread(target=run_event_loop, name="alphalode", daemon=True)
    thread.start()
    try:
        yield ready.result()
    finally:
        if not shutdown.done():
            shutdown.set_result(None)
        thread.join()
