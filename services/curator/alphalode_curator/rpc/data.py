"""The `Data` gRPC service: imports and lists data sets, and evaluates factors outside a campaign."""

import grpc

from alphalode_curator.curator import Curator
from alphalode_curator.rpc.auth import RpcContext
from alphalode_curator.use_cases.data_import import DataImporter, list_data_sets
from alphalode_curator.use_cases.factor_evaluation import evaluate_factors
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import api_pb2_grpc as api


class DataServicer(api.DataServicer):
    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._importer = DataImporter(curator)

    async def Import(self, request: pb.ImportRequest, context: RpcContext) -> pb.DataImported:
        return await self._importer.import_bars(request)

    async def Attach(self, request: pb.AttachRequest, context: RpcContext) -> pb.DataImported:
        return await self._importer.attach_table(request)

    async def List(self, request: pb.DataQuery, context: RpcContext) -> pb.DataSets:
        return pb.DataSets(sets=list_data_sets(self._curator, request.name))

    async def Evaluate(self, request: pb.EvaluateRequest, context: RpcContext) -> pb.EvaluateReply:
        return await evaluate_factors(self._curator, request)


def register_servicers(server: grpc.aio.Server, curator: Curator) -> None:
    api.add_DataServicer_to_server(DataServicer(curator), server)
