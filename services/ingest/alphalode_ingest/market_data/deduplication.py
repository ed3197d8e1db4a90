"""Resolves rows with the same ticker (`id`) and date: duplicates, conflicts, and the overlap with a stored data set."""

from collections.abc import Sequence

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, Row
from alphalode_proto.v1.data_pb2 import ImportOptions

PRICE_TOLERANCE = 5e-4  # above the rounding of printed prices, below nearly any dividend

_MIN_INTRADAY_SHARE = 0.6  # of rows that conflict with the one before; three rows a day exceed it
_IS_STORED = pl.col("row") == 0
_IS_SAME_TICKER = pl.col("id") == pl.col("id").shift()
_IS_DUPLICATE = (_IS_SAME_TICKER & (pl.col("date") == pl.col("date").shift())).fill_null(False)
_BASIS_MISMATCH_HINT = (
    "Import the whole history as a new data set, or fetch the newer bars on the stored basis (for A-shares, hfq prices "
    "keep theirs)"
)


def compute_sort_key(ticker_id: pl.Expr, date_column: str) -> pl.Expr:
    """Return one integer that sorts by `ticker_id` and then by `date_column`."""
    return ticker_id.cast(pl.Int64) * (1 << 32) + pl.col(date_column).cast(pl.Int64)


