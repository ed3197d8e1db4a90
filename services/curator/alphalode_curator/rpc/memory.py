"""The `Memories` gRPC service: reads research reports into the report memory, and returns that memory."""

from collections.abc import AsyncIterator

import grpc

from alphalode_curator.curator import Curator
from alphalode_curator.rpc.auth import RpcContext
from alphalode_curator.rpc.paging import split_pages
from alphalode_curator.use_cases.research_reports import ResearchReportReader, load_report_memory
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import memory_api_pb2_grpc as api
from alphalode_proto.v1.memory_api_pb2 import AbsorbRequest, RecallRequest

PATHS_PER_MESSAGE = 1000


class MemoriesServicer(api.MemoriesServicer):
    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._reader = ResearchReportReader(curator)

    async def Absorb(self, request: AbsorbRequest, context: RpcContext) -> AsyncIterator[pb.Reading]:
        async for reading in self._reader.read_reports(request):
            yield reading

    async def Recall(self, request: RecallRequest, context: RpcContext) -> AsyncIterator[pb.Memory]:
        memory = await load_report_memory(self._curator, request.published_by)
        yield pb.Memory(documents=memory.documents, embedding=memory.embedding)
        for paths in split_pages(memory.paths, PATHS_PER_MESSAGE):
            yield pb.Memory(paths=paths)


def register_servicers(server: grpc.aio.Server, curator: Curator) -> None:
    api.add_MemoriesServicer_to_server(MemoriesServicer(curator), server)
