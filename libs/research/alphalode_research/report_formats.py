"""Accepted report formats and sizes. The client checks them before an upload, and ingest before it opens a file."""

from pathlib import PurePath

REPORT_FORMATS = {".pdf": "pdf", ".html": "html", ".htm": "html", ".md": "text", ".markdown": "text", ".txt": "text"}
MAX_MEGABYTES = {"pdf": 200, "html": 25, "text": 25}  # A parsed HTML tree can take 30 times the file's size.


def get_report_format(name: str) -> str:
    return REPORT_FORMATS.get(PurePath(name).suffix.lower(), "")


def find_report_error(name: str, size: int) -> str:
    """Return why a file with this `name` and `size` in bytes is rejected, or "" if it is accepted."""
    if not (report_format := get_report_format(name)):
        return f"a report's name must end in one of {', '.join(REPORT_FORMATS)}"
    if size > MAX_MEGABYTES[report_format] * 1_000_000:
        return f"it is larger than {MAX_MEGABYTES[report_format]} MB; split it"
    return "" if size else "it is empty"
