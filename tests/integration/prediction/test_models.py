import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata
from support.trading_markets import create_calendar, create_market
from threadpoolctl import threadpool_limits

from alphalode_factors.engine import Panel, Sample, summarize_series
from alphalode_portfolio import TradingMarket, run_backtest
from alphalode_prediction import (
    Features,
    ModelInput,
    PredictionModel,
    fit_model,
    fit_subsets,
    predict_on_panel,
    predict_scores,
)
from alphalode_prediction.comparison import ALL_ORIGINS, BASELINE_ONLY, ModelComparison
from alphalode_prediction.features import from_fixed_point, normalize_label
from alphalode_prediction.models import lightgbm
from alphalode_prediction.walk_forward import check_training_rows
from alphalode_research.config.trading import BacktestConfig, PredictionConfig, TreeModelConfig

DAY_COUNT, TICKER_COUNT, HORIZON = 160, 50, 3
DATES = create_calendar(DAY_COUNT).tolist()
FIT_END, FIRST_TEST_DATE, LAST_DATE = DATES[99], DATES[100], DATES[-1]
FACTOR_NAMES = ("linear", "curved", "noise", "patchy")


def create_predictable_market(seed=0):
    """Return a market in which a day's `linear` value and the magnitude of its `curved` value drive the return from
    the next open to the one after.
    """
    rng = np.random.default_rng(seed)
    fields = dict(zip(FACTOR_NAMES, rng.normal(size=(4, DAY_COUNT, TICKER_COUNT)), strict=True))
    fields["patchy"][rng.random((DAY_COUNT, TICKER_COUNT)) < 0.3] = np.nan
    effect = np.roll(fields["linear"] + 1.5 * (abs(fields["curved"]) - 0.8), 2, axis=0)
    prices = 20 * np.exp(np.cumsum(0.005 * effect + rng.normal(0, 0.005, (DAY_COUNT, TICKER_COUNT)), axis=0))
    return create_market(np.where(rng.random((DAY_COUNT, TICKER_COUNT)) < 0.02, np.nan, prices), **fields)


def create_config(**overrides):
    fast_defaults = {
        "trees": 20,
        "learning_rate": 0.2,
        "random_splits": False,
        "ridge_penalty": 0.001,
        "runners_up": 0.5,
    }
    return PredictionConfig(**fast_defaults | overrides)


def create_inputs(panel, origins=None):
    return [ModelInput(name, panel.get_column(name), (origins or {}).get(name, "accepted")) for name in FACTOR_NAMES]


def create_features(data, settings, origins=None):
    panel = Panel.from_market(data)
    return Features.from_inputs(
        Sample.from_panel(panel, DATES[0], LAST_DATE, HORIZON), create_inputs(panel, origins), settings
    )


def replace_bars_after(data, day):
    bars = pl.concat(
        [data.bars.filter(pl.col("date") <= day), create_predictable_market(1).bars.filter(pl.col("date") > day)]
    )
    return replace(data, bars=bars.sort("ticker", "date"))


@pytest.fixture(scope="module")
def features():
    return create_features(create_predictable_market(), create_config())


def compute_test_rank_ic(features, model):
    test_sample = Sample.from_panel(features.sample.panel, FIRST_TEST_DATE, LAST_DATE, HORIZON)
    return summarize_series(predict_scores(model, features, FIRST_TEST_DATE).compute_daily_ic(test_sample).rank_ic).mean


def test_ridge_fits_the_linear_effect_and_trees_also_the_nonlinear_one(features):
    ridge, trees, blend = (
        compute_test_rank_ic(features, fit_model(features, create_config(model=model), FIT_END))
        for model in ("ridge", "lightgbm", "blend")
    )
    assert 0.25 < ridge < trees - 0.04
    assert blend > ridge + 0.04
    assert (
        abs(compute_test_rank_ic(features, fit_model(features, create_config(), FIT_END, names=["noise", "patchy"])))
        < 0.06
    )


@pytest.mark.parametrize("normalise", ["rank", "zscore"])
def test_features_are_normalized_by_day_and_missing_values_become_zero(normalise):
    features = create_features(create_predictable_market(), create_config(normalise=normalise))
    sample = features.sample
    rows = slice(sample.offsets[7], sample.offsets[8])
    raw = sample.panel.get_column("patchy")[sample.bar[rows]]
    finite_values = raw[np.isfinite(raw)]
    expected = {
        "rank": ((rankdata(finite_values) - 0.5) / len(finite_values) - 0.5) * 12**0.5,
        "zscore": ((finite_values - finite_values.mean()) / finite_values.std()).clip(-3, 3),
    }
    assert from_fixed_point(features.columns["patchy"])[rows][np.isfinite(raw)] == pytest.approx(
        expected[normalise], abs=2e-4
    )
    assert set(features.columns["patchy"][rows][np.isnan(raw)]) == {0}


