"""The report's verdict: a headline, reasons and key estimates, limited to what the tests support."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_reporting import metrics
from alphalode_reporting.formatting import (
    IntervalEstimate,
    compare_to_zero,
    format_baseline,
    format_count,
    format_interval,
    format_number,
    format_period,
    format_times,
)
from alphalode_reporting.metrics import IC_FORMAT, RETURN_FORMAT
from alphalode_reporting.view_models.performance import OutOfSampleTest, list_out_of_sample_tests
from alphalode_research.config.trading import PredictionConfig
from alphalode_research.significance import compute_bonferroni_threshold


@dataclass(frozen=True)
class MetricTile:
    label: str
    estimate: IntervalEstimate
    spec: str


@dataclass(frozen=True)
class Verdict:
    tone: str  # "good", "open" (inconclusive) or "bad".
    basis: str
    headline: str
    reasons: list[str]
    tiles: list[MetricTile]
    in_sample: bool = False


def build_verdict(report_data: Dossier) -> Verdict:
    if report_data.HasField("evaluated"):
        return _build_eval_verdict(report_data)
    if test := next(
        (candidate for candidate in list_out_of_sample_tests(report_data) if not candidate.is_baseline_only), None
    ):
        return _build_test_verdict(report_data, test)
    return (
        _build_untested_verdict(report_data) if report_data.status.accepted else _build_no_factor_verdict(report_data)
    )


def _build_test_verdict(report_data: Dossier, test: OutOfSampleTest) -> Verdict:
    comparison, baseline_name = test.comparison, format_baseline(test.comparison)
    rank_ic_side, return_side = compare_to_zero(comparison.gain.rank_ic), compare_to_zero(comparison.gain.annual_return)
    segment_phrase = "On the hold-out" if test.segment == "hold-out" else "In validation"
    # Otherwise the baseline is only a comparison, and not an input of the prediction.
    includes_baseline = bool(test.settings[0].baseline)
    verb = "add to" if includes_baseline else "beat"
    settings = test.applied_settings
    cost_basis = settings.cost_basis
    if rank_ic_side == "above":
        return_clauses = {
            "above": f", and earned more {cost_basis}",
            "below": f", but earned less {cost_basis}",
            "unclear": f". The difference in return {cost_basis} is not significant",
        }
        headline = (
            f"{segment_phrase}, the prediction ranked stocks better "
            f"than {baseline_name} alone{return_clauses[return_side]}."
        )
    elif rank_ic_side == "below":
        headline = f"{segment_phrase}, the prediction ranked stocks worse than {baseline_name} alone."
    elif return_side == "below":
        headline = f"{segment_phrase}, the prediction earned less {cost_basis} than {baseline_name} alone."
    elif comparison.HasField("alone") and compare_to_zero(comparison.alone.skill.rank_ic) == "above":
        subject = "the prediction was" if test.supporting_factor_count else "were"
        headline = (
            f"{segment_phrase}, the factors predicted returns, but {subject} not shown to {verb} {baseline_name}."
        )
    else:
        headline = f"{segment_phrase}, the prediction was not shown to {verb} {baseline_name}."
    if not (test.selection.factors and test.settings[0].accepted):
        headline = f"No accepted factor took part. {headline}"
    if settings.overrides:
        headline = f"Settings differ from the campaign's. {headline}"
    if test.earlier_access_count:
        headline = f"Not a clean test. {headline}"
    is_clean_holdout = test.segment == "hold-out" and not test.earlier_access_count and not settings.has_cost_override
    is_confirmed = rank_ic_side == return_side == "above" and is_clean_holdout
    return_tiles = [
        MetricTile(f"{metric.label}, {cost_basis}", metrics.get_estimate(metric_values, metric.key), metric.spec)
        for metric_values, key in (
            (test.summarize_returns(comparison.prediction), "aer_members"),
            (test.gain, "annual_return"),
        )
        for metric in metrics.select_metrics(metric_values, key)
    ]
    return Verdict(
        tone="bad" if "below" in (rank_ic_side, return_side) else "good" if is_confirmed else "open",
        basis=f"{test.segment.capitalize()}, {format_period(comparison.period)}",
        headline=headline,
        reasons=list(_explain_test(report_data, test)),
        tiles=[
            MetricTile("RankIC of the prediction", comparison.prediction.skill.rank_ic, IC_FORMAT),
            MetricTile(metrics.PREDICTION_GAIN.label, comparison.gain.rank_ic, IC_FORMAT),
            *return_tiles,
        ],
    )


def _explain_test(report_data: Dossier, test: OutOfSampleTest) -> Iterator[str]:
    selection, comparison = test.selection, test.comparison
    if test.earlier_access_count:
        yield (
            f"These days had been accessed {format_times(test.earlier_access_count)} before this result, "
            "so choices may "
            "have been fitted to them and the confidence intervals are optimistic."
        )
    if overrides := test.applied_settings.format_overrides():
        yield overrides
    yield f"The prediction model combines {_describe_model_inputs(test)}."
    if test.supporting_factor_count and selection.factors:
        yield "Supporting factors contribute to its figures, but were not accepted and are not exported."
    if comparison.HasField("alone"):
        rank_ic, returns = comparison.alone.skill.rank_ic, test.summarize_returns(comparison.alone)
        [metric] = metrics.select_metrics(returns, "aer_members")
        excess = metrics.get_estimate(returns, metric.key)
        yield (
            f"With the accepted factors only, RankIC is "
            f"{format_number(rank_ic.value, IC_FORMAT)} ({format_interval(rank_ic, IC_FORMAT)}) and the "
            f"{metric.label.lower()} is {format_number(excess.value, RETURN_FORMAT)} "
            f"({format_interval(excess, RETURN_FORMAT)})."
        )
    if compare_to_zero(comparison.gain.rank_ic) == "unclear":
        days = format_count(comparison.prediction.skill.days, "day")
        yield f"Over {days}, the {metrics.PREDICTION_GAIN.label} is not significant."
    accepted = {factor_profile.factor.trial for factor_profile in report_data.profile.factors}
    if omitted_count := len(accepted - {factor.trial for factor in selection.factors}):
        yield f"This test leaves out {omitted_count:,} of the {report_data.status.accepted:,} accepted factors."
    if test.segment == "validation":
        if report_data.validated.HasField("added"):
            gain = report_data.validated.added
            yield (
                f"The {metrics.ACCEPTED_GAIN.label}, which adds only those to {format_baseline(comparison)}, is "
                f"{format_number(gain.value, IC_FORMAT)} ({format_interval(gain, IC_FORMAT)}) "
                f"over {format_count(len(report_data.validated.seeds), 'seed')}."
            )
        yield "Validation can be repeated, so it guides choices and proves none. No hold-out has tested this."


def _describe_model_inputs(test: OutOfSampleTest) -> str:
    selection, prediction_config = test.selection, test.settings[0]
    input_weights = {
        format_baseline(test.comparison): prediction_config.baseline,
        format_count(len(selection.factors), "accepted factor"): prediction_config.accepted and len(selection.factors),
        format_count(test.supporting_factor_count, "supporting factor"): test.supporting_factor_count,
    }
    *leading, last = [name for name, weight in input_weights.items() if weight]
    return f"{', '.join(leading)} and {last}" if leading else last


def _build_untested_verdict(report_data: Dossier) -> Verdict:
    status, commands = report_data.status, _format_test_commands(report_data)
    headline = (
        f"{format_count(status.accepted, 'factor')} accepted{_format_running_suffix(report_data)}. "
        "None has been tested out of sample."
    )
    reasons = [
        "The figures below come from the days on which the factors were chosen. Expect less from any other days.",
        f"To test them, run {commands}." if commands else "This campaign keeps no later days to test them on.",
        *(
            ["The hold-out has already been accessed, without a result for these factors."]
            if report_data.openings
            else []
        ),
    ]
    return Verdict("open", "In sample only", headline, reasons, _build_composite_tiles(report_data), in_sample=True)


def _format_test_commands(report_data: Dossier) -> str:
    """Return the commands that test on the campaign's out-of-sample segments, or "" if it has none."""
    command_segments = (("validate", "validation"), ("holdout", "holdout"))
    return " and then ".join(
        f"“alphalode {name}”" for name, segment in command_segments if report_data.scope.segments.HasField(segment)
    )


