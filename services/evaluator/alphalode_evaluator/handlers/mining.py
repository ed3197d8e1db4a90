"""Handlers of the mining loop: data sufficiency, candidate scores, audits and factor weights."""

from collections.abc import Sequence
from math import ceil
from statistics import median

import numpy as np
from numpy.typing import NDArray

from alphalode_common.errors import BadInput
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator.mining_context import MiningContext
from alphalode_factors import engine
from alphalode_factors.engine import (
    MIN_MEMBERS,
    FactorStatistics,
    Pool,
    PoolStatistics,
    PreparedFactor,
    Sample,
    significance,
)
from alphalode_factors.language import Node, describe_step, get_builtin_factors
from alphalode_proto import v1 as pb

LAG_HORIZONS = 3  # The Newey-West lag, in horizons. At one horizon, a slow factor's t is up to 20% too high.
DAYS_PER_MONTH = 20  # Trading days, on a calendar with many holidays.
LOW_COVERAGE_THRESHOLD = 0.7  # Below it, the score names the step that lost the values.
# Minimum valid days, in horizons: 13 and 4 degrees of freedom. With fewer, no plausible effect reaches the thresholds.
MIN_SEGMENT_HORIZONS = {"train": 20, "confirmation": 6}


def compute_statistic(daily: NDArray[np.float64], horizon: int) -> pb.Statistic:
    summary = engine.summarize_series(daily)
    if not summary.days:
        return pb.Statistic()
    t = engine.compute_newey_west_t(daily, LAG_HORIZONS * horizon)
    return pb.Statistic(mean=summary.mean, ir=summary.ir, t=t, positive=summary.positive_share, days=summary.days)


def compute_partial_statistic(
    statistics: PoolStatistics, factor: PreparedFactor, pool: Pool, robust_t: bool
) -> pb.Statistic:
    """Return the statistic of the partial IC.

    Its t is 0 unless half of the segment's valid days have a partial IC: a rarely set flag could otherwise pass any
    threshold by chance.
    """
    statistic = compute_statistic(statistics.partial_ic, pool.sample.horizon)
    if 2 * statistic.days < _count_valid_days(pool.sample):
        statistic.t = 0.0
    elif robust_t:
        statistic.t = significance.compute_robust_t(statistics.partial_ic, factor, pool)
    return statistic


def _count_valid_days(sample: Sample) -> int:
    return int((sample.labeled_counts >= MIN_MEMBERS).sum())


def build_standalone_score(sample: Sample, profile: FactorStatistics, graph: engine.Factor) -> pb.Score:
    """Return the part of a score that does not depend on the pool."""
    has_low_coverage = profile.coverage < LOW_COVERAGE_THRESHOLD
    loss = engine.find_coverage_loss(sample, graph) if has_low_coverage and isinstance(graph, Node) else None
    return pb.Score(
        coverage=profile.coverage,
        ic=compute_statistic(profile.ic, sample.horizon),
        rank_ic=compute_statistic(profile.rank_ic, sample.horizon),
        deciles=profile.deciles.tolist(),
        turnover=profile.turnover,
        lost_at=f"values fall from {loss.before:.0%} to {loss.after:.0%} at {describe_step(loss.step)}" if loss else "",
    )


def score_candidates(
    tasks: Sequence[pb.Task], context: pb.Context, dependencies: WorkerDependencies
) -> list[pb.CandidateScored]:
    """Handle `measure`: score each candidate on the training segment, against the pool."""
    evaluation, codes = MiningContext(context, dependencies), [task.measure.code for task in tasks]
    sample = evaluation.get_sample(context.scope.segments.train)
    factors, pool = evaluation.prepare_candidates(sample, codes), evaluation.get_pool(sample)
    candidates = zip(engine.score_against_pool(sample, factors, pool, evaluation.threads), factors, codes, strict=True)
    return [pb.CandidateScored(score=_build_score(evaluation, pool, *candidate)) for candidate in candidates]


