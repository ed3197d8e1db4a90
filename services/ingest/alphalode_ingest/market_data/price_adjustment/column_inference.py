"""Recognizes an adjusted close, a previous close and an adjustment factor by their values, under any header.

Rows are sorted by `id` and date. A column with an unknown header is carried as `EXTRA_PREFIX` + header.
"""

import re
from collections.abc import Iterator

import polars as pl

from alphalode_ingest.market_data.import_diagnostics import BadDataError, ImportDiagnostics
from alphalode_ingest.market_data.price_adjustment.adjusted_prices import DECISIVE_LOG_ODDS, compute_raw_log_odds
from alphalode_ingest.market_data.readers.column_schema import ADJUSTMENT_COLUMNS, EXTRA_PREFIX
from alphalode_proto.v1.data_pb2 import ImportOptions

_CLOSE, _VALUE = pl.col("close"), pl.col("value")
_IS_SAME_TICKER = pl.col("id") == pl.col("id").shift()
_LOG_RETURN = pl.when(_IS_SAME_TICKER).then((_CLOSE / _CLOSE.shift()).log())
_ADJUSTED_HEADER = re.compile(r"(?i)(?<!un)(?<!non)adj|(?<!不)复权|調整|수정")
_MIN_MATCH_SHARE = 0.8
_MIN_ROWS = 3


def iterate_candidate_columns(rows: pl.DataFrame, options: ImportOptions) -> Iterator[tuple[str, pl.Series]]:
    """Yield the header and the positive values of each numeric extra column or field."""
    for name in rows.columns:
        if name.startswith(EXTRA_PREFIX) or name in options.field:
            values = rows[name].set(rows[name] <= 0, None)
            if values.count():
                yield name.removeprefix(EXTRA_PREFIX), values.alias("value")


