"""Handlers for XAlpha's staged admission: sign-aligned metrics, rolling windows, decile returns and correlations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alphalode_common.storage import snapshots
from alphalode_common.worker.handlers import (
    Handler,
    WorkerDependencies,
    create_batch_handler,
    create_sequential_handler,
)
from alphalode_evaluator.handlers import mining
from alphalode_evaluator.look_ahead import reject_leaking_candidates
from alphalode_evaluator.mining_context import MiningContext
from alphalode_factors import engine
from alphalode_factors.engine import FactorStatistics, Sample
from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.pool import compute_rank_correlations
from alphalode_proto import v1 as pb
from alphalode_research.config.segments import parse_period
from alphalode_research.month_windows import count_months, list_window_starts


@dataclass(frozen=True)
class SegmentChain:
    """Consecutive segments. Each keeps its own labels, so that no label reads past the end of its segment."""

    month_count: int
    month_indices: NDArray[np.int64]  # For each day, its month, from 0.
    benchmark_returns: Sequence[Floats]  # By segment and day, the return that the top decile must exceed.


def compute_benchmark_returns(sample: Sample, benchmark: pl.DataFrame | None) -> Floats:
    """Return the benchmark's return over each day's label period, or the constituents' mean label where it has none."""
    mean_labels = np.bincount(sample.day, np.nan_to_num(sample.label), len(sample.dates)) / np.maximum(
        sample.labeled_counts, 1
    )
    if benchmark is None:
        return mean_labels
    opens = pl.DataFrame({"date": sample.dates}).join(benchmark, on="date", how="left", maintain_order="left")["open"]
    returns = (opens.shift(-sample.horizon - 1) / opens.shift(-1) - 1).to_numpy()
    return np.where(np.isfinite(returns), returns, mean_labels)


def _build_segment_chain(evaluation: MiningContext, periods: Sequence[pb.Period]) -> SegmentChain:
    samples = [evaluation.get_sample(period) for period in periods]
    month_indices = np.concatenate([sample.dates for sample in samples]).astype("datetime64[M]")
    # A neutralized label is a residual, which is not comparable with an index return.
    blob = "" if evaluation.scope.neutralise else evaluation.scope.snapshot.benchmark
    benchmark = snapshots.get_frame(evaluation.dependencies.blobs, blob, ["date", "open"]) if blob else None
    return SegmentChain(
        count_months(periods[0], periods[-1]),
        (month_indices - np.datetime64(parse_period(periods[0])[0], "M")).astype(np.int64),
        [compute_benchmark_returns(sample, benchmark) for sample in samples],
    )


def _summarize_daily(daily: Floats) -> engine.Summary:
    """Summarize `daily`. An undefined value becomes 0, which passes no gate."""
    return engine.Summary._make(0.0 if np.isnan(value) else value for value in engine.summarize_series(daily))


def compute_rolling_windows(
    daily: Floats, month_indices: NDArray[np.int64], month_count: int, payload: pb.Assess
) -> list[pb.RollingWindow]:
    results = []
    for start in list_window_starts(month_count, payload.fit_months, payload.test_months, payload.step_months):
        first, middle, end = np.searchsorted(month_indices, np.cumsum([start, payload.fit_months, payload.test_months]))
        fit, test = _summarize_daily(daily[first:middle]), _summarize_daily(daily[middle:end])
        results.append(
            pb.RollingWindow(
                fit_rank_ic=fit.mean,
                fit_rank_icir=fit.ir,
                fit_positive=fit.positive_share,
                test_rank_ic=test.mean if test.days else None,
            )
        )
    return results


def _compute_decile_spreads(
    profiles: Sequence[FactorStatistics], chain: SegmentChain, sign: int
) -> tuple[float, float]:
    """Return the top decile's return over the benchmark and over the bottom decile, weighting segments by their
    days.
    """
    segment_rows = []
    for profile, benchmark_returns in zip(profiles, chain.benchmark_returns, strict=True):
        is_valid, deciles = np.isfinite(profile.rank_ic), profile.deciles[np.isfinite(profile.deciles)][::sign]
        if len(deciles):
            segment_rows.append(
                (is_valid.sum(), deciles[-1] - benchmark_returns[is_valid].mean(), deciles[-1] - deciles[0])
            )
    if not segment_rows:
        return 0.0, 0.0
    counts, excess, spread = np.transpose(segment_rows)
    return float(np.average(excess, weights=counts)), float(np.average(spread, weights=counts))