@pytest.mark.parametrize("normalise", ["rank", "zscore"])
@pytest.mark.parametrize("value", [0.1, np.nan, np.inf, 1e300])
def test_uninformative_factor_changes_no_weight(features, normalise, value):
    sample, settings = features.sample, create_config(model="ridge", normalise=normalise)
    extended_features = Features.from_inputs(
        sample, [*create_inputs(sample.panel), ModelInput("flat", np.full(len(sample.panel), value))], settings
    )
    base_model, extended_model = fit_subsets(
        extended_features, settings, FIT_END, [FACTOR_NAMES, [*FACTOR_NAMES, "flat"]]
    )
    assert extended_model.fits[0].weights == pytest.approx((*base_model.fits[0].weights, 0))


@pytest.mark.parametrize("label", ["rank", "zscore", "excess"])
def test_ridge_is_penalized_least_squares_on_the_purged_rows(label):
    settings = create_config(model="ridge", label=label, ridge_penalty=0.2, runners_up=0.5, window_days=60)
    features = create_features(create_predictable_market(), settings, {"linear": "runners_up"})
    sample = features.sample
    rows = np.isfinite(sample.label) & (sample.day + HORIZON + 1 <= 99) & (sample.day >= 36)
    x, y = (
        from_fixed_point(features.select_columns(FACTOR_NAMES)).astype(float).T[rows],
        normalize_label(sample, label)[rows],
    )
    prior = np.diag(np.sqrt(rows.sum() * np.array([1.4, 0.2, 0.2, 0.2])))
    expected = np.linalg.lstsq(np.vstack([x, prior]), np.append(y, np.zeros(4)))[0]
    assert fit_model(features, settings, FIT_END).fits[0].weights == pytest.approx(expected, rel=1e-9)
    assert np.corrcoef(y, sample.label[rows])[0, 1] > 0.9


@pytest.mark.parametrize("changes", [{}, {"normalise": "zscore", "label": "excess"}])
def test_rows_after_a_fits_end_change_no_fit(changes):
    settings = create_config(**changes)
    original, changed_after_end, changed_before_end = (
        fit_model(create_features(data, settings), settings, FIT_END).to_bytes()
        for data in (
            create_predictable_market(),
            replace_bars_after(create_predictable_market(), FIT_END),
            replace_bars_after(create_predictable_market(), DATES[98]),
        )
    )
    assert original == changed_after_end != changed_before_end


def test_refitted_scores_have_no_look_ahead(features):
    settings, day = create_config(refit_days=20, smoothing_days=4), DATES[119]
    model = fit_model(features, settings, FIT_END)
    assert [model_fit.until for model_fit in model.fits] == DATES[99::20]
    assert model.fits[1] == fit_model(features, create_config(), day).fits[0]
    changed_features = create_features(replace_bars_after(create_predictable_market(), day), settings)
    original, changed = (
        predict_scores(model, features, FIRST_TEST_DATE),
        predict_scores(fit_model(changed_features, settings, FIT_END), changed_features, FIRST_TEST_DATE),
    )
    assert original.to_frame().filter(pl.col("date") <= day).equals(changed.to_frame().filter(pl.col("date") <= day))
    without_refit = predict_scores(model.model_copy(update={"fits": model.fits[:1]}), features, FIRST_TEST_DATE)
    assert (
        original.to_frame().filter(original.to_frame()["score"] != without_refit.to_frame()["score"])["date"].min()
        == day
    )


def test_day_step_trains_the_trees_only_on_every_nth_day(features):
    def fit_trees(zeroed_day):
        zeroed_values = np.where(features.sample.day % 3 == zeroed_day, 0, features.columns["linear"])
        zeroed_features = replace(features, columns=features.columns | {"linear": zeroed_values})
        return fit_model(zeroed_features, create_config(model="lightgbm", day_step=3), FIT_END).fits[0].trees

    assert fit_trees(None) == fit_trees(1) == fit_trees(2) != fit_trees(0)


def test_each_tree_model_fits_its_own_label_and_has_no_look_ahead():
    def fit_trees(data, *tree_models):
        settings = create_config(model="lightgbm", forests=tree_models)
        return fit_model(create_features(data, settings), settings, FIT_END, threads=2).fits[0].trees

    default, long_horizon, zscore = TreeModelConfig(), TreeModelConfig(horizons=3), TreeModelConfig(label="zscore")
    fitted = fit_trees(create_predictable_market(), default, long_horizon, zscore)
    assert fitted == fit_trees(replace_bars_after(create_predictable_market(), FIT_END), default, long_horizon, zscore)
    default_fits = fit_trees(create_predictable_market(), default, default, default)
    assert [trees == default_trees for trees, default_trees in zip(fitted, default_fits, strict=True)] == [
        True,
        False,
        False,
    ]
    assert len(set(default_fits)) == 3


