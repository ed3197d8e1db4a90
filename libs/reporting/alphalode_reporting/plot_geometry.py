"""Chart geometry. The templates render it as SVG, and the style sheet sets its colors."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
from numpy.typing import NDArray

from alphalode_reporting.formatting import format_number

FloatArray = NDArray[np.float64]
Scale = Callable[[float], float]

LEFT_MARGIN, RIGHT_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 50, 12, 10, 24
MAX_LINE_POINTS = 500


@dataclass(frozen=True)
class Mark:
    css_class: str
    path: str
    tooltip: str = ""
    link: str = ""


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    css_class: str = "middle"
    is_rotated: bool = False


@dataclass
class Plot:
    width: int
    height: int
    marks: list[Mark] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    legend: list[tuple[str, str]] = field(default_factory=list)  # CSS class and name.

    def create_x_scale(self, low: float, high: float) -> Scale:
        return lambda value: round(
            LEFT_MARGIN + (value - low) / (high - low or 1) * (self.width - LEFT_MARGIN - RIGHT_MARGIN), 1
        )

    def add_y_axis(self, values: Iterable[float], unit: str) -> Scale:
        """Draw a y axis that spans `values` and zero, and return its scale. `unit` is the format type, "f" or "%"."""
        finite_values = [0.0, *(value for value in values if math.isfinite(value))]
        low, high = min(finite_values), max(finite_values)
        step = round_up_step((high - low) / (self.height / 36))
        high = max(high, low + step)
        digits = max(0, -math.floor(math.log10(step) + 1e-9) - 2 * (unit == "%"))

        def scale_value(value: float) -> float:
            return round(TOP_MARGIN + (high - value) / (high - low) * (self.height - TOP_MARGIN - BOTTOM_MARGIN), 1)

        for tick in range(math.ceil(low / step), math.floor(high / step) + 1):
            y = scale_value(tick * step)
            self.marks.append(Mark("grid" if tick else "axis", f"M{LEFT_MARGIN} {y}H{self.width - RIGHT_MARGIN}"))
            self.labels.append(Label(LEFT_MARGIN - 7, y + 4, format_number(tick * step, f",.{digits}{unit}"), "end"))
        return scale_value

    def add_x_label(self, x: float, text: str) -> None:
        self.labels.append(Label(x, self.height - 6, text))

    def add_date_axis(self, days: Sequence[date]) -> Scale:
        """Draw an x axis for `days`, and return a scale of date ordinals."""
        first, last = days[0], days[-1]
        scale = self.create_x_scale(first.toordinal(), last.toordinal())
        months = range(first.year * 12 + first.month - (first.day == 1), last.year * 12 + last.month)
        step = next(
            month_step
            for month_step in (1, 2, 3, 6, 12, 24, 60, 120, 1200)
            if len(months) / month_step <= self.width / 75
        )
        for day in (date(month // 12, month % 12 + 1, 1) for month in months if month % step == 0):
            self.add_x_label(scale(day.toordinal()), f"{day:%Y}" if step >= 12 else f"{day:%b %Y}")
        return scale


def round_up_step(min_step: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    min_step = max(min_step, 1e-4)
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(multiplier * power for multiplier in (1, 2, 5, 10) if multiplier * power >= min_step)


def build_line_path(points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points)


def build_dots_path(points: Iterable[tuple[float, float]]) -> str:
    return "".join(f"M{x:g} {y:g}h0" for x, y in dict.fromkeys(points))


def build_rectangle_path(left: float, top: float, right: float, bottom: float) -> str:
    return f"M{left:g} {top:g}H{right:g}V{bottom:g}H{left:g}z"


def select_line_indices(values: FloatArray) -> list[int]:
    """Return the indices that downsample `values`: both ends, and the minimum and maximum of each bucket."""
    buckets = np.array_split(np.arange(len(values)), min(len(values), MAX_LINE_POINTS // 2))
    extremes = (
        int(bucket[find_extreme(values[bucket])]) for bucket in buckets for find_extreme in (np.argmin, np.argmax)
    )
    return sorted({0, len(values) - 1, *extremes})
