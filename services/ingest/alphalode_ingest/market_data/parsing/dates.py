"""Parses dates in common formats. The time of day is dropped, and a timestamp in UTC gets the exchange's local date."""

import calendar
import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, timedelta

import polars as pl

from alphalode_factors.data.time_zones import AmbiguousTimestampError, convert_to_local_dates
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.parsing.date_orders import DATE_ORDERS, infer_date_orders
from alphalode_proto.v1.data_pb2 import ImportOptions

_MONTHS = dict(zip("jan feb mar apr may jun jul aug sep oct nov dec".split(), range(1, 13), strict=True))  # noqa: SIM905
_TIME_SUFFIX = r"(?i)[T\s,]+\d{1,2}:\d\d.*$|T\d{4,6}.*$| \d{6}$"
# A leading four-digit year, a year marked with 年, or a month name before a four-digit year.
_UNAMBIGUOUS_DATE = rf"(?i)^\W*\d{{4}}|年|({'|'.join(_MONTHS)}).*\d{{4}}"
_EXCEL_EPOCH, _UNIX_EPOCH = date(1899, 12, 30), datetime(1970, 1, 1)
_BUDDHIST_YEARS, _BUDDHIST_OFFSET = (2501, 2600), 543  # Thailand
_MINGUO_OFFSET = 1911  # Taiwan
_JAPANESE_OFFSETS = {"昭和": 1925, "S": 1925, "平成": 1988, "H": 1988, "令和": 2018, "R": 2018}
_ERA_DATE = re.compile(
    rf"\s*({'|'.join(_JAPANESE_OFFSETS)}|民[國国])?\s*(\d{{1,3}}|元)([-/.年]\d\d?[-/.月]\d\d?日?)\s*"
)
_MINGUO_DATE = r"^\s*1[0-4]\d([-/.年]\d\d?[-/.月]\d|[01]\d[0-3]\d\s*$)"


def _create_date(year: str, month: str | int, day: str) -> date | None:
    full_year = int(year) if len(year) == 4 else (int(year) - 50) % 100 + 1950
    if _BUDDHIST_YEARS[0] <= full_year <= _BUDDHIST_YEARS[1]:
        full_year -= _BUDDHIST_OFFSET
    is_valid = len(year) in (2, 4) and full_year >= 1800 and 1 <= int(month) <= 12
    if is_valid and 1 <= int(day) <= calendar.monthrange(full_year, int(month))[1]:
        return date(full_year, int(month), int(day))
    return None


def _parse_numeric_date(digits: str) -> date | None:
    """Parse `digits` as a compact date (20240131), an Excel serial number (45322), or Unix time in seconds or finer."""
    if len(digits) == 8 or (len(digits) in (12, 14, 17) and digits[:2] in ("19", "20")):
        return _create_date(digits[:4], digits[4:6], digits[6:8])
    if len(digits) == 5 and 20_000 < int(digits) < 80_000:
        return _EXCEL_EPOCH + timedelta(int(digits))
    return timestamp.date() if (timestamp := _parse_unix_time(digits)) else None


def _parse_unix_time(digits: str) -> datetime | None:
    if digits.isdecimal() and len(digits) in (9, 10, 12, 13, 15, 16, 18, 19):
        return _UNIX_EPOCH + timedelta(seconds=int(digits) // 1000 ** ((len(digits) - 9) // 3))
    return None


def _convert_era_year(text: str, has_minguo_years: bool) -> str:
    """Rewrite a Japanese or Minguo year in `text` as Gregorian.

    With `has_minguo_years` (such as 113), a bare 99 is Minguo too.
    """
    if has_minguo_years:
        text = re.sub(r"^\s*(\d{2,3})(\d\d)(\d\d)\s*$", r"\1/\2/\3", text)
    match = _ERA_DATE.fullmatch(text)
    if not match or not (match[1] or has_minguo_years):
        return text
    return f"{int(match[2].replace('元', '1')) + _JAPANESE_OFFSETS.get(match[1], _MINGUO_OFFSET)}{match[3]}"


def _convert_buddhist_years(dates: pl.Series) -> pl.Series:
    if not dates.count() or dates.to_frame("date").select(pl.col("date").max().dt.year()).item() < _BUDDHIST_YEARS[0]:
        return dates
    is_buddhist = dates.dt.year().is_between(*_BUDDHIST_YEARS)
    return dates.dt.offset_by(f"-{_BUDDHIST_OFFSET}y").zip_with(is_buddhist, dates)


def _parse_in_all_orders(text: str, options: ImportOptions) -> tuple[date | None, date | None, date | None]:
    """Return the date that `text` denotes in each of `DATE_ORDERS`.

    With a month name, a two-digit year comes first only if `options.year_first` is set.
    """
    text = unicodedata.normalize("NFKC", text[:60]).strip(" \t'\"=").lower()
    numbers = re.findall(r"[0-9]+", text)
    month = next((_MONTHS[word[:3]] for word in re.findall(r"[a-z]+", text) if word[:3] in _MONTHS), None)
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text):
        parsed_date = _parse_numeric_date(numbers[0])
    elif month and len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        parsed_date = _create_date(year, month, day)
        if options.year_first and len(year) <= 2:
            return parsed_date, parsed_date, _create_date(day, month, year)
    elif len(numbers) != 3 or not re.fullmatch(r"(?:[a-z]+,? )?[0-9 ./年月日‐-―-]+", text):
        parsed_date = None
    elif len(numbers[0]) == 4 or "年" in text:
        parsed_date = _create_date(*numbers)
    else:
        first, second, third = numbers
        year_first_date = _create_date(first, second, third) if len(third) <= 2 else None
        return _create_date(third, second, first), _create_date(third, first, second), year_first_date
    return parsed_date, parsed_date, parsed_date


