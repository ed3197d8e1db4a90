"""Gradient-boosted tree models, serialized in LightGBM's text format. LightGBM is imported on first use."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from alphalode_factors.engine import Sample
from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_prediction.features import (
    FeatureColumn,
    Features,
    Float32Array,
    from_fixed_point,
    normalize_label,
    standardize_by_day,
)
from alphalode_prediction.predictor import MAX_CONCURRENT_FITS, Predictor, TrainingSet, select_training_rows
from alphalode_research.config.trading import PredictionConfig

MAX_BIN_COUNT = 15
COLUMN_PREFIX = "Column_"  # LightGBM's default prefix for feature names.
MIN_LEAF_ROWS = 20
CHUNK_ROWS = 65_536
LARGE_TABLE_VALUES = 1 << 28
MIN_SUBSAMPLED_ROWS = 50_000  # Below this, subsampling days saves little time.

# An unbinned table takes eight times the memory of its bins, so large tables are binned one at a time.
_binning_lock = threading.Lock()


@dataclass(frozen=True)
class LightGbmPredictor(Predictor):
    """The tree models of `prediction.forests`, whose daily z-scores are summed."""

    state_key = "trees"

    tree_models: tuple[str, ...]

    @classmethod
    def fit(cls, training_set: TrainingSet) -> Self:
        config_indices = range(len(training_set.settings.forests))
        with ThreadPoolExecutor(min(training_set.threads, MAX_CONCURRENT_FITS)) as executor:
            return cls(tuple(executor.map(partial(_fit_tree_model, training_set), config_indices)))

    def predict(self, features: Features, names: Sequence[str], rows: slice, threads: int) -> Floats:
        scores = _predict_trees(self.tree_models, [column[rows] for column in features.select_columns(names)], threads)
        if len(scores) == 1:
            return np.asarray(scores[0])
        return np.asarray(np.sum([standardize_by_day(values, features.sample.day[rows]) for values in scores], axis=0))

    def serialize(self) -> tuple[str, ...]:
        return self.tree_models

    @classmethod
    def from_state(cls, state: Sequence[str]) -> Self:
        return cls(tuple(state))

    @classmethod
    def list_label_horizons(cls, settings: PredictionConfig, horizon: int) -> list[int]:
        return [max(round(config.horizons * horizon), 1) for config in settings.forests]


PREDICTOR = LightGbmPredictor


def _fit_tree_model(training_set: TrainingSet, config_index: int) -> str:
    """Fit one of `prediction.forests`. Each gets its own seed, and so different days, factors and split thresholds."""
    features, settings, names = training_set.features, training_set.settings, training_set.names
    seed, config = training_set.seed * len(settings.forests) + config_index, settings.forests[config_index]
    horizon = LightGbmPredictor.list_label_horizons(settings, features.sample.horizon)[config_index]
    labeled_sample = features.sample.with_horizon(horizon)
    labeled_rows = select_training_rows(labeled_sample, training_set.day, settings.window_days)
    rows = _subsample_days(features.sample, labeled_rows, settings.day_step, seed)
    baseline = {index: name for index, name in enumerate(names) if features.origins[name] == "baseline"}
    used_names = baseline if config.baseline_only and baseline else dict(enumerate(names))
    columns = {index: features.columns[name] for index, name in used_names.items()}
    weights = [training_set.shrinkage_weights[name] for name in used_names.values()]
    label = normalize_label(labeled_sample, config.label or settings.label)
    return _train_trees(columns, label, rows, weights, settings, seed)


def _subsample_days(sample: Sample, rows: Indices, step: int | None, seed: int) -> Indices:
    """Return the `rows` of every `step`th day. Adjacent days' labels overlap, so the skipped days add little."""
    step = step or max(min(sample.horizon // 3, len(rows) // MIN_SUBSAMPLED_ROWS), 1)
    days = np.unique(sample.day[rows])
    return rows[np.isin(sample.day[rows], days[seed % min(step, len(days)) :: step])]


def _train_trees(
    columns: Mapping[int, FeatureColumn],
    label: Float32Array,
    rows: Indices,
    shrinkage_weights: Sequence[float],
    settings: PredictionConfig,
    seed: int,
) -> str:
    """Train one tree model on `rows`, and return it as text.

    `columns` is keyed by index in the prediction model. `shrinkage_weights` scales each column's split gain, so a
    shrunk factor must be that much better to be used.
    """
    import lightgbm

    parameters = {
        "objective": "regression",
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "min_data_in_leaf": max(round(settings.leaf_share * settings.row_share * len(rows)), MIN_LEAF_ROWS),
        "feature_fraction": min(1.0, settings.tree_factors / len(columns)),
        "extra_trees": settings.random_splits,
        "bagging_fraction": settings.row_share,
        "bagging_freq": 1,
        "feature_contri": list(shrinkage_weights),
        "max_bin": MAX_BIN_COUNT,
        "bin_construct_sample_cnt": 20_000,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,  # LightGBM's threads stall each other under load, so fits run in parallel instead.
        "verbosity": -1,
    }
    with _binning_lock if len(columns) * len(rows) > LARGE_TABLE_VALUES else nullcontext():
        dataset = lightgbm.Dataset(_build_table(columns, rows), label[rows], params=parameters).construct()
    text = lightgbm.train(parameters, dataset, settings.trees).model_to_string()
    # The text after the trees holds the parameters, which prediction does not read.
    return "".join(text.partition("end of trees\n")[:2])


def _build_table(columns: Mapping[int, FeatureColumn], rows: Indices) -> pl.DataFrame:
    """Return `rows` as a frame. LightGBM bins a frame by column, which is faster than binning a matrix by row."""
    # One allocation, which the allocator returns to the system.
    table = np.empty((len(columns), len(rows)), np.float32)
    for values, column in zip(table, columns.values(), strict=True):
        values[:] = from_fixed_point(column.take(rows))
    return pl.DataFrame({f"{COLUMN_PREFIX}{index}": values for index, values in zip(columns, table, strict=True)})


def _predict_trees(tree_models: Sequence[str], columns: Sequence[FeatureColumn], threads: int) -> Floats:
    """Return the scores by tree model and row."""
    import lightgbm

    boosters = [lightgbm.Booster(model_str=trees) for trees in tree_models]
    column_indices = [
        [int(name.removeprefix(COLUMN_PREFIX)) for name in booster.feature_name()] for booster in boosters
    ]
    result = np.empty((len(tree_models), len(columns[0])))
    for start in range(0, len(columns[0]), CHUNK_ROWS):
        block = np.stack([column[start : start + CHUNK_ROWS] for column in columns], axis=1)
        for scores, booster, indices in zip(result, boosters, column_indices, strict=True):
            scores[start : start + CHUNK_ROWS] = booster.predict(
                from_fixed_point(block.take(indices, axis=1)), num_threads=threads
            )
    return result
