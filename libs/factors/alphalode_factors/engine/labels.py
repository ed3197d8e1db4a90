"""Forward returns."""

from collections.abc import Sequence

import numpy as np

from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_factors.engine.kernels.jit import jit_entry_point
from alphalode_factors.engine.panel import Panel

_COLLINEARITY_TOLERANCE = 1e-20  # Share of an exposure's sum of squares that remains when others span it.


def compute_forward_returns(panel: Panel, bars: Indices, horizon: int, days: int) -> Floats:
    """Return open[t + horizon + 1] / open[t + 1] - 1 for `bars`, reading only the first `days` of the calendar.

    The label is NaN without a bar at t + 1. Without a bar on the exit day, the last earlier close is used.
    """
    label, ends = np.full(len(bars), np.nan), panel.starts[1:]
    _fill_returns(
        label, bars, panel.ticker, ends, panel.day, panel.get_column("open"), panel.get_column("close"), horizon, days
    )
    return label


@jit_entry_point
def _fill_returns(
    label: Floats,
    bars: Indices,
    ticker: Indices,
    ends: Indices,
    day: Indices,
    opens: Floats,
    closes: Floats,
    horizon: int,
    days: int,
) -> None:
    for index, bar in enumerate(bars):
        exit_day, last = day[bar] + horizon + 1, min(bar + horizon + 1, ends[ticker[bar]] - 1)
        if last == bar or day[bar + 1] != day[bar] + 1 or exit_day >= days:
            continue
        while day[last] > exit_day:  # The ticker was suspended in between.
            last -= 1
        change = (opens[last] if day[last] == exit_day else closes[last]) / opens[bar + 1] - 1
        if np.isfinite(change):
            label[index] = change


def _demean_by_cell(values: Floats, cell: Indices) -> Floats:
    """Subtract from `values` the mean of their `cell`. A missing value becomes 0."""
    present = np.isfinite(values)
    means = np.bincount(cell, np.where(present, values, 0.0)) / np.maximum(np.bincount(cell, present), 1)
    return np.where(present, values - means[cell], 0.0)


def neutralize_label(label: Floats, day: Indices, fields: Sequence[Floats], groups: Sequence[Floats]) -> Floats:
    """Return the residual of a daily regression of `label` on `fields` and the dummies of `groups`.

    A missing group is a group of its own.
    """
    is_labeled = np.isfinite(label)
    day = day[is_labeled]
    codes = [np.unique(group[is_labeled], return_inverse=True)[1] for group in groups]
    codes.sort(key=lambda code: -code.max(initial=0))
    # Demeaning absorbs the largest grouping, and the rest are projected out one column at a time.
    cell = np.unique(day.astype(np.int64) * len(day) + codes[0], return_inverse=True)[1] if codes else day
    dummies = [(code == number).astype(np.float64) for code in codes[1:] for number in np.unique(code)]
    basis: list[Floats] = []

    def compute_residual(values: Floats) -> Floats:
        values = _demean_by_cell(values, cell)
        for unit in basis:
            values = values - unit * np.bincount(day, unit * values)[day]
        return values

    for exposure in [*(field[is_labeled] for field in fields), *dummies]:
        residual = compute_residual(exposure)
        squares, total_squares = (
            np.bincount(day, residual**2),
            np.bincount(day, np.where(np.isfinite(exposure), exposure, 0) ** 2),
        )
        basis.append(
            residual / np.sqrt(np.where(squares > _COLLINEARITY_TOLERANCE * total_squares, squares, np.inf))[day]
        )
    result = np.full(len(label), np.nan)
    result[is_labeled] = compute_residual(label[is_labeled])
    return result
