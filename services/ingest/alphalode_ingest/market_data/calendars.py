"""Trading calendars: bars on non-trading days, days missing from an append, and trading days per year."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, cast

import numpy as np
import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_proto.v1.data_pb2 import ImportOptions
from alphalode_research.config.regions import REGIONS
from alphalode_research.config.trading import Region

_EXCHANGE_CODES = {"cn": "XSHG", "us": "XNYS"}
_NEIGHBOR_DAYS = 10
_MAX_HOLIDAY_DAYS = 5  # consecutive trading days that an exchange with no known calendar may be closed
_CONVENTION_TOLERANCE = 0.15  # suspensions lower the count of a small data set
_DAYS_IN_YEAR = 365.25


@dataclass(frozen=True)
class TradingHours:
    calendar_code: str
    timezone: str
    sessions: pl.DataFrame  # date, and open, break_start, break_end and close in local time


def get_calendar_code(options: ImportOptions, market: str) -> str:
    """Return the exchange-calendars code, "none" to accept the files' days, or "" if the calendar is unknown."""
    return options.calendar or _EXCHANGE_CODES.get(market, "")


def check_calendar_option(calendar_code: str) -> None:
    if calendar_code not in ("", "none"):
        import exchange_calendars

        if calendar_code not in exchange_calendars.get_calendar_names():
            raise BadDataError(
                f"--calendar {calendar_code} is unknown. Pass an exchange code such as XNYS or XASX, or none"
            )


def _load_calendar(calendar_code: str, first: date, last: date) -> Any:
    """Return the exchange's calendar from a month before `first` to `last`, or None if it is unknown."""
    if calendar_code in ("", "none"):
        return None
    import exchange_calendars  # imports pandas, which costs more CPU time than most imports of bars

    try:
        return exchange_calendars.get_calendar(calendar_code, start=str(first - timedelta(30)), end=str(last))
    except ValueError:  # outside the calendar's bounds
        return None


def get_trading_hours(calendar_code: str, first: date, last: date, timezone: str) -> TradingHours | None:
    """Return the exchange's sessions in `timezone`, by default its own, or None if its calendar is unknown."""
    if (calendar := _load_calendar(calendar_code, first, last)) is None:
        return None
    timezone = timezone or str(calendar.tz)
    times = {
        name: calendar.schedule[name].dt.tz_convert(timezone).dt.tz_localize(None).to_numpy("datetime64[us]")
        for name in ("open", "break_start", "break_end", "close")
    }
    sessions = pl.DataFrame({"date": pl.Series(calendar.sessions.to_numpy()).cast(pl.Date), **times})
    return TradingHours(calendar_code, timezone, sessions)


def get_sessions(calendar_code: str, first: date, last: date) -> pl.Series | None:
    """Return the exchange's trading days from `first` to `last`, or None if its calendar is unknown for that range."""
    if (calendar := _load_calendar(calendar_code, first, last)) is None:
        return None
    sessions = pl.Series("date", calendar.sessions.to_numpy()).cast(pl.Date)
    return sessions.filter(sessions >= first)


