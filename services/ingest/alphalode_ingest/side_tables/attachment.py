"""Attaches a side table to a stored data set, and carries the attached tables through an append.

Attached columns are stored in the bars, so every reader of a snapshot sees them. A table's rows are stored too, so that
they can be joined to appended bars.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from alphalode_common.storage import snapshots
from alphalode_common.storage.blobs import BlobStore
from alphalode_factors import BASE_FIELDS
from alphalode_factors.data.market import Market
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.intraday.daily_fields import INTRADAY_KIND
from alphalode_ingest.side_tables import builder, joins, share_counts, survivorship, timing
from alphalode_proto import v1 as pb

# Warnings with this prefix describe the joined bars, so every attachment and append recomputes them.
_RECOMPUTED_PREFIX = "The attached "
_MAX_UNCHANGED_DAYS = 365  # after a table's last row, for columns that never expire


def attach_table(blobs: BlobStore, paths: Sequence[Path], request: pb.AttachTable) -> pb.DataImported:
    """Return the snapshot `request.onto` with the table at `paths` attached, and its import report."""
    if request.append and request.replace:
        raise BadDataError("Pass only one of --append and --replace")
    snapshot, options, diagnostics = copy(request.onto), request.options, ImportDiagnostics()
    bars = snapshots.get_frame(blobs, snapshot.bars)
    index = joins.BarIndex(bars)
    imported_columns = set(bars.columns) - {column.name for column in _list_joined_columns(snapshot)}
    parsed = builder.parse_table(paths, options, imported_columns, index.series["ticker"], diagnostics)
    _check_names(parsed.names, imported_columns)
    if request.append:
        table, columns = _find_stored_table(snapshot, parsed, options)
    else:
        table, columns = builder.describe_table(parsed, options)
    rows = timing.add_start_dates(parsed.rows, table.kind, options, diagnostics)
    rows = rows.select("file", "row", "ticker", "date", "start", *({"end"} & {*rows.columns}), *parsed.names)
    stored_row_count = 0
    if request.append:
        stored_rows = snapshots.get_frame(blobs, table.rows)
        rows, stored_row_count = _prepend_rows(stored_rows, rows, index, diagnostics), stored_rows.height
    rows = timing.deduplicate_table_rows(rows, parsed.names, options.reading.on_conflict, diagnostics)
    if table.kind == "intervals":
        timing.check_intervals(rows, diagnostics)
    rows = rows.drop("file", "row")

    values = _join_table(blobs, index, rows, table, columns)
    if not any(column.count() for column in values):
        raise BadDataError(
            f"No row of the table reaches a bar. It has {format_examples(rows['ticker'].unique().sort())}, visible "
            f"from {rows['start'].min()!s} to {rows['start'].max()!s}, and the bars have "
            f"{format_examples(index.series['ticker'])} from {snapshot.span.first} to {snapshot.span.last}"
        )
    table.rows = snapshots.put_frame(blobs, "bars", rows)
    _insert_table(snapshot, table, columns, may_replace=request.append or request.replace)
    market = Market(bars.with_columns(values), snapshots.get_optional_frame(blobs, snapshot.members))
    bars = _complete_bars(blobs, market, imported_columns, snapshot, diagnostics)
    has_derived_turnover = any((column.name, column.kind) == ("turnover", "derived") for column in snapshot.columns)
    has_share_counts = any(map(share_counts.is_share_count, table.fields))
    if has_derived_turnover and has_share_counts and not options.share_unit:
        share_counts.check_turnover(bars["turnover"])
    stored = snapshots.store_snapshot(blobs, Market(bars), snapshot.market)
    snapshot.bars, snapshot.fields[:], snapshot.groups[:] = stored.bars, stored.fields, stored.groups

    report = copy(request.stored_report)
    del report.notes[:], report.dropped[:]
    report.rows, report.added = diagnostics.report.rows, rows.height - stored_row_count
    report.dropped.extend(diagnostics.report.dropped)
    report.notes.extend(
        _describe_column(column, bars[column.name])
        for column in snapshot.columns
        if column.name in parsed.names or (has_share_counts and column.kind == "derived")
    )
    _update_report(report, bars, snapshot, diagnostics)
    return pb.DataImported(snapshot=snapshot, report=report)


def load_imported_market(blobs: BlobStore, snapshot: pb.Snapshot) -> Market:
    """Return the market of `snapshot` without its attached and derived columns."""
    market = snapshots.load_snapshot(blobs, snapshot)
    return replace(market, bars=market.bars.drop(column.name for column in _list_joined_columns(snapshot)))


def _list_joined_columns(snapshot: pb.Snapshot) -> list[pb.ColumnInfo]:
    """Return the attached and derived columns. Those of intraday bars are described too, but belong to the import."""
    return [column for column in snapshot.columns if column.kind != INTRADAY_KIND]


def reattach_tables(
    blobs: BlobStore, market: Market, previous: pb.Snapshot, report: pb.ImportReport
) -> tuple[Market, pb.Snapshot]:
    """Join the tables of `previous` to `market`, the result of an append, and add their columns to `report`.

    Return the joined market, and a snapshot that holds only its `tables` and `columns`.
    """
    snapshot = pb.Snapshot(tables=previous.tables, columns=previous.columns)
    described_names = {column.name for column in previous.columns}
    snapshot.columns.extend(column for column in report.columns if column.name not in described_names)
    if not snapshot.tables:
        del report.columns[:]
        report.columns.extend(snapshot.columns)
        return market, snapshot
    bars, index, diagnostics = market.bars, joins.BarIndex(market.bars), ImportDiagnostics()
    imported_columns = set(bars.columns)
    for table in snapshot.tables:
        _check_names([*table.fields, *table.groups], imported_columns)
        rows = snapshots.get_frame(blobs, table.rows)
        bars = bars.with_columns(_join_table(blobs, index, rows, table, snapshot.columns))
    bars = _complete_bars(blobs, replace(market, bars=bars), imported_columns, snapshot, diagnostics)
    _update_report(report, bars, snapshot, diagnostics)
    return replace(market, bars=bars), snapshot


def _check_names(names: Sequence[str], imported_columns: set[str]) -> None:
    if taken := sorted(imported_columns.intersection(names)):
        raise BadDataError(
            f"Both the bars and a side table have a column {taken[0]}. Rename one, as in --field other "
            f"--column other={taken[0]}"
        )


def _find_stored_table(
    snapshot: pb.Snapshot, parsed: builder.ParsedTable, options: pb.AttachOptions
) -> tuple[pb.SideTable, list[pb.ColumnInfo]]:
    """Return the metadata of the attached table that `parsed` continues."""
    for option in ("kind", "expire_days", "description", "unit", "year_to_date", "per_period", "period_months"):
        if getattr(options, option):
            raise BadDataError(f"--append keeps the table's --{option.replace('_', '-')}. To change it, use --replace")
    for table in snapshot.tables:
        if ({*table.fields}, {*table.groups}) == ({*parsed.fields}, {*parsed.groups}):
            return copy(table), [copy(column) for column in snapshot.columns if column.name in parsed.names]
    attached = "; ".join(", ".join([*table.fields, *table.groups]) for table in snapshot.tables) or "none"
    raise BadDataError(f"--append needs an attached table of {', '.join(parsed.names)}. The tables are: {attached}")


def _prepend_rows(
    stored_rows: pl.DataFrame, rows: pl.DataFrame, index: joins.BarIndex, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    file_index = diagnostics.register_file("the attached table")
    stored_rows = stored_rows.with_columns(file=pl.lit(file_index, pl.UInt32), row=pl.lit(0, pl.UInt32))
    frames = (frame.with_columns(pl.col("ticker").cast(pl.String)) for frame in (stored_rows, rows))
    return builder.encode_tickers(pl.concat(frames, how="diagonal").select(rows.columns), index.series["ticker"])


def _join_table(
    blobs: BlobStore, index: joins.BarIndex, rows: pl.DataFrame, table: pb.SideTable, columns: Sequence[pb.ColumnInfo]
) -> list[pl.Series]:
    """Return the columns of `table` by bar. For statements, also store `table.reports`."""
    matched_rows, columns_by_name = index.match_rows(rows), {column.name: column for column in columns}
    if table.kind != "statements":
        return joins.join_rows(index, matched_rows, table, columns_by_name)
    reports = joins.build_reports(index, matched_rows)
    table.reports = snapshots.put_frame(blobs, "bars", reports)
    return joins.join_statements(index, reports, table, columns_by_name)


def _insert_table(
    snapshot: pb.Snapshot, table: pb.SideTable, columns: Sequence[pb.ColumnInfo], *, may_replace: bool
) -> None:
    """Add `table` to `snapshot`, and remove its column names from the other tables."""
    names = {column.name for column in columns}
    taken = [column.name for column in snapshot.columns if column.name in names and column.kind != "derived"]
    if taken and table not in snapshot.tables and not may_replace:
        raise BadDataError(f"The data set already has {', '.join(taken)}. Pass --append to add rows, or --replace")
    other_tables = [copy(other) for other in snapshot.tables]
    other_columns = [copy(column) for column in snapshot.columns if column.name not in names]
    for other in other_tables:
        for kind_names in (other.fields, other.groups):
            kind_names[:] = [name for name in kind_names if name not in names]
    del snapshot.tables[:], snapshot.columns[:]
    snapshot.tables.extend([*(other for other in other_tables if other.fields or other.groups), table])
    snapshot.columns.extend([*other_columns, *columns])


def _complete_bars(
    blobs: BlobStore, market: Market, imported_columns: set[str], snapshot: pb.Snapshot, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return the joined bars of `market` with the derived fields, and check and update `snapshot.columns`."""
    intraday = [copy(column) for column in snapshot.columns if column.kind == INTRADAY_KIND]
    attached = [copy(column) for column in _list_joined_columns(snapshot) if column.kind != "derived"]
    imported_names = [name for name in market.bars.columns if name in imported_columns]
    bars = market.bars.select(*imported_names, *(column.name for column in attached))
    derived = share_counts.derive_fields(bars, attached, diagnostics)
    bars = bars.with_columns(values for _, values in derived)
    del snapshot.columns[:]
    snapshot.columns.extend([*intraday, *attached, *(column for column, _ in derived)])
    _flag_survivorship(bars, market.members, snapshot, diagnostics)
    for table in snapshot.tables:
        _warn_if_outdated(blobs, table, snapshot, bars.select(pl.col("date").max()).item(), diagnostics)
    return bars


