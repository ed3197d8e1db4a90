"""Validates the options of an import, and completes them for an append."""

import zoneinfo
from copy import copy

import polars as pl

from alphalode_factors import BASE_FIELDS
from alphalode_factors.data.market import Market
from alphalode_ingest.market_data import calendars
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.price_adjustment.adjustment_factors import FACTOR_KINDS
from alphalode_ingest.market_data.readers.column_schema import find_status_column, parse_column_overrides
from alphalode_proto.v1.data_pb2 import ImportOptions

_OPTION_CHOICES = {
    "market": ("cn", "us", "neutral"),
    "factor_kind": FACTOR_KINDS,
    "decimal": (".", ","),
    "prices": ("raw", "adjusted"),
    "on_conflict": ("first", "last"),
    "bar_timestamp": ("start", "end"),
}


def validate_options(options: ImportOptions) -> None:
    for name, choices in _OPTION_CHOICES.items():
        if (value := getattr(options, name)) not in ("", *choices):
            raise BadDataError(f"--{name.replace('_', '-')} must be {' or '.join(map(repr, choices))}, not {value!r}")
    if options.day_first + options.month_first + options.year_first > 1:
        raise BadDataError("Pass only one of --day-first, --month-first and --year-first")
    if not (options.min_volume >= 0 and options.min_traded_value >= 0):
        raise BadDataError("--min-volume and --min-traded-value must be 0 or more")
    if not 0 <= options.volume_unit < float("inf"):
        raise BadDataError(f"--volume-unit must be a positive number of shares, not {options.volume_unit}")
    for flag, timezone in (("--timezone", options.timezone), ("--source-timezone", options.source_timezone)):
        if timezone and timezone not in zoneinfo.available_timezones():
            raise BadDataError(f"{flag} {timezone} is unknown. Pass an IANA name, such as Asia/Shanghai")
    calendars.check_calendar_option(options.calendar)
    try:
        b"a".decode(options.encoding or "utf-8", "ignore")
    except LookupError:
        raise BadDataError(f"--encoding {options.encoding} is unknown. Try utf-8, gbk, big5 or cp1252") from None


def remove_status_fields(
    options: ImportOptions, stored_market: Market | None, diagnostics: ImportDiagnostics
) -> ImportOptions:
    """Return a copy of `options` without the fields and groups that are status flags, unless they are stored."""
    reduced_options, overrides = copy(options), parse_column_overrides(options)
    stored_columns = stored_market.bars.columns if stored_market else ()
    for names in (reduced_options.field, reduced_options.group):
        for name in [name for name in names if find_status_column(name) and name not in (*overrides, *stored_columns)]:
            names.remove(name)
            diagnostics.add_note(f"{name} is a status flag, so it serves the backtest and is not stored as a field")
    return reduced_options


def add_stored_columns(options: ImportOptions, stored_market: Market | None) -> ImportOptions:
    """Return a copy of `options` that also requests the fields and groups of `stored_market`."""
    extended_options = ImportOptions()
    extended_options.CopyFrom(options)
    for name, dtype in (
        stored_market.bars.drop("date", "ticker", *BASE_FIELDS, "factor", strict=False).schema.items()
        if stored_market
        else ()
    ):
        names = extended_options.group if dtype == pl.String else extended_options.field
        if name not in names:
            names.append(name)
    return extended_options
