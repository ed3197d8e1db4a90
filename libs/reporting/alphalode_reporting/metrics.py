"""One label and one number format for each metric, shared by the terminal and the report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from alphalode_proto import v1 as pb
from alphalode_research.config.regions import is_partial_year

IC_FORMAT, RETURN_FORMAT, RATIO_FORMAT = "+.4f", "+.1%", "+.2f"

MetricValues = dict[str, Any]  # Values by JSON key, with their 95% bounds under "intervals".


@dataclass(frozen=True)
class Metric:
    key: str  # The key in JSON output.
    label: str
    spec: str


INPUTS = Metric("inputs", "Inputs", "d")
RANK_IC = Metric("rank_ic", "RankIC", IC_FORMAT)
ADJUSTED_RANK_IC = Metric("rank_ic", "Sign-adjusted RankIC", IC_FORMAT)
FACTOR_TURNOVER = Metric("turnover", "Factor turnover", ".0%")
PREDICTION_GAIN = Metric("rank_ic", "RankIC gain of the prediction", IC_FORMAT)
ACCEPTED_GAIN = Metric("added", "RankIC gain of the accepted factors", IC_FORMAT)
SKILL_METRICS = (
    Metric("ic", "IC", IC_FORMAT),
    RANK_IC,
    Metric("icir", "ICIR", RATIO_FORMAT),
    Metric("rank_icir", "RankICIR", RATIO_FORMAT),
)
EVALUATION_METRICS = (
    *(metric for metric in SKILL_METRICS if metric.key != "icir"),
    Metric("t", "t-statistic", RATIO_FORMAT),
    FACTOR_TURNOVER,
    Metric("long_short", "Annual long-short return", RETURN_FORMAT),
)
RETURN_METRICS = {
    metric.key: metric
    for metric in (
        Metric("ar_gross", "Annual gross return", RETURN_FORMAT),
        Metric("ar_net", "Annual net return", RETURN_FORMAT),
        Metric("aer_members", "Annual excess return vs universe", RETURN_FORMAT),
        Metric("ir_members", "IR vs universe", RATIO_FORMAT),
        Metric("aer", "Annual excess return vs benchmark", RETURN_FORMAT),
        Metric("ir", "IR vs benchmark", RATIO_FORMAT),
        Metric("aer_tracked", "Annual excess return vs tracked weights", RETURN_FORMAT),
        Metric("ir_tracked", "IR vs tracked weights", RATIO_FORMAT),
        Metric("annual_return", "Annual excess return vs baseline", RETURN_FORMAT),
        Metric("cumulative_gross", "Cumulative gross return", RETURN_FORMAT),
        Metric("cumulative_net", "Cumulative net return", RETURN_FORMAT),
        Metric("cumulative_excess_members", "Cumulative excess return vs universe", RETURN_FORMAT),
        Metric("cumulative_excess", "Cumulative excess return vs benchmark", RETURN_FORMAT),
        Metric("cumulative_excess_tracked", "Cumulative excess return vs tracked weights", RETURN_FORMAT),
        Metric("cumulative_return", "Cumulative excess return vs baseline", RETURN_FORMAT),
        Metric("drawdown", "Maximum drawdown", ".1%"),
        Metric("turnover", "Portfolio turnover", ".0%"),
        Metric("tracking_error", "Tracking error", ".1%"),
        Metric("predicted_tracking_error", "Predicted tracking error", ".1%"),
    )
}
CASH = Metric("cash", "Account size", ",.0f")
GROSS_EXPOSURE = Metric("gross_exposure", "Mean gross exposure", ".0%")
VARIANCE_SHARE = Metric("variance_share", "Share of excess variance", "z.0%")
VOLATILITY_CORRELATION = Metric("correlation", "Rank correlation with volatility", "+z.2f")
VOLATILITY_IC_SHARE = Metric("rank_ic_share", "Share of RankIC from volatility", "z.0%")
VOLATILITY_RESIDUAL_IC = Metric("residual_rank_ic", "RankIC net of volatility", IC_FORMAT)
VOLATILITY_IC_METRICS = (VOLATILITY_IC_SHARE, VOLATILITY_RESIDUAL_IC, VOLATILITY_CORRELATION)
VOLATILITY_RETURN_METRICS = (
    Metric("return_share", "Share of excess return from volatility", "z.0%"),
    Metric("variance_share", "Share of excess variance from volatility", "z.0%"),
)
GROUP_RANK_IC = Metric("rank_ic", "Within-group RankIC", IC_FORMAT)
ARM_LABELS = {"prediction": "Prediction", "baseline": "Baseline only", "alone": "Accepted factors only"}

UNIVERSE_NOTE = "The universe is the equal-weighted constituents, without costs."
CASH_NOTE = "The portfolio is market-neutral, so it is compared with cash, which earns no interest."
TRACKED_NOTE = "The tracked weights are the attached index weights, with dividends, or else equal weights."
BENCHMARK_NOTE = "The benchmark is the data set's index; a price index omits dividends, which inflates excess returns."
TURNOVER_NOTE = "Portfolio turnover is daily buys plus sales as a fraction of the account."
FACTOR_TURNOVER_NOTE = "Factor turnover is the fraction of a rank-weighted long-short portfolio replaced each day."
PARTIAL_YEAR_NOTE = "A period shorter than a year is not annualized and has no IR."
VOLATILITY_NOTE = (
    "Volatility is that of the last 60 days, and a negative correlation favors low-volatility stocks. Its share of a "
    "RankIC is the part that a daily regression on volatility's ranks explains. A share needs a positive total; it is "
    "negative if volatility detracted, and above 100% if the rest did."
)
GROUP_NOTE = (
    "Within-group RankIC correlates the day's sign-adjusted ranks with the label's ranks among the stocks of one "
    "group, on training days on which it has at least 5. Size is market capitalization, or else traded value."
)
SIGN_NOTE = (
    "Sign-adjusted RankIC is the RankIC of the formula times its sign, which makes the training RankIC positive."
)
GAINS_NOTE = (
    "The two RankIC gains compare different prediction models with the baseline, so they can differ in sign. "
    "The gain of the prediction is that of the full model, supporting factors included, under one seed. "
    "The gain of the accepted factors adds only those to the baseline, with at most one gradient-boosted tree model, "
    "and is averaged over seeds."
)

_CUMULATIVE_KEYS = {
    "ar_gross": "cumulative_gross",
    "ar_net": "cumulative_net",
    "aer_members": "cumulative_excess_members",
    "aer": "cumulative_excess",
    "aer_tracked": "cumulative_excess_tracked",
    "annual_return": "cumulative_return",
}
_IR_KEYS = ("ir", "ir_members", "ir_tracked")
_ANNUALIZED_KEYS = {*_CUMULATIVE_KEYS, *_IR_KEYS}


def select_metrics(metric_values: Mapping[str, Any], *keys: str) -> list[Metric]:
    """Return the metrics of `keys` that apply to `metric_values`. A partial year has cumulative returns and no IR."""
    if metric_values.get("against") != "benchmark":
        keys = tuple(key for key in keys if key not in ("aer", "ir"))
    if metric_values["partial_year"]:
        keys = tuple(_CUMULATIVE_KEYS.get(key, key) for key in keys if key not in _IR_KEYS)
    return [_get_return_metric(metric_values, key) for key in keys]


def _get_return_metric(metric_values: Mapping[str, Any], key: str) -> Metric:
    """The `members` keys of a market-neutral portfolio are over cash."""
    metric = RETURN_METRICS[key]
    if metric_values.get("against") == "cash":
        return replace(metric, label=metric.label.replace("vs universe", "vs cash"))
    return metric


def select_year_metrics(metric_values: Mapping[str, Any]) -> list[Metric]:
    keys = ("cumulative_net", "cumulative_excess_members", "ir_members")
    trading_days = Metric("trading_days", "Trading days", "d")
    return [trading_days, RANK_IC, *(_get_return_metric(metric_values, key) for key in keys)]


def has_tracked_weights(metric_values: Mapping[str, Any]) -> bool:
    """Return whether the optimizer tracked weights whose return differs from that of the universe."""
    tracked = metric_values.get("aer_tracked")
    return tracked is not None and not math.isclose(tracked, metric_values["aer_members"], abs_tol=1e-9)


def select_tracked_metrics(metric_values: Mapping[str, Any]) -> list[Metric]:
    """Return the excess return over the weights of `tracking_error` and, except for a partial year, its IR."""
    suffix = "tracked" if has_tracked_weights(metric_values) else "members"
    return select_metrics(metric_values, f"aer_{suffix}", f"ir_{suffix}")


def format_benchmark_notes(metric_values: Mapping[str, Any]) -> str:
    """Define each series that the excess returns of `metric_values` are over."""
    notes = [CASH_NOTE if metric_values.get("against") == "cash" else UNIVERSE_NOTE]
    notes += [TRACKED_NOTE] * has_tracked_weights(metric_values)
    return " ".join(notes + [BENCHMARK_NOTE] * (metric_values.get("against") == "benchmark"))


def select_backtest_metrics(metric_values: Mapping[str, Any]) -> list[Metric]:
    tracked_keys = ("aer_tracked", "ir_tracked") * has_tracked_weights(metric_values)
    keys = ("ar_gross", "ar_net", "aer_members", "ir_members", *tracked_keys, "aer", "ir", "drawdown", "turnover")
    if metric_values.get("predicted_tracking_error") is not None:
        return select_metrics(metric_values, *keys, "tracking_error", "predicted_tracking_error")
    return select_metrics(metric_values, *keys)


def get_estimate(metric_values: Mapping[str, Any], key: str) -> pb.Estimate:
    """Return the value of `key` with its interval. Missing values and bounds are NaN."""
    low, high = metric_values["intervals"].get(key, (math.nan, math.nan))
    return pb.Estimate(value=math.nan if metric_values.get(key) is None else metric_values[key], low=low, high=high)


def flatten_message(message: pb.Skill | pb.Returns | pb.Gain | pb.Contribution | pb.VolatilityOverlap) -> MetricValues:
    """Return the fields of `message` as `flatten_estimates` does. An unset optional number is None."""
    return flatten_estimates(
        **{
            field.name: None
            if field.containing_oneof and field not in dict(message.ListFields())
            else getattr(message, field.name)
            for field in message.DESCRIPTOR.fields
        }
    )


def flatten_estimates(**fields: object) -> MetricValues:
    """Replace each estimate with its value, and collect the 95% bounds under `intervals`."""
    estimates = {name: value for name, value in fields.items() if isinstance(value, pb.Estimate)}
    intervals = {name: [estimate.low, estimate.high] for name, estimate in estimates.items()}
    return fields | {name: estimate.value for name, estimate in estimates.items()} | {"intervals": intervals}


def add_cumulative_returns(metric_values: MetricValues, trading_days: int, days_per_year: int) -> MetricValues:
    """Add `partial_year` and the cumulative form of each annual return, by inverting the annualization."""

    def compound_return(annual_return: float) -> float:
        return float((1 + annual_return) ** (trading_days / days_per_year) - 1)

    intervals = metric_values["intervals"]
    cumulative_returns = {
        cumulative_key: compound_return(metric_values[annual_key])
        for annual_key, cumulative_key in _CUMULATIVE_KEYS.items()
        if metric_values.get(annual_key) is not None
    }
    bounds = {
        cumulative_key: list(map(compound_return, intervals[annual_key]))
        for annual_key, cumulative_key in _CUMULATIVE_KEYS.items()
        if annual_key in intervals
    }
    is_partial = is_partial_year(trading_days, days_per_year)
    return metric_values | cumulative_returns | {"partial_year": is_partial, "intervals": intervals | bounds}


def summarize_returns(returns: pb.Returns, days_per_year: int) -> MetricValues:
    return add_cumulative_returns(flatten_message(returns), returns.days, days_per_year)


def summarize_risk(outcome: pb.Outcome, days_per_year: int) -> MetricValues:
    """Return `attribution`, `capacity` and `volatility`. They are empty or None in a result that 0.2.0 stored."""
    backtest = outcome.trading[0]
    if not backtest.components:
        return {"attribution": [], "capacity": [], "volatility": None}
    total = sum(row.cumulative for row in backtest.components)
    [volatility] = (row for row in backtest.components if row.component == "volatility")
    return {
        "attribution": [
            {key: getattr(row, key) for key in ("component", "annual", "cumulative", "variance_share")}
            for row in backtest.components
        ],
        "capacity": [
            {key: getattr(point, key) for key in ("cash", "impact", "max_participation", "gross_exposure")}
            | summarize_returns(point.returns, days_per_year)
            for point in backtest.capacity
        ],
        "volatility": flatten_message(outcome.volatility)
        | {
            "return_share": volatility.cumulative / total if total > 0 else None,
            "variance_share": volatility.variance_share,
        },
    }


def summarize_gain(comparison: pb.Comparison, days_per_year: int) -> MetricValues:
    trading_days = comparison.prediction.trading[0].returns.days
    return add_cumulative_returns(flatten_message(comparison.gain), trading_days, days_per_year)


def summarize_period(skill: pb.Skill | None, returns: pb.Returns, days_per_year: int) -> MetricValues:
    """Merge `skill` and `returns`. `days` counts the days with an IC; the last `trading_days` of a period have none."""
    skill_values = flatten_message(skill) if skill else {"days": 0, "intervals": {}}
    return_values = summarize_returns(returns, days_per_year)
    return_values["trading_days"] = return_values.pop("days")
    return skill_values | return_values | {"intervals": skill_values["intervals"] | return_values["intervals"]}


def summarize_years(outcome: pb.Outcome, backtest: pb.Trading, days_per_year: int) -> list[MetricValues]:
    """Return one row for each calendar year. The annualized metrics of a partial year are None."""
    rows = []
    for year, returns in sorted(backtest.years.items()):
        row: dict[str, Any] = {"year": year} | summarize_period(outcome.years.get(year), returns, days_per_year)
        if row["partial_year"]:
            row |= dict.fromkeys(_ANNUALIZED_KEYS & row.keys())
            row["intervals"] = {key: bounds for key, bounds in row["intervals"].items() if key not in _ANNUALIZED_KEYS}
        rows.append(row)
    return rows


def count_supporting_factors(selection: pb.Selection, comparison: pb.Comparison, weights: Mapping[str, Any]) -> int:
    """Count the supporting factors in the prediction model, which excludes those that depend on price levels."""
    other_inputs = comparison.baseline.inputs * bool(weights["baseline"])
    other_inputs += len(selection.factors) * bool(weights["accepted"])
    return comparison.prediction.inputs - other_inputs if selection.runners_up else 0


def format_column_label(arm_label: str, engine: str) -> str:
    return arm_label if engine == "native" else f"{arm_label} ({engine})"


def format_year(row: Mapping[str, Any]) -> str:
    return f"{row['year']} (partial)" if row["partial_year"] else str(row["year"])
