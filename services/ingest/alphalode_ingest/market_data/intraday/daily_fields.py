"""The daily fields that are computed from intraday bars."""

from datetime import timedelta

import polars as pl

from alphalode_ingest.market_data.intraday.bar_intervals import END, START
from alphalode_ingest.market_data.intraday.sessions import SESSION_CLOSE, SESSION_OPEN
from alphalode_proto.v1.data_pb2 import ColumnInfo

BAR_VWAP = "\0bar vwap"

INTRADAY_KIND = "intraday"
INTRADAY_COLUMNS = {
    name: ColumnInfo(name=name, description=description, unit=unit, kind=INTRADAY_KIND)
    for name, unit, description in (
        ("vwap", "currency/share", "Volume-weighted average price of the day, adjusted like the close"),
        ("realized_volatility", "ratio", "Square root of the sum of squared intraday log returns, not annualized"),
        ("realized_skew", "ratio", "Realized skewness of the day's intraday log returns"),
        ("first_half_hour_return", "ratio", "Return from the open to 30 minutes after it"),
        ("last_half_hour_return", "ratio", "Return from 30 minutes before the close to the close"),
        ("first_half_hour_volume_share", "ratio", "Share of the day's volume in the first 30 minutes"),
        ("last_half_hour_volume_share", "ratio", "Share of the day's volume in the last 30 minutes"),
    )
}

# Hides the fields from price adjustment, which infers from a field's values whether it is a price.
_PENDING_PREFIX = "\0intraday "
_HALF_HOUR = timedelta(minutes=30)
_OPEN, _CLOSE, _VOLUME = pl.col("open"), pl.col("close"), pl.col("volume")
_LOG_RETURN, _IN_FIRST, _IN_LAST, _SPANS_FIRST, _SPANS_LAST = (
    pl.col(f"\0{name}") for name in ("return", "in first", "in last", "spans first", "spans last")
)


def add_field_inputs(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the per-bar columns that `build_field_aggregations` reads. `rows` are sorted by `id` and time."""
    is_same_day = (pl.col("id") == pl.col("id").shift()) & (pl.col("date") == pl.col("date").shift())
    first_end, last_start = pl.col(SESSION_OPEN) + _HALF_HOUR, pl.col(SESSION_CLOSE) - _HALF_HOUR
    start, end = pl.col(START), pl.col(END)
    return rows.with_columns(
        (_CLOSE / pl.when(is_same_day).then(_CLOSE.shift()).otherwise(_OPEN)).log().alias("\0return"),
        (end <= first_end).alias("\0in first"),
        (start >= last_start).alias("\0in last"),
        ((start < first_end) & (end > first_end)).alias("\0spans first"),
        ((start < last_start) & (end > last_start)).alias("\0spans last"),
    )


def build_field_aggregations() -> list[pl.Expr]:
    """Return the aggregations over one ticker's day. `vwap` is relative to the close until `publish_fields`."""
    variance, total_volume = (_LOG_RETURN**2).sum(), _VOLUME.sum()
    # A bar that spans the boundary of a half hour cannot be split.
    has_first, has_last = ~_SPANS_FIRST.any(), ~_SPANS_LAST.any()
    aggregations = {
        "vwap": (pl.col(BAR_VWAP) * _VOLUME).sum() / total_volume / _CLOSE.last(),
        "realized_volatility": variance.sqrt(),
        "realized_skew": pl.len().sqrt() * (_LOG_RETURN**3).sum() / variance**1.5,
        "first_half_hour_return": pl.when(has_first).then(_CLOSE.filter(_IN_FIRST).last() / _OPEN.first() - 1),
        "last_half_hour_return": pl.when(has_last).then(_CLOSE.last() / _CLOSE.filter(~_IN_LAST).last() - 1),
        "first_half_hour_volume_share": pl.when(has_first).then((_VOLUME * _IN_FIRST).sum() / total_volume),
        "last_half_hour_volume_share": pl.when(has_last).then((_VOLUME * _IN_LAST).sum() / total_volume),
    }
    return [value.fill_nan(None).alias(_PENDING_PREFIX + name) for name, value in aggregations.items()]


def publish_fields(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Give the aggregated fields of the adjusted `rows` their names. Return the rows and the names that have values."""
    pending = {name: _PENDING_PREFIX + name for name in INTRADAY_COLUMNS if _PENDING_PREFIX + name in rows.columns}
    values = {
        name: pl.col(column) * (_CLOSE if name == "vwap" else 1)
        for name, column in pending.items()
        if rows[column].count()
    }
    # Daily files of the same import may have a column of that name.
    published = (
        pl.coalesce(value, name if name in rows.columns else None).alias(name) for name, value in values.items()
    )
    return rows.with_columns(published).drop(pending.values()), list(values)
