"""Alpha158 by Qlib's expression engine, in one request from its own files, and scored by calc_ic."""

import tempfile
from pathlib import Path

import numpy as np

from alphalode_factors.language import BASE_FIELDS
from benchmarks.evaluator.harness import FIRST_DAY, LAST_DAY, Harness, print_agreement, print_speedup
from tests.support.qlib_process import call_in_qlib


def _write_qlib_data(harness: Harness, directory: Path) -> None:
    panel, members = harness.panel, harness.market.members
    assert members is not None
    for name in ("calendars", "instruments"):
        (directory / name).mkdir()
    (directory / "calendars" / "day.txt").write_text("\n".join(map(str, panel.dates)))
    intervals = members.filter(members["ticker"].is_in(list(panel.tickers)))
    intervals.write_csv(directory / "instruments" / "all.txt", separator="\t", include_header=False)
    for ticker, first, end in zip(panel.tickers, panel.starts, panel.starts[1:], strict=False):
        day, ticker_directory = panel.day[first:end], directory / "features" / ticker.lower()
        ticker_directory.mkdir(parents=True)
        for name in BASE_FIELDS:
            stored = np.full(day[-1] - day[0] + 2, np.nan, "<f4")
            stored[0], stored[1 + day - day[0]] = day[0], panel.columns[name][first:end]
            stored.tofile(ticker_directory / f"{name}.day.bin")


def time_qlib(directory: str, expressions: list[str], first: str, last: str) -> tuple[float, list[float]]:
    """Return the seconds that Qlib takes, and the mean RankIC of each expression. Runs in Qlib's environment."""
    import time

    import numpy as np
    import pandas as pd
    import qlib
    from qlib.contrib.eva.alpha import calc_ic
    from qlib.data import D

    qlib.init(provider_uri=directory, kernels=1, logging_level="ERROR")
    label = pd.read_csv(f"{directory}/labels.csv", index_col=[0, 1], parse_dates=["datetime"]).label
    start = time.perf_counter()
    with np.errstate(all="ignore"):
        features = D.features(D.instruments("all"), expressions, first, last)
        features = features.reindex(label.index).replace([np.inf, -np.inf], np.nan)
        rank_ics = [float(calc_ic(features[name], label)[1].mean()) for name in features]
    return time.perf_counter() - start, rank_ics


def run_benchmark(harness: Harness) -> None:
    sources = harness.draw_factors(harness.alpha158, 16)
    labels = harness.labeled_bars.drop_nulls("label").select(instrument="ticker", datetime="date", label="label")
    with tempfile.TemporaryDirectory() as directory:
        _write_qlib_data(harness, Path(directory))
        labels.write_csv(Path(directory, "labels.csv"))
        peer_seconds, peer_scores = call_in_qlib(
            time_qlib, directory, list(sources.values()), str(FIRST_DAY), str(LAST_DAY)
        )
    engine_seconds, engine_scores = harness.time_engine(sources)
    print_speedup("Qlib", peer_seconds, engine_seconds, len(sources), 100)
    print_agreement(peer_scores, engine_scores)
