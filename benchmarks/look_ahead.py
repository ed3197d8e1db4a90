"""Tests the look-ahead limit against real factors and planted leaks, on data up to 2021."""

from datetime import date

import numpy as np
import polars as pl

from alphalode_factors import engine
from alphalode_factors.data.market import Market
from alphalode_factors.engine.plausibility import compute_rank_ic_limit, find_implausible_window, get_test_horizons
from alphalode_factors.language import BASE_FIELDS, compile_factor, get_builtin_factors
from benchmarks.common import DATA_DIRECTORY

FIRST_DAY, LAST_DAY = date(2010, 6, 1), date(2021, 12, 31)
HORIZONS = (1, 5, 10, 20, 60, 250)
WINDOW_DAYS = (1, 2, 3, 5, 10, 20, 40, 80, 160, 320, 640, 1280, 2000)
SMALL_UNIVERSE = 25


def load_markets(name: str) -> dict[str, Market]:
    """Return the index `name`, and a random sample of its tickers with the longest histories."""
    bars = pl.scan_parquet(DATA_DIRECTORY / name / "bars.parquet").filter(pl.col("date") <= LAST_DAY)
    prices = bars.select("date", "ticker", pl.col(BASE_FIELDS).cast(pl.Float64)).sort("ticker", "date").collect()
    longest = prices.group_by("ticker").len().sort("len", "ticker", descending=True).head(150)
    tickers = longest.sample(SMALL_UNIVERSE, seed=0)["ticker"].implode()
    return {
        name: Market(prices, pl.read_csv(DATA_DIRECTORY / name / "members.csv", try_parse_dates=True)),
        f"{name}, {SMALL_UNIVERSE} tickers": Market(prices.filter(pl.col("ticker").is_in(tickers))),
    }


def compute_max_limit_ratio(sample: engine.Sample, daily: np.ndarray) -> float:
    """Return the highest absolute mean RankIC as a fraction of its limit, over all windows of `WINDOW_DAYS`."""
    valid = np.isfinite(daily)
    cumulative, member_count = np.cumsum([0, *daily[valid]]), float(np.median(sample.labeled_counts[valid]))
    return max(
        float(np.abs(cumulative[days:] - cumulative[:-days]).max())
        / (days * compute_rank_ic_limit(days, sample.horizon, member_count))
        for days in WINDOW_DAYS
        if days < len(cumulative)
    )


def build_leaks(bars: pl.DataFrame) -> pl.DataFrame:
    close = pl.col("close")
    bars = bars.with_columns(next_return=(close.shift(-1) / close - 1).over("ticker"))
    next_return = pl.col("next_return")
    noise = pl.Series(np.random.default_rng(0).normal(size=bars.height))
    return bars.select(
        ten_days=(close.shift(-10) / close).over("ticker"),
        next_day=next_return,
        fifth_day=(close.shift(-5) / close.shift(-4)).over("ticker"),
        next_day_in_noise=next_return / next_return.std().over("date") + 3 * noise,
        next_gap=(pl.col("open").shift(-1) / close).over("ticker"),
    )


def main() -> None:
    graphs = [compile_factor(factor.code) for name in ("classic", "alpha158") for factor in get_builtin_factors(name)]
    print(f"{len(graphs)} real factors")
    for index_name in ("csi300", "csi500", "sp500"):
        for name, market in load_markets(index_name).items():
            panel = engine.Panel.from_market(market)
            samples = {horizon: engine.Sample.from_panel(panel, FIRST_DAY, LAST_DAY, horizon) for horizon in HORIZONS}
            for horizon, sample in samples.items():
                series = [daily.rank_ic for daily in engine.compute_daily_ics(sample, graphs)]
                rank_ic = max(abs(engine.summarize_series(daily).mean) for daily in series)
                ratio = max(compute_max_limit_ratio(sample, daily) for daily in series)
                print(
                    f"{name}, horizon {horizon}: highest RankIC {rank_ic:.3f}, highest ratio to the limit {ratio:.2f}"
                )
            tested = [samples[horizon] for horizon in get_test_horizons(10)]
            refused = {
                leak.name: bool(find_implausible_window(tested, leak.to_numpy())) for leak in build_leaks(market.bars)
            }
            print(f"{name}, leaks refused at horizon 10: {refused}", flush=True)


if __name__ == "__main__":
    main()
