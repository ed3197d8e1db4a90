"""Terminal output of `validate`, `holdout` and `predict --drift`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from alphalode.cli.output import print_line, print_table
from alphalode_reporting import metrics
from alphalode_reporting.applied_settings import AppliedSettings
from alphalode_reporting.metrics import Metric, MetricValues

_VERDICT_PHRASES = {
    "adds": "The accepted factors add to",
    "harms": "The accepted factors harm",
    "unclear": "It is unclear whether the accepted factors add to",
}


def format_estimate(metric_values: Mapping[str, Any], key: str, spec: str = metrics.IC_FORMAT) -> str:
    estimate = metrics.get_estimate(metric_values, key)
    interval = f" ({estimate.low:{spec}} to {estimate.high:{spec}})" if estimate.low <= estimate.high else ""
    return f"{estimate.value:{spec}}{interval}"


def print_validation(result: MetricValues) -> None:
    _print_comparison(result)
    if not result["verdict"]:
        return
    print_line("\nRankIC of the baseline with and without the accepted factors:")
    print_table(result["seeds"], {"seed": "d", "with_set": metrics.IC_FORMAT, "without_set": metrics.IC_FORMAT})
    print_line(
        "\nContributions by Ridge. Drop-one is the RankIC lost without a factor; add-one is its gain over the baseline:"
    )
    labels = {"rank_ic": metrics.ADJUSTED_RANK_IC.label, "drop_one": "Drop-one", "add_one": "Add-one"}
    rows = (row | {key: format_estimate(row, key) for key in labels} for row in result["contributions"])
    print_table(rows, dict.fromkeys(("trial", *labels, "name"), ""), labels)
    print_line()
    _print_estimates(result, [metrics.ACCEPTED_GAIN])
    if result["gain"]:
        print_line(metrics.GAINS_NOTE)
    print_line(f"{_VERDICT_PHRASES[result['verdict']]} the baseline ({result['baseline']['name']}).")


def print_holdout(result: MetricValues) -> None:
    forced = ", forced" if result["forced"] else ""
    print_line(f"Hold-out access {result['opening']}{forced}, after {result['trials']} evaluated trials.")
    _print_comparison(result)
    if result["looks"]:
        print_line("\nEarlier accesses to these days:")
    for access in result["looks"]:
        print_line(f"  {access}")


def print_drift(rows: list[MetricValues]) -> None:
    specs = {
        "trial": "",
        "ic": metrics.IC_FORMAT,
        "rank_ic": "",
        "rank_icir": metrics.RATIO_FORMAT,
        "days": "d",
        "name": "",
    }
    labels = {metric.key: metric.label for metric in (*metrics.SKILL_METRICS, metrics.ADJUSTED_RANK_IC)}
    print_table((row | {"rank_ic": format_estimate(row, "rank_ic")} for row in rows), specs, labels)


def _print_comparison(result: MetricValues) -> None:
    settings = AppliedSettings(result["settings"], result["overrides"])
    period, baseline = result["period"], result["baseline"]
    print_line(
        f"Test period {period['first']} to {period['last']}; first fit on data up to {result['fitted']['last']}."
    )
    print_line(
        f"Baseline: {baseline['name']}. Accepted factors: {', '.join(result['factors']) or 'none'}. "
        f"Supporting factors: {result['supporting_factors']}."
    )
    for line in settings.format_summary():
        print_line(line)
    arms = {"prediction": result, "baseline": result["gain"] and baseline, "alone": result["alone"]}
    arms = {name: arm for name, arm in arms.items() if arm}
    print_line()
    _print_arms(arms, result)
    _print_years([row for row in result["years"] if row["model"] in arms])
    print_line(f"\nNet and excess returns are {settings.cost_basis}. {metrics.format_benchmark_notes(result)}")
    print_line(metrics.TURNOVER_NOTE)
    if any(row["partial_year"] for row in (result, *result["years"])):
        print_line(metrics.PARTIAL_YEAR_NOTE)
    for warning in result["warnings"]:
        print_line(f"  {warning}")

    # As in the report and in `gain`, headline returns come from the native engine.
    native = result["engines"]["native"]
    print_line(
        f"\nThe prediction, with 95% confidence intervals{' (native engine)' if len(result['engines']) > 1 else ''}:"
    )
    _print_estimates(result, [metrics.RANK_IC])
    _print_estimates(native, metrics.select_metrics(native, "aer_members", "ir_members"))
    if gain := result["gain"]:
        _print_estimates(gain, [metrics.PREDICTION_GAIN, *metrics.select_metrics(gain, "annual_return")])


def _print_estimates(metric_values: MetricValues, shown_metrics: Iterable[Metric]) -> None:
    for metric in shown_metrics:
        print_line(f"  {metric.label}: {format_estimate(metric_values, metric.key, metric.spec)}")


def _format_metric(metric_values: MetricValues, metric: Metric) -> str:
    return "n/a" if (value := metric_values[metric.key]) is None else format(value, metric.spec)


def _print_arms(arms: Mapping[str, MetricValues], result: MetricValues) -> None:
    """Print one row for each metric, and one column for each prediction model and engine."""
    columns = {
        metrics.format_column_label(metrics.ARM_LABELS[name], engine): arm | returns
        for name, arm in arms.items()
        for engine, returns in arm["engines"].items()
    }
    rows = (
        {"": metric.label} | {label: _format_metric(metric_values, metric) for label, metric_values in columns.items()}
        for metric in (
            metrics.INPUTS,
            *metrics.SKILL_METRICS,
            *metrics.select_backtest_metrics(result),
        )
    )
    print_table(rows, {"": ""} | dict.fromkeys(columns, "s"))


def _print_years(years: Sequence[MetricValues]) -> None:
    if len({row["year"] for row in years}) < 2:
        return
    rows = (
        row
        | {
            "": metrics.format_column_label(metrics.ARM_LABELS[row["model"]], row["engine"]),
            "Year": metrics.format_year(row),
        }
        for row in years
    )
    print_line()
    year_metrics = metrics.select_year_metrics(years[0])
    specs = {metric.key: metric.spec for metric in year_metrics}
    print_table(rows, {"": "", "Year": ""} | specs, {metric.key: metric.label for metric in year_metrics})
