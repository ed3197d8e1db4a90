"""XAlpha's `[search]` and `[admission]` tables. Defaults are the paper's, except where it publishes none."""

from typing import ClassVar, Literal

from pydantic import Field

from alphalode_research.config.table import ConfigTable


class EvolutionConfig(ConfigTable):
    admission_rule: ClassVar[str] = "staged"

    rule: Literal["evolution"] = Field(description="XAlpha's evolutionary search, in cycles of one theme each.")
    generations: int = Field(default=10, ge=0, le=1000, description="Rounds in a cycle after its seed round.")
    theme: str = Field(default="", max_length=400, description="Fixes the theme of every cycle.")
    guided_cycles: int = Field(default=5, ge=0, description="Coarse-guided cycles before memory-driven routing begins.")
    paths: int = Field(default=3, ge=1, le=8, description="Research paths that each agent gets. Not from the paper.")
    novelty_interval: int = Field(default=4, ge=0, description="Generations between injections; 0 is never.")
    novelty_share: float = Field(default=0.5, gt=0, le=1, description="Fresh seeds, as a share of the slots.")
    mutation: float = Field(default=0.4, gt=0, description="Sampling weight of mutation. Not from the paper.")
    crossover: float = Field(default=0.4, ge=0, description="Sampling weight of crossover. Not from the paper.")
    refinement: float = Field(default=0.2, ge=0, description="Sampling weight of refinement. Not from the paper.")
    elite_priority: float = Field(
        default=2, gt=0, description="Multiplier of an elite parent's sampling weight. Not from the paper."
    )


class RollingWindowConfig(ConfigTable):
    fit_months: int = Field(default=60, ge=1, le=600, description="Length of a window's fit period, in months.")
    test_months: int = Field(default=6, ge=1, le=120, description="Length of a window's test period, in months.")
    step_months: int = Field(default=3, ge=1, le=120, description="Months between the starts of consecutive windows.")
    fit_rank_ic: float = Field(
        default=0.005, description="Minimum RankIC in a window's fit period. Not from the paper."
    )
    fit_rank_icir: float = Field(
        default=0.05, description="Minimum RankICIR in a window's fit period. Not from the paper."
    )
    fit_positive: float = Field(
        default=0.5, ge=0, le=1, description="Minimum share of positive days in a fit period. Not from the paper."
    )


class NormalGateConfig(ConfigTable):
    percentile: float = Field(
        default=60, ge=0, le=100, description="Percentile of the generation's RankICs that a factor must reach."
    )
    secondary_percentile: float = Field(
        default=50, ge=0, le=100, description="Percentile that one of IC, ICIR and RankICIR must reach."
    )
    min_rank_ic: float = Field(default=0.005, description="Minimum RankIC.")
    min_positive: float = Field(default=0.5, ge=0, le=1, description="Minimum share of days with a positive RankIC.")
    warm_up_share: float = Field(
        default=0.45, gt=0, le=1, description="Share that passes during warm-up, when the static thresholds are off."
    )
    min_windows: int = Field(default=4, ge=1, description="Minimum number of rolling windows.")
    min_tested_windows: int = Field(
        default=3, ge=1, description="Minimum number of rolling windows with a test RankIC."
    )
    min_pass_rate: float = Field(
        default=0.25,
        ge=0,
        le=1,
        description="Minimum share of windows whose fit period meets the thresholds of `admission.rolling`.",
    )
    min_test_rank_ic: float = Field(default=-0.005, description="Minimum mean of the windows' test RankICs.")
    min_test_positive: float = Field(
        default=0.45, ge=0, le=1, description="Minimum share of windows with a positive test RankIC."
    )
    min_test_rank_icir: float = Field(
        default=-0.05, description="Minimum ratio of mean to standard deviation of the windows' test RankICs."
    )


class EliteGateConfig(NormalGateConfig):
    percentile: float = Field(
        default=80, ge=0, le=100, description="Percentile of the generation's RankICs that a factor must reach."
    )
    secondary_percentile: float = Field(
        default=70, ge=0, le=100, description="Percentile that one of IC, ICIR and RankICIR must reach."
    )
    min_rank_ic: float = Field(default=0.01, description="Minimum RankIC.")
    min_positive: float = Field(default=0.55, ge=0, le=1, description="Minimum share of days with a positive RankIC.")
    warm_up_share: float = Field(
        default=0.15, gt=0, le=1, description="Share that passes during warm-up, when the static thresholds are off."
    )
    min_windows: int = Field(default=5, ge=1, description="Minimum number of rolling windows.")
    min_tested_windows: int = Field(
        default=5, ge=1, description="Minimum number of rolling windows with a test RankIC."
    )
    min_pass_rate: float = Field(
        default=0.55,
        ge=0,
        le=1,
        description="Minimum share of windows whose fit period meets the thresholds of `admission.rolling`.",
    )
    min_test_rank_ic: float = Field(default=0.01, description="Minimum mean of the windows' test RankICs.")
    min_test_positive: float = Field(
        default=0.6, ge=0, le=1, description="Minimum share of windows with a positive test RankIC."
    )
    min_test_rank_icir: float = Field(
        default=0.1, description="Minimum ratio of mean to standard deviation of the windows' test RankICs."
    )


class StagedConfig(ConfigTable):
    rule: Literal["staged"] = Field(description="XAlpha's normal gate, elite gate and library admission.")
    warm_up: int = Field(
        default=2, ge=0, description="Rounds at a cycle's start without the static gates. Not from the paper."
    )
    max_correlation: float = Field(
        default=0.95, gt=0, le=1, description="Correlation at or above which a candidate is redundant."
    )
    pool: Literal["top-k", "hybrid"] = Field(
        default="hybrid", description="Selection method for a full pool. Not from the paper."
    )
    parents: int = Field(default=80, ge=1, le=1024, description="The parent pool's size.")
    archive: int = Field(default=40, ge=1, le=256, description="The elite archive's size. Not from the paper.")
    archive_quota: float = Field(
        default=0.1, ge=0, le=1, description="Share of the archive reserved for new elites. Not from the paper."
    )
    novelty_forwarded: int = Field(
        default=16, ge=1, description="Fresh seeds that reach the second screen. Not from the paper."
    )
    novelty_percentile: float = Field(
        default=65,
        ge=0,
        le=100,
        description="Percentile of the fresh seeds' ICIR and RankICIR that a fresh seed must reach.",
    )
    library_score: float = Field(
        default=0.75, ge=0, lt=1, description="Alpha score that a factor must exceed to enter the library."
    )
    library_share: float = Field(
        default=0.5, gt=0, le=1, description="Share of the elites above `library_score` that is admitted."
    )
    library_budget: int = Field(default=6, ge=1, description="Maximum number of factors in one library admission.")
    rolling: RollingWindowConfig = Field(
        default=RollingWindowConfig(), description="The rolling windows of both gates."
    )
    normal: NormalGateConfig = Field(
        default=NormalGateConfig(), description="The gate to the parent pool, on the training segment."
    )
    elite: EliteGateConfig = Field(
        default=EliteGateConfig(), description="The gate to the elite archive, on training and confirmation together."
    )
