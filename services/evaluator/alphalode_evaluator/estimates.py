"""Converts daily series to estimates with 95% confidence intervals."""

from math import nan

import numpy as np
import polars as pl

from alphalode_evaluator.handlers.mining import LAG_HORIZONS, compute_statistic
from alphalode_factors.engine import DailyIc, Sample
from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio import BacktestSummary, summarize_backtest
from alphalode_portfolio.capacity import CapacityPoint
from alphalode_proto import v1 as pb

# Kiefer and Vogelsang's 97.5% point for a Newey-West t, in powers of lag / days. On one year of overlapping labels,
# the normal 1.96 gives an interval that is too narrow.
_CRITICAL_VALUE_COEFFICIENTS = (1.96, 2.9694, 0.416, -0.5324)


def estimate_mean(daily: Floats, horizon: int) -> pb.Estimate:
    """Return the mean of the valid days of `daily`.

    Its interval is NaN if there are fewer of them than the Newey-West lag.
    """
    statistic = compute_statistic(daily, horizon)
    if not statistic.days:
        return pb.Estimate(value=nan, low=nan, high=nan)
    lag_ratio = (LAG_HORIZONS * horizon + 1) / statistic.days
    critical_value = sum(
        coefficient * lag_ratio**power for power, coefficient in enumerate(_CRITICAL_VALUE_COEFFICIENTS)
    )
    half_width = nan if lag_ratio > 1 else critical_value * statistic.mean / statistic.t if statistic.t else 0.0
    return pb.Estimate(value=statistic.mean, low=statistic.mean - half_width, high=statistic.mean + half_width)


def get_verdict(added: pb.Estimate) -> str:
    return "adds" if added.low > 0 else "harms" if added.high < 0 else "unclear"


def select_valid_days(sample: Sample, daily: DailyIc) -> pl.DataFrame:
    frame = pl.DataFrame({"date": sample.dates, "ic": daily.ic, "rank_ic": daily.rank_ic})
    return frame.filter(np.isfinite(daily.rank_ic))


def summarize_skill(daily: pl.DataFrame, horizon: int) -> pb.Skill:
    ic, rank_ic = daily["ic"].to_numpy(), daily["rank_ic"].to_numpy()
    icir, rank_icir = (compute_statistic(series, horizon).ir if daily.height else nan for series in (ic, rank_ic))
    return pb.Skill(
        ic=estimate_mean(ic, horizon),
        rank_ic=estimate_mean(rank_ic, horizon),
        icir=icir,
        rank_icir=rank_icir,
        days=daily.height,
    )


def to_returns_message(summary: BacktestSummary) -> pb.Returns:
    message = pb.Returns(
        against=summary.against,
        drawdown=summary.drawdown,
        excess_drawdown=summary.excess_drawdown,
        turnover=summary.turnover,
        days=summary.days,
        tracking_error=summary.tracking_error,
        predicted_tracking_error=summary.predicted_tracking_error,
    )
    for name, (low, high) in summary.intervals.items():
        getattr(message, name).CopyFrom(pb.Estimate(value=getattr(summary, name), low=low, high=high))
    return message


def to_capacity_message(point: CapacityPoint) -> pb.CapacityPoint:
    return pb.CapacityPoint(
        cash=point.cash,
        impact=point.impact,
        max_participation=point.max_participation,
        gross_exposure=point.gross_exposure,
        returns=to_returns_message(point.summary),
    )


def estimate_excess_return(daily: pl.DataFrame, baseline_daily: pl.DataFrame, days_per_year: int) -> pb.Estimate:
    """Return the annual net excess return of the backtest `daily`, with the backtest `baseline_daily` as its
    benchmark.
    """
    return to_returns_message(
        summarize_backtest(
            daily.drop("tracked", strict=False).with_columns(
                benchmark=baseline_daily["gross"] - baseline_daily["cost"]
            ),
            days_per_year,
        )
    ).aer


def group_by_year(daily: pl.DataFrame) -> dict[int, pl.DataFrame]:
    """Return the rows of `daily` for each calendar year that has at least two."""
    years = daily.group_by(pl.col("date").dt.year().alias("year"), maintain_order=True)
    return {int(str(year)): rows for (year,), rows in years if rows.height > 1}
