"""Collects the data of a report on user-supplied factors."""

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator
from alphalode_curator.use_cases.factor_evaluation import DEFAULT_HORIZON, evaluate_factors
from alphalode_curator.use_cases.report.sections import add_factor_profiles, describe_data_set
from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_research.universes import select_universe

MAX_REPORT_FACTORS = 500


async def collect_factor_report(curator: Curator, request: pb.EvaluateRequest) -> Dossier:
    if len(request.factors) > MAX_REPORT_FACTORS:
        raise BadInput(f"{len(request.factors)} factors exceed the limit of {MAX_REPORT_FACTORS} in one report")
    data_set = curator.store.catalog.get_data_set(request.data)
    snapshot = select_universe(data_set.snapshot, request.universe, request.data)
    reply = await evaluate_factors(curator, request)
    train_segments, horizon = pb.Segments(train=reply.period), request.horizon or DEFAULT_HORIZON
    scope = pb.Scope(snapshot=snapshot, segments=train_segments, horizon=horizon, neutralise=request.neutralise)
    report_data = await describe_data_set(curator, request.data, scope)
    report_data.evaluated.CopyFrom(reply)
    for factor, evaluation in zip(request.factors, reply.evaluations, strict=True):
        factor.sign = 0 if not evaluation.ok else -1 if evaluation.rank_ic.mean < 0 else 1
    await add_factor_profiles(curator, report_data, [factor for factor in request.factors if factor.sign])
    return report_data
