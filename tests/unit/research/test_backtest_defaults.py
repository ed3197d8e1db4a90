import re

import pytest

from alphalode_research.config.campaign import CampaignConfig, resolve_campaign
from alphalode_research.config.trading import BacktestConfig, merge_backtest_tables

REAL_COSTS = {"impact": 1, "max_participation": 0.1, "exchange_rules": True, "size_at_close": True}


def resolve_table(previous=None, **keys):
    return resolve_campaign({"name": "c", "data": "d", **keys}, previous)


@pytest.mark.parametrize(
    ("preset", "expected"),
    [("default", REAL_COSTS | {"strategy": "optimizer"}), ("mechanism", REAL_COSTS), ("xalpha", {})],
)
def test_preset_sets_strategy_and_costs(preset, expected):
    assert resolve_table(preset=preset).backtest == BacktestConfig(**expected)


@pytest.mark.parametrize("keys", [{"top": 50}, {"drop": 5}, {"invested": 0.9}, {"keep_suspended": True}])
def test_topk_key_selects_topk_unless_strategy_is_set(keys):
    assert resolve_table(backtest=keys).backtest == BacktestConfig(strategy="topk", **REAL_COSTS, **keys)
    assert resolve_table(resolve_table(), backtest=keys).backtest.strategy == "topk"
    assert resolve_table(backtest=keys | {"strategy": "optimizer"}).backtest.strategy == "optimizer"


def test_stored_campaign_and_its_continuation_keep_their_backtest():
    table = resolve_table().model_dump(mode="json", by_alias=True) | {"backtest": {"top": 50, "drop": 5}}
    stored = CampaignConfig.model_validate(table)
    assert stored.backtest == resolve_table(stored).backtest == BacktestConfig()
    assert resolve_table(resolve_table()).backtest.strategy == "optimizer"


def test_continuation_under_another_preset_keeps_only_the_overridden_keys():
    previous = resolve_table(backtest={"buy_cost": 0.002})
    assert resolve_table(previous, preset="xalpha").backtest == BacktestConfig(buy_cost=0.002)
    previous = resolve_table(preset="xalpha", backtest={"top": 30, "cash": 1e6})
    assert resolve_table(previous, preset="default").backtest == BacktestConfig(top=30, cash=1e6, **REAL_COSTS)


@pytest.mark.parametrize(
    "key",
    [
        "max_weight",
        "max_active_weight",
        "max_tracking_error",
        "max_industry_exposure",
        "max_style_exposure",
        "max_portfolio_turnover",
    ],
)
def test_topk_rejects_a_limit_of_the_optimizer(key):
    assert getattr(resolve_table(backtest={key: 0.05}).backtest, key) == 0.05
    with pytest.raises(ValueError, match=f"topk cannot enforce {key}: set strategy = optimizer"):
        resolve_table(backtest={key: 0.05, "top": 30})


@pytest.mark.parametrize("keys", [{}, {"market_neutral": True, "max_weight": 0.05}])
def test_qlib_error_lists_the_options_that_restore_its_protocol(keys):
    settings = resolve_table(backtest=keys).backtest
    with pytest.raises(ValueError, match="Qlib has no rule") as error:
        settings.check_qlib_support()
    options = dict(re.findall(r"--set (\w+)=([\w.]+)", str(error.value)))
    assert BacktestConfig.model_validate(merge_backtest_tables(settings.model_dump(), options)) == BacktestConfig()
