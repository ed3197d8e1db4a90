"""
Prediction models: Ridge, LightGBM or their blend combine factors into one score for each ticker and day.

    inputs = [ModelInput(name, graph, "baseline"), ...]
    features = Features.from_inputs(Sample.from_panel(panel, train_first, test_last, horizon), inputs, settings)  # once
    model = fit_model(features, settings, until=train_last, seed=0)
    prediction = predict_scores(model, features, test_first)
    prediction.compute_daily_ic(test_sample)
    prediction.to_frame()  # for `run_backtest`

    predict_on_panel(PredictionModel.from_bytes(model.to_bytes()), newer_panel, inputs, first, last)
"""

from alphalode_prediction.ensemble import Prediction, predict_on_panel, predict_scores
from alphalode_prediction.features import Features, ModelInput
from alphalode_prediction.model import PredictionModel
from alphalode_prediction.walk_forward import fit_model, fit_subsets

__all__ = [
    "Features",
    "ModelInput",
    "Prediction",
    "PredictionModel",
    "fit_model",
    "fit_subsets",
    "predict_on_panel",
    "predict_scores",
]
