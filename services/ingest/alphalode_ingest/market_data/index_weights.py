"""Reads index weights: the complete list of constituents and their weights on each of some dates."""

from collections.abc import Sequence

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples, quote_cell
from alphalode_ingest.market_data.parsing.dates import parse_dates
from alphalode_ingest.market_data.parsing.numbers import parse_numbers
from alphalode_ingest.market_data.parsing.rows import group_by_layout
from alphalode_ingest.market_data.readers.column_schema import build_weight_schema
from alphalode_ingest.market_data.readers.source_files import SourceFile
from alphalode_ingest.market_data.readers.tables import read_tables
from alphalode_proto.v1.data_pb2 import ImportOptions

_WEIGHT = pl.col("weight")
_MAX_TOTAL_ERROR = 0.1  # relative to 1 or 100; rounding and a fund's cash stay far below it


def read_weights(sources: Sequence[SourceFile], options: ImportOptions, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Return the file, row, date, ticker and weight of each row of `sources`, as written."""
    schema = build_weight_schema(options)
    tables = [table for source in sources for table in read_tables(source, schema, options, diagnostics)]
    frames = [_parse_rows(cells, options, diagnostics) for cells in group_by_layout(tables, options, diagnostics)]
    rows = pl.concat(frames)
    diagnostics.report.rows += rows.height
    rows = diagnostics.drop_rows(rows, _WEIGHT.fill_null(0) == 0, "no weight")
    if rows.is_empty():
        raise BadDataError(f"{format_examples(str(source.name) for source in sources)} has no row with a weight")
    return rows


def _parse_rows(cells: pl.DataFrame, options: ImportOptions, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Parse `cells` without titles, totals and footers. A skipped constituent would inflate every other weight."""
    (weights,), invalid_cells = parse_numbers(cells, ["weight"], options, diagnostics)
    (dates,) = parse_dates(cells, ["date"], options, diagnostics, are_trading_days=False)
    rows = cells.select("file", "row", "ticker", dates, weights, date_cell=pl.col("date").cast(pl.String))
    has_date, has_ticker = pl.col("date").is_not_null(), pl.col("ticker").str.contains(r"\w").fill_null(False)
    is_total = pl.any_horizontal(pl.col("ticker", "date_cell").str.contains(r"(?i)^\W*(total|sum|合计|总计)\W*$"))
    is_invalid = pl.int_range(pl.len()).is_in(invalid_cells["index"].cast(pl.Int64).implode())
    conditions_by_error = {
        "the weight is not a number": is_invalid & has_date,
        "the weight is negative": _WEIGHT < 0,
        "the date is not valid": has_ticker & ~has_date & _WEIGHT.is_not_null() & ~is_total.fill_null(False),
        "the ticker is missing": has_date & ~has_ticker & (_WEIGHT > 0),
    }
    for error, condition in conditions_by_error.items():
        for row in cells.filter(rows.select(condition).to_series()).head(1).iter_rows(named=True):
            values = ", ".join(quote_cell(row[name] or "") for name in ("date", "ticker", "weight"))
            raise BadDataError(f"{diagnostics.format_location(row)}: {error} in {values}. Correct it")
    return rows.filter(has_date, has_ticker).drop("date_cell")


def normalize_weights(rows: pl.DataFrame, options: ImportOptions, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Return the date, ticker and weight of `rows`, with one row for each date and ticker and a sum of 1 a date."""
    rows = diagnostics.drop_rows(rows, ~pl.struct("date", "ticker", "weight").is_first_distinct(), "repeated row")
    key = pl.struct("date", "ticker")
    if (conflicts := rows.filter(~key.is_first_distinct())).height and not options.on_conflict:
        locations = diagnostics.format_locations(conflicts, lambda row: f"{row['ticker']} on {row['date']}")
        raise BadDataError(
            f"Weights conflict: {locations}. Attach one index at a time, or pass --on-conflict first or last"
        )
    is_selected = key.is_last_distinct() if options.on_conflict == "last" else key.is_first_distinct()
    rows = diagnostics.drop_rows(rows, ~is_selected, "conflicting row")
    _check_totals(rows, diagnostics)
    return rows.select("date", "ticker", _WEIGHT / _WEIGHT.sum().over("date")).sort("date", "ticker")


def _check_totals(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    """Raise `BadDataError` for a date whose weights are not the whole index, since rescaling would hide that."""
    totals = rows.group_by("date").agg(pl.col("file", "row").first(), _WEIGHT.sum()).sort("date")
    is_complete = pl.any_horizontal((_WEIGHT / total - 1).abs() <= _MAX_TOTAL_ERROR for total in (1, 100))
    if totals.select((_WEIGHT > 1e4).all()).item():
        diagnostics.add_note("The weights are amounts, such as market values, and were rescaled to a sum of 1")
    elif (incomplete := totals.filter(~is_complete)).height:
        locations = diagnostics.format_locations(incomplete, lambda row: f"{row['weight']:.4g} on {row['date']}")
        raise BadDataError(
            f"The weights of a date must sum to 1 or 100: {locations}. List every constituent of one index on each "
            "date, or remove the incomplete dates"
        )
