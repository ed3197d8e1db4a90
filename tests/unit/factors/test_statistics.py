from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from support.engine_markets import (
    CLOSE,
    VOLUME,
    build_pct_change,
    build_rolling,
    create_full_sample,
    create_random_market,
    get_date,
    to_sample_frame,
)

from alphalode_factors.engine import (
    Panel,
    Pool,
    Sample,
    compute_contributions,
    compute_correlation_matrix,
    compute_daily_ics,
    compute_newey_west_t,
    compute_values,
    evaluate_graphs,
    prepare_factors,
    score_against_pool,
    summarize_series,
)
from alphalode_factors.ir.graph import create_constant, create_node

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:The design matrix is rank-deficient")

PANEL = Panel.from_market(create_random_market(70, 90))
SAMPLE = create_full_sample(PANEL, horizon=5)
RNG = np.random.default_rng(1)
NOISE = RNG.normal(size=len(PANEL))
POOL = [
    build_pct_change(1),
    build_pct_change(5),
    build_rolling("std", build_pct_change(1), 10, 1),
    VOLUME,
    build_pct_change(3, VOLUME),
]
FACTORS = {
    "plain": evaluate_graphs(PANEL, [build_pct_change(7)])[0],
    "ties": NOISE.round(),
    "flag": (NOISE > 1.7) * 1.0,
    "few gaps": np.where(RNG.random(len(PANEL)) < 0.01, np.inf, NOISE),
    "half missing": np.where(RNG.random(len(PANEL)) < 0.55, np.nan, NOISE),
    "last bits": -1 + (NOISE * 9).round() * 2.0**-52,
    "signed zeros": np.where(NOISE > 1, 1.0, np.copysign(0.0, NOISE)),
}


def mask_non_finite(array):
    return np.where(np.isfinite(array), array, np.nan)


def compute_by_day(frame, statistic):
    return np.array([statistic(rows) for _, rows in frame.groupby("day")], float)


def compute_correlation(rows, method):
    rows = rows.dropna(subset=["x", "label"])
    if len(rows) < 20 or rows.x.nunique() < 2:
        return np.nan
    return (rows.x - rows.x.iloc[0]).corr(rows.label, method=method)


def compute_normal_scores(rows):
    ranks = rows.rank()
    return np.nan_to_num(norm.ppf((ranks - 0.5) / ranks.count()))


def compute_partial_ic(rows, pool_columns):
    rows = rows.dropna(subset="label")
    if len(rows) < 20 + len(pool_columns) or np.isnan(compute_correlation(rows, "spearman")):
        return np.nan
    design = np.column_stack([np.ones(len(rows)), compute_normal_scores(rows[pool_columns])])
    residual = sm.OLS(compute_normal_scores(rows.x), design).fit().resid
    return np.corrcoef(residual, rows.label.rank())[0, 1] if residual.std() > 1e-6 else 0.0


def create_frame_with_pool(x, pool=POOL):
    pool_values = {f"p{index}": factor_values for index, factor_values in enumerate(evaluate_graphs(PANEL, pool))}
    return to_sample_frame(SAMPLE, x=mask_non_finite(x), **pool_values), list(pool_values)


@pytest.mark.parametrize("name", FACTORS)
def test_ic_and_rank_ic_equal_pandas(name):
    frame, [daily] = (
        to_sample_frame(SAMPLE, x=mask_non_finite(FACTORS[name])),
        compute_daily_ics(SAMPLE, [FACTORS[name]]),
    )
    assert np.isfinite(daily.ic).sum() > 40
    np.testing.assert_allclose(
        daily.ic, compute_by_day(frame, lambda rows: compute_correlation(rows, "pearson")), atol=1e-12
    )
    np.testing.assert_allclose(
        daily.rank_ic, compute_by_day(frame, lambda rows: compute_correlation(rows, "spearman")), atol=1e-12
    )


@pytest.mark.parametrize("scale", [1e-300, 1e307])
def test_extreme_magnitudes_do_not_overflow(scale):
    unscaled, scaled = compute_daily_ics(SAMPLE, [NOISE, NOISE * scale])
    np.testing.assert_allclose(scaled.ic, unscaled.ic, atol=1e-9)
    np.testing.assert_array_equal(scaled.rank_ic, unscaled.rank_ic)


