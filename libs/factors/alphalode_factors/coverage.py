"""Days on which part of the universe has no bar."""

from datetime import date

import polars as pl

MAX_MISSING_SHARE = 0.1
LOOKBACK_DAYS = 5  # trading days; a ticker without a bar for longer counts as suspended or delisted

PARTIAL_DAY_PREFIX = "Partial day"


def describe_partial_days(bars: pl.DataFrame, members: pl.DataFrame | None, first: date) -> str | None:
    """Return a warning about the days from `first` on which recently traded constituents have no bar, or None.

    `bars` has the columns date and ticker, and `members` has ticker, start and end.
    """
    days = bars.select(pl.col("date").unique().sort()).with_row_index("day")
    start = max(int(days["date"].search_sorted(first)) - LOOKBACK_DAYS, 0)
    recent = bars.filter(pl.col("date") >= days["date"][start]).select("date", pl.col("ticker").cast(pl.String))
    present = recent.join(days, on="date").select("day", "ticker", has_bar=True)
    expected = pl.concat(present.select(pl.col("day") + lag, "ticker") for lag in range(LOOKBACK_DAYS + 1)).unique()
    expected = expected.join(days.filter(pl.col("date") >= first), on="day")
    if members is not None:
        expected = expected.join(members, on="ticker").filter(pl.col("date").is_between("start", "end"))
    is_missing = pl.col("has_bar").is_null()
    partial = (
        expected.join(present, on=["day", "ticker"], how="left")
        .group_by("date")
        .agg(missing=pl.col("ticker").filter(is_missing).sort(), total=pl.len())
        .filter(pl.col("missing").list.len() > (MAX_MISSING_SHARE * pl.col("total")).clip(1))
        .sort("date")
    )
    if partial.is_empty():
        return None
    day, missing, total = partial.row(-1)
    earlier_days_note = (
        f" Earlier partial days: {partial.height - 1:,}, from {partial['date'][0]}." if partial.height > 1 else ""
    )
    return (
        f"{PARTIAL_DAY_PREFIX}: {len(missing):,} of {total:,} tickers have no bar on {day}, such as "
        f"{', '.join(missing[:5])}, so its ranks cover only the others. Unless they were suspended, append their bars."
        + earlier_days_note
    )
