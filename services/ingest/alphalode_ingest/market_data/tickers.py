"""Normalizes tickers. They keep their spelling from the bars, and are matched across files by a canonical key."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

_PREFIX_BY_EXCHANGE = {"SH": "SH", "SS": "SH", "XSHG": "SH", "SZ": "SZ", "XSHE": "SZ", "BJ": "BJ"}
_PREFIX_BY_FIRST_DIGIT = {"6": "SH", "0": "SZ", "3": "SZ", "4": "BJ", "8": "BJ", "9": "BJ"}
_A_SHARE_TICKER = re.compile(r"(?:([A-Z]{2,4})[.#_]?)?([0-9]{6})(?:[._]([A-Z]{2,4}))?")


def clean_ticker(cell: str) -> str:
    """Return `cell` without spreadsheet artifacts, as in '600519, ="600519" and 600519.0."""
    return re.sub(r"^([0-9]+)\.0+$", r"\1", unicodedata.normalize("NFKC", cell).strip().strip("'\"= \0"))


def get_ticker_key(ticker: str) -> str:
    """Return a key that is equal for sh.600000, 600000.SH and 600000; for 1 and 000001; for brk-b, BRK.B and
    BRK-B.US.
    """
    ticker = clean_ticker(ticker).upper()
    if match := _A_SHARE_TICKER.fullmatch(ticker.zfill(6) if ticker.isdigit() else ticker):
        exchange = match[1] or match[3]
        if prefix := _PREFIX_BY_EXCHANGE.get(exchange) if exchange else _PREFIX_BY_FIRST_DIGIT.get(match[2][0]):
            return prefix + match[2]
    return re.sub("[-/]", ".", ticker).removesuffix(".US")


def is_index(ticker: str, market: str = "cn") -> bool:
    """Return whether `ticker` names an index.

    A code without an exchange, such as 399720, does so only if `market` is "cn".
    """
    return get_ticker_key(ticker).startswith(("SH000", "SZ399", "^")) and (market == "cn" or not ticker.isdigit())


def is_a_share(ticker: str) -> bool:
    return len(ticker) >= 6 and bool(re.fullmatch(r"(SH|SZ|BJ)\d{6}", get_ticker_key(ticker)))


def map_spellings(cells: pl.Series, preferred_tickers: Iterable[str] = ()) -> dict[str, str]:
    """Map each distinct non-blank value of `cells` to the one of `preferred_tickers` with its key, else to its most
    frequent spelling.
    """
    counts = cells.drop_nulls().alias("cell").value_counts().sort("count", "cell", descending=[True, False])
    ticker_by_cell = {
        cell: ticker for cell in counts["cell"] if (ticker := clean_ticker(cell)) and ticker.isprintable()
    }
    # A spreadsheet strips the leading zeros of 000001, while 600000 keeps its six digits.
    width = 6 if any(ticker.isdigit() and len(ticker) == 6 for ticker in ticker_by_cell.values()) else 0
    exact_tickers = dict.fromkeys(preferred_tickers)  # Those that share a key, such as ABpC and ABPC, stay distinct.
    spelling_by_key = {get_ticker_key(ticker): ticker for ticker in exact_tickers}
    return {
        cell: ticker
        if ticker in exact_tickers
        else spelling_by_key.setdefault(get_ticker_key(ticker), ticker.zfill(width) if ticker.isdigit() else ticker)
        for cell, ticker in ticker_by_cell.items()
    }
