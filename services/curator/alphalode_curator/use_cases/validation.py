"""Scores a selection of a campaign's factors on the validation segment."""

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.use_cases.data_accesses import create_data_access_event
from alphalode_curator.use_cases.selection_jobs import parse_judge_request, run_selection_job
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as decision_api

DEFAULT_SEED_COUNT = 3
MAX_SEED_COUNT = 20


async def validate_selection(curator: Curator, request: decision_api.JudgeRequest) -> pb.SetValidated:
    ledger = curator.store.get_ledger(request.id)
    scope = ledger.started.scope
    if not scope.segments.HasField("validation"):
        hint = "; `holdout` works without one" if scope.segments.HasField("holdout") else ""
        raise BadInput(f"{ledger.id} has no validation segment, and its other segments were used for selection{hint}")
    if request.seeds > MAX_SEED_COUNT:
        raise BadInput(f"{request.seeds} seeds exceed the limit of {MAX_SEED_COUNT}")
    selected, engine = parse_judge_request(ledger, request)
    curator.record_events(create_data_access_event(ledger, scope.segments.validation, "validate"))
    work = pb.Validate(selection=selected, seeds=request.seeds or DEFAULT_SEED_COUNT, engine=engine)
    validated = (await run_selection_job(curator, work, scope, selected)).set_validated
    curator.record_events(create_external_event(validated, ledger.id))
    return validated
