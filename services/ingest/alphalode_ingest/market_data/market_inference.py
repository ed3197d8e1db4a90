"""Infers the market of a data set from its symbols, price level and trading days."""

import re

import polars as pl

from alphalode_ingest.market_data import tickers
from alphalode_ingest.market_data.import_diagnostics import ImportDiagnostics

_A_SHARE_CODE = re.compile(r"(00[0-4]|30[0-2]|399|60[0-5]|68[89]|43|8[378]|92)\d+")
_US_SYMBOL = re.compile(r"\^?[A-Z]{1,5}(\.[A-CUW]|\.PR?[A-Z]?|\.WS)?")
_MAX_A_SHARE_PRICE = 3000  # median; Korean stocks have similar codes, though not those of Shanghai, and higher prices
# (month, day) on which the market has been closed in every year since 2000.
_FIXED_HOLIDAYS = {"cn": ((5, 1), (10, 1), (10, 2)), "us": ((7, 4), (12, 25))}


def infer_market(rows: pl.DataFrame, symbols: pl.Series, diagnostics: ImportDiagnostics) -> str:
    """Return "cn" or "us" if `symbols` suggest it and `rows` do not contradict it, else "neutral"."""
    codes = [symbol for symbol in symbols if symbol.isdigit()]
    qualified_count = sum(tickers.is_a_share(symbol) for symbol in symbols if not symbol.isdigit())
    code_count = sum(len(code) == 6 and bool(_A_SHARE_CODE.fullmatch(code)) for code in codes)
    us_count = sum(bool(_US_SYMBOL.fullmatch(tickers.get_ticker_key(symbol))) for symbol in symbols)
    if 2 * qualified_count > len(symbols):
        return "cn"
    market = "neutral"
    if 2 * (qualified_count + code_count) > len(symbols) and code_count >= 0.9 * len(codes):
        is_shanghai = 2 * sum(code.startswith("6") for code in codes) > len(codes)
        is_plausible = is_shanghai or rows.select(pl.col("close").median() < _MAX_A_SHARE_PRICE).item()
        if is_plausible and _is_closed_on_holidays(rows, "cn"):
            market = "cn"
    elif 2 * us_count > len(symbols) and _is_closed_on_holidays(rows, "us"):
        market = "us"
    diagnostics.add_note(f"The market was inferred as {market}. If that is wrong, pass --market cn, us or neutral")
    return market


def _is_closed_on_holidays(rows: pl.DataFrame, market: str) -> bool:
    """Return whether `rows` have at most isolated bars on weekends and on the fixed holidays of `market`."""
    day = pl.col("date")
    holidays = (
        (day.dt.month() == month) & (day.dt.day() == day_of_month) for month, day_of_month in _FIXED_HOLIDAYS[market]
    )
    counts = rows.filter(pl.col("volume") > 0)["date"].value_counts()
    full_days = counts.filter(2 * pl.col("count") > pl.col("count").median())
    return full_days.filter(pl.any_horizontal(day.dt.weekday() > 5, *holidays), day.dt.year() >= 2000).is_empty()
