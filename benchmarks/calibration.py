"""False-positive rate and power of campaigns.

constants: the t of `eval` for random per-ticker constants, on real data up to 2021.
grid: scoring and admission of fixed grammar candidates, on many small null markets of each span and horizon.
campaigns: whole campaigns, with the adaptive search and the baseline, on a few such markets.
power, null, swapped: whole campaigns on 12 years, with planted effects, without any, and on csi300's swapped labels.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from itertools import combinations, islice, product
from math import inf
from unittest import mock

import numpy as np
import polars as pl
from scipy.stats import binomtest

import alphalode
from alphalode_evaluator import context as caches
from alphalode_factors import engine
from alphalode_factors.data.market import Market
from alphalode_factors.engine.significance import compute_robust_t
from alphalode_research.methods.mechanism.admission import compute_bonferroni_threshold
from benchmarks.campaigns import (
    create_evaluation_context,
    import_real_data,
    map_in_processes,
    open_temporary_home,
    run_campaign,
)
from benchmarks.common import DATA_DIRECTORY
from benchmarks.null_grid import Outcomes, run_fixed_candidates, run_whole_campaign

SEGMENTS = {"train": (2011, 2018), "confirmation": (2019, 2021)}
TRIAL_BUDGET_TOML = "budget.trials = 500"
MIN_RECOVERY_CORRELATION = (
    0.5  # An effect is recovered if an accepted factor correlates this much with its true signal.
)
NEAR_DUPLICATE_CORRELATION = 0.7
PARTS = ["constants", "grid", "campaigns", "power", "null", "swapped"]
LAST_TUNING_DAY = date(2021, 12, 31)


def _get_budget_toml(preset: str) -> str:
    return "" if preset == "xalpha" else TRIAL_BUDGET_TOML  # xalpha admits only at the end of a cycle.


def run_null_campaign(preset: str, seed: int, extra_toml: str) -> int:
    """Return the number of factors accepted on a simulated market without effects."""
    with open_temporary_home():
        alphalode.simulate("market", seed=seed)
        return len(run_campaign("market", preset, seed, SEGMENTS, f"{_get_budget_toml(preset)}\n{extra_toml}").accepted)


def run_swapped_label_campaign(preset: str, seed: int, extra_toml: str) -> int:
    """Return the number of factors accepted on csi300 when each constituent takes the next one's labels, in a fixed
    random cycle.
    """
    create_sample = engine.Sample.from_panel

    def create_swapped_sample(*arguments: object) -> engine.Sample:
        sample = create_sample(*arguments)
        permutation = np.random.default_rng(seed).permutation(len(sample.panel.tickers))
        order = np.lexsort((permutation[sample.ticker], sample.day))
        successors = np.arange(1, len(order) + 1)
        successors[sample.offsets[1:] - 1] = sample.offsets[:-1]
        label = np.empty_like(sample.label)
        label[order] = sample.label[order[successors]]
        return replace(sample, label=label)

    caches._sample_cache.clear()  # Cached samples hold another seed's labels.
    with open_temporary_home(), mock.patch.object(engine.Sample, "from_panel", create_swapped_sample):
        import_real_data("csi300")
        return len(run_campaign("csi300", preset, seed, SEGMENTS, f"{_get_budget_toml(preset)}\n{extra_toml}").accepted)


def run_planted_campaign(preset: str, seed: int, extra_toml: str) -> tuple[list[float], int, int, int]:
    """Return each effect's best correlation, and the counts of accepted factors, near-duplicate pairs and repeated
    recoveries.
    """
    with open_temporary_home():
        planted = alphalode.simulate("market", seed=seed, effects=3, rank_ic=0.03, daily_deviation=0.08)["planted"]
        ledger = run_campaign("market", preset, seed, SEGMENTS, f"{_get_budget_toml(preset)}\n{extra_toml}")
        evaluation = create_evaluation_context(ledger)
        graphs = [
            evaluation.compile_graph(code)
            for code in (*(effect["code"] for effect in planted), *(trial.code for trial in ledger.accepted))
        ]
        correlations = np.abs(
            engine.compute_correlation_matrix(evaluation.get_sample(evaluation.scope.segments.train), graphs)
        )
    matches, accepted_correlations = correlations[:3, 3:], correlations[3:, 3:]
    duplicate_count = sum(
        accepted_correlations[pair] > NEAR_DUPLICATE_CORRELATION
        for pair in combinations(range(len(accepted_correlations)), 2)
    )
    repeat_count = int(np.maximum((matches >= MIN_RECOVERY_CORRELATION).sum(axis=1) - 1, 0).sum())
    return matches.max(axis=1, initial=0).tolist(), len(accepted_correlations), int(duplicate_count), repeat_count


def _format_proportion(count: int, total: int) -> str:
    low, high = binomtest(count, total).proportion_ci()
    return f"{count} of {total} ({count / total:.0%}; 95% interval {low:.0%} to {high:.0%})"


def report_constants(data: str, horizons: Iterable[int], seeds: range) -> None:
    """Score one random constant per ticker for each seed, with `eval`'s t and with Newey-West's."""
    bars = pl.read_parquet(DATA_DIRECTORY / data / "bars.parquet", columns=["date", "ticker", "open", "close"])
    bars = bars.with_columns(pl.col("date").cast(pl.Date)).filter(pl.col("date") <= LAST_TUNING_DAY)
    members = pl.read_csv(DATA_DIRECTORY / data / "members.csv", try_parse_dates=True)
    members = members.with_columns(pl.col("end").fill_null(LAST_TUNING_DAY))
    panel = engine.Panel.from_market(Market(bars.sort("ticker", "date"), members))
    for horizon in horizons:
        sample = engine.Sample.from_panel(panel, date(2011, 1, 1), LAST_TUNING_DAY, horizon)
        pool, statistics = engine.Pool.create_empty(sample), defaultdict(list)
        for seed in seeds:
            constants = np.random.default_rng(seed).standard_normal(len(panel.tickers))
            [factor] = engine.prepare_factors(sample, [constants[panel.ticker]])
            statistics["Newey-West t"].append(engine.compute_newey_west_t(factor.profile.rank_ic, 3 * horizon))
            statistics["robust t"].append(compute_robust_t(factor.profile.rank_ic, factor, pool))
        for name, values in statistics.items():
            exceeding = _format_proportion(int((np.abs(values) > compute_bonferroni_threshold(1)).sum()), len(values))
            print(
                f"constants, {data}, horizon {horizon}, {name}: standard deviation {np.std(values):.2f}, "
                f"above {compute_bonferroni_threshold(1):.2f} in {exceeding}",
                flush=True,
            )


def report_cells(label: str, results: Iterable[Outcomes], trial_count: int, totals: dict) -> None:
    """Print each cell's false-positive rate within the first `trial_count` trials, and add it to `totals`."""
    cells = defaultdict(list)
    for outcomes in results:
        for cell, outcome in outcomes.items():
            cells[cell].append(outcome)
    for (preset, horizon), outcomes in sorted(cells.items()):
        limit, budget = (inf, "one cycle") if preset == "xalpha" else (trial_count, f"{trial_count} trials")
        accepted = [outcome is not None and outcome <= limit for outcome in outcomes if not isinstance(outcome, str)]
        result = _format_proportion(sum(accepted), len(accepted)) if accepted else f"refused: {outcomes[0]}"
        print(f"{label}, {preset}, horizon {horizon}, {budget}: {result}", flush=True)
        if accepted:
            totals[preset, budget] += accepted


