"""API functions that check and evaluate a user's own factors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any

import polars as pl

from alphalode.connection import Connection, call_curator
from alphalode.downloads import download_file
from alphalode.factor_values import read_factor_values
from alphalode.inputs import StrPath, TableSource, expand_path, prepare_upload, read_text, to_name_tuple
from alphalode.output_directory import stage_outputs
from alphalode_common.errors import BadInput
from alphalode_factors.code_checks import check_code
from alphalode_factors.language import FactorCompileError, FieldSchema, Node, Zoo, compile_factor, read_factors
from alphalode_proto import v1 as pb
from alphalode_reporting.exporters.file_names import make_file_stems

_CHECK_SCHEMA = {"name": pl.String, "ok": pl.Boolean, "reason": pl.String, "similar_to": pl.String}
_METRIC_COLUMNS = ("ic", "rank_ic", "icir", "rank_icir", "t", "coverage", "turnover", "long_short")
_EVALUATION_SCHEMA: dict[str, Any] = (
    {"name": pl.String, "ok": pl.Boolean, "reason": pl.String}
    | dict.fromkeys(_METRIC_COLUMNS, pl.Float64)
    | {"days": pl.Int64, "remarks": pl.List(pl.String), "first": pl.String, "last": pl.String}
)


def check(
    factors: StrPath, zoo: StrPath | None = None, *, fields: Sequence[str] = (), groups: Sequence[str] = ()
) -> pl.DataFrame:
    """Run the gate's code checks on `factors`, a file or source text.

    Also reject those similar to a factor of `zoo`.
    """
    schema = FieldSchema.from_names(to_name_tuple(fields), to_name_tuple(groups))
    # Without a data set, any field may be a statement field.
    schema = FieldSchema(tuple(replace(field, is_statement=True, accumulation="per-period") for field in schema.fields))
    factor_zoo = Zoo.from_graphs(_compile_zoo_factors(zoo, schema) if zoo else ())
    results = ((factor.name, check_code(factor.code, schema, factor_zoo)) for factor in read_factor_sources(factors))
    rows = [(name, not result.reason, result.reason or None, result.similar_to or None) for name, result in results]
    return pl.DataFrame(rows, schema=_CHECK_SCHEMA, orient="row")


def _compile_zoo_factors(zoo: StrPath, schema: FieldSchema) -> Iterator[tuple[str, Node]]:
    """Yield the graphs of `zoo`. Raise `BadInput` if one does not compile, because its duplicates would pass."""
    for factor in read_factor_sources(zoo):
        try:
            yield factor.name, compile_factor(factor.code, schema, strict=True)
        except FactorCompileError as error:
            advice = ". Declare a further column with --field or --group" if error.kind == "field" else ""
            raise BadInput(f"zoo factor {factor.name}: {error}{advice}") from None


def evaluate(
    factors: TableSource,
    data: str,
    *,
    first: date | str | None = None,
    last: date | str | None = None,
    horizon: int = 10,
    universe: str = "",
    neutralise: Sequence[str] = (),
    values: StrPath | None = None,
    report: StrPath | None = None,
    allow_implausible_skill: bool = False,
) -> pl.DataFrame:
    """Score each factor as written, by default on the default training segment.

    `factors` is a factor file, source text, or values by date and ticker as a Parquet file or a frame. `values` is a
    directory that receives NAME.parquet for each factor, and `report` is a file that receives their HTML report. A
    factor whose RankIC suggests look-ahead is rejected, unless `allow_implausible_skill` is set. `universe` selects a
    universe that is attached to `data`.
    """
    if horizon not in range(1, 251):
        raise BadInput(f"horizon must be from 1 to 250 days, got {horizon}")
    period = pb.Period(first=str(first or ""), last=str(last or ""))

    def send_request(connection: Connection) -> pb.EvaluateReply:
        loaded_factors = load_factors(connection, factors, "transit")
        request = pb.EvaluateRequest(
            data=data,
            factors=loaded_factors,
            period=period,
            horizon=int(horizon),
            universe=universe,
            neutralise=to_name_tuple(neutralise),
            values=bool(values),
            allow_implausible_skill=allow_implausible_skill,
        )
        if report:
            from alphalode.api.reporting import evaluate_and_report

            reply = evaluate_and_report(connection, request, report)
        else:
            reply = connection.data.Evaluate(request)
        if values:
            _download_values(connection, reply.evaluations, expand_path(values))
        return reply

    reply = call_curator(send_request)
    rows = [
        _summarize_evaluation(evaluation) | {"first": reply.period.first, "last": reply.period.last}
        for evaluation in reply.evaluations
    ]
    return pl.DataFrame(rows, schema=_EVALUATION_SCHEMA).fill_nan(None)


def read_factor_sources(factors: StrPath) -> list[pb.Factor]:
    """Parse `factors`, a file or source text.

    A string that contains a line break or "=", or starts with "def ", is source text unless a file has that name.
    """
    # `Path.is_file` raises for a name that is too long.
    if isinstance(factors, str) and re.search(r"\n|=|^def ", factors) and not isfile(expand_path(factors)):  # noqa: PTH113
        origin, text, suffix = "the source", factors, ".py" if re.search(r"^\s*def ", factors, re.MULTILINE) else ".txt"
    else:
        origin, text, suffix = str(factors), read_text(factors), Path(factors).suffix.lower()
    try:
        return [pb.Factor(name=factor.name, code=factor.code) for factor in read_factors(text, suffix)]
    except ValueError as error:
        raise BadInput(f"{origin}: {error}") from None


def load_factors(connection: Connection, factors: TableSource, blob_kind: str) -> list[pb.Factor]:
    """Return `factors` as messages for the curator. Factor values are uploaded as a blob of `blob_kind`."""
    if isinstance(factors, str | PathLike) and Path(factors).suffix.lower() not in (".parquet", ".pq"):
        return read_factor_sources(factors)
    with prepare_upload(factors, "value") as path:
        table = read_factor_values(path)
    with prepare_upload(table, "values") as normalized_path:
        blob = connection.upload_file(normalized_path, blob_kind)
    columns = table.columns[2:]
    return [
        pb.Factor(name=path.stem if columns == ["value"] else column, values=blob, column=column) for column in columns
    ]


def _download_values(connection: Connection, evaluations: Sequence[pb.Evaluation], output_directory: Path) -> None:
    with_values = [evaluation for evaluation in evaluations if evaluation.values]
    with stage_outputs(output_directory) as staging_directory:
        for evaluation, stem in zip(
            with_values, make_file_stems([evaluation.name for evaluation in with_values]), strict=True
        ):
            download_file(connection, evaluation.values, staging_directory / f"{stem}.parquet")


def _summarize_evaluation(evaluation: pb.Evaluation) -> dict[str, object]:
    if not evaluation.ok:
        return {"name": evaluation.name, "ok": False, "reason": evaluation.reason, "days": 0, "remarks": []}
    ic, rank_ic = evaluation.ic, evaluation.rank_ic
    row = {"ic": ic.mean, "rank_ic": rank_ic.mean, "icir": ic.ir, "rank_icir": rank_ic.ir, "t": rank_ic.t}
    row |= {"coverage": evaluation.coverage, "turnover": evaluation.turnover, "long_short": evaluation.long_short}
    return {"name": evaluation.name, "ok": True, **row, "days": rank_ic.days, "remarks": list(evaluation.remarks)}
