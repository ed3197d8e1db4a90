"""Cross-sectional operators that need a sort or a regression, computed in numpy on one day's stocks at a time.

Each function takes `is_member` and its inputs, one value for each stock with a bar that day, then its parameters.
No sum goes through BLAS, whose rounding depends on the thread count.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_factors.engine.kernels.lanes import WIDTH
from alphalode_factors.engine.layout import Grid
from alphalode_factors.ir.graph import Param

type Mask = NDArray[np.bool_]
type DayFunction = Callable[..., Floats | float]

# A regressor is collinear if the others leave less than this share of its norm.
_COLLINEARITY_TOLERANCE = 1e-9
# The grouping with the most groups is absorbed. Each group of the others is a column, at quadratic cost.
MAX_DUMMY_COUNT = 300


def compute_quantile(is_member: Mask, inputs: Sequence[Floats], q: float) -> Floats | float:
    [x] = inputs
    ordered = np.sort(x[is_member & np.isfinite(x)])
    if not len(ordered):
        return np.nan
    index, fraction = divmod(q * (len(ordered) - 1), 1)
    low, high = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
    return float(low + fraction * (high - low))


def _demean_by_group(x: Floats, codes: Indices, is_fitted: Mask) -> Floats:
    """Subtract the mean of each group's fitted rows. Sums are relative to one of them, so a constant gives exact 0."""
    group_count, fitted_codes = int(codes.max(initial=0)) + 1, codes[is_fitted]
    pivots = np.full(group_count, np.nan)
    np.fmax.at(pivots, fitted_codes, x[is_fitted])
    shifted = x - pivots[codes]
    totals = np.bincount(fitted_codes, shifted[is_fitted], group_count)
    means: Floats = totals / np.bincount(fitted_codes, minlength=group_count)
    demeaned: Floats = shifted - means[codes]
    return demeaned


def _encode_groups(groups: Floats) -> Indices:
    return np.unique(groups, return_inverse=True)[1]


def compute_group_std(is_member: Mask, inputs: Sequence[Floats]) -> Floats:
    x, groups = inputs
    codes, is_fitted = _encode_groups(groups), is_member & np.isfinite(x) & np.isfinite(groups)
    squares = np.bincount(codes[is_fitted], _demean_by_group(x, codes, is_fitted)[is_fitted] ** 2, len(x))
    counts = np.bincount(codes[is_fitted], minlength=len(x))
    return np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))[codes]


def _build_dummies(groupings: Sequence[Indices]) -> list[Floats]:
    if (dummy_count := sum(int(codes.max()) + 1 for codes in groupings)) > MAX_DUMMY_COUNT:
        raise ValueError(
            f"cs_neutralize got {dummy_count} groups besides its largest grouping, and the limit is "
            f"{MAX_DUMMY_COUNT}; use a coarser grouping"
        )
    return [(codes == code).astype(np.float64) for codes in groupings for code in range(codes.max() + 1)]


def _compute_norm(x: Floats) -> float:
    return float(np.sqrt(np.square(x).sum()))


def _project_out(x: Floats, regressors: Sequence[Floats], codes: Indices, is_fitted: Mask) -> Floats:
    """Return the residual of `x` on `regressors` and the dummies of `codes`, by Gram-Schmidt on the fitted rows."""
    basis = np.empty((0, len(x)))
    is_determined = np.ones(len(x), np.bool_)

    def compute_residual(values: Floats) -> tuple[Floats, float]:
        residual = _demean_by_group(values, codes, is_fitted)
        tolerance = _COLLINEARITY_TOLERANCE * _compute_norm(residual[is_fitted])
        for _ in range(2 if len(basis) else 0):  # The second pass restores the orthogonality that rounding loses.
            weights = np.einsum("kn,n->k", basis[:, is_fitted], residual[is_fitted])
            residual = residual - np.einsum("k,kn->n", weights, basis)
        return residual, tolerance

    for regressor in regressors:
        residual, tolerance = compute_residual(regressor)
        if (norm := _compute_norm(residual[is_fitted])) > tolerance:
            basis = np.vstack([basis, residual / norm])
        else:  # Its coefficient is arbitrary, and so is the residual of a non-member that breaks the collinearity.
            is_determined &= np.abs(residual) <= tolerance
    residual, tolerance = compute_residual(x)
    return np.where(is_determined, np.where(np.abs(residual) <= tolerance * 1e-3, 0.0, residual), np.nan)


def compute_regression_residual(is_member: Mask, inputs: Sequence[Floats], group_count: int) -> Floats:
    result, is_complete = np.full(len(is_member), np.nan), np.isfinite(inputs).all(axis=0)
    if not (is_member & is_complete).any():
        return result
    x, *regressors = (values[is_complete] for values in inputs)
    numeric_count = len(regressors) - group_count
    groupings = sorted(map(_encode_groups, regressors[numeric_count:]), key=lambda codes: -codes.max())
    absorbed, *others = groupings or [np.zeros(len(x), np.int64)]
    columns = [*regressors[:numeric_count], *_build_dummies(others)]
    result[is_complete] = _project_out(x, columns, absorbed, is_member[is_complete])
    return result


DAY_FUNCTIONS: Mapping[str, DayFunction] = {
    "cs_quantile": compute_quantile,
    "cs_group_std": compute_group_std,
    "cs_regression_residual": compute_regression_residual,
}


def apply_by_day(
    function: DayFunction, grid: Grid, members: Floats, inputs: Sequence[Floats], params: Sequence[Param]
) -> Floats:
    """Apply `function` to the bars of each day of `grid`. `members` is 0 for a member and NaN otherwise."""
    result = grid.allocate_array(fill=np.nan)
    for first, end in pairwise(grid.starts):
        for lane in range(WIDTH):
            cells = (first + np.flatnonzero(grid.bars[first:end, lane] >= 0)) * WIDTH + lane
            day_inputs = [values.take(cells) for values in inputs]
            result.reshape(-1)[cells] = function(members.take(cells) == 0, day_inputs, *params)
    return result
