"""Aggregates intraday bars to daily bars, before price adjustment."""

from datetime import timedelta

import polars as pl

from alphalode_factors import BASE_FIELDS, PRICES
from alphalode_ingest.market_data.bar_loader import drop_invalid_prices
from alphalode_ingest.market_data.calendars import get_trading_hours
from alphalode_ingest.market_data.deduplication import PRICE_TOLERANCE, deduplicate_rows
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.intraday import daily_fields
from alphalode_ingest.market_data.intraday.bar_intervals import add_bar_intervals, localize_timestamps
from alphalode_ingest.market_data.intraday.sessions import assign_sessions
from alphalode_ingest.market_data.intraday.timestamps import SECOND, UTC_OFFSET
from alphalode_ingest.market_data.readers.column_schema import EXTRA_PREFIX, normalize_header
from alphalode_ingest.market_data.volume_units import is_traded_value
from alphalode_proto.v1.data_pb2 import ImportOptions

_VOLUME = pl.col("volume")
_IS_SAME_DAY = (pl.col("id") == pl.col("id").shift()) & (pl.col("date") == pl.col("date").shift())
_VWAP_HEADERS = ("vwap", "vw", "wap")
_MIN_VOLUME_CHANGES = 30  # to tell a running total from chance


def aggregate_intraday_bars(
    rows: pl.DataFrame, calendar_code: str, options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return `rows` with the intraday ones, which have a `SECOND`, replaced by one row for each ticker and session."""
    if SECOND not in rows.columns:
        return rows
    daily_rows, rows = rows.filter(pl.col(SECOND).is_null()).drop(SECOND, UTC_OFFSET), rows.drop_nulls(SECOND)
    if rows.is_empty():
        return daily_rows
    first, last = rows.select(pl.col("date").min() - timedelta(days=1), last=pl.col("date").max()).row(0)
    hours = get_trading_hours(calendar_code, first, last, options.timezone)
    rows = localize_timestamps(rows, hours.timezone if hours else options.timezone, options)
    rows = deduplicate_rows(rows.sort("id", "date", maintain_order=True), BASE_FIELDS, options, diagnostics)
    rows = add_bar_intervals(rows.with_columns(_VOLUME.fill_null(0).clip(0)), hours, options, diagnostics)
    rows = assign_sessions(rows, hours, diagnostics)
    diagnostics.warn_about_rows(
        rows.filter(_VOLUME > 0, pl.any_horizontal((pl.col(PRICES) <= 0).fill_null(True))),
        "Traded intraday bars without valid prices were dropped, so their daily bars lack that volume and price range",
        lambda row: f"{row['ticker']} on {row['date']}",
    )
    rows = drop_invalid_prices(rows, diagnostics)
    # A bar without trades repeats an earlier price. A suspended day stays, as an ex-date may fall on it.
    is_filled = (_VOLUME == 0) & (pl.col("high") == pl.col("low"))
    rows = diagnostics.drop_rows(rows, is_filled & ~is_filled.all().over("id", "date"), "intraday bar without trades")
    _check_volume_is_per_bar(rows, diagnostics)

    traded_value_scales = _find_traded_values(rows, options)
    daily_names = [name for name in options.field if name not in (*traded_value_scales, *daily_fields.INTRADAY_COLUMNS)]
    _check_constant_within_days(rows, ["factor", "adj_factor", *daily_names], diagnostics)
    aggregations = {name: pl.col(name).drop_nulls().last() for name in daily_rows.columns if name not in ("id", "date")}
    aggregations |= {name: pl.col(name).first() for name in ("file", "row", "layout", "open", "previous_close")}
    aggregations |= {name: pl.col(name).sum() for name in ("volume", *traded_value_scales)}
    aggregations |= {"high": pl.col("high").max(), "low": pl.col("low").min()}
    rows = daily_fields.add_field_inputs(rows).with_columns(_estimate_bar_vwap(rows, traded_value_scales))
    aggregated = rows.group_by("id", "date", maintain_order=True).agg(
        *(
            aggregation
            for name, aggregation in aggregations.items()
            if name in daily_rows.columns and name not in daily_fields.INTRADAY_COLUMNS
        ),
        *daily_fields.build_field_aggregations(),
    )
    diagnostics.drop_rows(rows.select("file", "row", "id", "date"), _IS_SAME_DAY, "aggregated into a daily bar")
    return pl.concat([daily_rows, aggregated], how="diagonal")


def _check_volume_is_per_bar(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    changes = rows.select("file", change=pl.when(_IS_SAME_DAY).then(_VOLUME.diff())).filter(pl.col("change") != 0)
    is_running_total = (pl.len() >= _MIN_VOLUME_CHANGES) & ((pl.col("change") > 0).mean() > 0.99)
    files = changes.group_by("file").agg(is_running_total=is_running_total).filter("is_running_total")["file"].sort()
    if len(files):
        raise BadDataError(
            f"The volume in {diagnostics.get_file_name(files[0])} never falls within a day, so it is a running total. "
            "Convert it to the volume of each bar"
        )


def _check_constant_within_days(rows: pl.DataFrame, columns: list[str], diagnostics: ImportDiagnostics) -> None:
    """Raise `BadDataError` if one of `columns` varies within a day, as its aggregation is unknown."""
    for name in (name for name in columns if name in rows.columns):
        values = rows.select("file", "row", "id", "ticker", "date", value=name).drop_nulls("value")
        value = pl.col("value")
        if (changes := values.filter(_IS_SAME_DAY, value.diff().abs() > PRICE_TOLERANCE * value.abs())).height:
            locations = diagnostics.format_locations(changes, lambda row: f"{row['ticker']} on {row['date']}")
            raise BadDataError(
                f"{name} varies within a day: {locations}. Intraday bars need one value of it for each day. To use "
                "another statistic as a field, aggregate it by day and add it with `alphalode data attach`"
            )


def _find_traded_values(rows: pl.DataFrame, options: ImportOptions) -> dict[str, pl.Expr]:
    """Return each column of traded value, with the power of 10 that its file's value / (price * volume) is near."""
    scales = {}
    for name in (name for name in rows.columns if name.startswith(EXTRA_PREFIX) or name in options.field):
        exponent = pl.when(pl.col(name) > 0, _VOLUME > 0).then(pl.col(name) / (pl.col("close") * _VOLUME)).log10()
        frame = rows.select("id", "volume", exponent=exponent, raw_exponent=exponent).drop_nulls("exponent")
        if frame.height and is_traded_value(frame):
            scales[name] = 10 ** exponent.median().over("file").round()
    return scales


def _estimate_bar_vwap(rows: pl.DataFrame, traded_value_scales: dict[str, pl.Expr]) -> pl.Expr:
    """Return each bar's stated or implied average price if it lies in the bar's range, else its typical price."""
    _, high, low, close = (pl.col(name) for name in PRICES)
    candidates = [
        *(pl.col(name) for name in rows.columns if normalize_header(name.removeprefix(EXTRA_PREFIX)) in _VWAP_HEADERS),
        *(pl.col(name) / _VOLUME / scale for name, scale in traded_value_scales.items()),
    ]
    bounds = low * (1 - PRICE_TOLERANCE), high * (1 + PRICE_TOLERANCE)
    valid_prices = (pl.when(price.is_between(*bounds)).then(price) for price in candidates)
    return pl.coalesce(*valid_prices, (high + low + close) / 3).alias(daily_fields.BAR_VWAP)
