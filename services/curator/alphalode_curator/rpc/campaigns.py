"""The `Campaigns` gRPC service, which controls and lists campaigns, and `Services`, which pings the workers."""

from collections.abc import AsyncIterator

import grpc

from alphalode_curator.curator import Curator
from alphalode_curator.rpc.auth import RpcContext
from alphalode_curator.rpc.paging import split_pages
from alphalode_curator.use_cases import campaign_control, campaign_start, campaign_status
from alphalode_curator.use_cases.worker_probe import probe_workers
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import api_pb2_grpc as api
from alphalode_research import views


class CampaignsServicer(api.CampaignsServicer):
    def __init__(self, curator: Curator) -> None:
        self._curator = curator

    async def Start(self, request: pb.StartRequest, context: RpcContext) -> pb.Status:
        return self._curator.get_status(await campaign_start.start_campaign(self._curator, request))

    async def Rehearse(self, request: pb.StartRequest, context: RpcContext) -> pb.Status:
        return await campaign_start.rehearse_campaign(self._curator, request)

    async def Resume(self, request: pb.ResumeRequest, context: RpcContext) -> pb.Status:
        campaign_control.resume_campaign(self._curator, request)
        return self._curator.get_status(request.id)

    async def Stop(self, request: pb.CampaignId, context: RpcContext) -> pb.Status:
        campaign_control.stop_campaign(self._curator, request.id)
        return self._curator.get_status(request.id)

    async def Describe(self, request: pb.CampaignId, context: RpcContext) -> pb.Statuses:
        return pb.Statuses(campaigns=campaign_status.list_statuses(self._curator, request.id))

    async def Watch(self, request: pb.CampaignId, context: RpcContext) -> AsyncIterator[pb.Status]:
        try:
            async for status in campaign_status.watch_status(self._curator, request.id):
                yield status
        except campaign_status.CuratorClosingError:
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the curator is shutting down")

    async def Ledger(self, request: pb.CampaignId, context: RpcContext) -> AsyncIterator[pb.Rows]:
        for rows in split_pages(views.list_trial_rows(self._curator.store.get_ledger(request.id))):
            yield pb.Rows(rows=rows)

    async def History(self, request: pb.CampaignId, context: RpcContext) -> AsyncIterator[pb.Events]:
        for events in split_pages(self._curator.store.read_history(request.id)):
            yield pb.Events(events=events)


class ServicesServicer(api.ServicesServicer):
    def __init__(self, curator: Curator) -> None:
        self._curator = curator

    async def Ping(self, request: pb.PingRequest, context: RpcContext) -> pb.Pongs:
        return pb.Pongs(faults=await probe_workers(self._curator, request.seconds))


def register_servicers(server: grpc.aio.Server, curator: Curator) -> None:
    api.add_CampaignsServicer_to_server(CampaignsServicer(curator), server)
    api.add_ServicesServicer_to_server(ServicesServicer(curator), server)
