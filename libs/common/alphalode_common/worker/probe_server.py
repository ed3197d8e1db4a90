"""A service's HTTP endpoints: /livez and /readyz for probes, and /metrics, which requires the metrics token."""

import asyncio
import hmac
import socket
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from http import HTTPStatus

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from alphalode_common.errors import BadInput, Outage
from alphalode_common.settings import Settings, split_address

PROBE_TIMEOUT = 5.0  # seconds


class _HttpServer(uvicorn.Server):
    capture_signals = nullcontext  # type: ignore[assignment]  # The service handles SIGTERM, and then fails /readyz.


class ProbeServer:
    """Runs on the service's event loop, so that a service with a blocked loop fails both probes."""

    def __init__(self, settings: Settings) -> None:
        # Raises `Outage` while the service cannot work. It is None during startup and shutdown.
        self.readiness_check: Callable[[], Awaitable[object]] | None = None
        self._metrics_token = settings.metrics_token.get_secret_value()
        if settings.monitor:
            self._start_server(settings.monitor)

    def _start_server(self, address: str) -> None:
        try:
            listener = socket.create_server(split_address(address))
        except OSError as error:
            raise BadInput(f"ALPHALODE_MONITOR: cannot listen on {address}: {error.strerror}") from None
        routes = [Route("/livez", Response()), Route("/readyz", self._check_readiness)]
        routes += [Route("/metrics", self._get_metrics)] if self._metrics_token else []
        config = uvicorn.Config(Starlette(routes=routes), lifespan="off", log_config=None, log_level="error")
        self._server_task = asyncio.create_task(_HttpServer(config).serve([listener]))

    async def _check_readiness(self, request: Request) -> Response:
        if self.readiness_check is None:
            return Response(status_code=HTTPStatus.SERVICE_UNAVAILABLE)
        try:
            await asyncio.wait_for(self.readiness_check(), PROBE_TIMEOUT)
        except Outage, TimeoutError:
            return Response(status_code=HTTPStatus.SERVICE_UNAVAILABLE)
        return Response()

    def _get_metrics(self, request: Request) -> Response:
        from prometheus_client import generate_latest

        authorization = request.headers.get("authorization", "")
        if not hmac.compare_digest(authorization.encode(), f"Bearer {self._metrics_token}".encode()):
            return Response(status_code=HTTPStatus.UNAUTHORIZED)
        return Response(generate_latest(), media_type="text/plain; version=0.0.4")
