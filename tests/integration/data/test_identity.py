"""Which rows are one series, and which market they belong to."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

DATE, TICKER = pl.col("date"), pl.col("ticker")
MEMBERS = "ticker,start,end\nAAA,2020-06-01,2023-03-17\n"


def get_first_days(market):
    return dict(market.bars.group_by("ticker").agg(DATE.min().cast(pl.String)).iter_rows())


def test_permanent_id_separates_a_reused_symbol(load, cases):
    market, report = load([cases / "ticker-reuse/bars.csv"], MEMBERS)
    assert get_first_days(market) == {"90001": "2020-06-01", "90002": "2023-03-06", "90003": "2020-06-01"}
    assert market.members.cast(pl.String).rows() == [
        ("90001", "2020-06-01", "2023-03-05"),
        ("90002", "2023-03-06", "2023-03-17"),
    ]
    assert report.bars == 750


def test_permanent_id_joins_a_renamed_symbol(bars, load):
    renamed = bars[:10].with_columns(ticker=pl.Series(["FB"] * 5 + ["META"] * 5), PERMNO=13407)
    market, report = load(renamed)
    assert market.bars.equals(bars[:10].with_columns(ticker=pl.lit("13407")))
    assert report.market == "us"
    assert load(renamed, column=["permanent_id="])[1].tickers == 2
    by_symbol, _ = load(bars[:5])
    assert load(bars[4:10].with_columns(PERMNO=13407), onto=by_symbol)[0].bars.equals(bars[:10])


@pytest.mark.parametrize("last_stored", [date(2023, 3, 1), date(2023, 3, 10)], ids=str)
def test_symbol_reused_after_years_is_a_new_series(last_stored, load, cases):
    rows = pl.read_csv(cases / "ticker-reuse/bars.csv", try_parse_dates=True).drop("PERMNO")
    single_import, _ = load(rows, MEMBERS)
    assert get_first_days(single_import) == {"AAA~2020": "2020-06-01", "AAA": "2023-03-06", "BBB": "2020-06-01"}
    assert single_import.members["ticker"].to_list() == ["AAA", "AAA~2020"]
    stored, _ = load(rows.filter(last_stored >= DATE), MEMBERS)
    appended, _ = load(rows, onto=stored)
    assert_frame_equal(appended.bars, single_import.bars)
    assert_frame_equal(appended.members, single_import.members)


def test_a_share_that_resumes_after_years_is_one_series(bars, load):
    resumed = pl.concat([bars, bars.with_columns(DATE.dt.offset_by("156w"))])
    assert load(resumed.with_columns(TICKER.replace({"AAA": "SZ002075", "BBB": "SZ000831"})))[1].tickers == 2


def test_tickers_that_differ_in_case_and_price_are_distinct(load, cases):
    path = cases / "case-sensitive-tickers/bars.csv"
    market, report = load([path], "ticker,start,end\nABpC,2024-03-04,\n")
    assert dict(market.bars["ticker"].value_counts().iter_rows()) == {"ABpC": 10, "ABPC": 10}
    assert report.members.most == 1
    assert load(pl.read_csv(path).filter(ticker="ABpC"), onto=market)[0].bars.equals(market.bars)


@pytest.mark.parametrize(("market_option", "expected"), [("", "neutral"), ("us", "us")])
def test_korean_codes_are_neither_cn_nor_indexes(market_option, expected, load, cases):
    _, report = load([cases / "korea-codes/bars.csv"], market=market_option)
    assert (report.bars, report.tickers, report.market) == (50, 5, expected)


@pytest.mark.parametrize(
    ("symbols", "first_day", "price_scale", "expected"),
    [
        (("600000", "000001"), "2020-01-06", 0.1, "cn"),
        (("600000", "000001"), "2020-01-06", 100, "neutral"),
        (("600000", "000001"), "2020-09-21", 0.1, "neutral"),
        (("AAPL", "BRK-B"), "2020-01-06", 1, "us"),
        (("BARC", "HSBA"), "2019-07-01", 1, "neutral"),
        (("BHP.AX", "7203.T"), "2020-01-06", 1, "neutral"),
    ],
)
def test_market_is_inferred_from_symbols_prices_and_holidays(symbols, first_day, price_scale, expected, bars, load):
    _, report = load(
        bars.with_columns(
            TICKER.replace(["AAA", "BBB"], symbols),
            DATE + (date.fromisoformat(first_day) - date(2020, 1, 6)),
            pl.col("open", "high", "low", "close") * price_scale,
        )
    )
    assert report.market == expected
    assert any(f"inferred as {expected}" in note for note in report.notes)
