"""Checks that a campaign's segments are long enough for the rolling windows, and shortens the windows to fit."""

from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.methods.xalpha.config import StagedConfig
from alphalode_research.month_windows import count_months

MIN_FIT_TO_TEST_RATIO = 2


def compute_max_fit_months(config: StagedConfig, segments: pb.Segments) -> int:
    """Return the largest `fit_months` that leaves each gate enough windows. The result is below 1 if there is none."""
    rolling, train_months = config.rolling, count_months(segments.train, segments.train)
    combined_months = (
        count_months(segments.train, segments.confirmation) if segments.HasField("confirmation") else train_months
    )
    return min(
        month_count - rolling.test_months - rolling.step_months * (max(gate.min_windows, gate.min_tested_windows) - 1)
        for month_count, gate in ((train_months, config.normal), (combined_months, config.elite))
    )


def check_segment_lengths(config: StagedConfig, segments: pb.Segments) -> None:
    rolling, actual = config.rolling, count_months(segments.train, segments.train)
    if rolling.fit_months > (max_fit := compute_max_fit_months(config, segments)):
        advice = f"fit_months = {max_fit} or less" if max_fit > 0 else "smaller fit_months, test_months and step_months"
        raise ValueError(
            f"segments.train spans {actual} months, and the rolling windows need "
            f"{actual + rolling.fit_months - max_fit}: "
            f"lengthen it, or set {advice} under [admission.rolling]"
        )


def render_rolling_table(campaign: CampaignConfig, segments: pb.Segments) -> str:
    """Return `[admission.rolling]` with the longest windows that fit `segments`, or "" if the preset's windows fit."""
    config = campaign.admission
    assert isinstance(config, StagedConfig)
    if config.rolling.fit_months <= compute_max_fit_months(config, segments):
        return ""
    for test_months, step_months in ((config.rolling.test_months, config.rolling.step_months), (3, 1), (1, 1)):
        rolling = config.rolling.model_copy(update={"test_months": test_months, "step_months": step_months})
        fit_months = compute_max_fit_months(config.model_copy(update={"rolling": rolling}), segments)
        if fit_months >= MIN_FIT_TO_TEST_RATIO * test_months:
            return (
                f"\n# Shortened to fit `train`; the preset has fit_months = {config.rolling.fit_months}.\n"
                "[admission.rolling]\n"
                f"fit_months = {fit_months}\ntest_months = {test_months}\nstep_months = {step_months}\n"
            )
    return ""
