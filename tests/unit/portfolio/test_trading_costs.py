from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from support.trading_markets import create_calendar, create_long_frame, create_market

from alphalode_portfolio import TradingMarket, run_backtest
from alphalode_research.config.trading import BacktestConfig


def run_topk(data, scores, dates=None, tickers=None, **settings):
    market = TradingMarket.from_market(data, "cn", BacktestConfig(top=1, drop=1, **settings))
    return run_backtest(market, create_long_frame(dates, tickers, score=scores))


@pytest.mark.parametrize("factor", [1, 4])
def test_impact_follows_the_square_root_law_in_traded_value(factor):
    closes = 10 * np.cumprod(np.tile([1.02, 0.98], 40))[:, None]
    scores = np.where(np.arange(80)[:, None] < 70, np.nan, 1.0)
    data = create_market(closes * factor, volume=1e7 / closes / factor, factor=factor)
    result = run_topk(data, scores, cash=1e6, impact=0.7)
    trade, volatility = result.trades.row(0, named=True), ((60 * 0.02**2 + 0.03**2) / 61) ** 0.5
    assert trade["price"] == pytest.approx(closes[71, 0])
    assert trade["impact"] == pytest.approx(0.7 * volatility * (trade["value"] / 1e7) ** 0.5 * trade["value"])
    assert result.daily["cost"][0] == pytest.approx((trade["impact"] + trade["fees"]) / 1e6)
    assert result.daily["gross"][0] == pytest.approx(0, abs=1e-12)


def test_participation_cap_fills_whole_lots_of_that_days_unadjusted_volume():
    volumes = np.array([[1e6] * 2, [5200] * 2, [3000] * 2, [1e6] * 2])
    data = create_market(np.full((4, 2), 20.0), volume=volumes, factor=2)
    result = run_topk(data, [[1, 0], [0, 1], [0, 1], [0, 1]], cash=1e5, max_participation=0.1)
    assert result.trades.filter(ticker="SH600000").select("side", "ordered_shares", "shares", "status").rows() == [
        ("buy", 9500, 1000, "participation"),
        ("sell", 1000, 600, "participation"),
        ("sell", 400, 400, "filled"),
    ]
    assert any("--volume-unit" in warning for warning in result.summary.warnings)


def test_impact_never_overdraws_the_account():
    result = run_topk(create_market(np.full((3, 1), 10.0)), [[1]] * 3, cash=1e5, invested=1, impact=1)
    assert result.trades["status"][0] == "cash"
    assert 0 <= result.balances["cash"][0] < 1000


@pytest.mark.parametrize("source", ["intervals", "field"])
@pytest.mark.parametrize(
    ("ticker", "day", "is_blocked"),
    [
        ("SH600000", date(2024, 8, 6), True),
        ("SH600000", date(2026, 7, 6), False),
        ("SZ300001", date(2020, 8, 21), True),
        ("SZ300001", date(2020, 8, 24), False),
        ("SH688001", date(2021, 3, 1), False),
    ],
)
def test_st_stocks_have_a_limit_of_five_percent(source, ticker, day, is_blocked):
    dates = np.array([np.busday_offset(day, -1), day], "datetime64[D]")
    data = create_market([[10], [10.5]], dates=dates, tickers=[ticker], isST=float(source == "field"))
    assert TradingMarket.from_market(data, "cn").can_buy[1, 0]
    if source == "intervals":
        data = replace(data, st=pl.DataFrame({"ticker": ticker, "start": day, "end": day}))
    market = TradingMarket.from_market(data, "cn", BacktestConfig(exchange_rules=source == "field"))
    assert market.can_buy[1, 0] != is_blocked


@pytest.mark.parametrize(
    ("ticker", "year", "is_unlimited"),
    [("SH688001", 2020, True), ("SZ300999", 2020, False), ("SZ300999", 2021, True), ("SH603999", 2023, False),
     ("SH603999", 2024, True)],
)  # fmt: skip
def test_registration_listing_has_no_limit_for_five_days(ticker, year, is_unlimited):
    closes = np.tile(1.25 ** np.arange(7)[:, None], 2)
    closes[0, 1] = np.nan
    data = create_market(closes, dates=create_calendar(7, date(year, 2, 1)), tickers=["A688000", ticker])
    can_buy = TradingMarket.from_market(data, "cn", BacktestConfig(exchange_rules=True)).can_buy
    assert can_buy[2:, 1].tolist() == [is_unlimited] * 4 + [False]
    assert not can_buy[1:, 0].any()  # The first day of the data is not a listing.


@pytest.mark.parametrize("size_at_close", [False, True])
@pytest.mark.parametrize(
    ("ticker", "cash", "expected"), [("SH688001", 2000, 0), ("SH688001", 2200, 209), ("SH600000", 2200, 200)]
)
def test_star_orders_have_a_minimum_of_200_shares(ticker, cash, expected, size_at_close):
    data = create_market(np.full((3, 1), 10.0), factor=1, tickers=[ticker])
    result = run_topk(data, [[1]] * 3, tickers=[ticker], cash=cash, exchange_rules=True, size_at_close=size_at_close)
    assert result.trades.filter(side="buy")["shares"].sum() == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, [0.0015, 0.0015]), ({"exchange_rules": True}, [0.0015, 0.001]),
     ({"exchange_rules": True, "sell_cost": 0.002}, [0.002, 0.002])],
)  # fmt: skip
def test_stamp_duty_halves_on_28_august_2023(settings, expected):
    dates = create_calendar(4, date(2023, 8, 23))
    result = run_topk(create_market(np.full((4, 2), 10.0), dates=dates), [[1, 0], [0, 1]] * 2, dates, **settings)
    sales = result.trades.filter(side="sell")
    assert sales["date"].to_list() == [date(2023, 8, 25), date(2023, 8, 28)]
    assert (sales["fees"] / sales["value"]).to_list() == pytest.approx(expected)


def test_topk_skips_restricted_tickers_and_warns_of_unknown_ones():
    result = run_topk(create_market(np.full((3, 2), 10.0)), [[1, 0]] * 3, restricted=("sh600000", "600001"))
    assert set(result.holdings["ticker"]) == {"SH600001"}
    assert any("does not have: 600001" in warning for warning in result.summary.warnings)


def test_qlib_engine_rejects_rules_that_it_lacks():
    with pytest.raises(ValueError, match=r"pass --set strategy=topk --set impact=0\.0,"):
        BacktestConfig(strategy="optimizer", impact=1).check_qlib_support()
