"""Detects a table's header rows, and which columns belong to which ticker."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from alphalode_ingest.market_data.import_diagnostics import BadDataError, NotATableError, quote_cell
from alphalode_ingest.market_data.readers.column_schema import ColumnSchema

RowCells = Sequence[str]


@dataclass(frozen=True)
class TableLayout:
    header: RowCells
    body_offset: int  # the number of rows before the data
    # Column positions by ticker. A long table has one block, under None.
    blocks: Mapping[str | None, Mapping[str, int]]

    @property
    def columns_by_position(self) -> dict[int, str]:
        return {position: column for block in self.blocks.values() for column, position in block.items()}


def find_layout(name: str, leading_rows: Sequence[RowCells], schema: ColumnSchema, title: str) -> TableLayout:
    """Return the layout under the first of `leading_rows` that is a header.

    `title` is the name of the file or sheet.
    """
    best_candidate: tuple[RowCells, list[str]] = (), list(schema.required_columns)
    rows = list(enumerate(leading_rows))
    if len(schema.required_columns) == 1:  # A title line could match a header with only one required column.
        rows.sort(key=lambda row: -len(schema.match_headers(row[1])))
    for index, cells in rows:
        matches = schema.match_headers(cells)
        if layout := _detect_two_row_header(leading_rows, index, matches, schema):
            return layout
        missing_columns = [column for column in schema.required_columns if column not in matches]
        if not missing_columns:
            for column, positions in matches.items():
                if len(positions) > 1:
                    raise BadDataError(f"{name} row {index + 1} has two columns for {column}. Remove or rename one")
            return TableLayout(
                cells, index + 1, {None: {column: positions[0] for column, positions in matches.items()}}
            )
        if "date" in matches and (blocks := _detect_combined_headers(cells, matches["date"][0], schema)):
            return TableLayout(cells, index + 1, blocks)
        if any(cells) and (len(missing_columns) < len(best_candidate[1]) or not best_candidate[0]):
            best_candidate = cells, missing_columns
    if layout := _detect_single_field_table(leading_rows, title, schema):
        return layout
    raise NotATableError(_describe_missing_header(name, *best_candidate, schema))


def _describe_missing_header(name: str, cells: RowCells, missing_columns: Sequence[str], schema: ColumnSchema) -> str:
    """Return the error message for a table without a valid header. `cells` is the row that matched best."""
    if not cells:
        return f"{name} is empty"
    words, quoted_cells = " ".join(cells).split(), ", ".join(map(quote_cell, cells[:20]))
    is_data = (
        len(words) > 1
        and len(missing_columns) == len(schema.required_columns)
        and sum(map(_has_digit, words)) > len(words) / 2
    )
    causes = []
    if (
        len(cells) == 1
        and len(words) > 1
        and (is_data or schema.match_headers(words).keys() >= set(schema.required_columns))
    ):
        causes.append(f"spaces separate its cells, as in {quoted_cells}. Separate them with commas, tabs or semicolons")
    if is_data:
        causes.append(
            f"it has no header above {quoted_cells}. Add a row that names {', '.join(schema.required_columns)}"
        )
    cause = ". Also, ".join(causes) or (
        f"no column is named {' or '.join(missing_columns)} among {quoted_cells}. Add a header row, or name the "
        f"column with --column {missing_columns[0]}=HEADER"
    )
    return f"{name} does not contain {schema.content_label}: {cause}"


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _build_ticker_blocks(
    labels: Sequence[tuple[str, str]], date_position: int, schema: ColumnSchema
) -> dict[str | None, Mapping[str, int]] | None:
    """Return the column positions of each ticker, or None if any is incomplete.

    `labels` has each position's ticker and header.
    """
    positions_by_ticker = defaultdict(list)
    for position, (ticker, _) in enumerate(labels):
        if ticker and position != date_position:
            positions_by_ticker[ticker].append(position)
    blocks: dict[str | None, Mapping[str, int]] = {}
    for ticker, positions in positions_by_ticker.items():
        matches = schema.match_headers([labels[position][1] for position in positions])
        block = {column: positions[indices[0]] for column, indices in matches.items() if column != "ticker"} | {
            "date": date_position
        }
        if len(block) == 1:  # a column of comments
            continue
        if not block.keys() >= set(schema.required_columns) or any(len(indices) > 1 for indices in matches.values()):
            return None
        blocks[ticker] = block
    return blocks or None


def _detect_two_row_header(
    leading_rows: Sequence[RowCells], index: int, matches: Mapping[str, list[int]], schema: ColumnSchema
) -> TableLayout | None:
    """Return the layout under a row of fields and a row of tickers, in either order, or None."""
    if "close" not in matches or "ticker" in matches:
        return None
    for ticker_row_index in (index + 1, index - 1):
        if not 0 <= ticker_row_index < len(leading_rows) or not any(leading_rows[ticker_row_index]):
            continue
        # The corner cell above the dates is labeled Ticker, or is the first cell.
        corner_position = schema.match_headers(leading_rows[ticker_row_index]).get("ticker", [None])[0]
        is_repeated = len(matches["close"]) > 1
        date_position = next(
            (position for position in matches.get("date", []) if leading_rows[index][position].strip()), None
        )
        if is_repeated or (corner_position is not None and (date_position is None or ticker_row_index > index)):
            key_position = (corner_position or 0) if date_position is None else date_position
            is_data = corner_position is None and _has_digit(
                "".join(leading_rows[ticker_row_index][key_position : key_position + 1])
            )
            labels = _fill_merged_labels(leading_rows[ticker_row_index], leading_rows[index], key_position)
            if not is_data and (blocks := _build_ticker_blocks(labels, key_position, schema)):
                return TableLayout([header for _, header in labels], max(index, ticker_row_index) + 1, blocks)
    return None


def _detect_single_field_table(
    leading_rows: Sequence[RowCells], title: str, schema: ColumnSchema
) -> TableLayout | None:
    """Return the layout of a table named for a field, such as close.csv, with a row a day and a column a ticker, or
    None.
    """
    column, _ = schema.find_column(title) or ("", 0)
    if column not in schema.numeric_columns or "volume" not in schema.required_columns:
        return None
    for index, cells in enumerate(leading_rows):
        date_positions = [position for position, cell in enumerate(cells) if "date" in schema.match_headers([cell])]
        ticker_positions = [
            position for position, cell in enumerate(cells) if cell.strip() and position not in date_positions
        ]
        if date_positions and ticker_positions:
            return TableLayout(
                cells,
                index + 1,
                {cells[position]: {"date": date_positions[0], column: position} for position in ticker_positions},
            )
    return None


def _fill_merged_labels(tickers: RowCells, headers: RowCells, date_position: int) -> list[tuple[str, str]]:
    """Return each position's ticker and header. Of merged cells, only the first holds the text."""
    labels = [("", "")]
    for position, cells in enumerate(zip_longest(tickers, headers, fillvalue="")):
        ticker, header = (cell.strip() for cell in cells)
        is_blank = position == date_position or not (ticker or header)
        labels.append(("", "") if is_blank else (ticker or labels[-1][0], header or labels[-1][1]))
    return labels[1:]


def _detect_combined_headers(
    cells: RowCells, date_position: int, schema: ColumnSchema
) -> dict[str | None, Mapping[str, int]] | None:
    """Return the ticker blocks of headers that hold both ticker and field: AAPL.Close, close_AAPL, ('Close',
    'AAPL').
    """

    def split_header(cell: str) -> tuple[str, str]:
        cell = cell[:80]
        splits = [
            (cell[: delimiter.start()], cell[delimiter.end() :]) for delimiter in re.finditer(r"', '|[ _.:|/-]", cell)
        ]
        pairs = [pair for split in splits for pair in (split, split[::-1]) if schema.find_column(pair[1])]
        ticker, header = max(pairs, key=lambda pair: len(pair[1].strip("()' ")), default=("", ""))
        return ticker.strip("()' "), header.strip("()' ")

    return _build_ticker_blocks([split_header(cell) for cell in cells], date_position, schema)