@pytest.mark.parametrize("name", ["plain", "ties", "flag", "half missing"])
def test_full_statistics_equal_pandas_and_statsmodels(name):
    frame, pool_columns = create_frame_with_pool(FACTORS[name])
    [measures] = score_against_pool(
        SAMPLE, [FACTORS[name]], Pool.create_empty(SAMPLE).add_factors(POOL).add_comparison_factors([POOL[1]])
    )
    by_day = frame.groupby("day").x

    np.testing.assert_allclose(
        measures.partial_ic, compute_by_day(frame, lambda rows: compute_partial_ic(rows, pool_columns)), atol=1e-7
    )

    clipped = frame.assign(x=frame.x.clip(by_day.transform("quantile", 0.01), by_day.transform("quantile", 0.99)))
    for daily, method in (measures.winsorised_ic, "pearson"), (measures.winsorised_rank_ic, "spearman"):
        np.testing.assert_allclose(
            daily, compute_by_day(clipped, lambda rows, method=method: compute_correlation(rows, method)), atol=1e-12
        )

    daily_correlations = compute_by_day(
        frame, lambda rows: rows[["x", *pool_columns]].rank().corr(min_periods=20).x[pool_columns]
    )
    np.testing.assert_allclose(measures.pool_correlations, np.nanmean(daily_correlations, axis=0), atol=1e-12)
    assert measures.comparison_correlations.tolist() == [measures.pool_correlations[1]]

    assert measures.coverage == pytest.approx((by_day.count() / by_day.size()).mean())
    assert measures.invalid_share == pytest.approx(frame.x.isna().mean())
    assert measures.low_information_share == pytest.approx(((by_day.count() < 20) | (by_day.nunique() < 2)).mean())

    centered = (
        frame.assign(x=by_day.rank() - (by_day.transform("count") + 1) / 2).pivot(index="day", columns="ticker").x
    )
    gross = centered.abs().sum(axis=1)
    traded = centered.fillna(0).div(gross, axis=0).diff().abs().sum(axis=1, min_count=1)
    assert measures.turnover == pytest.approx(traded.mean() / 2)


def test_decile_boundaries_ignore_missing_labels():
    frame = to_sample_frame(SAMPLE, x=NOISE)
    by_day = frame.groupby("day").x
    frame["decile"] = (20 * by_day.rank() - 10) // (2 * by_day.transform("count"))
    assert frame[frame.day < 80].label.isna().any()
    expected = frame.groupby(["day", "decile"]).label.mean().groupby("decile").mean()
    np.testing.assert_allclose(prepare_factors(SAMPLE, [NOISE])[0].profile.deciles, expected, atol=1e-15)


def test_binary_factor_populates_only_two_deciles():
    label = np.full(len(PANEL), np.nan)
    label[SAMPLE.bar] = SAMPLE.label
    deciles = prepare_factors(SAMPLE, [(label > np.nanquantile(label, 0.95)) * 1.0])[0].profile.deciles
    assert np.flatnonzero(np.isfinite(deciles)).tolist() == [4, 9]
    assert deciles[9] > deciles[4] + 0.05


def test_factor_spanned_by_the_pool_has_zero_partial_ic():
    pool = Pool.create_empty(SAMPLE).add_factors([*POOL, POOL[0], create_constant(1)])
    [negated] = score_against_pool(SAMPLE, [create_node("neg", create_node("exp", POOL[1]))], pool)
    assert set(negated.partial_ic[np.isfinite(negated.partial_ic)]) == {0}
    assert negated.pool_correlations[[1, -1]].tolist() == [-1, 0]
    assert compute_newey_west_t(negated.partial_ic, 15) == 0
    with_duplicates, without_duplicates = (
        score_against_pool(SAMPLE, [NOISE], compared_pool)[0]
        for compared_pool in (pool, Pool.create_empty(SAMPLE).add_factors(POOL))
    )
    np.testing.assert_allclose(with_duplicates.partial_ic, without_duplicates.partial_ic, atol=1e-14)


