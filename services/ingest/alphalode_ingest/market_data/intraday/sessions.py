"""Assigns intraday bars to trading sessions, and drops extended hours and truncated sessions."""

from datetime import timedelta

import polars as pl

from alphalode_ingest.market_data.calendars import TradingHours
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.intraday.bar_intervals import END, LOCAL_TIME, START

SESSION_OPEN, SESSION_CLOSE = "\0session open", "\0session close"

_AUCTION_WINDOW = timedelta(minutes=15)
_MAX_EXTENDED_HOURS = timedelta(hours=12)  # from the session; a more distant bar is on a non-trading day
_MAX_UNCOVERED_TIME = timedelta(minutes=25)  # at either end of a typical session
_MIN_SESSION_VOLUME_SHARE = 0.75
_MIN_EXTENDED_DAY_SHARE = 0.2
_START, _END, _OPEN, _CLOSE = (pl.col(name) for name in (START, END, SESSION_OPEN, SESSION_CLOSE))
_MIDPOINT = _START + (_END - _START) / 2


def assign_sessions(rows: pl.DataFrame, hours: TradingHours | None, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Return the `rows` of complete regular sessions, with the session's `date`, `SESSION_OPEN` and `SESSION_CLOSE`.

    `START` and `END` are clipped to the session, so an auction's bar has no length.
    """
    rows = _assign_exchange_sessions(rows, hours, diagnostics) if hours else _assign_observed_sessions(rows)
    rows = _drop_truncated_sessions(rows, diagnostics, has_trading_hours=hours is not None)
    return rows.with_columns(pl.col(START, END).clip(_OPEN, _CLOSE))


def _assign_observed_sessions(rows: pl.DataFrame) -> pl.DataFrame:
    """Take each day's hours from its tickers, by a quantile that neither stray bars nor illiquid tickers move."""
    rows = rows.with_columns(date=_MIDPOINT.dt.date())
    spans = rows.group_by("date", "id").agg(_START.min(), _END.max())
    quartile = (pl.len() - 1) // 4
    sessions = spans.group_by("date").agg(
        _START.sort().get(quartile).alias(SESSION_OPEN), _END.sort(descending=True).get(quartile).alias(SESSION_CLOSE)
    )
    return rows.join(sessions, on="date", maintain_order="left")


def _assign_exchange_sessions(rows: pl.DataFrame, hours: TradingHours, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    sessions = hours.sessions.select("date", pl.col("open").alias(SESSION_OPEN), pl.col("close").alias(SESSION_CLOSE))
    # Each bar goes to the nearest session.
    boundaries = sessions.select(_CLOSE + (_OPEN.shift(-1) - _CLOSE) / 2).to_series().drop_nulls()
    all_rows = rows.with_columns(sessions[boundaries.search_sorted(rows.select(_MIDPOINT).to_series())])
    is_traded = pl.col("volume") > 0

    def is_excluded(is_outside: pl.Expr, distance: pl.Expr) -> pl.Expr:
        """Bars next to the session are its auction, unless the files have extended hours on that side."""
        is_distant = distance > _AUCTION_WINDOW
        is_extended = is_traded & is_distant & (distance < _MAX_EXTENDED_HOURS)
        extended_day_share = pl.col("date").filter(is_extended).n_unique() / pl.col("date").n_unique()
        has_extended_hours = is_extended.any().over("date") | (extended_day_share > _MIN_EXTENDED_DAY_SHARE)
        return is_distant | (is_outside & has_extended_hours)

    is_outside = is_excluded(_END <= _OPEN, _OPEN - _END) | is_excluded(_START >= _CLOSE, _START - _CLOSE)
    rows = diagnostics.drop_rows(all_rows, is_outside, "outside the regular session")
    gaps = _measure_gaps(rows, _OPEN, _CLOSE)
    is_covered = (
        gaps.height < 3
        or gaps.select(pl.all_horizontal(pl.col("late_start", "early_end").median() <= _MAX_UNCOVERED_TIME)).item()
    )
    volume, total_volume = (float(frame["volume"].sum()) for frame in (rows, all_rows))
    if not is_covered or volume < _MIN_SESSION_VOLUME_SHARE * total_volume:
        times_of_day, session = all_rows[LOCAL_TIME].dt.time(), hours.sessions.row(-1, named=True)
        raise BadDataError(
            f"The timestamps, from {times_of_day.min()!s} to {times_of_day.max()!s}, do not match the trading hours of "
            f"{hours.calendar_code}, {session['open']:%H:%M} to {session['close']:%H:%M} {hours.timezone}. If they are "
            "in another time zone, pass --source-timezone. For another exchange, pass --calendar with its code, or "
            "--calendar none to aggregate every bar"
        )
    distance = pl.max_horizontal(_OPEN - _END, _START - _CLOSE)
    diagnostics.warn_about_rows(
        all_rows.filter(is_traded, distance > _MAX_EXTENDED_HOURS),
        "Bars on days when the market was closed were dropped. To keep them, pass --calendar none",
        lambda row: f"{row['ticker']} at {row[LOCAL_TIME]}",
    )
    return rows


def _measure_gaps(rows: pl.DataFrame, opening: pl.Expr, closing: pl.Expr) -> pl.DataFrame:
    """Return, for each date in order, the time from `opening` to its first bar and from its last bar to `closing`."""
    return rows.group_by("date").agg(late_start=(_START - opening).min(), early_end=(closing - _END).min()).sort("date")


def _drop_truncated_sessions(
    rows: pl.DataFrame, diagnostics: ImportDiagnostics, *, has_trading_hours: bool
) -> pl.DataFrame:
    """Drop the first day if the download began during it, and the last day if the download ended during it."""
    midnight = pl.col("date").cast(pl.Datetime("us"))
    gaps = _measure_gaps(rows, *((_OPEN, _CLOSE) if has_trading_hours else (midnight, midnight)))
    if has_trading_hours:
        gaps = gaps.with_columns(pl.col("late_start", "early_end").clip(timedelta(0)))
    truncated_days = []
    for column, days in (("late_start", gaps), ("early_end", gaps.reverse())):
        other_gaps = days[column][1:].sort()
        if days.height > 1:
            is_truncated = days[column][0] > other_gaps[len(other_gaps) * 9 // 10]
        else:
            is_truncated = has_trading_hours and days.height == 1 and days[column][0] > timedelta(0)
        if is_truncated:
            truncated_days.append(days["date"][0])
    for day in sorted(set(truncated_days)):
        diagnostics.add_warning(f"The intraday bars cover only part of {day}, so that day was dropped")
    return diagnostics.drop_rows(rows, pl.col("date").is_in(truncated_days), "incomplete session")
