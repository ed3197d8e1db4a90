"""The small-sample t has a standard normal distribution under the null."""

import numpy as np
import pytest
from scipy import stats
from support.engine_markets import create_full_sample, create_panel, create_random_market

from alphalode_factors.engine import Panel, Pool, compute_newey_west_t, prepare_factors, score_against_pool
from alphalode_factors.engine.significance import (
    compute_robust_t,
    estimate_over_tickers,
    estimate_over_time,
    normalize_t,
)


@pytest.mark.parametrize("degrees_of_freedom", [4, 13, 150])
@pytest.mark.parametrize("t", [-30, -2, 0.5, 5, 12])
def test_normalized_t_has_students_tail_probability(t, degrees_of_freedom):
    expected = np.sign(t) * stats.norm.isf(stats.t.sf(abs(t), degrees_of_freedom))
    assert normalize_t(t, degrees_of_freedom) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("horizon", "overlap"), [(1, 1), (10, 10), (10, 1), (20, 20)])
def test_t_over_time_is_standard_normal_on_twenty_horizons(horizon, overlap):
    """The IC of a constant factor is a moving sum over `horizon` days; that of a fast factor has no `overlap`."""
    shocks = np.random.default_rng(0).standard_normal((3000, 20 * horizon + overlap - 1))
    series = np.lib.stride_tricks.sliding_window_view(shocks, overlap, axis=1).sum(axis=-1)
    t_values = np.array([estimate_over_time(daily_ic, horizon).normalized_t for daily_ic in series])
    assert t_values.std() == pytest.approx(1, abs=0.04)
    assert (np.abs(t_values) > 3).mean() < 0.006  # nominally 0.0027
    assert np.mean([abs(compute_newey_west_t(daily_ic, 3 * horizon)) > 3 for daily_ic in series]) > 0.015


@pytest.mark.parametrize("daily_ic", [[], [np.nan] * 100, [0.1] * 100, [0.1, 0.2, 0.3]])
def test_t_is_zero_without_a_variance_estimate(daily_ic):
    assert estimate_over_time(np.array(daily_ic), 10).normalized_t == 0


def test_random_constants_are_not_significant_when_tickers_differ_in_mean_return():
    rng = np.random.default_rng(0)
    log_prices = np.cumsum(rng.normal(rng.normal(0, 0.002, (100, 1)), 0.02, (100, 500)), axis=1)
    sample = create_full_sample(create_panel({"open": prices, "close": prices} for prices in np.exp(log_prices)))
    factors = prepare_factors(sample, [rng.standard_normal(100)[sample.panel.ticker] for _ in range(200)])
    pool = Pool.create_empty(sample)
    robust_t = np.array([compute_robust_t(factor.profile.rank_ic, factor, pool) for factor in factors])
    assert np.std([compute_newey_west_t(factor.profile.rank_ic, 30) for factor in factors]) > 2
    assert 0.85 < robust_t.std() < 1.1
    assert np.abs(robust_t).max() < 3.21


def test_ticker_sums_add_up_to_the_partial_ic_and_a_real_effect_stays_significant():
    sample, rng = create_full_sample(Panel.from_market(create_random_market(60, 500))), np.random.default_rng(0)
    reference, signal = rng.normal(0, 1, (2, len(sample.panel)))
    signal[sample.bar] += np.nan_to_num(sample.label)
    pool, [factor] = Pool.create_empty(sample).add_factors([reference]), prepare_factors(sample, [reference - signal])
    [measures] = score_against_pool(sample, [factor], pool)
    daily_ic = np.where(np.arange(len(sample.dates)) % 5, measures.partial_ic, np.nan)
    assert estimate_over_tickers(daily_ic, factor, pool).mean == pytest.approx(np.nanmean(daily_ic))
    assert compute_robust_t(measures.partial_ic, factor, pool) < -5
