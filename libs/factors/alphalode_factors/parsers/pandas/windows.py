"""pandas' rolling, expanding, ewm and groupby objects and their methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from alphalode_factors.analysis.nullability import (
    PROPAGATES_MISSING,
    is_always_finite,
    is_never_infinite,
    is_never_missing,
)
from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import (
    BAR_NUMBER,
    NAN,
    apply_op,
    build_cumulative,
    build_rolling,
    fill_missing,
    is_flag,
    mask_unless,
)
from alphalode_factors.ir.context import parse_bar_count, parse_lag, walk_metered
from alphalode_factors.ir.graph import Node, Param, create_node
from alphalode_factors.ir.limits import FactorCompileError, create_leak_error, create_unsupported_error
from alphalode_factors.parsers.pandas import window_vectors
from alphalode_factors.parsers.pandas.mutation import check_not_nested, enter_conditional_branch
from alphalode_factors.parsers.pandas.values import (
    Dtype,
    Form,
    Frame,
    Length,
    Method,
    Series,
    Value,
    align_values,
    create_length_leak_error,
    parse_bool,
    parse_choice,
    parse_float,
    require_bar_series,
    require_time_series,
    to_callable,
    to_nullable_dtype,
    to_series,
)


@dataclass(frozen=True, slots=True)
class Rolling:
    source: Series | Frame
    window: int  # 0 is an expanding window
    min_periods: int
    closed_left: bool = False
    selection: Value = None  # selected frame columns, which pandas resolves lazily


@dataclass(frozen=True, slots=True)
class Ewm:
    source: Series | Frame
    params: tuple[float, int, int, int]  # alpha, adjust, ignore_na, min_periods
    selection: Value = None


@dataclass(frozen=True, slots=True)
class Runs:
    """A groupby. `restart` flags each group's first bar if the groups are contiguous runs of bars, and is else None."""

    source: Series | Frame
    restart: Node | None


def create_rolling(
    x: Value,
    window: Value,
    min_periods: Value = None,
    center: Value = False,
    win_type: Value = None,
    *,
    closed: Value = None,
    axis: Value = 0,
) -> Rolling:
    if parse_bool(center, "center"):
        raise create_leak_error("a centred window includes later bars; remove center=True")
    if isinstance(window, str):
        raise create_unsupported_error("a window in calendar time is not supported; count bars, as in rolling(20)")
    if isinstance(window, Length):
        raise create_length_leak_error()
    parse_choice(win_type, (None,), "win_type")
    parse_choice(closed, (None, "right", "left"), "closed")
    parse_choice(axis, (0,), "axis")
    size = parse_bar_count(window, "the window")
    min_count = size if min_periods is None else parse_bar_count(min_periods, "min_periods", 0)
    if min_count > size:
        raise create_unsupported_error(f"min_periods {min_count} is above the window {size}; lower it")
    return Rolling(x, size, min_count, closed == "left")


def create_expanding(x: Value, min_periods: Value = 1) -> Rolling:
    return Rolling(x, 0, parse_bar_count(min_periods, "min_periods", 0))


def create_ewm(
    x: Value,
    com: Value = None,
    span: Value = None,
    halflife: Value = None,
    alpha: Value = None,
    min_periods: Value = 0,
    adjust: Value = True,
    ignore_na: Value = False,
) -> Ewm:
    if sum(decay is not None for decay in (com, span, halflife, alpha)) != 1:
        raise create_unsupported_error("ewm takes exactly one of com, span, halflife and alpha")
    if com is not None:
        smoothing = 1 / (1 + parse_float(com, "com"))
    elif span is not None:
        smoothing = 2 / (1 + parse_float(span, "span"))
    elif halflife is not None:
        smoothing = 1 - math.exp(math.log(0.5) / parse_float(halflife, "halflife"))
    else:
        smoothing = parse_float(alpha, "alpha")
    if not 0 < smoothing <= 1:
        raise create_unsupported_error("ewm needs span >= 1, com >= 0, halflife > 0 or 0 < alpha <= 1")
    min_count = max(parse_bar_count(min_periods or 0, "min_periods", 0), 1)
    return Ewm(x, (smoothing, int(parse_bool(adjust, "adjust")), int(parse_bool(ignore_na, "ignore_na")), min_count))


