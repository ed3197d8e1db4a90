"""Starts the curator's gRPC server."""

import secrets

import grpc
from grpc_health.v1 import health_pb2_grpc

from alphalode_common.errors import BadInput
from alphalode_common.grpc_client import KEEPALIVE_MILLISECONDS, MAX_GRPC_MESSAGE_BYTES
from alphalode_common.settings import WORKERS, Settings, is_loopback, split_address
from alphalode_common.storage.home import CuratorAddress
from alphalode_curator.curator import Curator
from alphalode_curator.rpc import archives, blobs, campaigns, data, decisions, memory, report
from alphalode_curator.rpc.auth import USER_CALLER, AuthInterceptor

SERVICER_MODULES = (archives, blobs, campaigns, data, decisions, memory, report)
MIN_TOKEN_LENGTH = 16
_SERVER_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_GRPC_MESSAGE_BYTES),
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MILLISECONDS // 2),
)


def check_listen_security(settings: Settings) -> None:
    """Raise `BadInput` if the address, tokens or TLS files in `settings` would expose the event log.

    It runs before anything starts.
    """
    tokens = {"TOKEN": settings.token} | {f"TOKENS__{name.upper()}": token for name, token in settings.tokens.items()}
    if unknown_services := set(settings.tokens) - set(WORKERS):
        raise BadInput(f"ALPHALODE_TOKENS names {min(unknown_services)!r}; the workers are {', '.join(WORKERS)}")
    if len(set(configured_tokens := [token for token in tokens.values() if token])) < len(configured_tokens):
        raise BadInput("ALPHALODE_TOKEN and each of ALPHALODE_TOKENS must differ: a token identifies the caller")
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise BadInput("TLS needs both ALPHALODE_TLS_CERT and ALPHALODE_TLS_KEY")
    if is_loopback(split_address(settings.listen)[0]):
        return
    if short_token_names := [name for name, token in tokens.items() if len(token) < MIN_TOKEN_LENGTH]:
        raise BadInput(
            f"listening on the non-loopback address {settings.listen} requires at least {MIN_TOKEN_LENGTH} "
            f"characters in ALPHALODE_{short_token_names[0]}"
        )
    if not (settings.tls_cert or settings.plaintext):
        raise BadInput(
            f"listening on the non-loopback address {settings.listen} requires ALPHALODE_TLS_CERT and "
            "ALPHALODE_TLS_KEY, or ALPHALODE_PLAINTEXT=true on a network that is otherwise protected"
        )


async def start_grpc_server(
    curator: Curator, settings: Settings, health_servicer: object
) -> tuple[grpc.aio.Server, CuratorAddress]:
    """Start the server on `settings.listen`, and return it with the address and the token for users."""
    token = settings.token.get_secret_value() or secrets.token_urlsafe(32)
    tokens = {name: worker_token.get_secret_value() for name, worker_token in settings.tokens.items()} | {
        USER_CALLER: token
    }
    server = grpc.aio.server(interceptors=[AuthInterceptor(tokens, curator.store.log.id)], options=_SERVER_OPTIONS)
    for module in SERVICER_MODULES:
        module.register_servicers(server, curator)
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    try:
        if settings.tls_cert and settings.tls_key:
            key_pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
            scheme, port = "https", server.add_secure_port(settings.listen, grpc.ssl_server_credentials([key_pair]))
        else:
            scheme, port = "http", server.add_insecure_port(settings.listen)
    except RuntimeError:
        cause = ", or its certificate and key are not a matching PEM pair" if settings.tls_cert else ""
        raise BadInput(f"the curator cannot listen on {settings.listen}{cause}") from None
    await server.start()
    host = settings.listen.rpartition(":")[0]
    host = "localhost" if host in ("0.0.0.0", "[::]") else host
    return server, CuratorAddress(
        f"{host}:{port}" if (scheme, host) == ("http", "127.0.0.1") else f"{scheme}://{host}:{port}", token
    )
