"""Everything that computes on bars: values, statistics and checks.

On one kind of CPU every figure is bit-identical whatever the batch, the threads or the state of any cache.
"""

from alphalode_factors import MIN_MEMBERS
from alphalode_factors.engine.baseline import Baseline, BaselineFit
from alphalode_factors.engine.checks import (
    SCALE_THRESHOLD,
    CoverageLoss,
    NumericalCheck,
    check_numerics,
    compute_scale_correlation,
    find_coverage_loss,
    passes_future_noise_test,
    passes_truncation_test,
)
from alphalode_factors.engine.evaluation import evaluate_graphs
from alphalode_factors.engine.panel import Panel, align_to_bars
from alphalode_factors.engine.pool import (
    Contribution,
    Pool,
    PoolStatistics,
    compute_contributions,
    compute_correlation_matrix,
    score_against_pool,
)
from alphalode_factors.engine.sample import Factor, Sample, compute_values
from alphalode_factors.engine.scores import (
    DailyIc,
    FactorStatistics,
    PreparedFactor,
    compute_daily_ics,
    prepare_factors,
    rank_factors,
)
from alphalode_factors.engine.statistics import Summary, compute_newey_west_t, summarize_series

__all__ = [
    "MIN_MEMBERS",
    "SCALE_THRESHOLD",
    "Baseline",
    "BaselineFit",
    "Contribution",
    "CoverageLoss",
    "DailyIc",
    "Factor",
    "FactorStatistics",
    "NumericalCheck",
    "Panel",
    "Pool",
    "PoolStatistics",
    "PreparedFactor",
    "Sample",
    "Summary",
    "align_to_bars",
    "check_numerics",
    "compute_contributions",
    "compute_correlation_matrix",
    "compute_daily_ics",
    "compute_newey_west_t",
    "compute_scale_correlation",
    "compute_values",
    "evaluate_graphs",
    "find_coverage_loss",
    "passes_future_noise_test",
    "passes_truncation_test",
    "prepare_factors",
    "rank_factors",
    "score_against_pool",
    "summarize_series",
]
