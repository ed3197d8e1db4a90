"""Converts vendors' adjustment factors, and previous closes, to the cumulative factor adjusted / raw.

Rows are sorted by `id` and date, and still include suspended days, on which an ex-date may fall.
"""

import polars as pl

from alphalode_ingest.market_data.calendars import get_sessions
from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics, format_examples
from alphalode_ingest.market_data.price_adjustment.adjusted_prices import DECISIVE_LOG_ODDS, compute_raw_log_odds
from alphalode_proto.v1.data_pb2 import ImportOptions

FACTOR_KINDS = ("multiply", "divide", "ex-date-multiply", "ex-date-divide")

_CLOSE, _FACTOR, _STEP = pl.col("close"), pl.col("factor"), pl.col("step")
_IS_SAME_TICKER = (pl.col("id") == pl.col("id").shift()).fill_null(False)
_IS_NEW_DAY = ~_IS_SAME_TICKER | (pl.col("date") != pl.col("date").shift())
_PRIOR_CLOSE = pl.when(_IS_SAME_TICKER).then(pl.when(_CLOSE > 0).then(_CLOSE).forward_fill().over("id").shift())
_MIN_SPLIT_LOG_STEP = 0.2


def normalize_adjustment_factors(
    rows: pl.DataFrame, stored_bars: pl.DataFrame | None, options: ImportOptions, diagnostics: ImportDiagnostics
) -> tuple[pl.DataFrame, list[int]]:
    """Return `rows` with adjustment factors of the kind "multiply", and the files whose prices the conversion showed
    to be raw.
    """
    factor_names = [name for name in ("adj_factor", "factor") if name in rows.columns and rows[name].count()]
    if not factor_names:
        return rows, []
    has_adjusted_close = pl.col("adj_close").count().over("file") > 0 if "adj_close" in rows.columns else pl.lit(False)
    factors = rows.select("file", "layout", "id", "date", "close", factor=pl.coalesce(factor_names))
    raw_files: list[int] = []
    is_usable = rows.with_columns(has_adjusted_close.alias("\0")).select(~pl.col("\0")).to_series()
    converted_factors = factors["factor"]
    for layout in factors["layout"].unique().sort():
        is_selected = is_usable & (factors["layout"] == layout)
        selected_rows = factors if is_selected.all() else factors.filter(is_selected)
        if not selected_rows["factor"].count():
            continue
        kind = options.factor_kind or _infer_factor_kind(selected_rows, options, diagnostics)
        if kind == "multiply":
            continue
        if kind == "adjusted":
            diagnostics.add_note("The factor applies on ex-dates only and the prices are adjusted, so it was not kept")
            values = selected_rows.select(pl.when(False).then(_FACTOR)).to_series()
        elif kind == "divide":
            values = 1 / selected_rows["factor"]
        else:
            event = pl.when(_FACTOR > 0).then(_FACTOR).otherwise(1)
            events = selected_rows.with_columns(step=1 / event if kind == "ex-date-multiply" else event)
            values = _accumulate_steps(_join_stored_bars(events, stored_bars), pl.col("stored_factor"))
        if kind != "adjusted":
            diagnostics.report.factor_kind = kind
            diagnostics.add_note(f"The adjustment factor was read as --factor-kind {kind}")
            if options.prices != "adjusted" and (kind != "divide" or not options.factor_kind):
                raw_files += selected_rows["file"].unique().to_list()
        converted_factors = converted_factors.clone().scatter(is_selected.arg_true(), values)
    factor_columns = (
        pl.when(pl.col(name).is_not_null()).then(converted_factors).alias(name) for name in factor_names[1:]
    )
    # A blank ex-date factor means no event, so its row has a cumulative factor too.
    has_first_column = pl.col(factor_names[0]).count().over("file") > 0 if len(factor_names) > 1 else pl.lit(True)
    return rows.with_columns(
        pl.when(has_first_column).then(converted_factors).alias(factor_names[0]), *factor_columns
    ), raw_files