def _get_source(window: Rolling | Ewm | Runs, other: Value = None) -> Series:
    series = window.source if other is None else align_values((window.source, other))[0][1]
    x = require_bar_series(series, "a group") if isinstance(window, Runs) else require_time_series(series, "a window")
    if x.form is Form.ARRAY:
        raise create_unsupported_error(
            "the second input must be a Series; wrap it in pd.Series(values, index=df.index)"
        )
    return x.like(composites.shift(x.node, 1)) if isinstance(window, Rolling) and window.closed_left else x


def _compute_statistic(name: str, r: Rolling, *params: Param, other: Value = None) -> Series:
    x = _get_source(r)
    inputs = [x.node] if other is None else [x.node, _get_source(r, other).node]
    result = create_node(name, *inputs, params=(r.window, max(r.min_periods, 1), *params))
    return x.like(fill_missing(result, 0) if name == "sum" and not r.min_periods else result)


def parse_ddof(ddof: Value) -> int:
    parse_choice(ddof, (1, 0), "ddof")
    return int(ddof)


def parse_quantile(q: Value) -> float:
    if not 0 <= parse_float(q, "the quantile") <= 1:
        raise create_unsupported_error("a quantile lies between 0 and 1")
    return float(q)


def _quantile(r: Rolling, q: Value = None, interpolation: Value = "linear", *, quantile: Value = None) -> Series:
    parse_choice(interpolation, ("linear",), "interpolation")
    return _compute_statistic("quantile", r, parse_quantile(quantile if q is None else q))


def _rank(r: Rolling, method: Value = "average", ascending: Value = True, pct: Value = False) -> Series:
    parse_choice(method, ("average", "min", "max"), "method")
    if r.closed_left:
        raise create_unsupported_error("rank with closed='left' is not supported; shift the series instead")
    if not parse_bool(ascending, "ascending"):
        r = replace(r, source=(x := _get_source(r)).like(apply_op("neg", x.node)))
    return _compute_statistic("rank", r, method, int(parse_bool(pct, "pct")))


def _count(r: Rolling) -> Series:
    x = require_bar_series(r.source, "count")
    flags = composites.shift(composites.build_is_present(x.node), int(r.closed_left))
    return _compute_statistic("sum", replace(r, source=x.like(flags), closed_left=False))


def _mask_below_min_periods(result: Node, x: Node, window: int, min_count: int) -> Node:
    """Mask `result` where `window` has fewer than `min_count` values of `x`, because pandas skips the function
    there.
    """
    is_masked: dict[Node, bool] = {}
    for node in walk_metered([result]):
        rolls_x = node.inputs == (x,) and node.params[:2] == (window, min_count) and node.op != "ewm_mean"
        is_masked[node] = rolls_x or (
            node.op in PROPAGATES_MISSING and any(is_masked[operand] for operand in node.inputs)
        )
    return (
        result
        if is_masked[result]
        else apply_op("where", apply_op("isnan", build_rolling("sum", x, window, min_count)), NAN, result)
    )


def _apply_per_window_length(x: Node, r: Rolling, apply_to_window: Callable[[Node, int, bool], Node]) -> Node:
    """Call `apply_to_window` for each partial window length at the start of `x`, which has no missing values."""
    results = {size: apply_to_window(x, size, False) for size in range(r.min_periods, r.window + 1)}
    if all(value.op == "sorted_dot" and value.inputs == (x,) and value.params[0] == n for n, value in results.items()):
        rows = [value.params[2][-1] for value in results.values() if isinstance(value.params[2], tuple)]
        return build_rolling("sorted_dot", x, r.window, r.min_periods, (*[()] * (r.min_periods - 1), *rows))
    result = results.pop(r.window)
    for size, value in results.items():
        result = apply_op("where", apply_op("eq", BAR_NUMBER, size), value, result)
    return result


