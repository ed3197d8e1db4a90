"""Reads text, Parquet, Arrow and Excel files as long frames with standard column names.

The cells are not parsed yet.
"""

import csv
import logging
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import charset_normalizer
import fastexcel
import numpy as np
import polars as pl
from polars.exceptions import ComputeError, PanicException, PolarsError

from alphalode_ingest.market_data.import_diagnostics import (
    BadDataError,
    ImportDiagnostics,
    NotATableError,
    format_examples,
)
from alphalode_ingest.market_data.readers.column_schema import EXTRA_PREFIX, ColumnSchema
from alphalode_ingest.market_data.readers.source_files import SourceFile
from alphalode_ingest.market_data.readers.table_layout import RowCells, TableLayout, find_layout
from alphalode_ingest.market_data.readers.workbook_limits import check_workbook_size
from alphalode_proto.v1.data_pb2 import ImportOptions

MAX_ROW_COUNT = 100_000_000  # of a columnar file, which can declare far more rows than its size suggests

_COLUMNAR_SCANNERS: dict[str, Callable[[bytes], pl.LazyFrame]] = {
    ".parquet": pl.scan_parquet,
    ".pq": pl.scan_parquet,
    ".feather": pl.scan_ipc,
    ".arrow": pl.scan_ipc,
}
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_COLUMNAR_SCANNERS, *_WORKBOOK_SUFFIXES)

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "gb18030", "cp1252"]
_READ_ERRORS = (PolarsError, PanicException, fastexcel.FastExcelError, zipfile.BadZipFile, csv.Error, OSError)
_HEAD_ROWS, _HEAD_BYTES = 50, 4 << 20
_QUOTED_TEXT = re.compile(r'"[^"\n]*"')
_QLIB_INTERVAL_LINE = re.compile(r"[\w.^-]+([,\t;|])\d{4}-\d\d-\d\d[ :\d]*\1")

logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It logs every empty column.


@dataclass(frozen=True)
class RawTable:
    cells: pl.DataFrame  # with `file`, `row`, and `surplus` for a row's cells beyond the header
    default_ticker: str  # from the file's name or title, for cells without a ticker
    unused_headers: tuple[str, ...] = ()
    volume_header: str = ""


def read_tables(
    source: SourceFile, schema: ColumnSchema, options: ImportOptions, diagnostics: ImportDiagnostics
) -> list[RawTable]:
    try:
        if source.suffix in _WORKBOOK_SUFFIXES:
            return _read_workbook(source, schema, options, diagnostics)
        if source.suffix in _COLUMNAR_SCANNERS:
            return [_read_columnar_file(source, schema, diagnostics)]
        return [_read_text_file(source, schema, options, diagnostics)]
    except UnicodeError as error:
        raise BadDataError(f"{source.name} cannot be decoded as {options.encoding}. Pass its --encoding") from error
    except _READ_ERRORS as error:
        cause = str(error).replace(str(source.path), source.name.name).partition("\n")[0][:200]
        raise BadDataError(
            f"{source.name} cannot be read ({cause}). Check that it is not truncated, that its format matches its "
            "extension, and in a text file that each quotation mark is closed"
        ) from error


def _infer_ticker_from_name(source: SourceFile) -> str:
    if partition := re.search(r"/(?:ticker|symbol|code|instrument)=([^/]+)/", str(source.name), re.IGNORECASE):
        return partition[1]
    if re.fullmatch(r"[A-Z]{2,}[a-z][A-Z]+", source.name.stem):  # a preferred share, such as ABpC
        return source.name.stem
    return re.sub(r"(?i)( historical data| stock price history|_us_d)?( \(\d+\))?$", "", source.name.stem).upper()


