"""Reads constituents from membership intervals, dated lists or one undated list."""

from collections.abc import Sequence
from datetime import date, timedelta

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples, quote_cell
from alphalode_ingest.market_data.parsing.dates import parse_dates
from alphalode_ingest.market_data.parsing.rows import group_by_layout, is_not_blank
from alphalode_ingest.market_data.readers.column_schema import ColumnSchema, build_member_schema
from alphalode_ingest.market_data.readers.source_files import SourceFile
from alphalode_ingest.market_data.readers.tables import read_tables
from alphalode_proto.v1.data_pb2 import ImportOptions

OPEN_START_DATE, OPEN_END_DATE = date(1900, 1, 1), date(2099, 12, 31)  # sentinels for unbounded intervals

_TICKER, _START, _END = pl.col("ticker"), pl.col("start"), pl.col("end")
OPEN_END_PATTERN = r"(?i)^\s*(present|current|now|active|至今)\s*$"
_NON_MEMBER_PATTERN = r"(?i)^\s*(0(\.0*)?(e[-+]?0+)?|false|no?|否)\s*$"
_MEMBER_CHANGE_PATTERN = (
    r"(?i)^\s*(add(ed|ition)?|remov(ed?|al)|delet(ed?|ion)|drop(ped)?|exit|out|-1(\.0*)?|纳入|调入|剔除|调出)\s*$"
)
_FORMAT_HINT = "Provide membership intervals (ticker, start, end), or the complete list for each date"


