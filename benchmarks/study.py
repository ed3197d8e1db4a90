"""Compares each preset's prediction with LightGBM on Alpha158, on walk-forward folds up to 2021."""

import argparse
import os
import tomllib

import numpy as np
import polars as pl

from alphalode_evaluator import model_inputs
from alphalode_portfolio import run_backtest
from alphalode_portfolio.performance import compute_information_ratio
from alphalode_prediction import Features
from alphalode_prediction.comparison import ALL_ORIGINS, BASELINE_ONLY, ModelComparison
from alphalode_research import selection
from alphalode_research.config.regions import REGIONS
from alphalode_research.config.segments import parse_period
from benchmarks.campaigns import (
    PRESETS,
    create_evaluation_context,
    import_real_data,
    map_in_processes,
    open_temporary_home,
    run_campaign,
)
from benchmarks.common import XALPHA_PROTOCOL

FIRST_YEAR = {"csi300": 2011, "csi500": 2011, "sp500": 2013}
TEST_YEARS = ((2016, 2017), (2018, 2019), (2020, 2021))
REGION_RULES = {"csi300": REGIONS["cn"], "csi500": REGIONS["cn"], "sp500": REGIONS["us"]}
BLOCK_LENGTH, RESAMPLE_COUNT = 30, 1000
# An arm whose name begins with "baseline" uses Alpha158 alone. The others are compared with the first of those.
ARMS = """
baseline = { model = "lightgbm" }
"baseline, one forest" = { model = "lightgbm", forests = [{}] }
"" = {}
"""


def get_segment_years(data: str, test_years: tuple[int, int]) -> dict[str, tuple[int, int]]:
    first, years = FIRST_YEAR[data], test_years[0] - FIRST_YEAR[data]
    confirmation_start = test_years[0] - min(3, round(years * 3 / 8))
    return {
        "train": (first, confirmation_start - 1),
        "confirmation": (confirmation_start, test_years[0] - 1),
        "validation": test_years,
    }


def run_fold(
    data: str, test_years: tuple[int, int], seed: int, presets: list[str], extra_toml: str, arms: dict
) -> dict:
    """Return, by preset and arm, the daily RankIC and net excess return in `test_years`, and the accepted factor
    count.
    """
    results = {}
    with open_temporary_home():
        import_real_data(data)
        for preset in presets:
            years = get_segment_years(data, test_years)
            # XAlpha's five-year windows do not fit these spans.
            months = 12 * (years["train"][1] - years["train"][0] + 1)
            windows = f"admission.rolling.fit_months = {months - 18}" * (preset == "xalpha")
            ledger = run_campaign(data, preset, seed, years, f"{windows}\n{extra_toml}")
            evaluation, segments = create_evaluation_context(ledger), ledger.started.scope.segments
            last = parse_period(segments.validation)[1]
            feature_cache: dict[tuple, Features] = {}
            for arm, overrides in arms.items():
                is_baseline_arm = arm.startswith("baseline")
                if is_baseline_arm and preset != presets[0]:
                    continue
                # Without accepted or supporting factors, the prediction is the baseline.
                baseline_only = is_baseline_arm or not (ledger.accepted or ledger.campaign.prediction.runners_up)
                selected = selection.build_selection(
                    ledger, settings=XALPHA_PROTOCOL | overrides, baseline_only=baseline_only
                )
                prediction, trading = selection.parse_selection_settings(selected)
                key = (prediction.normalise, *(factor.trial for factor in (*selected.factors, *selected.runners_up)))
                if key not in feature_cache:
                    feature_cache = {
                        key: model_inputs.build_features(evaluation, selected, selection.get_full_period(segments))
                    }
                until = parse_period(segments.confirmation)[1]
                comparison = ModelComparison(
                    feature_cache[key], prediction, until, evaluation.get_sample(segments.validation, last)
                )
                scored_model = comparison.score_model(BASELINE_ONLY if baseline_only else ALL_ORIGINS, seed)
                market = evaluation.get_trading_market(last, trading)
                daily = run_backtest(market, scored_model.prediction.to_frame(), last=last).daily
                excess = daily.select(pl.col("gross") - pl.col("cost") - pl.col("benchmark")).to_series().to_numpy()
                rank_ic = scored_model.daily.rank_ic[np.isfinite(scored_model.daily.rank_ic)]
                results[arm if is_baseline_arm else f"{preset} {arm}".strip()] = rank_ic, excess, len(selected.factors)
    return results


def _concatenate_folds(folds: list[dict], arm: str, series_index: int) -> np.ndarray:
    """Return series `series_index` of `arm` by seed and day. `folds` is ordered by seed, then by time."""
    return np.concatenate([fold[arm][series_index] for fold in folds]).reshape(len(folds) // len(TEST_YEARS), -1)


def format_bootstrap_interval(metric, *series: np.ndarray) -> str:
    """Format `metric` with its 95% block-bootstrap interval. All series and seeds use the same resampled days."""
    length = series[0].shape[1]
    starts = np.random.default_rng(0).integers(0, length, (RESAMPLE_COUNT, length // BLOCK_LENGTH))
    draws = ((start[:, None] + np.arange(BLOCK_LENGTH)).ravel() % length for start in starts)
    low, high = np.quantile([metric(*(values[:, indices] for values in series)) for indices in draws], [0.025, 0.975])
    return f"{metric(*series):.3g} ({low:.2g} to {high:.2g})"


def print_table(data: str, folds: list[dict]) -> None:
    def compute_mean_ir(excess: np.ndarray) -> float:
        return float(
            np.mean([compute_information_ratio(returns, REGION_RULES[data].days_per_year) for returns in excess])
        )

    arms = [arm for arm in folds[0] | folds[-1] if all(arm in fold for fold in folds)]
    baseline_arm = next(arm for arm in arms if arm.startswith("baseline"))
    print(f"\n{data} | accepted | RankIC | less {baseline_arm} | net IR | less {baseline_arm} | RankIC by fold")
    for arm in arms:
        (rank_ic, baseline_ic), (excess, baseline_excess) = (
            [_concatenate_folds(folds, name, series_index) for name in (arm, baseline_arm)] for series_index in (0, 1)
        )
        by_fold = np.reshape([fold[arm][0].mean() for fold in folds], (-1, len(TEST_YEARS))).mean(axis=0)
        cells = [
            f"{np.mean([fold[arm][2] for fold in folds]):.1f}",
            format_bootstrap_interval(np.mean, rank_ic),
            format_bootstrap_interval(np.mean, rank_ic - baseline_ic),
            format_bootstrap_interval(compute_mean_ir, excess),
            format_bootstrap_interval(
                lambda arm_returns, baseline_returns: compute_mean_ir(arm_returns) - compute_mean_ir(baseline_returns),
                excess,
                baseline_excess,
            ),
            " ".join(f"{value:.3f}" for value in by_fold),
        ]
        print(" | ".join([arm, *cells]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["csi300", "sp500"])
    parser.add_argument("--presets", nargs="+", default=list(PRESETS))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--set", default="", help="further lines for the campaign file")
    parser.add_argument("--arms", default=ARMS, help="TOML: a table of [prediction] keys for each arm")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    for data in options.data:
        common_arguments = options.presets, options.set, tomllib.loads(options.arms)
        jobs = [
            (data, test_years, seed, *common_arguments) for seed in range(options.seeds) for test_years in TEST_YEARS
        ]
        print_table(data, list(map_in_processes(run_fold, jobs, options.workers)))


if __name__ == "__main__":
    main()
