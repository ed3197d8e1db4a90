"""The columns of a side table: which headers are its keys, and which are its fields and groups."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from alphalode_factors.ir.primitives import PRIMITIVES
from alphalode_factors.ir.report_fields import REPORT_SEPARATOR
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.parsing.numbers import parse_numbers
from alphalode_ingest.market_data.parsing.rows import is_not_blank
from alphalode_ingest.market_data.readers.column_schema import (
    ColumnSchema,
    build_bar_schema,
    build_member_schema,
    normalize_header,
)
from alphalode_proto import v1 as pb

DATE_COLUMNS = ("date", "start", "end", "period_end", "available")
KEY_COLUMNS = ("ticker", "permanent_id", *DATE_COLUMNS)

# In order of preference, after the headers that bars and constituents use.
_HEADERS_BY_COLUMN = {
    "date": "effectivedate changedate asof asofdate reportdate 变动日期 生效日期",
    "period_end": "periodend periodenddate periodending fiscalperiodend fiscaldateending reportperiod statdate accper "
    "period 报告期 截止日期 会计期间",
    "available": "available availabledate announced announcementdate announcedate fanndate anndate anndt pubdate "
    "publishdate published noticedate filingdate filed datekey rdq 公告日期 公告日 披露日期",
}
_GROUP_HEADER = re.compile(r"(?i)industry|sector|gics|naics|^sic|code$|行业")
_MAX_GROUP_SIZE = 1000  # distinct labels; a text column with more holds names or comments
_SAMPLE_ROWS = 5000


def build_table_schema(options: pb.AttachOptions) -> ColumnSchema:
    reading = options.reading
    names = (*reading.field, *reading.group)
    for name in names:
        if not is_valid_name(name) or names.count(name) > 1:
            raise BadDataError(
                f"{name!r} cannot name a field or group: it is reserved, repeated or not an identifier. "
                f'Rename it, as in --field other --column "other={name}"'
            )
    overrides = parse_assignments("column", reading.column, (*KEY_COLUMNS, *names))
    overrides |= {"available": options.available} if options.available else {}
    defaults = pb.ImportOptions()
    headers = {
        header: (column, rank)
        for known in (build_bar_schema(defaults), build_member_schema(defaults))
        for header, (column, rank) in known.headers.items()
    } | {
        header: (column, 100 + rank)
        for column, text in _HEADERS_BY_COLUMN.items()
        for rank, header in enumerate(text.split())
    }
    headers = {
        header: match for header, match in headers.items() if match[0] in KEY_COLUMNS and match[0] not in overrides
    }
    headers |= {normalize_header(name): (name, 0) for name in names if name not in overrides}
    headers |= {normalize_header(header): (column, -1) for column, header in overrides.items() if header}
    required = (*names, *(column for column in KEY_COLUMNS if overrides.get(column))) or ("ticker",)
    return ColumnSchema(
        "a side table", required, tuple(reading.field), DATE_COLUMNS, ("permanent_id", *reading.group), headers
    )


def is_valid_name(name: str) -> bool:
    """Return whether a factor can read a column of this `name`, and no other column of the import has it."""
    try:
        build_bar_schema(pb.ImportOptions(field=[name]))
    except BadDataError:
        return False
    return name.isidentifier() and REPORT_SEPARATOR not in name and name not in (*KEY_COLUMNS, *PRIMITIVES)


def convert_to_name(header: str) -> str:
    """Return `header` if it is an identifier, else its words in snake case, such as net_income for Net Income."""
    return header if header.isidentifier() else "_".join(re.findall(r"[^\W_]+", header.lower()))


def parse_assignments(option: str, pairs: Sequence[str], valid_names: Sequence[str]) -> dict[str, str]:
    """Return the NAME=VALUE `pairs` of `option` as a dict."""
    for pair in pairs:
        if "=" not in pair or pair.partition("=")[0] not in valid_names:
            raise BadDataError(f"--{option} {pair}: write NAME=VALUE, where NAME is one of {', '.join(valid_names)}")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}


def add_text_columns(schema: ColumnSchema, names: Sequence[str]) -> ColumnSchema:
    """Return `schema` with the columns `names`, which are read unparsed."""
    headers = {normalize_header(name): (name, 0) for name in names}
    return replace(schema, text_columns=(*schema.text_columns, *names), headers={**schema.headers, **headers})


def classify_columns(
    cells: pl.DataFrame, names: Sequence[str], options: pb.ImportOptions, diagnostics: ImportDiagnostics
) -> tuple[list[str], list[str]]:
    """Return the fields and the groups among the columns `names` of `cells`. Dates and free text are neither."""
    fields, groups = [], []
    has_intervals = {"start", "end"} <= set(cells.columns)
    has_open_end = has_intervals and not cells.select(is_not_blank("end").all()).item()
    for name in names:
        sample = cells.select("file", "row", name).drop_nulls().head(_SAMPLE_ROWS).filter(is_not_blank(name))
        if sample.is_empty() or sample.schema[name].is_temporal():
            continue
        (numbers,), _ = parse_numbers(sample, [name], options, diagnostics)
        is_integer = (numbers == numbers.round()).all() and cells[name].n_unique() <= _MAX_GROUP_SIZE
        is_code = is_integer and (
            _GROUP_HEADER.search(name)
            or (has_intervals and (has_open_end or 2 * numbers.n_unique() <= sample.height))
            or sample[name].cast(pl.String).str.contains(r"^0\d").any()
        )
        if numbers.count() > 0.5 * sample.height and not is_code:
            fields.append(name)
        elif cells[name].n_unique() <= _MAX_GROUP_SIZE:
            groups.append(name)
    return fields, groups
