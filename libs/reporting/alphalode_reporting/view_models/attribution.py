"""The view model of a test's risk section: attribution, exposures, capacity and the volatility style."""

from dataclasses import dataclass

import polars as pl

from alphalode_reporting import metrics
from alphalode_reporting.formatting import format_number
from alphalode_reporting.metrics import Metric, MetricValues

INDUSTRY_PREFIX = "industry:"
STYLES = ("beta", "size", "volatility", "momentum", "reversal", "liquidity")
MAX_INDUSTRY_CHARTS = 6


@dataclass(frozen=True)
class RiskSection:
    summary: MetricValues  # As `metrics.summarize_risk` returns it.
    returns: MetricValues  # Of the prediction's native backtest.
    attribution: pl.DataFrame  # The daily frames of that backtest.
    exposures: pl.DataFrame
    daily: pl.DataFrame

    @property
    def excess_metric(self) -> Metric:
        return metrics.select_tracked_metrics(self.returns)[0]

    @property
    def capacity_metrics(self) -> list[Metric]:
        """The excess return and, except for a partial year, the IR."""
        return metrics.select_tracked_metrics(self.returns)

    @property
    def component_rows(self) -> list[tuple[str, float, float, float | None, bool]]:
        """Each component's label, return, variance share and mean exposure, and whether it is one of the styles."""
        key = "cumulative" if self.returns["partial_year"] else "annual"
        rows: list[tuple[str, float, float, float | None, bool]] = []
        for row in self.summary["attribution"]:
            name = row["component"]
            if name == STYLES[0]:
                styles = [style for style in self.summary["attribution"] if style["component"] in STYLES]
                total, variance_share = (sum(style[column] for style in styles) for column in (key, "variance_share"))
                rows.append(("Style", total, variance_share, None, False))
            exposure = float(self.exposures[name].to_numpy().mean()) if name in self.exposures else None
            rows.append((name.capitalize(), row[key], row["variance_share"], exposure, name in STYLES))
        return rows

    @property
    def industries(self) -> list[str]:
        """The columns of `exposures` of the industries that were held or tracked, by descending mean active weight."""
        columns = [
            column for column in self.exposures if column.name.startswith(INDUSTRY_PREFIX) and column.abs().sum()
        ]
        return [column.name for column in sorted(columns, key=lambda column: -abs(column.to_numpy().mean()))]

    def describe_volatility(self) -> str:
        [(_, contribution, _, exposure, _)] = (row for row in self.component_rows if row[0] == "Volatility")
        total, label = self.returns[self.excess_metric.key], self.excess_metric.label.lower()
        return (
            f"The portfolio's mean exposure to volatility was {format_number(exposure, metrics.RATIO_FORMAT)} standard "
            f"deviations. That contributed {format_number(contribution, metrics.RETURN_FORMAT)} to the {label} of "
            f"{format_number(total, metrics.RETURN_FORMAT)}."
        )