def _build_score(
    evaluation: MiningContext, pool: Pool, statistics: PoolStatistics, factor: PreparedFactor, code: str
) -> pb.Score:
    score, accepted = (
        build_standalone_score(pool.sample, statistics, evaluation.compile_graph(code)),
        evaluation.context.accepted,
    )
    score.accepted = len(accepted)
    score.partial_ic.CopyFrom(compute_partial_statistic(statistics, factor, pool, evaluation.scope.robust_t))
    score.correlations.extend(statistics.pool_correlations.tolist())
    comparison_factors = [*evaluation.library.references, *accepted, *evaluation.library.known]
    if comparison_factors:
        correlations = np.concatenate([statistics.pool_correlations, statistics.comparison_correlations])
        nearest = comparison_factors[index := int(np.argmax(np.abs(correlations)))]
        score.nearest.CopyFrom(
            pb.Correlation(name=f"{nearest.trial} {nearest.name}".strip(), value=correlations[index])
        )
    if evaluation.context.HasField("novelty"):
        baseline_nearest = evaluation.find_baseline_nearest(code)
        if abs(baseline_nearest.value) > abs(score.nearest.value):
            score.nearest.CopyFrom(baseline_nearest)
    return score


def find_leak_error(sample: Sample, graph: Node) -> str:
    """Return the reason why `graph` fails a look-ahead or price-level test, or an empty string."""
    if not (engine.passes_truncation_test(sample, graph) and engine.passes_future_noise_test(sample, graph)):
        return "it leaks: later bars change its earlier values"
    return find_price_level_error(sample, graph)


def find_price_level_error(sample: Sample, graph: Node, prepared: engine.PreparedFactor | None = None) -> str:
    if (correlation := engine.compute_scale_correlation(sample, graph, prepared=prepared)) < engine.SCALE_THRESHOLD:
        return (
            f"it depends on the level of adjusted prices or volumes, which encodes later splits (its ranks correlate "
            f"{correlation:.2f} with its own once each stock is rescaled): use ratios, returns or traded value"
        )
    return ""


