from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.factor_markets import create_factor_market, create_persistent_scores, create_trading_market
from support.trading_markets import create_long_frame, create_market

from alphalode_portfolio import run_backtest
from alphalode_portfolio.attribution import COMPONENTS, attribute_returns, summarize_attribution
from alphalode_portfolio.capacity import compute_capacity_curve


@pytest.mark.parametrize(
    "settings",
    [
        {"strategy": "topk", "max_active_weight": 0.02},
        {"strategy": "optimizer", "impact": 1, "max_participation": 0.01},
        {"strategy": "optimizer", "market_neutral": True},
    ],
)
def test_components_sum_to_the_net_return(settings):
    data = create_factor_market(suspension_rate=0.03, dividend_rate=0.02)
    is_delisted = pl.col("ticker").str.contains("[357]$") & (pl.col("date") > data.bars["date"].unique().sort()[105])
    data = replace(data, bars=data.bars.filter(~is_delisted))
    market = create_trading_market(data, delisted_after=5, delisting_loss=0.3, **settings)
    result = run_backtest(market, create_persistent_scores())
    returns, daily = attribute_returns(market, result).returns, result.daily
    assert result.balances["delisted"].sum() > 0
    assert all(returns[name].abs().max() > 1e-6 for name in COMPONENTS)
    np.testing.assert_allclose(
        returns.drop("date").sum_horizontal(), daily["gross"] - daily["cost"], rtol=0, atol=1e-11
    )
    np.testing.assert_allclose(returns["tracked"], daily["tracked" if "tracked" in daily else "members"], atol=1e-14)
    summary = summarize_attribution(returns, market.rules.days_per_year)
    assert summary["annual"].sum() == pytest.approx(result.summary.aer_tracked, abs=1e-9)
    assert summary["variance_share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("strategy", ["topk", "optimizer"])
@pytest.mark.parametrize("component", ["volatility", "size", "industry"])
def test_a_planted_tilt_is_attributed_to_its_factor(strategy, component):
    rng, shape = np.random.default_rng(0), (160, 120)
    loadings = {name: rng.permutation(np.linspace(-1, 1, shape[1])) for name in ("volatility", "size")}
    loadings["industry"] = np.where(np.arange(shape[1]) % 2, -1.0, 1.0)
    returns = rng.normal(0, 0.01, (shape[0], 1)) + rng.normal(0, 0.012, shape) * np.exp(0.7 * loadings["volatility"])
    returns[-25:] -= 0.004 * loadings[component]
    close = 20 * np.cumprod(1 + returns, axis=0)
    data = create_market(close, open=close / (1 + returns), volume=1e8 * np.exp(2 * loadings["size"]) / close)
    industry = (pl.col("ticker").str.slice(2).cast(int) % 2).cast(str)
    market = create_trading_market(
        replace(data, bars=data.bars.with_columns(industry=industry)),
        strategy=strategy,
        max_active_weight=0.02,
        top=40,
        alpha_prior=0.002,
    )
    scores = np.tile(-loadings[component], (shape[0], 1))
    scores[:-26] = np.nan
    result = run_backtest(market, create_long_frame(score=scores))
    attribution = attribute_returns(market, result)
    contributions = dict(summarize_attribution(attribution.returns, 252).select("component", "cumulative").rows())
    assert max(contributions, key=contributions.get) == component
    assert 0.5 < contributions[component] / sum(contributions.values()) < 1.35
    assert attribution.exposures["industry:0" if component == "industry" else component].mean() < -0.3


@pytest.mark.parametrize("strategy", ["topk", "optimizer"])
def test_capacity_equals_separate_backtests_with_impact(strategy):
    data, scores = create_factor_market(), create_persistent_scores()
    market = create_trading_market(
        data, strategy=strategy, max_active_weight=0.02, impact=0, max_participation=0, cash=1e8
    )
    points = compute_capacity_curve(market, scores, run_backtest(market, scores))
    assert [point.cash for point in points] == [1e7, 1e8, 1e9, 1e10]
    separate = create_trading_market(
        data, strategy=strategy, max_active_weight=0.02, impact=1, max_participation=0.1, cash=1e9
    )
    assert points[2].summary == run_backtest(separate, scores).summary
    small_cost, large_cost = (point.summary.ar_gross - point.summary.ar_net for point in points[:2])
    assert large_cost > 1.2 * small_cost
    assert points[-1].gross_exposure < points[0].gross_exposure - 0.1
