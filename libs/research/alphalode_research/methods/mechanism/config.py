"""The `[search]` and `[admission]` tables of the mechanism miner."""

from typing import ClassVar, Literal

from pydantic import Field

from alphalode_research.config.table import ConfigTable
from alphalode_research.significance import DEFAULT_SIGMAS


class MechanismSearchConfig(ConfigTable):
    admission_rule: ClassVar[str] = "trial-counted"

    rule: Literal["mechanisms"] = Field(description="Allocates the slots among mechanism types.")
    floor: float = Field(
        default=0.15, ge=0, le=0.2, description="Minimum share of the slots for each of the five mechanism types."
    )
    group: int = Field(default=8, ge=1, le=32, description="Maximum number of directions in one planner call.")
    history: int = Field(default=3, ge=1, le=10, description="Rounds that the briefing summarises.")
    distil_every: int = Field(default=3, ge=0, description="Rounds between rewrites of the memory; 0 is never.")
    themes: bool = Field(
        default=True, description="Group trials by theme, and return a repeated theme to the proposer once."
    )
    lineage: bool = Field(default=True, description="Include the results of each parent's children in prompts.")
    picked: float = Field(
        default=0.2, ge=0, le=1, description="Share of the slots that get a parent by rule-based selection."
    )
    retire_after: int = Field(
        default=5, ge=1, description="Number of children after which a parent is no longer selected."
    )


class TrialCountedConfig(ConfigTable):
    rule: Literal["trial-counted"] = Field(
        description="Accepts by a t-statistic threshold that rises with the number of trials."
    )
    min_coverage: float = Field(default=0.5, gt=0, le=1, description="Minimum share of constituents with a value.")
    max_correlation: float = Field(default=0.7, gt=0, le=1, description="Maximum rank correlation with another factor.")
    beyond_baseline: bool = Field(
        default=False, description="Correlation and partial t also cover the classic set and the prediction's baseline."
    )
    sigmas: float = Field(
        default=DEFAULT_SIGMAS,
        gt=0,
        le=8,
        description="The t-statistic threshold of a single test, before the Bonferroni correction.",
    )
    min_monotonicity: float = Field(
        default=0.6, ge=-1, le=1, description="Minimum rank correlation of decile and return."
    )
    confirmation_t: float = Field(default=2.0, description="Minimum partial t on the confirmation segment.")
    robust_t: bool = Field(default=False, description="Use the small-sample t. False is Newey-West.")
    false_positive_rate: float = Field(
        default=0, ge=0, le=0.5, description="Bound on false acceptances under an adaptive search; 0 is no bound."
    )
    order: Literal["slot", "strongest"] = Field(
        default="slot", description="Order in which a round's trials are judged."
    )
    pooled: bool = Field(default=False, description="Apply the t threshold to training and confirmation together.")
    screen: float = Field(
        default=0.7, gt=0, le=1, description="If `pooled`, the share of the t threshold that training alone must reach."
    )
