"""Runs the evaluator on a selection of a campaign's factors, for validation, the hold-out and prediction."""

import json

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as decision_api
from alphalode_research import selection
from alphalode_research.ledger import Ledger


def parse_settings_json(text: str) -> dict[str, object]:
    if not isinstance(settings := json.loads(text or "{}"), dict):
        raise BadInput(f"settings must be a JSON object, got {type(settings).__name__}")
    return settings


def parse_judge_request(ledger: Ledger, request: decision_api.JudgeRequest) -> tuple[pb.Selection, str]:
    """Return the factor selection and the backtest engine that `request` specifies."""
    settings = parse_settings_json(request.settings)
    selected = selection.build_selection(ledger, request.choice.keep, settings, request.choice.baseline_only)
    selection.check_engine(engine := request.engine.lower() or "native", selected)
    return selected, engine


async def run_selection_job(
    curator: Curator,
    work: pb.Validate | pb.ScoreHoldout | pb.Predict | pb.GenerateOrders,
    scope: pb.Scope,
    selected: pb.Selection,
) -> pb.Event:
    return await curator.run_job("evaluator", work, pb.Context(scope=scope, library=selected.library))
