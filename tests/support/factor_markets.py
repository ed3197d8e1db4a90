"""A simulated market with a known factor structure, for the tests of the risk model and the strategies."""

from dataclasses import replace

import numpy as np
import polars as pl
from support.trading_markets import create_long_frame, create_market

from alphalode_portfolio import TradingMarket
from alphalode_research.config.trading import BacktestConfig

INDUSTRIES = ("banks", "cars", "drugs", "oil")
SPECIFIC_VOLATILITY = 0.015


def create_factor_market(seed=0, day_count=130, ticker_count=60, suspension_rate=0.0, dividend_rate=0.0):
    """Return a market whose returns have a market factor, industries and one factor that no column names."""
    rng, shape = np.random.default_rng(seed), (day_count, ticker_count)
    returns = (
        rng.normal(0, 0.01, (day_count, 1))
        + rng.normal(0, 0.006, (day_count, len(INDUSTRIES)))[:, np.arange(ticker_count) % len(INDUSTRIES)]
        + rng.normal(0, 0.01, (day_count, 1)) * get_hidden_loadings(ticker_count)
        + rng.normal(0, SPECIFIC_VOLATILITY, shape)
    )
    close = 20 * np.cumprod(1 + returns, axis=0)
    market = create_market(
        np.where(rng.random(shape) < suspension_rate, np.nan, close),
        open=close / (1 + 0.8 * returns),
        volume=np.exp(rng.normal(15, 1, ticker_count) + rng.normal(0, 0.3, shape)),
        factor=np.cumprod(1 + 0.03 * (rng.random(shape) < dividend_rate), axis=0),
    )
    industry = pl.lit(pl.Series(INDUSTRIES)).gather(pl.col("ticker").str.slice(2).cast(int) % len(INDUSTRIES))
    return replace(market, bars=market.bars.with_columns(industry=industry))


def get_hidden_loadings(ticker_count):
    return np.where(np.arange(ticker_count) // len(INDUSTRIES) % 2, 1.0, -1.0)


def create_persistent_scores(seed=0, day_count=130, ticker_count=60, first_day=90):
    rng = np.random.default_rng(seed + 1000)
    scores = rng.normal(0, 2, ticker_count) + rng.normal(0, 0.5, (day_count, ticker_count)).cumsum(axis=0)
    scores[:first_day] = np.nan
    return create_long_frame(score=scores)


def create_trading_market(data, **settings):
    defaults = {"strategy": "optimizer", "top": 10, "drop": 2}
    if settings.get("strategy") != "topk":
        defaults["max_active_weight"] = 0.04
    return TradingMarket.from_market(data, "cn", BacktestConfig(**defaults | settings))
