"""Converts timestamps in UTC to the exchange's local date."""

from collections.abc import Sequence

import polars as pl

_MONDAY, _FRIDAY, _SATURDAY, _SUNDAY = 1, 5, 6, 7
_UNIX_TIME_LENGTHS = (9, 10, 12, 13, 15, 16, 18, 19)
_MINUTE = pl.col("minute")
# Minutes of the day in UTC at which Asia and Oceania have midnight or open, so that their date is the next one.
_ASIA_PACIFIC_MINUTES = (15 * 60, 16 * 60, 17 * 60, 18 * 60 + 30, 22 * 60, 23 * 60)


class AmbiguousTimestampError(ValueError):
    """Timestamps in UTC whose date depends on the exchange's time zone."""


def convert_to_local_dates(
    cells: Sequence[pl.Series], dates: Sequence[pl.Series], timezone: str = "", *, reject_ambiguous: bool = False
) -> list[pl.Series]:
    """Return the local dates of `cells`. `dates` are `cells` without their time of day.

    Timestamps in UTC are converted to `timezone`. If it is empty, a time of day whose week runs from Sunday to Thursday
    moves forward one day, and one whose week runs from Tuesday to Saturday moves back one day.
    """
    weekdays = {weekday for column in dates for weekday in column.unique().drop_nulls().dt.weekday()}
    is_standard_week = _FRIDAY in weekdays and weekdays.isdisjoint((_SATURDAY, _SUNDAY))
    if all(column.dtype == pl.Date for column in cells) or (is_standard_week and not timezone):
        return list(dates)
    timestamps = [_parse_times(column, day) for column, day in zip(cells, dates, strict=True)]
    timed_rows = pl.concat(frame.drop("cell") for frame in timestamps).drop_nulls()
    if timed_rows.is_empty():
        return list(dates)
    if timezone:
        instant = pl.col("date").cast(pl.Datetime) + pl.duration(minutes=_MINUTE)
        local_date = instant.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone).dt.date()
        offset: pl.Expr = pl.when("is_utc").then((local_date - pl.col("date")).dt.total_days())
    else:
        is_asia_pacific = timed_rows.select((pl.col("is_utc") & _MINUTE.is_in(_ASIA_PACIFIC_MINUTES)).all()).item()
        if reject_ambiguous and is_asia_pacific and weekdays.isdisjoint((_FRIDAY, _SUNDAY)):
            raise AmbiguousTimestampError
        offset = _MINUTE.replace_strict(_infer_offsets(timed_rows), default=0, return_dtype=pl.Int64)
    converted = []
    for column, day, frame in zip(cells, dates, timestamps, strict=True):
        shifted_cells = frame.select("cell", offset=offset).filter(pl.col("offset") != 0).unique("cell")
        if shifted_cells.height:
            offsets = column.replace_strict(
                shifted_cells["cell"], shifted_cells["offset"], default=0, return_dtype=pl.Int64
            )
            day = (day.to_physical() + offsets).cast(pl.Date)
        converted.append(day)
    return converted


def _parse_times(cells: pl.Series, dates: pl.Series) -> pl.DataFrame:
    """Return, for each distinct value of `cells`, its date, its `minute` of the day if it has one, and `is_utc`."""
    distinct = pl.DataFrame({"cell": cells, "date": dates}).drop_nulls().unique()
    text = pl.col("cell").cast(pl.String).str.strip_chars()
    digits = text.str.extract(r"^(\d+)(?:\.\d*)?$")
    length = digits.str.len_chars().cast(pl.Int64)
    is_compact_date = (length == 12) & digits.str.contains("^(19|20)")
    is_unix_time = (length.is_in(_UNIX_TIME_LENGTHS) & ~is_compact_date).fill_null(False)
    seconds = digits.str.head(9 + length % 3).cast(pl.Int64, strict=False)
    time_parts = text.str.extract_groups(r"[T ](\d\d):(\d\d)(?:[:.\d]*\s*(?:Z|UTC|GMT|[-+]00:?00)?)$")
    text_minute = time_parts.struct[0].cast(pl.Int64) * 60 + time_parts.struct[1].cast(pl.Int64)
    return distinct.with_columns(
        minute=pl.when(is_unix_time).then(seconds % 86400 // 60).otherwise(text_minute),
        is_utc=is_unix_time | text.str.contains(r"(Z|UTC|GMT|[-+]00:?00)$"),
    )


def _infer_offsets(timestamps: pl.DataFrame) -> dict[int, int]:
    """Return the days to add for each minute of the day.

    Times within an hour are pooled, to allow for daylight saving.
    """
    weekdays_by_minute = timestamps.group_by("minute").agg(weekday=pl.col("date").dt.weekday().unique())
    observed = {minute: set(weekdays) for minute, weekdays in weekdays_by_minute.iter_rows()}
    offsets = {}
    for minute in observed:
        weekdays = set().union(*(observed.get(other_minute, ()) for other_minute in range(minute - 60, minute + 61)))
        if minute >= 12 * 60 and _SUNDAY in weekdays and _FRIDAY not in weekdays:
            offsets[minute] = 1
        # If all times are midnight, they are dates without a time.
        elif minute < 12 * 60 and observed.keys() != {0} and _SATURDAY in weekdays and _MONDAY not in weekdays:
            offsets[minute] = -1
    return offsets