def compute_split_metrics(
    profiles: Sequence[FactorStatistics], chain: SegmentChain, sign: int, payload: pb.Assess
) -> pb.SplitFigures:
    daily = sign * np.concatenate([profile.winsorised_rank_ic for profile in profiles])
    ic, rank_ic = (
        _summarize_daily(sign * np.concatenate([profile.winsorised_ic for profile in profiles])),
        _summarize_daily(daily),
    )
    top_excess, long_short = _compute_decile_spreads(profiles, chain, sign)
    return pb.SplitFigures(
        ic=ic.mean,
        rank_ic=rank_ic.mean,
        icir=ic.ir,
        rank_icir=rank_ic.ir,
        positive=rank_ic.positive_share,
        windows=compute_rolling_windows(daily, chain.month_indices, chain.month_count, payload),
        top_excess=top_excess,
        long_short=long_short,
    )


def compute_admission_evidence(
    tasks: Sequence[pb.Task], context: pb.Context, dependencies: WorkerDependencies
) -> list[pb.CandidateScored]:
    """Handle `assess`: score each candidate, and add its metrics on training and on training plus confirmation."""
    evaluation, codes, segments = (
        MiningContext(context, dependencies),
        [task.assess.code for task in tasks],
        context.scope.segments,
    )
    results = mining.score_candidates([pb.Task(measure=pb.Measure(code=code)) for code in codes], context, dependencies)
    prepared, train = (
        [evaluation.prepare_factors(evaluation.get_sample(segments.train), codes)],
        _build_segment_chain(evaluation, [segments.train]),
    )
    combined = train
    if segments.HasField("confirmation"):
        confirmation, graphs = (
            evaluation.get_sample(segments.confirmation),
            [evaluation.compile_graph(code) for code in codes],
        )
        prepared.append(engine.prepare_factors(confirmation, graphs, evaluation.threads))
        combined = _build_segment_chain(evaluation, [segments.train, segments.confirmation])
    for index, (task, result) in enumerate(zip(tasks, results, strict=True)):
        profiles, evidence = [segment[index].profile for segment in prepared], result.score.evidence
        sign = -1 if result.score.rank_ic.mean < 0 else 1
        evidence.problem = engine.check_numerics(profiles[0]).problem or ""
        evidence.train.CopyFrom(compute_split_metrics(profiles[:1], train, sign, task.assess))
        evidence.combined.CopyFrom(compute_split_metrics(profiles, combined, sign, task.assess))
    return results


def find_correlated_pairs(
    task: pb.Task, context: pb.Context, dependencies: WorkerDependencies
) -> pb.CandidatesCorrelated:
    """Handle `correlate`: return the pairs of trials whose absolute rank correlation is at least the task's
    `threshold`.
    """
    evaluation, payload = MiningContext(context, dependencies), task.correlate
    sample = evaluation.get_sample(context.scope.segments.train)
    rows, columns = (
        [prepared.ranks for prepared in evaluation.prepare_factors(sample, [factor.code for factor in factors])]
        for factors in (payload.rows, payload.columns)
    )
    matrix = compute_rank_correlations(sample, rows, columns, evaluation.threads)
    return pb.CandidatesCorrelated(
        pairs=[
            pb.AlikePair(
                first=payload.rows[row].trial, second=payload.columns[column].trial, correlation=matrix[row, column]
            )
            for row, column in np.argwhere(np.abs(matrix) >= payload.threshold).tolist()
            if payload.rows[row].trial != payload.columns[column].trial
        ]
    )


HANDLERS: dict[str, Handler] = {
    "assess": create_batch_handler(reject_leaking_candidates(compute_admission_evidence)),
    "correlate": create_sequential_handler(find_correlated_pairs),
}
