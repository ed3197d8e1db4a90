"""A fitted prediction model and its serialized form."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from alphalode_prediction.models import get_blend_weights
from alphalode_prediction.predictor import Predictor
from alphalode_research.config.trading import PredictionConfig

# A model stored by 0.1 has one tree model, as a string instead of a list.
SerializedTrees = Annotated[
    tuple[str, ...], BeforeValidator(lambda trees: [trees] if isinstance(trees, str) else trees)
]


class ModelFit(BaseModel):
    """One fit of a walk-forward model. It read no bar after `until`.

    Each predictor's state is stored under its `state_key`. Format 1 always has the keys `weights` and `trees`.
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    until: date
    rows: int
    weights: tuple[float, ...] | None = None  # Ridge weights, in the order of `PredictionModel.names`.
    trees: SerializedTrees | None = None  # LightGBM's text for each tree model.

    @classmethod
    def from_predictors(cls, until: date, row_count: int, predictors: Iterable[Predictor]) -> Self:
        states = {predictor.state_key: predictor.serialize() for predictor in predictors}
        return cls(until=until, rows=row_count, **states)

    def load_predictor(self, predictor_type: type[Predictor]) -> Predictor:
        return predictor_type.from_state(getattr(self, predictor_type.state_key))


class PredictionModel(BaseModel):
    """The fits in time order. A day is scored by the latest fit that was available at its close."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    settings: PredictionConfig
    names: tuple[str, ...]
    fits: tuple[ModelFit, ...]

    @model_validator(mode="after")
    def _check_state_keys(self) -> Self:
        expected = {predictor_type.state_key for predictor_type in get_blend_weights(self.settings)}
        for fit in self.fits:
            if (actual := {key for key, value in fit if value is not None} - {"until", "rows"}) != expected:
                raise ValueError(f"a {self.settings.model} fit has the keys {sorted(actual)}, not {sorted(expected)}")
        return self

    def to_bytes(self) -> bytes:
        """Serialize the model as JSON.

        It excludes the factors' source, which must be stored separately under `names`.
        """
        return self.model_dump_json().encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> PredictionModel:
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            raise ValueError(f"this is not a model that this version can read: {error.errors()[0]['msg']}") from error
