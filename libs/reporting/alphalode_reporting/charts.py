"""Builds the report's charts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl

from alphalode_proto import v1 as pb
from alphalode_reporting.applied_settings import AppliedSettings
from alphalode_reporting.formatting import IntervalEstimate, format_interval, format_number
from alphalode_reporting.metrics import ARM_LABELS, IC_FORMAT, RATIO_FORMAT
from alphalode_reporting.plot_geometry import (
    FloatArray,
    Label,
    Mark,
    Plot,
    build_dots_path,
    build_line_path,
    build_rectangle_path,
    round_up_step,
    select_line_indices,
)
from alphalode_reporting.view_models.trials import TrialEntry, find_ancestors, get_adjusted_rank_ic, get_partial_t
from alphalode_research.config.segments import SEGMENT_NAMES, parse_period

LineSeries = tuple[str, str, FloatArray]  # CSS class, name and one value a day.

HALF_WIDTH, THIRD_WIDTH, FULL_WIDTH = 500, 330, 1040
SHADE_COUNT = 8  # Heatmap shades on each side of zero.
TURNOVER_WINDOW_DAYS = 20
_MAX_HEATMAP_LABELS, _MAX_ANNOTATED_HEATMAP_SIZE = 40, 14
_MAX_LINEAGES = 12  # With more accepted factors, only their direct parents are drawn.


def plot_backtest(
    daily: pl.DataFrame, baseline_daily: pl.DataFrame | None, name: str, css_class: str, settings: AppliedSettings
) -> dict[str, Plot]:
    """Return a backtest's charts by title, from its `daily` frame and that of its baseline, if any."""
    backtests = [("rival", ARM_LABELS["baseline"], baseline_daily)] * (baseline_daily is not None) + [
        (css_class, name, daily)
    ]
    net_lines = [
        (line_class, label, (frame["gross"] - frame["cost"]).to_numpy())
        for line_class, label, frame in backtests
        if frame is not None
    ]
    universe_returns, dates = daily["members"].to_numpy(), daily["date"].to_list()
    cost_basis, reference = settings.cost_basis, "cash" if settings.is_market_neutral else "universe"
    market_lines: list[LineSeries] = [("members", reference.capitalize(), universe_returns)]
    if not (daily["benchmark"].has_nulls() or np.allclose(daily["benchmark"], universe_returns, atol=1e-4)):
        market_lines.append(("benchmark", "Benchmark", daily["benchmark"].to_numpy()))
    # Skips the first day, which buys the whole portfolio.
    turnover = daily["turnover"][1:].rolling_mean(TURNOVER_WINDOW_DAYS, min_samples=1).to_numpy()
    return {
        f"Cumulative net return, {cost_basis}": plot_lines(
            dates,
            [
                (line_class, label, _compute_cumulative_growth(returns) - 1)
                for line_class, label, returns in market_lines + net_lines
            ],
        ),
        f"Cumulative excess return vs {reference}, {cost_basis}": plot_lines(
            dates,
            [
                (line_class, label, _compute_cumulative_growth(returns - universe_returns) - 1)
                for line_class, label, returns in net_lines
            ],
        ),
        "Drawdown": plot_lines(
            dates,
            [
                (line_class, label, _compute_drawdown(returns))
                for line_class, label, returns in market_lines[:1] + net_lines
            ],
            150,
        ),
        f"Portfolio turnover, {TURNOVER_WINDOW_DAYS}-day mean": plot_lines(
            dates[1:], [(css_class, name, turnover)], 150
        ),
    }


def _compute_cumulative_growth(returns: FloatArray) -> FloatArray:
    return np.cumprod(1 + returns)


def _compute_drawdown(returns: FloatArray) -> FloatArray:
    equity = _compute_cumulative_growth(returns)
    return equity / np.maximum(np.maximum.accumulate(equity), 1) - 1


