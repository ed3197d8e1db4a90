"""The risks and biases of a report's results. Each is listed only where it applies."""

from collections.abc import Iterator
from typing import Any

from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_reporting.formatting import format_count, format_times
from alphalode_reporting.view_models.performance import (
    find_reported_holdout_access,
    get_admission_thresholds,
    get_in_sample_settings,
    list_data_accesses,
    list_out_of_sample_tests,
)

Risk = tuple[str, str]  # Title and explanation.
MIN_TEST_DAY_COUNT = 450  # Days with an IC; about two years.


def list_risks(report_data: Dossier) -> list[Risk]:
    return [
        *_find_data_reuse_risks(report_data),
        *_find_hindsight_risks(report_data),
        *_find_data_risks(report_data),
        *_find_method_risks(report_data),
    ]


def _find_data_reuse_risks(report_data: Dossier) -> Iterator[Risk]:
    segments, status, holdout_access = (
        report_data.scope.segments,
        report_data.status,
        find_reported_holdout_access(report_data),
    )
    if other_access_count := len(list_data_accesses(report_data, segments.holdout)) - bool(holdout_access):
        yield (
            "Repeated hold-out access",
            f"Its days were scored {format_times(other_access_count)}"
            f"{' besides the result shown here' if holdout_access else ''}. "
            "Each access is listed under “Data access log”.",
        )
    if (validation_access_count := len(list_data_accesses(report_data, segments.validation))) > 1:
        yield (
            "Validation was reused",
            f"Its days were scored {format_times(validation_access_count)}. "
            "Each choice made on them biases them upward.",
        )
    if (total_evaluated := sum(tally.evaluated for tally in report_data.tallies)) > status.evaluated:
        yield (
            "Other trials on this data set",
            f"{format_count(total_evaluated - status.evaluated, 'trial')} of other campaigns "
            "were evaluated on this data set. No "
            "figure here is corrected for them.",
        )


def _find_hindsight_risks(report_data: Dossier) -> Iterator[Risk]:
    if report_data.planted:
        yield (
            "A simulated market",
            "Its effects were planted. It shows how the method works, and nothing about real stocks.",
        )
        return
    if models := sorted({usage.model for usage in report_data.usage}):
        yield (
            "The LLM may know these years",
            f"No prompt holds a date, a ticker or a later result. But the training data of {', '.join(models)} may "
            "describe what worked in these years, the hold-out's included. "
            "Only days after its knowledge cutoff are safe.",
        )
    if documents := report_data.sources.documents:
        training_start = report_data.scope.segments.train.first
        if late_count := sum(not document.published or document.published >= training_start for document in documents):
            yield (
                "Source reports may know these years",
                f"Of {format_count(len(documents), 'report')} behind the trials, "
                f"{late_count:,} appeared after training begins or "
                "bear no date. Authors publish what has worked. The key published_by limits them.",
            )
    if report_data.HasField("evaluated"):
        yield (
            "Hindsight bias",
            "If these factors were designed or picked with these years in view, their figures are biased upward.",
        )
    else:
        yield "Known ideas", "The search starts from mechanisms that are well known because they worked in the past."


def _find_data_risks(report_data: Dossier) -> Iterator[Risk]:
    if not report_data.scope.snapshot.members:
        yield (
            "Survivorship bias",
            "The data has no membership file, so every ticker counts on every day. If the tickers were picked because "
            "they exist or are large today, the failures are missing and every figure is biased upward.",
        )
    if not report_data.HasField("imported"):
        yield (
            "The data has changed",
            f"{report_data.data} was extended or replaced. This report is of the earlier bars.",
        )
    if warning_count := len(report_data.imported.warnings):
        yield (
            "Data quality warnings",
            f"Its import gave {format_count(warning_count, 'warning')} that could change results. See below.",
        )


def _find_method_risks(report_data: Dossier) -> Iterator[Risk]:
    status = report_data.status
    if report_data.HasField("status"):
        if not status.bar:
            yield (
                "No multiple-testing correction",
                "These admission rules keep the best of many trials, so the false-positive rate is not controlled.",
            )
        if not report_data.scope.segments.HasField("confirmation"):
            yield "No confirmation", "The factors were accepted on the training days alone."
        if status.accepted and get_admission_thresholds(report_data).is_pooled:
            yield (
                "Confirmation is in sample",
                "Its days count towards the t-statistic threshold, so it is as much in sample as training.",
            )
        elif (
            (tested_count := sum(entry.HasField("confirmation_t") for entry in report_data.trials))
            > status.accepted
            > 0
        ):
            yield (
                "Confirmation is in sample",
                f"{tested_count:,} candidates were tested on it and {status.accepted:,} accepted, so it is in sample.",
            )
    if (tests := list_out_of_sample_tests(report_data)) and (
        day_count := tests[0].comparison.prediction.skill.days
    ) < MIN_TEST_DAY_COUNT:
        yield (
            "Short test period",
            f"The {tests[0].segment} has {format_count(day_count, 'day')} with an IC, "
            "which may all belong to one market regime.",
        )
    backtests = [test.applied_settings.tables["backtest"] for test in tests]
    backtests += [get_in_sample_settings(report_data).tables["backtest"]] * report_data.profile.HasField("book")
    if backtests:
        yield "Costs", f"Backtests fill at the open with the stated fees. {_describe_impact(backtests)}"
    if any(backtest["market_neutral"] for backtest in backtests):
        yield "Short sales", "Every constituent is assumed to be available to borrow, at one rate."


def _describe_impact(backtests: list[dict[str, Any]]) -> str:
    if all(backtest["impact"] for backtest in backtests):
        return "Market impact comes from a square-root model that is not calibrated to your fills."
    if any(backtest["impact"] for backtest in backtests):
        return "Only those whose settings list an impact coefficient model market impact."
    return "They model no market impact, except in a capacity curve."
