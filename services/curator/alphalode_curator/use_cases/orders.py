"""Generates the next open's orders for a user's account. Neither the positions nor the orders are logged."""

import math
from datetime import UTC, datetime, timedelta

from alphalode_common.errors import BadInput
from alphalode_curator.curator import Curator
from alphalode_curator.use_cases.prediction import build_prediction_work
from alphalode_curator.use_cases.selection_jobs import parse_settings_json, run_selection_job
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as decision_api
from alphalode_research import selection
from alphalode_research.config.segments import parse_period


async def generate_orders(curator: Curator, request: decision_api.OrdersRequest) -> pb.OrdersGenerated:
    if not (request.HasField("cash") and math.isfinite(request.cash)):
        raise BadInput(f"cash must be a finite number, got {request.cash if request.HasField('cash') else 'none'}")
    if not request.positions.blob:
        raise BadInput("positions must name an uploaded file; for an account in cash, one with only the header")
    predict_request = decision_api.PredictRequest(
        id=request.id,
        data=request.data,
        period=pb.Period(first=request.date, last=request.date),
        values=request.values,
        opening=request.opening,
        allow_implausible_skill=request.allow_implausible_skill,
    )
    predict, scope, data_set, warnings = build_prediction_work(curator, predict_request)
    if (market := predict.snapshot.market) != (campaign_market := scope.snapshot.market):
        raise BadInput(
            f"data set {data_set.name} has the market {market}, whose fees and lots differ from those of the "
            f"campaign's: import it with --market {campaign_market}"
        )
    predict.selection.backtest = selection.override_order_settings(
        predict.selection, parse_settings_json(request.settings)
    ).model_dump_json()
    read_work = pb.ReadPositions(
        file=request.positions,
        options=request.reading,
        snapshot=predict.snapshot,
        date=predict.period.last,
        now="" if request.date else datetime.now(UTC).isoformat(),
    )
    read_work.options.calendar = data_set.report.options.calendar
    read = (await curator.run_job("ingest", read_work, pb.Context())).positions_read
    work = pb.GenerateOrders(
        predict=predict,
        calibration_start=_get_calibration_start(scope.segments, is_frozen=bool(predict.model)),
        positions=read.positions,
        cash=request.cash,
        allow_partial_day=request.allow_partial_day,
        assume_raw_prices=request.assume_raw_prices,
    )
    result = (await run_selection_job(curator, work, scope, predict.selection)).orders_generated
    result.warnings.extend([*read.warnings, *warnings])
    result.prediction, result.backtest = predict.selection.prediction, predict.selection.backtest
    return result


def _get_calibration_start(segments: pb.Segments, *, is_frozen: bool) -> str:
    """Return the first day on which the scores' skill may influence the orders.

    The optimizer's positions grow with that skill, so they would reveal the result of a hold-out before its access.
    """
    if is_frozen:
        return segments.holdout.first
    return str(parse_period(selection.get_full_period(segments))[1] + timedelta(days=1))
