"""The weights of a backtest's holdings, and their predicted tracking error."""

import numpy as np
import polars as pl

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.trading_market import TradingMarket


def sum_by_day_and_ticker(market: TradingMarket, frame: pl.DataFrame, values: pl.Series) -> Floats:
    """Return the sums of `values`, one for each row of `frame` (date, ticker), by day and ticker."""
    sums, rows = np.zeros(market.open.shape), np.searchsorted(market.dates, frame["date"].to_numpy())
    np.add.at(sums, (rows, market.get_ticker_indices(frame["ticker"])), values.to_numpy())
    return sums


def predict_tracking_error(market: TradingMarket, days: range, holdings: pl.DataFrame, tracked: Floats) -> Floats:
    """Return the annualized tracking error of `holdings` against the `tracked` weights at each close of `days`."""
    weights, predicted = sum_by_day_and_ticker(market, holdings, holdings["weight"]), []
    for day in days:
        tickers = np.flatnonzero((weights[day] != 0) | (tracked[day] > 0))
        active = weights[day, tickers] - tracked[day, tickers]
        predicted.append(market.risk_model.get_forecast(day, tickers).compute_volatility(active))
    return np.asarray(np.array(predicted) * market.rules.days_per_year**0.5)
