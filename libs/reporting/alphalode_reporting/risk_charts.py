"""Builds the charts of the risk section and of a factor's size terciles."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from alphalode_proto import v1 as pb
from alphalode_reporting import metrics
from alphalode_reporting.charts import FULL_WIDTH, HALF_WIDTH, THIRD_WIDTH, plot_bar_chart, plot_lines
from alphalode_reporting.formatting import format_amount
from alphalode_reporting.plot_geometry import Plot
from alphalode_reporting.view_models.attribution import INDUSTRY_PREFIX, MAX_INDUSTRY_CHARTS, STYLES, RiskSection

TRACKING_WINDOW_DAYS = 60
_COMPONENT_LINES = (
    ("members", "Market", ("market",)),
    ("rival", "Industry", ("industry",)),
    ("inside", "Style", STYLES),
    ("outside", "Specific", ("specific",)),
    ("against", "Delay and cost", ("delay", "cost")),
)


def plot_components(section: RiskSection) -> Plot:
    frame = section.attribution
    lines = [
        (css_class, label, frame.select(names).sum_horizontal().cum_sum().to_numpy())
        for css_class, label, names in reversed(_COMPONENT_LINES)
        if label != "Industry" or section.industries
    ]
    return plot_lines(frame["date"].to_list(), lines, 340)


def plot_tracking_error(section: RiskSection, days_per_year: int) -> Plot:
    """Plot both tracking errors over the same trailing window, which is shorter for a short backtest."""
    daily = section.daily.with_columns(section.attribution["tracked"])
    window = get_tracking_window(section)
    frame = daily.select(
        "date",
        realized=(pl.col("gross") - pl.col("cost") - pl.col("tracked")).rolling_std(window) * days_per_year**0.5,
        predicted=pl.col("predicted_tracking_error").pow(2).rolling_mean(window).clip(0).sqrt(),
    ).drop_nulls()
    lines = [
        ("rival", "Predicted", frame["predicted"].to_numpy()),
        ("outside", "Realized", frame["realized"].to_numpy()),
    ]
    return plot_lines(frame["date"].to_list(), lines, 200, width=FULL_WIDTH)


def get_tracking_window(section: RiskSection) -> int:
    return int(np.clip(section.daily.height // 3, 2, TRACKING_WINDOW_DAYS))


def plot_style_exposures(section: RiskSection) -> dict[str, Plot]:
    return _plot_exposure_series(section.exposures, {name.capitalize(): name for name in STYLES}, "f")


def plot_industry_exposures(section: RiskSection) -> dict[str, Plot]:
    columns = {name.removeprefix(INDUSTRY_PREFIX): name for name in section.industries[:MAX_INDUSTRY_CHARTS]}
    return _plot_exposure_series(section.exposures, columns, "%")


def _plot_exposure_series(exposures: pl.DataFrame, columns: dict[str, str], unit: str) -> dict[str, Plot]:
    """Plot each of `columns` under its title, on a common y axis."""
    series = {title: exposures[name].to_numpy() for title, name in columns.items()}
    bounds = [float(bound) for values in series.values() for bound in (values.min(), values.max())]
    dates = exposures["date"].to_list()
    return {
        title: plot_lines(dates, [("outside", title, values)], 150, width=THIRD_WIDTH, unit=unit, bounds=bounds)
        for title, values in series.items()
    }


def plot_capacity(section: RiskSection) -> Plot:
    metric = section.capacity_metrics[-1]
    columns = [
        (format_amount(point["cash"]), metrics.get_estimate(point, metric.key), "outside")
        for point in section.summary["capacity"]
    ]
    return plot_bar_chart(columns, metric.spec[-1], metric.spec, HALF_WIDTH)


def plot_size_terciles(groups: Sequence[pb.GroupSkill]) -> Plot:
    return plot_bar_chart(
        [(group.name, group.rank_ic, "inside") for group in groups], "f", metrics.IC_FORMAT, HALF_WIDTH
    )
