"""Built-in functions for the operators that pandas cannot express."""

import math
from collections.abc import Callable

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import build_rolling
from alphalode_factors.ir.context import consume_steps, parse_bar_count
from alphalode_factors.ir.graph import Node, Param, create_node
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.ir.primitives import PRIMITIVES
from alphalode_factors.ir.report_fields import build_report_lag, build_ttm
from alphalode_factors.ir.traits import Axis, Operator
from alphalode_factors.parsers.pandas import windows
from alphalode_factors.parsers.pandas.values import (
    Form,
    Group,
    Method,
    Series,
    Value,
    align_values,
    parse_choice,
    parse_float,
    require_bar_series,
    to_series,
)


def _wrap_series_builder(build: Callable[..., Node]) -> Method:
    def function(x: Value, *arguments: Value, **keywords: Value) -> Series:
        return require_bar_series(x, "this function").like(build(x.node, *arguments, **keywords))

    return function


def _to_operand(other: Value) -> Node:
    values = to_series(other)
    return values.node if values.form is Form.SCALAR else require_bar_series(values, "this function").node


def _to_group(by: Value) -> Node:
    return by.node if isinstance(by, Group) else _to_operand(by)


def _neutralize(x: Node, by: Value, *others: Value) -> Node:
    """Each of `by` and `others` is a series, a group column, or a list of them."""
    exposures = [
        exposure
        for argument in (by, *others)
        for exposure in (argument if isinstance(argument, list | tuple) else [argument])
    ]
    regressors = [_to_operand(exposure) for exposure in exposures if not isinstance(exposure, Group)]
    groups = [exposure.node for exposure in exposures if isinstance(exposure, Group)]
    return composites.cs_neutralize(x, regressors, groups)


def _build_peer_mean(x: Node, peers: Value = 10, window: Value = 120, *, returns: Value = None) -> Node:
    similarity_input = PRIMITIVES["ret_1"].graph if returns is None else _to_operand(returns)
    return composites.cs_peer_mean(x, similarity_input, peers, window)


def _create_window_function(operator: Operator) -> Method:
    def parse_parameters(window: Value, min_periods: Value = None, ties: Value = "oldest") -> tuple[Param, ...]:
        size = parse_bar_count(window, "the window", 0)
        min_count = max(size, 1) if min_periods is None else parse_bar_count(min_periods, "min_periods")
        if size and min_count > size:
            raise create_unsupported_error(f"min_periods {min_count} is above the window {size}; lower it")
        parse_choice(ties, ("oldest", "newest"), "ties")
        return (size, min_count, *([ties] if "ties" in operator.params else []))

    def build(x: Node, *arguments: Value, **keywords: Value) -> Node:
        params = parse_parameters(*arguments[operator.arity - 1 :], **keywords)
        return create_node(operator.name, x, *map(_to_operand, arguments[: operator.arity - 1]), params=params)

    return _wrap_series_builder(build)


def _create_moment_function(name: str) -> Method:
    """Create the exported function of operator `name`.

    Its arguments are the inputs, window, min_periods and any ddof.
    """

    def function(x: Value, *arguments: Value) -> Value:
        others = OPERATORS[name].arity - 1
        window, min_count, *ddof = arguments[others:]
        frame = windows.create_rolling(x, window, min_count) if window else windows.create_expanding(x, min_count)
        return windows.ROLLING_METHODS[name](frame, *arguments[:others], **dict(zip(["ddof"], ddof, strict=False)))

    return function


def _parse_weights(values: Value) -> tuple[float, ...]:
    row = tuple(parse_float(weight, "a weight") + 0.0 for weight in values)
    if not all(map(math.isfinite, row)):
        raise create_unsupported_error("weights must be finite")
    return row


def _build_dot(x: Node, weights: Value) -> Node:
    parse_bar_count(len(weights), "the number of weights")
    return composites.dot(x, _parse_weights(weights))


def _build_sorted_dot(x: Node, window: Value, min_periods: Value, weights: Value) -> Node:
    """`weights` maps a count of values to their weights, or to {rank: weight} where most are 0."""
    size, min_count = parse_bar_count(window, "the window"), parse_bar_count(min_periods, "min_periods")
    consume_steps(sum(parse_bar_count(count, "a count") for count in weights) // 8)
    weights_by_count = {
        n: [row.get(k, 0) for k in range(n)] if isinstance(row, dict) else row for n, row in weights.items()
    }
    rows = tuple(_parse_weights(weights_by_count.get(count, ())) for count in range(1, size + 1))
    if min_count > size or any(len(row) not in (0, count) for count, row in enumerate(rows, 1)):
        raise create_unsupported_error(
            "each count of values needs that many weights, and min_periods cannot exceed the window"
        )
    return build_rolling("sorted_dot", x, size, min_count, rows)


def _build_recurrence(decay: Value, x: Value, floor: Value = -math.inf) -> Series:
    operands, shape = align_values((decay, x, floor))
    return require_bar_series(shape, "ts_recur").like(create_node("recur", *(operand.node for operand in operands)))


def _create_intrinsic(operator: Operator) -> Method:
    """Return the function named `operator.pandas_function`: the inputs, then any window and min_periods."""
    if operator.axis is Axis.WINDOW:
        return _create_window_function(operator)
    if operator.grouped:
        return _wrap_series_builder(lambda x, by: create_node(operator.name, x, _to_group(by)))
    return _wrap_series_builder(lambda x, *others: create_node(operator.name, x, *map(_to_operand, others)))


INTRINSICS: dict[str, Method] = {
    **{
        operator.standalone_function: _create_moment_function(name)
        for name, operator in OPERATORS.items()
        if operator.standalone_function and not operator.pandas_function
    },
    **{
        operator.pandas_function: _create_intrinsic(operator)
        for operator in OPERATORS.values()
        if operator.pandas_function
    },
    **{name: _wrap_series_builder(build) for name, build in composites.CROSS_SECTIONAL.items()},
    # These have argument lists of their own.
    "ts_dot": _wrap_series_builder(_build_dot),
    "ts_sorted_dot": _wrap_series_builder(_build_sorted_dot),
    "report_lag": _wrap_series_builder(build_report_lag),
    "ttm": _wrap_series_builder(build_ttm),
    "ts_recur": _build_recurrence,
    "cs_neutralize": _wrap_series_builder(_neutralize),
    "cs_group_zscore": _wrap_series_builder(lambda x, by: composites.cs_group_zscore(x, _to_group(by))),
    "cs_quantile": _wrap_series_builder(composites.cs_quantile),
    "cs_winsorize": _wrap_series_builder(composites.cs_winsorize),
    "cs_peer_mean": _wrap_series_builder(_build_peer_mean),
}
