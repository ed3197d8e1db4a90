import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from support.decision_fixtures import (
    SETTINGS_TABLES,
    compute_reference_labels,
    list_accepted_trials,
    list_event_bodies,
    load_data_set,
    run_small_campaign,
)
from support.product import run_cli, run_cli_in_process, run_cli_json

import alphalode
from alphalode import BadInput
from alphalode_evaluator.estimates import estimate_mean

METRICS = {"ic", "rank_ic", "icir", "rank_icir", "ar_gross", "ar_net", "aer", "ir"}


def test_metrics_match_a_recomputation_from_the_scores(campaign_connection):
    result = alphalode.validate("c")
    assert result["verdict"] == "adds"
    assert (result.scores["date"].min(), result.scores["date"].max()) == (date(2017, 1, 2), date(2017, 12, 29))

    rows = result.scores.join(compute_reference_labels(load_data_set()[0], date(2017, 12, 31)), on=["date", "ticker"])
    daily = rows.group_by("date").agg(ic=pl.corr("score", "label"), rank=pl.corr("score", "label", method="spearman"))
    assert result["days"] == daily.height == result.scores["date"].n_unique() - 11
    assert result["ic"] == pytest.approx(daily["ic"].mean())
    assert result["rank_ic"] == pytest.approx(daily["rank"].mean())
    assert result["rank_icir"] == pytest.approx(daily["rank"].mean() / daily["rank"].std())
    assert result["gain"]["rank_ic"] == pytest.approx(result["rank_ic"] - result["baseline"]["rank_ic"])
    traded = result.daily.drop_nulls("value")
    assert traded["date"].max() == date(2017, 12, 29)
    days_per_year = 238 if alphalode.data_sets()[0]["market"] == "cn" else 252
    assert result["ar_net"] == pytest.approx((traded["value"][-1] / 1e8) ** (days_per_year / traded.height) - 1)


def test_drop_one_and_add_one_match_validation_of_those_sets(campaign_connection):
    first, *rest = list_accepted_trials()
    all_factors, first_only, without_first = (
        alphalode.validate("c", keep, runners_up=0) for keep in (None, first, rest)
    )
    row = all_factors["contributions"][0]
    assert row["add_one"] == pytest.approx(first_only["rank_ic"] - first_only["baseline"]["rank_ic"])
    assert row["drop_one"] == pytest.approx(all_factors["rank_ic"] - without_first["rank_ic"])
    assert all_factors["added"] == pytest.approx(all_factors["gain"]["rank_ic"])
    assert all_factors.contributions["rank_ic"].min() > 0  # RankIC is sign-adjusted.
    assert len(list_event_bodies("set_validated")) == 3


def test_seeds_differ_and_the_baseline_is_compared_even_with_zero_weight(campaign_connection):
    result = alphalode.validate("c", seeds=2, model="lightgbm", window_days=300, baseline=0, runners_up=0)
    first_seed, second_seed = result["seeds"]
    assert first_seed["with_set"] != second_seed["with_set"]
    baseline_only = alphalode.validate("c", baseline_only=True, model="lightgbm", window_days=300, forests=[{}])
    assert first_seed["without_set"] == baseline_only["rank_ic"] != result["baseline"]["rank_ic"]
    assert result["rank_ic"] == result["alone"]["rank_ic"] != first_seed["with_set"]
    assert result["added"] == pytest.approx(
        np.mean([seed_result["with_set"] - seed_result["without_set"] for seed_result in (first_seed, second_seed)])
    )


def test_later_bars_change_neither_validation_nor_holdout(campaign_connection):
    bars, members = load_data_set()

    def evaluate_with_noise(name, cutoff):
        noise = pl.Series(np.random.default_rng(0).uniform(0.95, 1.05, bars.height))
        scale = pl.when(pl.col("date") > cutoff).then(noise).otherwise(1)
        alphalode.import_data(bars.with_columns(pl.col("open", "high", "low", "close") * scale), name, members=members)
        run_small_campaign(name, name)
        settings = {"refit_days": 200, "smoothing_days": 3}
        # The data sets share bars, so each hold-out access after the first needs `force`.
        return alphalode.validate(name, **settings), alphalode.holdout(name, force=name != "a", **settings)

    def select_metrics(result):
        return {name: result[name] for name in METRICS}

    (validation, holdout), (noisy_validation, noisy_holdout) = (
        evaluate_with_noise("a", date(2030, 1, 1)),
        evaluate_with_noise("b", date(2017, 12, 31)),
    )
    assert select_metrics(noisy_validation) == select_metrics(validation)
    assert select_metrics(noisy_holdout) != select_metrics(holdout)
    assert select_metrics(evaluate_with_noise("d", date(2019, 6, 30))[1]) == select_metrics(holdout)


