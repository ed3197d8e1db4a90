"""The corpus as written, run ticker by ticker and scored day by day. Its primitives are computed beforehand."""

from typing import Any

import numpy as np
import pandas as pd

from alphalode_factors.engine import evaluate_graphs
from alphalode_factors.language import PRIMITIVES
from benchmarks.common import CORPUS_PATH
from benchmarks.evaluator.harness import Harness, print_agreement, print_speedup, time_best_run


def compute_daily_ics(values: pd.Series, label: pd.Series) -> list[pd.Series]:
    """Return the daily IC and RankIC, from one grouped pass each, as Qlib's `calc_ic` computes them."""
    days = pd.DataFrame({"value": values, "label": label}).groupby(level="datetime")
    return [days.apply(lambda day, name=name: day.value.corr(day.label, name)) for name in ("pearson", "spearman")]


def run_benchmark(harness: Harness) -> None:
    sources, functions = harness.draw_factors(harness.corpus, 32), dict[str, Any]()
    exec(CORPUS_PATH.read_text(), functions)  # Only this benchmark executes factor source; the product never does.
    primitives = evaluate_graphs(harness.panel, [primitive.graph for primitive in PRIMITIVES.values()])
    bars = harness.labeled_bars.with_columns(**dict(zip(PRIMITIVES, primitives, strict=True))).to_pandas()
    bars = bars.rename(columns={"date": "datetime"})
    tickers = [frame.set_index("datetime") for _, frame in bars.groupby("ticker")]
    is_labeled = bars.label.notna().to_numpy()
    label = bars[is_labeled].set_index(["datetime", "ticker"]).label

    def compute_mean_rank_ic(name: str) -> float:
        values = np.concatenate([np.asarray(functions[name](frame), float) for frame in tickers])[is_labeled]
        return float(
            compute_daily_ics(pd.Series(np.where(np.isinf(values), np.nan, values), label.index), label)[1].mean()
        )

    with np.errstate(all="ignore"):
        peer_seconds, peer_scores = time_best_run(lambda: [compute_mean_rank_ic(name) for name in sources], 1)
    engine_seconds, engine_scores = harness.time_engine(sources)
    print_speedup("pandas", peer_seconds, engine_seconds, len(sources), 250)
    print_agreement(peer_scores, engine_scores)
