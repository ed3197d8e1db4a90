"""The optimizer's CPU time, and its realized over predicted tracking error, from 2018 to 2021.

python -m benchmarks.portfolio [DATA_SET...] [--cases NAME...]

A data set is a directory of ../shared/data, or a number of simulated constituents. The scores are those of a Ridge
regression on 18 rolling statistics, fitted on 2016 and 2017.
"""

import argparse
import time
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from alphalode_factors.data.market import Market
from alphalode_ingest.simulator import simulate_market
from alphalode_portfolio import TradingMarket, run_backtest
from alphalode_proto.v1.data_pb2 import Simulation
from alphalode_research.config.campaign import resolve_campaign
from alphalode_research.config.trading import BacktestConfig

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
FIRST_DATE, LAST_DATE = date(2016, 1, 1), date(2021, 12, 31)
HORIZON = 10
CASES = {
    "default": {},
    "fees only": {"impact": 0, "max_participation": 0},
    "market-neutral": {"market_neutral": True},
    "tight limits": {"max_tracking_error": 0.015, "max_style_exposure": 0.1},
}


def build_settings(**overrides: object) -> BacktestConfig:
    """Return the `[backtest]` table of the `default` preset, with `overrides`."""
    return resolve_campaign({"name": "c", "data": "d", "backtest": overrides}).backtest


def load_market(name: str, first_date: date = FIRST_DATE, last_date: date = LAST_DATE) -> Market:
    if name.isdigit():
        return simulate_market(Simulation(members=int(name), years=6, effects=3))[0]
    bars = pl.read_parquet(DATA_DIRECTORY / name / "bars.parquet").with_columns(pl.col("date").cast(pl.Date))
    bars = bars.filter(pl.col("date").is_between(first_date, last_date)).sort("ticker", "date")
    members = pl.read_csv(DATA_DIRECTORY / name / "members.csv", try_parse_dates=True)
    return Market(bars, members.with_columns(pl.col("end").fill_null(LAST_DATE)))


def compute_ridge_scores(bars: pl.DataFrame) -> pl.DataFrame:
    """Fit on the first third of the days, and score the rest."""
    opens, close = pl.col("open"), pl.col("close")
    returns, log_value = close.pct_change(), (close * pl.col("volume")).log()
    series = (
        returns,
        (opens / close.shift()).log(),
        (pl.col("high") / close).log(),
        log_value - log_value.rolling_mean(120),
    )
    features = [values.rolling_mean(window) for values in series for window in (5, 20, 60)]
    features += [values.rolling_std(window) for values in (returns, log_value) for window in (5, 20, 60)]
    columns = [*features, opens.shift(-HORIZON - 1) / opens.shift(-1)]
    frame = bars.select("date", *(column.over("ticker").alias(str(index)) for index, column in enumerate(columns)))
    ranks = frame.select(((pl.exclude("date").rank() / pl.exclude("date").count()).over("date") - 0.5).fill_null(0))
    dates = bars["date"].unique().sort()
    training = ranks.filter(bars["date"] < dates[len(dates) // 3 - HORIZON - 1]).to_numpy()
    gram = training.T @ training / len(training)
    coefficients = np.linalg.solve(gram[:-1, :-1] + 0.02 * np.eye(len(features)), gram[:-1, -1])
    scores = bars.select("date", "ticker", score=pl.Series(ranks.to_numpy()[:, :-1] @ coefficients))
    return scores.filter(pl.col("date") >= dates[len(dates) // 3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=["csi300", "csi500", "sp500", "3000"])
    parser.add_argument("--cases", nargs="+", default=["default"], choices=CASES)
    options = parser.parse_args()
    for name in options.data:
        data = load_market(name)
        scores = compute_ridge_scores(data.bars)
        for case in options.cases:
            start = time.process_time()
            market = TradingMarket.from_market(data, "us" if name == "sp500" else "cn", build_settings(**CASES[case]))
            result = run_backtest(market, scores)
            summary, failure_count = result.summary, (result.balances["failure"] != "").sum()
            print(
                f"{name:7} {case:18} {summary.days} days, {time.process_time() - start:5.1f} s of CPU, "
                f"tracking error {summary.tracking_error:.2%}, "
                f"{summary.tracking_error / (summary.predicted_tracking_error or np.nan):.2f} of predicted, "
                f"{failure_count} failed days",
                flush=True,
            )


if __name__ == "__main__":
    main()
