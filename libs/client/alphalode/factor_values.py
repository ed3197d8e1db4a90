"""Reads a user's precomputed factor values, keyed by date and ticker."""

import warnings
from pathlib import Path

import polars as pl

from alphalode_common.errors import BadInput
from alphalode_factors.data.time_zones import convert_to_local_dates

_YEAR_FIRST_DATE_PATTERN = r"^(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:\D.*)?$"


def read_factor_values(path: Path) -> pl.DataFrame:
    """Return the Parquet file at `path` as date, ticker and one Float64 column for each factor."""
    try:
        table = pl.read_parquet(path, glob=False)
    except pl.exceptions.PolarsError as error:
        raise BadInput(f"{path.name} cannot be read as Parquet: {error}") from None
    key_aliases = {"datetime": "date", "instrument": "ticker", "symbol": "ticker"} | {
        key: key for key in ("date", "ticker")
    }
    key_columns = {name: key for name in table.columns if (key := key_aliases.get(name.strip().lower()))}
    if len(set(key_columns.values())) < len(key_columns):
        raise BadInput(
            f"{path.name} has the columns {', '.join(key_columns)}: keep one for the date and one for the ticker"
        )
    table = table.rename(key_columns)
    numeric_columns = [name for name, dtype in table.schema.items() if dtype.is_numeric() or dtype == pl.Boolean]
    factor_columns = [
        name for name in numeric_columns if name not in ("date", "ticker") and not name.startswith("__index")
    ]
    if not ({"date", "ticker"} <= set(table.columns) and factor_columns):
        raise BadInput(f"{path.name} needs the columns date and ticker, and one numeric column for each factor")
    _warn_about_numeric_text(table, path)
    ticker = pl.col("ticker").cast(pl.String).str.strip_chars()
    # Drops a spreadsheet's empty rows.
    table = table.filter(pl.col("date").is_not_null() | ticker.is_not_null())
    date_text = pl.col("date").cast(pl.String).str.strip_chars()
    parsed_date = date_text.str.replace(_YEAR_FIRST_DATE_PATTERN, "${1}-${2}${4}-${3}${5}").str.to_date("%Y-%m-%d")
    try:
        parsed = table.select(parsed_date, ticker, *(table[name].cast(pl.Float64) for name in factor_columns))
    except pl.exceptions.PolarsError:
        raise BadInput(f"{path.name}: the column date must hold dates, or text such as 2011-01-31") from None
    if (parsed["date"].dt.year() < 1000).any():  # 01-02-11 parses as a date in year 1.
        raise BadInput(f"{path.name}: dates must start with a four-digit year, such as 2011-01-31")
    # Use the exchange's local dates: a value dated one day early would be look-ahead.
    return parsed.with_columns(convert_to_local_dates([table["date"]], [parsed["date"]]))


def _warn_about_numeric_text(table: pl.DataFrame, path: Path) -> None:
    """Warn about each text column that is mostly numbers. One cell such as #N/A turns a whole column into text."""
    for column in table.drop("date", "ticker").select(pl.col(pl.String)):
        cells = column.drop_nulls().unique(maintain_order=True)
        if 2 * cells.str.contains(r"^\W*\d[\d\W]*$").sum() > len(cells):
            non_numeric = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
            example = (non_numeric if len(non_numeric) else cells)[0][:40]
            warnings.warn(
                f"{path.name}: the column {column.name} is text, such as {example!r}, so it is ignored. "
                "To use it as a factor, store it as numbers",
                stacklevel=2,
            )
