"""The ingest service: imports or simulates market data as a validated snapshot, and reads research reports into
memory.
"""

import tempfile
from datetime import date, datetime
from functools import partial
from pathlib import Path, PurePosixPath

from google.protobuf.message import Message

from alphalode_common.errors import convert_to_bad_input
from alphalode_common.storage import snapshots
from alphalode_common.worker.handlers import (
    TaskExecution,
    WorkerDependencies,
    WorkerService,
    create_concurrent_handler,
    create_sequential_handler,
)
from alphalode_ingest.market_data import read_market
from alphalode_ingest.market_data.calendars import check_latest_close, get_calendar_code, get_conventional_days_per_year
from alphalode_ingest.market_data.positions import read_positions
from alphalode_ingest.market_data.universe_attachment import attach_universe_table
from alphalode_ingest.side_tables.attachment import attach_table, load_imported_market, reattach_tables
from alphalode_ingest.simulator import count_daily_members, simulate_market
from alphalode_proto import v1 as pb


def _link_upload(dependencies: WorkerDependencies, temporary_directory: str, file: pb.File) -> Path:
    """Return a symlink to `file` under its original name, which is untrusted input, in a directory of its own."""
    link = Path(tempfile.mkdtemp(dir=temporary_directory), PurePosixPath(file.name).name.strip(".") or "file")
    link.symlink_to(dependencies.blobs.get_path(file.blob).absolute())
    return link


def handle_import_bars(task: pb.Task, _: pb.Context, dependencies: WorkerDependencies) -> pb.DataImported:
    request = task.import_bars
    with tempfile.TemporaryDirectory(prefix="alphalode-") as temporary_directory, convert_to_bad_input():
        link_upload = partial(_link_upload, dependencies, temporary_directory)
        members_path, benchmark_path = (
            link_upload(file) if file.blob else None for file in (request.members, request.benchmark)
        )
        stored_market = load_imported_market(dependencies.blobs, request.onto) if request.HasField("onto") else None
        paths = [link_upload(file) for file in request.files]
        market, report = read_market(
            paths, request.options, members_path, benchmark_path, stored_market, request.stored_warnings
        )
        market, attachments = reattach_tables(dependencies.blobs, market, request.onto, report)
    report.options.CopyFrom(request.options)
    # `days_per_year` is 0 if conventional, so that reimporting the same files gives a snapshot stored earlier.
    is_conventional = report.days_per_year == get_conventional_days_per_year(report.market)
    snapshot = snapshots.store_snapshot(
        dependencies.blobs, market, report.market, 0 if is_conventional else report.days_per_year
    )
    snapshot.MergeFrom(attachments)
    return pb.DataImported(snapshot=snapshot, report=report)


def handle_attach_table(task: pb.Task, _: pb.Context, dependencies: WorkerDependencies) -> pb.DataImported:
    request = task.attach_table
    with tempfile.TemporaryDirectory(prefix="alphalode-") as temporary_directory, convert_to_bad_input():
        paths = [_link_upload(dependencies, temporary_directory, file) for file in request.files]
        attach = attach_universe_table if request.options.role or request.options.universe else attach_table
        return attach(dependencies.blobs, paths, request)


def handle_read_positions(task: pb.Task, _: pb.Context, dependencies: WorkerDependencies) -> pb.PositionsRead:
    request = task.read_positions
    with tempfile.TemporaryDirectory(prefix="alphalode-") as temporary_directory, convert_to_bad_input():
        day = date.fromisoformat(request.date)
        if request.now:
            calendar_code = get_calendar_code(request.options, request.snapshot.market)
            check_latest_close(day, datetime.fromisoformat(request.now), calendar_code)
        bars = snapshots.get_frame(dependencies.blobs, request.snapshot.bars, ["date", "ticker"])
        return read_positions(_link_upload(dependencies, temporary_directory, request.file), request.options, bars, day)


def handle_simulation(task: pb.Task, _: pb.Context, dependencies: WorkerDependencies) -> pb.DataImported:
    with convert_to_bad_input():
        market, planted_effects = simulate_market(task.simulate)
    snapshot = snapshots.store_snapshot(dependencies.blobs, market, "us")
    report = pb.ImportReport(
        bars=market.bars.height,
        tickers=market.bars["ticker"].n_unique(),
        first=snapshot.span.first,
        last=snapshot.span.last,
        market=snapshot.market,
        days=market.bars["date"].n_unique(),
        members=count_daily_members(market),
        benchmark=market.benchmark is not None,
        days_per_year=get_conventional_days_per_year(snapshot.market),
    )
    return pb.DataImported(snapshot=snapshot, report=report, planted=planted_effects)


async def handle_read(execution: TaskExecution) -> Message:
    # Deferred: its libraries load slowly, and market data needs none of them.
    from alphalode_ingest.research_reports import read_reports

    return await read_reports(execution)


SERVICE = WorkerService(
    "ingest",
    {
        "import_bars": create_sequential_handler(handle_import_bars),
        "attach_table": create_sequential_handler(handle_attach_table),
        "read_positions": create_sequential_handler(handle_read_positions),
        "simulate": create_sequential_handler(handle_simulation),
        "read": create_concurrent_handler(handle_read),
    },
)
