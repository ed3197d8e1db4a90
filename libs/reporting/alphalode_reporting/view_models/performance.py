"""View models of the out-of-sample tests, the in-sample backtest, the admission thresholds and data accesses."""

import json
from dataclasses import dataclass
from typing import Any

from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_reporting import metrics
from alphalode_reporting.applied_settings import AppliedSettings
from alphalode_reporting.metrics import MetricValues
from alphalode_research.config.segments import parse_period
from alphalode_research.config.trading import BacktestConfig, PredictionConfig
from alphalode_research.selection import parse_selection_settings


@dataclass(frozen=True)
class OutOfSampleTest:
    """A selection compared with its baseline on days that were not used for mining."""

    segment: str  # "hold-out" or "validation".
    selection: pb.Selection
    comparison: pb.Comparison
    earlier_access_count: int  # Accesses to the hold-out's days before this test.
    applied_settings: AppliedSettings

    @property
    def settings(self) -> tuple[PredictionConfig, BacktestConfig]:
        return parse_selection_settings(self.selection)

    @property
    def is_baseline_only(self) -> bool:
        return not self.comparison.HasField("gain")

    @property
    def supporting_factor_count(self) -> int:
        weights = self.applied_settings.tables["prediction"]
        return metrics.count_supporting_factors(self.selection, self.comparison, weights)

    @property
    def outcomes(self) -> list[tuple[str, pb.Outcome]]:
        arms = ("baseline",) if self.is_baseline_only else metrics.ARM_LABELS
        return [
            (metrics.ARM_LABELS[arm], getattr(self.comparison, arm)) for arm in arms if self.comparison.HasField(arm)
        ]

    @property
    def gain(self) -> MetricValues:
        return metrics.summarize_gain(self.comparison, self.applied_settings.days_per_year)

    @property
    def columns(self) -> dict[str, MetricValues]:
        """The whole period's metrics for each prediction model and engine, by column label."""
        days_per_year = self.applied_settings.days_per_year
        return {
            metrics.format_column_label(label, backtest.engine): {"inputs": outcome.inputs}
            | metrics.summarize_period(outcome.skill, backtest.returns, days_per_year)
            for label, outcome in self.outcomes
            for backtest in outcome.trading
        }

    @property
    def years(self) -> list[MetricValues]:
        """The first prediction model's metrics by calendar year, in the native engine."""
        _, outcome = self.outcomes[0]
        return metrics.summarize_years(outcome, outcome.trading[0], self.applied_settings.days_per_year)

    def summarize_returns(self, outcome: pb.Outcome) -> MetricValues:
        return metrics.summarize_returns(outcome.trading[0].returns, self.applied_settings.days_per_year)


@dataclass(frozen=True)
class AdmissionThresholds:
    """Admission's requirements on the partial t-statistic, in addition to each trial's own threshold."""

    confirmation_t: float = 0.0
    is_pooled: bool = False  # The threshold applies to training and confirmation together.
    training_threshold_share: float = 1.0  # Fraction of the threshold that training alone must reach.
    training_day_share: float = 1.0  # Training's fraction of the days that the threshold applies to.


def get_admission_thresholds(report_data: Dossier) -> AdmissionThresholds:
    rules, segments = json.loads(report_data.settings or "{}").get("admission", {}), report_data.scope.segments
    if not (rules.get("pooled") and segments.HasField("confirmation")):
        return AdmissionThresholds(rules.get("confirmation_t", 0.0))
    training_duration, confirmation_duration = (
        last - first for first, last in map(parse_period, (segments.train, segments.confirmation))
    )
    return AdmissionThresholds(
        rules["confirmation_t"], True, rules["screen"], training_duration / (training_duration + confirmation_duration)
    )


def list_out_of_sample_tests(report_data: Dossier) -> list[OutOfSampleTest]:
    """Return the hold-out test and then the validation test, where they exist."""
    tests = []
    if holdout_access := find_reported_holdout_access(report_data):
        comparison = holdout_access.scored.comparison
        logged_count = sum(
            access.at < holdout_access.event.at for access in list_data_accesses(report_data, comparison.period)
        )
        access_count = max(logged_count, holdout_access.event.holdout_opened.forced)
        selection = holdout_access.event.holdout_opened.selection
        tests.append(
            OutOfSampleTest("hold-out", selection, comparison, access_count, _compare_settings(report_data, selection))
        )
    if report_data.HasField("validated"):
        selection, comparison = report_data.validated.selection, report_data.validated.comparison
        tests.append(OutOfSampleTest("validation", selection, comparison, 0, _compare_settings(report_data, selection)))
    return tests


def get_in_sample_settings(report_data: Dossier) -> AppliedSettings:
    """Return the settings of the in-sample backtest: the campaign's, or the defaults for `eval`."""
    backtest = json.dumps(json.loads(report_data.settings or "{}").get("backtest", {}))
    snapshot = report_data.scope.snapshot
    return AppliedSettings.from_json(report_data.settings, snapshot.market, snapshot.days_per_year, backtest=backtest)


def summarize_in_sample_backtest(report_data: Dossier) -> MetricValues:
    backtest, settings = report_data.profile.book, get_in_sample_settings(report_data)
    metric_values: dict[str, Any] = {
        **backtest.figures,
        "against": "cash" if settings.is_market_neutral else "members",
        "intervals": {},
    }
    return metrics.add_cumulative_returns(metric_values, len(backtest.date), settings.days_per_year)


def _compare_settings(report_data: Dossier, selection: pb.Selection) -> AppliedSettings:
    snapshot = report_data.scope.snapshot
    return AppliedSettings.from_json(
        report_data.settings,
        snapshot.market,
        snapshot.days_per_year,
        prediction=selection.prediction,
        backtest=selection.backtest,
    )


def find_reported_holdout_access(report_data: Dossier) -> Dossier.Opening | None:
    """Return the latest scored hold-out access by this campaign or by one that it continues."""
    return next(
        (
            holdout_access
            for holdout_access in reversed(report_data.openings)
            if holdout_access.own and holdout_access.HasField("scored")
        ),
        None,
    )


def list_data_accesses(report_data: Dossier, period: pb.Period) -> list[pb.Event]:
    """Return the events in which any command computed statistics on a day of `period`."""
    access_periods = ((access, access.data_scored.period) for access in report_data.looks)
    return [
        access
        for access, scored_period in access_periods
        if scored_period.first <= period.last and scored_period.last >= period.first
    ]


def find_holdout_access(report_data: Dossier, access: pb.Event) -> Dossier.Opening | None:
    """Return the hold-out access that was logged together with the data `access` event, if any."""
    event_key = (access.at, access.data_scored.campaign)
    return next(
        (
            holdout_access
            for holdout_access in report_data.openings
            if (holdout_access.event.at, holdout_access.event.campaign) == event_key
        ),
        None,
    )
