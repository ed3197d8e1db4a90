"""Detects a report's publication date.

Too early a date would let the report pass a campaign's date limit, so ambiguity is resolved toward the later date.
"""

import calendar
import re
from collections.abc import Iterable
from datetime import date

_DATELINE_SEARCH_CHARACTERS = 3000  # at the start of the first page
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"  # but not "Markets 2020"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_LABEL = (
    r"(?:(?:this|current|latest|last|report|publication|date|published|posted|updated|revised|version|draft|on)[ _]?)*"
    r"(?:(?:报告|发布|发表|更新)(?:日期|时间|于)|日期|时间)?"
)
_DATE_PATTERNS = (
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}(?:[t ]\d\d:\d\d.*)?",
    rf"{_YEAR} ?年 ?(?P<month>\d\d?) ?月(?: ?{_DAY} ?日)?(?: ?\d\d:\d\d.*)?",
    rf"{_MONTH_NAME} (?:{_DAY},? )?{_YEAR}",
    rf"{_DAY} {_MONTH_NAME},? {_YEAR}",
)
# A date within a sentence is more often the end of a sample than the day of publication.
_DATELINES = [re.compile(rf"[\W_]*{_LABEL}[:*_\"' ]*{spelling}[\W_]*") for spelling in _DATE_PATTERNS]
_METADATA_DATE = re.compile(rf"(?:D:)?{_YEAR}[-/]?(?P<month>\d\d)[-/]?(?P<day>\d\d)")


def find_publication_date(first_page: str, metadata_dates: Iterable[str]) -> date | None:
    """Return the latest date on a line of its own at the start of `first_page`, else the latest in `metadata_dates`."""
    lines = [line for line in first_page[:_DATELINE_SEARCH_CHARACTERS].lower().splitlines() if len(line) < 80]
    dateline_date = _find_latest_date(dateline.fullmatch(line) for line in lines for dateline in _DATELINES)
    return dateline_date or _find_latest_date(map(_METADATA_DATE.match, metadata_dates))


def _find_latest_date(matches: Iterable[re.Match[str] | None]) -> date | None:
    return max((day for match in matches if match and (day := _parse_date(match))), default=None)


def _parse_date(match: re.Match[str]) -> date | None:
    year, month = int(match["year"]), match["month"]
    month_number = int(month) if month.isdecimal() else _MONTHS.index(month) + 1
    try:
        return date(year, month_number, int(match["day"] or calendar.monthrange(year, month_number)[1]))
    except ValueError:
        return None
