from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.factor_markets import (
    INDUSTRIES,
    SPECIFIC_VOLATILITY,
    create_factor_market,
    create_trading_market,
    get_hidden_loadings,
)

TICKERS = np.arange(200)
DATA = create_factor_market(day_count=300, ticker_count=200)


@pytest.mark.parametrize("has_industries", [True, False])
def test_forecasts_match_the_true_volatilities(has_industries):
    data = DATA if has_industries else replace(DATA, bars=DATA.bars.drop("industry"))
    forecast = create_trading_market(data).risk_model.get_forecast(299, TICKERS)
    hidden, industries = get_hidden_loadings(200), np.eye(4)[TICKERS % 4]
    true_covariance = 0.01**2 * (1 + np.outer(hidden, hidden)) + 0.006**2 * industries @ industries.T
    true_covariance += SPECIFIC_VOLATILITY**2 * np.eye(200)
    for weights in (np.ones(200), hidden, industries[:, 0] - 0.25, np.random.default_rng(0).normal(size=200)):
        assert forecast.compute_volatility(weights) == pytest.approx((weights @ true_covariance @ weights) ** 0.5, 0.2)


def test_forecast_does_not_depend_on_earlier_requests():
    first, second = (create_trading_market(DATA).risk_model for _ in range(2))
    for day in range(270, 290):
        first.get_forecast(day, TICKERS)
    for name in ("exposures", "covariance", "specific_variance"):
        assert np.array_equal(*(getattr(model.get_forecast(289, TICKERS), name) for model in (first, second)))


def test_exposures_are_named_and_their_returns_explain_the_universe():
    market = create_trading_market(DATA)
    exposures, factor_returns = market.risk_model.exposures, market.risk_model.get_factor_returns(range(250, 251))
    assert exposures.names[-4:] == tuple(f"industry:{name}" for name in INDUSTRIES)
    assert factor_returns.columns == ["date", *exposures.names]
    matrix = exposures.get_matrix(249, TICKERS)
    specific_returns = market.close[250] / market.close[249] - 1 - matrix @ factor_returns.row(0)[1:]
    assert specific_returns.mean() == pytest.approx(0, abs=1e-12)
    reversal = matrix[:, exposures.names.index("reversal")]
    assert np.corrcoef(reversal, np.log(market.close[249] / market.close[229]))[0, 1] < -0.99


def test_size_is_market_capitalization_where_the_data_has_it():
    data = replace(DATA, bars=DATA.bars.with_columns(market_cap=(pl.col("ticker").rank("dense") / 50).exp()))
    exposures = create_trading_market(data).risk_model.exposures
    size = exposures.get_matrix(100, TICKERS)[:, exposures.names.index("size")]
    assert size == pytest.approx((TICKERS - TICKERS.mean()) / TICKERS.std(), abs=1e-6)


def test_unknown_industry_column_is_rejected():
    with pytest.raises(ValueError, match=r"industry = 'l1' is not a group column .* has industry"):
        create_trading_market(DATA, industry="l1")
