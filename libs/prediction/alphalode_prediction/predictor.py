"""The interface of a prediction model, and the training set that it is fitted on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from alphalode_factors.engine import Sample
from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_prediction.features import Features
from alphalode_research.config.trading import PredictionConfig

MIN_TRAINING_ROWS = 100
MAX_CONCURRENT_FITS = 4  # Each holds its training rows in memory.


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The input of one fit. `features` also covers later days, whose values and labels a fit must not use."""

    features: Features
    settings: PredictionConfig
    shrinkage_weights: Mapping[str, float]  # The model's factors, in order. Each weight is in (0, 1].
    day: int  # The index in the sample of the day at whose close the fit is made.
    rows: Indices  # The rows whose label is complete by `day`.
    seed: int
    threads: int

    @property
    def names(self) -> list[str]:
        return list(self.shrinkage_weights)


class Predictor(ABC):
    """One fitted model. Equal inputs must give identical bits, for any thread count."""

    state_key: ClassVar[str]  # The key of its state in a frozen model. It is stored, so it can never change.
    uses_seed: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def fit(cls, training_set: TrainingSet) -> Self: ...

    @abstractmethod
    def predict(self, features: Features, names: Sequence[str], rows: slice, threads: int) -> Floats:
        """Return a score on any scale for each of `rows`, which are whole days. `names` are the fit's factors."""

    @abstractmethod
    def serialize(self) -> Any:
        """Return the fitted state as a JSON-compatible value other than None."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Any) -> Self:
        """Restore a predictor from the result of `serialize`, or from its JSON round trip."""

    @classmethod
    def list_label_horizons(cls, settings: PredictionConfig, horizon: int) -> list[int]:
        """Return the horizon of the label of each sub-model that `fit` trains, given the campaign's `horizon`."""
        return [horizon]


def select_training_rows(sample: Sample, day: int, window: int) -> Indices:
    """Return the rows whose label is complete by `day`.

    Day t's label reads the open of t + horizon + 1, so later days are purged.
    """
    stop = max(day - sample.horizon, 0)
    start = sample.offsets[max(stop - window, 0) if window else 0]
    rows = start + np.flatnonzero(np.isfinite(sample.label[start : sample.offsets[stop]]))
    if len(rows) < MIN_TRAINING_ROWS:
        raise ValueError(
            f"only {len(rows)} member-days have a complete {sample.horizon}-day label by {sample.dates[day]}, "
            f"and a fit needs {MIN_TRAINING_ROWS}: train on a longer span"
        )
    return np.asarray(rows, np.int32)
