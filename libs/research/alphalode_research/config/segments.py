"""A campaign's date segments: parsed from the campaign file, or derived from the data's date range."""

import re
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from alphalode_proto import v1 as pb
from alphalode_research.config.table import ConfigTable

SEGMENT_NAMES = ("train", "confirmation", "validation", "holdout")
_YEAR_FIRST_DATE = re.compile(r"(\d{4})(?:[-/.年](\d\d?)[-/.月](\d\d?)日?|(\d\d)(\d\d))(?:[ T]00:00(?::00)?)?")
_BOUNDARY_TOLERANCE = timedelta(days=10)  # A segment may begin or end on holidays just outside the data's date range.


def parse_day(value: object) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if not (match := _YEAR_FIRST_DATE.fullmatch(str(value).strip())):
        raise ValueError(f"write the date {value!r} with the year first, as 2011-01-31")
    try:
        return date(*(int(part) for part in match.groups() if part))
    except ValueError:
        raise ValueError(f"{value!r} is not a valid calendar date") from None


def _validate_date_range(date_range: tuple[date, date]) -> tuple[date, date]:
    if date_range[0] > date_range[1]:
        raise ValueError(f"the range begins on {date_range[0]}, after it ends on {date_range[1]}")
    return date_range


Day = Annotated[date, BeforeValidator(parse_day)]
DateRange = Annotated[tuple[Day, Day], AfterValidator(_validate_date_range)]


class SegmentsConfig(ConfigTable):
    """The `[segments]` table. Segments must be disjoint and in the order of SEGMENT_NAMES."""

    train: DateRange = Field(description="The in-sample period, on which candidates are scored.")
    confirmation: DateRange | None = Field(
        default=None, description="The period on which a candidate that passed in training is tested again."
    )
    validation: DateRange | None = Field(default=None, description="The out-of-sample period that `validate` scores.")
    holdout: DateRange | None = Field(
        default=None, description="The final out-of-sample period, which `holdout` scores once."
    )

    def list_ranges(self) -> list[tuple[str, tuple[date, date]]]:
        """Return the name and date range of each segment that is set."""
        return [(name, date_range) for name in SEGMENT_NAMES if (date_range := getattr(self, name))]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for (previous, (_, end)), (later, (start, _)) in pairwise(self.list_ranges()):
            if start <= end:
                raise ValueError(f"{later} begins on {start}, but must begin after {previous} ends on {end}")
        return self


def parse_period(period: pb.Period) -> tuple[date, date]:
    return date.fromisoformat(period.first), date.fromisoformat(period.last)


def create_period(first: date, last: date) -> pb.Period:
    return pb.Period(first=first.isoformat(), last=last.isoformat())


def resolve_segments(segments: SegmentsConfig, data_period: pb.Period) -> pb.Segments:
    """Return `segments` as a message. Raise `ValueError` if one lies outside `data_period`."""
    first, last = parse_period(data_period)
    for name, (start, end) in segments.list_ranges():
        if start < first - _BOUNDARY_TOLERANCE or end > last + _BOUNDARY_TOLERANCE or start > last or end < first:
            raise ValueError(f"segments.{name} ({start} to {end}) lies outside the data ({first} to {last})")
    return pb.Segments(**{name: create_period(*bounds) for name, bounds in segments.list_ranges()})


def split_period(data_period: pb.Period) -> SegmentsConfig:
    """Split `data_period`, in whole months, into warm-up, training, confirmation, validation and hold-out.

    Confirmation gets three years if the data has eight, because one year confirms few real effects.
    """
    first, last = parse_period(data_period)
    month_count = (last.year - first.year) * 12 + last.month - first.month + 1
    if month_count < 24:
        return SegmentsConfig(train=(first, last))
    tail_months = min(12, month_count // 10)
    later_lengths = (
        {
            "confirmation": max(month_count // 4, min(36, month_count * 3 // 8)),
            "validation": tail_months,
            "holdout": tail_months,
        }
        if month_count >= 48
        else {"holdout": month_count // 5}
    )

    def get_month_start(month: int) -> date:
        year, index = divmod(first.year * 12 + first.month - 1 + month, 12)
        return date(year, index + 1, 1)

    month = min(12, month_count // 12)
    date_ranges = {}
    for name, length in ({"train": month_count - month - sum(later_lengths.values())} | later_lengths).items():
        date_ranges[name] = (get_month_start(month), min(last, get_month_start(month + length) - timedelta(days=1)))
        month += length
    return SegmentsConfig(**date_ranges)
