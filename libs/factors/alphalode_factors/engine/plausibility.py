"""Detect a RankIC that is too high to be achieved without look-ahead. See docs/look-ahead.md."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.sample import Sample
from alphalode_factors.engine.scores import compute_daily_ics

MAX_LONG_RUN_RANK_IC = 0.15
DAILY_RANK_IC_STD = 0.2  # of a style factor in a large universe
STANDARD_ERRORS = 5
MIN_WINDOW_DAYS = 20
# A leak of one day's return has a RankIC of 0.8 at a horizon of 1, 0.25 at 10 and 0.1 at 60.
SHORT_HORIZONS = (1, 10)


class SkillWindow(NamedTuple):
    """The mean RankIC over consecutive days, and the highest plausible absolute value for it."""

    rank_ic: float
    limit: float
    horizon: int
    first: date
    last: date

    @property
    def limit_ratio(self) -> float:
        return abs(self.rank_ic) / self.limit


def get_test_horizons(horizon: int) -> list[int]:
    return [short for short in SHORT_HORIZONS if short < horizon] + [horizon]


def compute_rank_ic_limit(day_count: int, horizon: int, member_count: float) -> float:
    """The standard error is assumed, not estimated: an estimate from a few overlapping labels is far too small."""
    independent_periods = max(1.0, day_count / horizon)
    variance = (DAILY_RANK_IC_STD**2 + 1 / member_count) / independent_periods
    return MAX_LONG_RUN_RANK_IC + STANDARD_ERRORS * float(np.sqrt(variance))


def scan_windows(sample: Sample, values: Floats) -> Iterator[SkillWindow]:
    """Yield the strongest window of each length: the whole sample, then halves down to `MIN_WINDOW_DAYS`.

    `values` has one value per bar. Short windows expose a leak that affects only part of the sample.
    """
    daily = compute_daily_ics(sample, [values])[0].rank_ic
    valid = np.isfinite(daily)
    if not valid.any():
        return
    observed = np.isfinite(values[sample.bar]) & np.isfinite(sample.label)
    member_count = 1 / float(np.mean(1 / np.bincount(sample.day, observed, len(daily))[valid]))
    dates, cumulative = sample.dates[valid], np.concatenate([[0.0], np.cumsum(daily[valid])])
    day_count = len(dates)
    while True:
        means = (cumulative[day_count:] - cumulative[:-day_count]) / day_count
        start = int(np.argmax(np.abs(means)))
        limit = compute_rank_ic_limit(day_count, sample.horizon, member_count)
        first, last = dates[[start, start + day_count - 1]].tolist()
        yield SkillWindow(float(means[start]), limit, sample.horizon, first, last)
        if (day_count := day_count // 2) < MIN_WINDOW_DAYS:
            return


def find_implausible_window(samples: Sequence[Sample], values: Floats) -> SkillWindow | None:
    """Return the longest window over its limit, in the first of `samples` that has one."""
    return next(
        (window for sample in samples for window in scan_windows(sample, values) if window.limit_ratio > 1), None
    )
