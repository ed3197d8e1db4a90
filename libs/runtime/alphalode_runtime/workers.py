"""Loads a worker service by name, and connects it to a bus and a blob store."""

from dataclasses import replace
from functools import partial
from importlib import import_module

from alphalode_common.bus import Bus
from alphalode_common.settings import Settings
from alphalode_common.storage.blobs import BlobStore
from alphalode_common.worker import bus_binding
from alphalode_common.worker.handlers import WorkerDependencies, WorkerService, create_concurrent_handler
from alphalode_llm.tasks import handle_probe

# Concurrent requests, for services that `Settings.lanes` does not govern. One batch uses all of an evaluator's threads.
_CONCURRENCY_LIMITS = {"evaluator": 1, "ingest": 4}


def load_service(name: str) -> WorkerService:
    """Import the service `name`, and add the probe handler that all workers share."""
    service: WorkerService = import_module(f"alphalode_{name}.app").SERVICE
    return replace(service, handlers={"probe": create_concurrent_handler(handle_probe), **service.handlers})


async def start_service(name: str, bus: Bus, blobs: BlobStore, settings: Settings) -> bus_binding.RunningWorker:
    concurrency = _CONCURRENCY_LIMITS.get(name, settings.lanes)
    dependencies = WorkerDependencies(blobs, settings)
    return await bus_binding.start_worker(name, partial(load_service, name), bus, dependencies, concurrency)
