"""Handlers that compute a frozen prediction model's scores, or factor values, on any bars."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from alphalode_common.errors import BadInput, convert_to_bad_input
from alphalode_common.storage import snapshots
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator import estimates, model_inputs
from alphalode_evaluator.context import EvaluationContext
from alphalode_evaluator.history_check import check_history
from alphalode_evaluator.look_ahead import COMMAND_OVERRIDE, LookAheadDetector
from alphalode_evaluator.model_inputs import InputSource
from alphalode_factors import engine
from alphalode_factors.coverage import LOOKBACK_DAYS, describe_partial_days
from alphalode_factors.engine import MIN_MEMBERS, Panel, Sample
from alphalode_factors.language import Node
from alphalode_prediction import Prediction, PredictionModel, fit_model, predict_on_panel
from alphalode_proto import v1 as pb
from alphalode_research.config.segments import create_period, parse_period
from alphalode_research.selection import get_fit_period, get_full_period, parse_selection_settings


def handle_predict(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.ScoresPredicted:
    with convert_to_bad_input():
        return _predict_with_frozen_model(EvaluationContext(context, dependencies), task.predict)


def store_factor_values(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.ValuesWritten:
    """Handle `materialise`: store the sign-adjusted values of each factor on all bars."""
    evaluation = EvaluationContext(context, dependencies)
    panel = get_full_panel(evaluation)
    signed_values = (
        factor.sign * evaluation.compute_bar_values(model_inputs.require_factor(evaluation, factor, panel), panel)
        for factor in task.materialise.factors
    )
    return pb.ValuesWritten(values=[evaluation.store_values(values, panel) for values in signed_values])


def _predict_with_frozen_model(campaign_evaluation: EvaluationContext, payload: pb.Predict) -> pb.ScoresPredicted:
    prediction, warnings = compute_prediction(campaign_evaluation, payload)
    evaluation = with_snapshot(campaign_evaluation, payload.snapshot)
    if payload.drift:
        first, last = resolve_trading_days(prediction.panel, payload.period)
        return pb.ScoresPredicted(
            drift=_compute_drift(evaluation, payload.selection, prediction, first, last), warnings=warnings
        )
    scores = snapshots.put_frame(evaluation.dependencies.blobs, "transit", prediction.to_frame())
    return pb.ScoresPredicted(scores=scores, warnings=warnings)


def compute_prediction(campaign_evaluation: EvaluationContext, payload: pb.Predict) -> tuple[Prediction, list[str]]:
    """Check the data of `payload`, and return the scores of its period with warnings."""
    evaluation = with_snapshot(campaign_evaluation, payload.snapshot)
    panel = get_full_panel(evaluation)
    first, last = resolve_trading_days(panel, payload.period)
    _check_members(evaluation, panel, first, last)
    model = _load_or_fit_model(campaign_evaluation, payload)
    sources = model_inputs.collect_sources(campaign_evaluation, payload.selection)
    sources = _replace_stored_values({name: sources[name] for name in model.names}, payload.values)
    factor_inputs = model_inputs.load_inputs(evaluation, sources, panel)

    first_read_day = max(panel.count_days_through(first) - model.settings.smoothing_days, 0)
    read_sample = Sample.from_panel(panel, panel.dates[first_read_day].item(), last)
    names_by_graph = {
        factor_input.factor: sources[factor_input.name].factor.name
        for factor_input in factor_inputs
        if isinstance(factor_input.factor, Node)
    }
    warnings = check_history(
        names_by_graph,
        read_sample,
        campaign_evaluation.get_panel(parse_period(get_full_period(campaign_evaluation.scope.segments))[1]),
    )
    model_inputs.check_value_coverage(evaluation, sources, read_sample, "Give newer ones with --values FILE.")
    if payload.refuse_implausible_skill:
        # The predicted days may have no label yet, so the file's earlier values are tested too.
        detector = LookAheadDetector(
            evaluation, lambda: Sample.from_panel(panel, *parse_period(payload.snapshot.span), evaluation.scope.horizon)
        )
        for factor in (source.factor for source in sources.values() if source.factor in payload.values):
            detector.check_factor(
                f"the values of {factor.name}", evaluation.load_factor(factor, panel), COMMAND_OVERRIDE
            )
    if campaign_evaluation.scope.snapshot.members and not payload.snapshot.members:
        warnings.append("This data has no members, unlike the campaign's, so each day's ranks are of all its tickers.")
    if partial_days := describe_partial_period(evaluation, panel, first, last):
        warnings.append(partial_days)

    return predict_on_panel(model, panel, factor_inputs, first, last, evaluation.threads), warnings


def with_snapshot(evaluation: EvaluationContext, snapshot: pb.Snapshot) -> EvaluationContext:
    scope = pb.Scope(snapshot=snapshot, horizon=evaluation.scope.horizon, neutralise=evaluation.scope.neutralise)
    return replace(evaluation, context=pb.Context(scope=scope))


def get_full_panel(evaluation: EvaluationContext) -> Panel:
    return evaluation.get_panel(parse_period(evaluation.scope.snapshot.span)[1])


def resolve_trading_days(panel: Panel, requested: pb.Period) -> tuple[date, date]:
    stop = panel.count_days_through(date.fromisoformat(requested.last))
    start = int(np.searchsorted(panel.dates, np.datetime64(requested.first))) if requested.first else stop - 1
    if start >= stop:
        span = (
            f"on {requested.first}"
            if requested.first == requested.last
            else f"from {requested.first} to {requested.last}"
        )
        raise BadInput(f"the data has no bar {span}; the trading day before is {panel.dates[stop - 1]}")
    return panel.dates[start].item(), panel.dates[stop - 1].item()


def _check_members(evaluation: EvaluationContext, panel: Panel, first: date, last: date) -> None:
    counts = np.bincount(panel.day[panel.member], minlength=len(panel.dates))
    start, stop = panel.count_days_through(first) - 1, panel.count_days_through(last)
    if not len(sparse_days := start + np.flatnonzero(counts[start:stop] < MIN_MEMBERS)):
        return
    day, member_count = panel.dates[sparse_days[0]].item(), counts[sparse_days[0]]
    if members := evaluation.scope.snapshot.members:
        intervals = snapshots.get_frame(evaluation.dependencies.blobs, members).filter(pl.col("start") <= day)
        end_dates = intervals.filter(pl.col("end") < day)["end"]
        if len(end_dates) and intervals.height - len(end_dates) < MIN_MEMBERS:
            raise BadInput(
                f"the membership intervals end on {end_dates.max()!s}, and {day} has {member_count} constituents. "
                "Import the bars with --members that reach that day"
            )
    raise BadInput(f"only {member_count} constituents have a bar on {day}, and scoring needs {MIN_MEMBERS}")


def describe_partial_period(evaluation: EvaluationContext, panel: Panel, first: date, last: date) -> str | None:
    start = max(panel.count_days_through(first) - 1 - LOOKBACK_DAYS, 0)
    is_recent = (panel.day >= start) & (panel.day < panel.count_days_through(last))
    tickers = pl.Series(panel.tickers).gather(panel.ticker[is_recent])
    bars = pl.DataFrame({"date": panel.dates[panel.day[is_recent]], "ticker": tickers})
    members = evaluation.scope.snapshot.members
    return describe_partial_days(
        bars, snapshots.get_frame(evaluation.dependencies.blobs, members) if members else None, first
    )


def _load_or_fit_model(evaluation: EvaluationContext, payload: pb.Predict) -> PredictionModel:
    if payload.model:
        return PredictionModel.from_bytes(evaluation.dependencies.blobs.get_path(payload.model).read_bytes())
    segments, selection = evaluation.scope.segments, payload.selection
    features = model_inputs.build_features(evaluation, selection, get_full_period(segments))
    until = parse_period(get_fit_period(segments, "holdout"))[1]
    return fit_model(
        features, parse_selection_settings(selection)[0], until, seed=selection.seed, threads=evaluation.threads
    )


def _replace_stored_values(
    sources: Mapping[str, InputSource], replacements: Sequence[pb.Factor]
) -> dict[str, InputSource]:
    """Return `sources` with each reference's stored values replaced by those of its name in `replacements`.

    A single column needs no name.
    """
    names = [source.factor.name for source in sources.values() if source.factor.values]
    is_single_column = len(names) == len(replacements) == 1 and replacements[0].column == "value"
    by_name = (
        {names[0]: replacements[0]}
        if is_single_column
        else {factor.name: factor for factor in replacements if factor.values}
    )
    if replacements and not by_name.keys() & names:
        raise BadInput(
            f"--values has no column of a reference that was given as values; expected: {', '.join(names) or 'none'}"
        )
    return {
        name: source._replace(factor=by_name.get(source.factor.name, source.factor)) if source.factor.values else source
        for name, source in sources.items()
    }


def _compute_drift(
    evaluation: EvaluationContext, selection: pb.Selection, prediction: Prediction, first: date, last: date
) -> list[pb.Drift]:
    sample = evaluation.get_sample(create_period(first, last), parse_period(evaluation.scope.snapshot.span)[1])
    if not (sample.labeled_counts >= MIN_MEMBERS).any():
        raise BadInput(f"no {sample.horizon}-day label is complete yet from {first} to {last}")
    descriptors = [pb.Factor(name="prediction", sign=1), *selection.factors]
    factors = [
        prediction.values,
        *(model_inputs.require_factor(evaluation, factor, sample.panel) for factor in selection.factors),
    ]
    drift = []
    for factor, daily in zip(descriptors, engine.compute_daily_ics(sample, factors, evaluation.threads), strict=True):
        signed_daily = estimates.select_valid_days(sample, daily).with_columns(pl.col("ic", "rank_ic") * factor.sign)
        drift.append(
            pb.Drift(
                trial=factor.trial, name=factor.name, skill=estimates.summarize_skill(signed_daily, sample.horizon)
            )
        )
    return drift