def audit_candidate(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.CandidateAudited:
    """Handle `examine`: run the leak tests and, if requested, compute the partial IC on the confirmation segment."""
    evaluation, payload, segments = MiningContext(context, dependencies), task.examine, context.scope.segments
    audit = pb.Audit(
        fault=find_leak_error(evaluation.get_sample(segments.train), evaluation.compile_graph(payload.code))
    )
    if payload.confirm and not audit.fault:
        confirmation = evaluation.get_sample(segments.confirmation)
        [factor], pool = (
            evaluation.prepare_candidates(confirmation, [payload.code]),
            evaluation.get_pool(confirmation, with_comparison_factors=False),
        )
        [statistics] = engine.score_against_pool(confirmation, [factor], pool)
        audit.confirmation.CopyFrom(compute_partial_statistic(statistics, factor, pool, context.scope.robust_t))
        if context.HasField("novelty"):
            audit.baseline_nearest.CopyFrom(_find_confirmation_nearest(evaluation, payload.code))
    return pb.CandidateAudited(audit=audit)


def _find_confirmation_nearest(evaluation: MiningContext, code: str) -> pb.Correlation:
    """Run `find_baseline_nearest` on the confirmation segment. The fit made there only shortlists factors."""
    context = pb.Context()
    context.CopyFrom(evaluation.context)
    context.scope.segments.train.CopyFrom(context.scope.segments.confirmation)
    return MiningContext(context, evaluation.dependencies).find_baseline_nearest(code)


def compute_factor_weights(_: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.SetWeighed:
    """Handle `weigh`: compute the regression weight and residual IC of each accepted factor."""
    evaluation = MiningContext(context, dependencies)
    sample = evaluation.get_sample(context.scope.segments.train)
    references, accepted = (
        evaluation.load_factors(factors, sample.panel) for factors in (evaluation.library.references, context.accepted)
    )
    contributions = zip(
        context.accepted, engine.compute_contributions(sample, references, accepted, evaluation.threads), strict=True
    )
    return pb.SetWeighed(
        weights=[
            pb.Weight(
                trial=factor.trial,
                weight=factor.sign * contribution.weight,
                residual_ic=factor.sign * contribution.residual_ic,
            )
            for factor, contribution in contributions
        ]
    )


def check_data_sufficiency(_: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.DataSurveyed:
    """Raise `BadInput` if the data is too small for the campaign.

    Return its size and the standard error of a mean RankIC.
    """
    evaluation, segments = MiningContext(context, dependencies), context.scope.segments
    train = _get_checked_sample(evaluation, "train", segments.train)
    for factor in (*evaluation.library.references, *evaluation.library.known):
        if (
            factor.values
            and not np.isfinite(engine.compute_values(train, [evaluation.load_factor(factor, train.panel)])).any()
        ):
            raise BadInput(f"{factor.name} has no value for any constituent in training: check its dates and tickers")
    confirmation = (
        _get_checked_sample(evaluation, "confirmation", segments.confirmation)
        if segments.HasField("confirmation")
        else None
    )
    return pb.DataSurveyed(
        days=_count_valid_days(train),
        members=int(np.median(np.diff(train.offsets))),
        standard_error=(standard_error := _estimate_standard_error(evaluation, train)),
        # Scaled from training, so that starting a campaign reads no confirmation return.
        confirmation_error=standard_error * (len(train.dates) / len(confirmation.dates)) ** 0.5
        if confirmation
        else 0.0,
        degrees_of_freedom=_count_degrees_of_freedom(evaluation, train),
        confirmation_degrees_of_freedom=_count_degrees_of_freedom(evaluation, confirmation) if confirmation else 0,
    )


def _count_degrees_of_freedom(evaluation: MiningContext, sample: Sample) -> int:
    return (
        significance.count_degrees_of_freedom(_count_valid_days(sample), sample.horizon)
        if evaluation.scope.robust_t
        else 0
    )


def _get_checked_sample(evaluation: MiningContext, name: str, period: pb.Period) -> Sample:
    """Return the sample of segment `name`. Raise `BadInput` if it has too few constituents or valid days."""
    sample = evaluation.get_sample(period)
    day_count, min_day_count = _count_valid_days(sample), MIN_SEGMENT_HORIZONS[name] * sample.horizon
    if (max_member_count := int(np.diff(sample.offsets).max())) < MIN_MEMBERS:
        raise BadInput(
            f"segments.{name} has at most {max_member_count} constituents a day; a daily IC needs {MIN_MEMBERS}"
        )
    if day_count < min_day_count:
        raise BadInput(
            f"segments.{name} has {day_count} days with a valid IC, "
            f"and horizon = {sample.horizon} needs {min_day_count}: "
            f"give it {ceil((min_day_count + sample.horizon + 1) / DAYS_PER_MONTH)} months or more under [segments], "
            "import a longer span, or shorten the horizon"
        )
    return sample


def _estimate_standard_error(evaluation: MiningContext, sample: Sample) -> float:
    """Return the median standard error of the classic factors' mean RankIC on `sample`."""
    daily_ics = engine.compute_daily_ics(
        sample, [evaluation.compile_graph(source.code) for source in get_builtin_factors("classic")], evaluation.threads
    )
    if evaluation.scope.robust_t:
        estimates = (significance.estimate_over_time(factor.rank_ic, sample.horizon) for factor in daily_ics)
        return median([estimate.standard_error for estimate in estimates if estimate.standard_error] or [0.0])
    statistics = [compute_statistic(factor.rank_ic, sample.horizon) for factor in daily_ics]
    return median([statistic.mean / statistic.t for statistic in statistics if statistic.t] or [0.0])
