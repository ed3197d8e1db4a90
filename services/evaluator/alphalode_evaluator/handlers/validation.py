"""The handlers of `validate` and `holdout`: compare a selection with its baseline on an out-of-sample segment."""

from typing import cast

import numpy as np
import polars as pl

from alphalode_common.errors import BadInput, convert_to_bad_input
from alphalode_common.storage import snapshots
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator import estimates, model_inputs
from alphalode_evaluator.context import EvaluationContext
from alphalode_evaluator.ic_breakdown import IcBreakdown
from alphalode_factors import engine
from alphalode_factors.engine import MIN_MEMBERS
from alphalode_portfolio import BacktestEngine, TradingMarket, run_backtest, summarize_backtest
from alphalode_portfolio.attribution import attribute_returns, summarize_attribution
from alphalode_portfolio.capacity import compute_capacity_curve
from alphalode_portfolio.qlib_adapter.environment import require_qlib
from alphalode_prediction.comparison import (
    ACCEPTED_ONLY,
    ALL_ORIGINS,
    BASELINE_AND_ACCEPTED,
    BASELINE_ONLY,
    ModelComparison,
    ScoredModel,
)
from alphalode_prediction.walk_forward import check_training_rows
from alphalode_proto import v1 as pb
from alphalode_research.config.segments import parse_period
from alphalode_research.selection import get_fit_period, get_full_period, parse_selection_settings

MIN_DAY_COUNT = 2


