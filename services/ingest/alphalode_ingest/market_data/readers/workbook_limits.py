"""Size limits for workbooks, checked before the reader allocates a dense grid for each sheet."""

import re
import zipfile

from alphalode_ingest.market_data.import_diagnostics import BadDataError
from alphalode_ingest.market_data.readers.source_files import SourceFile, compute_max_unpacked_bytes

MAX_EMPTY_CELLS = 30_000_000  # the reader takes 32 bytes for each, and aborts the process if it cannot

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)?r=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>""")


def check_workbook_size(source: SourceFile) -> None:
    if not zipfile.is_zipfile(source.path):
        return
    with zipfile.ZipFile(source.path) as archive:
        if sum(part.file_size for part in archive.infolist()) > compute_max_unpacked_bytes(source.path.stat().st_size):
            raise BadDataError(f"{source.name} exceeds the maximum compression ratio of a workbook. Save it as CSV")
        for name in archive.namelist():
            if name.endswith(".xml") and "worksheets/" in name:
                _check_sheet_extent(archive.read(name), f"{source.name} ({name.rpartition('/')[2]})")


def _check_sheet_extent(xml: bytes, name: str) -> None:
    last_row_by_column: dict[bytes, bytes] = {}
    cell_count = 0
    for cell in _FILLED_CELL.finditer(xml):  # rows ascend
        last_row_by_column[cell[1]] = cell[2]
        cell_count += 1
    if not cell_count:
        return
    cells = [(letters.decode(), int(row)) for letters, row in last_row_by_column.items()]
    rightmost, lowest = max(cells, key=lambda cell: (len(cell[0]), cell[0])), max(cells, key=lambda cell: cell[1])
    column_count = sum(26**power * (ord(letter) - 64) for power, letter in enumerate(reversed(rightmost[0])))
    if column_count * lowest[1] - cell_count > MAX_EMPTY_CELLS:
        outermost = " and ".join(dict.fromkeys(f"{letters}{row}" for letters, row in (rightmost, lowest)))
        raise BadDataError(
            f"{name} has {cell_count:,} filled cells, but extends to {outermost}. Clear the stray cells, or save the "
            "table as CSV"
        )
