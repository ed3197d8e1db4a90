"""Compares the optimizer with top 50 drop 5 on the same scores, on the walk-forward folds up to 2021.

python -m benchmarks.strategies --cache DIRECTORY [--data NAME...] [--settings TOML]

Each fold starts in cash, as in `validate`. IR is net of costs, over the equal-weighted universe.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from alphalode_portfolio import TradingMarket, run_backtest
from alphalode_portfolio.performance import compute_information_ratio
from alphalode_research.config.regions import REGIONS, resolve_region_rules
from benchmarks.campaigns import map_in_processes
from benchmarks.fold_scores import create_parser, read_folds, update_cache
from benchmarks.portfolio import build_settings, load_market
from benchmarks.study import TEST_YEARS, format_bootstrap_interval

COST_CASES = {
    "fees": {"impact": 0, "max_participation": 0},
    "impact": {},
    "doubled": {"impact": 2, "buy_cost": 0.001, "sell_cost": 0.003, "min_cost": 10},
}


@cache
def load_fold_market(data: str, test_years: tuple[int, int]) -> TradingMarket:
    market = load_market(data, date(test_years[0] - 3, 1, 1), date(test_years[1], 12, 31))
    return TradingMarket.from_market(market, "cn", build_settings())


def backtest_folds(cache_directory: Path, data: str, overrides: dict, market_data: str = "") -> pl.DataFrame:
    """Return the `daily` frames of the scores of `data`, with the columns `fold` and `excess`."""
    frames, settings = [], build_settings(**overrides)
    for test_years, scores in zip(TEST_YEARS, read_folds(cache_directory, data, "scores"), strict=True):
        market = load_fold_market(market_data or data, test_years)  # Every case shares its risk model.
        market = replace(market, settings=settings, rules=resolve_region_rules("cn", settings))
        frames.append(run_backtest(market, scores).daily.with_columns(fold=test_years[0]))
    return pl.concat(frames).with_columns(excess=pl.col("gross") - pl.col("cost") - pl.col("members"))


def compute_ir(excess: np.ndarray) -> float:
    return compute_information_ratio(excess.ravel(), REGIONS["cn"].days_per_year)


def compute_tracking_error(daily: pl.DataFrame) -> float:
    return (daily["gross"] - daily["cost"] - daily["tracked"]).std() * REGIONS["cn"].days_per_year ** 0.5


def format_ir_gain(daily: pl.DataFrame, reference: pl.DataFrame) -> str:
    series = (frame["excess"].to_numpy()[None] for frame in (daily, reference))
    return format_bootstrap_interval(lambda first, second: compute_ir(first) - compute_ir(second), *series)


def iter_cells(daily: pl.DataFrame, topk: pl.DataFrame) -> Iterator[str]:
    yield format_bootstrap_interval(compute_ir, daily["excess"].to_numpy()[None])
    yield f"{daily['turnover'].mean() / 2:.2%}"
    yield f"{daily['excess'].mean() * REGIONS['cn'].days_per_year:.1%}"
    yield " ".join(f"{compute_ir(fold['excess'].to_numpy()):.2f}" for fold in daily.partition_by("fold"))
    if daily is not topk:
        yield format_ir_gain(daily, topk)
        yield format_ir_gain(*(frame.filter(fold=TEST_YEARS[-1][0]) for frame in (daily, topk)))
        yield f"{compute_tracking_error(daily):.2%}"
        # Until a fold's first open the account is in cash, which the forecast does not describe.
        for days in (daily, daily.filter(pl.col("date") > pl.col("date").min().over("fold"))):
            yield f"{compute_tracking_error(days) / (days['predicted_tracking_error'] ** 2).mean() ** 0.5:.2f}"


def print_comparison(cache_directory: Path, data: str, cost_cases: list[str], arms: dict[str, dict]) -> None:
    for case in cost_cases:
        topk = backtest_folds(cache_directory, data, COST_CASES[case] | {"strategy": "topk"})
        print(data, case, "topk", *iter_cells(topk, topk), sep=" | ", flush=True)
        for arm, overrides in arms.items():
            daily = backtest_folds(cache_directory, data, COST_CASES[case] | {"strategy": "optimizer"} | overrides)
            print(data, case, arm, *iter_cells(daily, topk), sep=" | ", flush=True)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--data", nargs="+", default=["csi300", "csi500"])
    parser.add_argument("--costs", nargs="+", default=list(COST_CASES), choices=COST_CASES)
    parser.add_argument("--settings", default="optimizer = {}", help="TOML: a table of [backtest] keys for each arm")
    options = parser.parse_args()
    update_cache(options.cache, options.data, options.workers)
    print(
        "data | costs | strategy | IR | one-way turnover | mean excess return | IR by fold | IR less topk's"
        " | in the last fold | tracking error | over predicted | without first days",
        flush=True,
    )
    jobs = [(options.cache, data, options.costs, tomllib.loads(options.settings)) for data in options.data]
    list(map_in_processes(print_comparison, jobs, options.workers))


if __name__ == "__main__":
    main()