def report_totals(part: str, totals: dict) -> None:
    for (preset, budget), accepted in totals.items():
        print(f"{part}, {preset}, all cells, {budget}: {_format_proportion(sum(accepted), len(accepted))}", flush=True)


def report_grid(options: argparse.Namespace) -> None:
    """The horizons of one seed share a market, so the interval over all cells is somewhat narrow."""
    presets, totals = [preset for preset in options.presets if preset != "xalpha"], defaultdict(list)
    (short_trials, long_trials), (seed_count, long_count) = options.trials, options.grid_seeds
    jobs = [
        (presets, years, options.horizons, options.trials[index < long_count], options.first_seed + index, options.set)
        for years, index in product(options.years if presets else (), range(seed_count))
    ]
    results = map_in_processes(run_fixed_candidates, jobs, options.workers)
    for years in options.years:
        outcomes = list(islice(results, seed_count))
        report_cells(f"grid, {years} years", outcomes, short_trials, totals)
        report_cells(f"grid, {years} years", outcomes[:long_count], long_trials, totals)
    report_totals("grid", totals)


def report_campaigns(options: argparse.Namespace) -> None:
    (short_trials, long_trials), (seed_count, long_count) = options.trials, options.campaign_seeds
    cells, totals = list(product(options.presets, options.years, options.horizons)), defaultdict(list)
    jobs = []
    for (preset, years, horizon), index in product(cells, range(seed_count)):
        seed = options.first_seed + 1000 * (100 * years + horizon) + index  # no two cells of a preset share a market
        jobs.append((preset, years, horizon, options.trials[index < long_count], seed, options.set))
    results = map_in_processes(run_whole_campaign, jobs, options.workers)
    for preset, years, _ in cells:
        outcomes = list(islice(results, seed_count))
        report_cells(f"campaigns, {years} years", outcomes, short_trials, totals)
        if preset != "xalpha":
            report_cells(f"campaigns, {years} years", outcomes[:long_count], long_trials, totals)
    report_totals("campaigns", totals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--presets", nargs="+", default=["default", "mechanism", "xalpha"])
    parser.add_argument("--markets", type=int, default=100, help="without an effect")
    parser.add_argument("--seeds", type=int, default=30, help="with planted effects")
    parser.add_argument("--years", type=int, nargs="+", default=[2, 3, 5, 12], help="of grid and campaigns")
    parser.add_argument("--horizons", type=int, nargs="+", default=[1, 5, 10, 20], help="likewise, and of constants")
    parser.add_argument("--trials", type=int, nargs=2, default=[500, 5000], help="of a short and of a long campaign")
    seeds_help = "markets for each cell, and how many of them run the long campaign, whose start is the short one"
    parser.add_argument("--grid-seeds", type=int, nargs=2, default=[40, 8], help=seeds_help)
    parser.add_argument("--campaign-seeds", type=int, nargs=2, default=[2, 0], help="likewise")
    parser.add_argument("--constants", type=int, default=400, help="random constants for each data set and horizon")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--set", default="", help="further lines for the campaign file")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()

    def run_seeds(job, preset: str, count: int) -> list:
        seeds = range(options.first_seed, options.first_seed + count)
        return list(map_in_processes(job, [(preset, seed, options.set) for seed in seeds], options.workers))

    if "constants" in options.parts:
        for data in ("sp500", "csi300"):
            report_constants(data, options.horizons, range(options.first_seed, options.first_seed + options.constants))
    if "grid" in options.parts:
        report_grid(options)
    if "campaigns" in options.parts:
        report_campaigns(options)
    for preset in options.presets:
        if "power" in options.parts:
            best_matches, accepted, duplicate_counts, repeat_counts = zip(
                *run_seeds(run_planted_campaign, preset, options.seeds), strict=True
            )
            matches = np.ravel(best_matches)
            print(
                f"{preset}, planted: found "
                f"{_format_proportion(int((matches >= MIN_RECOVERY_CORRELATION).sum()), len(matches))}, "
                f"{(matches >= NEAR_DUPLICATE_CORRELATION).sum()} at a correlation of "
                f"{NEAR_DUPLICATE_CORRELATION}; {sum(accepted)} accepted, "
                f"{sum(duplicate_counts)} near-copies, {sum(repeat_counts)} second finds of one effect",
                flush=True,
            )
        for part, job in {"null": run_null_campaign, "swapped": run_swapped_label_campaign}.items():
            if part in options.parts:
                false_positive_count = sum(map(bool, run_seeds(job, preset, options.markets)))
                print(
                    f"{preset}, {part}: accepted anything in "
                    f"{_format_proportion(false_positive_count, options.markets)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
