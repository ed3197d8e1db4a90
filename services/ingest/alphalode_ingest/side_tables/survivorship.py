"""Finds columns whose mere presence predicts later membership, as when a vendor covers today's constituents only."""

from datetime import date, timedelta
from typing import NamedTuple

import polars as pl

_MIN_HORIZON = timedelta(days=365)
_SAMPLE_DAY_COUNT = 9
_MIN_Z_SCORE, _MIN_RATE_DIFFERENCE = 4.0, 0.25


class SurvivalRates(NamedTuple):
    day: date
    present: float  # the share of tickers with a value on `day` that are constituents at the end
    absent: float


def sample_survival(bars: pl.DataFrame, members: pl.DataFrame | None, last_day: date) -> pl.DataFrame:
    """Return `bars` on a few days well before `last_day`, with whether each ticker is a constituent then and at the
    end.
    """
    days = bars["date"].unique().sort()
    days = days.filter(days <= last_day)
    early_days = days.filter(days <= last_day - _MIN_HORIZON)
    sample_days = early_days.gather_every(len(early_days) // _SAMPLE_DAY_COUNT + 1)
    # Several final days, so that a short suspension is not a delisting.
    final_bars = bars.select("ticker", "date").filter(pl.col("date").is_in(days.tail(20).implode()))
    survivors = final_bars.filter(_get_membership(final_bars, members))["ticker"].unique()
    sample = bars.filter(pl.col("date").is_in(sample_days.implode()))
    return sample.with_columns(
        _get_membership(sample, members).alias("\0member"),
        pl.col("ticker").is_in(survivors.implode()).alias("\0survives"),
    )


def _get_membership(bars: pl.DataFrame, members: pl.DataFrame | None) -> pl.Series:
    if members is None:
        return pl.repeat(True, bars.height, eager=True)
    intervals = bars.select("ticker", "date").join_asof(
        members.sort("start"), left_on="date", right_on="start", by="ticker", check_sortedness=False
    )
    return (intervals["date"] <= intervals["end"]).fill_null(False)


def find_survivorship(sample: pl.DataFrame, name: str) -> SurvivalRates | None:
    """Return the most significant rates if having a value of `name` predicts survival, else None.

    Tickers are compared within one day and one current membership, which are both known that day.
    """
    is_present, survives = pl.col(name).is_not_null(), pl.col("\0survives")
    rates = sample.group_by("date", "\0member").agg(
        present=survives.filter(is_present).mean(),
        absent=survives.filter(~is_present).mean(),
        variance=survives.mean() * (1 - survives.mean()) * (1 / is_present.sum() + 1 / (~is_present).sum()),
    )
    # Outside the universe a missing value is expected: a point-in-time table covers a ticker only once it has joined.
    signed_difference = pl.col("present") - pl.col("absent")
    difference = pl.when(pl.col("\0member")).then(signed_difference.abs()).otherwise(signed_difference)
    z_score = difference / pl.col("variance").sqrt()
    significant = rates.filter(difference >= _MIN_RATE_DIFFERENCE, z_score >= _MIN_Z_SCORE).sort(z_score, "date")
    # One day alone may be an event, such as a merger wave.
    if significant["date"].n_unique() < 2:
        return None
    return SurvivalRates(*significant.select("date", "present", "absent").row(-1))
