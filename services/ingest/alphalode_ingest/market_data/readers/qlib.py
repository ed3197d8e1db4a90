"""Reads Qlib data directories: a calendar, constituent lists, and one file of floats for each ticker and field."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from alphalode_ingest.market_data import tickers
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.readers.column_schema import ColumnSchema
from alphalode_ingest.market_data.readers.source_files import SourceFile
from alphalode_ingest.market_data.readers.tables import RawTable


@dataclass(frozen=True)
class QlibDirectory:
    calendar: SourceFile
    universes: dict[str, SourceFile]
    features: dict[PurePosixPath, list[SourceFile]]  # by each ticker's directory


def split_directories(sources: Sequence[SourceFile]) -> tuple[list[QlibDirectory], list[SourceFile]]:
    """Return the Qlib directories among `sources`, and the files outside them."""
    directories = {
        source.name.parts[:-2]: QlibDirectory(source, {}, defaultdict(list))
        for source in sources
        if source.name.parts[-2:] == ("calendars", "day.txt")
    }
    other_sources = []
    for source in sources:
        parts = source.name.parts
        root = next((root for root in directories if parts[: len(root)] == root), None)
        if root is None:
            other_sources.append(source)
        elif parts[len(root)] == "instruments":
            directories[root].universes[source.name.stem.lower()] = source
        elif parts[len(root)] == "features" and parts[-1].endswith(".day.bin"):
            directories[root].features[source.name.parent].append(source)
    return list(directories.values()), other_sources


def get_universe_file(directory: QlibDirectory, name: str) -> SourceFile:
    if name.lower() not in directory.universes:
        raise BadDataError(
            f"{directory.calendar.name.parents[1]} has no universe {name!r}. "
            f"Pass --universe with one of: {', '.join(directory.universes)}"
        )
    return directory.universes[name.lower()]


def read_features(
    directory: QlibDirectory, ticker_keys: Collection[str] | None, schema: ColumnSchema, diagnostics: ImportDiagnostics
) -> list[RawTable]:
    """Return a table for each index and each ticker whose key is in `ticker_keys`, or all if that is None.

    A row's number is its line in the calendar.
    """
    lines = directory.calendar.path.read_bytes().decode("utf-8-sig", errors="replace").split()
    calendar = pl.Series("date", lines, pl.String).str.to_date("%Y-%m-%d", strict=False)
    if calendar.has_nulls():
        row = calendar.is_null().arg_true()[0] + 1
        raise BadDataError(f"{directory.calendar.name} row {row} is not a date written as YYYY-MM-DD")
    tables = []
    for ticker_directory, files in directory.features.items():
        # Qlib adds this prefix to names that Windows reserves, such as CON and PRN.
        ticker = ticker_directory.name.upper().removeprefix("_QLIB_")
        if (
            ticker_keys is not None
            and tickers.get_ticker_key(ticker) not in ticker_keys
            and not tickers.is_index(ticker)
        ):
            continue
        fields = [file.name.name.removesuffix(".day.bin") for file in files]
        source_by_column = {
            name: files[positions[0]]
            for name, positions in schema.match_headers(fields).items()
            if name in schema.numeric_columns
        }
        source_by_column.pop("adj_close", None)  # Qlib's own close is adjusted
        if missing_columns := [
            name for name in schema.required_columns if name != "date" and name not in source_by_column
        ]:
            diagnostics.add_warning(f"Skipped: {ticker_directory} has no {missing_columns[0]}.day.bin")
            continue
        feature_series = {name: _read_feature_file(source, len(calendar)) for name, source in source_by_column.items()}
        first_index = min(start for start, _ in feature_series.values())
        length = max(max(start + len(values) for start, values in feature_series.values()) - first_index, 0)
        columns = {
            "file": np.full(length, diagnostics.register_file(str(ticker_directory), fields), np.uint32),
            "row": np.arange(first_index + 1, first_index + length + 1, dtype=np.uint32),
        }
        for name, (start, values) in feature_series.items():
            columns[name] = np.full(length, np.nan, np.float32)
            columns[name][start - first_index : start - first_index + len(values)] = values
        cells = pl.DataFrame(columns, nan_to_null=True).hstack([calendar.slice(first_index, length)])
        unused_fields = tuple(
            field for field, file in zip(fields, files, strict=True) if file not in source_by_column.values()
        )
        tables.append(RawTable(cells, ticker, unused_fields))
    return tables


def _read_feature_file(source: SourceFile, day_count: int) -> tuple[int, np.ndarray]:
    """Return the calendar index of the first value in `source`, and its values."""
    floats = np.fromfile(source.path, "<f4")
    if not len(floats):
        return day_count, floats
    if source.path.stat().st_size % 4 or not 0 <= floats[0] <= day_count - len(floats) + 1:
        raise BadDataError(f"{source.name} is truncated or does not match calendars/day.txt. Download it again")
    return int(floats[0]), floats[1:]