def _infer_factor_kind(rows: pl.DataFrame, options: ImportOptions, diagnostics: ImportDiagnostics) -> str:
    """Return one of `FACTOR_KINDS`, or "adjusted" for ex-date factors that accompany adjusted prices."""
    is_event = ((_FACTOR != 1) & (_FACTOR > 0)).fill_null(False)
    has_next_day = _IS_SAME_TICKER.shift(-1) & _IS_NEW_DAY.shift(-1)
    log_return = pl.when(_IS_SAME_TICKER & (_CLOSE > 0) & (_CLOSE.shift() > 0)).then((_CLOSE / _CLOSE.shift()).log())
    # A cumulative factor keeps its value on the next day, and an ex-date factor returns to 1.
    reverts_to_one = rows.select((~is_event.shift(-1)).filter(is_event & has_next_day)).to_series()
    is_ex_date = len(reverts_to_one) > 0 and reverts_to_one.sum() > 0.8 * len(reverts_to_one)
    step = pl.when(is_event).then(_FACTOR) if is_ex_date else pl.when(_FACTOR > 0).then(_FACTOR) / _FACTOR.shift()
    steps = rows.lazy().select(move=log_return, step=step.log()).filter(_STEP.abs() > 1e-3, _STEP.is_finite()).collect()
    direct_log_odds, inverse_log_odds, dividend_inverse_log_odds = steps.select(
        compute_raw_log_odds(pl.col("move"), _STEP).sum().alias("direct"),
        compute_raw_log_odds(pl.col("move"), -_STEP).sum().alias("inverse"),
        compute_raw_log_odds(pl.col("move"), -_STEP).filter(_STEP.abs() < 0.1).sum().alias("inverse_of_dividends"),
    ).row(0)
    threshold = 0 if options.prices == "raw" else DECISIVE_LOG_ODDS
    if not is_ex_date:
        # A vendor that applies splits twice fits "divide" at the splits alone.
        is_divisor = (
            inverse_log_odds > max(direct_log_odds + DECISIVE_LOG_ODDS, threshold)
            and dividend_inverse_log_odds > -DECISIVE_LOG_ODDS
        )
        return "divide" if is_divisor else "multiply"
    if options.prices == "adjusted" or max(direct_log_odds, inverse_log_odds) < -DECISIVE_LOG_ODDS:
        return "adjusted"
    if max(direct_log_odds, inverse_log_odds) > threshold:
        return "ex-date-divide" if direct_log_odds > inverse_log_odds else "ex-date-multiply"
    raise BadDataError(
        f"The factor in {format_examples(map(diagnostics.get_file_name, rows['file'].unique().sort()))} applies on "
        "ex-dates only, and its steps are too small to determine its kind. Pass --factor-kind ex-date-multiply (0.5 on "
        "a 2-for-1 split), --factor-kind ex-date-divide (2), or --prices adjusted"
    )


def _join_stored_bars(rows: pl.DataFrame, stored_bars: pl.DataFrame | None) -> pl.DataFrame:
    """Add the date, close and factor of each row's latest stored bar."""
    if stored_bars is None:
        return rows.with_columns(
            stored_date=pl.lit(None, pl.Date), stored_close=pl.lit(None, pl.Float64), stored_factor=1.0
        )
    factor = _FACTOR if "factor" in stored_bars.columns else pl.lit(1.0)
    bars = stored_bars.select("id", "date", stored_date="date", stored_close="close", stored_factor=factor)
    joined_rows = rows.join_asof(bars, on="date", by="id", check_sortedness=False)
    return joined_rows.with_columns(pl.col("stored_factor").fill_null(1))


def _accumulate_steps(rows: pl.DataFrame, base: pl.Expr) -> pl.Series:
    """Return the cumulative product of `step` for each id, starting at the first row's `base`, which includes stored
    days' steps.
    """
    is_stored_first = ~_IS_SAME_TICKER & (pl.col("stored_date") == pl.col("date")).fill_null(False)
    steps = rows.select("id", base=base, step=pl.when(_IS_NEW_DAY & ~is_stored_first).then(_STEP).fill_null(1))
    return steps.select(factor=(pl.col("base").first() * _STEP.cum_prod()).over("id")).to_series()


