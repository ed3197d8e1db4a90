"""Loads the statement fields of a snapshot."""

from collections.abc import Callable

import polars as pl

from alphalode_factors.data.statements import StatementField
from alphalode_proto import v1 as pb


def build_statement_field(reports: pl.DataFrame, table: pb.SideTable, column: pb.ColumnInfo) -> StatementField:
    return StatementField(
        reports.select("ticker", "date", "start", value=column.name),
        table.period_months,
        column.expire_days,
        column.accumulation,
        table.fiscal_year_end,
    )


def load_statement_fields(
    load_frame: Callable[[str], pl.DataFrame], snapshot: pb.Snapshot
) -> dict[str, StatementField]:
    columns = {column.name: column for column in snapshot.columns}
    tables = [(table, load_frame(table.reports)) for table in snapshot.tables if table.reports]
    return {
        name: build_statement_field(reports, table, columns[name]) for table, reports in tables for name in table.fields
    }
