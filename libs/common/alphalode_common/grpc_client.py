"""The gRPC client of a curator: an authenticated channel, error translation and remote blob access."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc

from alphalode_common.errors import BadInput, Outage
from alphalode_common.settings import is_loopback
from alphalode_common.storage.blobs import BLOB_KINDS, CHUNK_BYTES, DamagedBlobError, LocalBlobStore, get_blob_kind
from alphalode_proto import v1 as pb
from alphalode_proto.v1.api_pb2_grpc import BlobsStub

MAX_GRPC_MESSAGE_BYTES = 64 << 20
KEEPALIVE_MILLISECONDS = 30_000
LOG_ID_METADATA_KEY = "alphalode-log"  # In a call's trailing metadata: the id of the event log that served it.
CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_GRPC_MESSAGE_BYTES),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.enable_http_proxy", 0),
    # A call can be idle for minutes. Pings stop a load balancer from closing it, and detect a dead peer.
    ("grpc.keepalive_time_ms", KEEPALIVE_MILLISECONDS),
    ("grpc.http2.max_pings_without_data", 0),
)


class CuratorUnavailableError(Outage):
    pass


class _BearerTokenInterceptor(
    grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor, grpc.StreamUnaryClientInterceptor
):
    """Adds the token to each call. gRPC's own call credentials require TLS, which a loopback channel does not have."""

    def __init__(self, token: str) -> None:
        self._metadata = (("authorization", f"Bearer {token}"),)

    def _add_authorization(self, continuation: Any, details: Any, request: Any, /) -> Any:
        return continuation(details._replace(metadata=self._metadata), request)

    intercept_unary_unary = intercept_unary_stream = intercept_stream_unary = _add_authorization  # type: ignore[assignment]


def parse_curator_url(url: str, ca_path: Path | None = None) -> tuple[str, bool]:
    """Return the HOST:PORT of `url`, and whether to use TLS.

    A token leaves this machine unencrypted only if `url` starts with http://.
    """
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        if parts.scheme not in ("", "http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError
        use_tls = parts.scheme == "https" if parts.scheme else bool(ca_path) or not is_loopback(parts.hostname)
        return parts.netloc if parts.port else f"{parts.netloc}:{443 if use_tls else 80}", use_tls
    except ValueError:
        raise BadInput("ALPHALODE_URL must be HOST:PORT, https://HOST:PORT or http://HOST:PORT") from None


def open_channel(url: str, token: str, ca_path: Path | None = None) -> grpc.Channel:
    address, use_tls = parse_curator_url(url, ca_path)
    if use_tls:
        credentials = grpc.ssl_channel_credentials(ca_path.read_bytes() if ca_path else None)
        return grpc.intercept_channel(
            grpc.secure_channel(address, credentials, CHANNEL_OPTIONS), _BearerTokenInterceptor(token)
        )
    return grpc.intercept_channel(grpc.insecure_channel(address, CHANNEL_OPTIONS), _BearerTokenInterceptor(token))


def translate_rpc_error(error: grpc.RpcError) -> Exception:
    """Return the exception that corresponds to the status code of `error`."""
    if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        is_handshake_error = "handshake" in (error.details() or "").lower()
        hint = "; check the scheme and host in ALPHALODE_URL, and ALPHALODE_CA" if is_handshake_error else ""
        return CuratorUnavailableError(f"the curator is unavailable: {error.details()}{hint}")
    if error.code() == grpc.StatusCode.ABORTED:
        return Outage(error.details())
    if error.code() in (grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL):
        return RuntimeError(error.details())
    return BadInput(error.details())


def upload_blob(stub: BlobsStub, kind: str, chunks: Iterable[bytes]) -> str:
    def iter_messages() -> Iterator[pb.Chunk]:
        yield pb.Chunk(kind=kind)
        for chunk in chunks:
            for start in range(0, len(chunk), CHUNK_BYTES):
                yield pb.Chunk(content=chunk[start : start + CHUNK_BYTES])

    return stub.Upload(iter_messages()).name


def download_blob(stub: BlobsStub, name: str) -> Iterator[bytes]:
    return (chunk.content for chunk in stub.Download(pb.BlobName(name=name)))


@dataclass(frozen=True)
class RemoteBlobStore:
    """A worker's access to the curator's blobs.

    Each blob is downloaded once, and cached until it is unused for a day.
    """

    stub: BlobsStub
    cache: LocalBlobStore

    def put_blob(self, kind: str, chunks: Iterable[bytes]) -> str:
        try:
            return upload_blob(self.stub, kind, chunks)
        except grpc.RpcError as error:
            raise translate_rpc_error(error) from None

    def get_path(self, name: str) -> Path:
        with suppress(DamagedBlobError, FileNotFoundError):  # missing, changed in the cache, or just evicted
            os.utime(cached_path := self.cache.get_path(name))
            return cached_path
        try:
            self.cache.put_blob(get_blob_kind(name), download_blob(self.stub, name))
        except grpc.RpcError as error:
            raise translate_rpc_error(error) from None
        return self.cache.get_path(name)

    def evict_idle_blobs(self) -> None:
        self.cache.remove_idle_blobs(BLOB_KINDS)