def drop_non_trading_days(rows: pl.DataFrame, calendar_code: str, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Drop the bars of days on which the market was closed.

    Labels count the days on which any ticker has a bar, so one such bar would shift the labels of every other ticker. A
    day on which half of the cross-section trades is never dropped.
    """
    if calendar_code == "none":
        return rows
    count = pl.col("count")
    max_count_before = count.shift().rolling_max(_NEIGHBOR_DAYS, min_samples=1)
    max_count_after = count.reverse().shift().rolling_max(_NEIGHBOR_DAYS, min_samples=1).reverse()
    counts = rows["date"].value_counts().sort("date")
    sparse_days = counts.with_columns(
        usual=pl.min_horizontal(max_count_before, max_count_after),
        is_interior=max_count_before.is_not_null() & max_count_after.is_not_null(),
    ).filter(2 * count < pl.col("usual"))
    if sparse_days.is_empty():
        return rows
    sessions = get_sessions(calendar_code, sparse_days["date"][0], sparse_days["date"][-1])
    if sessions is None:
        # The last day may be a partial download, which a later append completes.
        is_non_trading_day = (pl.col("is_interior") & ((count == 1) | (10 * count <= pl.col("usual")))) | (
            (pl.col("date").dt.weekday() > 5) & (count == 1)
        )
    else:
        is_non_trading_day = ~pl.col("date").is_in(sessions.implode())
    diagnostics.warn_about_rows(
        rows.join(sparse_days.filter(~is_non_trading_day, "is_interior"), on="date")
        .unique("date", keep="first")
        .sort("date"),
        "Trading days on which most tickers have no bar, and so no label from the day before",
        lambda row: f"{row['count']} of {row['usual']} tickers on {row['date']}",
    )
    is_dropped = pl.col("date").is_in(sparse_days.filter(is_non_trading_day)["date"].implode())
    diagnostics.warn_about_rows(
        rows.filter(is_dropped),
        "Bars on days when the market was closed were dropped. To keep them, pass --calendar none",
        lambda row: f"{row['ticker']} on {row['date']}",
    )
    return diagnostics.drop_rows(rows, is_dropped, "not a trading day")


def check_appended_days(
    days: pl.Series, last_stored_date: date, calendar_code: str, diagnostics: ImportDiagnostics
) -> None:
    """Raise `BadDataError` if trading days after `last_stored_date` are missing from the sorted `days`."""
    stored_days = days.filter(days <= last_stored_date)
    if calendar_code == "none" or days[-1] <= last_stored_date or _get_median_spacing(stored_days) > 4:
        return
    weekdays = {1, 2, 3, 4, 5} if len(stored_days) < 10 else set(stored_days.dt.weekday())
    candidate_days = pl.date_range(days[0], days[-1], eager=True)
    candidate_days = candidate_days.filter(candidate_days.dt.weekday().is_in(weekdays))
    missing_days = candidate_days.filter((candidate_days > last_stored_date) & ~candidate_days.is_in(days.implode()))
    if missing_days.is_empty():
        return
    if (sessions := get_sessions(calendar_code, missing_days[0], missing_days[-1])) is not None:
        missing_days = missing_days.filter(missing_days.is_in(sessions.implode()))
        is_certain = True
    else:
        # Without a calendar, a closure is plausible if it is short or the stored bars have one as long.
        closure_lengths = candidate_days.search_sorted(days).cast(pl.Int64).diff() - 1
        max_stored_closure = int(
            closure_lengths.filter(days <= last_stored_date).fill_null(0).to_numpy().max(initial=0)
        )
        max_new_closure = int(closure_lengths.filter(days > last_stored_date).fill_null(0).to_numpy().max(initial=0))
        is_certain = max_new_closure > max(max_stored_closure, 0 if len(weekdays) == 7 else _MAX_HOLIDAY_DAYS)
    if missing_days.is_empty():
        return
    summary = f"{len(missing_days):,} trading days from {missing_days[0]} to {missing_days[-1]}"
    if is_certain:
        raise BadDataError(
            f"The appended bars lack {summary}. Append those days too. If the market was closed, pass --calendar with "
            "its exchange code, or --calendar none"
        )
    diagnostics.add_warning(
        f"The appended bars lack {format_examples(map(str, missing_days))}. Unless those are holidays, append them too"
    )


def check_latest_close(last_date: date, now: datetime, calendar_code: str) -> None:
    """Raise `BadDataError` if a trading day after `last_date` has closed by `now`, which is in UTC.

    Without a calendar for those days, every weekday before the date of `now` counts.
    """
    if (hours := get_trading_hours(calendar_code, last_date, max(now.date(), last_date), "UTC")) is None:
        day_count = int(np.busday_count(last_date + timedelta(1), now.date()))
    else:
        day_count = hours.sessions.filter(
            pl.col("date") > last_date, pl.col("close") <= now.replace(tzinfo=None)
        ).height
    if day_count > 0:
        raise BadDataError(
            f"the data is stale: it ends on {last_date}, and lacks {day_count:,} later "
            f"{'trading days' if hours else 'weekdays'}. Append their bars, or pass --date {last_date} for the orders "
            "of the open after that day"
        )


def _get_median_spacing(days: pl.Series) -> float:
    return float(np.median(np.diff(days.to_physical().to_numpy()))) if len(days) > 1 else 1.0


def get_conventional_days_per_year(market: str) -> int:
    return REGIONS[cast(Region, market)].days_per_year


def compute_days_per_year(days: pl.Series, market: str) -> int:
    """Return how many of the sorted `days` fall in a year, or the convention of `market` if that is close."""
    convention = get_conventional_days_per_year(market)
    spacings = np.diff(days.to_physical().to_numpy())
    median_spacing = _get_median_spacing(days)
    spacings = spacings[spacings <= 21 * median_spacing]  # longer gaps are missing data
    if spacings.sum() >= 360 or (median_spacing > 4 and len(spacings) > 4):
        observed = round(_DAYS_IN_YEAR / float(spacings.mean()))
    else:
        # Under a year, holidays are not representative, so only weekend trading is evidence.
        weekday_count = days.dt.weekday().n_unique()
        observed = round(365 * weekday_count / 7) if weekday_count > 5 else convention
    is_conventional = market != "neutral" and abs(observed / convention - 1) <= _CONVENTION_TOLERANCE
    return convention if is_conventional else observed
