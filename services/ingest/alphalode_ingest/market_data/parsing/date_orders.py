"""Infers the order of day, month and year in dates such as 01/02/03."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, quote_cell
from alphalode_proto.v1.data_pb2 import ImportOptions

DATE_ORDERS = ("dmy", "mdy", "ymd")

DateArray = NDArray[np.datetime64]

_FLAG_BY_ORDER = {"dmy": "--day-first", "mdy": "--month-first", "ymd": "--year-first"}
_ISO_FORMAT_HINT = "the dates as YYYY-MM-DD"
_MIN_DAYS_FOR_INFERENCE, _MIN_DAYS_FOR_WEEKDAY_CHECK = 3, 10  # distinct days
_MAX_WEEKEND_SHARE = 0.05  # A wrong order gives 2 / 7.


def infer_date_orders(
    dates: pl.DataFrame, options: ImportOptions, diagnostics: ImportDiagnostics, *, are_trading_days: bool
) -> dict[int, str]:
    """Return the date order of each file.

    `dates` has each file's distinct texts, with their first row and their date in each order. A file's own dates take
    precedence, then `options`, then the dates of all files together.
    """
    requested_order = (
        "dmy" if options.day_first else "mdy" if options.month_first else "ymd" if options.year_first else ""
    )
    shared_orders = _find_valid_orders(dates.unique("text"), requested_order, are_trading_days)
    order_by_file = {}
    for (file,), file_dates in dates.group_by("file", maintain_order=True):
        valid_orders = _find_valid_orders(file_dates, requested_order, are_trading_days)
        if len(valid_orders) > 1 and len(shared_orders) == 1 and shared_orders[0] in valid_orders:
            valid_orders = shared_orders
        if len(valid_orders) != 1:
            raise (
                _create_ambiguous_order_error(file_dates, valid_orders, diagnostics)
                if valid_orders
                else _create_mixed_order_error(file_dates, diagnostics)
            )
        (order_by_file[file],) = valid_orders
        if are_trading_days and order_by_file[file] != requested_order:
            _check_weekdays(file_dates, order_by_file[file], diagnostics)
        elif order_by_file[file] == "ymd" != requested_order:
            _check_year_first_order(file_dates, diagnostics)
    return order_by_file


def _find_valid_orders(dates: pl.DataFrame, requested_order: str, are_trading_days: bool) -> list[str]:
    """Return the orders that parse all `dates`, narrowed by `requested_order` and by the weekdays."""
    days_by_order = {order: dates[order].to_numpy() for order in DATE_ORDERS if not dates[order].has_nulls()}
    # The option may be meant for another file, so the trading days decide the position of the year.
    orders = [
        order
        for order in days_by_order
        if order == requested_order or "ymd" in (order, requested_order) or requested_order not in days_by_order
    ]
    if are_trading_days and len(orders) > 1:
        orders = [order for order in orders if _is_trading_calendar(np.unique(days_by_order[order]))] or orders
    if requested_order in orders:
        return [requested_order]
    # Orders that give the same dates count as one.
    return list({days_by_order[order].tobytes(): order for order in orders}.values())


def _is_trading_calendar(days: DateArray) -> bool:
    return (
        len(days) >= _MIN_DAYS_FOR_INFERENCE and _has_few_weekends(days) and np.median(np.diff(days).astype(int)) <= 3
    )


def _has_few_weekends(days: DateArray) -> bool:
    return bool(np.is_busday(days).mean() >= 1 - _MAX_WEEKEND_SHARE)


def _check_weekdays(dates: pl.DataFrame, order: str, diagnostics: ImportDiagnostics) -> None:
    """Raise `BadDataError` if `order` puts many `dates` on weekends.

    Even the only valid order can be wrong, as when a spreadsheet has swapped day and month wherever that gave a valid
    date.
    """
    days = np.unique(dates[order].to_numpy())
    has_every_day = len(days) >= 0.9 * (days[-1] - days[0]).astype(int)  # some vendors give a row for every day
    if len(days) >= _MIN_DAYS_FOR_WEEKDAY_CHECK and not _has_few_weekends(days) and not has_every_day:
        weekend_rows = dates.filter(pl.col(order).dt.weekday() > 5)
        locations = diagnostics.format_locations(weekend_rows, lambda row: f"{quote_cell(row['text'])} as {row[order]}")
        raise BadDataError(
            f"Many dates fall on weekends, so day, month and year may be out of order: {locations}. "
            f"Write {_ISO_FORMAT_HINT}, or pass {_FLAG_BY_ORDER[order]} if they are right"
        )


def _check_year_first_order(dates: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    """Raise `BadDataError` if year-first may be the only valid order because of a typo, such as 31/06/20.

    These `dates` are not trading days, so their weekdays cannot confirm the order.
    """
    for order in ("dmy", "mdy"):
        if dates[order].has_nulls() and (dates[order] != dates["ymd"]).any():
            row = dates.filter(pl.col(order).is_null()).row(0, named=True)
            raise BadDataError(
                f"{diagnostics.format_location(row)}: {quote_cell(row['text'])} is a date only if the year comes "
                "first. Correct it, or pass --year-first"
            )


def _create_mixed_order_error(dates: pl.DataFrame, diagnostics: ImportDiagnostics) -> BadDataError:
    invalid_rows = (
        pl.concat(dates.filter(pl.col(order).is_null()).head(1) for order in DATE_ORDERS[:2]).unique().sort("row")
    )
    locations = diagnostics.format_locations(invalid_rows, lambda row: quote_cell(row["text"]))
    return BadDataError(
        f"No single order of day, month and year parses all the dates: {locations}. Write {_ISO_FORMAT_HINT}"
    )


def _create_ambiguous_order_error(
    dates: pl.DataFrame, orders: Sequence[str], diagnostics: ImportDiagnostics
) -> BadDataError:
    row = dates.filter(pl.col(orders[0]) != pl.col(orders[1])).row(0, named=True)
    candidate_dates = " or ".join(dict.fromkeys(str(row[order]) for order in orders))
    flags = " or ".join(_FLAG_BY_ORDER[order] for order in orders)
    return BadDataError(
        f"{diagnostics.format_location(row)}: {quote_cell(row['text'])} could be {candidate_dates}, and the other "
        f"dates are ambiguous too. Pass {flags}, or write {_ISO_FORMAT_HINT}"
    )
