"""Joins the rows of a side table to the bars, point in time."""

from collections.abc import Mapping
from typing import cast

import polars as pl

from alphalode_common.storage.statements import build_statement_field
from alphalode_factors.data.statements import compute_statement_values
from alphalode_ingest.market_data.deduplication import compute_sort_key
from alphalode_ingest.market_data.security_identity import RETIRED_SUFFIX
from alphalode_ingest.market_data.tickers import map_spellings
from alphalode_proto import v1 as pb

_DATE, _START = pl.col("date"), pl.col("start")
_MAX_CLOSURE_DAYS = 14  # A row that becomes visible while the market is closed waits this long for a trading day.


class BarIndex:
    """The tickers and dates of sorted bars. A ticker's `id` is its position in `series`."""

    def __init__(self, bars: pl.DataFrame) -> None:
        self.keys = bars.select("ticker", "date", id=pl.col("ticker").rle_id())
        last_bars = self.keys.filter(pl.col("id").ne_missing(pl.col("id").shift(-1)))
        self.series = last_bars.with_columns(symbol=pl.col("ticker").str.replace(RETIRED_SUFFIX, ""))
        self.days = bars["date"].unique().sort()

    def match_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the sorted `rows` whose ticker has bars, with its `id`, sorted by `id`, start and date.

        A symbol that was reused denotes the series that was trading, or the next to trade, at the row's start.
        """
        labels = cast(pl.Enum, rows.schema["ticker"]).categories
        spellings = map_spellings(labels, pl.concat([self.series["ticker"], self.series["symbol"]]))
        current = labels.replace_strict(spellings, default=None, return_dtype=pl.String)
        ids = current.replace_strict(self.series["ticker"], self.series["id"], default=None, return_dtype=pl.UInt32)
        rows = rows.with_columns(id=ids.gather(rows["ticker"].to_physical()))
        if (retired := self.series.filter(pl.col("ticker") != pl.col("symbol"))).height:
            earlier_ids = rows.select("start", symbol=current.gather(rows["ticker"].to_physical())).join_asof(
                retired.select("symbol", "id", start="date").sort("start"),
                on="start",
                by="symbol",
                strategy="forward",
                check_sortedness=False,
            )
            rows = rows.with_columns(id=pl.coalesce(earlier_ids["id"], "id"))
        rows = rows.drop_nulls("id")
        is_sorted = rows.select(compute_sort_key(pl.col("id"), "start")).to_series().is_sorted()
        return rows if is_sorted else rows.sort("id", "start", "date")

    def find_first_trading_days(self, dates: pl.Series) -> pl.Series:
        """Return the first trading day on or after each of `dates`, or the date itself if none is near."""
        distinct = dates.unique().sort().to_frame("date")
        mapping = distinct.join_asof(
            pl.DataFrame({"day": self.days}),
            left_on="date",
            right_on="day",
            strategy="forward",
            tolerance=f"{_MAX_CLOSURE_DAYS}d",
        ).filter(pl.col("day") > _DATE)
        return dates.replace(mapping["date"], mapping["day"]) if mapping.height else dates


def build_reports(index: BarIndex, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the matched `rows` of statements with the tickers of the bars."""
    return rows.with_columns(ticker=index.series["ticker"].gather(rows["id"])).drop("id")


def join_statements(
    index: BarIndex, reports: pl.DataFrame, table: pb.SideTable, columns: Mapping[str, pb.ColumnInfo]
) -> list[pl.Series]:
    """Return each column of `table` by bar: its value in the latest period that is visible."""
    return [
        compute_statement_values(build_statement_field(reports, table, columns[name]), index.keys).alias(name)
        for name in (*table.fields, *table.groups)
    ]


def join_rows(
    index: BarIndex, rows: pl.DataFrame, table: pb.SideTable, columns: Mapping[str, pb.ColumnInfo]
) -> list[pl.Series]:
    """Return each column of `table` by bar: its value in the latest of the matched `rows`, until that expires."""
    date_key = compute_sort_key(pl.col("id"), "date")
    rows = rows.filter(date_key == date_key.cum_max())  # A late row never displaces a newer one.
    row_keys = rows.select(compute_sort_key(pl.col("id"), "start")).to_series()
    counts = row_keys.search_sorted(index.keys.select(date_key).to_series(), "right")
    positions = counts.cast(pl.Int64).replace(0, None) - 1
    origins = index.find_first_trading_days(rows["start"])  # of each row's expiry
    if table.kind == "daily" and (rows["start"] > rows["date"]).any():
        # No row is dated on a weekend or holiday, so a delayed row stays valid until the next trading day's is due.
        next_days = index.find_first_trading_days(rows["date"].dt.offset_by("1d"))
        last_valid_day = (pl.lit(next_days) + (_START - _DATE)).dt.offset_by("-1d")
        origins = rows.select(pl.max_horizontal(origins, pl.when(_START > _DATE).then(last_valid_day))).to_series()
    latest = rows.drop("ticker", "date").with_columns(start=origins)
    latest = latest.select(pl.all().gather(positions))
    is_current = pl.col("id") == index.keys["id"]
    if "end" in rows.columns:
        is_current &= (pl.col("end") >= index.keys["date"]).fill_null(True)
    age_days = (index.keys["date"] - _START).dt.total_days()

    def select_valid(column: pb.ColumnInfo) -> pl.Expr:
        is_valid = is_current & (age_days <= column.expire_days) if column.HasField("expire_days") else is_current
        return pl.when(is_valid).then(column.name).alias(column.name)

    return list(latest.select(select_valid(columns[name]) for name in (*table.fields, *table.groups)))
