"""The `Decisions` gRPC service: validation, hold-out scoring, prediction, orders and export."""

import grpc

from alphalode_curator.curator import Curator
from alphalode_curator.rpc.auth import RpcContext
from alphalode_curator.use_cases.factor_export import export_factors
from alphalode_curator.use_cases.holdout_scoring import HoldoutScorer
from alphalode_curator.use_cases.orders import generate_orders
from alphalode_curator.use_cases.prediction import predict_scores
from alphalode_curator.use_cases.validation import validate_selection
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as decision_api
from alphalode_proto.v1 import decision_api_pb2_grpc as api


class DecisionsServicer(api.DecisionsServicer):
    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._holdout_scorer = HoldoutScorer(curator)

    async def ValidateSet(self, request: decision_api.JudgeRequest, context: RpcContext) -> pb.SetValidated:
        return await validate_selection(self._curator, request)

    async def Holdout(self, request: decision_api.JudgeRequest, context: RpcContext) -> decision_api.HoldoutReply:
        return await self._holdout_scorer.score_selection(request)

    async def PredictScores(self, request: decision_api.PredictRequest, context: RpcContext) -> pb.ScoresPredicted:
        return await predict_scores(self._curator, request)

    async def GenerateOrders(self, request: decision_api.OrdersRequest, context: RpcContext) -> pb.OrdersGenerated:
        return await generate_orders(self._curator, request)

    async def GetSettings(
        self, request: decision_api.SettingsRequest, context: RpcContext
    ) -> decision_api.SettingsReply:
        ledger = self._curator.store.get_ledger(request.id)
        snapshot = ledger.started.scope.snapshot
        return decision_api.SettingsReply(
            settings=ledger.campaign.to_stored_json(), market=snapshot.market, days_per_year=snapshot.days_per_year
        )

    async def Export(self, request: decision_api.ExportRequest, context: RpcContext) -> decision_api.ExportReply:
        return await export_factors(self._curator, request)


def register_servicers(server: grpc.aio.Server, curator: Curator) -> None:
    api.add_DecisionsServicer_to_server(DecisionsServicer(curator), server)
