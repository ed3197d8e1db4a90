"""Converts scores to expected daily returns, calibrated on the earlier scores and their realized returns."""

import numpy as np

from alphalode_factors.engine import MIN_MEMBERS
from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.exposures import compute_z_scores
from alphalode_portfolio.history import compute_rolling_sum
from alphalode_portfolio.trading_market import TradingMarket

CALIBRATION_DAYS = 500


def compute_alphas(market: TradingMarket, scores: Floats) -> Floats:
    """Return the expected daily return by day and ticker: the z-score of `scores` times that day's slope."""
    z_scores = compute_z_scores(scores, np.isfinite(scores))
    return np.where(np.isfinite(scores), z_scores * estimate_slopes(market, scores, z_scores)[:, None], np.nan)


def estimate_slopes(market: TradingMarket, scores: Floats, z_scores: Floats) -> Floats:
    """Return, for each day, the expected daily return of one standard deviation of score.

    It is the mean regression slope of the returns over `alpha_horizon` days on earlier `z_scores`, over the returns
    that ended in the last CALIBRATION_DAYS, shrunk towards `alpha_prior`. It is never negative.
    """
    settings, closes = market.settings, market.history.last_close
    horizon, slopes = settings.alpha_horizon, np.full(len(scores), np.nan)
    for day in np.flatnonzero(np.isfinite(scores[: -horizon - 1]).any(axis=1)):
        end = day + horizon + 1
        tickers = np.flatnonzero(np.isfinite(scores[day] + market.open[day + 1]))
        if len(tickers) >= MIN_MEMBERS and np.ptp(z_scores[day, tickers]) > 0:
            exits = np.where(np.isnan(market.open[end, tickers]), closes[end, tickers], market.open[end, tickers])
            returns = (exits / market.open[day + 1, tickers] - 1).clip(max=1.0)
            centered = z_scores[day, tickers] - z_scores[day, tickers].mean()
            slopes[end] = (centered * returns).sum() / (centered**2).sum() / horizon
    total = compute_rolling_sum(slopes, CALIBRATION_DAYS) + settings.alpha_prior * settings.alpha_prior_days
    weight = compute_rolling_sum(np.isfinite(slopes), CALIBRATION_DAYS) + settings.alpha_prior_days
    return np.maximum(total / weight, 0.0)