def _apply(
    r: Rolling, func: Value, raw: Value = False, engine: Value = None, *, args: Value = (), kwargs: Value = None
) -> Series:
    parse_choice(engine, (None, "cython", "numba"), "engine")
    x = _get_source(r)
    check_not_nested()
    if not r.min_periods or r.closed_left:
        raise create_unsupported_error("apply needs min_periods of 1 or more, and no `closed`")

    def apply_to_window(source: Node, size: int, ragged: bool) -> Node:
        with enter_conditional_branch():
            window = window_vectors.create_window_vector(source, size, ragged, parse_bool(raw, "raw"))
            result = to_series(to_callable(func)(window, *args, **(kwargs or {})))
        if result.form is not Form.SCALAR:
            raise create_unsupported_error(
                "the function given to apply must return one number; end it with .sum(), [-1] or the like"
            )
        return result.node

    if r.min_periods == r.window:
        result = apply_to_window(x.node, r.window, False)
    else:
        require_bar_series(x, "apply on short windows")
        try:
            result = apply_to_window(
                x.node if is_always_finite(x.node) else mask_unless(composites.build_is_finite(x.node), x.node),
                r.window,
                True,
            )
        except FactorCompileError as error:
            if error.kind != "unsupported" or not r.window or not is_always_finite(x.node):
                raise
            result = _apply_per_window_length(x.node, r, apply_to_window)
    return x.like(_mask_below_min_periods(result, x.node, r.window, r.min_periods))


def _aggregate(r: Rolling, func: Value) -> Value:
    if isinstance(func, list) and len(set(func)) == len(func):
        return Frame({name: _aggregate(r, name) for name in func})
    if not isinstance(func, str) or func not in ROLLING_METHODS:
        raise create_unsupported_error("agg takes names of statistics; call each one, as in .rolling(n).mean()")
    return ROLLING_METHODS[func](r)


def _create_statistic_method(name: str) -> Method:
    return lambda r: _compute_statistic(name, r)


ROLLING_METHODS: dict[str, Method] = {
    **{name: _create_statistic_method(name) for name in ("sum", "mean", "min", "max", "skew", "kurt")},
    "std": lambda r, ddof=1: _compute_statistic("std", r, parse_ddof(ddof)),
    "var": lambda r, ddof=1: _compute_statistic("var", r, parse_ddof(ddof)),
    "median": lambda r: _quantile(r, 0.5),
    "quantile": _quantile,
    "rank": _rank,
    "count": _count,
    "cov": lambda r, other, *, ddof=1: _compute_statistic("cov", r, parse_ddof(ddof), other=to_series(other)),
    "corr": lambda r, other: _compute_statistic("corr", r, other=to_series(other)),
    "apply": _apply,
    "agg": _aggregate,
    "aggregate": _aggregate,
}


def _ewm_cov(e: Ewm, other: Value, *, bias: Value = False) -> Series:
    x = _get_source(e)
    return x.like(
        create_node(
            "ewm_cov", x.node, _get_source(e, to_series(other)).node, params=(*e.params, int(parse_bool(bias, "bias")))
        )
    )


def _ewm_corr(e: Ewm, other: Value) -> Series:
    x, y = _get_source(e), _get_source(e, to_series(other))
    paired = [
        apply_op("add", a.node, apply_op("mul", b.node, 0)) for a, b in ((x, y), (y, x))
    ]  # missing where either is
    variances = [create_node("ewm_cov", operand, operand, params=(*e.params, 1)) for operand in paired]
    return x.like(apply_op("div", _ewm_cov(e, y, bias=True).node, apply_op("sqrt", apply_op("mul", *variances))))


EWM_METHODS: dict[str, Method] = {
    "mean": lambda e: _get_source(e).like(create_node("ewm_mean", _get_source(e).node, params=e.params)),
    "var": lambda e, bias=False: _ewm_cov(e, e.source, bias=bias),
    "std": lambda e, bias=False: _get_source(e).like(apply_op("sqrt", _ewm_cov(e, e.source, bias=bias).node)),
    "cov": _ewm_cov,
    "corr": _ewm_corr,
}


