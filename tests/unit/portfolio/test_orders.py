from dataclasses import replace
from typing import get_args

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.factor_markets import create_factor_market, create_persistent_scores, create_trading_market
from support.trading_markets import create_calendar
from threadpoolctl import threadpool_limits

from alphalode_portfolio import Account, TradingMarket, create_strategy, generate_orders, run_backtest
from alphalode_research.config.trading import BacktestConfig

STRATEGIES = get_args(BacktestConfig.model_fields["strategy"].annotation)
LIMITS = {"max_industry_exposure": 0.05}
MODES = [
    *({"strategy": name} | (LIMITS if name == "optimizer" else {}) for name in STRATEGIES),
    {"market_neutral": True, "alpha_prior": 0.002, **LIMITS},
]
SETTINGS = {"impact": 1, "max_participation": 0.01, "size_at_close": True}
DATES = create_calendar(130).tolist()


def truncate_data(data, day):
    return replace(data, bars=data.bars.filter(pl.col("date") <= DATES[day]))


@pytest.mark.parametrize("mode", MODES)
def test_orders_from_truncated_data_and_own_fills_reproduce_the_backtest(mode):
    data, scores = create_factor_market(suspension_rate=0.02), create_persistent_scores(first_day=110)
    result = run_backtest(create_trading_market(data, **SETTINGS | mode), scores)
    account = Account(np.zeros(60), 1e8)
    for day in range(110, 129):
        market = create_trading_market(truncate_data(data, day), **SETTINGS | mode)
        orders = generate_orders(create_strategy(market, market.to_signal(scores, "score")), day, account)
        fills = result.trades.filter(date=DATES[day + 1])
        assert_frame_equal(
            orders.to_frame(market).select("ticker", "side", "shares").sort("ticker"),
            fills.select("ticker", "side", shares="ordered_shares").sort("ticker"),
            check_exact=True,
        )
        signs, shares = np.where(fills["side"] == "buy", 1, -1), account.shares.copy()
        shares[market.get_ticker_indices(fills["ticker"])] += signs * fills["shares"].to_numpy()
        borrow_fee = 0.03 / 238 * -result.holdings.filter(pl.col("shares") < 0, date=DATES[day + 1])["value"].sum()
        payments = signs * fills["value"] + fills["fees"] + fills["impact"]
        account = Account(shares, account.cash - payments.sum() - borrow_fee)
    holdings = result.holdings.filter(date=DATES[-1])
    assert account.shares[account.shares != 0].tolist() == holdings["shares"].to_list()
    assert account.cash + holdings["value"].sum() == pytest.approx(result.daily["value"][-1], rel=1e-12)
    assert {"filled", "participation"} <= set(result.trades["status"])
    assert (result.trades["shares"] % 100 == 0).all()


@pytest.mark.parametrize("mode", MODES)
def test_later_bars_tickers_and_industries_change_no_earlier_trade(mode):
    data, scores = create_factor_market(suspension_rate=0.02, dividend_rate=0.01), create_persistent_scores()
    later_bars = create_factor_market(seed=1).bars.filter(pl.col("date") > DATES[115])
    listing = later_bars.filter(ticker="SH600001").with_columns(ticker=pl.lit("SH500000"), industry=pl.lit("air"))
    changed = replace(data, bars=pl.concat([truncate_data(data, 115).bars, later_bars, listing]).sort("ticker", "date"))
    first, second = (
        run_backtest(create_trading_market(bars, **SETTINGS | mode), scores).trades for bars in (data, changed)
    )
    assert first.filter(pl.col("date") <= DATES[115]).equals(second.filter(pl.col("date") <= DATES[115]))
    assert not first.equals(second)


def test_results_do_not_depend_on_the_thread_count():
    sizes, results = {"day_count": 100, "ticker_count": 400}, []
    for thread_count in (1, 4):
        with threadpool_limits(thread_count):
            market = create_trading_market(create_factor_market(**sizes), impact=1, lot=0)
            results.append(run_backtest(market, create_persistent_scores(**sizes)))
    assert results[0].daily.equals(results[1].daily)
    assert results[0].trades.equals(results[1].trades)