def plot_lines(
    dates: Sequence[date],
    lines: Sequence[LineSeries],
    height: int = 220,
    *,
    width: int = HALF_WIDTH,
    unit: str = "%",
    bounds: Sequence[float] = (),
) -> Plot:
    """Plot `lines` on a y axis that also spans `bounds`."""
    plot = Plot(width, height, legend=[(css_class, name) for css_class, name, _ in reversed(lines)])
    y = plot.add_y_axis([*bounds, *(bound for *_, values in lines for bound in (values.min(), values.max()))], unit)
    x = plot.add_date_axis(dates)
    for css_class, name, values in lines:
        points = ((x(dates[index].toordinal()), y(values[index])) for index in select_line_indices(values))
        plot.marks.append(Mark(f"line {css_class}", build_line_path(points), name))
    return plot


def plot_factor_profile(factor_profile: pb.Portrait, scope: pb.Scope) -> dict[str, Plot]:
    """Return the charts of RankIC by year, RankIC by horizon and return by decile, by title."""
    last_training_year = parse_period(scope.segments.train)[1].year
    years = [
        (str(year), estimate, "inside" if year <= last_training_year else "faint")
        for year, estimate in sorted(factor_profile.years.items())
    ]
    horizons = [
        (f"{horizon} d", estimate, "inside" if horizon == scope.horizon else "faint")
        for horizon, estimate in sorted(factor_profile.horizons.items())
    ]
    mean_return = np.mean(
        [decile_return for decile_return in factor_profile.deciles if math.isfinite(decile_return)] or [0.0]
    )
    deciles = [
        (str(decile), pb.Estimate(value=decile_return - mean_return, low=math.nan, high=math.nan), "inside")
        for decile, decile_return in enumerate(factor_profile.deciles, 1)
    ]
    by_year = plot_bar_chart(years, "f", IC_FORMAT)
    by_year.legend = [("inside", "Training"), ("faint", "Confirmation")] * scope.segments.HasField("confirmation")
    return {
        "Sign-adjusted RankIC by year": by_year,
        "Sign-adjusted training RankIC by horizon": plot_bar_chart(horizons, "f", IC_FORMAT),
        f"{scope.horizon}-day demeaned return by decile": plot_bar_chart(deciles, "%", "+.2%"),
    }


def plot_bar_chart(
    columns: Sequence[tuple[str, IntervalEstimate, str]], unit: str, spec: str, width: int = THIRD_WIDTH
) -> Plot:
    plot = Plot(width, 200)
    y = plot.add_y_axis(
        (value for _, estimate, _ in columns for value in (estimate.value, estimate.low, estimate.high)), unit
    )
    x = plot.create_x_scale(0, len(columns))
    label_step = math.ceil(sum(len(name) + 1 for name, *_ in columns) / (38 * width / THIRD_WIDTH))
    for index, (name, estimate, css_class) in enumerate(columns):
        center, tooltip = x(index + 0.5), f"{name}: {format_number(estimate.value, spec)}"
        if index % label_step == 0:
            plot.add_x_label(center, name)
        if has_interval := math.isfinite(estimate.low):
            tooltip += f" ({format_interval(estimate, spec)})"
        if math.isfinite(estimate.value):
            plot.marks.append(
                Mark(
                    f"area {css_class}",
                    build_rectangle_path(x(index + 0.18), y(estimate.value), x(index + 0.82), y(0)),
                    tooltip,
                )
            )
        if has_interval:
            plot.marks.append(Mark("whisker", f"M{center} {y(estimate.low)}V{y(estimate.high)}"))
    return plot


def plot_interval(estimate: IntervalEstimate) -> Plot:
    """Plot the confidence interval of `estimate` relative to zero."""
    plot = Plot(200, 24)
    if math.isfinite(estimate.low) and math.isfinite(estimate.high):
        low, high = min(estimate.low, 0), max(estimate.high, 0)
        zero, start, value, end = (
            round(8 + 184 * (position - low) / (high - low or 1), 1)
            for position in (0, estimate.low, estimate.value, estimate.high)
        )
        plot.marks += [Mark("axis", f"M0 7H200M{zero} 0V14"), Mark("reach", f"M{start} 7H{end}")]
        plot.marks.append(Mark("point", build_dots_path([(value, 7)])))
        plot.labels.append(Label(zero, 24, "0"))
    return plot


