import json
from dataclasses import asdict, replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from support.trading_markets import (
    create_calendar,
    create_irregular_market,
    create_long_frame,
    create_market,
    create_tickers,
)

from alphalode_portfolio import TradingMarket, run_backtest, summarize_backtest
from alphalode_research.config.trading import BacktestConfig

NAN = np.nan
ZERO_COST_SETTINGS = {"buy_cost": 0, "sell_cost": 0, "min_cost": 0, "invested": 1, "cash": 1000, "top": 1, "drop": 1}


def run_strategy(data, scores, region="cn", **settings):
    return run_backtest(
        TradingMarket.from_market(data, region, BacktestConfig(**ZERO_COST_SETTINGS | settings)),
        create_long_frame(score=scores),
    )


def test_account_matches_precomputed_values():
    data = create_market(
        open=[[10, 20], [10, 20], [10.5, 21]], close=[[10, 20], [10.4, 20], [11, 22]], factor=[1, 2],
        benchmark=[100.0, 101.0, 103.02],
    )  # fmt: skip
    trading_market = TradingMarket.from_market(data, "cn", BacktestConfig(top=1, drop=1, cash=100_000))
    daily = run_backtest(trading_market, create_long_frame(score=[[2, 1], [1, 2], [0, 0]])).daily
    first_value = 100_000 - 95_000 - 47.5 + 9500 * 10.4
    cash = 4952.5 + 99_750 * (1 - 0.0015)  # 95% of it buys 94 lots at the raw price of 10.5
    second_value = cash - 98_700 * 1.0005 + 4700 * 22
    assert daily["date"].to_list() == create_calendar(3)[1:].tolist()
    assert daily["value"].to_list() == pytest.approx([first_value, second_value])
    assert daily["gross"].to_list() == pytest.approx([0.038, (950 + 4700) / first_value])
    assert daily["cost"].to_list() == pytest.approx([0.000475, (149.625 + 49.35) / first_value])
    assert daily["turnover"].to_list() == pytest.approx([0.95, (99_750 + 98_700) / first_value])
    assert daily["benchmark"].to_list() == pytest.approx([0.01, 0.02])
    assert daily["members"].to_list() == pytest.approx([0.02, (11 / 10.4 + 1.1) / 2 - 1])


def test_score_has_no_return_before_the_next_open():
    data = create_market(open=[[10, 10], [10.5, 10], [10.5, 10]], close=[[10, 10], [10.5, 10], [10.5, 10]])
    assert run_strategy(data, [[1, 0]] * 3).daily["gross"].to_list() == pytest.approx([0, 0])


def test_small_order_pays_the_minimum_cost_and_never_overdraws():
    daily = run_strategy(create_market(np.full((3, 2), 10.0)), [[1, 0]] * 3, min_cost=5, buy_cost=0.0005).daily
    assert daily["value"].to_list() == pytest.approx([995, 995])
    assert daily["turnover"][0] == pytest.approx(0.995)


