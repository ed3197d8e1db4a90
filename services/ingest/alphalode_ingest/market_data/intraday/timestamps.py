"""Detects files of intraday bars, and parses the time of day that date parsing discards."""

import polars as pl

from alphalode_ingest.market_data.readers.column_schema import EXTRA_PREFIX, ColumnSchema, normalize_header

SECOND = "\0second"  # since midnight; null in daily bars
UTC_OFFSET = "\0utc offset"  # in minutes; null if the timestamp has no time zone

_MIN_BARS_PER_DAY = 1.5  # A daily file may repeat its last day with the time of the download.
_TIME_HEADERS = ("minute", "bartime", "tradetime")  # besides the headers of a date
_CLOCK = r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?\s*(?P<meridiem>[AP]M)?"
_COMPACT = r"^(?P<day>(?:19|20)\d{6})[T ]?(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?:\d{3})?)?(?:\D|$)"
_UNIX_TIME = r"^(\d{9,10}?)(?:\d{3})*(?:\.\d*)?$"
_DAY_FRACTION = r"^(?:0|\d{5})(\.\d+)$"  # Excel's serial number
_ZONE = r"[:T].*\d\s*(?:(?:UTC|GMT)?(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?|(?P<utc>Z|UTC|GMT))$"
_SECONDS_PER_DAY = 86_400


def split_intraday_files(
    cells: pl.DataFrame, schema: ColumnSchema, time_header: str | None
) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
    """Return the `cells` of daily files, and those of intraday files with `SECOND` and `UTC_OFFSET`, if any.

    The time of day is in the date column or in a column of its own, which `time_header` may name.
    """
    for column in _list_time_columns(cells, schema, time_header):
        times = _parse_times(cells[column].unique().drop_nulls(), is_date_column=column == "date")
        if times[SECOND].drop_nulls().n_unique() < 2:
            continue
        timed_cells = cells.join(times.rename({"cell": column}), on=column, how="left", maintain_order="left")
        day = "\0day" if column == "date" else "date"
        bar_counts = timed_cells.drop_nulls(SECOND).group_by("file", "ticker", day).agg(pl.col(SECOND).n_unique())
        files = bar_counts.group_by("file").agg(pl.col(SECOND).mean()).filter(pl.col(SECOND) >= _MIN_BARS_PER_DAY)
        if files.is_empty():
            continue
        is_intraday = pl.col("file").is_in(files["file"].implode())
        intraday_cells = timed_cells.filter(is_intraday).with_columns(pl.col(SECOND).fill_null(0))
        if column != "date":
            # The date of a timestamp in another time zone may differ from the date column.
            if times[UTC_OFFSET].count() and times["\0day"].count():
                intraday_cells = intraday_cells.with_columns(date=column)
            intraday_cells = intraday_cells.drop(column)
        daily_cells = cells.filter(~is_intraday)
        return daily_cells if daily_cells.height else None, intraday_cells.drop("\0day")
    return cells, None


def _list_time_columns(cells: pl.DataFrame, schema: ColumnSchema, time_header: str | None) -> list[str]:
    def is_time_header(header: str) -> bool:
        if time_header is not None:
            return normalize_header(header) == normalize_header(time_header)
        return normalize_header(header) in _TIME_HEADERS or (schema.find_column(header) or ("",))[0] == "date"

    extra_columns = [
        name
        for name in cells.columns
        if name.startswith(EXTRA_PREFIX) and is_time_header(name.removeprefix(EXTRA_PREFIX))
    ]
    return [name for name in ("date", *extra_columns) if cells.schema[name] != pl.Date]


def _parse_times(distinct_cells: pl.Series, *, is_date_column: bool) -> pl.DataFrame:
    """Return each of `distinct_cells` as `cell`, with its `SECOND`, its `UTC_OFFSET` and a key of its day."""
    frame = distinct_cells.to_frame("cell")
    text = pl.col("cell").cast(pl.String).str.strip_chars(" \t'\"=").str.to_uppercase().str.replace(r"^(\d+)\.0$", "$1")
    frame = frame.with_columns(text=text).with_columns(
        clock=pl.col("text").str.extract_groups(_CLOCK),
        compact=pl.col("text").str.extract_groups(_COMPACT),
        zone=pl.col("text").str.extract_groups(_ZONE),
    )
    text, clock, compact, zone = pl.col("text"), pl.col("clock").struct, pl.col("compact").struct, pl.col("zone").struct
    hour = clock["hour"].cast(pl.Int64)
    hour = pl.when(clock["meridiem"].is_null()).then(hour).otherwise(hour % 12 + 12 * (clock["meridiem"] == "PM"))
    unix_time = pl.when(compact["day"].is_null()).then(text.str.extract(_UNIX_TIME).cast(pl.Int64))
    bare_time = _parse_bare_time(frame["text"]) if not is_date_column else pl.lit(None, pl.Int64)
    offset = zone["hours"].cast(pl.Int64) * 60 + zone["minutes"].cast(pl.Int64).fill_null(0)
    return frame.select(
        "cell",
        pl.coalesce(
            _convert_to_seconds(hour, clock["minute"], clock["second"]),
            _convert_to_seconds(compact["hour"], compact["minute"], compact["second"]),
            (text.str.extract(_DAY_FRACTION).cast(pl.Float64) * _SECONDS_PER_DAY).round().cast(pl.Int64),
            bare_time,
            unix_time % _SECONDS_PER_DAY,
        ).alias(SECOND),
        pl.when(zone["utc"].is_not_null() | (unix_time.is_not_null() & bare_time.is_null()))
        .then(0)
        .otherwise(pl.when(zone["sign"] == "-").then(-offset).otherwise(offset))
        .alias(UTC_OFFSET),
        pl.coalesce(
            compact["day"],
            (unix_time // _SECONDS_PER_DAY).cast(pl.String),
            text.str.extract(r"^(\d{5})(?:\.\d*)?$"),
            text.str.extract(r"^(.+?)[T\s,]+\d{1,2}:\d\d"),
        ).alias("\0day"),
    )


def _parse_bare_time(texts: pl.Series) -> pl.Expr:
    """Return the seconds since midnight of `texts` such as 935, 093500 or 93500000, by their maximum."""
    numbers = texts.cast(pl.Int64, strict=False)
    maximum = numbers.to_frame("number").select(pl.col("number").max()).item() or 0
    if maximum > 240_000_000:
        return pl.lit(None, pl.Int64)
    hhmmss = pl.lit(numbers * 100 if maximum <= 2400 else numbers if maximum <= 240_000 else numbers // 1000)
    return _convert_to_seconds(hhmmss // 10_000, hhmmss // 100 % 100, hhmmss % 100)


def _convert_to_seconds(hour: pl.Expr, minute: pl.Expr, second: pl.Expr) -> pl.Expr:
    return hour.cast(pl.Int64) * 3600 + minute.cast(pl.Int64) * 60 + second.cast(pl.Int64).fill_null(0)
