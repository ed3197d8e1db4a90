"""Converts tables of unparsed cells to frames of typed rows."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, quote_cell
from alphalode_ingest.market_data.parsing.dates import parse_dates, parse_dates_as_written
from alphalode_ingest.market_data.parsing.numbers import BLANK_PATTERN, parse_numbers
from alphalode_ingest.market_data.readers.column_schema import ColumnSchema
from alphalode_ingest.market_data.readers.tables import RawTable
from alphalode_proto.v1.data_pb2 import ImportOptions


def group_by_layout(
    tables: Sequence[RawTable], options: ImportOptions, diagnostics: ImportDiagnostics
) -> list[pl.DataFrame]:
    """Concatenate the cells of `tables` with the same columns, adding a ticker, so that thousands of small files
    parse as one.
    """
    layouts = defaultdict(list)
    for table in tables:
        layouts[tuple(table.cells.schema.items()), table.unused_headers].append(table)
    frames = []
    for layout_tables in layouts.values():
        cells = pl.concat(table.cells for table in layout_tables)
        if nested_columns := [name for name, dtype in cells.schema.items() if dtype.is_nested()]:
            raise BadDataError(
                f"{diagnostics.get_file_name(cells['file'][0])}: {nested_columns[0]} contains lists or records"
            )
        for name, dtype in cells.schema.items():
            if isinstance(dtype, pl.Duration | pl.BaseExtension):
                raise BadDataError(
                    f"{diagnostics.get_file_name(cells['file'][0])}: {name} has the unsupported type {dtype}. "
                    "Convert it to dates, numbers or text"
                )
        if "ticker" not in cells.columns:
            ticker_by_file = {
                table.cells["file"][0]: options.ticker or table.default_ticker
                for table in layout_tables
                if table.cells.height
            }
            cells = cells.with_columns(ticker=pl.col("file").replace_strict(ticker_by_file, default=None))
        frames.append(cells.with_columns(pl.col("ticker").cast(pl.String)))
    return frames


def is_not_blank(column: str) -> pl.Expr:
    return ~pl.col(column).cast(pl.String).str.contains(BLANK_PATTERN).fill_null(True)


def parse_rows(
    cells: pl.DataFrame,
    schema: ColumnSchema,
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
    value_columns: Sequence[str] = ("close",),
    *,
    is_intraday: bool = False,
    are_trading_days: bool = True,
) -> pl.DataFrame:
    """Return the parsed rows of `cells` that have a date, and add to the report's row count.

    A line with neither a date nor any of `value_columns` is a title, a footer or a blank line, and is not counted.
    The date of an intraday bar is not converted to the exchange's time zone yet.
    """
    numeric_columns = [name for name in schema.numeric_columns if name in cells.columns]
    numbers, invalid_cells = parse_numbers(cells, numeric_columns, options, diagnostics)
    date_columns = [name for name in schema.date_columns if name in cells.columns]
    parse = parse_dates_as_written if is_intraday else parse_dates
    dates = parse(cells, date_columns, options, diagnostics, are_trading_days=are_trading_days)
    groups = [pl.col(name).cast(pl.String).str.strip_chars() for name in schema.text_columns if name in cells.columns]
    rows = cells.with_columns(*numbers, *dates, *(group.replace("", None) for group in groups))

    is_row = rows.select(pl.any_horizontal(pl.col("date", *value_columns).is_not_null())).to_series()
    invalid_cells = invalid_cells.filter(is_row.gather(invalid_cells["index"]))
    diagnostics.warn_about_rows(
        cells.select("file", "row")[invalid_cells["index"]].hstack(invalid_cells),
        "Cells that are not numbers were read as missing",
        lambda row: f"{row['column']} is {quote_cell(row['text'])}",
    )
    if rows["date"].has_nulls():
        diagnostics.warn_about_rows(
            cells.filter(is_row & rows["date"].is_null()),
            "Rows whose date cannot be read were dropped",
            lambda row: quote_cell(row["date"] or ""),
        )
        rows = rows.filter(is_row)
    diagnostics.report.rows += rows.height
    if "surplus" in rows.columns:
        if rows["surplus"].count():
            has_surplus_cells = is_not_blank("surplus") & ~pl.col("surplus").str.contains(r"^\s*#")
            message = "Rows with more cells than the header were dropped. Quote any cell that contains the separator"
            diagnostics.warn_about_rows(rows.filter(has_surplus_cells), message, lambda row: quote_cell(row["surplus"]))
            rows = diagnostics.drop_rows(rows, has_surplus_cells, "more cells than the header")
        rows = rows.drop("surplus")
    return diagnostics.drop_rows(rows, pl.col("date").is_null(), "no date")
