"""Evaluates user-supplied factors outside a campaign."""

import asyncio

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.use_cases.campaign_start import check_columns
from alphalode_proto import v1 as pb
from alphalode_research.config import segments
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.universes import select_universe

FACTORS_PER_TASK = 32
MAX_EVALUATED_FACTORS = 20_000
DEFAULT_HORIZON: int = CampaignConfig.model_fields["horizon"].default


async def evaluate_factors(curator: Curator, request: pb.EvaluateRequest) -> pb.EvaluateReply:
    if len(request.factors) > MAX_EVALUATED_FACTORS:
        raise BadInput(f"{len(request.factors)} factors exceed the limit of {MAX_EVALUATED_FACTORS:,} per call")
    data_set = curator.store.catalog.get_data_set(request.data)
    snapshot = select_universe(data_set.snapshot, request.universe, request.data)
    check_columns(snapshot, request.data, request.neutralise)
    period = _resolve_evaluation_period(request.period, data_set)
    scope = pb.Scope(
        snapshot=snapshot,
        segments=pb.Segments(train=period),
        horizon=request.horizon or DEFAULT_HORIZON,
        neutralise=request.neutralise,
        refuse_implausible_skill=not request.allow_implausible_skill,
    )
    # The data access is logged before any statistic is computed.
    curator.record_events(create_external_event(pb.DataScored(data=request.data, period=period, by="eval")))
    batches = (
        request.factors[start : start + FACTORS_PER_TASK] for start in range(0, len(request.factors), FACTORS_PER_TASK)
    )
    task_context = pb.Context(scope=scope)
    answers = await asyncio.gather(
        *(
            curator.run_job("evaluator", pb.Evaluate(factors=batch, values=request.values), task_context)
            for batch in batches
        )
    )
    evaluations = [evaluation for answer in answers for evaluation in answer.factors_evaluated.evaluations]
    return pb.EvaluateReply(period=period, evaluations=evaluations)


def get_default_period(data_set: pb.DataImported) -> pb.Period:
    """Return the default training segment that `data_set` had before its first append."""
    if data_set.HasField("evaluation_period"):
        return data_set.evaluation_period
    return segments.create_period(*segments.split_period(data_set.snapshot.span).train)


def _resolve_evaluation_period(requested: pb.Period, data_set: pb.DataImported) -> pb.Period:
    """Return `requested`, with defaults for its missing ends, clipped to the span of `data_set`."""
    data_first, data_last = segments.parse_period(data_set.snapshot.span)
    train_first, train_last = segments.parse_period(get_default_period(data_set))
    current_segments = segments.split_period(data_set.snapshot.span)
    if (
        not requested.last
        and (reserved_span := current_segments.validation or current_segments.holdout)
        and train_last >= reserved_span[0]
    ):
        raise BadInput(
            f"the default range, {train_first} to {train_last}, predates an append, and new campaigns now reserve the "
            f"days from {reserved_span[0]} for validation or the hold-out: give --from and --to"
        )
    first = segments.parse_day(requested.first) if requested.first else train_first
    last = segments.parse_day(requested.last) if requested.last else train_last
    if first > last:
        # A missing end never extends into the later segments implicitly.
        hint = (
            ""
            if requested.first and requested.last
            else " (one end defaults to the training segment); give both --from and --to"
        )
        raise BadInput(f"the period begins on {first}, after it ends on {last}{hint}")
    if first > data_last or last < data_first:
        raise BadInput(f"{first} to {last} lies outside the data ({data_first} to {data_last})")
    return segments.create_period(max(first, data_first), min(last, data_last))
