"""The `Archives` gRPC service: backup, restore, integrity checks and recomputation."""

from collections.abc import AsyncIterator

import grpc

from alphalode_curator.archive import importer, integrity, writer
from alphalode_curator.curator import Curator
from alphalode_curator.rpc.auth import RpcContext
from alphalode_curator.use_cases import recomputation
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import archive_api_pb2_grpc as api
from alphalode_proto.v1.archive_api_pb2 import Holdings, Recomputed, RecomputeRequest


class ArchivesServicer(api.ArchivesServicer):
    def __init__(self, curator: Curator) -> None:
        self._curator = curator

    async def Pack(self, request: pb.CampaignId, context: RpcContext) -> AsyncIterator[pb.Chunk]:
        async for content in writer.write_archive(self._curator, request.id):
            yield pb.Chunk(content=content)

    async def Unpack(self, request: pb.BlobName, context: RpcContext) -> Holdings:
        return await importer.import_archive(self._curator, request.name)

    async def Verify(self, request: pb.CampaignId, context: RpcContext) -> Holdings:
        return await integrity.verify_integrity(self._curator, request.id)

    async def Recompute(self, request: RecomputeRequest, context: RpcContext) -> Recomputed:
        return await recomputation.recompute_campaign(self._curator, request)


def register_servicers(server: grpc.aio.Server, curator: Curator) -> None:
    api.add_ArchivesServicer_to_server(ArchivesServicer(curator), server)
