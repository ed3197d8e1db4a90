"""Refuse user-supplied values and fields whose skill is implausible.

The factor language cannot look ahead, so code that reads only open, high, low, close and volume is not tested.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alphalode_common.errors import BadInput
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator.context import EvaluationContext
from alphalode_factors import engine
from alphalode_factors.analysis.size import get_used_fields
from alphalode_factors.engine import Panel, Sample
from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.plausibility import SkillWindow, find_implausible_window, get_test_horizons
from alphalode_factors.language import BASE_FIELDS, Node
from alphalode_proto import v1 as pb
from alphalode_research.config.segments import parse_period
from alphalode_research.selection import get_full_period

COMMAND_OVERRIDE = "pass --allow-implausible-skill"
CAMPAIGN_OVERRIDE = "set allow_implausible_skill = true"

type Scorer = Callable[[Sequence[pb.Task], pb.Context, WorkerDependencies], Sequence[pb.CandidateScored]]


@dataclass(frozen=True)
class LookAheadDetector:
    """Tests factors on one sample. `get_sample` is deferred because most factors need no test."""

    evaluation: EvaluationContext
    get_sample: Callable[[], Sample]

    @cached_property
    def samples(self) -> list[Sample]:
        sample = self.get_sample()
        return [sample.with_horizon(horizon) for horizon in get_test_horizons(sample.horizon)]

    def find_leak(self, factor: engine.Factor) -> SkillWindow | None:
        if isinstance(factor, Node) and get_used_fields(factor) <= set(BASE_FIELDS):
            return None
        return find_implausible_window(self.samples, self.evaluation.compute_bar_values(factor, self.samples[0].panel))

    def check_factor(self, name: str, factor: engine.Factor, override: str) -> None:
        """Raise `BadInput` if `factor` is implausible. `override` tells the user how to skip the check."""
        if window := self.find_leak(factor):
            raise BadInput(
                f"probable look-ahead in {name}: {_describe_window(window)} from {window.first} to {window.last}. "
                f"Each value must be known at the close of its date. For simulated data, {override}"
            )


def _describe_window(window: SkillWindow) -> str:
    return (
        f"its mean RankIC against the {window.horizon}-day label is {window.rank_ic:+.2f}, "
        f"beyond the plausible limit of {window.limit:.2f}"
    )


def check_campaign_inputs(context: pb.Context, dependencies: WorkerDependencies) -> None:
    """Test references, known factors and `context.fields` on all segments, because the prediction uses them on all."""
    if not context.scope.refuse_implausible_skill:
        return
    evaluation, period = EvaluationContext(context, dependencies), get_full_period(context.scope.segments)
    last = parse_period(period)[1]
    detector = LookAheadDetector(evaluation, lambda: evaluation.get_sample(period, last))
    for source in (*evaluation.library.references, *evaluation.library.known):
        factor = (
            evaluation.load_factor(source, evaluation.get_panel(last))
            if source.values
            else evaluation.compile_graph(source.code)
        )
        detector.check_factor(f"the factor {source.name}", factor, CAMPAIGN_OVERRIDE)
    for field in context.fields:
        for name, values in _derive_probes(evaluation.get_panel(last), field):
            detector.check_factor(name, values, CAMPAIGN_OVERRIDE)


def _derive_probes(panel: Panel, field: str) -> Iterator[tuple[str, Floats]]:
    """A future return leaks in its level, a future price in its ratio to the close or in its daily change."""
    column = panel.get_column(field)
    previous = np.roll(column, 1)
    previous[panel.starts[:-1]] = np.nan
    with np.errstate(all="ignore"):
        probes = {
            f"the field {field}": column,
            f"the field {field} divided by close": column / panel.get_column("close"),
            f"the daily change of the field {field}": (column - previous) / np.abs(previous),
        }
    for name, values in probes.items():
        yield name, np.where(np.isfinite(values), values, np.nan)


def reject_leaking_candidates(scorer: Scorer) -> Callable[..., list[pb.CandidateScored | pb.CandidateFailed]]:
    """Wrap `scorer`. A failed candidate has no score, so it cannot become a parent or a supporting factor."""

    def score_and_reject(
        tasks: Sequence[pb.Task], context: pb.Context, dependencies: WorkerDependencies
    ) -> list[pb.CandidateScored | pb.CandidateFailed]:
        results: list[pb.CandidateScored | pb.CandidateFailed] = list(scorer(tasks, context, dependencies))
        if not context.scope.refuse_implausible_skill:
            return results
        evaluation = EvaluationContext(context, dependencies)
        detector = LookAheadDetector(evaluation, lambda: evaluation.get_sample(context.scope.segments.train))
        for index, task in enumerate(tasks):
            if window := detector.find_leak(evaluation.compile_graph(task.measure.code or task.assess.code)):
                # Prompts may show this reason, so it names no date.
                results[index] = pb.CandidateFailed(
                    reason=f"probable look-ahead in a field: {_describe_window(window)}"
                )
        return results

    return score_and_reject
