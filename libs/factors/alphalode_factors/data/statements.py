"""Reads a statement field point in time: its latest value, its value in earlier periods, and its trailing sum.

Every value is computed from the reports that were visible on its day, each period in its latest visible version.
"""

from dataclasses import dataclass

import polars as pl

_DAYS_PER_MONTH = 365.25 / 12
_MAX_PERIOD_OFFSET_DAYS = 45  # Fiscal quarters of 12 to 16 weeks do not end on month ends.


@dataclass(frozen=True, eq=False)
class StatementField:
    """
    reports: ticker (String), date (the period's end), start (the first day visible) and value, sorted by ticker, start
        and date. A period that occurs again is restated.
    """

    reports: pl.DataFrame
    period_months: int
    expire_days: int  # counted from the first report of the latest period
    accumulation: str = ""  # "year-to-date", "per-period", or "" for a balance or ratio
    fiscal_year_end: int = 12


def compute_statement_values(
    field: StatementField, keys: pl.DataFrame, lag: int = 0, *, is_trailing: bool = False
) -> pl.Series:
    """Return a value of `field` for each ticker and date of `keys`, which are sorted by date within each ticker.

    It is that of `lag` periods before the latest visible one, summed over twelve months if `is_trailing`. It is null if
    a period that it needs has no report.
    """
    reports = field.reports.with_columns(pl.col("value").forward_fill().over("ticker", "date"))
    # One state for each day on which a ticker's reports change. A late report never displaces a newer period.
    states = (
        reports.select("ticker", "start", latest=pl.col("date").cum_max().over("ticker"))
        .unique(["ticker", "start"], keep="last", maintain_order=True)
        .with_columns(end=pl.col("start").min().over("ticker", "latest") + pl.duration(days=field.expire_days))
    )

    def find_values(months_back: pl.Expr | int) -> pl.Series:
        return _find_period_values(reports, states, lag * field.period_months + months_back, field.period_months)

    if not is_trailing or field.period_months == 12:
        values = find_values(0)
    elif field.accumulation == "year-to-date":
        month = (pl.col("latest") - pl.duration(days=15)).dt.month().cast(pl.Int32) - lag * field.period_months
        elapsed_months = (month - field.fiscal_year_end - 1) % 12 + 1
        current, is_full_year = find_values(0), states.select(elapsed_months == 12).to_series()
        values = current.zip_with(is_full_year, current + find_values(elapsed_months) - find_values(12))
    else:
        values = sum(map(find_values, range(field.period_months, 12, field.period_months)), find_values(0))
    joined = keys.select("ticker", "date").join_asof(
        states.with_columns(value=values), left_on="date", right_on="start", by="ticker", check_sortedness=False
    )
    return joined.select(pl.when(pl.col("date") <= pl.col("end")).then("value")).to_series()


def _find_period_values(
    reports: pl.DataFrame, states: pl.DataFrame, months_back: pl.Expr | int, period_months: int
) -> pl.Series:
    """Return, for each of `states`, the value of the visible period that ends nearest to `months_back` before its
    latest.
    """
    tolerance = min(_MAX_PERIOD_OFFSET_DAYS, 14 * period_months + 3)
    day = pl.col("date").cast(pl.Int32)
    target = (pl.col("latest").cast(pl.Int32) - months_back * _DAYS_PER_MONTH).round().cast(pl.Int32)
    # A period is listed in both buckets that its tolerance reaches, so that an equi-join finds every candidate.
    periods = reports.group_by("ticker", "date").agg(first_start=pl.col("start").min())
    buckets = pl.concat(
        periods.with_columns(bucket=(day + offset) // (2 * tolerance)) for offset in (-tolerance, tolerance)
    )
    distance = (day - pl.col("target")).abs()
    nearest = (
        states.with_row_index()
        .with_columns(target=target, bucket=target // (2 * tolerance))
        .join(buckets, on=["ticker", "bucket"])
        .filter(pl.col("first_start") <= pl.col("start"), distance <= tolerance)
        .sort("index", distance, "date")
        .unique("index", keep="first", maintain_order=True)
        .join_asof(reports, on="start", by=["ticker", "date"], check_sortedness=False)
    )
    return (
        states.select("ticker").with_row_index().join(nearest, on="index", how="left", maintain_order="left")["value"]
    )
