"""Derives market capitalization and turnover from attached share counts.

Both use raw prices and raw volume, so that no later split changes them.
"""

from collections.abc import Iterable

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.readers.column_schema import normalize_header
from alphalode_proto import v1 as pb

_TOTAL_NAMES = ("totalshares", "totalshare", "sharesoutstanding", "outstandingshares", "shares", "总股本")
_FLOAT_NAMES = ("floatshares", "floatshare", "sharesfloat", "circulatingshares", "流通股本")
_MIN_TURNOVER, _MAX_TURNOVER = 3e-4, 0.2  # of the median; markets lie near 0.01, and units differ by 100 or more
_SPLIT_RATIOS = (1.5, 2, 3, 4, 5, 7, 10, 20)
_MIN_SPLIT_COUNT, _SPLIT_WINDOW_BARS = 3, 70
_MIN_SPLIT_LOG_STEP, _MAX_COUNT_DELAY_BARS = 0.14, 5


def is_share_count(name: str) -> bool:
    return normalize_header(name) in (*_TOTAL_NAMES, *_FLOAT_NAMES)


def derive_fields(
    bars: pl.DataFrame, attached: Iterable[pb.ColumnInfo], diagnostics: ImportDiagnostics
) -> list[tuple[pb.ColumnInfo, pl.Series]]:
    """Return the fields that the share counts among the `attached` columns of `bars` give, unless `bars` has them."""
    counts = [column for column in attached if is_share_count(column.name) and bars[column.name].dtype == pl.Float64]
    names = {normalize_header(column.name): column.name for column in counts if column.kind != "statements"}
    total, floating = (next((names[key] for key in keys if key in names), "") for keys in (_TOTAL_NAMES, _FLOAT_NAMES))
    if not counts:
        return []
    if cause := _find_basis_error(bars, total or floating):
        diagnostics.add_warning(f"The attached share counts give no market_cap or turnover: {cause}")
        return []
    is_outdated = _find_outdated_counts(bars, total or floating)
    raw_close, raw_volume = pl.col("close") / pl.col("factor"), pl.col("volume") * pl.col("factor")
    definitions = (
        ("market_cap", total, raw_close * pl.col(total), "currency", "raw close * {}"),
        ("float_market_cap", floating, raw_close * pl.col(floating), "currency", "raw close * {}"),
        ("turnover", floating or total, raw_volume / pl.col(floating or total), "ratio", "shares traded / {}"),
    )
    return [
        (
            pb.ColumnInfo(name=name, description=description.format(source), unit=unit, kind="derived"),
            bars.select(pl.when(pl.col(source) > 0, ~is_outdated).then(value).alias(name)).to_series(),
        )
        for name, source, value, unit, description in definitions
        if source and name not in bars.columns
    ]


def _find_outdated_counts(bars: pl.DataFrame, shares: str) -> pl.Series:
    """Return, for each bar, whether it closely follows a split that the column `shares` does not show yet.

    Vendors often date bonus shares a day after the ex-date, which would halve the market capitalization on that day.
    """
    is_split = pl.col("factor").log().diff().abs() > _MIN_SPLIT_LOG_STEP
    is_new_ticker = pl.col("ticker").ne_missing(pl.col("ticker").shift())

    def is_recent(event: pl.Expr, bar_count: int) -> pl.Expr:
        return event.fill_null(False).cast(pl.Int8).rolling_max(bar_count, min_samples=1) > 0

    # The first bar of a ticker counts as a change, so that no window reads the previous ticker.
    has_changed = is_recent(is_new_ticker | (pl.col(shares).diff() != 0), 2 * _MAX_COUNT_DELAY_BARS)
    return bars.select(is_recent(is_split, _MAX_COUNT_DELAY_BARS) & ~has_changed).to_series()


def _find_basis_error(bars: pl.DataFrame, shares: str) -> str:
    """Return why `bars` have no raw prices on the basis of the column `shares`, or "" if they do."""
    if not shares:
        return "a statement's count is out of date after a split. Attach a table of changes or of daily counts"
    if "factor" not in bars.columns:
        return (
            "the bars have no adjustment factor, so their prices depend on later splits. Import them with one, which "
            "is 1 if they are raw"
        )
    is_same_ticker = pl.col("ticker") == pl.col("ticker").shift()
    share_step = pl.col(shares) / pl.col(shares).shift()
    is_split = is_same_ticker & pl.any_horizontal((share_step / ratio - 1).abs() < 0.002 for ratio in _SPLIT_RATIOS)
    factor_step = (is_same_ticker & (pl.col("factor") / pl.col("factor").shift() > 1.4)).fill_null(False)
    is_matched = factor_step.cast(pl.Int8).rolling_max(2 * _SPLIT_WINDOW_BARS + 1, min_samples=1, center=True)
    matches = bars.select(is_matched.filter(is_split)).to_series()
    if len(matches) >= _MIN_SPLIT_COUNT and matches.sum() < len(matches) / 4:
        return (
            f"{shares} shows {len(matches)} splits, and the adjustment factor {matches.sum()} of them, so the vendor's "
            "raw prices are already adjusted for later splits. Import prices as they were traded"
        )
    return ""


def check_turnover(turnover: pl.Series) -> None:
    """Raise `BadDataError` if the median of `turnover` shows that shares and volume are in different units."""
    median = turnover.to_frame("value").select(pl.col("value").median()).item()
    if median is not None and not _MIN_TURNOVER <= median <= _MAX_TURNOVER:
        raise BadDataError(
            f"The share counts give a median daily turnover of {median:.3g}, where about 0.01 is usual. If they are in "
            "thousands or another unit, pass --share-unit, such as 10000. If the volume is in lots, import the bars "
            "with --volume-unit 100. If both are in shares, pass --share-unit 1"
        )