def sort_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort `rows` stably by ticker and date."""
    sort_keys = rows.select(compute_sort_key(pl.col("id"), "date")).to_series()
    return rows if sort_keys.is_sorted() else rows.sort(sort_keys, maintain_order=True)


def merge_stored_rows(rows: pl.DataFrame, stored_rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> pl.DataFrame:
    """Return `stored_rows` and `rows` sorted together.

    Raise `BadDataError` if their adjustment basis or volume unit differs.

    Stored rows get the row number 0.
    """
    location_columns = {
        "file": pl.lit(diagnostics.register_file("the stored data set"), pl.UInt32),
        "row": pl.lit(0, pl.UInt32),
    }
    rows = sort_rows(pl.concat([stored_rows.with_columns(**location_columns), rows], how="diagonal"))
    compared_columns = [name for name in ("close", "volume", "factor") if name in rows.columns]
    boundaries = (
        rows.with_columns(
            (pl.col(compared_columns) / pl.col(compared_columns).shift()).name.suffix("\0"),
            (pl.col("date") - pl.col("date").shift()).dt.total_days().alias("\0days"),
        )
        .filter(_IS_SAME_TICKER, ~_IS_STORED, _IS_STORED.shift())
        .select(
            "file",
            "row",
            "id",
            "ticker",
            *(pl.col(f"{name}\0").alias(name) for name in compared_columns),
            days="\0days",
        )
    )
    overlap = boundaries.filter(pl.col("days") == 0)
    ratios = overlap.group_by("id", maintain_order=True).agg(
        pl.col("file", "row", "ticker").first(), pl.col(compared_columns).median()
    )
    for name, tolerance in (("close", PRICE_TOLERANCE), ("volume", 0.05)):
        if name in compared_columns and (mismatches := ratios.filter((pl.col(name) - 1).abs() > tolerance)).height:
            locations = diagnostics.format_locations(
                mismatches.with_columns(ratio=name, column=pl.lit(name)),
                lambda row: f"{row['ticker']}: {row['column']} is {row['ratio']:.6g} times the stored",
            )
            if name == "volume":
                raise BadDataError(
                    f"The overlap has another unit of volume or adjustment basis: {locations}. Pass --volume-unit with "
                    f"the number that multiplies the files' volume (100 for lots, 1 to keep it). If the "
                    f"adjustment basis differs: {_BASIS_MISMATCH_HINT}"
                )
            raise BadDataError(f"The overlap is on another adjustment basis: {locations}. {_BASIS_MISMATCH_HINT}")
    _check_append_boundaries(boundaries.join(overlap, on="id", how="anti", maintain_order="left"), diagnostics)
    return rows


def _check_append_boundaries(boundaries: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    """Check the step from the last stored bar, which is the only evidence of another adjustment basis without an
    overlap.
    """
    if boundaries.is_empty():
        return
    diagnostics.add_note(
        f"{boundaries.height:,} appended series share no day with the stored ones, so only the return between them was "
        "checked. A few days of overlap would verify their adjustment basis"
    )
    jumps = boundaries.filter(pl.col("days") <= 14, pl.col("close").log().abs() > 0.25)
    if jumps.height >= max(3, boundaries.height / 4):
        locations = diagnostics.format_locations(
            jumps, lambda row: f"{row['ticker']}: {row['close']:.3g} times the last stored close"
        )
        raise BadDataError(f"The new bars are on another adjustment basis: {locations}. {_BASIS_MISMATCH_HINT}")
    if "factor" in boundaries.columns:
        diagnostics.warn_about_rows(
            boundaries.filter(pl.col("factor") < 1 - PRICE_TOLERANCE),
            "The factor falls where the new bars begin, as it does when prices are adjusted to a later day. The return "
            "across that day would be wrong",
            lambda row: f"{row['ticker']}: by {1 - row['factor']:.1%}",
        )


def deduplicate_rows(
    rows: pl.DataFrame, value_columns: Sequence[str], options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return one row for each ticker and date.

    Raise `BadDataError` if `value_columns` conflict and `options.on_conflict` is unset.
    """
    if not rows.select(_IS_DUPLICATE.any()).item():
        return rows
    # Stored bars may come again from another download, with its own rounding.
    tolerance = pl.when(_IS_STORED.shift()).then(PRICE_TOLERANCE).otherwise(1e-5)
    differences = {
        name: (pl.col(name) - pl.col(name).shift()).abs() > tolerance * pl.col(name).abs() for name in value_columns
    }
    differing_column = pl.coalesce(
        pl.when(is_different).then(pl.lit(name)) for name, is_different in differences.items()
    )
    flagged_rows = rows.with_columns(
        pl.when(_IS_DUPLICATE).then(differing_column).alias("\0differs"),
        pl.col("file", "row").shift().name.suffix("\0"),
    )
    conflicts = flagged_rows.filter(pl.col("\0differs").is_not_null())
    if conflicts.height:

        def describe_conflict(row: Row) -> str:
            column, other_location = row["\0differs"], diagnostics.format_location(row, "\0")
            return f"{row['ticker']} on {row['date']}: its {column} differs from {other_location}"

        is_same_file = pl.col("file") == pl.col("file\0")
        if conflicts.filter(is_same_file).height > max(_MIN_INTRADAY_SHARE * rows.filter(~_IS_STORED).height, 10):
            raise BadDataError(
                f"Most days have several different rows: {diagnostics.format_locations(conflicts, describe_conflict)}. "
                "If they are intraday bars, name their time of day with --column time=HEADER. If they are several "
                "securities, pass --column ticker=HEADER"
            )
        if not options.on_conflict:
            raise BadDataError(
                f"Rows conflict: {diagnostics.format_locations(conflicts, describe_conflict)}. A ticker has "
                "one row for each date or timestamp. Remove the wrong rows, or pass --on-conflict first or "
                "--on-conflict last"
            )
        diagnostics.warn_about_rows(
            conflicts, f"Rows conflict, and the {options.on_conflict} was kept", describe_conflict
        )
    rows = diagnostics.drop_rows(
        flagged_rows, _IS_DUPLICATE & pl.col("\0differs").is_null() & _IS_STORED.shift(), "already stored"
    )
    rows = diagnostics.drop_rows(rows, _IS_DUPLICATE & pl.col("\0differs").is_null(), "repeated row")
    rows = diagnostics.drop_rows(
        rows, _IS_DUPLICATE.shift(-1) if options.on_conflict == "last" else _IS_DUPLICATE, "conflicting row"
    )
    return rows.drop("\0differs", "file\0", "row\0")
