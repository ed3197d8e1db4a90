"""Decides what kind of table some rows are, when each becomes visible, and when it expires."""

from collections.abc import Sequence

import polars as pl

from alphalode_ingest.market_data.deduplication import compute_sort_key
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_proto import v1 as pb

KINDS = ("daily", "changes", "intervals", "statements")
PERIOD_MONTHS = (1, 3, 6, 12)

_DATE, _START, _END, _AVAILABLE = pl.col("date"), pl.col("start"), pl.col("end"), pl.col("available")
_TICKER_ID = pl.col("ticker").to_physical()
_IS_SAME_TICKER = _TICKER_ID.shift() == _TICKER_ID
_MAX_DAILY_GAP_DAYS, _MIN_PERIOD_GAP_DAYS = 3, 80
_REPORTING_DELAY_DAYS = 180  # An annual report follows the third quarter's by up to seven months.
_CHANGE_EXPIRY_GAPS = 3
_GAP_SAMPLE_ROWS = 500_000
_DEFAULT_GAP_DAYS = 91  # for a table with one row a ticker


def compute_median_gap(rows: pl.DataFrame) -> int:
    """Return the median number of days between a ticker's distinct dates."""
    is_sampled = _TICKER_ID.cast(pl.UInt32) % (1 + rows.height // _GAP_SAMPLE_ROWS) == 0
    keys = (
        rows.select("ticker", "date").filter(is_sampled).select(compute_sort_key(_TICKER_ID, "date").sort()).to_series()
    )
    gaps = keys.diff().to_frame("gap").filter(pl.col("gap").is_between(1, 1 << 20))
    return int(gaps.select(pl.col("gap").median()).item() or _DEFAULT_GAP_DAYS)


def infer_kind(rows: pl.DataFrame, gap_days: int, *, has_fields: bool) -> str:
    """Return one of `KINDS`. Figures that are dated at period ends are statements, whatever the header says."""

    def is_mostly(condition: pl.Expr) -> bool:
        return bool(rows.select(condition.fill_null(False).mean() >= 0.9).item())

    if "period_end" in rows.columns:
        return "statements"
    may_be_statements = has_fields and gap_days >= _MIN_PERIOD_GAP_DAYS
    if "end" in rows.columns:
        is_reported_later = "available" in rows.columns and is_mostly(_AVAILABLE >= _END)
        has_period_ends = is_mostly((_END.dt.month_end() == _END) & ((_END - _DATE).dt.total_days() <= 366))
        return "statements" if is_reported_later or (may_be_statements and has_period_ends) else "intervals"
    if may_be_statements and ("available" in rows.columns or is_mostly(_is_near_month_end(_DATE))):
        return "statements"
    return "daily" if gap_days <= _MAX_DAILY_GAP_DAYS else "changes"


def _is_near_month_end(day: pl.Expr) -> pl.Expr:
    """Fiscal periods of whole weeks, and periods dated on their last trading day, end just before a month end."""
    return day.dt.day() >= 24


def infer_period_months(gap_days: int) -> int:
    return min(PERIOD_MONTHS, key=lambda months: abs(30.4 * months - gap_days))


def get_default_expire_days(table: pb.SideTable, gap_days: int, *, is_state: bool) -> int | None:
    """Return the days for which a value is valid. One that `is_state`, such as an industry, holds until it changes."""
    match table.kind:
        case "statements":
            return 30 * table.period_months + _REPORTING_DELAY_DAYS
        case "daily":
            return 0
        case "changes" if not is_state:
            return _CHANGE_EXPIRY_GAPS * gap_days
    return None


def add_start_dates(
    rows: pl.DataFrame, kind: str, options: pb.AttachOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return `rows` with `start`, the first calendar day on which each is visible, and `end` only for intervals."""
    file_name, has_lag = diagnostics.get_file_name(rows["file"][0]), options.HasField("lag_days")
    if kind == "intervals" and "end" not in rows.columns:
        raise BadDataError(f"{file_name} has no start and end columns. Pass --column start=HEADER --column end=HEADER")
    if kind == "statements" and "end" in rows.columns:
        rows = diagnostics.drop_rows(rows, _END.is_null(), "no period end").with_columns(date=_END)
    if kind == "statements" and "available" not in rows.columns and not has_lag:
        raise BadDataError(
            f"{file_name} has periods but no announcement dates, so its figures would be used before they were "
            "published. Pass --available COLUMN, or --lag-days N with the filing deadline, such as 120. If the values "
            "were known on their dates, pass --kind changes"
        )
    lag = pl.duration(days=options.lag_days)
    start = _DATE + lag + pl.duration(days=int(kind == "statements"))
    if "available" in rows.columns:
        is_unknown = _AVAILABLE.is_null() & pl.lit(not has_lag)
        is_premature = (_AVAILABLE < _DATE) & pl.lit(kind == "statements" and not has_lag)
        for condition, reason in ((is_unknown, "no announcement date"), (is_premature, "announced before period end")):
            diagnostics.warn_about_rows(
                rows.filter(condition), f"Rows were dropped ({reason})", lambda row: f"{row['ticker']}: {row['date']}"
            )
            rows = diagnostics.drop_rows(rows, condition, reason)
        if rows.is_empty():
            raise BadDataError(". ".join([f"{file_name} has no usable row", *diagnostics.report.warnings]))
        start = pl.max_horizontal(start, _AVAILABLE + pl.duration(days=1))
    rows = rows.with_columns(start=start).drop("available", "period_end", strict=False)
    if kind != "intervals":
        return rows.drop("end", strict=False)
    if (reversed_rows := rows.filter(_END < _DATE)).height:
        locations = diagnostics.format_locations(reversed_rows, lambda row: f"{row['date']} to {row['end']}")
        raise BadDataError(f"Intervals end before they start: {locations}. Correct their dates")
    return rows.with_columns(_END + lag)


def deduplicate_table_rows(
    rows: pl.DataFrame, names: Sequence[str], on_conflict: str, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Return `rows` sorted by ticker, start and date, with one row for each.

    Raise `BadDataError` if two differ in `names` and `on_conflict` is empty. A later row may close an open interval.
    """
    key = compute_sort_key(_TICKER_ID, "start")
    has_one_lag = rows.select((_START - _DATE).min() == (_START - _DATE).max()).item()
    if has_one_lag and rows["start"].is_sorted():  # Daily tables come by date, and numpy radix-sorts small integers.
        rows = rows[rows["ticker"].to_physical().to_numpy().argsort(kind="stable")]
    elif not (has_one_lag and rows.select(key).to_series().is_sorted()):
        rows = rows.sort(key, _DATE, maintain_order=True)
    is_repeated = (_IS_SAME_TICKER & (_START.shift() == _START) & (_DATE.shift() == _DATE)).fill_null(False)
    if not rows.select(is_repeated.any()).item():
        return rows
    differences = [pl.col(name).ne_missing(pl.col(name).shift()) for name in names]
    differences += [_END.shift() != _END] if "end" in rows.columns else []
    conflicts = rows.with_columns(pl.col("file", "row").shift().name.suffix("\0")).filter(
        is_repeated, pl.any_horizontal(differences)
    )
    if conflicts.height:
        locations = diagnostics.format_locations(
            conflicts,
            lambda row: f"{row['ticker']} on {row['date']} differs from {diagnostics.format_location(row, '\0')}",
        )
        if not on_conflict:
            raise BadDataError(
                f"Rows conflict: {locations}. Remove the wrong rows, or pass --on-conflict first or --on-conflict last"
            )
        diagnostics.add_warning(f"Rows conflict, and the {on_conflict} was kept: {locations}")
    return diagnostics.drop_rows(rows, is_repeated if on_conflict == "first" else is_repeated.shift(-1), "repeated row")


def check_intervals(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    """Raise `BadDataError` if an interval of the sorted `rows` lies inside another: their values are ambiguous."""
    if (nested_rows := rows.filter(_IS_SAME_TICKER, _END.shift() > _END)).height:
        locations = diagnostics.format_locations(nested_rows, lambda row: f"{row['ticker']} from {row['date']}")
        raise BadDataError(f"Intervals lie inside earlier ones: {locations}. Give a ticker one row at a time")