def parse_dates(
    cells: pl.DataFrame,
    columns: Sequence[str],
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
    *,
    are_trading_days: bool,
) -> list[pl.Series]:
    """Return `columns` of `cells` as dates, null where invalid. `are_trading_days` is true for the dates of bars."""
    dates = parse_dates_as_written(cells, columns, options, diagnostics, are_trading_days=are_trading_days)
    file_names = format_examples(map(diagnostics.get_file_name, cells["file"].unique().sort()))
    try:
        timestamps = [cells[column.name] for column in dates]
        local_dates = convert_to_local_dates(timestamps, dates, options.timezone, reject_ambiguous=are_trading_days)
    except AmbiguousTimestampError:
        raise BadDataError(
            f"The times in {file_names} are late in the day in UTC, which is the next day in Asia, and the weekdays "
            "do not determine the local date. Pass --timezone, such as Asia/Shanghai or UTC"
        ) from None
    if not options.timezone and not all(map(pl.Series.equals, dates, local_dates, strict=True)):
        diagnostics.add_note(
            f"The times in {file_names} fall on weekends in UTC, so they were shifted to the exchange's date. To set "
            "its time zone, pass --timezone"
        )
    return local_dates


def parse_dates_as_written(
    cells: pl.DataFrame,
    columns: Sequence[str],
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
    *,
    are_trading_days: bool,
) -> list[pl.Series]:
    """Return `columns` of `cells` as dates, with no time zone conversion. Each distinct text is parsed once."""
    typed_dates = [
        _convert_buddhist_years(cells[name].dt.date())
        for name in columns
        if cells.schema[name] in (pl.Date, pl.Datetime)
    ]
    text_columns = [name for name in columns if cells.schema[name] not in (pl.Date, pl.Datetime)]
    if not text_columns:
        return typed_dates
    texts = cells.select("file", "row", pl.col(text_columns).cast(pl.String))
    distinct_texts = pl.concat(texts[name].unique() for name in text_columns).drop_nulls().unique().to_frame("text")
    distinct_texts = distinct_texts.with_columns(day=pl.col("text").str.replace(_TIME_SUFFIX, ""))
    # over 5%, too many for typos
    has_minguo_years = 20 * distinct_texts["day"].str.contains(_MINGUO_DATE).sum() > distinct_texts.height
    gregorian_texts = {day: _convert_era_year(day, has_minguo_years) for day in distinct_texts["day"].unique()}
    distinct_texts = distinct_texts.with_columns(pl.col("day").replace(gregorian_texts))
    # Among dates like 20240131, a longer number is the sum in a totals row.
    if distinct_texts["day"].str.contains(r"^\d{8}$").any():
        distinct_texts = distinct_texts.filter(~pl.col("day").str.contains(r"^\d{9,10}$"))
    day_texts = distinct_texts["day"].unique()
    dates_by_order = pl.DataFrame(
        [_parse_in_all_orders(day, options) for day in day_texts], dict.fromkeys(DATE_ORDERS, pl.Date), orient="row"
    )
    distinct_texts = distinct_texts.join(dates_by_order.with_columns(day_texts), on="day").filter(
        pl.coalesce(DATE_ORDERS).is_not_null()
    )

    def parse_column(name: str, order: str) -> pl.Expr:
        return pl.col(name).replace_strict(
            distinct_texts["text"], distinct_texts[order], default=None, return_dtype=pl.Date
        )

    if distinct_texts["day"].str.contains(_UNAMBIGUOUS_DATE).all():
        return [*typed_dates, *texts.select(parse_column(name, "ymd") for name in text_columns)]
    first_occurrences = (
        texts.unpivot(text_columns, index=["file", "row"], value_name="text").group_by("file", "text").min()
    )
    dates = (
        first_occurrences.join(distinct_texts, on="text")
        .select("file", "row", "text", *DATE_ORDERS)
        .sort("file", "row", "text")
    )
    order_by_file = infer_date_orders(dates, options, diagnostics, are_trading_days=are_trading_days)
    file_order = pl.col("file").replace_strict(order_by_file, default=None, return_dtype=pl.Enum(DATE_ORDERS))
    used_orders = sorted(set(order_by_file.values()))
    return [
        *typed_dates,
        *texts.select(
            pl.coalesce(pl.when(file_order == order).then(parse_column(name, order)) for order in used_orders)
            for name in text_columns
        ),
    ]
