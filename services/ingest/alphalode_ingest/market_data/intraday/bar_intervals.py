"""Derives the start and end of each intraday bar, in the exchange's local time, from its timestamp."""

from datetime import time, timedelta

import polars as pl

from alphalode_ingest.market_data.calendars import TradingHours
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.intraday.timestamps import SECOND, UTC_OFFSET
from alphalode_proto.v1.data_pb2 import ImportOptions

LOCAL_TIME, START, END = "\0local time", "\0start", "\0end"

_MIN_EVIDENCE_RATIO = 4
_MIN_SPACINGS_PER_FILE = 20
_LOCAL_TIME = pl.col(LOCAL_TIME)


def localize_timestamps(rows: pl.DataFrame, timezone: str, options: ImportOptions) -> pl.DataFrame:
    """Add `LOCAL_TIME` in `timezone`, which is empty if unknown.

    `date` becomes a timestamp that orders the bars even where daylight saving repeats an hour.
    """
    timestamp = pl.col("date").cast(pl.Datetime("us")) + pl.duration(seconds=pl.col(SECOND))
    instant = (timestamp - pl.duration(minutes=pl.col(UTC_OFFSET))).dt.replace_time_zone("UTC")
    if options.source_timezone:
        unmarked = timestamp.dt.replace_time_zone(options.source_timezone, ambiguous="earliest", non_existent="null")
        instant = pl.coalesce(instant, unmarked.dt.convert_time_zone("UTC"))
    # Any other offset is taken as the exchange's own.
    if not timezone and (options.source_timezone or rows[UTC_OFFSET].drop_nulls().unique().to_list() == [0]):
        raise BadDataError(
            f"The intraday timestamps are in {options.source_timezone or 'UTC'}, and the exchange's time zone is "
            "unknown. Pass --calendar with its code, or --timezone, such as Asia/Tokyo or UTC"
        )
    local_time = instant.dt.convert_time_zone(timezone).dt.replace_time_zone(None) if timezone else None
    return rows.with_columns(
        pl.coalesce(local_time, timestamp).cast(pl.Datetime("us")).alias(LOCAL_TIME),
        date=pl.coalesce(instant.dt.replace_time_zone(None), timestamp),
    ).drop(SECOND, UTC_OFFSET)


def add_bar_intervals(
    rows: pl.DataFrame, hours: TradingHours | None, options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Add `START` and `END` to `rows`, which are unique and sorted by `id` and timestamp."""
    length = _infer_bar_length(rows, diagnostics)
    side = options.bar_timestamp or _infer_timestamp_side(rows, length, hours)
    stamp_note = f", stamped at their {side}," if side else ""
    diagnostics.add_note(f"Bars of {_format_minutes(length)}{stamp_note} were aggregated to daily bars")
    if not side:  # It changes neither a bar's day nor its position in the session.
        side = "end" if not rows.select((_LOCAL_TIME.dt.time() == time()).any()).item() else "start"
    start = _LOCAL_TIME if side == "start" else _LOCAL_TIME - length
    return rows.with_columns(start.alias(START), (start + length).alias(END))


def _format_minutes(length: timedelta) -> str:
    return f"{length / timedelta(minutes=1):g} min"


def _infer_bar_length(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> timedelta:
    """Return the most frequent spacing of the timestamps. Raise `BadDataError` if a file has another."""
    spacing = pl.col("spacing")
    spacings = rows.select("file", spacing=pl.when(pl.col("id") == pl.col("id").shift()).then(pl.col("date").diff()))
    spacings = spacings.filter(spacing < timedelta(hours=12))
    if spacings.is_empty():
        raise BadDataError("The intraday timestamps are over 12 hours apart. Keep one row for each ticker and day")
    length: timedelta = spacings.select(spacing.mode().min()).item()
    counts = spacings.group_by("file", "spacing").len().sort("file")
    # The bars of an illiquid ticker are spaced irregularly, so they have no dominant spacing.
    is_dominant = (pl.col("len") >= _MIN_SPACINGS_PER_FILE) & (pl.col("len") > 0.6 * pl.col("len").sum().over("file"))
    for file, file_length, _ in counts.filter(is_dominant, spacing != length).iter_rows():
        raise BadDataError(
            f"{diagnostics.get_file_name(file)} has bars of {_format_minutes(file_length)}, and other files of "
            f"{_format_minutes(length)}. Realized volatility depends on the bar length, so import one length"
        )
    return length


def _infer_timestamp_side(rows: pl.DataFrame, length: timedelta, hours: TradingHours | None) -> str:
    """Return "start" or "end", or "" if the result does not depend on it."""
    times_of_day = rows[LOCAL_TIME].unique().dt.time()
    trades_at_midnight = times_of_day.min() == time() and times_of_day.max() >= time(20)  # type: ignore[operator]
    if hours is None and not trades_at_midnight:
        return ""
    side = _infer_side_from_sessions(rows, length, hours.sessions) if hours else ""
    if not side and trades_at_midnight:
        # Whole days begin at midnight if stamped at the start, and end at midnight if stamped at the end.
        first, last = rows.select(_LOCAL_TIME.min().dt.time(), last=_LOCAL_TIME.max().dt.time()).row(0)
        side = _choose_side(first == time(), last == time())
    if not side:
        raise BadDataError(
            f"The timestamps, from {times_of_day.min()!s} to {times_of_day.max()!s}, could mark the start or end of "
            "a bar. Pass --bar-timestamp start or --bar-timestamp end. If they are not in the exchange's local time, "
            "pass --source-timezone, and for another exchange pass --calendar with its code, or --calendar none"
        )
    return side


def _infer_side_from_sessions(rows: pl.DataFrame, length: timedelta, sessions: pl.DataFrame) -> str:
    totals = rows.group_by(LOCAL_TIME).agg(pl.col("volume").sum(), pl.len())

    def sum_at(times: pl.Series, column: str) -> float:
        return float(totals.filter(_LOCAL_TIME.is_in(times.implode()))[column].sum())

    # A lunch break comes first, because an auction may have a bar of its own at the open or the close.
    for opening, closing in (("break_end", "break_start"), ("open", "close")):
        if side := _choose_side(sum_at(sessions[opening], "len"), sum_at(sessions[closing], "len")):
            return side
    # With extended hours, the volume jumps in the first bar of the regular session.
    before, at_open, after = (sum_at(sessions["open"] + count * length, "volume") for count in (-1, 0, 1))
    return _choose_side(at_open / before, after / at_open) if before and at_open else ""


def _choose_side(start_evidence: float, end_evidence: float) -> str:
    if start_evidence > _MIN_EVIDENCE_RATIO * end_evidence:
        return "start"
    return "end" if end_evidence > _MIN_EVIDENCE_RATIO * start_evidence else ""
