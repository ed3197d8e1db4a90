"""Reads an account's positions: a ticker and a share count in each row."""

import re
import tempfile
from datetime import date
from pathlib import Path

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, quote_cell
from alphalode_ingest.market_data.import_options import validate_options
from alphalode_ingest.market_data.parsing.numbers import parse_numbers
from alphalode_ingest.market_data.parsing.rows import group_by_layout, is_not_blank
from alphalode_ingest.market_data.readers.column_schema import build_position_schema
from alphalode_ingest.market_data.readers.source_files import collect_source_files
from alphalode_ingest.market_data.readers.tables import read_tables
from alphalode_ingest.market_data.universe_tables import create_ticker_matcher
from alphalode_proto import v1 as pb

MAX_POSITION_ROWS = 10_000  # The positions must fit in one message.
MAX_TICKER_LENGTH = 64

_TICKER, _SHARES = pl.col("ticker"), pl.col("shares")
_TOTAL_PATTERN = r"(?i)^\W*((grand |account |sub)?totals?|sum|合计|总计)\W*$"
_SHORT_SIDE_PATTERN = r"(?i)^\s*(s$|short|sell|空|卖)"
_SCALED_UNIT_PATTERN = re.compile(r"(?i)手|万|千|lots?\b|000|thousand|million|%")


def read_positions(path: Path, options: pb.ImportOptions, bars: pl.DataFrame, day: date) -> pb.PositionsRead:
    """Return the positions at `path`, named as `bars` (date, ticker) names them on `day`.

    Raise `BadDataError` for a row that may be a position but cannot be read, because omitting it changes every order.
    """
    diagnostics = ImportDiagnostics()
    cells = _read_cells(path, options, diagnostics)
    cells = cells.filter(~_TICKER.str.contains(_TOTAL_PATTERN).fill_null(False))
    (shares,), _ = parse_numbers(cells, ["shares"], options, diagnostics)
    rows = cells.with_columns(shares, shares_cell=_SHARES.cast(pl.String), date=pl.lit(day))
    matches = create_ticker_matcher(bars)(rows.select("row", "date", "ticker").drop_nulls())
    rows = rows.update(matches.select("row", "ticker"), on="row")
    has_ticker = _TICKER.str.contains(r"\w").fill_null(False)
    is_known = _TICKER.is_in(bars["ticker"].unique().implode())
    conditions_by_error = {
        "the share count is missing or not a number": is_known & _SHARES.is_null(),
        "the ticker is missing": ~has_ticker & (_SHARES != 0),
        "the ticker is repeated, so its shares must be summed in one row": (
            has_ticker & _SHARES.is_not_null() & ~_TICKER.is_first_distinct()
        ),
    }
    if "surplus" in rows.columns:
        conditions_by_error["there are more cells than headers"] = has_ticker & is_not_blank("surplus")
    if "side" in rows.columns:
        is_short = pl.col("side").cast(pl.String).str.contains(_SHORT_SIDE_PATTERN)
        conditions_by_error["a short position needs a negative share count"] = is_short & (_SHARES > 0)
    for error, condition in conditions_by_error.items():
        for row in rows.filter(condition).head(1).iter_rows(named=True):
            values = ", ".join(quote_cell(row[name] or "") for name in ("ticker", "shares_cell"))
            raise BadDataError(f"{diagnostics.format_location(row)} ({values}): {error}")
    diagnostics.warn_about_rows(
        rows.filter(has_ticker, _SHARES.is_null()),
        "Rows with neither a known ticker nor a share count were skipped",
        lambda row: quote_cell(row["ticker"]),
    )
    positions = rows.filter(_SHARES != 0).select(_TICKER.str.head(MAX_TICKER_LENGTH), _SHARES)
    return pb.PositionsRead(positions=positions.to_dicts(), warnings=diagnostics.report.warnings)


def _read_cells(path: Path, options: pb.ImportOptions, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    schema = build_position_schema(options)
    validate_options(pb.ImportOptions(encoding=options.encoding, decimal=options.decimal))
    with tempfile.TemporaryDirectory(prefix="alphalode-") as directory:
        sources = collect_source_files(path, Path(directory))
        tables = [table for source in sources for table in read_tables(source, schema, options, diagnostics)]
    if len(tables) != 1:
        raise BadDataError(f"{path.name} has {len(tables)} tables of positions. Pass a file with exactly one")
    [cells] = group_by_layout(tables, options, diagnostics)
    if cells.height > MAX_POSITION_ROWS:
        raise BadDataError(f"{path.name} has {cells.height:,} rows, and the limit is {MAX_POSITION_ROWS:,}")
    headers = sorted(diagnostics.headers)
    shares_header = headers[schema.match_headers(headers)["shares"][0]]
    if _SCALED_UNIT_PATTERN.search(shares_header):
        raise BadDataError(f"{path.name}: the column {quote_cell(shares_header)} must count single shares. Convert it")
    if not options.decimal and cells.schema["shares"] == pl.String:
        _check_decimal_point(cells, diagnostics)
    return cells


def _check_decimal_point(cells: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    """Raise `BadDataError` if every point could be a thousands separator. Unlike a price, 1.200 shares often is."""
    with_point = cells.filter(_SHARES.str.contains(r"\d\.\d"))
    if with_point.height and with_point["shares"].str.contains(r"^[^\d.,]*[1-9]\d{0,2}\.\d{3}[^\d.,]*$").all():
        row = with_point.row(0, named=True)
        raise BadDataError(
            f"{diagnostics.format_location(row)}: the point in {quote_cell(row['shares'])} could be a decimal mark or "
            "a thousands separator. Pass --decimal . or --decimal ,"
        )
