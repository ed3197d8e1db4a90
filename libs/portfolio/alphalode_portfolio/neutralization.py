"""Prices whose returns are neutral to chosen exposures, for the long-short return of a neutralized label."""

from dataclasses import replace

import numpy as np

from alphalode_factors.engine import Panel, Sample
from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.labels import neutralize_label
from alphalode_portfolio.history import fill_forward, shift_one_day
from alphalode_portfolio.trading_market import TradingMarket


def neutralize_prices(market: TradingMarket, sample: Sample) -> TradingMarket:
    """Replace each overnight and intraday return by its residual on the previous day's `sample.neutralise` columns.

    A portfolio traded at these prices earns its return with the exposures hedged, at no cost for the hedge. Sorting on
    a residual of the factor instead would leave exposure, because the top and bottom quintiles are not linear in it.
    """
    if not sample.neutralise:
        return market
    panel = sample.panel
    # A former constituent can still be held, so it stays in the regression for one holding period.
    universe = np.zeros_like(market.member)
    for lag in range(1, min(sample.horizon + 2, len(universe))):
        universe[lag:] |= market.member[:-lag]
    universe[: sample.first_day] = universe[sample.first_day + len(sample.dates) :] = False
    day = np.nonzero(universe)[0].astype(np.int32)
    exposures = {name: _get_previous_values(panel, name)[universe] for name in map(str, sample.neutralise)}
    fields = [values for name, values in exposures.items() if name not in panel.groups]
    groups = [values for name, values in exposures.items() if name in panel.groups]

    def compute_residual_growth(start: Floats, end: Floats) -> Floats:
        growth = np.ones(universe.shape)
        growth[universe] += np.nan_to_num(neutralize_label(end[universe] / start[universe] - 1, day, fields, groups))
        return growth

    # As in the simulator, a ticker without a trade moves from close to close.
    opens = np.where(np.isnan(market.open), market.close, market.open)
    intraday = compute_residual_growth(market.open, market.close)
    closes = np.cumprod(compute_residual_growth(shift_one_day(market.close), opens) * intraday, axis=0)
    return replace(
        market,
        open=np.where(np.isnan(market.open), np.nan, closes / intraday),
        close=np.where(np.isnan(market.close), np.nan, closes),
    )


def _get_previous_values(panel: Panel, name: str) -> Floats:
    """Return, by day and ticker, the last value of column `name` before that day."""
    values = np.full((len(panel.dates), len(panel.tickers)), np.nan)
    values[panel.day, panel.ticker] = panel.get_column(name)
    return shift_one_day(fill_forward(values))
