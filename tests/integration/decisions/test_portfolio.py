import polars as pl
import pytest
from support.decision_fixtures import list_event_bodies, run_small_campaign
from support.product import run_cli_json

import alphalode
from alphalode import BadInput


def test_validate_trades_with_the_optimizer_and_writes_its_holdings(campaign_connection, tmp_path):
    settings = {"strategy": "optimizer", "impact": 1, "max_participation": 0.1, "max_active_weight": 0.05, "cash": 1e6}
    result = alphalode.validate("c", baseline_only=True, **settings)
    daily = result.daily.drop_nulls("value")
    active_returns = daily["gross"] - daily["cost"] - daily["tracked"]
    days_per_year = result["settings"]["backtest"]["days_per_year"]
    assert result["tracking_error"] == pytest.approx(active_returns.std() * days_per_year**0.5)
    assert 0.7 < result["tracking_error"] / result["predicted_tracking_error"] < 1.4
    assert result.trades["impact"].sum() > 0
    last_holdings = result.holdings.filter(date=daily["date"][-1])
    assert last_holdings["value"].sum() + result.balances["cash"][-1] == pytest.approx(daily["value"][-1])

    result.write_parquet(tmp_path / "frames")
    assert pl.read_parquet(tmp_path / "frames/holdings.parquet").equals(result.holdings)
    with pytest.raises(BadInput, match="Qlib has no rule like strategy, size_at_close, exchange_rules, impact"):
        alphalode.validate("c", baseline_only=True, engine="qlib", **settings)


def test_unknown_industry_column_does_not_use_up_the_holdout(campaign_connection):
    with pytest.raises(BadInput, match="industry = 'absent' is not a group column"):
        alphalode.holdout("c", baseline_only=True, industry="absent")
    assert not list_event_bodies("holdout_opened")


def test_default_campaign_trades_with_the_optimizer_unless_a_call_sets_top(campaign_connection):
    tables = '[prediction]\nmodel = "ridge"\n[backtest]\nmax_tracking_error = 0.2\n'
    run_small_campaign("optimized", slots=1, tables=tables)
    result = alphalode.validate("optimized", baseline_only=True)
    assert result["predicted_tracking_error"] > 0 and result.trades["impact"].sum() > 0
    assert set(result.balances["failure"]) == {""}
    assert (result.balances["cash"] / result.balances["value"]).median() < 0.02
    assert not any("max_participation" in warning for warning in result["warnings"])

    with pytest.raises(BadInput, match=r"topk cannot enforce max_tracking_error.*--set max_tracking_error=none"):
        alphalode.validate("optimized", baseline_only=True, top=10)
    topk = run_cli_json("validate", "optimized", "--baseline-only", "--set=top=10", "--set=max_tracking_error=none")
    assert topk["overrides"]["strategy"] == {"value": "topk", "campaign": "optimizer"}
    assert topk["turnover"] > 3 * result["turnover"]
