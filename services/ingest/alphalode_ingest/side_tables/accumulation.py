"""Recognizes statement fields that accumulate over the fiscal year."""

import polars as pl

_MIN_PAIR_COUNT = 8
_MIN_AGREEMENT = 0.7


def is_year_to_date(rows: pl.DataFrame, name: str, period_months: int, fiscal_year_end: int) -> bool:
    """Return whether the field `name` grows within the fiscal year, and falls back at its start.

    A year's figure is several times its first period's. A seasonal business has that too, but not steady growth in
    between.
    """
    month = pl.col("date").dt.offset_by("-15d")
    month_index = month.dt.year() * 12 + month.dt.month().cast(pl.Int32) - fiscal_year_end
    periods = (
        rows.select("ticker", month=month_index, value=pl.col(name).abs())
        .filter(pl.col("value") > 0)
        .unique(["ticker", "month"], keep="first", maintain_order=True)
    )
    previous = periods.with_columns(pl.col("month") + period_months)
    ratio, starts_year = pl.col("value") / pl.col("value_right"), pl.col("month") % 12 == period_months
    pair_count, growth_share, reset_share = (
        periods.join(previous, on=["ticker", "month"])
        .select(
            pair_count=pl.len(),
            growth_share=(ratio > 1 + period_months / 24).filter(~starts_year).mean(),
            reset_share=(ratio < 0.75).filter(starts_year).mean(),
        )
        .row(0)
    )
    return bool(pair_count >= _MIN_PAIR_COUNT and min(growth_share or 0, reset_share or 0) >= _MIN_AGREEMENT)