def test_campaign_without_accepted_factors(campaign_connection):
    run_small_campaign("strict", tables=f'{SETTINGS_TABLES}[admission]\nrule = "trial-counted"\nconfirmation_t = 50\n')
    for command in (alphalode.validate, alphalode.holdout):
        with pytest.raises(BadInput, match=r"\bstrict\b.*--baseline-only"):
            command("strict", runners_up=0)
    with pytest.raises(BadInput, match=r"\bstrict\b.*export"):
        alphalode.export("strict", "pandas", "unused")
    assert not list_event_bodies("holdout_opened", "strict")
    result = alphalode.validate("strict")
    assert result["runners_up"] > 0
    assert (result["verdict"], result["alone"], result["factors"]) == (None, None, [])
    assert "No factor was accepted" in result["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keep": ["T99-01"]}, r"T99-01.*T\d-\d+"),
        ({"keep": [""]}, "empty entry"),
        ({"keep": []}, "is empty"),
        ({"keep": ["T1-01"], "baseline_only": True}, "--keep.*--baseline-only"),
        ({"modle": "ridge"}, "did you mean model"),
        ({"top": 0}, "top: "),
        ({"drop": 11}, r"^drop \(11\).*\btop\b"),
        ({"baseline": 0, "accepted": 0, "runners_up": 0}, "has no factor"),
        ({"engine": "zipline"}, "zipline"),
        ({"engine": "qlib", "keep_suspended": True}, "keep_suspended"),
    ],
)
def test_bad_input_is_reported_and_logs_no_holdout_access(campaign_connection, arguments, message):
    with pytest.raises(BadInput, match=message):
        alphalode.holdout("c", **arguments)
    assert not list_event_bodies("holdout_opened")


def test_validate_holdout_and_predict_commands(campaign_connection):
    selected, tree_models = list_accepted_trials()[:2], "forests=[{}, {horizons=2}]"
    result = run_cli_json(
        "validate", "c", "--keep", *reversed(selected), "--set", "backtest.top=12", "--set", tree_models
    )
    assert [config["horizons"] for config in result["settings"]["prediction"]["forests"]] == [1, 2]
    assert "not a TOML list" in run_cli("validate", "c", "--set", tree_models[:-1]).stderr
    expected = alphalode.validate("c", selected, top=12, forests=[{}, {"horizons": 2}])
    assert {name: result[name] for name in METRICS} == {name: expected[name] for name in METRICS}
    assert np.isfinite([result[name] for name in METRICS]).all()
    assert (result["factors"], result["settings"]["backtest"]["top"]) == (selected, 12)
    assert "add to the baseline (references)" in run_cli_in_process("validate", "c").stdout
    holdout_output = run_cli_in_process("holdout", "c").stdout
    assert "access 1," in holdout_output
    assert f"{alphalode.holdout('c')['rank_ic']:+.4f}" in holdout_output
    rejected = run_cli("holdout", "c", "--keep", selected[0])
    assert (rejected.returncode, "--force" in rejected.stderr) == (2, True)
    output = run_cli_in_process("predict", "c", "--data", "small", "--date", "2019-02-28", "--json").stdout
    scores = alphalode.predict("c", "small", "2019-02-28").with_columns(pl.col("date").cast(pl.String))
    assert scores.columns == ["date", "ticker", "score"]
    assert json.loads(output) == scores.to_dicts()


def test_confidence_intervals_have_nominal_coverage_on_a_year_of_overlapping_labels():
    rng = np.random.default_rng(0)
    years = (np.convolve(rng.normal(size=239), np.ones(10), "valid") for _ in range(1500))
    covered = [interval.low < 0 < interval.high for interval in (estimate_mean(year, 10) for year in years)]
    assert 0.92 < np.mean(covered) < 0.97
    assert np.isnan(estimate_mean(rng.normal(size=20), 10).low)
