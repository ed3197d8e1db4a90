"""Checks that new bars start early enough to reproduce the factor values that a prediction model was fitted on."""

from collections.abc import Mapping, Sequence

import numpy as np

from alphalode_common.errors import BadInput
from alphalode_factors import engine
from alphalode_factors.engine import Panel, Sample
from alphalode_factors.language import Node, compute_lookback

CONVERGENCE_TOLERANCE = 1e-3  # Relative to a day's range from the 10th to the 90th percentile.
MIN_CONVERGED_SHARE = 0.9  # Of the constituents; the rest may have had long suspensions.


def check_history(names_by_graph: Mapping[Node, str], sample: Sample, training_panel: Panel) -> list[str]:
    """Raise `BadInput` if too few days precede the first day of `sample`. Return warnings about single tickers."""
    panel, available_days = sample.panel, sample.first_day
    if panel.dates[0] <= training_panel.dates[0] or not names_by_graph:
        return []
    lookbacks = {graph: compute_lookback(graph) for graph in names_by_graph}
    longest = max(lookbacks, key=lambda graph: lookbacks[graph] or 0)
    required_days = lookbacks[longest] or 0
    error_prefix = f"the history is too short: it has {available_days} trading days before {sample.dates[0]}"
    if required_days > available_days:
        raise BadInput(
            f"{error_prefix}, and {names_by_graph[longest]} reads {required_days}. Import bars that begin earlier"
        )
    if unconverged := _find_unconverged_graphs(
        [graph for graph in names_by_graph if lookbacks[graph] is None], training_panel, available_days
    ):
        raise BadInput(
            f"{error_prefix}, and {names_by_graph[unconverged[0]]} still depends on older ones. "
            f"Import bars that begin earlier; from {training_panel.dates[0]} is always enough"
        )
    has_earlier_bars = np.isin(
        panel.tickers, np.array(training_panel.tickers)[_has_bars_before(training_panel, panel.dates[0])]
    )
    truncated_tickers = np.unique(
        sample.ticker[(sample.bar - panel.starts[sample.ticker] < required_days) & has_earlier_bars[sample.ticker]]
    )
    if not len(truncated_tickers):
        return []
    names = ", ".join(panel.tickers[ticker] for ticker in truncated_tickers[:3])
    return [
        f"{len(truncated_tickers)} constituents, such as {names}, have fewer than the {required_days} earlier bars "
        f"that {names_by_graph[longest]} reads, although they traded before this data begins. "
        "Scores would differ slightly on the full history."
    ]


def _has_bars_before(panel: Panel, day: np.datetime64) -> np.ndarray:
    return np.asarray(panel.dates[panel.day[panel.starts[:-1]]] < day)


def _find_unconverged_graphs(graphs: Sequence[Node], full_panel: Panel, day_count: int) -> list[Node]:
    """Return the `graphs` whose last values change when `full_panel` is truncated to `day_count` earlier days.

    An exponential mean converges regardless of its start, and a cumulative sum never does.
    """
    if not graphs:
        return []
    end = int(full_panel.day[full_panel.member].max())
    truncated_panel = full_panel.select_bars(
        np.flatnonzero(full_panel.day >= end - min(day_count, end // 2)), len(full_panel.dates)
    )
    day = full_panel.dates[end].item()
    full_values, truncated_values = (
        engine.compute_values(Sample.from_panel(panel, day, day), graphs) for panel in (full_panel, truncated_panel)
    )

    def has_converged(expected: np.ndarray, actual: np.ndarray) -> bool:
        low, high = np.quantile(finite, [0.1, 0.9]) if len(finite := expected[np.isfinite(expected)]) else (0, 0)
        is_close = np.isclose(expected, actual, rtol=1e-9, atol=CONVERGENCE_TOLERANCE * (high - low), equal_nan=True)
        return bool(is_close.mean() >= MIN_CONVERGED_SHARE)

    return [
        graph for graph, *pair in zip(graphs, full_values, truncated_values, strict=True) if not has_converged(*pair)
    ]
