"""Reductions of a window vector: one rolling operator where one matches, and otherwise an unrolled expression."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alphalode_factors.analysis.nullability import is_never_infinite
from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import NAN, apply_op, build_rolling, fill_missing, mask_unless
from alphalode_factors.ir.context import consume_steps
from alphalode_factors.ir.graph import Node, Param, create_constant, create_node
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.parsers.pandas import window_vectors
from alphalode_factors.parsers.pandas.elementwise import apply_binary, to_positional
from alphalode_factors.parsers.pandas.row_statistics import reduce_row
from alphalode_factors.parsers.pandas.values import (
    Dtype,
    Extent,
    Series,
    Value,
    check_bounded,
    check_item_count,
    to_series,
)
from alphalode_factors.parsers.pandas.window_vectors import (
    create_scalar,
    find_source_series,
    get_extent,
    is_finite_in_window,
)

_SENTINEL_MAGNITUDE = 1e300


def _clip_infinite(x: Node) -> Node:
    """Replace infinities in `x` by a large finite value, because a rolling operator would treat them as missing."""
    return apply_op("minimum", apply_op("maximum", x, -_SENTINEL_MAGNITUDE), _SENTINEL_MAGNITUDE)


def _build_rolling(
    name: str, source: Node, rows: Node | None, extent: Extent, skipna: bool, params: tuple[Param, ...]
) -> Node:
    if name not in ("min", "max", "quantile", "sum", "mean") or is_never_infinite(source, extent.finite_source):
        return _build_finite_rolling(name, source, rows, extent, skipna, params)
    if name in ("sum", "mean"):
        infinite = apply_op("isinf", source)
        result = _build_finite_rolling(name, apply_op("where", infinite, 0, source), rows, extent, skipna, params)
        for infinity in (np.inf, -np.inf):
            is_infinity = apply_op("eq", source, infinity)
            count = build_rolling(
                "sum", is_infinity if rows is None else apply_op("and", rows, is_infinity), extent.size, 1
            )
            result = apply_op("add", result, apply_op("where", apply_op("gt", count, 0), infinity, 0))
        return result
    result = _build_finite_rolling(name, _clip_infinite(source), rows, extent, skipna, params)
    return apply_op(
        "where",
        apply_op("gt", apply_op("abs", result), _SENTINEL_MAGNITUDE / 1e20),
        apply_op("mul", result, np.inf),
        result,
    )


def _build_finite_rolling(
    name: str, source: Node, rows: Node | None, extent: Extent, skipna: bool, params: tuple[Param, ...]
) -> Node:
    size, is_finite = extent.size, is_finite_in_window(source, extent)
    if rows is None and not extent.ragged and (is_finite or not skipna):
        return build_rolling(name, source, size, size, *params)
    result = build_rolling(name, source if rows is None else mask_unless(rows, source), size, 1, *params)
    if name in ("sum", "prod"):
        result = fill_missing(result, int(name == "prod"))
    if is_finite:
        return result
    is_invalid = apply_op("isinf", source) if skipna else apply_op("not", composites.build_is_finite(source))
    return apply_op(
        "where",
        apply_op(
            "gt", build_rolling("sum", is_invalid if rows is None else apply_op("and", rows, is_invalid), size, 1), 0
        ),
        NAN,
        result,
    )


def _build_extreme_position(name: str, x: Series, skipna: bool) -> Node:
    extent = get_extent(x)
    size, ties, last = extent.size, "oldest", to_series(window_vectors.get_length(x)).node
    source = find_source_series(x.node, extent)
    if source is None and not extent.ragged and x.rows is None:  # x[::-1] starts at the current bar
        values = window_vectors.get_elements(x.node, extent)
        if is_finite_in_window(values[0], extent) and values == [
            composites.shift(values[0], lag) for lag in range(size)
        ]:
            return build_rolling(name, values[0], size, size, "newest")
    if source is None or x.rows is not None:
        raise create_unsupported_error(
            f"{name} is supported on the window itself; compute the series first, then roll over it"
        )
    source = source if is_never_infinite(source, extent.finite_source) else _clip_infinite(source)
    age = build_rolling(
        name, source, size, 1 if extent.ragged or not is_finite_in_window(source, extent) else size, ties
    )
    if not skipna and not is_finite_in_window(source, extent):  # numpy returns the first NaN's index
        is_missing = apply_op("isnan", source)
        age = apply_op(
            "where",
            apply_op("gt", build_rolling("sum", is_missing, size, 1), 0),
            build_rolling("argmax", is_missing, size, 1, ties),
            age,
        )
    return apply_op("sub", apply_op("sub", last, 1) if extent.ragged else create_constant(size - 1), age)


def _match_rank_count(x: Series) -> Node | None:
    """Return the count of window values below or above the current one as a rolling rank, if `x` is that comparison."""
    extent = get_extent(x)
    if x.node.op not in ("lt", "le"):
        return None
    for below, (bars, current) in ((True, x.node.inputs), (False, x.node.inputs[::-1])):
        source = find_source_series(bars, extent)
        excludes_current = source is composites.shift(current, 1)
        if (
            source is not None
            and (source is current or excludes_current)
            and (extent.ragged or is_finite_in_window(current, extent))
        ):
            size, strict = extent.size + excludes_current, x.node.op == "lt"
            min_periods = 1 if extent.ragged else size
            rank = build_rolling("rank", current, size, min_periods, "min" if below == strict else "max", 0)
            total = composites.build_count(current, size) if extent.ragged else create_constant(size)
            count = rank if below else apply_op("sub", total, rank)
            correction = (not strict and not excludes_current) - below  # the rank includes the current bar
            return fill_missing(apply_op("add", count, correction) if correction else count, 0)
    return None


def _match_central_moment(x: Series, skipna: bool) -> Node | None:
    """Return the rolling mean of `x` if `x` is abs(v - mean(v)) or (v - mean(v)) ** 2, else None."""
    extent, outer = get_extent(x), x.node
    square = outer.op == "pow" and composites.get_constant_value(outer.inputs[1]) == 2
    if not (square or outer.op == "abs") or outer.inputs[0].op != "sub":
        return None
    bars, center = outer.inputs[0].inputs
    if (source := find_source_series(bars, extent)) is not None:
        for skip in (skipna, False):
            if center is _build_rolling("mean", source, None, extent, skip, ()):
                return _build_rolling("var" if square else "mad", source, None, extent, skip, (0,) if square else ())
    return None


class _LinearTerm(NamedTuple):
    """`weights` * `source` * `factor`, where `source` is a vector of bars or sorted values and `factor` a scalar."""

    weights: Value
    source: Node | None = None
    factor: Node | None = None


def _multiply_terms(a: Node | None, b: Node | None) -> Node | None:
    return apply_op("mul", a, b) if a and b else a or b


def _expand_terms(node: Node, extent: Extent, kinds: dict[Node, frozenset[str]]) -> list[_LinearTerm] | None:
    consume_steps(1)
    if node.op == "const":
        return [_LinearTerm(composites.get_constant_value(node))]
    if kinds[node] <= {"scalar"}:
        return [_LinearTerm(1.0, None, node)]
    if kinds[node] == {"weights"} and node in extent.parts:
        return [_LinearTerm(extent.parts[node][1])]
    if node in extent.parts or node.op not in ("add", "sub", "neg", "mul", "div") or kinds[node] == {"bars"}:
        is_single_vector = kinds[node] == {"bars"} or (kinds[node] == {"sorted"} and node in extent.parts)
        return [_LinearTerm(1.0, node)] if is_single_vector else None
    left, right = (_expand_terms(operand, extent, kinds) for operand in (node.inputs[0], node.inputs[-1]))
    if left is None or right is None:
        return None
    if node.op in ("add", "sub", "neg"):
        negated = [term._replace(weights=-term.weights) for term in right]
        return left + right if node.op == "add" else left + negated if node.op == "sub" else negated
    if node.op == "div":
        if len(right) > 1 or right[0].source:
            return None
        right = [
            _LinearTerm(np.divide(1.0, right[0].weights), None, right[0].factor and apply_op("div", 1, right[0].factor))
        ]
    if any(term.source for term in left) and any(term.source for term in right):
        return None  # expanding the product would cause catastrophic cancellation
    consume_steps(len(left) * len(right))
    return [
        _LinearTerm(a.weights * b.weights, a.source or b.source, _multiply_terms(a.factor, b.factor))
        for a in left
        for b in right
    ]


def _build_linear_sum(x: Series, divisor: int) -> Node | None:
    extent = get_extent(x)
    terms = _expand_terms(x.node, extent, window_vectors.infer_part_kinds(x.node, extent))
    if terms is None:
        return None
    sums = []
    for term in terms:
        consume_steps(extent.size // 8)
        weights = np.broadcast_to(term.weights, extent.size) / divisor
        if not np.isfinite(weights).all():
            return None
        if term.source is None:
            if abs(weights.sum()) <= 1e-12 * np.abs(weights).sum() and is_finite_in_window(
                term.factor or composites.ZERO, extent
            ):
                continue
            total = create_constant(weights.sum())
        elif (source := find_source_series(term.source, extent)) is None:
            total = window_vectors.build_order_statistic(extent.parts[term.source][1], weights)
        else:
            total = composites.dot(source, weights)
        sums.append(apply_op("mul", total, term.factor) if term.factor else total)
    return composites.fold_nodes("add", sums) if sums else composites.ZERO


def _reduce_without_unrolling(name: str, x: Series, skipna: bool) -> Node | None:
    extent = get_extent(x)
    if (count := _match_rank_count(x)) is not None:
        return count if name == "sum" else apply_op("div", count, to_series(window_vectors.get_length(x)).node)
    if (name == "mean" or not extent.ragged) and (moment := _match_central_moment(x, skipna)) is not None:
        if name == "mean":
            return moment
        if not skipna:
            return apply_op("mul", moment, extent.size)
    if extent.ragged:
        return None
    sources = [content[0] for kind, content in extent.parts.values() if kind == "bars"]
    if skipna and not (_is_linear(x) and all(is_finite_in_window(source, extent) for source in sources)):
        return None
    return _build_linear_sum(x, extent.size if name == "mean" else 1)


def _is_linear(x: Series) -> bool:
    """Return True if `x` is a placeholder or a product of placeholders, which adds no missing values."""
    return all(operand in get_extent(x).parts for operand in (x.node.inputs if x.node.op == "mul" else [x.node]))


def reduce_window(name: str, x: Series, skipna: bool, *params: Param) -> Series:
    extent = get_extent(x)
    if name in ("argmin", "argmax"):
        return create_scalar(_build_extreme_position(name, x, skipna), "int")
    if name == "count":
        return reduce_window("sum", x.like(composites.build_is_present(x.node), "bool"), False)
    if name in ("any", "all"):
        predicate = composites.to_predicate(
            fill_missing(x.node, int(name == "all")) if skipna and x.dtype != "bool" else x.node
        )
        match_count = reduce_window(
            "sum", x.like(predicate if name == "any" else apply_op("not", predicate), "bool"), False
        )
        return create_scalar(apply_op("gt" if name == "any" else "eq", match_count.node, 0), "bool")
    source, rows = find_source_series(x.node, extent), x.rows and find_source_series(x.rows, extent)
    dtype: Dtype = "bool" if x.dtype == "bool" and name in ("min", "max") else "float"
    if source is not None and (x.rows is None or rows is not None):
        return create_scalar(_build_rolling(name, source, rows, extent, skipna, params), dtype)
    if (
        name in ("sum", "mean")
        and x.rows is None
        and (result := _reduce_without_unrolling(name, x, skipna)) is not None
    ):
        return create_scalar(result)
    values = window_vectors.get_elements(x.node, extent)
    name = "median" if name == "quantile" and params == (0.5,) else name
    ddof = composites.to_int(params[0]) if name in ("std", "var") else 1
    skipna = skipna and not is_finite_in_window(values, extent)
    if x.rows is None:
        return create_scalar(reduce_row(name, values, skipna, ddof), dtype)
    row_masks = window_vectors.get_elements(x.rows, extent)
    if not skipna and not is_finite_in_window(values, extent):
        raise create_unsupported_error("filter the window itself, or compute the series first and then roll over it")
    if name in ("sum", "mean") and not skipna:
        total = reduce_row(
            "sum", [apply_op("where", row, value, 0) for row, value in zip(row_masks, values, strict=True)], False
        )
        return create_scalar(total if name == "sum" else apply_op("div", total, reduce_row("sum", row_masks, False)))
    return create_scalar(
        reduce_row(name, [mask_unless(row, value) for row, value in zip(row_masks, values, strict=True)], True, ddof)
    )


def dot(a: Value, b: Value) -> Series:
    products = to_positional(apply_binary("mul", to_series(a), b))
    return reduce_window("any" if products.dtype == "bool" else "sum", products, False)


def compute_covariance(a: Value, b: Value, ddof: int | None) -> Series:
    """Return the covariance of `a` and `b`, or their correlation if `ddof` is None."""
    x, y = to_positional(to_series(a)), to_positional(to_series(b))
    extent = get_extent(apply_binary("sub", x.like(x.node), y))
    if x.rows is not None or y.rows is not None or extent.ragged:
        raise window_vectors.create_partial_window_error()
    size, sources = extent.size, (find_source_series(x.node, extent), find_source_series(y.node, extent))
    if sources[0] and sources[1]:
        params = (size, size) if ddof is None else (size, size, ddof)
        return create_scalar(create_node("corr" if ddof is None else "cov", sources[0], sources[1], params=params))
    centered, standard_deviations = [], []
    for operand in (x, y):
        kind, content = get_extent(operand).parts.get(operand.node, ("", None))
        centered.append(
            content - content.mean()
            if kind == "weights"
            else apply_binary("sub", operand, reduce_window("mean", operand, False))
        )
        standard_deviations.append(content.std() if kind == "weights" else reduce_window("std", operand, False, 0))
    result: Series = apply_binary("div", dot(*centered), size - (ddof or 0))
    if ddof is None:
        scale = to_series(apply_binary("mul", *standard_deviations)).node
        return create_scalar(mask_unless(apply_op("gt", scale, 0), apply_op("div", result.node, scale)))
    return result


def polyfit(x: Value, y: Series, degree: int) -> Series:
    extent = get_extent(y := to_positional(y))
    source = find_source_series(y.node, extent)
    if isinstance(x, Series):
        if degree != 1 or y.rows is not None:
            raise create_unsupported_error("a curve can be fitted on constant positions only, such as np.arange(n)")
        if source is not None and get_extent(x).parts.get(x.node, ("",))[0] == "ramp":
            slope = create_scalar(_build_rolling("slope", source, None, extent, False, ()))
            middle = apply_binary("div", apply_binary("sub", window_vectors.get_length(y), 1), 2)
        else:
            slope, middle = (
                apply_binary("div", compute_covariance(x, y, 1), reduce_window("var", x, False, 1)),
                reduce_window("mean", x, False),
            )
        return window_vectors.create_vector_from_items(
            [slope, apply_binary("sub", reduce_window("mean", y, False), apply_binary("mul", slope, middle))]
        )
    if not check_bounded(x) or degree not in range(5):
        raise create_unsupported_error("np.polyfit takes constant positions and a degree up to 4")
    positions = np.asarray(x, float)
    check_item_count(positions.size * (degree + 1) / 2)
    if positions.shape != (extent.size,) or extent.ragged:
        raise window_vectors.create_partial_window_error()
    if not np.isfinite(positions**degree).all() or len(set(positions)) <= degree:
        raise create_unsupported_error("too few distinct positions for this fit; lengthen the window")
    increments = np.diff(positions)
    if (
        degree == 1
        and source is not None
        and y.rows is None
        and np.allclose(increments, increments[0], rtol=1e-12, atol=0)
    ):
        slope = create_scalar(build_rolling("slope", source, extent.size, extent.size))
        slope = slope if increments[0] == 1 else apply_binary("div", slope, increments[0])
        return window_vectors.create_vector_from_items(
            [slope, apply_binary("sub", reduce_window("mean", y, False), apply_binary("mul", slope, positions.mean()))]
        )
    design = np.vander(positions, degree + 1)
    scale = np.linalg.norm(design, axis=0)
    rows = np.linalg.pinv(design / scale) / scale[:, None]
    # Rounded, so that the graph's digest does not depend on the linear algebra library.
    return window_vectors.create_vector_from_items(
        [dot(y, np.round(row, 13 - int(np.log10(np.abs(row).max())))) for row in rows]
    )


def compute_ranks(x: Series, method: str, pct: bool) -> Series:
    """Return Series.rank() of the window `x`. Only the current bar's rank can be read."""
    extent = get_extent(x)
    source = find_source_series(x.node, extent)
    if source is None or x.rows is not None:
        raise create_unsupported_error("only the window itself can be ranked; use .rolling(n).rank(pct=True)")
    min_periods = extent.size if is_finite_in_window(source, extent) and not extent.ragged else 1
    current = build_rolling("rank", source, extent.size, min_periods, method, int(pct))
    return window_vectors.create_vector("today", current, replace(extent, finite_source=None))
