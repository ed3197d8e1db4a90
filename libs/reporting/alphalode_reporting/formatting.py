"""Formats numbers, dates and names for the report. The functions are also the templates' filters."""

import math
from datetime import UTC, datetime
from typing import Protocol

from alphalode_proto import v1 as pb

RULE_BASED_AUTHOR = "rules"  # The logged author of candidates from the rule-based search.


class IntervalEstimate(Protocol):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


def format_number(value: float | None, spec: str = ",") -> str:
    if value is None or not math.isfinite(value):
        return "n/a"
    return format(value, spec).replace("-", "−")


def format_amount(value: float) -> str:
    for size, name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if value >= size:
            return f"{value / size:,.4g} {name}"
    return f"{value:,.0f}"


def format_interval(estimate: IntervalEstimate, spec: str) -> str:
    has_bounds = math.isfinite(estimate.low) and math.isfinite(estimate.high)
    return (
        f"{format_number(estimate.low, spec)} to {format_number(estimate.high, spec)}"
        if has_bounds
        else "too few days for an interval"
    )


def compare_to_zero(estimate: IntervalEstimate) -> str:
    """Return "above" or "below" if the whole interval of `estimate` is on that side of zero, else "unclear"."""
    return "above" if estimate.low > 0 else "below" if estimate.high < 0 else "unclear"


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def format_period(period: pb.Period) -> str:
    return f"{period.first} to {period.last}"


def format_timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{0 if seconds >= 10 else 1}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def format_author(name: str) -> str:
    return (
        "rule-based search"
        if name == RULE_BASED_AUTHOR
        else f"the LLM {name}"
        if name
        else "no author: no draft was returned"
    )


def format_baseline(comparison: pb.Comparison) -> str:
    return "Alpha158" if comparison.baseline_name == "alpha158" else "your references"
