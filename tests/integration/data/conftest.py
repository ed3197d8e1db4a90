from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from alphalode_ingest.market_data import read_market
from alphalode_proto.v1.data_pb2 import ImportOptions


@pytest.fixture
def bars():
    """Two tickers over the ten weekdays from 6 January 2020. AAA has rows 2 to 11 of a CSV file, BBB rows 12 to 21."""
    days = [date(2020, 1, day) for day in (6, 7, 8, 9, 10, 13, 14, 15, 16, 17)]
    rows = [
        (
            day,
            ticker,
            price + day_index,
            price + day_index + 2.5,
            price + day_index - 1.25,
            price + day_index + 0.75,
            1_250_000.0 + 10_000 * day_index,
        )
        for ticker, price in (("AAA", 1200.0), ("BBB", 100.5))
        for day_index, day in enumerate(days)
    ]
    return pl.DataFrame(rows, ["date", "ticker", "open", "high", "low", "close", "volume"], orient="row")


@pytest.fixture
def universe():
    """Adjusted bars of S00 to S11 on the 25 weekdays from 4 March 2024."""
    rng = np.random.default_rng(0)
    days = pl.date_range(date(2024, 3, 4), date(2024, 4, 5), eager=True).alias("date")
    days = days.filter(days.dt.weekday() <= 5)
    frames = []
    for index in range(12):
        close = (50 + 5 * index) * np.exp(rng.normal(0, 0.01, len(days)).cumsum())
        prices = {"open": close * rng.uniform(0.995, 1.005, len(days)), "high": close * 1.01, "low": close * 0.99}
        volume = 100.0 * rng.integers(5_000, 20_000, len(days))
        frames.append(
            pl.DataFrame({"date": days, "ticker": f"S{index:02}", **prices, "close": close, "volume": volume})
        )
    return pl.concat(frames)


@pytest.fixture
def cases():
    """The directory of synthetic files that reproduce vendors' conventions and data errors."""
    return Path(__file__).parent / "cases"


@pytest.fixture
def save(tmp_path):
    def save_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path) if path.suffix == ".parquet" else content.write_csv(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save_file


@pytest.fixture
def load(save):
    """Imports paths, or one frame or text as bars.csv. `members` and `benchmark` may also be frames or text."""

    def load_market(source, members=None, benchmark=None, onto=None, **options):
        market, report = read_market(
            source if isinstance(source, list) else [save("bars.csv", source)],
            ImportOptions(**options),
            None if members is None else save("index/members.csv", members),
            None if benchmark is None else save("index/benchmark.csv", benchmark),
            onto,
        )
        assert report.rows == report.added + sum(entry.rows for entry in report.dropped)
        return market, report

    return load_market
