"""A new prediction model needs one new module and one edited line."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import alphalode_prediction
import alphalode_research

MODEL_SOURCE = """
from dataclasses import dataclass

import numpy as np

from alphalode_prediction.features import normalize_label
from alphalode_prediction.predictor import Predictor


@dataclass(frozen=True)
class BestFactorPredictor(Predictor):
    state_key = "best_factor"

    index: int

    @classmethod
    def fit(cls, training_set):
        features, rows = training_set.features, training_set.rows
        label = normalize_label(features.sample, training_set.settings.label)[rows]
        return cls(int(np.argmax([column[rows] @ label for column in features.select_columns(training_set.names)])))

    def predict(self, features, names, rows, threads):
        return features.columns[names[self.index]][rows].astype(float)

    def serialize(self):
        return {"index": self.index}

    @classmethod
    def from_state(cls, state):
        return cls(state["index"])


PREDICTOR = BestFactorPredictor
"""

SCRIPT = """
import json

import numpy as np
from support.trading_markets import create_calendar, create_market

from alphalode_factors.engine import Panel, Sample
from alphalode_prediction import Features, ModelInput, PredictionModel, fit_model, predict_on_panel
from alphalode_research.config.trading import PredictionConfig

noise, signal = np.random.default_rng(0).normal(size=(2, 60, 30))
prices = 20 * np.exp(np.cumsum(0.01 * np.roll(signal, 2, axis=0), axis=0))
panel, dates = Panel.from_market(create_market(prices, noise=noise, signal=signal)), create_calendar(60).tolist()
inputs = [ModelInput(name, panel.get_column(name)) for name in ("noise", "signal")]
settings = PredictionConfig(model="best_factor", refit_days=20)
features = Features.from_inputs(Sample.from_panel(panel, dates[0], dates[-1], 1), inputs, settings)
frozen = fit_model(features, settings, dates[29]).to_bytes()
scores = predict_on_panel(PredictionModel.from_bytes(frozen), panel, inputs, dates[-1], dates[-1]).to_frame()["score"]
print(json.dumps({"fits": json.loads(frozen)["fits"], "scores": scores.to_list(), "signal": signal[-1].tolist()}))
"""


def test_model_added_in_two_files_is_fitted_frozen_and_scored(tmp_path):
    for package in (alphalode_prediction, alphalode_research):
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__)
    (tmp_path / "alphalode_prediction/models/best_factor.py").write_text(MODEL_SOURCE)
    settings_path = tmp_path / "alphalode_research/config/trading.py"
    settings_path.write_text(settings_path.read_text().replace('Literal["ridge",', 'Literal["best_factor", "ridge",'))

    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    result = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment))

    assert [fit["best_factor"] for fit in result["fits"]] == [{"index": 1}, {"index": 1}]
    ranks = [sorted(result["signal"]).index(value) for value in result["signal"]]
    rank_std = ((30**2 - 1) / 12) ** 0.5
    assert result["scores"] == pytest.approx([(rank - 14.5) / rank_std for rank in ranks], abs=1e-3)
