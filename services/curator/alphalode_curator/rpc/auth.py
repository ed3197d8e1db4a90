"""Authenticates and authorizes gRPC calls, and maps exceptions to status codes."""

import hmac
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

import grpc

from alphalode_common.grpc_client import LOG_ID_METADATA_KEY
from alphalode_common.storage.blobs import BLOB_KINDS
from alphalode_curator.dispatch.retry_policy import OUTAGE_ERRORS

logger = logging.getLogger(__name__)
type RpcContext = "grpc.aio.ServicerContext[Any, Any]"

# gRPC percent-encodes status details, which triples non-ASCII bytes, and clients reject metadata above 8 KiB.
MAX_DETAILS_BYTES = 2400
USER_CALLER = "user"
# The planner, the proposer and the gate call LLMs, so they may read neither bars nor results.
READABLE_BLOB_KINDS = {
    USER_CALLER: BLOB_KINDS,
    "ingest": ("bars", "memory", "transit"),
    "planner": ("memory",),
    "proposer": (),
    "gate": ("factors",),
    "evaluator": ("bars", "factors", "results", "transit"),
}
WRITABLE_BLOB_KINDS = {
    USER_CALLER: BLOB_KINDS,
    "ingest": ("bars", "calls", "memory"),
    "planner": ("calls",),
    "proposer": ("calls",),
    "gate": ("calls",),
    "evaluator": ("results", "transit"),
}
_PUBLIC_METHOD_PREFIX = "/grpc.health.v1.Health/"
_WORKER_METHODS = ("/alphalode.v1.Blobs/Upload", "/alphalode.v1.Blobs/Download")
_current_caller: ContextVar[str] = ContextVar("caller")


class PermissionDeniedError(Exception):
    pass


def require_blob_permission(allowed_kinds: Mapping[str, tuple[str, ...]], kind: str) -> None:
    """Raise `PermissionDeniedError` unless `allowed_kinds` lists `kind` for the current caller."""
    if kind not in allowed_kinds[_current_caller.get()]:
        raise PermissionDeniedError(f"caller {_current_caller.get()} lacks permission for blob kind {kind!r}")


def truncate_details(message: str) -> str:
    """Shorten `message` to fit gRPC's metadata. Both ends are kept, because the cause often follows the input."""
    encoded, half_length = message.encode(errors="replace"), MAX_DETAILS_BYTES // 2
    if len(encoded) > MAX_DETAILS_BYTES:
        encoded = encoded[:half_length] + b" ... " + encoded[-half_length:]
    return encoded.decode(errors="ignore")


class AuthInterceptor(grpc.aio.ServerInterceptor):
    def __init__(self, tokens: Mapping[str, str], log_id: str) -> None:
        self._log_id = log_id
        self._authorization_headers = {caller: f"Bearer {token}".encode() for caller, token in tokens.items() if token}

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], details: Any) -> Any:
        handler = await continuation(details)
        if handler is None or details.method.startswith(_PUBLIC_METHOD_PREFIX):
            return handler
        authorization = str(dict(details.invocation_metadata).get("authorization", "")).encode()
        caller = next(
            (name for name, token in self._authorization_headers.items() if hmac.compare_digest(token, authorization)),
            "",
        )
        call_type = "_".join(
            "stream" if is_streaming else "unary"
            for is_streaming in (handler.request_streaming, handler.response_streaming)
        )
        behavior = getattr(handler, call_type)

        async def handle_unary(request: Any, context: RpcContext) -> Any:
            async with _authorize_call(caller, details.method, context, self._log_id):
                return await behavior(request, context)

        async def handle_streaming(request: Any, context: RpcContext) -> AsyncIterator[Any]:
            async with _authorize_call(caller, details.method, context, self._log_id):
                async for reply in behavior(request, context):
                    yield reply

        return handler._replace(**{call_type: handle_streaming if handler.response_streaming else handle_unary})


@asynccontextmanager
async def _authorize_call(caller: str, method: str, context: RpcContext, log_id: str) -> AsyncIterator[None]:
    """Abort the call unless `caller` may call `method`, and convert an exception in the block to a status code."""
    if not caller:
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "the curator rejected the token; check ALPHALODE_TOKEN")
    if caller != USER_CALLER and method not in _WORKER_METHODS:
        await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"caller {caller} may not call {method}")
    _current_caller.set(caller)
    context.set_trailing_metadata(((LOG_ID_METADATA_KEY, log_id),))
    try:
        yield
    except PermissionDeniedError as error:
        await context.abort(grpc.StatusCode.PERMISSION_DENIED, truncate_details(str(error)))
    except ValueError as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, truncate_details(str(error)))
    except OUTAGE_ERRORS as error:
        await context.abort(grpc.StatusCode.ABORTED, truncate_details(str(error)))
    except grpc.aio.AbortError:
        raise
    except Exception as error:
        logger.exception("%s failed", method)
        await context.abort(grpc.StatusCode.INTERNAL, truncate_details(f"{type(error).__name__}: {error}"))