def read_membership_intervals(
    sources: Sequence[SourceFile], options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame | None:
    """Return the ticker, start and end of each interval in `sources`, with its file and row, or None without
    sources.
    """
    if not sources:
        return None
    schema = build_member_schema(options)
    tables = [table for source in sources for table in read_tables(source, schema, options, diagnostics)]
    interval_frames, dated_lists = [], []
    for cells in group_by_layout(tables, options, diagnostics):
        rows = _parse_member_dates(cells, schema, options, diagnostics)
        if rows.is_empty():
            continue
        if "start" in rows.columns:
            interval_frames.append(rows)
        elif "date" in rows.columns:
            dated_lists.append(rows)
        else:
            interval_frames.append(_convert_undated_list(rows, diagnostics))
    if dated_lists:
        interval_frames.append(_convert_dated_lists(pl.concat(dated_lists, how="diagonal_relaxed"), diagnostics))
    if not any(frame.height for frame in interval_frames):
        raise BadDataError(f"{format_examples(str(source.name) for source in sources)} lists no members")
    bounds = _START.fill_null(OPEN_START_DATE), _END.fill_null(OPEN_END_DATE).clip(None, OPEN_END_DATE)
    intervals = pl.concat(frame.select("file", "row", "ticker", *bounds) for frame in interval_frames)
    if (reversed_intervals := intervals.filter(_END < _START)).height:
        locations = diagnostics.format_locations(reversed_intervals, lambda row: f"{row['start']} to {row['end']}")
        raise BadDataError(f"Intervals end before they start: {locations}. Correct their dates")
    return intervals


def _parse_member_dates(
    cells: pl.DataFrame, schema: ColumnSchema, options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return the rows of `cells` that have a ticker, with their start and end, or else their date, parsed."""
    bound_columns: list[str] = [name for name in ("start", "end") if name in cells.columns]
    date_columns = bound_columns or (["date"] if "date" in cells.columns else [])
    cells = _drop_non_data_rows(cells, date_columns, schema, diagnostics)
    if len(bound_columns) == 1 and cells.height:
        name, missing_column = (
            diagnostics.get_file_name(cells["file"][0]),
            "end" if bound_columns == ["start"] else "start",
        )
        raise BadDataError(
            f"{name} has no column named {missing_column}. Add an empty one, or pass --column {missing_column}=HEADER"
        )
    rows = cells.with_columns(parse_dates(cells, date_columns, options, diagnostics, are_trading_days=False))
    for column in date_columns:
        is_open = (~is_not_blank(column) | pl.col(column).cast(pl.String).str.contains(OPEN_END_PATTERN)) & (
            column != "date"
        )
        for row in cells.filter(rows[column].is_null(), ~is_open).iter_rows(named=True):
            raise BadDataError(
                f"{diagnostics.format_location(row)}: {quote_cell(row[column])} is not a date. Write it as YYYY-MM-DD"
            )
    return rows


def _drop_non_data_rows(
    cells: pl.DataFrame, date_columns: Sequence[str], schema: ColumnSchema, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return `cells` without blank lines, comments, repeated headers and footers."""
    has_ticker = _TICKER.str.contains(r"^[^#]*\w").fill_null(False)
    is_dated = pl.any_horizontal(False, *(pl.col(name).cast(pl.String).str.contains(r"\d") for name in date_columns))
    if (rows_without_ticker := cells.filter(~has_ticker, is_dated, ~_TICKER.str.contains("#").fill_null(False))).height:
        raise BadDataError(
            f"{diagnostics.format_location(rows_without_ticker.row(0, named=True))} has dates but no ticker. Add it"
        )
    cells = cells.filter(has_ticker)
    if not cells.select(is_dated.any()).item():
        return cells
    undated_cells = cells.filter(~is_dated.fill_null(False))["ticker"].unique()
    headers = [cell for cell in undated_cells if "ticker" in schema.match_headers([cell])]
    is_non_data = ~is_dated.fill_null(False) & (_TICKER.is_in(headers) | _TICKER.str.contains(r"\S\s+\S|:\s*$|："))
    diagnostics.warn_about_rows(
        cells.filter(is_non_data), "Lines without dates were skipped", lambda row: quote_cell(row["ticker"])
    )
    return cells.filter(~is_non_data)


def _convert_undated_list(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    diagnostics.add_warning(
        f"{diagnostics.get_file_name(rows['file'][0])} has no start and end columns, so its tickers are members on "
        "every day. If they are the current members, results have survivorship bias"
    )
    return _drop_non_members(rows, diagnostics).with_columns(start=pl.lit(None, pl.Date), end=pl.lit(None, pl.Date))


def _convert_dated_lists(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    file_names = format_examples(map(diagnostics.get_file_name, rows["file"].unique().sort()))
    days = rows.select(pl.col("date").unique().sort()).with_columns(end=pl.col("date").shift(-1) - timedelta(days=1))
    rows = rows.with_columns(_TICKER.str.split(",")).explode("ticker")
    members = _drop_non_members(rows, diagnostics)
    if days.height > 2 and rows["ticker"].is_unique().all():
        raise BadDataError(
            f"{file_names} has each ticker on one date only, which may be its inclusion date. {_FORMAT_HINT}"
        )
    diagnostics.add_note(f"{file_names} was read as dated lists of members, each valid until the next")
    return members.join(days, on="date", maintain_order="left").with_columns(start="date")


def _drop_non_members(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Return the `rows` of lists without those that `in_index` marks as non-members.

    Raise `BadDataError` for a log of changes.
    """
    membership_flag = pl.col("in_index").cast(pl.String)
    for column, is_change in (
        ("member_change", is_not_blank("member_change")),
        ("in_index", membership_flag.str.contains(_MEMBER_CHANGE_PATTERN)),
    ):
        for row in rows.filter(is_change).iter_rows(named=True) if column in rows.columns else ():
            raise BadDataError(
                f"{diagnostics.format_location(row)}: {quote_cell(row[column])} is a membership change, and a change "
                f"log does not list the unchanged members. {_FORMAT_HINT}. If that column means something else, pass "
                f"--column {column}="
            )
    if "in_index" not in rows.columns:
        return rows
    is_non_member = membership_flag.str.contains(_NON_MEMBER_PATTERN).fill_null(False)
    message = "Rows flagged as non-members were dropped. If that column means something else, pass --column in_index="
    diagnostics.warn_about_rows(
        rows.filter(is_non_member), message, lambda row: f"{row['ticker']}: {quote_cell(row['in_index'])}"
    )
    return rows.filter(~is_non_member)
