"""Blends and smooths the predictors' scores.

A day's scores depend only on the days of its smoothing window.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

import numpy as np
import polars as pl

from alphalode_factors.engine import DailyIc, Panel, Sample, compute_daily_ics
from alphalode_factors.engine.arrays import Floats, Indices
from alphalode_prediction.features import Features, ModelInput, standardize_by_day
from alphalode_prediction.model import ModelFit, PredictionModel
from alphalode_prediction.models import get_blend_weights


@dataclass(frozen=True, eq=False)
class Prediction:
    """The score of every constituent with a bar: a daily z-score before smoothing, higher for a higher expected return.

    `values` has one value for each bar of `panel`, NaN where not scored. The engine accepts it as a factor.
    """

    panel: Panel
    values: Floats

    def to_frame(self) -> pl.DataFrame:
        """Return date, ticker and score, sorted by date and ticker, as `run_backtest` takes them."""
        bars = np.flatnonzero(np.isfinite(self.values))
        return self.panel.get_keys(bars).with_columns(pl.Series("score", self.values[bars])).sort("date", "ticker")

    def compute_daily_ic(self, sample: Sample) -> DailyIc:
        """Return the IC and RankIC on each day of `sample`, which must be on the same panel."""
        return compute_daily_ics(sample, [self.values])[0]


def predict_scores(
    model: PredictionModel, features: Features, first: date, last: date | None = None, threads: int = 1
) -> Prediction:
    """Return the scores from `first` to `last` (default: the sample's end), on precomputed `features`.

    Raises ValueError if `first` precedes the first fit's `until`, which would be in-sample, or if the sample lacks days
    of the smoothing window.
    """
    sample, settings = features.sample, model.settings
    features.check_normalization(settings)
    start = int(np.searchsorted(sample.dates, np.datetime64(first)))
    stop = len(sample.dates) if last is None else int(np.searchsorted(sample.dates, np.datetime64(last), side="right"))
    if start >= stop:
        raise ValueError(f"the data has no day to score from {first} to {last or sample.dates[-1]}")
    if sample.dates[start] < model.fits[0].until:
        raise ValueError(f"the model was fitted on data up to {model.fits[0].until}, so it cannot score {first}")
    if (first_read_day := start - (settings.smoothing_days - 1)) < 0:
        raise ValueError(
            f"smoothing reads {settings.smoothing_days - 1} trading days before {first}, but the data has {start}"
        )
    refit_days = np.searchsorted(sample.dates, np.array([fit.until for fit in model.fits[1:]], "datetime64[D]"))
    row_bounds = sample.offsets[np.clip([first_read_day, *refit_days, stop], first_read_day, stop)]
    spans = zip(model.fits, map(slice, row_bounds, row_bounds[1:], strict=False), strict=True)
    parts = [_blend_scores(model, fit, features, rows, threads) for fit, rows in spans if rows.stop > rows.start]
    rows = slice(row_bounds[0], row_bounds[-1])
    values = np.full(len(sample.panel), np.nan)
    values[sample.bar[rows]] = _smooth_scores(
        np.concatenate([[], *parts]), sample.day[rows] - first_read_day, sample.ticker[rows], settings.smoothing_days
    )
    values[sample.bar[row_bounds[0] : sample.offsets[start]]] = np.nan
    return Prediction(sample.panel, values)


def predict_on_panel(
    model: PredictionModel, panel: Panel, inputs: Sequence[ModelInput], first: date, last: date, threads: int = 1
) -> Prediction:
    """Return a frozen model's scores on any `panel`, computing only the necessary days and factors.

    The last fit scores all later days. For the same bars and constituents, a day's scores are bit-identical in every
    call.
    """
    first_read_day = int(np.searchsorted(panel.dates, np.datetime64(first))) - (model.settings.smoothing_days - 1)
    sample_start = min(panel.dates[np.clip(first_read_day, 0, len(panel.dates) - 1)].item(), first)
    used_inputs = [model_input for model_input in inputs if model_input.name in model.names]
    features = Features.from_inputs(Sample.from_panel(panel, sample_start, last), used_inputs, model.settings, threads)
    return predict_scores(model, features, first, last, threads)


def _blend_scores(model: PredictionModel, fit: ModelFit, features: Features, rows: slice, threads: int) -> Floats:
    day, weights = features.sample.day[rows], get_blend_weights(model.settings)
    scores = [
        weight
        * standardize_by_day(fit.load_predictor(predictor_type).predict(features, model.names, rows, threads), day)
        for predictor_type, weight in weights.items()
    ]
    return scores[0] if len(scores) == 1 else standardize_by_day(reduce(np.add, scores), day)


def _smooth_scores(scores: Floats, day: Indices, ticker: Indices, window: int) -> Floats:
    """Return each ticker's mean score over the last `window` trading days, with linearly decaying weights.

    An exponential mean would depend on the first scored day, so a later call could not give identical bits.
    """
    if window == 1 or not len(scores):
        return scores
    grid = np.full((day[-1] + window, ticker.max() + 1), np.nan)
    grid[day + window - 1, ticker] = scores
    total, weight = np.zeros(len(scores)), np.zeros(len(scores))
    for step in range(window):
        earlier = grid[day + step, ticker]
        total += (step + 1) * np.nan_to_num(earlier)
        weight += (step + 1) * np.isfinite(earlier)
    return total / weight
