"""Renders report data as HTML. Every value is autoescaped, except the page's own style sheet and script."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_reporting import charts, formatting, metrics, risk_charts
from alphalode_reporting.applied_settings import AppliedSettings
from alphalode_reporting.plot_geometry import Plot
from alphalode_reporting.view_models import performance, trials
from alphalode_reporting.view_models.attribution import RiskSection
from alphalode_reporting.view_models.planted_effects import match_planted_effects
from alphalode_reporting.view_models.risks import list_risks
from alphalode_reporting.view_models.verdict import build_verdict

FrameLoader = Callable[[str], pl.DataFrame]  # Loads a Parquet blob by name.


@dataclass(frozen=True)
class FactorPage:
    anchor: str
    factor_profile: pb.Portrait
    entry: trials.TrialEntry | None  # Set for an accepted factor.
    ancestors: list[trials.TrialEntry]
    sources: list[pb.ResearchPath]
    contribution: pb.Contribution | None
    evaluation: pb.Evaluation | None  # Set for a user's own factor.

    @property
    def t_statistic(self) -> float:
        """The sign-adjusted t-statistic.

        For a user's own factor it is that of `eval`, which is NaN for too few days.
        """
        return abs(self.evaluation.rank_ic.t) if self.evaluation else self.factor_profile.rank_ic.statistic.t


def render_report(report_data: Dossier, load_frame: FrameLoader, now: datetime) -> str:
    entries = list(report_data.trials)
    settings, thresholds = json.loads(report_data.settings or "{}"), performance.get_admission_thresholds(report_data)
    entries_by_id = {entry.row.trial: entry for entry in entries}
    pages = list(_build_factor_pages(report_data, entries_by_id))
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    policy = (
        f"default-src 'none'; style-src {_compute_csp_hash(style)}; "
        f"script-src {_compute_csp_hash(script)}; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'"
    )
    return (
        _create_environment()
        .get_template("page.html")
        .render(
            report_data=report_data,
            campaign=report_data.HasField("status"),
            settings=settings,
            entries=entries,
            entries_by_id=entries_by_id,
            pages=pages,
            anchors={page.entry.row.trial: page.anchor for page in pages if page.entry},
            documents={document.id: document for document in report_data.sources.documents},
            verdict=build_verdict(report_data),
            risks=list_risks(report_data),
            effect_matches=match_planted_effects(report_data),
            tests=[
                (test, _plot_test_backtest(test, load_frame), _build_risk_section(test, load_frame))
                for test in performance.list_out_of_sample_tests(report_data)
            ],
            composite_charts=_plot_composite_backtest(
                report_data.profile, performance.get_in_sample_settings(report_data)
            ),
            thresholds=thresholds,
            near_misses=trials.find_near_misses(entries, thresholds),
            funnel=trials.build_funnel(entries, thresholds.is_pooled),
            now=now.timestamp(),
            policy=policy,
            style=style,
            script=script,
        )
    )


def _build_factor_pages(report_data: Dossier, entries_by_id: Mapping[str, trials.TrialEntry]) -> Iterator[FactorPage]:
    paths = {path.id: path for path in report_data.sources.paths}
    contributions = {row.trial: row for row in report_data.validated.contributions}
    evaluations = iter(evaluation for evaluation in report_data.evaluated.evaluations if evaluation.ok)
    for number, factor_profile in enumerate(report_data.profile.factors, 1):
        entry = entries_by_id.get(factor_profile.factor.trial)
        ancestors = trials.find_ancestors(entry, entries_by_id) if entry else []
        # Only seed trials cite research paths, and they may be older than the ancestors that the page shows.
        lineage = [entry, *trials.find_ancestors(entry, entries_by_id, len(entries_by_id))] if entry and paths else []
        cited_path_ids = dict.fromkeys(path for relative in lineage for path in relative.paths)
        sources = [paths[path_id] for path_id in cited_path_ids if path_id in paths]
        contribution = contributions.get(factor_profile.factor.trial)
        yield FactorPage(
            f"factor-{number}", factor_profile, entry, ancestors, sources, contribution, next(evaluations, None)
        )


def _plot_test_backtest(test: performance.OutOfSampleTest, load_frame: FrameLoader) -> dict[str, Plot]:
    (name, outcome), *other_outcomes = test.outcomes
    baseline_daily = load_frame(other_outcomes[0][1].trading[0].daily) if other_outcomes else None
    return charts.plot_backtest(
        load_frame(outcome.trading[0].daily), baseline_daily, name, "outside", test.applied_settings
    )


def _build_risk_section(test: performance.OutOfSampleTest, load_frame: FrameLoader) -> RiskSection | None:
    """Return None for a result that was stored without an attribution."""
    outcome = test.comparison.prediction
    if not (backtest := outcome.trading[0]).attribution:
        return None
    return RiskSection(
        metrics.summarize_risk(outcome, test.applied_settings.days_per_year),
        test.summarize_returns(outcome),
        *map(load_frame, (backtest.attribution, backtest.exposures, backtest.daily)),
    )


def _plot_composite_backtest(profile: pb.SetProfiled, settings: AppliedSettings) -> dict[str, Plot]:
    if not profile.HasField("book"):
        return {}
    backtest = profile.book
    daily = pl.DataFrame(
        {name: list(getattr(backtest, name)) for name in ("date", "gross", "cost", "turnover", "members")}
    )
    benchmark = pl.Series(list(backtest.benchmark)) if backtest.benchmark else pl.lit(None, pl.Float64)
    name = "Equal-weighted composite" if len(profile.factors) > 1 else "Factor"
    return charts.plot_backtest(
        daily.with_columns(pl.col("date").str.to_date(), benchmark=benchmark), None, name, "inside", settings
    )


def _compute_csp_hash(source: str) -> str:
    """Return the Content-Security-Policy hash that allows the inline `source`."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@cache
def _create_environment() -> Environment:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    filter_names = (
        "compare_to_zero",
        "format_amount",
        "format_author",
        "format_baseline",
        "format_count",
        "format_duration",
        "format_interval",
        "format_number",
        "format_period",
        "format_times",
        "format_timestamp",
    )
    environment.filters |= {name: getattr(formatting, name) for name in filter_names}
    environment.globals |= {"charts": charts, "performance": performance, "metrics": metrics, "trials": trials}
    environment.globals |= {
        "risk_charts": risk_charts,
        "IC_FORMAT": metrics.IC_FORMAT,
        "RATIO_FORMAT": metrics.RATIO_FORMAT,
        "RETURN_FORMAT": metrics.RETURN_FORMAT,
    }
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment
