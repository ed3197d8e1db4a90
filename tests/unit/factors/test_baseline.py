"""Partial ICs and correlations relative to a baseline, checked against numpy's least squares."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from support.engine_markets import create_full_sample, create_random_market, to_sample_frame

from alphalode_factors import engine
from alphalode_factors.engine import Baseline, Panel, Pool

FACTOR_COUNT = 70  # More than the member count, so a daily regression on all of them is underdetermined.


@pytest.fixture(scope="module")
def sample():
    return create_full_sample(Panel.from_market(create_random_market(ticker_count=50, day_count=400)), horizon=1)


@pytest.fixture(scope="module")
def noise(sample):
    """Independent values by bar: FACTOR_COUNT baseline factors, then three more."""
    return np.random.default_rng(1).standard_normal((FACTOR_COUNT + 3, len(sample.panel)))


def prepare_with_fit(baseline, factors):
    prepared = engine.prepare_factors(baseline.sample, factors)
    fitted = baseline.compute_fitted_values(baseline.fit_factors(prepared))
    return [replace(factor, fitted=values) for factor, values in zip(prepared, fitted, strict=True)]


def compute_normal_scores(frame, columns):
    by_day = frame.groupby("day")[columns]
    return norm.ppf((by_day.rank() - 0.5) / by_day.transform("count"))


def compute_partial_t(sample, factor, pool=None):
    [measures] = engine.score_against_pool(sample, [factor], pool or Pool.create_empty(sample))
    return engine.compute_newey_west_t(measures.partial_ic, 3)


def create_label_by_bar(sample):
    label = np.zeros(len(sample.panel))
    label[sample.bar] = np.nan_to_num(sample.label / np.nanstd(sample.label))
    return label


def test_partial_ic_matches_least_squares(sample, noise):
    candidate = noise[:5].sum(axis=0) + 2 * noise[-1] + create_label_by_bar(sample)
    names = [f"factor_{index}" for index in range(FACTOR_COUNT)]
    frame = to_sample_frame(sample, candidate=candidate, **dict(zip(names, noise, strict=False)))
    columns = compute_normal_scores(frame, names)
    frame["fitted"] = columns @ np.linalg.lstsq(columns, compute_normal_scores(frame, ["candidate"]))[0]
    labeled = frame.dropna(subset="label").copy()
    labeled["scores"] = compute_normal_scores(labeled, ["candidate"])
    expected = np.full(len(sample.dates), np.nan)
    for day, rows in labeled.groupby("day"):
        regressors = np.column_stack([np.ones(len(rows)), rows["fitted"]])
        residual = rows["scores"] - regressors @ np.linalg.lstsq(regressors, rows["scores"])[0]
        expected[day] = np.corrcoef(residual, rows["label"].rank())[0, 1]

    baseline = Baseline(sample, list(noise[:FACTOR_COUNT]))
    [measures] = engine.score_against_pool(sample, prepare_with_fit(baseline, [candidate]), Pool.create_empty(sample))
    np.testing.assert_allclose(measures.partial_ic, expected, atol=0.01)  # the baseline's scores are int8


@pytest.mark.parametrize("min_fit_member_days", [100_000, 8_000], ids=["all days", "every second block"])
def test_inherited_skill_is_removed_and_own_skill_is_kept(sample, noise, monkeypatch, min_fit_member_days):
    monkeypatch.setattr("alphalode_factors.engine.baseline._MIN_FIT_MEMBER_DAYS", min_fit_member_days)
    label = create_label_by_bar(sample)
    factors = [*(noise[:4] + 0.1 * label), *noise[4:FACTOR_COUNT]]
    inherited, novel = sum(factors[:4]) + 2 * noise[-1], factors[0] + noise[-2] + 0.1 * label
    prepared_inherited, prepared_novel = prepare_with_fit(Baseline(sample, factors), [inherited, novel])
    assert compute_partial_t(sample, inherited) > 10
    assert abs(compute_partial_t(sample, prepared_inherited)) < 2.5
    assert compute_partial_t(sample, prepared_novel) > 8

    # An accepted factor removes its own skill from later candidates, and does not restore the baseline's.
    pool = Pool.create_empty(sample).add_factors([prepared_novel])
    [prepared_copy] = prepare_with_fit(Baseline(sample, factors), [novel + noise[-3]])
    assert compute_partial_t(sample, prepared_copy) > 5
    assert abs(compute_partial_t(sample, prepared_copy, pool)) < 2.5
    assert abs(compute_partial_t(sample, prepared_inherited, pool)) < 2.5


def test_results_are_identical_for_any_batch_and_thread_count(sample, noise):
    def compute_partial_ics(candidates, threads):
        prepared = prepare_with_fit(Baseline(sample, list(noise[:FACTOR_COUNT]), threads), candidates)
        return engine.score_against_pool(sample, prepared, Pool.create_empty(sample), threads)[-1].partial_ic

    np.testing.assert_array_equal(compute_partial_ics(list(noise[-1:]), 1), compute_partial_ics(list(noise[-3:]), 3))


@pytest.mark.parametrize("cache_bytes", [1, 1 << 28])
def test_a_correlation_above_the_cap_is_found_despite_missing_values(sample, noise, monkeypatch, cache_bytes):
    monkeypatch.setattr("alphalode_factors.engine.baseline._RANK_CACHE_BYTES", cache_bytes)
    # The candidate is factor 7 without its tails. Factor 0 has the larger pooled correlation with it.
    candidate = np.where(np.abs(noise[7]) < 0.7, noise[7], np.nan)
    decoy = np.nan_to_num(candidate) / np.nanstd(candidate) + 1.3 * noise[0]
    baseline = Baseline(sample, [decoy, *noise[1:FACTOR_COUNT]])
    [prepared] = engine.prepare_factors(sample, [candidate])
    [fit] = baseline.fit_factors([prepared])
    assert np.argmax(np.abs(fit.correlations)) == 0
    assert baseline.find_nearest(prepared, fit, 0.7) == (7, pytest.approx(1))