def validate_selection(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.SetValidated:
    evaluation, payload = EvaluationContext(context, dependencies), task.validate
    with convert_to_bad_input():
        _check_segment(evaluation, payload.selection, "validation", payload.engine)
        model_comparison = _create_model_comparison(evaluation, payload.selection, "validation")
        comparison = _compare_with_baseline(
            evaluation, model_comparison, payload.selection, "validation", payload.engine
        )
        validated = pb.SetValidated(selection=payload.selection, comparison=comparison)
        if payload.selection.factors:
            validated.MergeFrom(
                _compare_over_seeds(model_comparison.with_single_tree_model(), payload.selection.seed, payload.seeds)
            )
            validated.contributions.extend(_estimate_contributions(evaluation, model_comparison, payload.selection))
    return validated


def score_holdout(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.HoldoutScored:
    evaluation, payload = EvaluationContext(context, dependencies), task.score_holdout
    with convert_to_bad_input():
        _check_segment(evaluation, payload.selection, "holdout", payload.engine)
        if payload.rehearse:
            span, fit_period = (
                get_full_period(evaluation.scope.segments),
                get_fit_period(evaluation.scope.segments, "holdout"),
            )
            check_training_rows(
                evaluation.get_sample(span, parse_period(span)[1]),
                parse_selection_settings(payload.selection)[0],
                parse_period(fit_period)[1],
            )
            # Invalid backtest settings must fail before the hold-out is accessed.
            _get_trading_market(evaluation, payload.selection, fit_period)
            return pb.HoldoutScored()
        if payload.HasField("scored"):
            comparison = payload.scored.comparison
            _add_engine_backtests(
                evaluation,
                _get_trading_market(evaluation, payload.selection, comparison.period),
                comparison,
                payload.engine,
            )
            return payload.scored
        model_comparison = _create_model_comparison(evaluation, payload.selection, "holdout")
        comparison = _compare_with_baseline(evaluation, model_comparison, payload.selection, "holdout", payload.engine)
    model = model_comparison.score_model(ALL_ORIGINS, payload.selection.seed).model
    return pb.HoldoutScored(comparison=comparison, model=dependencies.blobs.put_blob("results", [model.to_bytes()]))


def _check_segment(evaluation: EvaluationContext, selection: pb.Selection, segment_name: str, engine_name: str) -> None:
    """Raise `BadInput` if Qlib is missing, segment `segment_name` has too few labeled days, or stored values do not
    span it.

    It reads the availability of labels, never their values.
    """
    if engine_name == "qlib":
        require_qlib()
    period = getattr(evaluation.scope.segments, segment_name)
    segment = evaluation.get_sample(period, parse_period(period)[1])
    if (day_count := int((segment.labeled_counts >= MIN_MEMBERS).sum())) < MIN_DAY_COUNT:
        raise BadInput(
            f"segments.{segment_name} has {day_count} days on which {MIN_MEMBERS} constituents have a "
            f"{segment.horizon}-day label that ends within it, and needs {MIN_DAY_COUNT}"
        )
    advice = f"Give a file that covers segments.{segment_name} as `references`, in a campaign that continues this one."
    model_inputs.check_value_coverage(evaluation, model_inputs.collect_sources(evaluation, selection), segment, advice)


def _create_model_comparison(
    evaluation: EvaluationContext, selection: pb.Selection, segment_name: str
) -> ModelComparison:
    period, fit_period = (
        getattr(evaluation.scope.segments, segment_name),
        get_fit_period(evaluation.scope.segments, segment_name),
    )
    features = model_inputs.build_features(evaluation, selection, pb.Period(first=fit_period.first, last=period.last))
    segment = evaluation.get_sample(period, parse_period(period)[1])
    return ModelComparison(
        features, parse_selection_settings(selection)[0], parse_period(fit_period)[1], segment, evaluation.threads
    )


def _get_trading_market(evaluation: EvaluationContext, selection: pb.Selection, period: pb.Period) -> TradingMarket:
    return evaluation.get_trading_market(parse_period(period)[1], parse_selection_settings(selection)[1])


def _compare_with_baseline(
    evaluation: EvaluationContext,
    model_comparison: ModelComparison,
    selection: pb.Selection,
    segment_name: str,
    engine_name: str,
) -> pb.Comparison:
    period, seed = getattr(evaluation.scope.segments, segment_name), selection.seed
    market = _get_trading_market(evaluation, selection, period)
    origin_sets = (ALL_ORIGINS, BASELINE_ONLY, ACCEPTED_ONLY) if selection.factors else (ALL_ORIGINS, BASELINE_ONLY)
    candidate, baseline, *accepted_only = model_comparison.score_models([(origins, seed) for origins in origin_sets])
    comparison = pb.Comparison(
        period=period,
        fitted=get_fit_period(evaluation.scope.segments, segment_name),
        baseline_name=model_inputs.get_baseline_name(evaluation),
        prediction=_build_outcome(evaluation, market, model_comparison, candidate, is_prediction=True),
        baseline=_build_outcome(evaluation, market, model_comparison, baseline),
        alone=_build_outcome(evaluation, market, model_comparison, *accepted_only) if accepted_only else None,
    )
    if candidate is not baseline:
        daily_blobs = (outcome.trading[0].daily for outcome in (comparison.prediction, comparison.baseline))
        candidate_daily, baseline_daily = (
            snapshots.get_frame(evaluation.dependencies.blobs, blob) for blob in daily_blobs
        )
        comparison.gain.rank_ic.CopyFrom(
            estimates.estimate_mean(candidate.daily.rank_ic - baseline.daily.rank_ic, evaluation.scope.horizon)
        )
        comparison.gain.annual_return.CopyFrom(
            estimates.estimate_excess_return(candidate_daily, baseline_daily, market.rules.days_per_year)
        )
    if selection.runners_up and not selection.factors:
        comparison.warnings.append("No factor was accepted, so the prediction's own factors are all runners-up.")
    if dropped_count := len(selection.runners_up) - len(model_comparison.get_factor_names(("runners_up",))):
        comparison.warnings.append(f"{dropped_count} of the runners-up were left out, as they depend on price levels.")
    if engine_name != "native":
        _add_engine_backtests(evaluation, market, comparison, engine_name)
    return comparison


def _build_outcome(
    evaluation: EvaluationContext,
    market: TradingMarket,
    model_comparison: ModelComparison,
    scored_model: ScoredModel,
    *,
    is_prediction: bool = False,
) -> pb.Outcome:
    valid_days, scores = (
        estimates.select_valid_days(model_comparison.segment, scored_model.daily),
        scored_model.prediction.to_frame(),
    )
    horizon = model_comparison.segment.horizon
    outcome = pb.Outcome(
        inputs=len(scored_model.model.names),
        skill=estimates.summarize_skill(valid_days, horizon),
        years={
            year: estimates.summarize_skill(rows, horizon) for year, rows in estimates.group_by_year(valid_days).items()
        },
        daily=_store_frame(evaluation, valid_days),
        trading=[_backtest_scores(evaluation, market, scores, "native", is_prediction=is_prediction)],
        scores=_store_frame(evaluation, scores),
    )
    if is_prediction:
        breakdown, panel = IcBreakdown(model_comparison.segment, market.risk_model.exposures), market.history.panel
        ranks = breakdown.rank_values(market.to_signal(scores, "score")[panel.day, panel.ticker])
        outcome.volatility.CopyFrom(breakdown.explain_by_volatility(ranks))
    return outcome


def _backtest_scores(
    evaluation: EvaluationContext,
    market: TradingMarket,
    scores: pl.DataFrame,
    engine_name: str,
    *,
    is_prediction: bool = False,
) -> pb.Trading:
    """Backtest `scores` up to the last day of `market`, which is the segment's last day."""
    result = run_backtest(market, scores, engine=cast(BacktestEngine, engine_name))
    daily, summary, days_per_year = result.daily, result.summary, market.rules.days_per_year
    trading = pb.Trading(engine=engine_name, warnings=summary.warnings)
    if is_prediction and result.holdings is not None and result.trades is not None:
        attribution = attribute_returns(market, result)
        daily = daily.with_columns(predicted_tracking_error=attribution.predicted_tracking_error)
        summary = summarize_backtest(daily, days_per_year)
        trading.holdings, trading.trades, trading.balances, trading.attribution, trading.exposures = (
            _store_frame(evaluation, frame)
            for frame in (result.holdings, result.trades, result.balances, attribution.returns, attribution.exposures)
        )
        components = summarize_attribution(attribution.returns, days_per_year).to_dicts()
        trading.components.extend(pb.ReturnComponent(**row) for row in components)
        trading.capacity.extend(map(estimates.to_capacity_message, compute_capacity_curve(market, scores, result)))
    trading.daily = _store_frame(evaluation, daily)
    trading.returns.CopyFrom(estimates.to_returns_message(summary))
    for year, rows in estimates.group_by_year(daily).items():
        trading.years[year].CopyFrom(estimates.to_returns_message(summarize_backtest(rows, days_per_year)))
    return trading


def _add_engine_backtests(
    evaluation: EvaluationContext, market: TradingMarket, comparison: pb.Comparison, engine_name: str
) -> None:
    """Append to each outcome a backtest of its stored scores by `engine_name`.

    Equal scores run once, as Qlib is slow.
    """
    backtests_by_blob: dict[str, pb.Trading] = {}
    for outcome in (comparison.prediction, comparison.baseline, comparison.alone):
        if outcome.scores:
            if outcome.scores not in backtests_by_blob:
                scores = snapshots.get_frame(evaluation.dependencies.blobs, outcome.scores)
                backtests_by_blob[outcome.scores] = _backtest_scores(evaluation, market, scores, engine_name)
            outcome.trading.append(backtests_by_blob[outcome.scores])


def _compare_over_seeds(model_comparison: ModelComparison, first_seed: int, seed_count: int) -> pb.SetValidated:
    seeds = range(first_seed, first_seed + (seed_count if model_comparison.uses_seed else 1))
    scored_models = model_comparison.score_models(
        [(origins, seed) for seed in seeds for origins in (BASELINE_AND_ACCEPTED, BASELINE_ONLY)]
    )
    pairs = np.array([scored_model.daily.rank_ic for scored_model in scored_models]).reshape(len(seeds), 2, -1)
    added = estimates.estimate_mean((pairs[:, 0] - pairs[:, 1]).mean(axis=0), model_comparison.segment.horizon)
    return pb.SetValidated(
        seeds=[
            pb.Seeded(
                seed=seed,
                with_set=engine.summarize_series(with_set).mean,
                without_set=engine.summarize_series(without_set).mean,
            )
            for seed, (with_set, without_set) in zip(seeds, pairs, strict=True)
        ],
        added=added,
        verdict=estimates.get_verdict(added),
    )


def _estimate_contributions(
    evaluation: EvaluationContext, model_comparison: ModelComparison, selection: pb.Selection
) -> list[pb.Contribution]:
    segment, gains = model_comparison.segment, model_comparison.compute_marginal_gains()
    daily_ics = engine.compute_daily_ics(
        segment, evaluation.load_factors(selection.factors, segment.panel), evaluation.threads
    )
    return [
        pb.Contribution(
            trial=factor.trial,
            name=factor.name,
            rank_ic=estimates.estimate_mean(factor.sign * daily.rank_ic, segment.horizon),
            drop_one=estimates.estimate_mean(gains[factor.trial].drop_one, segment.horizon),
            add_one=estimates.estimate_mean(gains[factor.trial].add_one, segment.horizon),
        )
        for factor, daily in zip(selection.factors, daily_ics, strict=True)
    ]


def _store_frame(evaluation: EvaluationContext, frame: pl.DataFrame) -> str:
    return snapshots.put_frame(evaluation.dependencies.blobs, "results", frame)
