"""Fits prediction models on past labels only, once or walk-forward."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from alphalode_factors.engine import Sample
from alphalode_prediction.features import Features
from alphalode_prediction.model import ModelFit, PredictionModel
from alphalode_prediction.models import get_blend_weights
from alphalode_prediction.predictor import TrainingSet, select_training_rows
from alphalode_research.config.trading import PredictionConfig


def fit_model(
    features: Features,
    settings: PredictionConfig,
    until: date,
    *,
    names: Sequence[str] | None = None,
    seed: int = 0,
    threads: int = 1,
) -> PredictionModel:
    """Fit a model of the factors `names` (default: all) on the sample's labels that are complete by `until`.

    With `settings.refit_days`, it is refitted at that interval up to the sample's last day, each time on the labels
    complete at that day's close. Factors whose origin has a shrinkage weight of 0 are excluded.

    The same `seed` gives the same bytes for any `threads`. Ridge does not use the seed. Raises ValueError without a
    factor, or with fewer than MIN_TRAINING_ROWS labeled member-days.
    """
    selected_names = list(features.columns) if names is None else names
    return fit_subsets(features, settings, until, [selected_names], seed=seed, threads=threads)[0]


def fit_subsets(
    features: Features,
    settings: PredictionConfig,
    until: date,
    subsets: Sequence[Sequence[str]],
    *,
    seed: int = 0,
    threads: int = 1,
) -> list[PredictionModel]:
    """Return the result of `fit_model` for each of `subsets` of factor names.

    Ridge solves all subsets from one Gram matrix, so use `model="ridge"` for drop-one and add-one tests: a further
    subset then costs milliseconds, whereas LightGBM retrains.
    """
    features.check_normalization(settings)
    requested_names = list(dict.fromkeys(name for subset in subsets for name in subset))
    features.select_columns(requested_names)  # Raises ValueError for a missing factor.
    shrinkage_weights = {
        name: weight for name in requested_names if (weight := getattr(settings, features.origins[name]))
    }
    weighted_subsets = [
        tuple(name for name in dict.fromkeys(subset) if name in shrinkage_weights) for subset in subsets
    ]
    if not all(weighted_subsets):
        raise ValueError(
            "there is no factor to combine: none was given, or each has a shrinkage weight of 0 in `baseline`, "
            "`accepted` or `runners_up`"
        )
    sample, predictor_types = features.sample, get_blend_weights(settings)

    def iter_fits(day: int) -> Iterator[ModelFit]:
        rows = select_training_rows(sample, day, settings.window_days)
        for names in weighted_subsets:
            weights = {name: shrinkage_weights[name] for name in names}
            training_set = TrainingSet(features, settings, weights, day, rows, seed, threads)
            predictors = [predictor_type.fit(training_set) for predictor_type in predictor_types]
            yield ModelFit.from_predictors(sample.dates[day].item(), len(rows), predictors)

    fits_by_subset = zip(*map(iter_fits, _get_fit_days(sample, settings, until)), strict=True)
    return [
        PredictionModel(settings=settings, names=names, fits=fits)
        for names, fits in zip(weighted_subsets, fits_by_subset, strict=True)
    ]


def check_training_rows(sample: Sample, settings: PredictionConfig, until: date) -> None:
    """Raise ValueError if `fit_model` would have too few rows.

    It reads the availability of labels, never their values.
    """
    horizons = {sample.horizon}
    for predictor_type in get_blend_weights(settings):
        horizons.update(predictor_type.list_label_horizons(settings, sample.horizon))
    for labeled_sample in map(sample.with_horizon, sorted(horizons)):
        for day in _get_fit_days(sample, settings, until):
            select_training_rows(labeled_sample, day, settings.window_days)


def _get_fit_days(sample: Sample, settings: PredictionConfig, until: date) -> range:
    first = int(np.searchsorted(sample.dates, np.datetime64(until), side="right")) - 1
    if first < 0:
        raise ValueError(f"the fit ends on {until}, before the sample's first day, {sample.dates[0]}")
    return range(first, len(sample.dates), settings.refit_days or len(sample.dates))
