"""XAlpha's scores, and its gates on one factor's statistics (equations 10 to 31)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from alphalode_factors.language import compute_discount
from alphalode_proto import v1 as pb
from alphalode_research.methods.xalpha.config import NormalGateConfig, RollingWindowConfig, StagedConfig
from alphalode_research.steps import Rejection

_IC_NORM = (0.015, 0.015)  # Center and scale.
_RANK_ICIR_NORM = (0.5, 0.5)  # Not from the paper. RankICIR across windows is far higher than across days.
_SECONDARY_METRICS = ("ic", "icir", "rank_icir")
_EPSILON = 1e-12


def normalize_metric(value: float, center_and_scale: tuple[float, float] = _IC_NORM) -> float:
    """Map `value` to (0, 1): the logistic function of its z-score, clipped at 3."""
    center, scale = center_and_scale
    return 1 / (1 + math.exp(-min(3.0, max(-3.0, (value - center) / scale))))


def compute_alpha_score(statistics: pb.SplitFigures) -> float:
    """Return the alpha score. On training and confirmation together, it is the library score."""
    return 0.7 * normalize_metric(statistics.rank_ic) + 0.3 * normalize_metric(statistics.ic)


def compute_share_count(count: int, share: float) -> int:
    """Return `count` * `share` rounded up, so that a small pool keeps its best member."""
    return math.ceil(count * share - 1e-9)


@dataclass(frozen=True)
class Robustness:
    """Summary of a factor's rolling windows. All fields but `windows` cover only windows with a valid test day."""

    windows: int
    tested: int = 0
    pass_rate: float = 0.0
    rank_ic: float = 0.0
    positive: float = 0.0
    rank_icir: float = 0.0
    worst: float = 0.0  # Mean test RankIC of the worst 20% of the windows.

    @property
    def score(self) -> float:
        return (
            0.25 * self.pass_rate
            + 0.30 * normalize_metric(self.rank_ic)
            + 0.20 * self.positive
            + 0.20 * normalize_metric(self.rank_icir, _RANK_ICIR_NORM)
            + 0.05 * normalize_metric(self.worst)
        )


def compute_robustness(statistics: pb.SplitFigures, rolling: RollingWindowConfig) -> Robustness:
    tested = [window for window in statistics.windows if window.HasField("test_rank_ic")]
    if not tested:
        return Robustness(len(statistics.windows))
    means = sorted(window.test_rank_ic for window in tested)
    return Robustness(
        windows=len(statistics.windows),
        tested=len(tested),
        pass_rate=fmean(
            window.fit_rank_ic >= rolling.fit_rank_ic
            and window.fit_rank_icir >= rolling.fit_rank_icir
            and window.fit_positive >= rolling.fit_positive
            for window in tested
        ),
        rank_ic=fmean(means),
        positive=fmean(mean > 0 for mean in means),
        rank_icir=fmean(means) / (stdev(means) + _EPSILON) if len(means) > 1 else 0.0,
        worst=fmean(means[: compute_share_count(len(means), 0.2)]),
    )


def find_rolling_rejection(robustness: Robustness, gate: NormalGateConfig) -> Rejection | None:
    minimums = (
        ("number of rolling windows", robustness.windows, gate.min_windows),
        ("number of rolling windows with values", robustness.tested, gate.min_tested_windows),
        ("share of rolling windows that fit", robustness.pass_rate, gate.min_pass_rate),
        ("mean RankIC after a rolling window", robustness.rank_ic, gate.min_test_rank_ic),
        ("share of rolling windows after which it held", robustness.positive, gate.min_test_positive),
        ("RankICIR across rolling windows", robustness.rank_icir, gate.min_test_rank_icir),
    )
    reasons = (f"its {name} is {value:.3g}, below {floor:g}" for name, value, floor in minimums if value < floor)
    return next((("rolling", reason) for reason in reasons), None)


def compute_percentile(population: Sequence[pb.SplitFigures], metric: str, percentile: float) -> float:
    return float(np.percentile([getattr(statistics, metric) for statistics in population], percentile))


def compute_static_thresholds(population: Sequence[pb.SplitFigures], gate: NormalGateConfig) -> pb.SplitFigures:
    """Return the thresholds of the static gate, relative to `population`."""
    thresholds = pb.SplitFigures(positive=gate.min_positive)
    thresholds.rank_ic = max(gate.min_rank_ic, compute_percentile(population, "rank_ic", gate.percentile))
    for metric in _SECONDARY_METRICS:
        setattr(thresholds, metric, compute_percentile(population, metric, gate.secondary_percentile))
    return thresholds


def find_static_rejection(actual: pb.SplitFigures, cutoffs: pb.SplitFigures) -> Rejection | None:
    if actual.rank_ic < cutoffs.rank_ic:
        return "strength", f"its RankIC {actual.rank_ic:.4f} is below this generation's bar of {cutoffs.rank_ic:.4f}"
    if all(getattr(actual, metric) < getattr(cutoffs, metric) for metric in _SECONDARY_METRICS):
        return "stability", "its IC, ICIR and RankICIR are all below this generation's bars"
    if actual.positive < cutoffs.positive:
        return "consistency", f"its RankIC is positive on {actual.positive:.1%} of days, below {cutoffs.positive:.0%}"
    return None


def has_return_shape(statistics: pb.SplitFigures) -> bool:
    """Return whether the top decile beats both the benchmark and the bottom decile."""
    return statistics.top_excess > 0 and statistics.long_short > 0


def compute_normal_score(evidence: pb.Evidence, complexity: float, config: StagedConfig) -> float:
    rolling_score = compute_robustness(evidence.train, config.rolling).score
    return (0.7 * compute_alpha_score(evidence.train) + 0.3 * rolling_score) * compute_discount(complexity)


def compute_elite_score(evidence: pb.Evidence, config: StagedConfig) -> float:
    robustness = compute_robustness(evidence.combined, config.rolling)
    return 0.7 * compute_alpha_score(evidence.combined) + 0.3 * (
        0.0 if find_rolling_rejection(robustness, config.elite) else robustness.score
    )
