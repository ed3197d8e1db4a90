"""Adjusts prices and volume for splits and dividends. Rows are sorted by ticker (`id`) and date."""

from collections.abc import Collection

import polars as pl

from alphalode_factors import PRICES
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.readers.column_schema import ADJUSTMENT_COLUMNS
from alphalode_proto.v1.data_pb2 import ImportOptions

_TYPICAL_LOG_RETURN = 0.015
_MAX_DAILY_LOG_ODDS, DECISIVE_LOG_ODDS = 6.0, 5.0
_MIN_PRICE_SHARE = 0.9


def compute_raw_log_odds(log_return: pl.Expr, log_step: pl.Expr) -> pl.Expr:
    """Return the log odds that prices are raw, from the close's `log_return` and the adjustment factor's `log_step`."""
    return ((log_return.abs() - (log_return + log_step).abs()) / _TYPICAL_LOG_RETURN).clip(
        -_MAX_DAILY_LOG_ODDS, _MAX_DAILY_LOG_ODDS
    )


def _find_raw_files(
    rows: pl.DataFrame, stored_bars: pl.DataFrame | None, options: ImportOptions, diagnostics: ImportDiagnostics
) -> list[int]:
    """Return the indices of the files whose prices must still be multiplied by their adjustment factor.

    Where the factor changes, a raw close jumps in the opposite direction and an adjusted close does not. Stored bars
    are adjusted, so after one, a factor that continues the stored factor counts as a change of its whole value.

    A file with too few changes follows the other files of its layout. A constant factor affects no return, so its
    column name decides: `factor` is Qlib's, which accompanies adjusted prices.
    """
    # The adjusted close defines the basis. A factor in the same file may have another.
    if "adj_close" in rows.columns:
        rows = rows.filter(pl.col("adj_close").count().over("file") == 0)
    if options.prices:
        return rows["file"].unique().to_list() if options.prices == "raw" else []
    factor = pl.coalesce(name for name in ADJUSTMENT_COLUMNS[1:] if name in rows.columns)
    is_raw_by_name = pl.col("adj_factor").is_not_null() if "adj_factor" in rows.columns else pl.lit(False)
    is_same_series = (pl.col("id") == pl.col("id").shift()) & (pl.col("layout") == pl.col("layout").shift())
    rows = rows.select("file", "layout", "id", "date", "close", factor=factor, named_raw=is_raw_by_name)
    factor, close = pl.col("factor"), pl.col("close")
    log_step = pl.when(is_same_series).then(factor / factor.shift()).log()
    log_odds = compute_raw_log_odds((close / close.shift()).log(), log_step)
    if stored_bars is not None and "factor" in stored_bars.columns:
        stored_values = stored_bars.select("id", "date", stored_close="close", stored_factor="factor")
        rows = rows.join_asof(stored_values, on="date", by="id", tolerance="14d", check_sortedness=False)
        # With a factor on another basis, raw closes can match the stored ones as well as adjusted closes would.
        continues_stored_factor = (factor / pl.col("stored_factor")).log().abs() < pl.col(
            "stored_factor"
        ).log().abs() / 2
        boundary_log_odds = compute_raw_log_odds((close / pl.col("stored_close")).log(), factor.log())
        log_odds = pl.coalesce(log_odds, pl.when(continues_stored_factor).then(boundary_log_odds))
    file_statistics = (
        rows.lazy()
        .with_columns(odds=log_odds, steps=log_step.abs() > 1e-3)
        .drop_nulls("factor")
        .group_by("file", "layout")
        .agg(pl.col("named_raw", "steps").any(), pl.col("odds").sum())
        .sort("file")
        .collect()
    )
    file_log_odds, layout_log_odds = pl.col("odds"), pl.col("odds").sum().over("layout")
    # One ticker's log odds can mislead, so only strong ones override those of its layout.
    is_file_decisive = (file_log_odds.abs() > 3 * DECISIVE_LOG_ODDS) | (
        (file_log_odds.abs() > DECISIVE_LOG_ODDS) & (layout_log_odds.abs() <= DECISIVE_LOG_ODDS)
    )
    is_raw = (
        pl.when(is_file_decisive)
        .then(file_log_odds > 0)
        .when(layout_log_odds.abs() > DECISIVE_LOG_ODDS)
        .then(layout_log_odds > 0)
    )
    if len(undecided_files := file_statistics.filter(is_raw.is_null(), pl.col("steps"))["file"]):
        raise BadDataError(
            f"The adjustment factor in {format_examples(map(diagnostics.get_file_name, undecided_files))} changes too "
            "little to determine whether the prices are adjusted. Pass --prices raw or --prices adjusted"
        )
    return file_statistics.filter(is_raw.fill_null(pl.col("named_raw")))["file"].to_list()


