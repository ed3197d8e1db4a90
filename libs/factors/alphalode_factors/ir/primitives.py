"""Derived columns that every factor can read, such as `ret_1`: XAlpha's twenty primitives of the base fields."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from alphalode_factors import BASE_FIELDS
from alphalode_factors.ir.composites import apply_op, shift
from alphalode_factors.ir.fields import BENCHMARK_CLOSE
from alphalode_factors.ir.graph import Node, create_field


class Primitive(NamedTuple):
    graph: Node
    description: str


def _create_primitives() -> dict[str, Primitive]:
    open_, high, low, close, volume = map(create_field, BASE_FIELDS)
    previous_close = shift(close, 1)
    bar_range = apply_op("sub", high, low)
    true_range = apply_op(
        "fmax",
        apply_op("fmax", bar_range, apply_op("abs", apply_op("sub", high, previous_close))),
        apply_op("abs", apply_op("sub", low, previous_close)),
    )
    dollar_volume = apply_op("mul", close, volume)
    upper_shadow = apply_op("sub", high, apply_op("maximum", open_, close))
    lower_shadow = apply_op("sub", apply_op("minimum", open_, close), low)

    def divide_by_range(numerator: Node, zero_range_value: float = 0.0) -> Node:
        return apply_op("where", apply_op("eq", bar_range, 0), zero_range_value, apply_op("div", numerator, bar_range))

    table = {
        "prev_close": (previous_close, "the previous bar's close"),
        "log_close": (apply_op("log", close), "log(close)"),
        "ret_1": (apply_op("log", apply_op("div", close, previous_close)), "log(close / prev_close)"),
        "gap_1": (
            apply_op("log", apply_op("div", open_, previous_close)),
            "log(open / prev_close), the overnight return",
        ),
        "intra_1": (apply_op("log", apply_op("div", close, open_)), "log(close / open), the session's return"),
        "bar_range": (bar_range, "high - low"),
        "true_range": (true_range, "the largest of high - low, |high - prev_close| and |low - prev_close|"),
        "dollar_volume": (dollar_volume, "close * volume"),
        "range_pct_1d_prev_close": (apply_op("div", bar_range, previous_close), "bar_range / prev_close"),
        "true_range_pct_1d_prev_close": (apply_op("div", true_range, previous_close), "true_range / prev_close"),
        "close_location_range_1d_ohlc": (
            divide_by_range(apply_op("sub", close, low), 0.5),
            "(close - low) / bar_range, in [0, 1]; 0.5 without a range",
        ),
        "body_to_range_1d_ohlc": (
            divide_by_range(apply_op("sub", close, open_)),
            "(close - open) / bar_range; 0 without a range",
        ),
        "upper_shadow_to_range_1d_ohlc": (
            divide_by_range(upper_shadow),
            "(high - max(open, close)) / bar_range; 0 without a range",
        ),
        "lower_shadow_to_range_1d_ohlc": (
            divide_by_range(lower_shadow),
            "(min(open, close) - low) / bar_range; 0 without a range",
        ),
        "shadow_imbalance_1d_ohlc": (
            divide_by_range(apply_op("sub", lower_shadow, upper_shadow)),
            "(lower shadow - upper shadow) / bar_range; 0 without a range",
        ),
        "log_volume": (apply_op("log1p", volume), "log(1 + volume)"),
        "log_dollar_volume": (apply_op("log1p", dollar_volume), "log(1 + dollar_volume)"),
        "hl_mid_price": (apply_op("div", apply_op("add", high, low), 2), "(high + low) / 2"),
        "oc_mid_price": (apply_op("div", apply_op("add", open_, close), 2), "(open + close) / 2"),
        "close_to_open_ratio": (apply_op("sub", apply_op("div", close, open_), 1), "close / open - 1"),
    }
    return {name: Primitive(*entry) for name, entry in table.items()}


PRIMITIVES: Mapping[str, Primitive] = MappingProxyType(_create_primitives())
PRIMITIVE_NAMES: Mapping[Node, str] = MappingProxyType(
    {primitive.graph: name for name, primitive in PRIMITIVES.items()}
)

_BENCHMARK = create_field(BENCHMARK_CLOSE)
# Like `ret_1`, the return runs from the ticker's previous bar, so both cover the same days after a suspension.
BENCHMARK_COLUMNS: Mapping[str, Node] = {
    BENCHMARK_CLOSE: _BENCHMARK,
    "benchmark_ret_1": apply_op("log", apply_op("div", _BENCHMARK, shift(_BENCHMARK, 1))),
}
