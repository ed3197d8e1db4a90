"""Imports bars into a data set, appends bars or attaches tables to it, and lists the data sets."""

import asyncio
from collections import defaultdict

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.use_cases.factor_evaluation import get_default_period
from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import check_name


class DataImporter:
    """Changes data sets. Changes to one data set run in sequence, because each starts from the previous snapshot."""

    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by data set name

    async def import_bars(self, request: pb.ImportRequest) -> pb.DataImported:
        async with self._locks[check_name(request.name)]:
            current_catalog = self._curator.store.catalog
            if request.append:
                _configure_append(request.bars, current_catalog.get_data_set(request.name))
            work = request.simulation if request.HasField("simulation") else request.bars
            imported = (await self._curator.run_job("ingest", work, pb.Context())).data_imported
            imported.name = request.name
            existing = current_catalog.data.get(request.name)
            if existing and existing.snapshot != imported.snapshot and not (request.append or request.replace):
                raise BadInput(
                    f"data set {request.name} exists with different bars: use --append, --replace or another name"
                )
            if existing and (request.append or existing.snapshot == imported.snapshot):
                imported.evaluation_period.CopyFrom(get_default_period(existing))
            self._curator.record_events(create_external_event(imported))
            return imported

    async def attach_table(self, request: pb.AttachRequest) -> pb.DataImported:
        async with self._locks[check_name(request.name)]:
            existing = self._curator.store.catalog.get_data_set(request.name)
            request.table.onto.CopyFrom(existing.snapshot)
            request.table.stored_report.CopyFrom(existing.report)
            attached = (await self._curator.run_job("ingest", request.table, pb.Context())).data_imported
            attached.name = request.name
            attached.planted.extend(existing.planted)
            if existing.HasField("evaluation_period"):
                attached.evaluation_period.CopyFrom(existing.evaluation_period)
            self._curator.record_events(create_external_event(attached))
            return attached


def list_data_sets(curator: Curator, name: str) -> list[pb.DataImported]:
    """Return the data set `name`, or every data set if `name` is empty."""
    catalog = curator.store.catalog
    return [catalog.get_data_set(name)] if name else list(catalog.data.values())


def _configure_append(work: pb.ImportBars, existing: pb.DataImported) -> None:
    """Make `work` append to `existing`, with its market, filters and conventions unless the options override them."""
    work.onto.CopyFrom(existing.snapshot)
    work.options.market = work.options.market or existing.snapshot.market
    work.stored_warnings[:] = existing.report.warnings
    work.options.factor_kind = work.options.factor_kind or existing.report.factor_kind
    if existing.report.options.calendar != "none":  # "none" waives the calendar checks for one import only.
        work.options.calendar = work.options.calendar or existing.report.options.calendar
    for name in ("min_volume", "min_traded_value", "min_history", "timezone", "source_timezone"):
        setattr(work.options, name, getattr(work.options, name) or getattr(existing.report.options, name))