def create_runs(
    x: Value, by: Value = None, *, level: Value = None, sort: Value = True, group_keys: Value = True
) -> Runs:
    if level is not None or (isinstance(by, str) and (isinstance(x, Series) or by not in x.columns)):
        raise create_unsupported_error(
            "df holds one ticker, so drop the groupby; across tickers use cs_rank(x) or cs_zscore(x)"
        )
    if isinstance(by, list) and len(by) == 1:
        by = by[0]
    key = x.columns[by] if isinstance(by, str) else by
    if isinstance(key, Series) and isinstance(x, Series):
        align_values((x, key))
    if isinstance(key, Series) and key.form is Form.RENUMBERED and isinstance(x, Frame):
        align_values((*x.columns.values(), key))
    numbering = require_bar_series(key, "groupby").node if isinstance(key, Series) else NAN
    runs = numbering.op == "cumsum" and numbering.inputs[1] is composites.ZERO and is_flag(numbering.inputs[0])
    return Runs(x, numbering.inputs[0] if runs else None)


def _get_restart_flag(runs: Runs) -> Node:
    if runs.restart is None:
        raise create_unsupported_error(
            "groups must be runs of bars; group by a running count, as in (flag != flag.shift()).cumsum()"
        )
    return runs.restart


def get_cumulative_dtype(name: str, x: Series) -> Dtype:
    counts = x.dtype == "bool" and name in ("cumsum", "cumprod")
    return "int" if counts else "mixed" if x.dtype == "object" else x.dtype


def _compute_run_totals(x: Node, restart: Node) -> Node:
    """Return the cumulative sum of `x` per run. pandas uses Kahan summation, which gives NaN after an infinity."""
    if is_never_infinite(x):
        return build_cumulative("cumsum", x, restart)
    infinite = apply_op("isinf", x)
    totals = build_cumulative("cumsum", apply_op("where", infinite, 0, x), restart)
    return apply_op(
        "where",
        apply_op("gt", build_cumulative("cumsum", infinite, restart), infinite),
        NAN,
        apply_op("where", infinite, x, totals),
    )


def _create_run_method(name: str) -> Method:
    def method(runs: Runs) -> Series:
        x, restart = _get_source(runs), _get_restart_flag(runs)
        values = _compute_run_totals(x.node, restart) if name == "cumsum" else build_cumulative(name, x.node, restart)
        return x.like(values, get_cumulative_dtype(name, x))

    return method


def _cumcount(runs: Runs, ascending: Value = True) -> Series:
    if not parse_bool(ascending, "ascending"):
        raise create_leak_error("counting down to the end of a group uses later bars; count up instead")
    x = require_bar_series(
        next(iter(runs.source.columns.values())) if isinstance(runs.source, Frame) else runs.source, "cumcount"
    )
    return x.like(apply_op("sub", build_cumulative("cumsum", composites.ONE, _get_restart_flag(runs)), 1), "int")


def _shift_in_runs(runs: Runs, periods: Value = 1) -> Series:
    x, lag = _get_source(runs), parse_lag(periods, "shift")
    shifted = mask_unless(apply_op("ge", _cumcount(runs).node, lag), composites.shift(x.node, lag))
    return x.like(shifted, to_nullable_dtype(x.dtype)) if lag else x.copy()


def create_group_leak_error(name: str) -> FactorCompileError:
    return create_leak_error(
        f"a group's {name} includes its later bars; use cumsum, cummax or cumcount within the group"
    )


def _transform(runs: Runs, func: Value) -> Value:
    if not isinstance(func, str):
        raise create_unsupported_error(
            "transform with a function is not supported; use cumsum, cummax, cummin or cumcount"
        )
    if func == "first":
        x = _get_source(runs)
        if is_never_missing(x.node):
            start = apply_op("eq", _cumcount(runs).node, 0)
            return x.like(create_node("ffill", mask_unless(start, x.node), params=(0,)), x.dtype)
    if func not in RUN_METHODS or func == "transform":
        raise create_group_leak_error(func[:20])
    return RUN_METHODS[func](runs)


RUN_METHODS: dict[str, Method] = {
    **{name: _create_run_method(name) for name in ("cumsum", "cumprod", "cummax", "cummin")},
    "cumcount": _cumcount,
    "shift": _shift_in_runs,
    "transform": _transform,
}
