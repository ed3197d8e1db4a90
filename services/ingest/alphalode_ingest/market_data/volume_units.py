"""Converts volume to shares, and rejects a change of unit between files."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.price_adjustment.column_inference import iterate_candidate_columns
from alphalode_proto.v1.data_pb2 import ImportOptions

_VOLUME = pl.col("volume")
_HEADER_UNITS = {
    "股|shares?": 1,
    "手|百股|hands?|100s|'00": 100,
    "千股|張|'?000s?|1,?000s?|k|(in )?thousands?": 1e3,
    "万股": 1e4,
    "万手|百万股|mm?|mn|(in )?millions?": 1e6,
    "亿股": 1e8,
}
# Shares per unit of volume, by log10(traded value / (close * volume)). Traded value may be in thousands or 万.
_SHARES_BY_EXPONENT = {0: 1.0, -3: 1.0, -4: 1.0, 2: 100.0, 3: 1e3, 4: 1e4}
_CN_SHARES_BY_EXPONENT = _SHARES_BY_EXPONENT | {-1: 100.0, -2: 100.0}  # elsewhere, prices may be in cents
_BOUNDARY_WINDOW_BARS = 5


def parse_header_unit(header: str) -> float | None:
    """Return the shares per unit of volume if `header` names the unit in brackets, else None."""
    if match := re.search(r"[(\[【]\s*(?:单位:)?(.{1,20}?)\s*[)\]】]", unicodedata.normalize("NFKC", header).lower()):
        return next((shares for pattern, shares in _HEADER_UNITS.items() if re.fullmatch(pattern, match[1])), None)
    return None


def convert_volume(
    rows: pl.DataFrame, market: str, options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Convert the volume of adjusted `rows` to shares / factor.

    The unit comes from `options`, else the header, else the traded value.
    """
    evidence = _infer_units(rows, market, options)
    if raw_files := evidence.filter("is_raw")["file"].to_list():
        diagnostics.add_note(
            "Volume was divided by the factor to match the traded value in "
            f"{_format_file_names(raw_files, diagnostics)}"
        )
        divisor = pl.when(pl.col("file").is_in(raw_files)).then("factor").fill_null(1)
        rows = rows.with_columns(_VOLUME / divisor)
    units = dict(evidence.select("file", "shares").drop_nulls().iter_rows()) | diagnostics.volume_units
    if options.volume_unit:
        units = dict.fromkeys(rows["file"].unique(), options.volume_unit)
    units = {file: float(shares) for file, shares in units.items() if shares != 1}
    for shares in sorted(set(units.values())):
        files = (file for file in units if units[file] == shares)
        diagnostics.add_note(
            f"Volume was multiplied by {shares:,.10g} to give shares in {_format_file_names(files, diagnostics)}"
        )
    return rows.with_columns(_VOLUME * pl.col("file").replace_strict(units, default=1.0)) if units else rows


def _format_file_names(files: Iterable[int], diagnostics: ImportDiagnostics) -> str:
    return format_examples(map(diagnostics.get_file_name, sorted(files)))


def _infer_units(rows: pl.DataFrame, market: str, options: ImportOptions) -> pl.DataFrame:
    """Return, for each file with a traded value, the `shares` per unit of volume and whether the volume `is_raw`."""
    exponent, raw_exponent = pl.col("exponent"), pl.col("raw_exponent")
    log_factor = pl.col("factor").fill_null(1).log10() if "factor" in rows.columns else 0
    results = [pl.DataFrame(schema={"file": pl.UInt32, "is_raw": pl.Boolean, "shares": pl.Float64})]
    for _, values in iterate_candidate_columns(rows, options):
        frame = rows.select("file", "layout", "id", "volume", exponent=(values / (pl.col("close") * _VOLUME)).log10())
        frame = frame.with_columns(raw_exponent=rows.select(frame["exponent"] + log_factor).to_series())
        frame = frame.drop_nulls("exponent")
        if not is_traded_value(frame):
            continue
        errors = frame.group_by("file", "layout").agg(
            pl.col("exponent", "raw_exponent").median(),
            error=_get_distance_to_integer(exponent).mean(),
            raw_error=_get_distance_to_integer(raw_exponent).mean(),
        )
        is_raw = (pl.col("raw_error") < 0.01) & (2 * pl.col("raw_error") < pl.col("error"))
        best_exponent = pl.when(is_raw).then(raw_exponent).otherwise(exponent)
        shares_by_exponent = _CN_SHARES_BY_EXPONENT if market == "cn" else _SHARES_BY_EXPONENT
        exact_shares = pl.when(is_raw | (pl.col("error") < 0.01)).then(
            best_exponent.round()
            .cast(pl.Int64)
            .replace_strict(shares_by_exponent, default=None, return_dtype=pl.Float64)
        )
        # Prices adjusted to the latest day, with no factor, leave the ratio somewhat above the lot of 100.
        approximate_shares = pl.when(best_exponent.is_between(1.9, 2.5) & pl.lit(market == "cn")).then(100.0)
        shares = pl.coalesce(exact_shares, approximate_shares)
        # Files with the same columns share one unit, unless their own traded value shows another.
        layout_shares = pl.when(shares.drop_nulls().n_unique() == 1).then(shares.max()).over("layout")
        results.append(errors.select("file", is_raw=is_raw, shares=pl.coalesce(shares, layout_shares)))
    # Of several such columns (a day's total, and its buys alone), the largest is the traded value; all must agree.
    agreed_shares = pl.when(pl.col("shares").drop_nulls().n_unique() == 1).then(pl.col("shares").max())
    return pl.concat(results).group_by("file").agg(pl.col("is_raw").any(), agreed_shares)


