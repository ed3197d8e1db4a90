"""The `Dossiers` gRPC service: streams the data of a report."""

from collections.abc import AsyncIterator

import grpc

from alphalode_curator.curator import Curator
from alphalode_curator.rpc.auth import RpcContext
from alphalode_curator.rpc.paging import split_pages
from alphalode_curator.use_cases.report.campaign_report import collect_campaign_report
from alphalode_curator.use_cases.report.factor_report import collect_factor_report
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import report_api_pb2_grpc as api
from alphalode_proto.v1.report_api_pb2 import Dossier


class ReportDataServicer(api.DossiersServicer):
    def __init__(self, curator: Curator) -> None:
        self._curator = curator

    async def OfCampaign(self, request: pb.CampaignId, context: RpcContext) -> AsyncIterator[Dossier]:
        report_data, trial_entries = await collect_campaign_report(self._curator, request.id)
        yield report_data
        for entries in split_pages(trial_entries):
            yield Dossier(trials=entries)

    async def OfFactors(self, request: pb.EvaluateRequest, context: RpcContext) -> AsyncIterator[Dossier]:
        yield await collect_factor_report(self._curator, request)


def register_servicers(server: grpc.aio.Server, curator: Curator) -> None:
    api.add_DossiersServicer_to_server(ReportDataServicer(curator), server)
