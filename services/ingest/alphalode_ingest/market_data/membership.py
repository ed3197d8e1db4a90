"""Decides the constituents of each day. A membership interval is a ticker, a start and an end, both inclusive."""

from datetime import date, timedelta

import polars as pl

from alphalode_factors import MIN_MEMBERS
from alphalode_factors.data.market import Market
from alphalode_ingest.market_data import tickers
from alphalode_ingest.market_data.deduplication import compute_sort_key
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples, quote_cell
from alphalode_ingest.market_data.membership_files import OPEN_END_DATE, OPEN_START_DATE
from alphalode_proto.v1.data_pb2 import ImportOptions, MembersADay

_START, _END = pl.col("start"), pl.col("end")
_DAY = timedelta(days=1)
_FILTER_WINDOW_BARS = 20


def resolve_membership(
    new_intervals: pl.DataFrame | None,
    bars: pl.DataFrame,
    stored_market: Market | None,
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame | None:
    """Return the data set's intervals: those of `stored_market`, then `new_intervals`, restricted by the filters in
    `options`.
    """
    bar_tickers, days = bars["ticker"].unique().sort().cast(pl.String), bars["date"].unique().sort()
    intervals = None if new_intervals is None else match_bar_tickers(new_intervals, bar_tickers, days, diagnostics)
    is_filtered = options.min_volume or options.min_traded_value or options.min_history
    if stored_market and stored_market.members is not None:
        stored_intervals, stored_tickers = stored_market.members, stored_market.bars["ticker"].unique().implode()
        intervals = append_intervals(
            stored_intervals, intervals, stored_market.bars.select(pl.col("date").max()).item(), days[-1], diagnostics
        )
        # If only the filters chose the constituents, every stored ticker has an open end, and new tickers join too.
        open_ended_tickers = stored_intervals.filter(_END == OPEN_END_DATE)["ticker"].implode()
        if (
            is_filtered
            and new_intervals is None
            and stored_market.bars["ticker"].unique().is_in(open_ended_tickers).all()
        ):
            intervals = pl.concat(
                [intervals, _create_open_intervals(bar_tickers.filter(~bar_tickers.is_in(stored_tickers)))]
            )
    if is_filtered:
        diagnostics.add_note(
            "A ticker is a member only on days when its bars so far pass the filters. No bar was removed"
        )
        intervals = _apply_member_filters(
            _create_open_intervals(bar_tickers) if intervals is None else intervals, bars, days[-1], options
        )
    return None if intervals is None else merge_intervals(intervals)


def match_bar_tickers(
    intervals: pl.DataFrame, bar_tickers: pl.Series, days: pl.Series, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return `intervals` with their tickers spelled as in `bar_tickers`."""
    spellings = tickers.map_spellings(intervals["ticker"], bar_tickers)
    intervals = intervals.with_columns(pl.col("ticker").replace(spellings)).filter(pl.col("ticker").str.contains(r"\w"))
    has_bars = pl.col("ticker").is_in(bar_tickers.implode())
    if not intervals.select(has_bars.any()).item():
        locations = diagnostics.format_locations(intervals, lambda row: quote_cell(row["ticker"]))
        raise BadDataError(
            f"No member has bars: {locations}. The bars have the tickers {format_examples(bar_tickers)}. "
            "Use the same tickers in both files"
        )
    intervals_without_bars = intervals.filter(~has_bars, days[-1] >= _START, days[0] <= _END)
    intervals_without_bars = intervals_without_bars.unique("ticker", keep="first", maintain_order=True)
    diagnostics.warn_about_rows(
        intervals_without_bars,
        f"Members without bars ({intervals_without_bars.height:,}). If they were delisted or merged, results have "
        "survivorship bias",
        lambda row: row["ticker"],
    )
    return intervals.drop("file", "row")


def merge_intervals(intervals: pl.DataFrame) -> pl.DataFrame:
    """Return `intervals` sorted, with overlapping or adjacent ones merged."""
    starts_interval = (_END.cum_max().shift().over("ticker") + _DAY < _START).fill_null(True)
    return (
        intervals.filter(_START <= _END)
        .sort("ticker", "start")
        .with_columns(interval=starts_interval.cum_sum())
        .group_by("ticker", "interval", maintain_order=True)
        .agg(_START.min(), _END.max())
        .drop("interval")
    )


def append_intervals(
    stored_intervals: pl.DataFrame,
    new_intervals: pl.DataFrame | None,
    boundary_date: date,
    last_date: date,
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame:
    """Return the intervals after an append.

    `stored_intervals` apply up to `boundary_date`, the last stored day, or their last end.
    """
    last_stored_end = stored_intervals.select(_END.max()).item()
    if new_intervals is None:
        if (
            last_stored_end < last_date
        ):  # Extending them would be an assumption that a later `predict` could not detect.
            diagnostics.add_warning(
                f"The stored members end on {last_stored_end}, so later bars have none. Append again with --members"
            )
        return stored_intervals
    boundary_date = min(boundary_date, last_stored_end)
    diagnostics.add_note(f"The stored members apply through {boundary_date}, and the new ones after it")
    return pl.concat(
        [
            stored_intervals.with_columns(_END.clip(None, boundary_date)),
            new_intervals.with_columns(_START.clip(boundary_date + _DAY)),
        ]
    )


def _create_open_intervals(bar_tickers: pl.Series) -> pl.DataFrame:
    return bar_tickers.to_frame("ticker").with_columns(start=pl.lit(OPEN_START_DATE), end=pl.lit(OPEN_END_DATE))


def _apply_member_filters(
    intervals: pl.DataFrame, bars: pl.DataFrame, last_date: date, options: ImportOptions
) -> pl.DataFrame:
    """Restrict `intervals` to the days on which a ticker's bars so far pass the filters in `options`.

    No bar is removed, so that a later illiquid day removes no label and breaks no window. Days after `last_date` have
    no data and are not restricted.
    """
    # A later split rewrites adjusted volume, but not the shares that were traded.
    shares = pl.col("volume") * (pl.col("factor").fill_null(1) if "factor" in bars.columns else 1)
    minimums = ((shares, options.min_volume), (pl.col("close") * pl.col("volume"), options.min_traded_value))
    passes = pl.all_horizontal(
        pl.int_range(1, pl.len() + 1).over("id") >= options.min_history,
        *(
            value.rolling_mean(_FILTER_WINDOW_BARS, min_samples=1).over("id") >= minimum
            for value, minimum in minimums
            if minimum
        ),
    )
    changes = bars.select("id", "ticker", start="date", passes=passes).filter(
        pl.col("passes").ne_missing(pl.col("passes").shift()) | pl.col("id").ne_missing(pl.col("id").shift())
    )
    runs = changes.with_columns(pl.col("ticker").cast(pl.String), end=(_START.shift(-1).over("id") - _DAY))
    passing_intervals = intervals.join(runs.filter("passes"), on="ticker").select(
        "ticker", pl.max_horizontal("start", "start_right"), pl.min_horizontal("end", "end_right")
    )
    return pl.concat([passing_intervals, intervals.with_columns(_START.clip(last_date + _DAY))])


def count_daily_members(bars: pl.DataFrame, intervals: pl.DataFrame | None) -> pl.DataFrame:
    """Return each `date` on which constituents have a bar, and their `count`. `intervals` are disjoint."""
    dates = bars["date"]
    if intervals is not None:
        dtype = bars.schema["ticker"]
        dtype = dtype if isinstance(dtype, pl.Enum) else pl.Enum(bars["ticker"].unique())
        ticker_id = pl.col("ticker").cast(dtype, strict=False).to_physical()
        interval_keys = (
            intervals.select(start=compute_sort_key(ticker_id, "start"), end=compute_sort_key(ticker_id, "end"))
            .drop_nulls()
            .sort("start")
        )
        bar_keys = bars.select(compute_sort_key(ticker_id, "date")).to_series()
        dates = dates.filter(
            interval_keys["start"].search_sorted(bar_keys, "right")
            > interval_keys["end"].search_sorted(bar_keys, "left")
        )
    return dates.value_counts()


def compute_daily_member_counts(
    bars: pl.DataFrame, intervals: pl.DataFrame | None, days: pl.Series, diagnostics: ImportDiagnostics
) -> MembersADay:
    """Return the minimum, median and maximum daily count of constituents with a bar."""
    counts = count_daily_members(bars, intervals).sort("count")
    if counts.is_empty():
        raise BadDataError(
            f"No member has a bar from {days[0]} to {days[-1]}. Check the members' dates, and lower any --min option"
        )
    if (last_member_date := counts.select(pl.col("date").max()).item()) < days[-1]:
        diagnostics.add_warning(
            f"No member has a bar after {last_member_date}. Pass --members with a file that runs to {days[-1]}"
        )
    minimum, median, maximum = counts["count"].gather([0, counts.height // 2, -1])
    if median < MIN_MEMBERS:
        diagnostics.add_warning(
            f"Most days have fewer than {MIN_MEMBERS} members, and no factor can be scored on such a day"
        )
    return MembersADay(least=minimum, median=median, most=maximum)
