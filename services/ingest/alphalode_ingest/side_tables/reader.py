"""Reads the user's files as the rows of a side table."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples, quote_cell
from alphalode_ingest.market_data.membership_files import OPEN_END_PATTERN
from alphalode_ingest.market_data.parsing.rows import group_by_layout, is_not_blank, parse_rows
from alphalode_ingest.market_data.readers.column_schema import ColumnSchema
from alphalode_ingest.market_data.readers.source_files import SourceFile, collect_source_files
from alphalode_ingest.market_data.readers.tables import TABLE_SUFFIXES, read_tables
from alphalode_ingest.side_tables.schema import (
    add_text_columns,
    build_table_schema,
    classify_columns,
    convert_to_name,
    is_valid_name,
)
from alphalode_proto import v1 as pb


def read_side_table(
    paths: Sequence[Path], options: pb.AttachOptions, bar_columns: Collection[str], diagnostics: ImportDiagnostics
) -> tuple[pl.DataFrame, list[str], list[str]]:
    """Return the parsed rows at `paths`, and the names of their fields and of their groups.

    `date` is a row's period end, interval start or plain date. `available`, `end` and `period_end` are present if the
    files have them. Unless `options` name columns, every column that is not among `bar_columns` is read.
    """
    reading, schema = options.reading, build_table_schema(options)
    fields, groups = list(reading.field), list(reading.group)
    with tempfile.TemporaryDirectory(prefix="alphalode-") as directory:
        sources = [
            source
            for path in paths
            for source in collect_source_files(path, Path(directory))
            if source.is_explicit or source.suffix in TABLE_SUFFIXES
        ]
        if not sources:
            raise BadDataError(f"{format_examples(path.name for path in paths) or 'The input'} contains no table")
        layouts = _read_layouts(sources, schema, reading, diagnostics)
        headers = sorted({header.strip() for header in diagnostics.headers if not schema.find_column(header)} - {""})
        if not fields and not groups:
            names = [name for name in map(convert_to_name, headers) if is_valid_name(name) and name not in bar_columns]
            schema = add_text_columns(schema, names)
            layouts = _read_layouts(sources, schema, reading, diagnostics)
            cells = pl.concat(layouts, how="diagonal_relaxed")
            names = [name for name in cells.columns if name in names]
            fields, groups = classify_columns(cells, names, reading, diagnostics)
            schema = replace(schema, numeric_columns=tuple(fields), text_columns=("permanent_id", *groups))
    if not fields and not groups:
        raise BadDataError(
            f"{sources[0].name} has no rows, or no column to attach among {format_examples(headers) or 'its headers'}. "
            'Name one, as in --field NAME --column "NAME=HEADER"'
        )
    if skipped := [header for header in headers if convert_to_name(header) not in (*fields, *groups)]:
        diagnostics.add_note(f"Columns not attached: {', '.join(skipped[:30])}")
    frames = [_parse_cells(cells, schema, [*fields, *groups], reading, diagnostics) for cells in layouts]
    rows = pl.concat(frames, how="diagonal_relaxed")
    if empty_columns := [name for name in (*fields, *groups) if not rows[name].count()]:
        raise BadDataError(
            f"{sources[0].name} has no row with a date and a value of {empty_columns[0]}. Check the dates, and pass a "
            "text column as --group"
        )
    return rows, fields, groups


def _read_layouts(
    sources: Sequence[SourceFile], schema: ColumnSchema, options: pb.ImportOptions, diagnostics: ImportDiagnostics
) -> list[pl.DataFrame]:
    tables = [table for source in sources for table in read_tables(source, schema, options, diagnostics)]
    return group_by_layout(tables, options, diagnostics)


def _parse_cells(
    cells: pl.DataFrame,
    schema: ColumnSchema,
    names: Sequence[str],
    options: pb.ImportOptions,
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame:
    key = next((name for name in ("period_end", "start", "end", "date") if name in cells.columns), None)
    if key is None:
        raise BadDataError(
            f"{format_examples(map(diagnostics.get_file_name, cells['file'].unique())) or 'The table'} has no date, "
            "start or period_end column, so today's values would reach the past. Add one, or pass --column date=HEADER"
        )
    # Without a start, an end date is a period's.
    cells = cells.drop({"date", "start", "end", "period_end"} - {key, "end" if key == "start" else ""}, strict=False)
    cells = cells.rename({key: "date"})
    if "end" in cells.columns:
        is_closed = is_not_blank("end") & ~pl.col("end").cast(pl.String).str.contains(OPEN_END_PATTERN)
        cells = cells.with_columns(pl.when(is_closed).then(pl.col("end").cast(pl.String)).alias("\0end"))
    group_labels = (
        pl.when(is_not_blank(name)).then(pl.col(name).cast(pl.String).str.replace(r"^(\d+)\.0$", "$1")).alias(name)
        for name in names
        if name in schema.text_columns and name in cells.columns
    )
    present_names = [name for name in names if name in cells.columns]
    rows = parse_rows(
        cells.with_columns(group_labels), schema, options, diagnostics, present_names, are_trading_days=False
    )
    if "end" in rows.columns:
        for row in rows.filter(pl.col("end").is_null(), pl.col("\0end").is_not_null()).iter_rows(named=True):
            raise BadDataError(
                f"{diagnostics.format_location(row)}: {quote_cell(row['\0end'])} is not a date. Write it as YYYY-MM-DD"
            )
    is_period = key in ("period_end", "end")
    return rows.drop("\0end", strict=False).with_columns([pl.col("date").alias("period_end")] if is_period else [])