def _build_no_factor_verdict(report_data: Dossier) -> Verdict:
    status = report_data.status
    reasons = [
        f"Of {format_count(status.trials, 'trial')}, {status.evaluated:,} reached evaluation and none was accepted."
    ]
    if status.bar and status.detectable_ic:
        reasons.append(
            f"That does not show that there is nothing to find: on this data a factor needs a true RankIC of about "
            f"{status.detectable_ic:.3f} to be accepted with 80% power."
        )
    prediction_config = PredictionConfig.model_validate(json.loads(report_data.settings or "{}").get("prediction", {}))
    if (
        status.evaluated
        and prediction_config.runners_up
        and prediction_config.most_runners_up
        and (commands := _format_test_commands(report_data))
    ):
        reasons.append(f"To test a prediction from the supporting factors, run {commands}.")
    return Verdict(
        "open", "In sample only", f"No factor was accepted{_format_running_suffix(report_data)}.", reasons, []
    )


def _build_eval_verdict(report_data: Dossier) -> Verdict:
    """Return the verdict on a user's own factors, as scored by `eval`."""
    profiles, input_count = report_data.profile.factors, len(report_data.evaluated.evaluations)
    if not profiles:
        return Verdict("bad", "Nothing to test", "No factor could be scored.", ["The reasons are below."], [])
    t_threshold = compute_bonferroni_threshold(len(profiles))
    basis = f"In sample only, {format_period(report_data.scope.segments.train)}"
    passed_count = sum(
        abs(evaluation.rank_ic.t) >= t_threshold for evaluation in report_data.evaluated.evaluations if evaluation.ok
    )
    reasons = [
        f"The threshold is corrected for {format_count(len(profiles), 'trial')}; each factor's remarks assume one. "
        "If more were tried to find these, it is too low.",
        "Each factor's sign was estimated on these same days, so nothing here is out of sample.",
        *(
            [f"{input_count - len(profiles):,} of the {input_count:,} given could not be scored."]
            if input_count > len(profiles)
            else []
        ),
    ]
    headline = (
        f"{passed_count:,} of {format_count(len(profiles), 'factor')} met the t-statistic "
        f"threshold of {t_threshold:.2f}. "
        "None has been tested out of sample."
    )
    return Verdict("open", basis, headline, reasons, _build_composite_tiles(report_data), in_sample=True)


def _build_composite_tiles(report_data: Dossier) -> list[MetricTile]:
    composite = report_data.profile.blend
    subject = "the composite" if len(report_data.profile.factors) > 1 else "the factor"
    confirmation_tiles = (
        [MetricTile("Sign-adjusted RankIC on confirmation", composite.confirmation, IC_FORMAT)]
        if composite.HasField("confirmation")
        else []
    )
    return [
        MetricTile(f"Sign-adjusted RankIC of {subject}", composite.rank_ic, IC_FORMAT),
        *confirmation_tiles,
        MetricTile("Partial IC given the classic factors", composite.beyond_classic, IC_FORMAT),
    ]


def _format_running_suffix(report_data: Dossier) -> str:
    return "" if report_data.status.state == "stopped" else " so far"
