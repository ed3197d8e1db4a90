"""The prediction models. `prediction.model = "NAME"` selects the `PREDICTOR` of the module NAME in this package."""

from importlib import import_module

from alphalode_prediction.predictor import Predictor
from alphalode_research.config.trading import PredictionConfig


def get_blend_weights(settings: PredictionConfig) -> dict[type[Predictor], float]:
    """Return each predictor that `settings.model` selects, with its weight in the score."""
    weights: dict[str, float] = (
        {"ridge": settings.ridge_share, "lightgbm": 1 - settings.ridge_share}
        if settings.model == "blend"
        else {settings.model: 1.0}
    )
    return {import_module(f"{__name__}.{name}").PREDICTOR: weight for name, weight in weights.items()}
