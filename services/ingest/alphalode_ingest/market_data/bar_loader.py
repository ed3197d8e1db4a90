"""Classifies the user's files as bars, constituents or benchmark, and loads the bars."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from alphalode_factors import BASE_FIELDS, PRICES
from alphalode_ingest.market_data import tickers
from alphalode_ingest.market_data.import_diagnostics import (
    BadDataError,
    ImportDiagnostics,
    NotATableError,
    format_examples,
)
from alphalode_ingest.market_data.intraday.daily_fields import INTRADAY_COLUMNS
from alphalode_ingest.market_data.intraday.timestamps import split_intraday_files
from alphalode_ingest.market_data.parsing.rows import group_by_layout, parse_rows
from alphalode_ingest.market_data.readers import qlib
from alphalode_ingest.market_data.readers.column_schema import (
    ADJUSTMENT_COLUMNS,
    EXTRA_PREFIX,
    ColumnSchema,
    build_bar_schema,
    get_header_variants,
    normalize_header,
    parse_column_overrides,
)
from alphalode_ingest.market_data.readers.source_files import SourceFile
from alphalode_ingest.market_data.readers.tables import TABLE_SUFFIXES, RawTable, read_tables
from alphalode_ingest.market_data.volume_units import parse_header_unit
from alphalode_proto.v1.data_pb2 import ImportOptions


@dataclass(frozen=True)
class InputFiles:
    qlib_directories: list[qlib.QlibDirectory]
    bars: list[SourceFile]
    members: list[SourceFile]
    benchmark: list[SourceFile]


def classify_input_files(sources: Sequence[SourceFile], options: ImportOptions) -> InputFiles:
    """Classify `sources` by name. A table named members or benchmark has that role, and other files hold bars."""
    directories, other_sources = qlib.split_directories(sources)
    if options.universe and not directories:
        raise BadDataError("--universe needs a Qlib directory, one with calendars/day.txt. For files, pass --members")
    roles: dict[str, list[SourceFile]] = {"bars": [], "members": [], "benchmark": []}
    for source in other_sources:
        stem = source.name.stem.lower()
        roles[stem if stem in roles and source.suffix in TABLE_SUFFIXES else "bars"].append(source)
    if options.universe:
        roles["members"] = [qlib.get_universe_file(directory, options.universe) for directory in directories]
    return InputFiles(directories, **roles)


def _read_bar_tables(
    sources: Sequence[SourceFile], schema: ColumnSchema, options: ImportOptions, diagnostics: ImportDiagnostics
) -> list[RawTable]:
    tables, error_messages, skipped_names = [], [], []
    for source in sources:
        if not source.is_explicit and source.suffix not in TABLE_SUFFIXES:
            skipped_names.append(str(source.name))
            continue
        try:
            tables += read_tables(source, schema, options, diagnostics)
        except NotATableError as error:
            if source.is_explicit:
                raise
            error_messages.append(str(error))
    if skipped_names:
        diagnostics.add_note(f"Skipped files that are not tables: {format_examples(skipped_names)}")
    if error_messages:
        diagnostics.add_warning(f"Skipped: {format_examples(error_messages, separator='; ')}")
    return tables


def _join_field_tables(tables: list[RawTable], schema: ColumnSchema, diagnostics: ImportDiagnostics) -> list[RawTable]:
    """Return `tables` with those of one field each, such as open.csv and close.csv, joined into one."""
    complete_tables, cells_by_field = [], {}
    for table in tables:
        if set(table.cells.columns) >= set(schema.required_columns):
            complete_tables.append(table)
            continue
        (column,) = (name for name in table.cells.columns if name in schema.numeric_columns)
        cells = table.cells.with_columns(pl.col("date").cast(pl.String)).drop_nulls("date")
        duplicates = cells.filter(~pl.struct("date", "ticker").is_first_distinct())
        if duplicates.height or column in cells_by_field:
            location = diagnostics.format_location((duplicates if duplicates.height else cells).row(0, named=True))
            raise BadDataError(f"{location} duplicates a date or a table of {column}. Remove the duplicate")
        cells_by_field[column] = cells
    if not cells_by_field:
        return complete_tables
    if missing_fields := [name for name in BASE_FIELDS if name not in cells_by_field]:
        raise BadDataError(
            f"There are tables of {', '.join(cells_by_field)}, but none of {' or '.join(missing_fields)}. Add them"
        )
    joined = cells_by_field.pop("close")
    for column, cells in cells_by_field.items():
        joined = joined.join(cells["date", "ticker", column], ["date", "ticker"], "left", maintain_order="left")
    return [*complete_tables, RawTable(joined, "")]


def read_bars(
    inputs: InputFiles,
    intervals: pl.DataFrame | None,
    requested_columns: Sequence[str],
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame:
    """Return every dated row of `inputs`, with its `layout` index. Each of `requested_columns` must be in some file."""
    schema = build_bar_schema(options)
    ticker_keys = None
    if options.universe and intervals is not None:
        ticker_keys = {
            tickers.get_ticker_key(ticker) for ticker in (*intervals["ticker"].unique(), options.benchmark_ticker)
        }
    tables = [
        table
        for directory in inputs.qlib_directories
        for table in qlib.read_features(directory, ticker_keys, schema, diagnostics)
    ]
    tables += _read_bar_tables(inputs.bars, schema, options, diagnostics)
    for table in tables:
        if table.cells.height and (shares := parse_header_unit(table.volume_header)):
            diagnostics.volume_units[table.cells["file"][0]] = shares
    tables = _join_field_tables(tables, schema, diagnostics)
    if not tables:
        raise create_no_bars_error(inputs, diagnostics)
    layouts = group_by_layout(tables, options, diagnostics)
    unused_headers = list(dict.fromkeys(header for table in tables for header in table.unused_headers))
    time_header = parse_column_overrides(options).get("time")
    parts = [
        (cells, is_intraday)
        for layout in layouts
        for cells, is_intraday in zip(split_intraday_files(layout, schema, time_header), (False, True), strict=True)
        if cells is not None
    ]
    derived_columns = INTRADAY_COLUMNS if any(is_intraday for _, is_intraday in parts) else ()
    for name in requested_columns:
        if name not in derived_columns and not any(name in cells.columns for cells in layouts):
            header = parse_column_overrides(options).get(name, name)
            raise BadDataError(
                f"No file has a column {header!r}. Unused columns: {', '.join(unused_headers) or 'none'}"
            )
    header_variants = {variant for header in diagnostics.headers for variant in get_header_variants(header)}
    for name, header in parse_column_overrides(options).items():
        if header and normalize_header(header) not in header_variants:
            raise BadDataError(
                f"--column {name}={header}: no file has that header among "
                f"{format_examples(sorted(diagnostics.headers))}"
            )
    if inputs.qlib_directories and not options.universe and intervals is None:
        diagnostics.add_note(
            "Every stock is a member on every day. To restrict them, pass --universe with one of "
            f"{format_examples(inputs.qlib_directories[0].universes)}"
        )
    if (
        "name" in header_variants - set(map(normalize_header, unused_headers))
        and parse_column_overrides(options).get("ticker") is None
    ):
        _warn_about_company_names(layouts, diagnostics)
    if unused_headers:
        diagnostics.add_note(f"Unused columns, which --field or --group would import: {', '.join(unused_headers[:30])}")
    frames = [
        parse_rows(_parse_extra_columns(cells), schema, options, diagnostics, is_intraday=is_intraday).with_columns(
            layout=pl.lit(layout_index, pl.UInt32)
        )
        for layout_index, (cells, is_intraday) in enumerate(parts)
    ]
    rows = pl.concat(frames, how="diagonal")
    return rows.sort("file", maintain_order=True) if len(frames) > 1 else rows


def _parse_extra_columns(cells: pl.DataFrame) -> pl.DataFrame:
    """Cast the columns with unknown headers to floats. They serve only for inference, so invalid cells become null."""
    for name in [name for name in cells.columns if name.startswith(EXTRA_PREFIX)]:
        if cells.schema[name].is_temporal():
            cells = cells.drop(name)
            continue
        values = cells[name].cast(pl.Float64, strict=False)
        if cells.schema[name] == pl.String and values.count() < cells[name].count():
            text = cells[name].str.replace_all(r"[\s$'’]", "")
            has_decimal_comma = text.head(1000).str.contains(r"^[\d.]+,(\d\d?|\d{4,})$").any()
            text = text.str.replace_many([".", ","], ["", "."]) if has_decimal_comma else text.str.replace_all(",", "")
            values = text.cast(pl.Float64, strict=False)
        values = values.set(~values.is_finite(), None)
        cells = cells.with_columns(values) if values.count() else cells.drop(name)
    return cells


def _warn_about_company_names(layouts: Sequence[pl.DataFrame], diagnostics: ImportDiagnostics) -> None:
    """Warn if the tickers look like company names. A column headed Name holds either, depending on the vendor."""
    first_rows = pl.concat(cells["file", "row", "ticker"].unique("ticker", maintain_order=True) for cells in layouts)
    diagnostics.warn_about_rows(
        first_rows.filter(pl.col("ticker").str.contains(r"\w \w|\p{Han}")),
        "Company names serve as tickers, so a renamed company counts as two. Pass --column ticker=HEADER, or "
        "--column ticker= to use the file names",
        lambda row: row["ticker"],
    )


def drop_invalid_bars(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    rows = rows.drop(name for name in ADJUSTMENT_COLUMNS if name in rows.columns and not rows[name].count())
    has_no_volume = (pl.col("volume") <= 0).fill_null(True)
    return diagnostics.drop_rows(drop_invalid_prices(rows, diagnostics), has_no_volume, "no volume (suspended)")


def drop_invalid_prices(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    adjustment_columns = [name for name in ADJUSTMENT_COLUMNS if name in rows.columns]
    diagnostics.warn_about_rows(
        rows.filter(pl.col("low") < 0),
        "Prices are negative, so dividends were probably subtracted from them, and every return is overstated. Import "
        "prices adjusted by a ratio (for A-shares, hfq)",
        lambda row: f"{row['ticker']}: {row['low']}",
    )
    conditions_by_reason = {
        "missing price": pl.any_horizontal(pl.col(PRICES).is_null()),
        "price not positive": pl.any_horizontal(pl.col(PRICES) <= 0),
        "adjusted close or factor not positive": pl.any_horizontal(pl.col("close", *adjustment_columns) <= 0),
    }
    for reason, condition in conditions_by_reason.items():
        rows = diagnostics.drop_rows(rows, condition, reason)
    return rows


def create_no_bars_error(inputs: InputFiles, diagnostics: ImportDiagnostics) -> BadDataError:
    report = diagnostics.report
    names = [
        *(directory.calendar.name.parents[1] for directory in inputs.qlib_directories),
        *(file.name for file in inputs.bars),
    ]
    dropped = [f"{entry.rows:,} rows dropped for {entry.reason}, from {entry.example}" for entry in report.dropped]
    causes = [*dropped, *report.warnings] or [
        "Pass files with a header and rows of date, open, high, low, close, volume"
    ]
    return BadDataError(". ".join([f"No bars in {format_examples(map(str, names)) or 'the input'}", *causes]))