def test_too_few_rows_for_a_long_horizon_are_detected_before_fitting(features):
    tree_models, until = [TreeModelConfig(), TreeModelConfig(horizons=10)], features.sample.dates[10 * HORIZON].item()
    check_training_rows(features.sample, create_config(model="ridge", forests=tree_models), until)
    for function, argument in ((check_training_rows, features.sample), (fit_model, features)):
        with pytest.raises(ValueError, match="complete 30-day label"):
            function(argument, create_config(forests=tree_models), until)


def test_baseline_only_tree_model_reads_no_other_factor():
    settings = create_config(model="lightgbm", forests=[TreeModelConfig(baseline_only=True)])
    features = create_features(create_predictable_market(), settings, {"curved": "baseline", "patchy": "baseline"})

    def compute_scores(*names, settings=settings):
        return predict_scores(fit_model(features, settings, FIT_END, names=names), features, FIRST_TEST_DATE).to_frame()

    default_settings = create_config(model="lightgbm")
    assert compute_scores(*FACTOR_NAMES).equals(compute_scores("curved", "patchy", settings=default_settings))
    assert compute_scores("linear", "noise").equals(compute_scores("linear", "noise", settings=default_settings))


def test_tree_models_have_equal_weights(features):
    model = fit_model(
        features, create_config(model="lightgbm", forests=[TreeModelConfig(), TreeModelConfig(label="excess")]), FIT_END
    )

    def compute_scores(*trees):
        partial_model = model.model_copy(update={"fits": (model.fits[0].model_copy(update={"trees": trees}),)})
        return predict_scores(partial_model, features, LAST_DATE).to_frame()["score"].to_numpy()

    total = sum(compute_scores(trees) for trees in model.fits[0].trees)
    assert compute_scores(*model.fits[0].trees) == pytest.approx(total / total.std())


def test_model_stored_by_0_1_0_gives_the_same_scores(features):
    stored = json.loads(Path(__file__).with_name("model-0.1.0.json").read_text())
    model = PredictionModel.from_bytes(json.dumps(stored["model"]).encode())
    assert predict_scores(model, features, LAST_DATE).to_frame()["score"].to_list() == pytest.approx(
        stored["last_scores"], abs=1e-12
    )


def test_model_comparison_is_identical_for_any_thread_count_and_with_sequential_tables(monkeypatch):
    settings = create_config(
        forests=(TreeModelConfig(), TreeModelConfig(horizons=2), TreeModelConfig(baseline_only=True))
    )
    features = create_features(create_predictable_market(), settings, {"linear": "baseline"})
    segment = Sample.from_panel(features.sample.panel, FIRST_TEST_DATE, LAST_DATE, HORIZON)

    def compute_results(threads):
        entries = ModelComparison(features, settings, FIT_END, segment, threads).score_models(
            [(ALL_ORIGINS, 0), (BASELINE_ONLY, 0)]
        )
        return [(entry.model, entry.prediction.values.tobytes()) for entry in entries]

    expected = compute_results(1)
    assert expected[0] != expected[1]
    assert compute_results(3) == expected
    monkeypatch.setattr(lightgbm, "LARGE_TABLE_VALUES", 0)
    assert compute_results(3) == expected


def test_fit_depends_on_the_seed_and_not_on_the_thread_count(features):
    def fit_to_bytes(seed, threads):
        with threadpool_limits(threads):
            return fit_model(features, create_config(tree_factors=2), FIT_END, seed=seed, threads=threads).to_bytes()

    assert fit_to_bytes(0, 1) == fit_to_bytes(0, 2) != fit_to_bytes(1, 1)


@pytest.mark.parametrize("changes", [{}, {"refit_days": 25, "smoothing_days": 5, "normalise": "zscore"}])
def test_frozen_model_gives_bit_identical_scores_on_other_date_ranges(changes):
    settings = create_config(**changes)
    features = create_features(create_predictable_market(), settings)
    model = fit_model(features, settings, FIT_END)
    expected, restored_model = (
        predict_scores(model, features, FIRST_TEST_DATE).to_frame(),
        PredictionModel.from_bytes(model.to_bytes()),
    )
    assert expected.height == create_predictable_market().bars.filter(pl.col("date") >= FIRST_TEST_DATE).height
    for first, last in [(FIRST_TEST_DATE, LAST_DATE), (DATES[126], DATES[126]), (DATES[140], DATES[150])]:
        panel = Panel.from_market(create_predictable_market()).truncate_after(last)
        actual = predict_on_panel(restored_model, panel, create_inputs(panel)[::-1], first, last, threads=2).to_frame()
        assert actual.equals(expected.filter(pl.col("date").is_between(first, last)))


