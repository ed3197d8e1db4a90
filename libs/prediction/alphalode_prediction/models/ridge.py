"""Ridge regression without an intercept, because the factors and the label are already centered each day."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from threadpoolctl import ThreadpoolController

from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_prediction.features import FeatureColumn, Features, Float32Array, from_fixed_point, normalize_label
from alphalode_prediction.predictor import Predictor, TrainingSet
from alphalode_research.config.trading import LabelTransform

CHUNK_ROWS = 8192
MAX_CACHED_GRAMS = 32  # For each `Features`; every refit has its own Gram matrix.

# Keyed by label transform, first row and last row.
_gram_cache: WeakKeyDictionary[Features, LRUCache[tuple[str, int, int], Floats]] = WeakKeyDictionary()
_gram_lock = threading.Lock()
_get_threadpool_controller = cache(ThreadpoolController)  # Its constructor scans the loaded libraries.


@dataclass(frozen=True)
class RidgePredictor(Predictor):
    state_key = "weights"
    uses_seed = False

    weights: tuple[float, ...]

    @classmethod
    def fit(cls, training_set: TrainingSet) -> Self:
        settings = training_set.settings
        gram = _get_gram_matrix(training_set.features, training_set.names, settings.label, training_set.rows)
        # With this penalty, an uncorrelated factor's Ridge weight is multiplied by its shrinkage weight.
        penalties = (1 + settings.ridge_penalty) / np.array(list(training_set.shrinkage_weights.values())) - 1
        # LAPACK's last bits depend on its thread count.
        with _get_threadpool_controller().limit(limits=1, user_api="blas"):
            return cls(tuple(np.linalg.solve(gram[:-1, :-1] + np.diag(penalties), gram[:-1, -1]).tolist()))

    def predict(self, features: Features, names: Sequence[str], rows: slice, threads: int) -> Floats:
        # Columns are added one by one, because a matrix product's last bits depend on its row count.
        total = np.zeros(rows.stop - rows.start)
        for weight, column in zip(self.weights, features.select_columns(names), strict=True):
            total += np.float64(weight) * from_fixed_point(column[rows])
        return total

    def serialize(self) -> tuple[float, ...]:
        return self.weights

    @classmethod
    def from_state(cls, state: Sequence[float]) -> Self:
        return cls(tuple(state))


PREDICTOR = RidgePredictor


def _compute_gram_matrix(columns: Sequence[FeatureColumn], label: Float32Array, rows: Indices) -> Floats:
    """Return the Gram matrix of `columns` followed by `label` on `rows`, divided by the row count."""
    gram = np.zeros((len(columns) + 1,) * 2)
    # Under load, BLAS threads spend ten times the work waiting for each other.
    with _get_threadpool_controller().limit(limits=1, user_api="blas"):
        for start in range(0, len(rows), CHUNK_ROWS):
            chunk = rows[start : start + CHUNK_ROWS]
            block = np.array([*(from_fixed_point(column.take(chunk)) for column in columns), label[chunk]], np.float64)
            gram += block @ block.T
    return gram / len(rows)


def _get_gram_matrix(features: Features, names: Sequence[str], transform: LabelTransform, rows: Indices) -> Floats:
    """Return the submatrix for `names` of all factors' Gram matrix.

    Its sums are exact, so it equals a direct computation.
    """
    with _gram_lock:
        grams, key = (
            _gram_cache.setdefault(features, LRUCache(MAX_CACHED_GRAMS)),
            (transform, int(rows[0]), int(rows[-1])),
        )
        if key not in grams:
            label = normalize_label(features.sample, transform)
            grams[key] = _compute_gram_matrix(list(features.columns.values()), label, rows)
    index_by_name = {name: index for index, name in enumerate(features.columns)}
    indices = [*(index_by_name[name] for name in names), len(index_by_name)]
    return grams[key][np.ix_(indices, indices)]
