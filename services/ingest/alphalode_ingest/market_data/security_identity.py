"""Decides which rows belong to one security: permanent ids, symbols that differ only in case, and reused symbols.

An alias table has `symbol`, `series`, `start` and `end`: the stored series that a symbol denotes between two days.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from alphalode_ingest.market_data import tickers
from alphalode_ingest.market_data.import_diagnostics import ImportDiagnostics, format_examples
from alphalode_ingest.market_data.membership_files import OPEN_END_DATE, OPEN_START_DATE

MAX_ABSENCE_DAYS = 730

RETIRED_SUFFIX = r"~\d{4}$"  # the year of the last bar of a series whose symbol was reused
_TICKER = pl.col("ticker")


def apply_permanent_ids(
    rows: pl.DataFrame, stored_tickers: Sequence[str], diagnostics: ImportDiagnostics
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return the rows with `permanent_id` as their ticker, and the alias table of their symbols."""
    if "permanent_id" not in rows.columns:
        return rows, None
    spellings = tickers.map_spellings(rows["permanent_id"], stored_tickers)
    series = pl.col("permanent_id").replace_strict(spellings, default=None, return_dtype=pl.String)
    first_dates = rows.group_by(symbol=_TICKER, series=series).agg(start=pl.col("date").min()).drop_nulls()
    stored_ticker_set = set(stored_tickers)
    if first_dates.is_empty() or (
        stored_ticker_set.isdisjoint(first_dates["series"]) and not stored_ticker_set.isdisjoint(first_dates["symbol"])
    ):
        return rows.drop("permanent_id"), None  # the stored series are named by symbol
    diagnostics.add_note("Series are named by their permanent id. To name them by symbol, pass --column permanent_id=")
    return rows.with_columns(ticker=pl.coalesce(series, _TICKER)).drop("permanent_id"), _create_aliases(first_dates)


def _create_aliases(first_dates: pl.DataFrame) -> pl.DataFrame:
    """Return the alias table for the `first_dates` of each symbol and series.

    A symbol denotes a series until the next one starts.
    """
    start = pl.col("start")
    return first_dates.sort("symbol", "start", "series").with_columns(
        start=pl.when(pl.col("symbol").is_first_distinct()).then(pl.lit(OPEN_START_DATE)).otherwise(start),
        end=(start.shift(-1).over("symbol") - timedelta(days=1)).fill_null(OPEN_END_DATE),
    )


def create_series_aliases(first_dates: pl.DataFrame) -> pl.DataFrame:
    """Return the alias table of stored series, given the `ticker` and the `start` of each."""
    return _create_aliases(first_dates.select("start", symbol=_TICKER.str.replace(RETIRED_SUFFIX, ""), series=_TICKER))


def translate_intervals(intervals: pl.DataFrame | None, aliases: pl.DataFrame | None) -> pl.DataFrame | None:
    """Replace the symbols in the membership `intervals` by the series that they denoted at the time."""
    if intervals is None or aliases is None:
        return intervals
    spellings = tickers.map_spellings(intervals["ticker"], aliases["symbol"])
    joined = intervals.with_columns(symbol=_TICKER.replace(spellings)).join(
        aliases, on="symbol", how="left", maintain_order="left_right"
    )
    translated = joined.with_columns(
        ticker=pl.coalesce("series", "ticker"),
        start=pl.max_horizontal("start", "start_right"),
        end=pl.min_horizontal("end", "end_right"),
    )
    return translated.filter(pl.col("start") <= pl.col("end")).select(intervals.columns)


def find_case_sensitive_tickers(rows: pl.DataFrame, stored_bars: pl.DataFrame | None) -> list[str]:
    """Return the tickers that differ from another only in case, and have different closes on the days that both
    have.
    """
    frames = [frame.select("ticker", "date", "close") for frame in (rows, stored_bars) if frame is not None]
    variants = defaultdict(set)
    for frame in frames:
        for cell in frame["ticker"].unique().drop_nulls():
            variants[cell.upper()].add(cell)
    candidates = [cell for cells in variants.values() if len(cells) > 1 for cell in cells]
    if not candidates:
        return []
    closes = pl.concat(frame.filter(_TICKER.is_in(candidates)) for frame in frames).unique(["ticker", "date"])
    closes = closes.with_columns(upper=_TICKER.str.to_uppercase())
    pairs = closes.join(closes, on=["upper", "date"]).filter(pl.col("ticker_right") != _TICKER)
    distances = pairs.group_by("ticker").agg(distance=(pl.col("close") / pl.col("close_right")).log().abs().median())
    return sorted(map(tickers.clean_ticker, distances.filter(pl.col("distance") > 0.005)["ticker"]))


def restore_symbols(stored_bars: pl.DataFrame) -> pl.DataFrame:
    """Undo `split_reused_symbols`, so that appended rows match the stored ones by symbol."""
    if not stored_bars["ticker"].unique().str.contains(RETIRED_SUFFIX).any():
        return stored_bars
    return stored_bars.with_columns(_TICKER.str.replace(RETIRED_SUFFIX, "")).sort("ticker", "date")


def split_reused_symbols(
    rows: pl.DataFrame, diagnostics: ImportDiagnostics
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Rename the bars before an absence of over `MAX_ABSENCE_DAYS` to SYMBOL~YEAR. Rows are sorted by id and date."""
    absence = (pl.col("date").shift(-1) - pl.col("date")).dt.total_days()
    is_final_bar = ((pl.col("id") == pl.col("id").shift(-1)) & (absence > MAX_ABSENCE_DAYS)).fill_null(False)
    if not rows.select(is_final_bar.any()).item():
        return rows, None
    symbol = _TICKER.cast(pl.String)
    retired_name = pl.when(is_final_bar).then(pl.format("{}~{}", symbol, pl.col("date").dt.year()))
    rows = rows.with_columns(retired_name.alias("\0series"))
    rows = rows.with_columns(pl.coalesce(pl.col("\0series").backward_fill().over("id"), symbol).alias("\0series"))
    first_dates = rows.group_by(symbol=symbol, series="\0series").agg(start=pl.col("date").min())
    retired = first_dates.filter(pl.col("symbol") != pl.col("series"))["series"].sort()
    diagnostics.add_note(
        f"Symbols that return after over {MAX_ABSENCE_DAYS} days begin a new series. The earlier series: "
        f"{format_examples(retired)}"
    )
    return rows.with_columns(ticker="\0series").drop("\0series"), _create_aliases(first_dates)
