"""Checks that the adjusted prices are continuous. Rows are sorted by `id` and date; stored ones have `row` 0."""

from datetime import date

import polars as pl

from alphalode_ingest.market_data import tickers
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, Row
from alphalode_proto.v1.data_pb2 import ImportOptions
from alphalode_research.config.regions import CHINEXT_LIMIT_CHANGE_DATE, get_board_limits

# Overnight moves beyond these are rarer than splits. A-shares have daily limits of 20% at most.
_NORMAL_GAP_RANGES = {"cn": (0.78, 1.9), "us": (0.7, 1.9), "neutral": (0.7, 1.9)}
_SPLIT_RATIOS = (2, 3, 4, 5, 6, 7, 8, 10, 15, 20)
_PRICE_LIMITS_START_DATE = date(1996, 12, 16)
_LIMIT_MARGIN = 0.015  # for prices rounded to a cent
_BARS_WITHOUT_PRICE_LIMIT = 5  # after a listing
_MIN_AFFECTED_TICKERS = 5
# Moves beyond the price limit, per bar. Splits cause falls; subtracted dividends inflate moves in both directions.
_MAX_FALL_RATE, _MAX_BREACH_RATE = 2e-4, 1e-3
_MIN_LOG_STEP, _MIN_LARGE_LOG_STEP = 0.02, 0.15  # of the adjustment factor
_GAP, _MOVE = pl.col("gap"), pl.col("move")


def check_price_continuity(
    rows: pl.DataFrame, market: str, options: ImportOptions, diagnostics: ImportDiagnostics
) -> None:
    """Warn of jumps, and raise `BadDataError` if they are so many that the prices are evidently unadjusted."""
    close = pl.col("close")
    factor = pl.col("factor") if "factor" in rows.columns else pl.lit(None, pl.Float64)
    moves = (
        rows.lazy()
        .select(
            *("file", "row", "id", "ticker", "date"),
            follows=pl.col("id") == pl.col("id").shift(),
            prior_date=pl.col("date").shift(),
            gap=pl.col("open") / close.shift(),
            move=close / close.shift(),
            step=(factor / factor.shift()).log(),
        )
        .with_row_index()
        .filter(
            "follows",
            pl.col("row") > 0,
            ((_GAP - 1).abs() > 0.1) | ((_MOVE - 1).abs() > 0.1) | (pl.col("step").abs() > _MIN_LOG_STEP),
        )
        .collect()
    )
    jumps = moves.filter(~_GAP.is_between(*_NORMAL_GAP_RANGES[market]))
    jumps = jumps.sort(_GAP.log().abs(), descending=True, maintain_order=True)
    splits = jumps.filter(
        pl.any_horizontal((_GAP.log().abs().exp() / ratio - 1).abs() < 0.025 for ratio in _SPLIT_RATIOS)
    )
    breaches = _find_limit_breaches(moves, rows) if market == "cn" else moves.clear()
    steps = moves.filter(pl.col("step").abs() > _MIN_LOG_STEP)
    discontinuities = steps.filter(_GAP.log().abs() > 0.7 * pl.col("step").abs())
    large_discontinuities = discontinuities.filter(pl.col("step").abs() > _MIN_LARGE_LOG_STEP)

    def describe_gap(row: Row) -> str:
        return f"{row['ticker']} opens {row['gap'] - 1:+.0%} on {row['date']}"

    def describe_move(row: Row) -> str:
        return f"{row['ticker']} moves {row['move'] - 1:+.0%} on {row['date']}"

    evidence = ""
    if large_discontinuities.height and 2 * discontinuities.height > steps.height:
        evidence = (
            f"they jump at {discontinuities.height:,} of the factor's {steps.height:,} steps: "
            f"{diagnostics.format_locations(discontinuities, describe_gap)}. Check --prices and --factor-kind"
        )
    elif any(
        _is_widespread(findings) and findings.height > max_rate * int((rows["row"] > 0).sum())
        for findings, max_rate in ((breaches.filter(_MOVE < 1), _MAX_FALL_RATE), (breaches, _MAX_BREACH_RATE))
    ):
        evidence = (
            f"{breaches.height:,} moves exceed the daily price limit: "
            f"{diagnostics.format_locations(breaches, describe_move)}"
        )
    elif _is_widespread(splits) and splits.height > 0.1 * jumps.height + jumps.height**0.5:
        # Up to a tenth of real crashes match a ratio by chance. The margin is over three standard deviations.
        evidence = (
            f"{splits.height:,} overnight jumps match a split ratio: "
            f"{diagnostics.format_locations(splits, describe_gap)}"
        )
    if evidence and not options.allow_unadjusted:
        raise BadDataError(
            f"The prices are unadjusted or wrongly adjusted, as {evidence}. Import prices adjusted by a ratio, add the "
            "adjustment factor, or pass --allow-unadjusted to store them as they are"
        )
    diagnostics.warn_about_rows(
        jumps, "Jumps that look like unadjusted splits. If they are, import adjusted prices", describe_gap
    )
    diagnostics.warn_about_rows(
        breaches.join(jumps, on="index", how="anti", maintain_order="left"),
        "Moves beyond the daily price limit, as in prices that are unadjusted or adjusted by subtracting dividends. "
        "Import prices adjusted by a ratio (hfq)",
        describe_move,
    )
    diagnostics.warn_about_rows(large_discontinuities, "Prices jump where the adjustment factor steps", describe_gap)


def _is_widespread(findings: pl.DataFrame) -> bool:
    return findings["id"].n_unique() >= _MIN_AFFECTED_TICKERS


def _find_limit_breaches(moves: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The close-to-close moves of A-shares between consecutive weekdays that exceed their board's limit."""
    limits = pl.DataFrame(
        [(name, *get_board_limits(name)) for name in moves["ticker"].unique() if tickers.is_a_share(name)],
        {"ticker": moves.schema["ticker"], "before": pl.Float64, "since": pl.Float64},
        orient="row",
    )
    first_index = rows["id"].search_sorted(moves["id"], "left")
    is_new_listing = (moves["index"] - first_index < _BARS_WITHOUT_PRICE_LIMIT) & (
        rows["date"].gather(first_index) > rows["date"].min()
    )
    limit = pl.when(pl.col("date") >= CHINEXT_LIMIT_CHANGE_DATE).then("since").otherwise("before")
    return (
        moves.filter(~is_new_listing)
        .join(limits, on="ticker", maintain_order="left")
        .filter(
            pl.col("date") > _PRICE_LIMITS_START_DATE,
            pl.business_day_count("prior_date", "date") == 1,
            (_MOVE - 1).abs() > limit + _LIMIT_MARGIN,
        )
    )