@pytest.mark.parametrize(("close", "volume"), [(NAN, 1000), (10, 0), (10, NAN)])
def test_a_bar_without_trades_is_never_filled(close, volume):
    closes, volumes = np.full((5, 2), 10.0), np.full((5, 2), 1000.0)
    closes[[1, 3], 0], volumes[[1, 3], 0] = close, volume
    daily = run_strategy(create_market(closes, volume=volumes), [[1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]).daily
    assert daily["turnover"].to_list() == pytest.approx([0, 1, 0, 2])


@pytest.mark.parametrize(
    ("ticker", "day", "gap", "blocked"),
    [
        ("SH600000", date(2021, 3, 1), 0.0996, True),
        ("SH600000", date(2021, 3, 1), 0.09, False),
        ("SZ300750", date(2020, 8, 21), 0.1, True),
        ("SZ300750", date(2020, 8, 24), 0.1, False),
        ("300750.SZ", date(2020, 8, 24), 0.2, True),
        ("SH688111", date(2020, 1, 6), 0.15, False),
        ("sh.688111", date(2020, 1, 6), 0.2, True),
        ("BJ830799", date(2021, 12, 1), 0.2, False),
        ("BJ830799", date(2021, 12, 1), 0.3, True),
    ],
)
def test_price_limits_depend_on_board_and_date_and_block_one_side(ticker, day, gap, blocked):
    dates = np.array([np.busday_offset(day, -1), day], "datetime64[D]")
    for sign in (1, -1):
        data = create_market([[10], [10]], open=[[10], [10 * (1 + sign * gap)]], dates=dates, tickers=[ticker])
        china, us = TradingMarket.from_market(data, "cn"), TradingMarket.from_market(data, "us")
        assert china.can_buy[1, 0] == (not blocked or sign < 0)
        assert china.can_sell[1, 0] == (not blocked or sign > 0)
        assert us.can_buy.all() and us.can_sell.all()


def test_price_limits_use_only_the_open_and_can_be_disabled():
    opens_at_limit = create_market(open=[[10, 10], [11, 10], [10, 10]], close=np.full((3, 2), 10.0))
    closes_at_limit = create_market(open=[[10, 10], [10, 10], [11, 10]], close=[[10, 10], [11, 10], [11, 10]])
    assert run_strategy(opens_at_limit, [[1, 0]] * 3).daily["holdings"][0] == 0
    assert run_strategy(opens_at_limit, [[1, 0]] * 3, price_limits=False).daily["holdings"][0] == 1
    assert run_strategy(closes_at_limit, [[1, 0]] * 3).daily["gross"][0] == pytest.approx(0.1)


def test_a_limit_after_a_suspension_is_measured_from_the_last_close():
    trading_market = TradingMarket.from_market(create_market([[10, 1], [NAN, 1], [11, 1]]), "cn")
    assert trading_market.can_buy[:, 0].tolist() == [True, False, False]


def test_last_calendar_day_is_traded():
    daily = run_strategy(create_market(np.full((3, 2), 10.0)), [[1, 0], [0, 1], [1, 0]]).daily
    assert (daily["date"][-1], daily["turnover"][-1]) == (create_calendar(3)[-1].item(), pytest.approx(2))


def test_blocked_sale_still_buys_the_replacement_and_is_reported():
    closes = np.full((4, 3), 10.0)
    closes[2, 0] = NAN
    result = run_strategy(create_market(closes), [[2, 1, 0], [0, 2, 1], [0, 2, 1], [0, 2, 1]], invested=0.9)
    assert result.daily["holdings"].to_list() == [1, 2, 1]
    assert any("blocked sale" in warning for warning in result.summary.warnings)


def test_suspended_holding_halts_trading_without_keep_suspended():
    closes = np.full((7, 4), 10.0)
    closes[2:, 0] = NAN
    scores = [[3, 2, 1, 0], [3, 2, 1, 0], *[[NAN, 0, 2, 1], [NAN, 2, 0, 1]] * 2, [NAN, 0, 2, 1]]
    halted, continued = (
        run_strategy(create_market(closes), scores, top=2, invested=0.9, keep_suspended=keep_suspended)
        for keep_suspended in (False, True)
    )
    assert halted.daily["turnover"].to_list()[3:] == [0, 0, 0]
    assert any("On 3 of 6 days nothing traded" in warning for warning in halted.summary.warnings)
    assert continued.daily["turnover"][2:].min() > 0.8
    assert set(continued.daily["holdings"]) == {2}


def test_universe_no_larger_than_top_causes_a_warning():
    scores = np.random.default_rng(0).random((10, 5))
    for top, expects_warning in [(50, True), (5, True), (4, False)]:
        warnings = run_strategy(create_market(np.full((10, 5), 10.0)), scores, top=top).summary.warnings
        assert any("could not choose" in warning for warning in warnings) == expects_warning


@pytest.mark.parametrize("loss", [0, 0.3, 1])
def test_delisted_holding_is_liquidated_at_its_last_close_less_the_loss(loss):
    closes = np.full((7, 2), 10.0)
    closes[3:, 0] = NAN
    result = run_strategy(create_market(closes), [[1, 0]] * 7, delisted_after=2, delisting_loss=loss)
    assert result.daily["gross"].to_list() == pytest.approx([0, 0, 0, -loss, 0, 0])
    assert result.daily["members"].to_list() == pytest.approx([0, 0, 0, -loss / 2, 0, 0])
    assert result.daily["holdings"].to_list()[:4] == [1, 1, 1, 0]
    assert any("never traded again" in warning for warning in result.summary.warnings)
    json.dumps(asdict(result.summary), allow_nan=False)


def test_long_suspension_does_not_avoid_the_loss_at_resumption():
    closes = np.full((8, 2), 10.0)
    closes[2:7, 0], closes[7, 0] = NAN, 5
    assert run_strategy(create_market(closes), [[1, 0]] * 8, delisted_after=2).daily["value"][-1] == pytest.approx(500)


def test_only_members_are_bought_or_averaged():
    days = create_calendar(4).tolist()
    members = pl.DataFrame(
        {"ticker": [*create_tickers(3), "ABSENT"], "start": [days[2], *days[:1] * 3], "end": days[3]}
    )
    closes = [[10, 10, 10], [10.5, 10, 10], [11, 10, 10], [11.66, 10, 10]]
    daily = run_strategy(create_market(closes, members=members), [[2, 1, 0]] * 4).daily
    assert daily["turnover"].to_list() == pytest.approx([1, 0, 2])
    assert daily["members"].to_list() == pytest.approx([0, 0, 0.02])


def test_ties_and_days_without_scores_cause_no_trade():
    result = run_strategy(
        create_market(np.full((5, 3), 10.0)), [[0, 0, 1], [1, 1, 1], [NAN] * 3, [np.inf, 0, 1], [0, 0, 1]]
    )
    assert result.daily["turnover"].to_list() == pytest.approx([1, 0, 0, 0])
    assert sum("were equal" in warning or "no scores" in warning for warning in result.summary.warnings) == 2


def test_later_days_and_the_order_of_rows_change_nothing():
    data, settings = create_irregular_market(1), BacktestConfig(top=10, drop=2)
    scores, last = create_long_frame(score=np.random.default_rng(1).random((60, 30))), create_calendar(60)[40].item()
    full_result = run_backtest(TradingMarket.from_market(data, "cn", settings), scores, last=last)
    truncated_market = TradingMarket.from_market(
        replace(data, bars=data.bars.filter(pl.col("date") <= last)), "cn", settings
    )
    assert full_result.daily.equals(run_backtest(truncated_market, scores.reverse()).daily)
    assert (full_result.daily["gross"] - full_result.daily["cost"] + 1).product() == pytest.approx(
        full_result.daily["value"][-1] / 1e8
    )


@pytest.mark.parametrize("benchmark", [None, [100.0, 101.0]])
def test_without_a_benchmark_for_every_day_the_excess_is_over_the_members(benchmark):
    result = run_strategy(
        create_market([[10, 10], [10.1, 10], [10.3, 10], [10.4, 10]], benchmark=benchmark), [[1, 0]] * 4
    )
    summary = result.summary
    assert result.daily["benchmark"].null_count() == 3
    assert (summary.against, summary.aer, summary.ir) == ("members", summary.aer_members, summary.ir_members)
    assert any("No benchmark" in warning for warning in summary.warnings)


def test_regions_have_their_own_defaults_and_settings_override_them():
    data = create_market([[10.0]])
    assert tuple(asdict(TradingMarket.from_market(data, "cn").rules).values()) == (0.0015, 5, 100, True, 238)
    assert tuple(asdict(TradingMarket.from_market(data, "us", BacktestConfig(min_cost=0)).rules).values()) == (
        0.0005,
        0,
        1,
        False,
        252,
    )
    with pytest.raises(ValueError, match="'eu'"):
        TradingMarket.from_market(data, "eu")


def create_daily_frame(gross, cost=0.0, benchmark=0.0, members=0.0):
    return pl.DataFrame({"gross": gross, "cost": cost, "benchmark": benchmark, "members": members, "turnover": 0.2})


def test_summary_compounds_daily_returns():
    summary = summarize_backtest(
        create_daily_frame([-0.09, 0.06, 0.03], cost=0.01, benchmark=0.02, members=0.01), days_per_year=6
    )
    excess = np.array([0.88, 1.03, 1.0])
    assert summary.ar_gross == pytest.approx((0.91 * 1.06 * 1.03) ** 2 - 1)
    assert summary.ar_net == pytest.approx((0.9 * 1.05 * 1.02) ** 2 - 1)
    assert summary.aer == pytest.approx(excess.prod() ** 2 - 1)
    assert summary.aer_members == pytest.approx((0.89 * 1.04 * 1.01) ** 2 - 1)
    assert summary.ir == pytest.approx((excess.prod() ** (1 / 3) - 1) / np.log(excess).std(ddof=1) * 6**0.5)
    assert (summary.drawdown, summary.excess_drawdown) == pytest.approx((-0.1, -0.12))


def test_confidence_intervals_have_their_nominal_coverage():
    rng = np.random.default_rng(0)
    intervals = [
        summarize_backtest(create_daily_frame(np.expm1(rng.normal(0.0003, 0.005, 238))), 238).intervals
        for _ in range(100)
    ]
    for name, true_value in {"aer": np.expm1(0.0003 * 238), "ir": 0.06 * 238**0.5}.items():
        assert 88 <= sum(bounds[name][0] < true_value < bounds[name][1] for bounds in intervals) <= 99


@pytest.mark.parametrize(
    ("corrupt_scores", "message"),
    [
        (lambda scores: scores.drop("score"), "missing: score"),
        (lambda scores: scores.with_columns(pl.col("date").cast(pl.String)), "dates and numbers"),
        (lambda scores: pl.concat([scores, scores.tail(1)]), "SH600001 has more than one score on 2019-01-03"),
        (lambda scores: scores.with_columns(pl.col("ticker").str.to_lowercase()), "check the tickers"),
        (lambda scores: scores.tail(1), "fewer than two trading days"),
    ],
)
def test_invalid_scores_are_rejected_with_the_cause(corrupt_scores, message):
    with pytest.raises(ValueError, match=message):
        run_backtest(
            TradingMarket.from_market(create_market(np.ones((3, 2))), "cn"),
            corrupt_scores(create_long_frame(score=np.ones((3, 2)))),
        )


@pytest.mark.parametrize("settings", [{"topk": 5}, {"drop": 0}, {"top": 3}, {"cash": np.inf}, {"buy_cost": 5}])
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(ValidationError):
        BacktestConfig(**settings)
