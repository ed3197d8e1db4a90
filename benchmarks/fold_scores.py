"""Computes and caches the `default` preset's out-of-sample scores on the walk-forward folds up to 2021.

python -m benchmarks.fold_scores --cache DIRECTORY [--data NAME...]

Each fold is one campaign with seed 0. To save time, its prediction blends Ridge with one tree model, not the preset's
seven. The data set `csi300-attached` is csi300 with industries, share counts and index weights.
"""

import argparse
import os
from pathlib import Path

import polars as pl

import alphalode
from alphalode_evaluator import model_inputs
from alphalode_prediction.comparison import ALL_ORIGINS, ModelComparison
from alphalode_research import selection
from alphalode_research.config.segments import parse_period
from benchmarks.campaigns import create_evaluation_context, map_in_processes, open_temporary_home, run_campaign
from benchmarks.common import DATA_DIRECTORY
from benchmarks.study import TEST_YEARS, get_segment_years

ATTACHED_DATA = "csi300-attached"
ATTACHED_FIELDS = ["industry", "market_cap", "float_market_cap", "turnover"]


def import_fold_data(data: str) -> None:
    alphalode.import_data(DATA_DIRECTORY / data.removesuffix("-attached"), data)
    if data == ATTACHED_DATA:
        industries = pl.read_csv(DATA_DIRECTORY / "ashare" / "industry.csv", infer_schema=False)
        alphalode.attach_data(data, industries.select("ticker", "start", "end", industry="l1"), group=["industry"])
        alphalode.attach_data(data, DATA_DIRECTORY / "ashare" / "shares.parquet")
        alphalode.attach_data(data, DATA_DIRECTORY / "csi300" / "weights.parquet", role="weights")


def get_fold_directory(cache_directory: Path, data: str, test_years: tuple[int, int]) -> Path:
    return cache_directory / f"{data}-{test_years[0]}"


def write_fold(output_directory: Path, data: str, test_years: tuple[int, int]) -> None:
    """Write the fold's `factors`, `rank_ic` and `scores` as Parquet."""
    with open_temporary_home():
        import_fold_data(data)
        years = get_segment_years(data.removesuffix("-attached"), test_years)
        ledger = run_campaign(data, "default", 0, years, f"fields = {ATTACHED_FIELDS}" if data == ATTACHED_DATA else "")
        evaluation, segments = create_evaluation_context(ledger), ledger.started.scope.segments
        selected = selection.build_selection(ledger, settings={"forests": [{}]})
        comparison = ModelComparison(
            model_inputs.build_features(evaluation, selected, selection.get_full_period(segments)),
            selection.parse_selection_settings(selected)[0],
            parse_period(segments.confirmation)[1],
            evaluation.get_sample(segments.validation, parse_period(segments.validation)[1]),
        )
        model = comparison.score_model(ALL_ORIGINS, 0)
    factors = [(factor.code, True) for factor in selected.factors]
    factors += [(factor.code, False) for factor in selected.runners_up]
    output_directory.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(factors, ["code", "is_accepted"], orient="row").write_parquet(output_directory / "factors.parquet")
    pl.DataFrame({"rank_ic": model.daily.rank_ic}).write_parquet(output_directory / "rank_ic.parquet")
    model.prediction.to_frame().write_parquet(output_directory / "scores.parquet")  # Last: it marks a complete fold.


def update_cache(cache_directory: Path, data_sets: list[str], worker_count: int) -> None:
    """Compute the folds of `data_sets` that `cache_directory` lacks."""
    jobs = [
        (get_fold_directory(cache_directory, data, years), data, years) for data in data_sets for years in TEST_YEARS
    ]
    if missing_jobs := [job for job in jobs if not (job[0] / "scores.parquet").exists()]:
        list(map_in_processes(write_fold, missing_jobs, worker_count))


def read_folds(cache_directory: Path, data: str, table: str) -> list[pl.DataFrame]:
    return [
        pl.read_parquet(get_fold_directory(cache_directory, data, years) / f"{table}.parquet") for years in TEST_YEARS
    ]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cache", type=Path, required=True, help="the directory of the folds' scores")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    return parser


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--data", nargs="+", default=["csi300", "csi500", ATTACHED_DATA])
    options = parser.parse_args()
    update_cache(options.cache, options.data, options.workers)


if __name__ == "__main__":
    main()