def plot_timeline(segments: pb.Segments) -> Plot:
    titles = dict(zip(SEGMENT_NAMES, ("Training", "Confirmation", "Validation", "Hold-out"), strict=True))
    periods = {name: parse_period(getattr(segments, name)) for name in SEGMENT_NAMES if getattr(segments, name).first}
    plot, bounds = Plot(FULL_WIDTH, 46), [day.toordinal() for period in periods.values() for day in period]

    def scale_date(day: date) -> float:
        return round((day.toordinal() - bounds[0]) / max(bounds[-1] - bounds[0], 1) * FULL_WIDTH, 1)

    for name, (first, last) in periods.items():
        left, right = scale_date(first), scale_date(last) - 2
        plot.marks.append(
            Mark(f"area {name}", build_rectangle_path(left, 0, right, 8), f"{titles[name]}: {first} to {last}")
        )
        if right - left > 50:
            dates = f"{first:%b %Y} to {last:%b %Y}" if right - left > 130 else f"to {last:%b %Y}"
            plot.labels += [Label(left, 25, titles[name], "strong"), Label(left, 41, dates, "start")]
    return plot


def get_correlation_matrix(profile: pb.SetProfiled) -> FloatArray:
    return np.array(profile.correlations).reshape(profile.correlated, profile.correlated)


def find_top_correlated_pairs(profile: pb.SetProfiled, max_count: int = 8) -> list[tuple[int, int, float]]:
    """Return row, column and correlation of the `max_count` factor pairs with the highest absolute correlation."""
    values = get_correlation_matrix(profile)
    rows, columns = np.triu_indices(len(values), 1)
    order = np.argsort(-np.abs(values[rows, columns]), kind="stable")[:max_count]
    return [(int(rows[index]), int(columns[index]), float(values[rows[index], columns[index]])) for index in order]


def plot_correlation_heatmap(profile: pb.SetProfiled) -> Plot:
    """Plot the factors' correlation matrix.

    Cells of one shade share a path, so a large matrix needs few SVG elements.
    """
    values, size = get_correlation_matrix(profile), profile.correlated
    cell_size, margin = min(48.0, 440 / size), 58
    plot = Plot(HALF_WIDTH, round(margin + cell_size * size))
    shades: defaultdict[int, list[str]] = defaultdict(list)
    for (row, column), value in np.ndenumerate(values):
        left, top, shade = round(margin + column * cell_size, 1), round(row * cell_size, 1), round(value * SHADE_COUNT)
        side_length = round(cell_size - (size <= _MAX_HEATMAP_LABELS), 1)
        shades[shade].append(f"M{left:g} {top:g}h{side_length:g}v{side_length:g}h-{side_length:g}z")
        if size <= _MAX_ANNOTATED_HEATMAP_SIZE and row != column:
            css_class = "middle light" if abs(shade) > SHADE_COUNT / 2 else "middle dark"
            plot.labels.append(
                Label(left + cell_size / 2, top + cell_size / 2 + 4, format_number(value, ".2f"), css_class)
            )
    plot.marks = [Mark(f"shade{shade}", "".join(cells)) for shade, cells in shades.items()]
    for index in range(0, size, math.ceil(size / _MAX_HEATMAP_LABELS)):
        name, center = profile.factors[index].factor.trial or str(index + 1), (index + 0.5) * cell_size + 4
        plot.labels.append(Label(margin - 6, center, name, "end"))
        plot.labels.append(Label(margin + center, size * cell_size + 6, name, "end", is_rotated=True))
    return plot


