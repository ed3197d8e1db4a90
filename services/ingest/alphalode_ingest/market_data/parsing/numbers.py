"""Parses formatted numbers: $1,234.50, 1.234,50, 77.03M, (0.25), N/A."""

from collections.abc import Sequence

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, quote_cell
from alphalode_proto.v1.data_pb2 import ImportOptions

BLANK_PATTERN = r"(?i)^\s*(|[-–—.?]+|#?n/?a|#.*[!?]|nan|nat|null|none|nil|\\n|[-+]?inf(inity)?)\s*$"

_MULTIPLIER_BY_SUFFIX = {"": 1.0, "k": 1e3, "m": 1e6, "b": 1e9, "万": 1e4, "亿": 1e8, "%": 0.01}
_IGNORED_TEXT_PATTERN = r"[\s'’\"=]|(?:us|hk)?\p{Sc}|usd|cny|rmb|hkd|eur|gbp|元|股|shares"
_SAMPLE_ROWS = 1000  # of each file, to detect its decimal mark


def _build_decimal_mark_pattern(mark: str) -> str:
    """Return the pattern of numbers in which `mark` can only be the decimal mark."""
    decimal, group = (r"\.", ",") if mark == "." else (",", r"\.")
    return rf"\d{decimal}(\d{{1,2}}|\d{{4,}})(\D|$)|(\d{{4}}|(^|[^\d.,])0){decimal}\d|{group}\d+({decimal}|{group})\d"


def _detect_decimal_comma(
    texts: pl.DataFrame, columns: Sequence[str], options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.Expr:
    """Return whether each row's file has a decimal comma."""
    if options.decimal:
        return pl.lit(options.decimal == ",")
    text = pl.col("text")

    def count_decimal_marks(rows: pl.DataFrame) -> pl.DataFrame:
        cells = rows.unpivot(columns, index=["file", "row"], value_name="text").filter(text.str.contains(r"[.,]\d"))
        comma_margin = (
            text.str.contains(_build_decimal_mark_pattern(",")).cast(pl.Int32).sum()
            - text.str.contains(_build_decimal_mark_pattern(".")).sum()
        )
        has_comma = text.str.contains(",", literal=True)
        return cells.group_by("file").agg(pl.col("row", "text").filter(has_comma).first(), lead=comma_margin)

    file_counts = count_decimal_marks(texts.filter(pl.col("row") < _SAMPLE_ROWS)).filter(pl.col("lead") != 0)
    file_counts = pl.concat(
        [file_counts, count_decimal_marks(texts.filter(~pl.col("file").is_in(file_counts["file"].implode())))]
    )
    for row in file_counts.filter(pl.col("lead") == 0, text.is_not_null()).sort("file").iter_rows(named=True):
        raise BadDataError(
            f"{diagnostics.format_location(row)}: the comma in {quote_cell(row['text'])} could be a decimal mark or a "
            "thousands separator. Pass --decimal , or --decimal ."
        )
    return pl.col("file").is_in(file_counts.filter(pl.col("lead") > 0)["file"].implode())


def _normalize_decimal_mark(text: pl.Expr, has_decimal_comma: pl.Expr) -> pl.Expr:
    return pl.when(has_decimal_comma).then(text.str.replace_many([",", "."], [".", ","])).otherwise(text)


def _parse_formatted_number(text: pl.Expr) -> pl.Expr:
    """Parse `text` that a plain cast rejects. Thousands must be properly grouped."""
    stripped_text = text.str.to_lowercase().str.replace_all(_IGNORED_TEXT_PATTERN, "").str.replace("[−–]", "-")
    signed_text = stripped_text.str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    number_pattern = r"[-+]?(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?(?:e[-+]?\d+)?"
    parts = signed_text.str.extract_groups(rf"^({number_pattern})([{''.join(_MULTIPLIER_BY_SUFFIX)}]?)$")
    number = parts.struct[0].str.replace_all(",", "", literal=True).cast(pl.Float64, strict=False)
    multiplier = parts.struct[1].replace_strict(_MULTIPLIER_BY_SUFFIX, default=None, return_dtype=pl.Float64)
    return pl.when(multiplier > 1).then((number * multiplier).round(4)).otherwise(number * multiplier)


def parse_numbers(
    cells: pl.DataFrame, columns: Sequence[str], options: ImportOptions, diagnostics: ImportDiagnostics
) -> tuple[list[pl.Series], pl.DataFrame]:
    """Return `columns` of `cells` as floats, null where blank or invalid, and the index, column and text of each
    invalid cell.
    """
    text_columns = [
        name for name in columns if not cells.schema[name].is_numeric() and cells.schema[name] != pl.Boolean
    ]
    numbers = list(cells.select(pl.col(name).cast(pl.Float64) for name in columns if name not in text_columns))
    invalid_cells = [pl.DataFrame(schema={"index": pl.get_index_type(), "text": pl.String, "column": pl.String})]
    if text_columns:
        texts = cells.select("file", "row", pl.col(text_columns).cast(pl.String))
        texts = texts.with_columns(
            _detect_decimal_comma(texts, text_columns, options, diagnostics).alias("\0comma")
        ).with_row_index("\0")
        text, has_decimal_comma = pl.col("text"), pl.col("comma")
        for name in text_columns:
            column = texts.select(index="\0", text=name, comma="\0comma")
            normalized_text = _normalize_decimal_mark(text, has_decimal_comma) if column["comma"].any() else text
            values = column.select(normalized_text.cast(pl.Float64, strict=False).alias(name)).to_series()
            unparsed_cells = column.filter(values.is_null(), text.is_not_null()).filter(
                ~text.str.contains(BLANK_PATTERN)
            )
            formatted_values = (
                unparsed_cells.lazy()
                .select(_parse_formatted_number(_normalize_decimal_mark(text.str.normalize("NFKC"), has_decimal_comma)))
                .collect()
                .to_series()
            )
            numbers.append(
                values.scatter(unparsed_cells["index"], formatted_values) if unparsed_cells.height else values
            )
            invalid_cells.append(
                unparsed_cells.filter(formatted_values.is_null()).select("index", "text", column=pl.lit(name))
            )
    finite_numbers = [
        column if column.is_finite().all() else column.set(~column.is_finite(), None) for column in numbers
    ]
    return finite_numbers, pl.concat(invalid_cells).sort("index", maintain_order=True)
