"""Converts daily status flags to suspensions and ST intervals. They serve the backtest and never become fields."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, NotATableError, quote_cell
from alphalode_ingest.market_data.membership import merge_intervals
from alphalode_ingest.market_data.membership_files import OPEN_END_DATE
from alphalode_ingest.market_data.parsing.dates import parse_dates
from alphalode_ingest.market_data.parsing.rows import group_by_layout, is_not_blank
from alphalode_ingest.market_data.readers.column_schema import build_st_flag_schema
from alphalode_ingest.market_data.readers.source_files import SourceFile
from alphalode_ingest.market_data.readers.tables import read_tables
from alphalode_proto.v1.data_pb2 import ImportOptions

_TRUE, _FALSE = r"1(\.0*)?|true|t|y(es)?|是", r"0(\.0*)?|false|f|no?|否"
_HALTED = "停牌.*|suspend(ed)?|halt(ed)?"
# In a trading status, N marks a new listing.
_SUSPENSION_PATTERNS = {"is_suspended": f"{_TRUE}|{_HALTED}", "is_trading": rf"0(\.0*)?|false|no|否|{_HALTED}"}
_DAY = timedelta(days=1)


def _matches(column: str, pattern: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.contains(rf"(?i)^\s*({pattern})\s*$")


def extract_status(
    rows: pl.DataFrame, column_names: Sequence[str], diagnostics: ImportDiagnostics
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return the bars `rows` without their status columns `column_names`, and their ST flags, if they have any."""
    column_names = [name for name in column_names if name in rows.columns]
    flags = parse_st_flags(rows, diagnostics) if "is_st" in column_names else None
    if flags is not None and (st_count := flags.filter("is_st")["ticker"].n_unique()):
        diagnostics.add_note(f"The ST flags of {st_count:,} tickers were stored as intervals for the backtest")
    return _mark_suspensions(rows, column_names, diagnostics).drop(column_names), flags


def _mark_suspensions(rows: pl.DataFrame, column_names: Sequence[str], diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Set the volume to 0 on suspended days, which some vendors fill with the previous bar.

    `rows` are sorted by `id` and date, and `column_names` are their status columns. A flagged bar with a price range
    of its own did trade, as on a day with an intraday halt.
    """
    is_copy = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in ("id", "high", "low", "close"))
    is_filled = ((pl.col("high") == pl.col("low")) | is_copy).fill_null(False)
    for name in (name for name in _SUSPENSION_PATTERNS if name in column_names):
        is_flagged = _matches(name, _SUSPENSION_PATTERNS[name]).fill_null(False)
        traded_count = rows.select((is_flagged & ~is_filled & (pl.col("volume") > 0)).sum()).item()
        if 2 * traded_count > rows[name].count():
            diagnostics.add_warning(
                f"The column read as {name} flags most traded bars as suspended, so it was ignored. To skip it, pass "
                f"--column {name}="
            )
        else:
            rows = rows.with_columns(volume=pl.when(is_flagged & is_filled).then(0.0).otherwise("volume"))
    return rows


def read_st_flags(
    sources: Sequence[SourceFile], options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame | None:
    """Return the flags of `sources` as `parse_st_flags` does, or None if they lack a date or a flag column."""
    schema = build_st_flag_schema(options)
    try:
        tables = [table for source in sources for table in read_tables(source, schema, options, diagnostics)]
    except NotATableError:
        return None
    frames = []
    for cells in group_by_layout(tables, options, diagnostics):
        rows = cells.with_columns(parse_dates(cells, ["date"], options, diagnostics, are_trading_days=False))
        is_undated = pl.col("date").is_null() & _matches("is_st", f"{_TRUE}|{_FALSE}")
        for row in rows.filter(is_undated, is_not_blank("ticker")).head(1).iter_rows(named=True):
            raise BadDataError(f"{diagnostics.format_location(row)} has no valid date. Write it as YYYY-MM-DD")
        frames.append(parse_st_flags(rows.drop_nulls(["date", "ticker"]), diagnostics))
    flags = pl.concat(frames)
    diagnostics.report.rows += flags.height
    return flags


def parse_st_flags(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Return the ticker, date and Boolean `is_st` of the `rows` whose `is_st` is not blank."""
    flagged_rows = rows.select("file", "row", "ticker", "date", "is_st").filter(is_not_blank("is_st"))
    is_st = _matches("is_st", rf"{_TRUE}|S?\*?ST")
    for row in flagged_rows.filter(~is_st, ~_matches("is_st", _FALSE)).head(1).iter_rows(named=True):
        raise BadDataError(
            f"{diagnostics.format_location(row)}: the ST flag {quote_cell(row['is_st'])} is not 0, 1, true or false. "
            "Correct it, or ignore that column with --column is_st="
        )
    return flagged_rows.select(pl.col("ticker").cast(pl.String), "date", is_st=is_st)


def convert_st_flags(flags: pl.DataFrame, stored_intervals: pl.DataFrame | None) -> pl.DataFrame | None:
    """Return the ST intervals of `flags`, or None if there is none. A flag holds until the ticker's next one.

    `stored_intervals` apply before each ticker's first flag, and after its last one if they start later.
    """
    flags = flags.sort("ticker", "date", "is_st")
    end = (pl.col("date").shift(-1).over("ticker") - _DAY).fill_null(OPEN_END_DATE)
    intervals = flags.with_columns(end=end).filter("is_st").select("ticker", "end", start="date")
    if stored_intervals is not None:
        spans = flags.group_by("ticker").agg(first=pl.col("date").min(), last=pl.col("date").max())
        stored = stored_intervals.join(spans, on="ticker", how="left")
        is_later = pl.col("start") > pl.col("last")
        retained_end = pl.when(is_later).then("end").otherwise(pl.min_horizontal("end", pl.col("first") - _DAY))
        intervals = pl.concat([intervals, stored.select("ticker", end=retained_end, start="start")])
    intervals = merge_intervals(intervals)
    return intervals if intervals.height else None
