"""Connects the curator to its event log, a bus and a gRPC server."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext
from functools import partial

from grpc_health.v1 import health

from alphalode_common import telemetry
from alphalode_common.bus import ANSWER_QUEUE, Bus
from alphalode_common.bus.local import LocalBus
from alphalode_common.settings import Settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.storage.home import CuratorAddress, HomeDirectory
from alphalode_curator.curator import Curator
from alphalode_curator.dispatch import worker_health
from alphalode_curator.dispatch.answer_inbox import AnswerInbox
from alphalode_curator.dispatch.api_keys import ApiKeyStore
from alphalode_curator.dispatch.retry_policy import write_with_retries
from alphalode_curator.rpc.server import start_grpc_server
from alphalode_curator.storage.event_log import EventLog
from alphalode_curator.storage.ledger_store import LedgerStore
from alphalode_curator.use_cases.campaign_control import resume_interrupted_campaigns
from alphalode_proto import v1 as pb

logger = logging.getLogger(__name__)
ANSWER_CONCURRENCY = 256


@asynccontextmanager
async def run_curator(
    settings: Settings, bus: Bus, *, resume_all: bool, grace_seconds: float
) -> AsyncIterator[CuratorAddress]:
    """Serve `settings.home`, whose curator lock the caller holds.

    On exit, active calls get `grace_seconds` to finish.
    """
    home = HomeDirectory(settings.home)
    with closing(EventLog(home.log_path)) as log:
        api_keys = ApiKeyStore(home.root / "key_fingerprints.json", embedded=isinstance(bus, LocalBus))
        curator = Curator(LedgerStore(log), LocalBlobStore(home.blob_directory), bus, settings.patrol, api_keys)
        curator.blobs.remove_idle_blobs()
        curator.store.observers.append(lambda events: telemetry.log_events(logger, "logged", log.id, "", events))
        async with _create_telemetry_context(curator.store, bus, settings):
            await bus.ensure_queues(take_over=True)
            curator.campaigns_to_resume.update(log.list_campaigns() if resume_all else ())
            resume_coroutine = write_with_retries(partial(resume_interrupted_campaigns, curator), settings.patrol)
            await bus.start_consumer(ANSWER_QUEUE, pb.Answer, AnswerInbox(curator).receive_answer, ANSWER_CONCURRENCY)
            health_servicer = health.aio.HealthServicer()
            server, address = await start_grpc_server(curator, settings, health_servicer)
            async with asyncio.TaskGroup() as group:  # if one of these fails, the process ends instead of hanging
                coroutines = (
                    curator.dispatcher.run_dispatch_loop(),
                    worker_health.watch_worker_health(curator, bus, settings),
                    resume_coroutine,
                )
                tasks = [group.create_task(coroutine) for coroutine in coroutines]
                publish_task = group.create_task(
                    write_with_retries(partial(home.publish_address, address), settings.patrol)
                )
                try:
                    yield address
                finally:
                    publish_task.cancel()
                    home.remove_address()
                    curator.is_closing = True
                    curator.notify_watchers()
                    await health_servicer.enter_graceful_shutdown()
                    await server.stop(grace_seconds)
                    for task in tasks:
                        task.cancel()
                    await bus.close()


def _create_telemetry_context(store: LedgerStore, bus: Bus, settings: Settings) -> AbstractAsyncContextManager[None]:
    """Return a context manager that exports the telemetry which the environment and `settings` enable, if any."""

    def is_export_enabled(signal: str) -> bool:
        endpoint = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or os.environ.get(
            "OTEL_EXPORTER_OTLP_ENDPOINT"
        )
        disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
        return bool(endpoint) and not disabled and os.environ.get(f"OTEL_{signal}_EXPORTER") != "none"

    export_traces, push_metrics, serve_metrics = (
        is_export_enabled("TRACES"),
        is_export_enabled("METRICS"),
        bool(settings.monitor and settings.metrics_token),
    )
    if not (export_traces or push_metrics or serve_metrics):
        return nullcontext()
    from alphalode_curator.telemetry.otel_exporter import export_telemetry

    return export_telemetry(
        store, bus, export_traces=export_traces, push_metrics=push_metrics, serve_metrics=serve_metrics
    )