def _flag_survivorship(
    bars: pl.DataFrame, members: pl.DataFrame | None, snapshot: pb.Snapshot, diagnostics: ImportDiagnostics
) -> None:
    sample = survivorship.sample_survival(bars, members, bars.select(pl.col("date").max()).item())
    for column in _list_joined_columns(snapshot):
        rates = survivorship.find_survivorship(sample, column.name)
        column.predicts_membership = rates is not None
        if rates:
            diagnostics.add_warning(
                f"{_RECOMPUTED_PREFIX}column {column.name} predicts later membership by its presence (survivorship): "
                f"{rates.present:.0%} of the tickers with a value on {rates.day} are constituents at the end, and "
                f"{rates.absent:.0%} of those without. Factors that read it are biased. Attach a table that covers "
                "former constituents too"
            )


def _warn_if_outdated(
    blobs: BlobStore, table: pb.SideTable, snapshot: pb.Snapshot, last_day: date, diagnostics: ImportDiagnostics
) -> None:
    last_start = snapshots.get_frame(blobs, table.rows, ["start"]).select(pl.col("start").max()).item()
    columns = [column for column in snapshot.columns if column.name in (*table.fields, *table.groups)]
    valid_days = min(
        column.expire_days if column.HasField("expire_days") else _MAX_UNCHANGED_DAYS for column in columns
    )
    if last_start + timedelta(days=valid_days) < last_day:
        diagnostics.add_warning(
            f"{_RECOMPUTED_PREFIX}table of {format_examples(column.name for column in columns)} has no row after "
            f"{last_start}, and the bars run to {last_day}. Attach newer rows with --append"
        )


def _describe_column(column: pb.ColumnInfo, values: pl.Series) -> str:
    traits = [column.kind, column.accumulation]
    traits += [f"expires after {column.expire_days} days"] if column.expire_days else []
    coverage = values.count() / len(values)
    return f"{column.name} ({', '.join(filter(None, traits))}) has a value on {coverage:.1%} of bars"


def _update_report(
    report: pb.ImportReport, bars: pl.DataFrame, snapshot: pb.Snapshot, diagnostics: ImportDiagnostics
) -> None:
    extra_schema = bars.drop("date", "ticker", *BASE_FIELDS).schema
    report.fields[:] = [name for name, dtype in extra_schema.items() if dtype != pl.String]
    report.groups[:] = [name for name, dtype in extra_schema.items() if dtype == pl.String]
    del report.columns[:]
    report.columns.extend(snapshot.columns)
    report.notes.extend(diagnostics.report.notes)
    stored_warnings = [warning for warning in report.warnings if not warning.startswith(_RECOMPUTED_PREFIX)]
    report.warnings[:] = dict.fromkeys([*stored_warnings, *diagnostics.report.warnings])
