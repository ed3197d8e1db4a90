"""The notes, warnings and errors of an import, and their locations in the user's files.

Frames carry `file`, the index that `ImportDiagnostics.register_file` returned, and `row`, the row number as a
spreadsheet shows it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl

from alphalode_proto.v1.data_pb2 import ImportReport

Row = Mapping[str, Any]

_MAX_EXAMPLES = 5


class BadDataError(ValueError):
    """Input that cannot be imported. The message names the location and the fix."""


class NotATableError(BadDataError):
    """A file or sheet that lacks the required columns. It is skipped if it was discovered among others."""


def format_examples(items: Iterable[str], total: int | None = None, separator: str = ", ") -> str:
    """Join the first `_MAX_EXAMPLES` of `items`, and append the count of the rest of `total`."""
    items = list(items)
    omitted_count = (len(items) if total is None else total) - min(len(items), _MAX_EXAMPLES)
    return separator.join(items[:_MAX_EXAMPLES]) + (f" and {omitted_count:,} more" if omitted_count else "")


def quote_cell(cell: object) -> str:
    return repr(str(cell)[:40])


class ImportDiagnostics:
    """Collects the `ImportReport` of one import."""

    def __init__(self) -> None:
        self.report = ImportReport()
        self.headers: set[str] = set()  # of all files
        self.volume_units: dict[int, float] = {}  # shares per unit, by file, where its header names the unit
        self._file_names: list[str] = []

    def register_file(self, name: str, headers: Iterable[str] = ()) -> int:
        self.headers.update(headers)
        self._file_names.append(name)
        return len(self._file_names) - 1

    def get_file_name(self, file: int) -> str:
        return self._file_names[file]

    def format_location(self, row: Row, suffix: str = "") -> str:
        row_number = row[f"row{suffix}"]
        return self.get_file_name(row[f"file{suffix}"]) + (f" row {row_number}" if row_number else "")

    def format_locations(self, rows: pl.DataFrame, describe_row: Callable[[Row], str]) -> str:
        examples = (
            f"{self.format_location(row)} ({describe_row(row)})"
            for row in rows.head(_MAX_EXAMPLES).iter_rows(named=True)
        )
        return format_examples(examples, rows.height, "; ")

    def add_note(self, text: str) -> None:
        self.report.notes.append(text)

    def add_warning(self, text: str) -> None:
        self.report.warnings.append(text)

    def warn_about_rows(self, rows: pl.DataFrame, message: str, describe_row: Callable[[Row], str]) -> None:
        if rows.height:
            self.add_warning(f"{message}: {self.format_locations(rows, describe_row)}")

    @contextmanager
    def use_separate_report(self, subject: str) -> Iterator[None]:
        """Within the block, report dropped rows in a note about `subject`, and count no rows.

        For rows that are not bars.
        """
        main_report, self.report = self.report, ImportReport()
        yield
        separate_report, self.report = self.report, main_report
        main_report.MergeFrom(ImportReport(notes=separate_report.notes, warnings=separate_report.warnings))
        for entry in separate_report.dropped:
            self.add_note(f"Dropped from {subject}, {entry.reason}: {entry.rows:,}, from {entry.example}")

    def drop_rows(self, rows: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        """Return `rows` without those that satisfy `condition`, and count those under `reason`."""
        mask = rows.select(condition.fill_null(False)).to_series()
        if not mask.any():
            return rows
        first_row = rows.row(mask.arg_max() or 0, named=True)
        entry = next((entry for entry in self.report.dropped if entry.reason == reason), None)
        entry = entry or self.report.dropped.add(reason=reason, example=self.format_location(first_row))
        entry.rows += int(mask.sum())
        return rows.filter(~mask)