def infer_adjustment_columns(
    rows: pl.DataFrame, options: ImportOptions, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    """Add `adj_close` or `previous_close`, inferred from the extra columns of files that have no adjustment column."""
    if options.prices == "adjusted" or not any(iterate_candidate_columns(rows, options)):
        return rows
    has_adjustment_column = pl.any_horizontal(
        False, *(pl.col(name).is_not_null() for name in ADJUSTMENT_COLUMNS if name in rows.columns)
    )
    prices = rows.select("id", "open", pl.when(_CLOSE > 0).then(_CLOSE), has_adjuster=has_adjustment_column)
    adjusted_closes, previous_closes, unconfirmed_columns = {}, {}, {}
    for header, values in iterate_candidate_columns(rows, options):
        frame = prices.with_columns(values).filter(_VALUE.is_not_null(), _CLOSE.is_not_null())
        if _is_previous_close(frame):
            previous_closes[header] = values
        elif (evidence := _measure_steps(frame, _VALUE / _CLOSE)) is not None:
            is_identified = evidence["anchored"] > 0.5 or _ADJUSTED_HEADER.search(header)
            is_decisive = evidence["odds"] > DECISIVE_LOG_ODDS and evidence["contradicted"] < 0.1
            # Dividends that are too small to be decisive still raise adjusted / raw at every step.
            if is_identified and (is_decisive or (evidence["rising"] and evidence["odds"] > -DECISIVE_LOG_ODDS)):
                adjusted_closes[evidence["anchored"], "close" in header.lower(), header] = values
            elif is_decisive and not frame["has_adjuster"].any():
                unconfirmed_columns[header] = "adj_close"
        elif not frame["has_adjuster"].any() and _matches_price_jumps(frame):
            unconfirmed_columns[header] = "factor"
    overridden_columns = {pair.partition("=")[0] for pair in options.column}  # the user has named or excluded these
    if adjusted_closes and overridden_columns.isdisjoint(ADJUSTMENT_COLUMNS):
        best_key = max(adjusted_closes)
        return _assign_inferred_column(rows, "adj_close", best_key[-1], adjusted_closes[best_key], diagnostics)
    if previous_closes and "previous_close" not in overridden_columns:
        return _assign_inferred_column(rows, "previous_close", *next(iter(previous_closes.items())), diagnostics)
    if unconfirmed_columns and not options.allow_unadjusted and "previous_close" not in rows.columns:
        header, column = next(iter(unconfirmed_columns.items()))
        raise BadDataError(
            f"The prices look unadjusted: the column {header!r} accounts for their jumps. If it is an adjusted close "
            f'or an adjustment factor, pass --column "{column}={header}". Otherwise import adjusted prices, or pass '
            "--allow-unadjusted"
        )
    return rows


def _assign_inferred_column(
    rows: pl.DataFrame, column: str, header: str, values: pl.Series, diagnostics: ImportDiagnostics
) -> pl.DataFrame:
    diagnostics.add_note(f"The column {header!r} was read as {column}. To ignore it, pass --column {column}=")
    return rows.with_columns((rows[column].fill_null(values) if column in rows.columns else values).alias(column))


def _is_previous_close(frame: pl.DataFrame) -> bool:
    # A copy of the open or the close also equals the previous close on days when that price has not moved.
    is_informative = (_LOG_RETURN.abs() > 1e-3) & ((pl.col("open") / _CLOSE.shift() - 1).abs() > 1e-3)
    matches = frame.select(((_VALUE / _CLOSE.shift() - 1).abs() < 1e-4).filter(is_informative)).to_series()
    return len(matches) >= _MIN_ROWS and matches.sum() > 0.6 * len(matches)


def _measure_steps(frame: pl.DataFrame, factor: pl.Expr) -> dict[str, float] | None:
    """Return the evidence that `factor` is adjusted / raw, or None unless it is a step function with at least one
    step.
    """
    log_step = pl.when(_IS_SAME_TICKER).then((factor / factor.shift()).log())
    # Prices are rounded to a cent.
    rounding_tolerance = 2e-4 + (0.01 / _CLOSE + 0.01 / _VALUE).clip(None, 0.02)
    frame = frame.select(
        "id",
        factor=factor,
        step=log_step,
        move=_LOG_RETURN,
        is_step=log_step.abs() > rounding_tolerance,
        rounding=rounding_tolerance,
    )
    moving_rows = frame.filter(pl.col("move").abs() > 1.5 * pl.col("rounding"))
    if moving_rows.height < _MIN_ROWS or moving_rows["is_step"].sum() > (1 - _MIN_MATCH_SHARE) * moving_rows.height:
        return None
    steps = frame.filter("is_step").with_columns(odds=compute_raw_log_odds(pl.col("move"), pl.col("step")))
    if steps.is_empty():
        return None
    is_one = (pl.col("factor") - 1).abs() < 1e-3
    ticker_anchors = frame.group_by("id").agg(anchored=is_one.first() | is_one.last())
    return steps.select(
        pl.col("odds").sum(),
        contradicted=(pl.col("odds") < -DECISIVE_LOG_ODDS).mean(),
        rising=(pl.col("step") > 0).all(),
        anchored=ticker_anchors["anchored"].mean(),
    ).row(0, named=True)


def _matches_price_jumps(frame: pl.DataFrame) -> bool:
    """Return whether the column `value` is a step function whose large steps mostly equal a jump of the close, in
    either direction.
    """
    changes = frame.select(
        step=pl.when(_IS_SAME_TICKER).then((_VALUE / _VALUE.shift()).log().abs()), move=_LOG_RETURN.abs()
    )
    changes = changes.drop_nulls()
    if changes.height < _MIN_ROWS or (changes["step"] > 0).sum() > 0.25 * changes.height:
        return False
    jumps = changes.filter(pl.col("step") > 0.15)
    return jumps.height > 0 and 2 * ((jumps["step"] - jumps["move"]).abs() < 0.03).sum() >= jumps.height