def test_drop_one_and_add_one_equal_separate_fits(features):
    settings = create_config(model="ridge", refit_days=40)
    subsets = [[name for name in FACTOR_NAMES if name != dropped_name] for dropped_name in FACTOR_NAMES] + [
        ["noise", name] for name in FACTOR_NAMES
    ]
    models = fit_subsets(features, settings, FIT_END, subsets)
    assert models == [fit_model(features, settings, FIT_END, names=subset) for subset in subsets]
    assert np.argmin([compute_test_rank_ic(features, model) for model in models[:4]]) == 0


@pytest.mark.parametrize("model", ["ridge", "lightgbm"])
def test_lower_shrinkage_weight_reduces_a_factors_influence_and_zero_excludes_it(model):
    features = create_features(create_predictable_market(), create_config(), {"linear": "baseline"})
    sample, correlations = features.sample, []
    for shrinkage_weight in (1, 0.02, 0):
        fitted = fit_model(features, create_config(model=model, baseline=shrinkage_weight), FIT_END)
        scores = predict_scores(fitted, features, FIRST_TEST_DATE).values[sample.bar]
        correlations.append(np.corrcoef(scores[sample.day >= 100], features.columns["linear"][sample.day >= 100])[0, 1])
    assert correlations[0] > correlations[1] + 0.1
    assert abs(correlations[2]) < 0.06
    assert "linear" not in fitted.names


def test_smoothing_is_a_linearly_weighted_mean_and_reduces_turnover(features):
    raw, smooth = (
        predict_scores(
            fit_model(features, create_config(model="ridge", smoothing_days=days), FIT_END), features, FIRST_TEST_DATE
        ).to_frame()
        for days in (1, 3)
    )
    recent = raw.filter(pl.col("date").is_between(DATES[110], DATES[112])).sort("ticker", "date")
    weight = pl.col("date").rank("dense")
    expected = (
        recent.with_columns(weight=weight).group_by("ticker").agg(mean=pl.col("score").dot("weight") / pl.sum("weight"))
    )
    joined = smooth.filter(date=DATES[112]).join(expected, "ticker")
    assert joined["score"].to_list() == pytest.approx(joined["mean"].to_list())
    trading_market = TradingMarket.from_market(create_predictable_market(), "us", BacktestConfig(top=10, drop=10))
    assert (
        run_backtest(trading_market, smooth).summary.turnover < 0.8 * run_backtest(trading_market, raw).summary.turnover
    )


def test_invalid_calls_are_rejected_with_the_cause(features):
    settings, sample = create_config(model="ridge", smoothing_days=5), features.sample
    model, inputs = fit_model(features, settings, FIT_END), create_inputs(sample.panel)
    short_features = Features.from_inputs(Sample.from_panel(sample.panel, FIRST_TEST_DATE, LAST_DATE), inputs, settings)
    for invalid_call, message in [
        (lambda: predict_scores(model, features, DATES[98]), f"fitted on data up to {FIT_END}"),
        (lambda: predict_scores(model, features, LAST_DATE, FIRST_TEST_DATE), "no day to score"),
        (lambda: predict_scores(model, short_features, FIRST_TEST_DATE), "smoothing reads 4 trading days"),
        (lambda: predict_on_panel(model, sample.panel, inputs[1:], FIRST_TEST_DATE, LAST_DATE), "not given: linear"),
        (lambda: fit_model(features, settings, DATES[4]), "train on a longer span"),
        (lambda: fit_model(short_features, settings, FIT_END), "before the sample's first day"),
        (lambda: fit_model(features, settings, FIT_END, names=[]), "no factor to combine"),
        (lambda: fit_model(features, create_config(normalise="zscore"), FIT_END), "normalised by rank"),
        (lambda: Features.from_inputs(sample, inputs * 2, settings), "more than one factor is named 'linear'"),
        (lambda: PredictionModel.from_bytes(model.to_bytes()[:-9]), "not a model"),
        (lambda: PredictionModel.from_bytes(model.to_bytes().replace(b'"weights"', b'"other"')), "has the keys"),
    ]:
        with pytest.raises(ValueError, match=message):
            invalid_call()


def test_lightgbm_and_qlib_are_not_imported_until_used():
    imports = "import sys, alphalode_prediction, alphalode_portfolio"
    subprocess.run(
        [sys.executable, "-c", f"{imports}; assert not {{'lightgbm', 'qlib'}} & {{*sys.modules}}"], check=True
    )