def derive_factors_from_previous_close(
    rows: pl.DataFrame,
    stored_bars: pl.DataFrame | None,
    calendar_code: str,
    options: ImportOptions,
    diagnostics: ImportDiagnostics,
) -> tuple[pl.DataFrame, list[int]]:
    """Derive `factor` from the exchange's previous close, which is restated on ex-dates.

    Only files with no other adjustment column are affected. Return the rows and the indices of those files.
    """
    if "previous_close" not in rows.columns or options.prices == "adjusted":
        return rows, []
    adjustment_columns = [name for name in ("adj_close", "adj_factor", "factor") if name in rows.columns]
    is_selected = rows.select(
        pl.all_horizontal(
            pl.col("previous_close").count().over("file") > 0,
            *(pl.col(name).count().over("file") == 0 for name in adjustment_columns),
        )
    ).to_series()
    selected_rows = rows.filter(is_selected).select("file", "row", "ticker", "id", "date", "close", "previous_close")
    previous_close = pl.when(pl.col("previous_close") > 0).then("previous_close")
    stored_close, stored_factor = pl.col("stored_close"), pl.col("stored_factor")
    ratio_to_stored = (
        pl.when(pl.col("stored_date") == pl.col("date")).then(_CLOSE).otherwise(previous_close) / stored_close
    )
    is_raw = (ratio_to_stored * stored_factor).log().abs() <= ratio_to_stored.log().abs()
    selected_rows = _join_stored_bars(selected_rows, stored_bars).with_columns(
        base=pl.when(is_raw).then(stored_factor).otherwise(1)
    )
    selected_rows = selected_rows.with_columns(
        prior_close=pl.when(_IS_SAME_TICKER).then(_PRIOR_CLOSE).otherwise(stored_close / pl.col("base")),
        prior_date=pl.when(_IS_SAME_TICKER).then(pl.col("date").shift()).otherwise("stored_date"),
    )
    prior_close = pl.col("prior_close")
    is_restated = ((prior_close - previous_close).abs() > (1e-4 * prior_close).clip(0.0051)) & (
        pl.col("prior_date") < pl.col("date")
    )
    selected_rows = selected_rows.with_columns(step=pl.when(is_restated).then(prior_close / previous_close))
    if selected_rows["step"].count() > max(0.5 * selected_rows.height, 2):
        diagnostics.add_warning(
            "The previous close is on another basis than the prices, so it was not used to adjust them"
        )
        return rows, []
    # After missing rows, the difference includes their returns.
    is_inconclusive = _find_missing_days(selected_rows, calendar_code) & (
        selected_rows["step"].log().abs() < _MIN_SPLIT_LOG_STEP
    )
    diagnostics.warn_about_rows(
        selected_rows.filter(is_inconclusive),
        "Prices look unadjusted, or days are missing: the previous close differs from the prior bar's close. Import "
        "adjusted prices, or add the factor column",
        lambda row: f"{row['ticker']} on {row['date']}, by {1 / row['step'] - 1:+.1%}",
    )
    factor = _accumulate_steps(
        selected_rows.with_columns(pl.when(~is_inconclusive).then(_STEP).alias("step")), pl.col("base")
    )
    if (factor == 1).all():
        return rows, []
    diagnostics.add_note("The adjustment factor was derived from the previous close")
    column = (
        rows["factor"].clone()
        if "factor" in rows.columns
        else pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
    )
    return rows.with_columns(factor=column.scatter(is_selected.arg_true(), factor)), selected_rows[
        "file"
    ].unique().to_list()


def _find_missing_days(rows: pl.DataFrame, calendar_code: str) -> pl.Series:
    """Return, for each row, whether it has a `step` and a trading day lies between its `prior_date` and its date."""
    skips_weekdays = rows.select(
        (_STEP.is_not_null() & (pl.business_day_count("prior_date", "date") > 1)).fill_null(False)
    ).to_series()
    if not skips_weekdays.any():
        return skips_weekdays
    first, last = rows.filter(skips_weekdays).select(pl.col("prior_date").min(), pl.col("date").max()).row(0)
    sessions = get_sessions(calendar_code, first, last)
    if sessions is None:
        if rows["id"].n_unique() == 1:
            return skips_weekdays
        sessions = rows["date"].unique().sort()
    prior_dates = rows["prior_date"].fill_null(rows["date"])
    return skips_weekdays & (
        sessions.search_sorted(rows["date"], "left") > sessions.search_sorted(prior_dates, "right")
    )
