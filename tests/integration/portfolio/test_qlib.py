import tempfile
from dataclasses import replace

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support.qlib_process import call_in_qlib, skip_without_qlib
from support.trading_markets import create_irregular_market, create_long_frame

from alphalode_portfolio import QlibError, TradingMarket, run_backtest
from alphalode_portfolio.history import shift_one_day
from alphalode_portfolio.qlib_adapter.runner import simulate_in_qlib
from alphalode_portfolio.simulator import simulate_strategy
from alphalode_portfolio.strategies import create_strategy
from alphalode_research.config.trading import BacktestConfig


def create_scores(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((60, 30)) < 0.1, np.nan, rng.random((60, 30)))
    values[20] = np.nan
    return create_long_frame(score=values)


def test_daily_results_equal_qlibs_under_the_same_rules():
    skip_without_qlib()
    # With these settings, cash runs out and small orders pay the minimum cost of 5.
    settings = BacktestConfig(top=8, drop=2, cash=30_000, invested=1, lot=0)
    trading_market = TradingMarket.from_market(create_irregular_market(0), "cn", settings)
    signal = trading_market.to_signal(create_scores(0), "score")
    days = trading_market.get_trading_days(signal, None)
    actual = simulate_strategy(create_strategy(trading_market, signal), days).balances.drop("cash", "failure")
    assert actual["holdings"].min() < settings.top < actual["holdings"].max()  # buys and sales were blocked
    assert_frame_equal(
        actual, simulate_in_qlib(trading_market, signal, days, use_native_limits=True), rel_tol=1e-9, abs_tol=1e-6
    )


def test_qlib_engine_applies_the_papers_limits_and_leaves_no_output_or_files(tmp_path, monkeypatch, capfd):
    skip_without_qlib()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # With this little cash, lot sizes matter.
    trading_market = TradingMarket.from_market(
        create_irregular_market(1), "cn", BacktestConfig(top=10, drop=3, cash=100_000)
    )
    capfd.readouterr()
    qlib_result = run_backtest(trading_market, create_scores(1), engine="qlib")
    assert tuple(capfd.readouterr()) == ("", "")
    assert not list(tmp_path.iterdir())
    is_tradable = np.isfinite(trading_market.open) & ~(
        abs(trading_market.close / shift_one_day(trading_market.close) - 1) >= 0.095
    )
    native_result = run_backtest(replace(trading_market, can_buy=is_tradable, can_sell=is_tradable), create_scores(1))
    assert_frame_equal(qlib_result.daily, native_result.daily, rel_tol=1e-9, abs_tol=1e-12)
    assert not qlib_result.daily["holdings"].equals(run_backtest(trading_market, create_scores(1)).daily["holdings"])
    assert "not known at the open" in qlib_result.summary.warnings[-1]


def compute_qlib_risk(returns):
    import pandas as pd
    from qlib.contrib.evaluate import risk_analysis

    risk = risk_analysis(pd.Series(returns), freq="day", mode="product")["risk"]
    return [risk.annualized_return, risk.information_ratio]


def test_annual_figures_equal_qlibs():
    skip_without_qlib()
    result = run_backtest(
        TradingMarket.from_market(create_irregular_market(2), "cn", BacktestConfig(top=10)), create_scores(2)
    )
    excess_returns = result.daily["gross"] - result.daily["cost"] - result.daily["members"]
    expected = call_in_qlib(compute_qlib_risk, excess_returns.to_list())
    assert [result.summary.aer, result.summary.ir] == pytest.approx(expected)


def test_without_qlib_the_message_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHALODE_QLIB_DIRECTORY", str(tmp_path))
    with pytest.raises(QlibError, match="alphalode install-qlib"):
        run_backtest(TradingMarket.from_market(create_irregular_market(0), "cn"), create_scores(0), engine="qlib")
