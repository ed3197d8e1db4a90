"""Builds a side table, its rows and the metadata of its columns, from the user's files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.import_options import validate_options
from alphalode_ingest.market_data.tickers import map_spellings
from alphalode_ingest.side_tables import timing
from alphalode_ingest.side_tables.accumulation import is_year_to_date
from alphalode_ingest.side_tables.reader import read_side_table
from alphalode_ingest.side_tables.schema import parse_assignments
from alphalode_ingest.side_tables.share_counts import is_share_count
from alphalode_proto import v1 as pb

MAX_COLUMN_COUNT = 500
_MAX_DAYS = 36_500
_MAX_TEXT_LENGTH = 200  # Descriptions and units enter prompts.


@dataclass(frozen=True)
class ParsedTable:
    rows: pl.DataFrame  # file, row, ticker (Enum), the dates that `read_side_table` gives, and the columns
    fields: list[str]
    groups: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.fields, *self.groups]


def parse_table(
    paths: Sequence[Path],
    options: pb.AttachOptions,
    bar_columns: Collection[str],
    bar_tickers: pl.Series,
    diagnostics: ImportDiagnostics,
) -> ParsedTable:
    """Return the table at `paths`, with one spelling for each ticker and with share counts in shares."""
    _validate_options(options)
    rows, fields, groups = read_side_table(paths, options, bar_columns, diagnostics)
    if len(fields) + len(groups) > MAX_COLUMN_COUNT:
        raise BadDataError(f"The table has over {MAX_COLUMN_COUNT} columns. Choose some with --field and --group")
    if "permanent_id" in rows.columns:
        if not set(bar_tickers).isdisjoint(map_spellings(rows["permanent_id"], bar_tickers).values()):
            rows = rows.with_columns(ticker="permanent_id")
        rows = rows.drop("permanent_id")
    rows = diagnostics.drop_rows(encode_tickers(rows, bar_tickers), pl.col("ticker").is_null(), "no ticker")
    if rows.is_empty():
        raise BadDataError("No row of the table has a ticker. Write it in every row, or pass --column ticker=HEADER")
    tickers = rows["ticker"].unique().sort().cast(pl.String)
    if len(unmatched := tickers.filter(~tickers.is_in(bar_tickers.implode()))):
        diagnostics.add_note(
            f"Tickers of the table that have no bars ({len(unmatched):,}): {format_examples(unmatched)}"
        )
    share_counts = [name for name in fields if is_share_count(name)]
    if options.share_unit and not share_counts:
        raise BadDataError("--share-unit needs a field named total_shares or float_shares")
    return ParsedTable(rows.with_columns(pl.col(share_counts) * (options.share_unit or 1)), fields, groups)


def encode_tickers(rows: pl.DataFrame, bar_tickers: pl.Series) -> pl.DataFrame:
    """Return `rows` with `ticker` as an Enum, spelled as in `bar_tickers` where it occurs there."""
    cells = rows["ticker"].unique().drop_nulls()
    spellings = map_spellings(cells, bar_tickers)
    tickers = cells.replace_strict(spellings, default=None, return_dtype=pl.Enum(sorted(set(spellings.values()))))
    return rows.with_columns(ticker=tickers.gather(rows["ticker"].cast(pl.Enum(cells)).to_physical()))


def _validate_options(options: pb.AttachOptions) -> None:
    validate_options(options.reading)
    if options.available and options.HasField("lag_days"):
        raise BadDataError("Pass only one of --available and --lag-days")
    for name, choices in (("kind", timing.KINDS), ("period_months", timing.PERIOD_MONTHS)):
        if (value := getattr(options, name)) and value not in choices:
            raise BadDataError(f"--{name.replace('_', '-')} is {' or '.join(map(str, choices))}, not {value!r}")
    for name, maximum in (("lag_days", _MAX_DAYS), ("expire_days", _MAX_DAYS), ("fiscal_year_end", 12)):
        if (value := getattr(options, name)) > maximum:
            raise BadDataError(f"--{name.replace('_', '-')} is at most {maximum}, not {value}")
    if not 0 <= options.share_unit < float("inf"):
        raise BadDataError(f"--share-unit is a positive number of shares, not {options.share_unit}")
    if any(len(text) > _MAX_TEXT_LENGTH for text in (*options.description, *options.unit)):
        raise BadDataError(f"--description and --unit are at most {_MAX_TEXT_LENGTH} characters each")


def describe_table(parsed: ParsedTable, options: pb.AttachOptions) -> tuple[pb.SideTable, list[pb.ColumnInfo]]:
    """Return the metadata of a new table and of its columns. What `options` leave open is inferred from its rows."""
    rows = parsed.rows
    gap_days = timing.compute_median_gap(rows)
    kind = options.kind or timing.infer_kind(rows, gap_days, has_fields=bool(parsed.fields))
    table = pb.SideTable(kind=kind, fields=parsed.fields, groups=parsed.groups)
    if kind == "statements":
        rows = rows.with_columns(date="end") if "end" in rows.columns else rows
        table.period_months = options.period_months or timing.infer_period_months(timing.compute_median_gap(rows))
        table.fiscal_year_end = options.fiscal_year_end or 12
    accumulations = dict.fromkeys(options.year_to_date, "year-to-date") | dict.fromkeys(
        options.per_period, "per-period"
    )
    for name in accumulations:
        if kind != "statements" or name not in parsed.fields or name in {*options.year_to_date} & {*options.per_period}:
            raise BadDataError(f"--year-to-date and --per-period take different fields of statements, not {name!r}")
    descriptions = parse_assignments("description", options.description, parsed.names)
    units = parse_assignments("unit", options.unit, parsed.names)

    def describe_column(name: str) -> pb.ColumnInfo:
        is_shares = name in parsed.fields and is_share_count(name)
        default_days = timing.get_default_expire_days(table, gap_days, is_state=is_shares or name in parsed.groups)
        is_accumulated = (
            name in parsed.fields
            and 0 < table.period_months < 12
            and is_year_to_date(rows, name, table.period_months, table.fiscal_year_end)
        )
        return pb.ColumnInfo(
            name=name,
            description=descriptions.get(name, ""),
            unit=units.get(name, "shares" if is_shares else ""),
            kind=kind,
            accumulation=accumulations.get(name, "year-to-date" if is_accumulated else ""),
            expire_days=options.expire_days if options.HasField("expire_days") else default_days,
        )

    return table, list(map(describe_column, parsed.names))
