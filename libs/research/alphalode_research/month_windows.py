"""Rolling windows in whole calendar months."""

from alphalode_proto import v1 as pb
from alphalode_research.config.segments import parse_period


def count_months(first: pb.Period, last: pb.Period) -> int:
    """Return the number of calendar months from the start of `first` to the end of `last`."""
    start, end = parse_period(first)[0], parse_period(last)[1]
    return (end.year - start.year) * 12 + end.month - start.month + 1


def list_window_starts(month_count: int, fit_months: int, test_months: int, step_months: int) -> range:
    """Return the first month of each window that fits completely in `month_count` months."""
    return range(0, month_count - fit_months - test_months + 1, step_months)
