"""API functions for out-of-sample use of a campaign's factors: `validate`, `holdout` and `predict`."""

import json
import warnings
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from alphalode.api.factors import load_factors
from alphalode.connection import Connection, call_curator
from alphalode.downloads import download_frame
from alphalode.inputs import TableSource
from alphalode.message_conversion import to_record
from alphalode.output_directory import stage_outputs
from alphalode_common.errors import BadInput
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as calls
from alphalode_proto.v1.decision_api_pb2_grpc import DecisionsStub
from alphalode_reporting import metrics
from alphalode_reporting.applied_settings import AppliedSettings, SettingsTables

_ARMS = ("prediction", "baseline", "alone")


class OutOfSampleResult(dict[str, Any]):
    """The result of `validate` or `holdout`: the keys that `--json` prints, plus tables as frame attributes."""

    scores: pl.DataFrame  # date, ticker, score
    daily: pl.DataFrame  # The prediction's IC, RankIC and backtest, one row a day.
    # Of the prediction's native backtest. They are empty in a hold-out result that 0.2.0 stored.
    holdings: pl.DataFrame  # date, ticker, shares, price, value, weight
    trades: pl.DataFrame  # date, ticker, side, ordered_shares, shares, price, value, fees, impact, status
    balances: pl.DataFrame  # date, value, fees, traded, holdings, delisted, cash, failure
    attribution: pl.DataFrame  # date, tracked, and each component of the excess return
    exposures: pl.DataFrame  # date, and the active exposure to each named factor of the risk model

    def write_parquet(self, output_directory: Path | str) -> None:
        """Write each frame attribute as NAME.parquet, unless it has no columns."""
        with stage_outputs(Path(output_directory)) as staging_directory:
            for name in ("scores", "daily", "holdings", "trades", "balances", "attribution", "exposures"):
                if (frame := getattr(self, name)).width:
                    frame.write_parquet(staging_directory / f"{name}.parquet")

    @property
    def years(self) -> pl.DataFrame:
        """One row for each prediction model, engine and calendar year."""
        return pl.DataFrame(self["years"], infer_schema_length=None)

    @property
    def contributions(self) -> pl.DataFrame:
        """One row for each selected factor. Only `validate` fills it."""
        return pl.DataFrame(self.get("contributions", []))


class PredictionFrame(pl.DataFrame):
    """The result of `predict`, with the `settings` of its prediction model and their `overrides`, as in `holdout`."""

    settings: SettingsTables
    overrides: SettingsTables


def validate(
    campaign: str,
    keep: Sequence[str] | None = None,
    *,
    baseline_only: bool = False,
    engine: str = "native",
    seeds: int = 3,
    **settings: object,
) -> OutOfSampleResult:
    """Compare the accepted factors, or those in `keep`, with the baseline on the validation segment.

    `settings` are keys of the campaign's `[prediction]` and `[backtest]`, such as `model="ridge"` or `top=30`.
    """
    if not 1 <= seeds < 2**32:
        raise BadInput(f"seeds must be 1 or more, got {seeds}")
    request = _build_judge_request(campaign, keep, baseline_only, engine, settings)
    request.seeds = seeds

    def send_request(connection: Connection) -> OutOfSampleResult:
        reply = DecisionsStub(connection.channel).ValidateSet(request)
        result = _build_result(connection, request, reply.selection, reply.comparison)
        accepted_gain = (
            metrics.flatten_estimates(added=reply.added)
            if reply.HasField("added")
            else {"added": None, "intervals": {}}
        )
        result["intervals"] |= accepted_gain.pop("intervals")
        result.update(
            accepted_gain,
            verdict=reply.verdict or None,
            seeds=[to_record(seed_result) for seed_result in reply.seeds],
            contributions=[metrics.flatten_message(row) for row in reply.contributions],
        )
        return result

    return call_curator(send_request)


def holdout(
    campaign: str,
    keep: Sequence[str] | None = None,
    *,
    baseline_only: bool = False,
    engine: str = "native",
    force: bool = False,
    **settings: object,
) -> OutOfSampleResult:
    """Evaluate the selection on the hold-out segment, once.

    The same selection again returns the stored result, in either engine.
    """
    request = _build_judge_request(campaign, keep, baseline_only, engine, settings)
    request.force = force

    def send_request(connection: Connection) -> OutOfSampleResult:
        reply = DecisionsStub(connection.channel).Holdout(request)
        result = _build_result(connection, request, reply.opened.selection, reply.scored.comparison)
        result.update(
            opening=reply.opening,
            opened_by=reply.campaign,
            forced=reply.opened.forced,
            trials=reply.opened.trials,
            looks=list(reply.looks),
        )
        return result

    return call_curator(send_request)


