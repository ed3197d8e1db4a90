"""Terminal output. Text from files and LLMs is printed literally, never as markup or control characters."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_line(text: str = "") -> None:
    print(_CONTROL_CHARACTERS.sub("\ufffd", text), flush=True)


def print_note(text: str) -> None:
    """Print `text` on standard error, so that it can accompany --json."""
    print(_CONTROL_CHARACTERS.sub("\ufffd", text), file=sys.stderr, flush=True)


def print_error(text: str) -> None:
    print_note(f"alphalode: {text}")


def print_result(result: Any, as_json: bool, print_text: Callable[[Any], None]) -> None:
    """Print `result` as JSON if `as_json`, else with `print_text`. A frame is first converted to a list of rows."""
    result = result.to_dicts() if hasattr(result, "to_dicts") else result
    if as_json:
        print(json.dumps(_replace_non_finite(result), default=str), flush=True)
    else:
        print_text(result)


def print_table(
    rows: Iterable[Mapping[str, Any]],
    columns: Mapping[str, str],
    labels: Mapping[str, str] | None = None,
    print_text: Callable[[str], None] = print_line,
) -> None:
    """Print `rows`.

    `columns` maps each key to its format spec, and `labels` to its header. Cells are never truncated.
    """
    from rich.cells import cell_len  # A Chinese character is two cells wide. rich's `Table` is slow on many rows.

    headers = [(labels or {}).get(key, key) for key in columns]
    cells = [headers, *([_format_cell(row.get(key), spec) for key, spec in columns.items()] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        padded = (
            (str.rjust if spec else str.ljust)(cell, width + len(cell) - cell_len(cell))
            for cell, width, spec in zip(line, widths, columns.values(), strict=True)
        )
        print_text("  ".join(padded).rstrip())


def _format_cell(value: Any, spec: str) -> str:
    if isinstance(value, list):
        return "; ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else " ".join(format(value, spec).split())


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinity in `value` with None, recursively, because JSON has neither."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