def adjust_prices(
    rows: pl.DataFrame,
    stored_bars: pl.DataFrame | None,
    raw_files: Collection[int],
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
) -> pl.DataFrame:
    """Multiply raw prices by the adjustment factor, and divide their volume by it.

    The resulting `factor` is adjusted / raw.
    """
    adjustment_columns = [name for name in ADJUSTMENT_COLUMNS if name in rows.columns]
    if not adjustment_columns:
        diagnostics.add_note(
            "Prices were taken as already adjusted: the files have no adjusted close or adjustment factor"
        )
        return _adjust_price_fields(rows, pl.lit(1.0), options, diagnostics)
    scales: list[pl.Expr] = []
    factors = [pl.col(name) for name in adjustment_columns if name != "adj_close"]
    if factors:
        undecided_rows = rows.filter(~pl.col("file").is_in(raw_files)) if raw_files else rows
        all_raw_files = [*raw_files, *_find_raw_files(undecided_rows, stored_bars, options, diagnostics)]
        scales.append(pl.when(pl.col("file").is_in(all_raw_files)).then(pl.coalesce(factors)))
    if "adj_close" in adjustment_columns:
        _check_ratio_adjustment(rows, diagnostics)
        ratio = pl.col("adj_close") / pl.col("close")
        # If close equals adjusted close throughout a file, that file's factor column takes precedence.
        scales.insert(0, ratio)
        factors.insert(0, pl.when((ratio != 1).any().over("file")).then(ratio) if factors else ratio)
    rows = rows.with_columns(pl.coalesce(scales).alias("\0scale"), factor=pl.coalesce(factors))
    scale = pl.col("\0scale")
    scaled_files = rows.select(pl.col("file").filter(scale.is_not_null()).unique().sort()).to_series()
    if len(scaled_files):
        diagnostics.add_note(
            "Prices were adjusted by the adjusted close or factor, and volume inversely to preserve traded value, "
            f"in {format_examples(map(diagnostics.get_file_name, scaled_files))}"
        )
        is_scale_missing = scale.is_null() & pl.col("file").is_in(scaled_files.implode())
        rows = diagnostics.drop_rows(rows, is_scale_missing, "no adjusted close or factor")
        rows = rows.with_columns(pl.col(PRICES) * scale.fill_null(1), pl.col("volume") / scale.fill_null(1))
    else:
        diagnostics.add_note("Prices were taken as already adjusted, with factor = adjusted / raw")
    rows = _adjust_price_fields(rows, scale.fill_null(1), options, diagnostics)
    return rows.drop("\0scale", "adj_close", "adj_factor", strict=False)


def _check_ratio_adjustment(rows: pl.DataFrame, diagnostics: ImportDiagnostics) -> None:
    """Raise `BadDataError` if adjusted close / close changes on many days by more than rounding to a cent explains."""
    close, adjusted_close = pl.col("close"), pl.col("adj_close")
    rounding_tolerance = 1e-4 + 0.01 / close + 0.01 / adjusted_close
    ratio_change = (adjusted_close / close).log().diff().abs()
    changes = rows.select(
        "file", is_changed=pl.when(pl.col("id") == pl.col("id").shift()).then(ratio_change > rounding_tolerance)
    )
    is_changed = pl.col("is_changed")
    file_statistics = changes.group_by("file").agg(is_additive=(is_changed.sum() >= 3) & (is_changed.mean() > 0.25))
    if len(additive_files := file_statistics.filter("is_additive")["file"].sort()):
        raise BadDataError(
            f"In {format_examples(map(diagnostics.get_file_name, additive_files))}, adjusted close / close changes "
            "from day to day, as it does when dividends are subtracted from prices, which distorts every return. "
            "Import prices adjusted by a ratio, or ignore that column with --column adj_close="
        )


def _adjust_price_fields(
    rows: pl.DataFrame, scale: pl.Expr, options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Adjust the fields that are prices, such as a vwap.

    `scale` is the multiplier that was applied to the four prices.
    """
    factor = pl.col("factor").fill_null(1) if "factor" in rows.columns else pl.lit(1.0)
    # In order of preference: the basis of the file's own prices, raw, and adjusted.
    multipliers = {"own": scale, "raw": factor, "adjusted": pl.lit(1.0)}
    for name in (name for name in options.field if name in rows.columns):
        value = pl.when(pl.col(name) != 0).then(name)
        basis_by_layout = {}
        for layout, layout_rows in rows.select("layout", "low", "high", "close", **{
            basis: value * multiplier for basis, multiplier in multipliers.items()
        }).group_by("layout"):  # fmt: skip
            if not layout_rows["own"].count():
                continue
            prices = pl.col(*multipliers)
            in_range = layout_rows.select(prices.is_between(pl.col("low") * 0.999, pl.col("high") * 1.001).mean())
            near_close = layout_rows.select((prices / pl.col("close")).is_between(0.75, 1.35).mean())
            for match_rates in (in_range.row(0, named=True), near_close.row(0, named=True)):
                if match_rates[best_basis := max(match_rates, key=match_rates.__getitem__)] >= _MIN_PRICE_SHARE:
                    basis_by_layout[layout[0]] = best_basis
                    break
            else:
                if name.lower() == "vwap":
                    raise BadDataError(
                        f"The field {name} is far from the prices, and no adjustment factor converts it. Add the "
                        f'factor column, or import it unchanged with --field raw_{name} --column "raw_{name}={name}"'
                    )
        for layout, basis in basis_by_layout.items():
            if basis != "own":
                diagnostics.add_note(
                    f"The field {name} contains {basis} prices, unlike its bars. It is stored adjusted"
                )
            adjusted = pl.when(pl.col("layout") == layout).then(pl.col(name) * multipliers[basis]).otherwise(name)
            rows = rows.with_columns(adjusted.alias(name))
    return rows
