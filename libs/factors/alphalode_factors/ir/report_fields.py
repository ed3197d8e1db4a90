"""The operators on statement fields: the value n reports ago, and the trailing twelve months.

A daily column hides restated periods and reports that share a day, so these read the reports themselves. Each call
compiles to a field such as `eps__ttm__lag4`, which the panel computes on demand.
"""

import re
from numbers import Integral
from typing import NamedTuple, Self

from alphalode_factors.ir.context import COMPILE_CONTEXT
from alphalode_factors.ir.graph import Node, create_field
from alphalode_factors.ir.limits import create_leak_error, create_unsupported_error

MAX_REPORT_LAG = 60
REPORT_SEPARATOR = "__"  # reserved: no attached column contains it


class ReportField(NamedTuple):
    source: str
    is_trailing: bool = False
    lag: int = 0

    @classmethod
    def from_name(cls, name: str) -> Self:
        match = re.fullmatch(r"(.+?)(__ttm)?(?:__lag([1-9][0-9]?))?", name)
        return cls(match[1], bool(match[2]), int(match[3] or 0)) if match else cls(name)

    @property
    def name(self) -> str:
        return self.source + "__ttm" * self.is_trailing + (f"__lag{self.lag}" if self.lag else "")


def find_report_field(name: str, source: Node | None = None) -> Node | None:
    """Return the graph of `name` if it is a report field of one of the context's statement fields, else None.

    `source` is the graph of that statement field, where a factor may have changed it.
    """
    field = ReportField.from_name(name)
    if field.source not in COMPILE_CONTEXT.get().statements:
        return None
    source = source or create_field(field.source)
    return build_report_lag(build_ttm(source) if field.is_trailing else source, field.lag)


def _parse_report_field(x: object, function: str) -> ReportField:
    statements = COMPILE_CONTEXT.get().statements
    field = ReportField.from_name(str(x.params[0])) if isinstance(x, Node) and x.op == "field" else None
    if field is None or field.source not in statements:
        advice = f"apply it directly to {', '.join(statements)}" if statements else "this data has none"
        raise create_unsupported_error(f"{function} takes a statement field; {advice}")
    return field


def build_report_lag(x: object, reports: object) -> Node:
    field = _parse_report_field(x, "a report lag")
    if isinstance(reports, bool) or not isinstance(reports, Integral):
        raise create_unsupported_error("the number of reports must be a constant whole number; write one, such as 4")
    if int(reports) < 0:
        raise create_leak_error(f"a lag of {reports} reports takes a later report; use a positive number")
    if (lag := field.lag + int(reports)) > MAX_REPORT_LAG:
        raise create_unsupported_error(f"the lag is {lag} reports and the limit is {MAX_REPORT_LAG}; shorten it")
    return create_field(field._replace(lag=lag).name)


def build_ttm(x: object) -> Node:
    field = _parse_report_field(x, "a trailing twelve-month sum")
    if field.is_trailing or not COMPILE_CONTEXT.get().statements[field.source]:
        raise create_unsupported_error(
            f"{field.name} is not a year-to-date or per-period figure, so it has no trailing twelve-month sum; use it "
            "as it is, or attach it with --year-to-date or --per-period"
        )
    return create_field(field._replace(is_trailing=True).name)
