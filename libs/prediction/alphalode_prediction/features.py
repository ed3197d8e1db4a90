"""Factors and labels, normalized within each day. No day's values depend on another day's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.engine import Factor, Sample, rank_factors
from alphalode_factors.engine.arrays import Floats, Indices, Ranks
from alphalode_factors.engine.kernels.jit import jit_entry_point
from alphalode_research.config.trading import FactorOrigin, LabelTransform, PredictionConfig

MAX_ZSCORE = 3.0
# Values are multiples of 1 / this scale, so sums of their products are exact in float64, in any order.
FIXED_POINT_SCALE = 4096
SQRT_3 = 3**0.5
# About the standard deviation of a 10-day return, so excess returns get the same precision as z-scores.
EXCESS_RETURN_SCALE = 1 / 16

FeatureColumn = NDArray[np.int16]  # Fixed-point, because hundreds are in memory at once.
Float32Array = NDArray[np.float32]


class ModelInput(NamedTuple):
    """A factor for the prediction model, of either sign. `origin` selects its shrinkage weight in the settings."""

    name: str
    factor: Factor
    origin: FactorOrigin = "accepted"


@dataclass(frozen=True, eq=False)
class Features:
    """One column for each factor over the sample's member-days, at 2 bytes a value. A missing value is 0."""

    sample: Sample
    normalise: str
    columns: dict[str, FeatureColumn]
    origins: dict[str, FactorOrigin]

    @classmethod
    def from_inputs(
        cls, sample: Sample, inputs: Sequence[ModelInput], settings: PredictionConfig, threads: int = 1
    ) -> Features:
        """Compute the features of `inputs`.

        They serve every fit and factor subset with the same `settings.normalise`.
        """
        if repeated := [
            name for name, count in Counter(model_input.name for model_input in inputs).items() if count > 1
        ]:
            raise ValueError(f"more than one factor is named {repeated[0]!r}")
        columns = _normalize_factors(
            sample, [model_input.factor for model_input in inputs], settings.normalise, threads
        )
        columns_by_name = {model_input.name: column for model_input, column in zip(inputs, columns, strict=True)}
        return cls(
            sample,
            settings.normalise,
            columns_by_name,
            {model_input.name: model_input.origin for model_input in inputs},
        )

    def check_normalization(self, settings: PredictionConfig) -> None:
        if self.normalise != settings.normalise:
            raise ValueError(f"the factors were normalised by {self.normalise}, not by {settings.normalise}")

    def select_columns(self, names: Sequence[str]) -> list[FeatureColumn]:
        if missing := [name for name in names if name not in self.columns]:
            raise ValueError(f"the model needs factors that were not given: {', '.join(missing)}")
        return [self.columns[name] for name in names]


def from_fixed_point(values: FeatureColumn | Floats) -> Float32Array:
    return np.multiply(values, 1 / FIXED_POINT_SCALE, dtype=np.float32)


def normalize_label(sample: Sample, transform: LabelTransform) -> Float32Array:
    if transform == "rank":
        return from_fixed_point(_center_ranks(sample, sample.label_ranks))
    if transform == "zscore":
        return from_fixed_point(_to_fixed_point(_compute_clipped_zscores(sample.label, sample.day)))
    return from_fixed_point(_to_fixed_point(_center_by_day(sample.label, sample.day) / EXCESS_RETURN_SCALE))


def standardize_by_day(column: Floats, day: Indices) -> Floats:
    """Scale `column` to mean 0 and standard deviation 1 each day. Missing values and constant days become 0."""
    is_finite = np.isfinite(column)
    centered = _center_by_day(column, day)
    std = np.sqrt(_compute_daily_mean(centered**2, is_finite, day))
    tolerance = 1e-12 * _compute_daily_mean(np.where(is_finite, np.abs(column), 0.0), is_finite, day)
    return np.asarray(centered / np.where(std > tolerance, std, np.inf))


def _normalize_factors(sample: Sample, factors: Sequence[Factor], method: str, threads: int) -> Iterator[FeatureColumn]:
    if method == "rank":
        return (_center_ranks(sample, ranks) for ranks in rank_factors(sample, factors, threads))
    grids = (grid for batch in sample.iter_grid_batches(factors, threads) for grid in batch)
    return (
        _to_fixed_point(_compute_clipped_zscores(grid.reshape(-1)[sample.cell], sample.day)).astype(np.int16)
        for grid in grids
    )


def _center_ranks(sample: Sample, grid: Ranks) -> FeatureColumn:
    """Center the engine's ranks, which are doubled and 0 where missing.

    Without ties, the standard deviation is about 1.
    """
    column = np.empty(len(sample), np.int16)
    _write_centered_ranks(column, grid.reshape(-1).take(sample.cell), sample.offsets)
    return column


@jit_entry_point
def _write_centered_ranks(column: FeatureColumn, ranks: Ranks, offsets: Indices) -> None:
    for day in range(len(offsets) - 1):
        out, day_ranks, count = column[offsets[day] : offsets[day + 1]], ranks[offsets[day] : offsets[day + 1]], 0
        for index in range(len(day_ranks)):
            count += day_ranks[index] > 0
        for index in range(len(day_ranks)):
            out[index] = np.rint(
                (day_ranks[index] - count - 1.0) / max(count, 1) * SQRT_3 * (day_ranks[index] > 0) * FIXED_POINT_SCALE
            )


def _compute_clipped_zscores(column: Floats, day: Indices) -> Floats:
    # Squares of values beyond float32 would overflow, and such values are clipped to MAX_ZSCORE anyway.
    limit = float(np.finfo(np.float32).max)
    return standardize_by_day(column.clip(-limit, limit), day).clip(-MAX_ZSCORE, MAX_ZSCORE)


def _center_by_day(column: Floats, day: Indices) -> Floats:
    is_finite = np.isfinite(column)
    return np.where(is_finite, column - _compute_daily_mean(np.where(is_finite, column, 0.0), is_finite, day), 0.0)


def _compute_daily_mean(column: Floats, is_finite: NDArray[np.bool_], day: Indices) -> Floats:
    return np.asarray(np.bincount(day, column) / np.maximum(np.bincount(day, is_finite), 1))[day]


def _to_fixed_point(column: Floats) -> Floats:
    return np.rint(column * FIXED_POINT_SCALE)