@pytest.mark.parametrize("mode", MODES)
def test_holdings_and_cash_sum_to_the_account_across_dividends(mode):
    data = create_factor_market(suspension_rate=0.02, dividend_rate=0.02)
    result = run_backtest(create_trading_market(data, **SETTINGS | mode), create_persistent_scores())
    totals = result.holdings.group_by("date", maintain_order=True).agg(pl.col("value").sum())
    assert (totals["value"] + result.balances["cash"]).to_list() == pytest.approx(result.daily["value"].to_list())
    assert result.balances["cash"].min() >= 0
    assert result.holdings["shares"].abs().min() > 1e-3
    assert "market_neutral" in mode or result.holdings["shares"].min() > 0


def test_sale_after_a_reverse_split_does_not_open_a_short_position():
    data, scores = create_factor_market(), create_persistent_scores()
    bars = data.bars.with_columns(factor=pl.when(pl.col("date") < DATES[110]).then(1.0).otherwise(0.001))
    result = run_backtest(create_trading_market(replace(data, bars=bars), alpha_prior=0.002), scores)
    assert result.trades.filter(date=DATES[110], side="sell").height
    assert result.holdings["shares"].min() > 0


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_year_of_own_fills_reproduces_the_holdings_across_splits_and_price_limits(strategy):
    sizes = {"day_count": 345, "ticker_count": 30}
    data, dates = create_factor_market(suspension_rate=0.02, **sizes), create_calendar(345).tolist()
    is_limit_up = pl.int_range(pl.len()) % 37 == 0
    bars = data.bars.with_columns(
        factor=pl.when(pl.col("date") < dates[200]).then(1.0).otherwise(2.0),
        open=pl.when(is_limit_up).then(pl.col("close").shift().over("ticker") * 1.1).otherwise("open").fill_null(20),
    )
    settings = BacktestConfig(
        strategy=strategy, top=10, drop=2, impact=1, max_participation=0.01, size_at_close=True, alpha_prior=0.002
    )
    market = TradingMarket.from_market(replace(data, bars=bars), "cn", settings)
    scores = create_persistent_scores(**sizes)
    result, live_strategy = run_backtest(market, scores), create_strategy(market, market.to_signal(scores, "score"))
    account = Account(np.zeros(30), 1e8)
    for day in range(90, 344):
        orders = generate_orders(live_strategy, day, account).to_frame(market)
        fills = result.trades.filter(date=dates[day + 1])
        split_ratios = market.get_adjustment(day + 1) / market.get_adjustment(day)
        if (split_ratios == 1).all():  # After a split, an exit also sells the new shares.
            assert orders.sort("ticker")["ticker", "side", "shares"].rows() == (
                fills.sort("ticker")["ticker", "side", "ordered_shares"].rows()
            )
        signs, shares = np.where(fills["side"] == "buy", 1, -1), account.shares * split_ratios
        shares[market.get_ticker_indices(fills["ticker"])] += signs * fills["shares"].to_numpy()
        account = Account(shares, account.cash - (signs * fills["value"] + fills["fees"] + fills["impact"]).sum())
        assert shares.tolist() == result.get_account(market, day + 1).shares.tolist()
    assert {"filled", "participation", "price_limit", "suspended"} <= set(result.trades["status"])


@pytest.mark.parametrize("mode", MODES)
def test_reverse_split_does_not_change_the_value_of_an_order(mode):
    data, scores = create_factor_market(day_count=93), create_persistent_scores(day_count=93)
    split_bars = data.bars.with_columns(factor=pl.when(pl.col("date") < DATES[91]).then(1.0).otherwise(0.1))
    actual, expected = (
        run_backtest(create_trading_market(replace(data, bars=bars), size_at_close=True, **mode), scores)
        .trades.filter(date=DATES[91], status="filled")
        .select("ticker", "side", "value")
        for bars in (split_bars, data.bars)
    )
    assert expected.height >= 9
    assert_frame_equal(actual, expected)
