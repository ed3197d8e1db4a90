"""Reads research reports into the report memory, and loads that memory."""

import asyncio
from collections.abc import AsyncIterator
from datetime import date

from alphalode_common.errors import BadInput
from alphalode_common.storage import report_memory
from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.dispatch.api_keys import ApiKeys
from alphalode_curator.use_cases.campaign_start import check_columns
from alphalode_factors import BASE_FIELDS
from alphalode_proto import v1 as pb
from alphalode_proto.v1.memory_api_pb2 import AbsorbRequest
from alphalode_research.config.segments import parse_day
from alphalode_research.report_memory import filter_by_publication_date
from alphalode_research.scheduler import build_field_context

REPORTS_PER_TASK = 32


class ResearchReportReader:
    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._memory_lock = asyncio.Lock()  # Each batch must start from the memory that the previous batch wrote.

    async def read_reports(self, request: AbsorbRequest) -> AsyncIterator[pb.Reading]:
        if not (request.model.url and request.model.name):
            raise BadInput("reading reports requires an LLM: model.url and model.name must both be set")
        requested_work, read_count = request.read, 0
        published = str(_parse_optional_day(requested_work.published) or "")
        field_context = self._build_field_context(requested_work)
        field_names = [*field_context.fields, *field_context.groups]
        while reports := requested_work.reports[read_count : read_count + REPORTS_PER_TASK]:
            work = pb.Read(
                reports=reports, published=published, concurrency=requested_work.concurrency, fields=field_names
            )
            for reading in await self._read_report_batch(work, field_context, request.model, request.api_keys):
                read_count += 1
                yield reading

    def _build_field_context(self, request: pb.Read) -> pb.Context:
        """Return the context that describes the fields which `request` opens."""
        if not (names := set(request.fields) - set(BASE_FIELDS)):
            return pb.Context()
        snapshot = self._curator.store.catalog.get_data_set(request.data).snapshot
        check_columns(snapshot, request.data, sorted(names))
        return build_field_context(snapshot, names, field_aware_search=True)

    async def _read_report_batch(
        self, work: pb.Read, field_context: pb.Context, model: pb.Model, api_keys: ApiKeys
    ) -> list[pb.Reading]:
        async with self._memory_lock:
            task_context = pb.Context(model=model, memory=self._curator.store.catalog.memory)
            task_context.MergeFrom(field_context)
            task_context = self._curator.api_keys.authorize_job(task_context, api_keys)
            answer = await self._curator.run_job("ingest", work, task_context, "reader")
            if answer.report_read.memory or answer.calls:
                # Only the body, the spans and the calls are copied, because the worker's event could name a campaign.
                event = create_external_event(answer.report_read)
                event.MergeFrom(pb.Event(spans=answer.spans, calls=answer.calls))
                self._curator.record_events(event)
            return list(answer.report_read.readings)


async def load_report_memory(curator: Curator, published_by: str) -> pb.Memory:
    """Return the report memory, without the reports published after the date `published_by`, if that is set."""
    stored_memory = await asyncio.to_thread(report_memory.load_memory, curator.blobs, curator.store.catalog.memory)
    return filter_by_publication_date(stored_memory, _parse_optional_day(published_by))


def _parse_optional_day(text: str) -> date | None:
    return parse_day(text) if text else None