def test_copy_with_missing_values_is_fully_correlated():
    sample = create_full_sample(Panel.from_market(create_random_market(200, 30, ragged=False)))
    noise = np.random.default_rng(0).normal(size=(2, len(sample.panel)))
    matrix = compute_correlation_matrix(sample, [noise[0], np.where(noise[1] > 0.4, noise[0], np.nan), noise[1]])
    assert matrix[0, 1] == matrix[1, 0] > 0.99
    assert abs(matrix[0, 2]) < 0.05
    assert np.diag(matrix).tolist() == [1, 1, 1]


def test_a_day_needs_twenty_more_members_than_the_pool_has_factors():
    sample = create_full_sample(Panel.from_market(create_random_market(22, 30, ragged=False)))
    day_counts = [
        summarize_series(
            score_against_pool(
                sample, [build_pct_change(2)], Pool.create_empty(sample).add_factors([VOLUME] * pool_size)
            )[0].partial_ic
        ).days
        for pool_size in (2, 3)
    ]
    assert day_counts == [17, 0]


def test_too_few_members_give_no_valid_day():
    sample = create_full_sample(Panel.from_market(create_random_market(1, 30, ragged=False)))
    [measures] = score_against_pool(sample, [CLOSE], Pool.create_empty(sample).add_factors([VOLUME]))
    assert summarize_series(measures.rank_ic).days == 0
    assert np.isnan(measures.deciles).all()
    assert measures.low_information_share == 1


def test_set_statistics_equal_statsmodels():
    frame, pool_columns = create_frame_with_pool(NOISE)
    [_, _, last] = compute_contributions(SAMPLE, POOL[:3], [*POOL[3:], NOISE])
    np.testing.assert_allclose(
        last.partial_ic, compute_by_day(frame, lambda rows: compute_partial_ic(rows, pool_columns)), atol=1e-7
    )
    assert last.residual_ic == pytest.approx(np.nanmean(last.partial_ic))

    design, target = [], []
    for _, rows in frame.dropna(subset="label").groupby("day"):
        scores, ranks = compute_normal_scores(rows[[*pool_columns, "x"]]), rows.label.rank()
        design.append(scores - scores.mean(axis=0))
        target.append((ranks - ranks.mean()) / ranks.std(ddof=0))
    weights = [statistics.weight for statistics in compute_contributions(SAMPLE, [], [*POOL, NOISE])]
    np.testing.assert_allclose(weights, sm.OLS(np.concatenate(target), np.concatenate(design)).fit().params, atol=1e-8)


def test_duplicate_factors_in_a_set_have_zero_residual_ic():
    first, other, duplicate = compute_contributions(SAMPLE, [], [NOISE, VOLUME, -NOISE])
    assert first.residual_ic == duplicate.residual_ic == duplicate.weight == 0
    assert other.residual_ic == pytest.approx(compute_contributions(SAMPLE, [NOISE], [VOLUME])[0].residual_ic)


def test_summary_and_t_equal_pandas_and_statsmodels():
    series = pd.Series(NOISE[:500]).rolling(10).mean() + 0.05
    valid_values = series.dropna()
    expected = (valid_values.mean(), valid_values.mean() / valid_values.std(), 491, (valid_values > 0).mean())
    assert summarize_series(series.to_numpy()) == pytest.approx(expected)
    fit = sm.OLS(valid_values, np.ones(491)).fit(cov_type="HAC", cov_kwds={"maxlags": 30, "use_correction": False})
    assert compute_newey_west_t(series.to_numpy(), 30) == pytest.approx(fit.tvalues.iloc[0])


def serialize_measures(measures):
    return b"".join(
        np.asarray(value).tobytes() for factor_measures in measures for value in vars(factor_measures).values()
    )


