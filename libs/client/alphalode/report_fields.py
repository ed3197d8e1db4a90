"""Adds report fields, such as `eps__ttm__lag4`, to the exported bars of a data set."""

import io
from collections.abc import Sequence
from pathlib import Path

from alphalode.connection import Connection
from alphalode.downloads import download_frame
from alphalode_common.errors import BadInput
from alphalode_common.storage.atomic_files import write_atomically
from alphalode_common.storage.statements import load_statement_fields
from alphalode_factors.data.statements import compute_statement_values
from alphalode_factors.ir.report_fields import ReportField
from alphalode_factors.language import FactorCompileError, FieldSchema, compile_factor
from alphalode_proto import v1 as pb


def export_report_fields(connection: Connection, snapshot: pb.Snapshot, names: Sequence[str], path: Path) -> None:
    statements = load_statement_fields(lambda blob: download_frame(connection, blob), snapshot)
    reports = {name: ReportField.from_name(name) for name in names}
    for name, report in reports.items():
        if report.source not in statements:
            raise BadInput(f"--field {name} reads no statement field; there are {', '.join(statements) or 'none'}")
        try:
            compile_factor(f"${name}", FieldSchema.from_message(snapshot))
        except FactorCompileError as error:
            raise BadInput(f"--field {name}: {error.reason}") from None
    bars = download_frame(connection, snapshot.bars)
    for name, (source, is_trailing, lag) in reports.items():
        values = compute_statement_values(statements[source], bars, lag, is_trailing=is_trailing)
        bars = bars.with_columns(values.alias(name))
    buffer = io.BytesIO()
    bars.write_parquet(buffer)
    write_atomically(path, [buffer.getvalue()])
