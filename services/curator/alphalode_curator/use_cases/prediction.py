"""Predicts scores with the model that a hold-out access froze, or with one fitted for the call."""

from datetime import timedelta

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator
from alphalode_curator.use_cases.data_accesses import create_data_access_event, list_holdout_accesses
from alphalode_curator.use_cases.selection_jobs import run_selection_job
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as decision_api
from alphalode_research import selection
from alphalode_research.config import segments
from alphalode_research.ledger import Ledger
from alphalode_research.universes import select_universe


async def predict_scores(curator: Curator, request: decision_api.PredictRequest) -> pb.ScoresPredicted:
    work, scope, data_set, warnings = build_prediction_work(curator, request)
    ledger, period = curator.store.get_ledger(request.id), work.period
    if request.drift:
        if not work.model and period.first <= scope.segments.holdout.last:
            raise BadInput(f"the drift period overlaps the hold-out of {ledger.id}: run `holdout` first")
        curator.record_events(create_data_access_event(ledger, period, "predict", data_set.name))
    predicted = (await run_selection_job(curator, work, scope, work.selection)).scores_predicted
    predicted.warnings.extend(warnings)
    predicted.prediction = work.selection.prediction
    return predicted


def build_prediction_work(
    curator: Curator, request: decision_api.PredictRequest
) -> tuple[pb.Predict, pb.Scope, pb.DataImported, list[str]]:
    """Return the work of `request`, the scope that its model is fitted on, the data set to score, and warnings."""
    ledger = curator.store.get_ledger(request.id)
    data_set = curator.store.catalog.get_data_set(request.data or ledger.campaign.data)
    work, scope, warnings = _select_prediction_model(curator, ledger, request)
    period = _resolve_prediction_period(request, data_set.snapshot.span, scope.segments)
    snapshot = select_universe(data_set.snapshot, scope.snapshot.universe, data_set.name)
    work.MergeFrom(pb.Predict(snapshot=snapshot, period=period, drift=request.drift, values=request.values))
    work.refuse_implausible_skill = not (request.allow_implausible_skill or ledger.campaign.allow_implausible_skill)
    return work, scope, data_set, warnings


def _select_prediction_model(
    curator: Curator, ledger: Ledger, request: decision_api.PredictRequest
) -> tuple[pb.Predict, pb.Scope, list[str]]:
    """Return the `Predict` work that names the model, the scope that it is fitted on, and warnings."""
    holdout_accesses = list_holdout_accesses(curator.store, ledger.id)
    if request.opening > len(holdout_accesses):
        raise BadInput(
            f"--opening {request.opening} exceeds the hold-out access count of {ledger.id}, {len(holdout_accesses)}"
        )
    if not holdout_accesses:
        warning = "No hold-out has frozen a model, so one was fitted for this call, as `holdout` would fit it."
        return pb.Predict(selection=selection.build_selection(ledger)), ledger.started.scope, [warning]
    holdout_access = holdout_accesses[request.opening - 1]
    if not holdout_access.scored:
        raise BadInput(f"hold-out access {holdout_access.number} has no result yet: run `holdout` to finish it")
    is_ambiguous = len(holdout_accesses) > 1 and not request.opening
    warnings = [
        f"This model is from the last of {len(holdout_accesses)} hold-out accesses; --opening selects another."
    ] * is_ambiguous
    scope = curator.store.get_ledger(holdout_access.event.campaign).started.scope
    return pb.Predict(selection=holdout_access.selection, model=holdout_access.scored.model), scope, warnings


def _resolve_prediction_period(
    request: decision_api.PredictRequest, data_span: pb.Period, campaign_segments: pb.Segments
) -> pb.Period:
    """Return the period of `request`, checked against the data's `data_span`.

    For a drift report, the default first day is the day after the last of `campaign_segments`.
    """
    requested, (data_first, data_last) = request.period, segments.parse_period(data_span)
    first = segments.parse_day(requested.first) if requested.first else None
    last = segments.parse_day(requested.last) if requested.last else data_last
    if request.drift and not first:
        freeze_day = segments.parse_period(selection.get_full_period(campaign_segments))[1]
        if last <= freeze_day:
            raise BadInput(
                f"no day up to {last} follows the freeze date {freeze_day}: import newer bars, or give --from"
            )
        first = freeze_day + timedelta(days=1)
    if (earliest := first or last) > data_last or last < data_first:
        raise BadInput(
            f"{earliest if earliest > data_last else last} lies outside the data ({data_first} to {data_last})"
        )
    if earliest > last:
        raise BadInput(f"the period begins on {earliest}, after it ends on {last}")
    return pb.Period(first=str(first or ""), last=str(min(last, data_last)))
