"""Warnings about bars that are imported but could make results wrong. Stored rows were checked by their own import."""

import polars as pl

from alphalode_factors import PRICES
from alphalode_ingest.market_data.deduplication import PRICE_TOLERANCE
from alphalode_ingest.market_data.import_diagnostics import ImportDiagnostics

_OPEN, _HIGH, _LOW, _CLOSE = (pl.col(name) for name in PRICES)


def _select_new_rows(rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    """Return the rows that satisfy `condition` and are not stored yet."""
    flagged_rows = rows.lazy().select("file", "row", "ticker", "date", hit=condition & (pl.col("row") > 0))
    return flagged_rows.filter("hit").collect()


def check_bars(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    is_weekend = pl.col("date").dt.weekday() > 5
    has_weekend_trading = rows.select(is_weekend.mean() > 0.25).item()  # two days in seven
    is_outside_range = (pl.max_horizontal(_OPEN, _CLOSE, _LOW) > _HIGH * (1 + PRICE_TOLERANCE)) | (
        pl.min_horizontal(_OPEN, _CLOSE) < _LOW * (1 - PRICE_TOLERANCE)
    )
    is_copy_of_previous = pl.all_horizontal(
        pl.col(name) == pl.col(name).shift() for name in ("id", "open", "close", "volume")
    )
    conditions_by_message = {
        "Bars whose open or close lies outside their low and high": is_outside_range,
        "Bars identical to the previous bar. If they are forward-filled suspensions, remove them": is_copy_of_previous,
        "Bars on a weekend. Check the order of day, month and year, and the time zone": is_weekend
        & (not has_weekend_trading),
    }
    for message, condition in conditions_by_message.items():
        diagnostics.warn_about_rows(
            _select_new_rows(rows, condition), message, lambda row: f"{row['ticker']} on {row['date']}"
        )


def check_calendar(days: pl.Series, diagnostics: ImportDiagnostics) -> None:
    gaps = days.diff().dt.total_days()
    if len(days) > 5 and gaps.drop_nulls().gt(4).all():
        diagnostics.add_warning(
            "The bars are not daily: all dates are over 4 days apart. Windows and horizons count bars, not days"
        )
    elif len(long_gap_indices := (gaps > 21).arg_true()):
        diagnostics.add_warning(
            f"No ticker has a bar between {days[long_gap_indices[0] - 1]} and {days[long_gap_indices[0]]}. "
            "Check for a missing file"
        )
