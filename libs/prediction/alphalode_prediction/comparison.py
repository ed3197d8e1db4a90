"""
Compares prediction models of different factor sets, with the same training period and the same test days.

    features = Features.from_inputs(Sample.from_panel(panel, train_first, test_last, horizon), inputs, settings)
    comparison = ModelComparison(features, settings, train_last, test_sample)
    candidate, baseline = comparison.score_models([(ALL_ORIGINS, seed), (BASELINE_ONLY, seed)])
    daily_gain = candidate.daily.rank_ic - baseline.daily.rank_ic
    run_backtest(market, candidate.prediction.to_frame(), last=test_last)
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from alphalode_factors.engine import DailyIc, Sample
from alphalode_factors.engine.arrays import Floats
from alphalode_prediction import Features, Prediction, PredictionModel, fit_model, fit_subsets, predict_scores
from alphalode_prediction.models import get_blend_weights
from alphalode_prediction.predictor import MAX_CONCURRENT_FITS
from alphalode_research.config.trading import FactorOrigin, PredictionConfig

Origins = tuple[FactorOrigin, ...]
_ModelKey = tuple[tuple[tuple[str, float], ...], int]  # Each factor's shrinkage weight, and the seed.

ALL_ORIGINS: Origins = ()  # Every origin, at its configured shrinkage weight.
BASELINE_ONLY: Origins = ("baseline",)
ACCEPTED_ONLY: Origins = ("accepted",)
BASELINE_AND_ACCEPTED: Origins = ("baseline", "accepted")


class ScoredModel(NamedTuple):
    model: PredictionModel
    prediction: Prediction
    daily: DailyIc


class MarginalGain(NamedTuple):
    """A factor's daily gain in RankIC, when dropped from the full model and when added to the baseline."""

    drop_one: Floats
    add_one: Floats


@dataclass(frozen=True, eq=False)
class ModelComparison:
    features: Features  # From the first training day to the last scored day.
    settings: PredictionConfig
    until: date  # The first fit reads no later bar.
    segment: Sample  # The scored days, on the same panel.
    threads: int = 1
    _scored_models: dict[_ModelKey, ScoredModel] = field(default_factory=dict)

    @property
    def uses_seed(self) -> bool:
        return any(predictor_type.uses_seed for predictor_type in get_blend_weights(self.settings))

    def get_factor_names(self, origins: Origins) -> list[str]:
        return [name for name, origin in self.features.origins.items() if origin in origins]

    def score_model(self, origins: Origins, seed: int = 0) -> ScoredModel:
        """Fit and score the model of the factors from `origins`."""
        return self.score_models([(origins, seed)])[0]

    def score_models(self, requests: Sequence[tuple[Origins, int]]) -> list[ScoredModel]:
        """Fit and score a model for each pair of origins and seed. Equal models are fitted once, also across calls."""
        keys = [(self._get_shrinkage_weights(origins), seed) for origins, seed in requests]
        uncached = {
            key: origins for key, (origins, _) in zip(keys, requests, strict=True) if key not in self._scored_models
        }
        # Sub-models balance across cores better than a few prediction models of very different sizes.
        has_submodels = any(
            len(predictor_type.list_label_horizons(self.settings, self.segment.horizon)) > 1
            for predictor_type in get_blend_weights(self.settings)
        )
        threads_per_model = self.threads if has_submodels else 1

        def fit_and_score(key: _ModelKey) -> ScoredModel:
            names, settings = [name for name, _ in key[0]], self._get_settings_for(uncached[key])
            model = fit_model(self.features, settings, self.until, names=names, seed=key[1], threads=threads_per_model)
            return self._score_segment(model, threads_per_model)

        # BLAS has one thread limit for the process, so a fit that ends must not lift it while another runs.
        with (
            threadpool_limits(1, user_api="blas"),
            ThreadPoolExecutor(min(self.threads // threads_per_model, MAX_CONCURRENT_FITS)) as executor,
        ):
            self._scored_models.update(zip(uncached, executor.map(fit_and_score, uncached), strict=True))
        return [self._scored_models[key] for key in keys]

    def with_single_tree_model(self) -> ModelComparison:
        """Return the comparison with only the first tree model.

        Averaging over seeds removes the same noise as further ones.
        """
        settings = self.settings.model_copy(update={"forests": self.settings.forests[:1]})
        return self if settings == self.settings else replace(self, settings=settings, _scored_models={})

    def compute_marginal_gains(self) -> dict[str, MarginalGain]:
        """Return the gain of each accepted factor under Ridge.

        A boosted fit's seed noise exceeds one factor's contribution.
        """
        baseline, accepted = self.get_factor_names(BASELINE_ONLY), self.get_factor_names(ACCEPTED_ONLY)
        drop_one_subsets = [[*baseline, *(other for other in accepted if other != name)] for name in accepted]
        subsets = [baseline + accepted, baseline, *drop_one_subsets, *([*baseline, name] for name in accepted)]
        settings = self._get_settings_for(BASELINE_AND_ACCEPTED).model_copy(update={"model": "ridge"})
        models = fit_subsets(self.features, settings, self.until, subsets)
        full_ic, baseline_ic, *subset_ics = (self._score_segment(model).daily.rank_ic for model in models)
        return {
            name: MarginalGain(full_ic - subset_ics[index], subset_ics[len(accepted) + index] - baseline_ic)
            for index, name in enumerate(accepted)
        }

    def _get_shrinkage_weights(self, origins: Origins) -> tuple[tuple[str, float], ...]:
        settings = self._get_settings_for(origins)
        selected = (item for item in self.features.origins.items() if item[1] in origins or not origins)
        return tuple((name, weight) for name, origin in selected if (weight := getattr(settings, origin)))

    def _get_settings_for(self, origins: Origins) -> PredictionConfig:
        """Return the settings with a shrinkage weight of 1 for any of `origins` that is alone or has a weight of 0."""
        overrides = {origin: 1.0 for origin in origins if len(origins) == 1 or not getattr(self.settings, origin)}
        return self.settings.model_copy(update=dict(overrides.items()))

    def _score_segment(self, model: PredictionModel, threads: int = 1) -> ScoredModel:
        first, last = self.segment.dates[[0, -1]].tolist()
        prediction = predict_scores(model, self.features, first, last, threads)
        return ScoredModel(model, prediction, prediction.compute_daily_ic(self.segment))
