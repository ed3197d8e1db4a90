"""Collects a campaign's accepted factors, and optionally their values, for an exporter."""

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as decision_api
from alphalode_research import selection
from alphalode_research.universes import select_universe


async def export_factors(curator: Curator, request: decision_api.ExportRequest) -> decision_api.ExportReply:
    ledger = curator.store.get_ledger(request.id)
    if not (trials := selection.select_accepted_trials(ledger, request.keep)):
        raise BadInput(f"{selection.format_no_acceptance(ledger)}, so there is nothing to export")
    snapshot = ledger.started.scope.snapshot
    if request.data:
        data_set = curator.store.catalog.get_data_set(request.data)
        snapshot = select_universe(data_set.snapshot, snapshot.universe, request.data)
    factors, value_blobs = [trial.to_factor() for trial in trials], [""] * len(trials)
    if request.values:
        task_context = pb.Context(scope=pb.Scope(snapshot=snapshot))
        answer = await curator.run_job("evaluator", pb.Materialise(factors=factors), task_context)
        value_blobs = list(answer.values_written.values)
    exported = [
        decision_api.Exported(
            factor=factor,
            hypothesis=candidate.hypothesis,
            description=candidate.description,
            author=candidate.author,
            values=value_blob,
        )
        for factor, trial, value_blob in zip(factors, trials, value_blobs, strict=True)
        if (candidate := trial.candidate)
    ]
    return decision_api.ExportReply(factors=exported, snapshot=snapshot)