def predict(
    campaign: str,
    data: str = "",
    date: date | str | None = None,
    *,
    first: date | str | None = None,
    last: date | str | None = None,
    drift: bool = False,
    values: TableSource | None = None,
    opening: int = 0,
    allow_implausible_skill: bool = False,
) -> PredictionFrame:
    """Return the frozen model's scores, highest first, on `date` (by default the last day) or from `first` to `last`.

    With `drift`, return each factor's IC instead, by default since the campaign's last segment. `values` holds newer
    values of the references that were given as values; `allow_implausible_skill` skips their look-ahead check.
    """
    if date and (first or last):
        raise BadInput("give either --date, or --from and --to")
    check_opening(opening)
    period = pb.Period(first=str(first or (None if drift else date) or ""), last=str(last or date or ""))

    def send_request(connection: Connection) -> tuple[PredictionFrame, list[str]]:
        updated_references = [] if values is None else load_factors(connection, values, "transit")
        reply = DecisionsStub(connection.channel).PredictScores(
            calls.PredictRequest(
                id=campaign,
                data=data,
                period=period,
                drift=drift,
                values=updated_references,
                opening=opening,
                allow_implausible_skill=allow_implausible_skill,
            )
        )
        if drift:
            rows = [
                {"trial": row.trial or None, "name": row.name, **metrics.flatten_message(row.skill)}
                for row in reply.drift
            ]
            result = PredictionFrame(rows, infer_schema_length=None)
        else:
            scores = download_frame(connection, reply.scores)
            result = PredictionFrame(scores.sort("date", "score", "ticker", descending=[False, True, False]))
        settings = fetch_settings(connection, campaign, prediction=reply.prediction)
        result.settings, result.overrides = settings.tables, settings.overrides
        return result, list(reply.warnings)

    frame, messages = call_curator(send_request)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return frame


def check_opening(opening: int) -> None:
    if not 0 <= opening < 2**32:
        raise BadInput(f"opening must be the number of a hold-out access, got {opening}")


def parse_keep_option(keep: Sequence[str] | None) -> list[str]:
    """Split the comma-separated entries of `keep`. Raise `BadInput` for an empty selection, which must not mean all."""
    if keep is None:
        return []
    trials = [trial.strip() for entry in ([keep] if isinstance(keep, str) else keep) for trial in entry.split(",")]
    if not (trials and all(trials)):
        raise BadInput("--keep is empty, or has an empty entry: pass trial ids or names, or omit it to select all")
    return trials


def _build_judge_request(
    campaign: str, keep: Sequence[str] | None, baseline_only: bool, engine: str, settings: dict[str, object]
) -> calls.JudgeRequest:
    choice = calls.Choice(keep=parse_keep_option(keep), baseline_only=baseline_only)
    return calls.JudgeRequest(
        id=campaign, choice=choice, engine=engine.lower(), settings=json.dumps(settings, default=str)
    )


def fetch_settings(connection: Connection, campaign: str, **tables: str) -> AppliedSettings:
    reply = DecisionsStub(connection.channel).GetSettings(calls.SettingsRequest(id=campaign))
    return AppliedSettings.from_json(reply.settings, reply.market, reply.days_per_year, **tables)


def _build_result(
    connection: Connection, request: calls.JudgeRequest, selection: pb.Selection, comparison: pb.Comparison
) -> OutOfSampleResult:
    engine, prediction = request.engine or "native", comparison.prediction
    settings = fetch_settings(connection, request.id, prediction=selection.prediction, backtest=selection.backtest)
    days_per_year = settings.days_per_year
    arms: dict[str, pb.Outcome] = {name: getattr(comparison, name) for name in _ARMS if comparison.HasField(name)}
    arm_summaries = {name: _summarize_outcome(outcome, engine, days_per_year) for name, outcome in arms.items()}
    result = OutOfSampleResult(
        id=request.id,
        **arm_summaries["prediction"],
        **metrics.summarize_risk(prediction, days_per_year),
        engine=engine,
        period=to_record(comparison.period),
        fitted=to_record(comparison.fitted),
        factors=[factor.trial for factor in selection.factors],
        runners_up=len(selection.runners_up),
        supporting_factors=metrics.count_supporting_factors(selection, comparison, settings.tables["prediction"]),
        settings=settings.tables,
        overrides=settings.overrides,
        baseline=arm_summaries["baseline"] | {"name": comparison.baseline_name},
        alone=arm_summaries.get("alone"),
        gain=metrics.summarize_gain(comparison, days_per_year) if comparison.HasField("gain") else None,
        years=[
            {"model": name, "engine": backtest.engine, **row}
            for name, outcome in arms.items()
            for backtest in _select_backtests(outcome, engine).values()
            for row in metrics.summarize_years(outcome, backtest, days_per_year)
        ],
        warnings=[*comparison.warnings, *_select_backtests(prediction, engine)[engine].warnings],
    )
    result.scores = download_frame(connection, prediction.scores)
    native = prediction.trading[0]
    result.holdings, result.trades, result.balances, result.attribution, result.exposures = (
        download_frame(connection, blob) if blob else pl.DataFrame()
        for blob in (native.holdings, native.trades, native.balances, native.attribution, native.exposures)
    )
    daily_skill, daily_backtest = (
        download_frame(connection, prediction.daily),
        download_frame(connection, _select_backtests(prediction, engine)[engine].daily),
    )
    result.daily = daily_skill.join(daily_backtest, on="date", how="full", coalesce=True).sort("date")
    return result


def _select_backtests(outcome: pb.Outcome, engine: str) -> dict[str, pb.Trading]:
    """Return the backtests of `outcome` in the native engine and in `engine`, by engine."""
    return {backtest.engine: backtest for backtest in outcome.trading if backtest.engine in ("native", engine)}


def _summarize_outcome(outcome: pb.Outcome, engine: str, days_per_year: int) -> dict[str, Any]:
    backtests = _select_backtests(outcome, engine)
    engines = {name: metrics.summarize_returns(backtest.returns, days_per_year) for name, backtest in backtests.items()}
    metric_values = metrics.summarize_period(outcome.skill, backtests[engine].returns, days_per_year)
    return metric_values | {"inputs": outcome.inputs, "engines": engines}