def _build_table(
    body: pl.DataFrame, layout: TableLayout, file_index: int, first_row: int, default_ticker: str
) -> RawTable:
    """Return the long table of `body`, which has a column for each position of `layout.header`."""
    body_columns, blocks = body.columns, []
    row_numbers = pl.Series("\0row", np.arange(first_row, first_row + body.height, dtype=np.uint32))
    body = body.hstack([row_numbers, pl.Series("\0file", np.full(body.height, file_index, np.uint32))])
    for block_ticker, block in layout.blocks.items():
        source_by_column = {"file": "\0file", "row": "\0row"} | {
            name: body_columns[position] for name, position in block.items() if position < len(body_columns)
        }
        source_by_column |= {"surplus": "\0surplus"} if body_columns[-1:] == ["\0surplus"] else {}
        if block_ticker is None and "volume" in block:
            source_by_column |= {
                EXTRA_PREFIX + header.strip(): name
                for position, (header, name) in enumerate(zip(layout.header, body_columns, strict=False))
                if position not in block.values() and header.strip()
                if body.schema[name].is_numeric() or body.schema[name] in (pl.String, pl.Datetime, pl.Time)
            }
        cells = pl.DataFrame([body.get_column(name).alias(column) for column, name in source_by_column.items()])
        if empty_columns := [name for name in block if name not in source_by_column]:
            cells = cells.with_columns(pl.lit(None, pl.String).alias(name) for name in empty_columns)
        if block_ticker is not None:
            # In a wide table, the days on which a ticker did not trade are blank.
            has_values = pl.any_horizontal(pl.exclude("file", "row", "date", "surplus").is_not_null())
            cells = cells.filter(has_values).with_columns(ticker=pl.lit(block_ticker))
        blocks.append(cells)
    used_headers = {layout.header[position] for position in layout.columns_by_position}
    unused_headers = tuple(
        header.strip() for header in layout.header[1:] if header not in used_headers and header.strip()
    )
    volume_header = next(
        (layout.header[index] for index, name in layout.columns_by_position.items() if name == "volume"), ""
    )
    cells = pl.concat(blocks, how="diagonal_relaxed")
    return RawTable(cells, default_ticker, unused_headers if None in layout.blocks else (), volume_header)


def _read_columnar_file(source: SourceFile, schema: ColumnSchema, diagnostics: ImportDiagnostics) -> RawTable:
    frame = _COLUMNAR_SCANNERS[source.suffix](source.path.read_bytes())
    layout = find_layout(str(source.name), [frame.collect_schema().names()], schema, source.name.stem)
    if frame.select(pl.len()).collect().item() > MAX_ROW_COUNT:
        raise BadDataError(f"{source.name} has over {MAX_ROW_COUNT:,} rows. Import it in parts with --append")
    return _build_table(
        frame.collect(),
        layout,
        diagnostics.register_file(str(source.name), layout.header),
        1,
        _infer_ticker_from_name(source),
    )


def _read_as_utf8(source: SourceFile, options: ImportOptions) -> bytes:
    data = source.path.read_bytes()
    if options.encoding:
        return data.decode(options.encoding).removeprefix("\ufeff").encode()
    # Numeric columns look like noise to the library, so its noise threshold is disabled. Valid UTF-8 takes precedence.
    decodings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10.0)
    text = max(decodings, key=lambda decoding: decoding.encoding == "utf_8", default=None)
    if text is None:
        raise NotATableError(f"{source.name} is not text in a common encoding. Pass its --encoding")
    return str(text).encode()


def _split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _detect_separator(lines: Sequence[str]) -> str:
    """Return the most frequent separator outside quotes in `lines`.

    A comma loses ties, because it may be a decimal mark.
    """
    return max(";\t|,", key=_QUOTED_TEXT.sub("", "\n".join(lines)).count)


def _read_text_file(
    source: SourceFile, schema: ColumnSchema, options: ImportOptions, diagnostics: ImportDiagnostics
) -> RawTable:
    data = _read_as_utf8(source, options)
    line_ending = b"\n" if b"\n" in data[:_HEAD_BYTES] else b"\r"
    leading_lines = data[:_HEAD_BYTES].split(line_ending, _HEAD_ROWS)[:_HEAD_ROWS]
    lines = [line.decode(errors="replace").replace("\r", "") for line in leading_lines]
    if "start" in schema.date_columns and _QLIB_INTERVAL_LINE.match(lines[0]):
        # Qlib's constituent lists have no header.
        layout = TableLayout(("ticker", "start", "end"), 0, {None: {"ticker": 0, "start": 1, "end": 2}})
    else:
        # Each line is split by its own separator, as a header's may differ from its body's.
        cells = [_split_line(line.removeprefix("#"), _detect_separator([line])) for line in lines]
        layout = find_layout(str(source.name), cells, schema, source.name.stem)
    sample = [line for line in lines[layout.body_offset :] if line.strip()][:5]
    header = lines[max(layout.body_offset - 1, 0)]
    separator = _detect_separator([header])
    if not any(separator in line for line in sample) and len(layout.header) > 1:
        separator = _detect_separator(sample)
    if any(f'{separator} "' in line for line in lines):
        data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())

    def read_body(numeric_dtype: type[pl.DataType]) -> pl.DataFrame:
        numeric_positions = {
            position for position, column in layout.columns_by_position.items() if column in schema.numeric_columns
        }
        csv_schema = {
            str(position): numeric_dtype if position in numeric_positions else pl.String
            for position in range(len(layout.header))
        }
        return pl.read_csv(
            data,
            has_header=False,
            skip_lines=layout.body_offset,
            separator=separator,
            eol_char=line_ending.decode(),
            schema=csv_schema | {"\0surplus": pl.String},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )

    body = None
    if options.decimal != ",":
        with suppress(ComputeError):  # fast path for plain numbers
            body = read_body(pl.Float64)
    body = read_body(pl.String) if body is None else body
    title = re.search(r"(?m)^(\d{6}) ", "\n".join(lines[: layout.body_offset]))
    file_index = diagnostics.register_file(str(source.name), layout.header)
    return _build_table(
        body, layout, file_index, layout.body_offset + 1, title[1] if title else _infer_ticker_from_name(source)
    )


def _read_workbook(
    source: SourceFile, schema: ColumnSchema, options: ImportOptions, diagnostics: ImportDiagnostics
) -> list[RawTable]:
    check_workbook_size(source)
    workbook = fastexcel.read_excel(source.path.read_bytes())
    sheets = workbook.sheet_names
    if options.sheet and schema.content_label in ("bars", "a side table"):
        if options.sheet not in sheets:
            raise BadDataError(f"{source.name} has no sheet {options.sheet!r}. It has {', '.join(sheets)}")
        sheets = [options.sheet]
    layouts, errors = {}, []
    for sheet in sheets:
        try:
            layouts[sheet] = find_layout(f"{source.name}[{sheet}]", _read_leading_rows(workbook, sheet), schema, sheet)
        except NotATableError as error:
            errors.append(error)
    if not layouts:
        raise max(errors, key=lambda error: len(str(error)), default=NotATableError(f"{source.name} is empty"))
    if errors:
        diagnostics.add_note(f"Skipped: {format_examples(map(str, errors), separator='; ')}")
    tables = []
    for sheet, layout in layouts.items():
        body = workbook.load_sheet(
            sheet, header_row=None, skip_rows=layout.body_offset, schema_sample_rows=None
        ).to_polars()
        is_sheet_per_ticker = len(workbook.sheet_names) > 1 and (len(layouts) > 1 or options.sheet)
        ticker = (
            sheet.upper()
            if is_sheet_per_ticker and not re.fullmatch(r"Sheet ?\d*", sheet)
            else _infer_ticker_from_name(source)
        )
        file_index = diagnostics.register_file(f"{source.name}[{sheet}]", layout.header)
        tables.append(_build_table(body, layout, file_index, layout.body_offset + 1, ticker))
    return tables


def _read_leading_rows(workbook: fastexcel.ExcelReader, sheet: str) -> list[RowCells]:
    rows = workbook.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=_HEAD_ROWS, dtypes="string").to_polars()
    return [[cell or "" for cell in row] for row in rows.iter_rows()]