def find_strongest_correlation(correlations: Sequence[pb.Correlation]) -> pb.Correlation:
    return max(correlations, key=lambda correlation: abs(correlation.value))


def plot_exposures(correlations: Sequence[pb.Correlation]) -> Plot:
    plot, zero, unit_width = Plot(HALF_WIDTH, 24 * len(correlations) + 22), 305, 140
    for tick in (-1, -0.5, 0, 0.5, 1):
        plot.marks.append(Mark("grid" if tick else "axis", f"M{zero + tick * unit_width} 0V{plot.height - 20}"))
        plot.add_x_label(zero + tick * unit_width, format_number(tick, "g"))
    for index, correlation in enumerate(correlations):
        top, css_class = 24 * index + 5, "inside" if correlation.value > 0 else "against"
        plot.marks.append(
            Mark(
                f"area {css_class}",
                build_rectangle_path(zero, top, round(zero + correlation.value * unit_width, 1), top + 13),
            )
        )
        plot.labels.append(Label(0, top + 11, correlation.name, "start dark"))
        plot.labels.append(Label(HALF_WIDTH, top + 11, format_number(correlation.value, RATIO_FORMAT), "end dark"))
    return plot


def plot_search_progress(
    entries: Sequence[TrialEntry],
    entries_by_id: Mapping[str, TrialEntry],
    anchors: Mapping[str, str],
    training_threshold_share: float,
) -> Plot:
    """Plot each evaluated trial's partial t, or RankIC without thresholds, in order, with the lineages of accepted
    factors.

    `anchors` maps each accepted trial to its page. `training_threshold_share` is the fraction of the t-statistic
    threshold that training alone must reach.
    """
    has_thresholds = any(entry.verdict.bar for entry in entries)
    numbered_scores = enumerate(
        zip(entries, map(get_partial_t if has_thresholds else get_adjusted_rank_ic, entries), strict=True), 1
    )
    scores = {
        entry.row.trial: (position, score)
        for position, (entry, score) in numbered_scores
        if score is not None and math.isfinite(score)
    }
    plot = Plot(FULL_WIDTH, 280, legend=[("kept", "Accepted"), ("lost", "Rejected"), ("descent", "Parent to child")])
    training_thresholds = [training_threshold_share * entry.verdict.bar for entry in entries]
    y = plot.add_y_axis([*(score for _, score in scores.values()), *training_thresholds], "f")
    x = plot.create_x_scale(0, len(entries) + 1)
    step = max(1, round(round_up_step(len(entries) / 10)))
    for tick in range(step, len(entries), step):
        plot.add_x_label(x(tick), format_number(tick))
    points = {trial: (x(position), y(score)) for trial, (position, score) in scores.items()}
    plot.marks.append(Mark("dot lost", build_dots_path((round(left), round(top)) for left, top in points.values())))
    if has_thresholds:
        threshold_points = (
            (x(position), y(threshold)) for position, threshold in enumerate(training_thresholds, 1) if threshold
        )
        plot.marks.append(
            Mark("line bar", build_line_path(dict.fromkeys((round(left), top) for left, top in threshold_points)))
        )
        plot.legend.append(("bar", "Training threshold"))
    accepted = [entries_by_id[trial] for trial in anchors if trial in points]
    ancestors = [
        entry
        for accepted_entry in accepted
        if len(accepted) <= _MAX_LINEAGES
        for entry in find_ancestors(accepted_entry, entries_by_id)
    ]
    for child in {entry.row.trial: entry for entry in accepted + ancestors}.values():
        edges = ((points.get(parent), points.get(child.row.trial)) for parent in child.row.parents)
        plot.marks += [Mark("line descent", build_line_path([start, end])) for start, end in edges if start and end]
    for entry in accepted:
        trial = entry.row.trial
        plot.marks.append(
            Mark("dot kept", build_dots_path([points[trial]]), f"{trial} {entry.row.name}", anchors[trial])
        )
    return plot
