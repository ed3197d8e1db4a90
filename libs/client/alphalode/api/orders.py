"""The API function `orders`: from an account's positions and cash to the next open's orders."""

import json
import warnings
from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from alphalode.api.data import build_options, upload_source
from alphalode.api.factors import load_factors
from alphalode.api.validation import check_opening, fetch_settings
from alphalode.connection import Connection, call_curator
from alphalode.inputs import StrPath, TableSource, expand_path
from alphalode.message_conversion import to_record
from alphalode_common.errors import BadInput
from alphalode_common.storage.atomic_files import write_atomically
from alphalode_proto import v1 as pb
from alphalode_proto.v1.decision_api_pb2 import OrdersRequest
from alphalode_proto.v1.decision_api_pb2_grpc import DecisionsStub
from alphalode_reporting.applied_settings import SettingsTables

_ORDER_SCHEMA = pl.Schema(
    {"ticker": str, "side": str, "shares": float, "price": float, "target_weight": float, "expected_cost": float}
)
_EXPOSURE_SCHEMA = pl.Schema({"factor": str, "before": float, "after": float})
_POSITION_SCHEMA = pl.Schema({"ticker": str, "shares": float})
# Text that a spreadsheet would evaluate as a formula, or change by converting it to a number.
_CONVERTIBLE_TEXT_PATTERN = r"^[\s=+\-@]|^0\d+$|^\d+[.eE]\d+$"


class OrderFrame(pl.DataFrame):
    """The result of `orders`: a row for each order, sales first."""

    summary: dict[str, Any]  # date, benchmark, expected_cost, failure, before, after and warnings
    exposures: pl.DataFrame  # factor, and the active exposure before and after
    unknown_positions: pl.DataFrame  # ticker, shares
    settings: SettingsTables
    overrides: SettingsTables


def orders(
    campaign: str,
    positions: TableSource,
    cash: float,
    date: date | str | None = None,
    *,
    data: str = "",
    out: StrPath | None = None,
    values: TableSource | None = None,
    opening: int = 0,
    allow_partial_day: bool = False,
    assume_raw_prices: bool = False,
    allow_implausible_skill: bool = False,
    column: Sequence[str] | Mapping[str, str] = (),
    decimal: str = "",
    encoding: str = "",
    **settings: object,
) -> OrderFrame:
    """Return the orders for the open after `date`, given the `positions` (ticker, shares) and `cash` at its close.

    Without `date`, the data must reach the latest close. `out` names a CSV file for the orders. `settings` are keys of
    `[backtest]`. `data`, `values` and `opening` are as in `predict`; `column`, `decimal` and `encoding` as in
    `import_data`.
    """
    check_opening(opening)
    output_path = None if out is None else _resolve_output_path(out, positions)
    try:
        cash = float(cash)
    except TypeError, ValueError:
        raise BadInput(f"cash must be a number, got {cash!r}") from None
    reading = build_options(pb.ImportOptions, {"column": column, "decimal": decimal, "encoding": encoding})

    def send_request(connection: Connection) -> OrderFrame:
        reply = DecisionsStub(connection.channel).GenerateOrders(
            OrdersRequest(
                id=campaign,
                positions=upload_source(connection, positions, "positions"),
                cash=cash,
                date=str(date or ""),
                data=data,
                settings=json.dumps(settings, default=str),
                reading=reading,
                values=[] if values is None else load_factors(connection, values, "transit"),
                opening=opening,
                allow_partial_day=allow_partial_day,
                assume_raw_prices=assume_raw_prices,
                allow_implausible_skill=allow_implausible_skill,
            )
        )
        result = _build_result(reply)
        applied = fetch_settings(connection, campaign, prediction=reply.prediction, backtest=reply.backtest)
        result.settings, result.overrides = applied.tables, applied.overrides
        return result

    result = call_curator(send_request)
    for message in result.summary["warnings"]:
        warnings.warn(message, stacklevel=2)
    if output_path:
        write_atomically(output_path, [format_orders_csv(result).encode()])
    return result


def format_orders_csv(frame: pl.DataFrame) -> str:
    """Return `frame` as CSV. An apostrophe precedes a ticker that a spreadsheet would convert, such as 000001."""
    return frame.with_columns(
        pl.col("ticker").str.replace(_CONVERTIBLE_TEXT_PATTERN, "'$0"),
        pl.col("shares").cast(pl.String).str.strip_suffix(".0"),
    ).write_csv()


def _resolve_output_path(out: StrPath, positions: TableSource) -> Path:
    if (path := expand_path(out)).suffix.lower() != ".csv":
        raise BadInput(f"--out must name a .csv file, got {out}")
    if isinstance(positions, str | PathLike) and path.resolve() == expand_path(positions).resolve():
        raise BadInput(f"--out {out} would replace the positions: name another file")
    return path


def _build_result(reply: pb.OrdersGenerated) -> OrderFrame:
    def to_frame(messages: Sequence[Any], schema: pl.Schema) -> pl.DataFrame:
        return pl.DataFrame({name: [getattr(message, name) for message in messages] for name in schema}, schema)

    result = OrderFrame(to_frame(reply.orders, _ORDER_SCHEMA))
    result.exposures = to_frame(reply.exposures, _EXPOSURE_SCHEMA)
    result.unknown_positions = to_frame(reply.unknown_positions, _POSITION_SCHEMA)
    result.summary = {
        "date": reply.date,
        "benchmark": reply.benchmark,
        "expected_cost": result["expected_cost"].sum(),
        "failure": reply.failure or None,
        "before": to_record(reply.before),
        "after": to_record(reply.after),
        "warnings": list(reply.warnings),
    }
    return result
