"""The `Blobs` gRPC service: uploads and downloads, with permissions by blob kind."""

import asyncio
import time
from collections.abc import AsyncIterator

import grpc

from alphalode_common.errors import BadInput
from alphalode_common.storage.blobs import get_blob_kind, read_chunks
from alphalode_curator.archive.limits import MAX_BLOB_BYTES
from alphalode_curator.curator import Curator
from alphalode_curator.rpc.auth import READABLE_BLOB_KINDS, WRITABLE_BLOB_KINDS, RpcContext, require_blob_permission
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import api_pb2_grpc as api

CLEANUP_INTERVAL_SECONDS = 3600


class BlobsServicer(api.BlobsServicer):
    def __init__(self, curator: Curator) -> None:
        self._blobs = curator.blobs
        self._last_cleanup_time = time.monotonic()

    async def Upload(self, request_iterator: AsyncIterator[pb.Chunk], context: RpcContext) -> pb.BlobName:
        chunks = aiter(request_iterator)
        first_chunk = await anext(chunks, pb.Chunk())
        require_blob_permission(WRITABLE_BLOB_KINDS, first_chunk.kind)
        with self._blobs.open_writer(first_chunk.kind) as writer:
            byte_count = writer.write(first_chunk.content)
            async for chunk in chunks:
                if (byte_count := byte_count + writer.write(chunk.content)) > MAX_BLOB_BYTES:
                    raise BadInput(f"the upload exceeds the limit of {MAX_BLOB_BYTES >> 30} GiB")
            return pb.BlobName(name=await asyncio.to_thread(writer.commit_blob))

    async def Download(self, request: pb.BlobName, context: RpcContext) -> AsyncIterator[pb.Chunk]:
        require_blob_permission(READABLE_BLOB_KINDS, get_blob_kind(request.name))
        for content in read_chunks(await asyncio.to_thread(self._blobs.get_path, request.name)):
            yield pb.Chunk(content=content)

    async def Discard(self, request: pb.BlobName, context: RpcContext) -> pb.BlobName:
        self._blobs.discard_blob(request.name)
        # A curator may run for months, so the cleanup at startup is not enough.
        if time.monotonic() - self._last_cleanup_time > CLEANUP_INTERVAL_SECONDS:
            self._last_cleanup_time = time.monotonic()
            await asyncio.to_thread(self._blobs.remove_idle_blobs)
        return request


def register_servicers(server: grpc.aio.Server, curator: Curator) -> None:
    api.add_BlobsServicer_to_server(BlobsServicer(curator), server)
