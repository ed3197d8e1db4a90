"""Connects to the curator at ALPHALODE_URL, else to the one running in ALPHALODE_HOME, else to an embedded one."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from alphalode_common import grpc_client
from alphalode_common.grpc_client import CuratorUnavailableError
from alphalode_common.settings import Settings, load_settings
from alphalode_common.storage.blobs import read_chunks
from alphalode_common.storage.home import CuratorAddress, HomeDirectory
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import api_pb2_grpc as api

LOCAL_RETRY_TIMEOUT = 30.0  # Seconds. A local curator may be starting, stopping or restarting.
REMOTE_RETRY_TIMEOUT = 5.0


@dataclass(frozen=True)
class Connection:
    """A gRPC channel to the curator, and the transit (temporary) blobs that were transferred over it."""

    channel: grpc.Channel
    is_embedded: bool
    _transit_blobs: list[str] = field(default_factory=list)  # Each transfer holds one reference to its blob.

    @property
    def data(self) -> api.DataStub:
        return api.DataStub(self.channel)

    @property
    def campaigns(self) -> api.CampaignsStub:
        return api.CampaignsStub(self.channel)

    def upload_file(self, path: Path, kind: str = "transit") -> str:
        """Upload `path` as a blob of `kind` and return the blob's name."""
        path.open("rb").close()  # Raises OSError here, because gRPC would hide why the file is unreadable.
        return self._track_blob(grpc_client.upload_blob(api.BlobsStub(self.channel), kind, read_chunks(path)))

    def download_blob(self, name: str) -> Iterator[bytes]:
        return grpc_client.download_blob(api.BlobsStub(self.channel), self._track_blob(name))

    def discard_transit_blobs(self) -> None:
        """Release the transit blobs.

        RPC errors are ignored so that completed work neither fails nor is retried. The curator deletes leftover blobs.
        """
        with suppress(grpc.RpcError):
            while self._transit_blobs:
                api.BlobsStub(self.channel).Discard(pb.BlobName(name=self._transit_blobs.pop()), timeout=5)

    def _track_blob(self, name: str) -> str:
        """Record `name` for `discard_transit_blobs` if it is a transit blob, and return it."""
        if name.startswith("transit/"):
            self._transit_blobs.append(name)
        return name


@contextmanager
def connect() -> Iterator[Connection]:
    """Open a connection to the curator. API calls inside the block share one embedded curator, which starts once."""
    settings = load_settings()
    with ExitStack() as stack:
        address, is_embedded = _resolve_curator(settings, stack)
        # A local curator uses TLS only if its URL is https.
        ca_path = settings.ca if settings.url or address.url.startswith("https") else None
        connection = Connection(
            stack.enter_context(grpc_client.open_channel(address.url, address.token, ca_path)), is_embedded
        )
        try:
            try:
                yield connection
            finally:
                connection.discard_transit_blobs()
        except grpc.RpcError as error:
            raise grpc_client.translate_rpc_error(error) from None


def call_curator[Result](action: Callable[[Connection], Result], retry_timeout: float = 0) -> Result:
    """Return the result of `action` on a new connection, retrying for `retry_timeout` seconds while the curator is
    unavailable.

    The curator may be restarting, or may have been embedded in another command that exited. A `retry_timeout` of 0
    selects the local or remote default.
    """
    retry_timeout = retry_timeout or (REMOTE_RETRY_TIMEOUT if load_settings().url else LOCAL_RETRY_TIMEOUT)
    outage_start = 0.0
    while True:
        attempt_start = time.monotonic()
        try:
            with connect() as connection:
                return action(connection)
        except CuratorUnavailableError:
            # A long attempt was served for a while, so its failure starts a new outage.
            if not outage_start or time.monotonic() - attempt_start > LOCAL_RETRY_TIMEOUT:
                outage_start = time.monotonic()
            if time.monotonic() - outage_start > retry_timeout:
                raise
            time.sleep(0.1)


def _resolve_curator(settings: Settings, stack: ExitStack) -> tuple[CuratorAddress, bool]:
    """Return the curator's address and whether it is embedded. An embedded curator runs until `stack` closes."""
    if settings.url:
        return CuratorAddress(settings.url, settings.token.get_secret_value()), False
    home = HomeDirectory(settings.home)
    if not home.is_supervised() and (lock := home.acquire_curator_lock()):
        from alphalode_runtime.embedded import run_embedded

        stack.callback(lock.release)
        return stack.enter_context(run_embedded(settings)), True
    if address := home.read_address():
        return address, False
    raise CuratorUnavailableError(f"a curator has locked {home.root}, but has not published its address")
