"""Converts a selection of factors to the inputs and features of a prediction model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from alphalode_common.errors import BadInput
from alphalode_evaluator.context import DEFAULT_BASELINE, EvaluationContext
from alphalode_evaluator.handlers import mining
from alphalode_evaluator.mining_context import clear_mining_caches
from alphalode_factors import engine
from alphalode_factors.engine import Panel, Sample
from alphalode_factors.language import FactorCompileError
from alphalode_prediction import Features, ModelInput
from alphalode_proto import v1 as pb
from alphalode_research.config.segments import parse_period
from alphalode_research.config.trading import FactorOrigin
from alphalode_research.selection import parse_selection_settings


class InputSource(NamedTuple):
    factor: pb.Factor
    origin: FactorOrigin


def get_baseline_name(evaluation: EvaluationContext) -> str:
    return "references" if evaluation.library.references else DEFAULT_BASELINE


def collect_sources(evaluation: EvaluationContext, selection: pb.Selection) -> dict[str, InputSource]:
    """Return the baseline, accepted and supporting factors, keyed by their unique names in a prediction model."""
    baseline = enumerate(evaluation.baseline_factors, 1)
    return {
        **{f"{number} {factor.name}": InputSource(factor, "baseline") for number, factor in baseline},
        **{factor.trial: InputSource(factor, "accepted") for factor in selection.factors},
        **{factor.trial: InputSource(factor, "runners_up") for factor in selection.runners_up},
    }


def require_factor(evaluation: EvaluationContext, factor: pb.Factor, panel: Panel) -> engine.Factor:
    """Load `factor`. Raise `BadInput` if it cannot be computed on this data."""
    try:
        return evaluation.load_factor(factor, panel)
    except FactorCompileError as error:
        raise BadInput(f"{factor.name} cannot be computed on this data: {error}") from None


def load_inputs(evaluation: EvaluationContext, sources: Mapping[str, InputSource], panel: Panel) -> list[ModelInput]:
    return [
        ModelInput(name, require_factor(evaluation, source.factor, panel), source.origin)
        for name, source in sources.items()
    ]


def build_features(evaluation: EvaluationContext, selection: pb.Selection, period: pb.Period) -> Features:
    """Compute the features of `selection` over `period`, on bars that end with `period`."""
    sources = _drop_price_level_factors(evaluation, collect_sources(evaluation, selection))
    clear_mining_caches()
    sample = evaluation.get_sample(period, parse_period(period)[1])
    return Features.from_inputs(
        sample,
        load_inputs(evaluation, sources, sample.panel),
        parse_selection_settings(selection)[0],
        evaluation.threads,
    )


def _drop_price_level_factors(
    evaluation: EvaluationContext, sources: Mapping[str, InputSource]
) -> dict[str, InputSource]:
    """Drop the supporting factors that depend on price levels. Admission runs this test only on accepted factors."""
    train = evaluation.get_sample(evaluation.scope.segments.train)
    return {
        name: source
        for name, source in sources.items()
        if source.origin != "runners_up"
        or not mining.find_price_level_error(train, evaluation.compile_graph(source.factor.code))
    }


def check_value_coverage(
    evaluation: EvaluationContext, sources: Mapping[str, InputSource], sample: Sample, advice: str
) -> None:
    """Raise `BadInput`, ending with `advice`, if a factor's stored values do not span `sample`.

    A prediction model reads a missing value as the day's mean, so the gap would otherwise go unnoticed.
    """
    for factor in (source.factor for source in sources.values() if source.factor.values):
        value_dates = sample.panel.dates[
            sample.panel.day[np.isfinite(np.asarray(evaluation.load_factor(factor, sample.panel)))]
        ]
        first, last = sample.dates[[0, -1]]
        if not len(value_dates):
            error = f"match no bar up to {last}"
        elif value_dates.max() < last:
            error = f"have run out: the last are of {value_dates.max()}, and {last} needs them"
        elif value_dates.min() > first:
            error = f"begin on {value_dates.min()}, and {first} needs them"
        else:
            continue
        raise BadInput(f"the values of {factor.name} {error}. {advice}")