def test_results_are_independent_of_batch_threads_later_bars_and_pool_construction():
    market = create_random_market(150, 400)
    graphs = [
        *(build_pct_change(periods) for periods in range(2, 30)),
        create_node("cs_rank", build_rolling("quantile", build_pct_change(1), 9, 0.5)),
    ]
    sample = Sample.from_panel(Panel.from_market(market), get_date(20), get_date(300))
    expected = score_against_pool(sample, graphs, Pool.create_empty(sample).add_factors(POOL), threads=1)

    truncated_sample = Sample.from_panel(
        Panel.from_market(market).truncate_after(get_date(300)), get_date(20), get_date(300)
    )
    pool = (
        Pool.create_empty(truncated_sample)
        .add_factors(POOL[:2], threads=2)
        .add_factors([])
        .add_factors(prepare_factors(truncated_sample, POOL[2:]))
    )
    assert serialize_measures(
        score_against_pool(truncated_sample, graphs[::-1], pool, threads=3)[::-1]
    ) == serialize_measures(expected)
    assert serialize_measures(
        score_against_pool(truncated_sample, [factor_values], pool)[0]
        for factor_values in evaluate_graphs(truncated_sample.panel, graphs[-2:])
    ) == serialize_measures(expected[-2:])
    assert serialize_measures(
        score_against_pool(truncated_sample, prepare_factors(truncated_sample, graphs[:3]), pool, threads=2)
    ) == serialize_measures(expected[:3])
    np.testing.assert_array_equal(
        [daily.ic for daily in compute_daily_ics(truncated_sample, graphs, 2)], [measures.ic for measures in expected]
    )
    np.testing.assert_array_equal(
        compute_values(truncated_sample, graphs[-2:]),
        np.array(evaluate_graphs(truncated_sample.panel, graphs[-2:]))[:, truncated_sample.bar],
    )
    np.testing.assert_array_equal(
        compute_correlation_matrix(sample, [*graphs, *POOL])[0, -len(POOL) :], expected[0].pool_correlations
    )


def test_threads_can_share_a_new_sample():
    sample = create_full_sample(Panel.from_market(create_random_market(70, 90)), horizon=5)
    graphs = [create_node("cs_rank", build_pct_change(3)), build_pct_change(2)]
    with ThreadPoolExecutor(6) as executor:
        results = set(
            executor.map(
                lambda _: serialize_measures(
                    score_against_pool(sample, graphs, Pool.create_empty(sample).add_factors(POOL))
                ),
                range(6),
            )
        )
    assert results == {
        serialize_measures(score_against_pool(SAMPLE, graphs, Pool.create_empty(SAMPLE).add_factors(POOL)))
    }


def test_pool_and_prepared_factors_of_another_sample_are_rejected():
    other_sample = create_full_sample(PANEL)
    with pytest.raises(ValueError, match="another sample"):
        score_against_pool(other_sample, [NOISE], Pool.create_empty(SAMPLE))
    with pytest.raises(ValueError, match="another sample"):
        score_against_pool(other_sample, prepare_factors(SAMPLE, [NOISE]), Pool.create_empty(other_sample))
    with pytest.raises(ValueError, match=f"{len(PANEL):,}"):
        compute_daily_ics(SAMPLE, [NOISE[1:]])


def generate_slow_factor(rng, panel):
    return np.cumsum(rng.normal(size=(len(panel.tickers), len(panel.dates))), axis=1).ravel()


def generate_sparse_factor(rng, panel):
    return (rng.random(len(panel)) < 0.03) * 1.0


@pytest.mark.parametrize("generate_null_factor", [generate_slow_factor, generate_sparse_factor])
def test_partial_t_of_a_null_factor_has_a_standard_deviation_of_at_most_1_1(generate_null_factor):
    """The pool contains a real predictor. Re-ranking the residual would transfer its t-statistic to a sparse flag."""
    sample, rng = (
        create_full_sample(Panel.from_market(create_random_market(60, 1500, ragged=False))),
        np.random.default_rng(0),
    )
    predictor = rng.normal(0, 0.3, len(sample.panel))
    predictor[sample.bar] += np.nan_to_num(sample.label)
    pool = Pool.create_empty(sample).add_factors([predictor, generate_slow_factor(rng, sample.panel)])
    batches = (
        score_against_pool(sample, [generate_null_factor(rng, sample.panel) for _ in range(20)], pool)
        for _ in range(25)
    )
    t_values = np.array(
        [compute_newey_west_t(measures.partial_ic, 3 * sample.horizon) for batch in batches for measures in batch]
    )
    assert 0.85 < np.sqrt((t_values**2).mean()) <= 1.1