def _get_distance_to_integer(value: pl.Expr) -> pl.Expr:
    return (value - value.round()).abs()


def is_traded_value(frame: pl.DataFrame) -> bool:
    """Return whether the candidate column in `frame` is close * volume times a constant.

    A turnover rate tracks only the volume.
    """
    is_same_ticker = pl.col("id") == pl.col("id").shift()
    row_count, power_share, volume_spread, change_count, change, volume_change = frame.select(
        count=pl.len(),
        power_share=(_get_distance_to_integer(pl.col("raw_exponent")) < 0.02).mean(),
        volume_spread=_VOLUME.log10().std(),
        change_count=is_same_ticker.sum(),
        change=pl.col("exponent").diff().abs().filter(is_same_ticker).median(),
        volume_change=_VOLUME.log10().diff().abs().filter(is_same_ticker).median(),
    ).row(0)
    if row_count >= 3 and power_share > 0.8 and volume_spread > 0:
        return True
    # Relative to close * volume, a traded value is larger than any turnover rate.
    is_large = frame.select(pl.col("exponent").median() > -0.5).item()
    return bool(change_count >= 3 and is_large and change < min(0.01, volume_change / 3))


def check_volume_boundaries(rows: pl.DataFrame) -> None:
    """Raise `BadDataError` if the volume of most tickers changes by an order of magnitude where another file begins."""
    ticker_id, log_volume = pl.col("id"), _VOLUME.log10()
    is_file_boundary = (
        (ticker_id == ticker_id.shift()) & (pl.col("file") != pl.col("file").shift()) & (pl.col("row") > 0)
    )
    if not rows.select(is_file_boundary.any()).item():
        return

    def compute_mean_log_volume(offsets: range) -> pl.Expr:
        return pl.mean_horizontal(
            pl.when(ticker_id.shift(offset) == ticker_id).then(log_volume.shift(offset)).alias(str(offset))
            for offset in offsets
        )

    change = compute_mean_log_volume(range(1 - _BOUNDARY_WINDOW_BARS, 1)) - compute_mean_log_volume(
        range(1, _BOUNDARY_WINDOW_BARS + 1)
    )
    days = rows.select("date", change=pl.when(is_file_boundary).then(change)).group_by("date")
    boundaries = days.agg(pl.col("change").median(), boundary_count=pl.col("change").count(), bar_count=pl.len())
    # One ticker's volume varies more than a cross-section's median.
    limit = pl.when(pl.col("boundary_count") >= 10).then(0.9).otherwise(1.5)
    unit_changes = boundaries.filter(
        2 * pl.col("boundary_count") >= pl.col("bar_count"), pl.col("change").abs() > limit
    )
    for day, exponent in (
        unit_changes.sort(pl.col("change").abs(), descending=True).select("date", "change").iter_rows()
    ):
        raise BadDataError(
            f"The unit of volume changes on {day}, where another file begins: the volume ratio to the days before is "
            f"{10**exponent:.3g}. Append the later bars with --volume-unit, the number that multiplies their volume "
            "(100 for lots, 1 to keep it), or include a few days of overlap if the change is real"
        )
