"""Statistics that are valid on a window vector and are a look-ahead leak on a whole Series."""

from dataclasses import replace

from alphalode_factors.ir.composites import apply_op
from alphalode_factors.ir.context import parse_bar_count
from alphalode_factors.ir.graph import Param
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.parsers.pandas import window_reductions, window_vectors, windows
from alphalode_factors.parsers.pandas.elementwise import to_positional
from alphalode_factors.parsers.pandas.values import (
    Form,
    Method,
    Series,
    Value,
    align_values,
    create_whole_series_leak_error,
    is_labeled,
    parse_bool,
    parse_choice,
    to_series,
)


def compute_statistic(name: str, x: Series, skipna: bool, *params: Param) -> Series:
    if x.form is Form.SCALAR:
        raise create_unsupported_error(f"{name} of one number; apply it to the window")
    if x.form is not Form.WINDOW:
        raise create_whole_series_leak_error(name)
    return window_reductions.reduce_window(name, x, skipna, *params)


def _create_statistic(name: str, *params: Param) -> Method:
    def method(x: Series, axis: Value = 0, *, skipna: Value = True, ddof: Value = None) -> Series:
        parse_choice(axis, (0, None), "axis")
        has_labels = is_labeled(x)
        statistic_params = (
            (windows.parse_ddof(int(has_labels) if ddof is None else ddof),) if name in ("std", "var") else params
        )
        return compute_statistic(name, x, has_labels and parse_bool(skipna, "skipna"), *statistic_params)

    return method


def _require_window(name: str, method: Method | None = None) -> Method:
    """Wrap `method` so that it applies to a window vector, and raises a leak error on a whole Series."""

    def call_on_window(x: Series, *arguments: Value, **keywords: Value) -> Value:
        if x.form is not Form.WINDOW:
            raise create_whole_series_leak_error(name)
        if method is None:
            raise create_unsupported_error(
                f"{name} of a window is not supported; use raw=True with np.argmax, np.sort or np.dot"
            )
        return method(x, *arguments, **keywords)

    return call_on_window


def _rank(x: Series, *, method: Value = "average", ascending: Value = True, pct: Value = False) -> Series:
    parse_choice(method, ("average", "min", "max"), "method")
    return window_reductions.compute_ranks(
        x if parse_bool(ascending, "ascending") else x.like(apply_op("neg", x.node)), method, parse_bool(pct, "pct")
    )


def _sort_values(x: Series, *, ascending: Value = True) -> Series:
    ordered = window_vectors.sort_vector(x)
    first = -int(x.node.digest[:12], 16)  # unique labels: sorted values align with no other vector
    ordered.extent = replace(
        window_vectors.get_extent(ordered), labels=tuple(range(first - window_vectors.get_extent(x).size, first))
    )
    return window_vectors.slice_vector(ordered, slice(None, None, 1 if parse_bool(ascending, "ascending") else -1))


def _compute_pairwise(x: Series, other: Value, ddof: int | None) -> Series:
    extent = window_vectors.get_extent(align_values((x, other))[1])
    sources = [window_vectors.find_source_series(operand.node, extent) for operand in (x, to_series(other))]
    if not all(source and window_vectors.is_finite_in_window(source, extent) for source in sources):
        raise create_unsupported_error("use .rolling(n).corr(other) or .cov(other) on the two whole series")
    return window_reductions.compute_covariance(x, other, ddof)


def _autocorr(x: Series, lag: Value = 1) -> Series:
    lag_count, values = parse_bar_count(lag, "lag"), to_positional(x)
    return _compute_pairwise(
        window_vectors.slice_vector(values, slice(lag_count, None)),
        window_vectors.slice_vector(values, slice(None, -lag_count)),
        None,
    )


STATISTICS = ("sum", "mean", "min", "max", "std", "var", "prod", "argmin", "argmax")
ARRAY_STATISTICS: dict[str, Method] = {
    **{name: _create_statistic(name) for name in (*STATISTICS, "any", "all")},
    "dot": _require_window("dot", window_reductions.dot),
}
SERIES_STATISTICS: dict[str, Method] = {
    **{name: _create_statistic(name) for name in ("skew", "kurt", "count")},
    **{
        name: _require_window(name)
        for name in ("idxmax", "idxmin", "mode", "describe", "nunique", "sem", "value_counts")
    },
    **{name: _require_window(name) for name in ("resample", "argsort", "unique", "sample", "last_valid_index")},
    "kurtosis": _create_statistic("kurt"),
    "median": _create_statistic("quantile", 0.5),
    "quantile": lambda x, q=0.5: compute_statistic("quantile", x, True, windows.parse_quantile(q) if x.extent else 0),
    "rank": _require_window("rank", _rank),
    "sort_values": _require_window("sorting", _sort_values),
    "nsmallest": _require_window(
        "nsmallest", lambda x, n=5: window_vectors.slice_vector(_sort_values(x), slice(parse_bar_count(n, "n")))
    ),
    "nlargest": _require_window(
        "nlargest",
        lambda x, n=5: window_vectors.slice_vector(_sort_values(x, ascending=False), slice(parse_bar_count(n, "n"))),
    ),
    "head": _require_window("head", lambda x, n=5: window_vectors.slice_vector(x, slice(n))),
    "tail": _require_window(
        "tail", lambda x, n=5: window_vectors.slice_vector(x, slice(-parse_bar_count(n, "n"), None))
    ),
    "corr": _require_window("corr", lambda x, other: _compute_pairwise(x, other, None)),
    "cov": _require_window("cov", lambda x, other: _compute_pairwise(x, other, 1)),
    "autocorr": _require_window("autocorr", _autocorr),
}
