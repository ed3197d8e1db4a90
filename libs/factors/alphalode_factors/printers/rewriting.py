"""Rewrites operators as simpler ones for targets that lack them. Every rule preserves values, including NaN."""

import math
from collections.abc import Callable
from typing import NamedTuple

from alphalode_factors.analysis.nullability import is_never_infinite
from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import (
    NAN,
    ONE,
    ZERO,
    apply_op,
    build_is_present,
    fill_missing,
    mask_unless,
    shift,
    to_int,
)
from alphalode_factors.ir.graph import Node, create_node, walk_graph
from alphalode_factors.ir.limits import UnsupportedExportError
from alphalode_factors.printers.pandas import describe_step

SENTINEL_MAGNITUDE = 1e38  # larger than any data value, and representable in float32
_MAX_UNROLLED_WINDOW = 60


def rewrite_graph(graph: Node, rule: Callable[[Node], Node]) -> Node:
    """Apply `rule` to each node of `graph` in topological order."""
    rewritten: dict[Node, Node] = {}
    for node in walk_graph([graph]):
        rewritten[node] = rule(
            create_node(node.op, *(rewritten[operand] for operand in node.inputs), params=node.params)
        )
    return rewritten[graph]


def create_export_error(target: str, node: Node) -> UnsupportedExportError:
    return UnsupportedExportError(f"{target} has no operator that gives the values of {describe_step(node)}")


def to_indicator(x: Node) -> Node:
    return apply_op("where", x, 1, 0)


def mask_infinite(x: Node) -> Node:
    """Return `x` with infinities replaced by missing values, as window operators treat them."""
    return x if is_never_infinite(x) else apply_op("add", x, apply_op("mul", x, 0))


def rewrite_elementwise(node: Node) -> Node:
    """Rewrite `node` if it is an elementwise operator that neither Qlib nor KunQuant has."""
    x, y = node.inputs[0], node.inputs[-1]
    match node.op:
        case "neg":
            return apply_op("mul", -1, x)
        case "log1p":
            return apply_op("log", apply_op("add", x, 1))
        case "expm1":
            return apply_op("sub", apply_op("exp", x), 1)
        case "tanh":
            bounded = apply_op("where", apply_op("gt", x, 40), 40, apply_op("where", apply_op("lt", x, -40), -40, x))
            return apply_op(
                "sub", 1, apply_op("div", 2, apply_op("add", apply_op("exp", apply_op("mul", bounded, 2)), 1))
            )
        case "arcsinh":
            root = apply_op("sqrt", apply_op("add", apply_op("mul", x, x), 1))
            return apply_op("mul", apply_op("sign", x), apply_op("log", apply_op("add", apply_op("abs", x), root)))
        case "fmax" | "fmin":
            return apply_op(
                "where", apply_op("or", apply_op("isnan", x), apply_op("lt" if node.op == "fmax" else "gt", x, y)), y, x
            )
        case "isinf":
            return apply_op("eq", apply_op("abs", x), math.inf)
    return node


def expand_dot(node: Node) -> Node:
    weights = node.params[2]
    assert isinstance(weights, tuple)
    x = mask_infinite(node.inputs[0])
    return composites.fold_nodes(
        "add", (apply_op("mul", shift(x, lag), w) for lag, w in enumerate(weights[::-1]) if isinstance(w, float))
    )


class _Moments(NamedTuple):
    """The count, means and centered co-moments of a range of bars. All are 0 if it has no values."""

    n: Node
    x: Node  # the means
    y: Node
    xx: Node  # the centered sums of products
    yy: Node
    xy: Node


def _merge_moments(a: _Moments, b: _Moments) -> _Moments:
    count = apply_op("add", a.n, b.n)
    share = apply_op("where", apply_op("gt", count, 0), apply_op("div", b.n, count), 0)
    dx, dy, weight = apply_op("sub", b.x, a.x), apply_op("sub", b.y, a.y), apply_op("mul", a.n, share)
    co_moments = [
        apply_op("add", apply_op("add", a_moment, b_moment), apply_op("mul", apply_op("mul", left, right), weight))
        for a_moment, b_moment, left, right in ((a.xx, b.xx, dx, dx), (a.yy, b.yy, dy, dy), (a.xy, b.xy, dx, dy))
    ]
    return _Moments(
        count,
        apply_op("add", a.x, apply_op("mul", dx, share)),
        apply_op("add", a.y, apply_op("mul", dy, share)),
        *co_moments,
    )


def _build_window_by_doubling(
    start: tuple[Node, ...], window: int, join: Callable[..., tuple[Node, ...]], identity: float
) -> tuple[Node, ...]:
    """Combine ranges of 1, 2, 4... bars with `join` into `window` bars. `identity` fills bars before the history."""

    def shift_parts(parts: tuple[Node, ...], bars: int) -> tuple[Node, ...]:
        return tuple(operand if operand is ZERO else fill_missing(shift(operand, bars), identity) for operand in parts)

    result, size = start, 1
    for bit in bin(window)[3:]:
        result, size = join(result, shift_parts(result, size)), 2 * size
        if bit == "1":
            result, size = join(start, shift_parts(result, 1)), size + 1
    return result


def _reduce_window(name: str, x: Node, window: int, identity: float) -> Node:
    """Reduce `x`, which has no missing values, over `window` with the binary operator `name`."""
    if not window:
        return composites.build_cumulative({"add": "cumsum", "mul": "cumprod"}.get(name, f"cum{name[:3]}"), x)
    return _build_window_by_doubling((x,), window, lambda a, b: (apply_op(name, a[0], b[0]),), identity)[0]


def rewrite_partial_window(node: Node) -> Node:
    """Rewrite the window `node`, which may be partial or have missing values, with shifts and recurrences.

    Returns `node` itself if no rule applies.
    """
    window, min_periods = to_int(node.params[0]), to_int(node.params[1])
    x, y = mask_infinite(node.inputs[0]), mask_infinite(node.inputs[-1])
    is_paired = build_is_present(x if x is y else apply_op("add", x, y))
    count = _reduce_window("add", to_indicator(is_paired), window, 0)
    has_min_periods = apply_op("ge", count, max(min_periods, 1))
    match node.op:
        case "sum" | "mean":
            total = _reduce_window("add", fill_missing(x, 0), window, 0)
            return mask_unless(has_min_periods, total if node.op == "sum" else apply_op("div", total, count))
        case "prod":
            return mask_unless(has_min_periods, _reduce_window("mul", fill_missing(x, 1), window, 1))
        case "min" | "max":
            identity = SENTINEL_MAGNITUDE if node.op == "min" else -SENTINEL_MAGNITUDE
            return mask_unless(
                has_min_periods, _reduce_window(f"{node.op}imum", fill_missing(x, identity), window, identity)
            )
        case "var" | "std" | "cov" | "corr" if window:
            start = (
                to_indicator(is_paired),
                apply_op("where", is_paired, x, 0),
                apply_op("where", is_paired, y, 0),
                ZERO,
                ZERO,
                ZERO,
            )
            moments = _Moments(
                *_build_window_by_doubling(start, window, lambda a, b: _merge_moments(_Moments(*a), _Moments(*b)), 0)
            )
            if node.op == "corr":
                return mask_unless(
                    has_min_periods,
                    apply_op("div", moments.xy, apply_op("sqrt", apply_op("mul", moments.xx, moments.yy))),
                )
            covariance = apply_op("div", moments.xy, apply_op("sub", count, to_int(node.params[2])))
            return mask_unless(has_min_periods, apply_op("sqrt", covariance) if node.op == "std" else covariance)
        case "rank" if 0 < window <= _MAX_UNROLLED_WINDOW:
            less_count, less_equal_count = (
                composites.fold_nodes("add", (to_indicator(apply_op(test, shift(x, lag), x)) for lag in range(window)))
                for test in ("lt", "le")
            )
            min_rank = apply_op("add", less_count, 1)
            rank = {"min": min_rank, "max": less_equal_count}.get(
                str(node.params[2]), apply_op("div", apply_op("add", min_rank, less_equal_count), 2)
            )
            return mask_unless(
                apply_op("and", has_min_periods, is_paired), apply_op("div", rank, count) if node.params[3] else rank
            )
    return node


def _build_recurrence(decay: Node | float, x: Node | float, floor: Node | float = -math.inf) -> Node:
    return apply_op("recur", decay, x, floor)


def _rewrite_ewm(node: Node) -> Node:
    alpha, adjust, ignore_na, min_periods, *bias = node.params
    assert isinstance(alpha, float)
    x, y = mask_infinite(node.inputs[0]), mask_infinite(node.inputs[-1])
    is_observed = build_is_present(x if x is y else apply_op("add", x, y))
    decay = apply_op("where", is_observed, 1 - alpha, 1 if ignore_na else 1 - alpha)
    if adjust:
        gain = apply_op(
            "where", is_observed, apply_op("div", 1, _build_recurrence(decay, to_indicator(is_observed))), 0
        )
    else:  # the weight of the past starts again from 1 at each value
        follows_value = apply_op("eq", shift(to_indicator(is_observed), 1), 1)
        past_weight = _build_recurrence(
            apply_op("where", follows_value, 0, decay), apply_op("where", follows_value, decay, 0)
        )
        gain = apply_op("where", is_observed, apply_op("div", alpha, apply_op("add", past_weight, alpha)), 0)
    retention, has_min_periods = (
        apply_op("sub", 1, gain),
        apply_op("ge", _build_recurrence(ONE, to_indicator(is_observed)), max(to_int(min_periods), 1)),
    )
    means = [
        _build_recurrence(retention, apply_op("where", is_observed, apply_op("mul", gain, operand), 0))
        for operand in (x, y)
    ]
    if not bias:
        return mask_unless(has_min_periods, means[0])
    dx, dy = (
        apply_op("sub", operand, fill_missing(shift(mean, 1), 0)) for operand, mean in zip((x, y), means, strict=True)
    )
    covariance = _build_recurrence(
        retention,
        apply_op("where", is_observed, apply_op("mul", apply_op("mul", gain, retention), apply_op("mul", dx, dy)), 0),
    )
    bias_correction = apply_op(
        "sub", 1, _build_recurrence(apply_op("mul", retention, retention), apply_op("mul", gain, gain))
    )
    return mask_unless(has_min_periods, covariance if bias[0] else apply_op("div", covariance, bias_correction))


def to_recurrence(node: Node) -> Node:
    """Rewrite the stateful operation `node` with the `recur` operator."""
    x, restart = node.inputs[0], composites.to_predicate(node.inputs[-1])
    is_missing = apply_op("isnan", x)
    match node.op:
        case "ewm_mean" | "ewm_cov":
            return _rewrite_ewm(node)
        case "ffill":
            age, is_observed = (
                _build_recurrence(to_indicator(is_missing), to_indicator(is_missing)),
                apply_op("gt", _build_recurrence(ONE, to_indicator(build_is_present(x))), 0),
            )
            is_within_limit = (
                apply_op("and", is_observed, apply_op("le", age, to_int(node.params[0])))
                if node.params[0]
                else is_observed
            )
            return mask_unless(is_within_limit, _build_recurrence(to_indicator(is_missing), fill_missing(x, 0)))
        case "cumsum":
            return mask_unless(
                build_is_present(x), _build_recurrence(to_indicator(apply_op("not", restart)), fill_missing(x, 0))
            )
    start = apply_op("or", restart, apply_op("eq", _build_recurrence(ONE, ONE), 1))
    if node.op == "cumprod":
        return mask_unless(
            build_is_present(x),
            _build_recurrence(
                apply_op("where", start, 0, fill_missing(x, 1)), apply_op("where", start, fill_missing(x, 1), 0)
            ),
        )
    sign = 1 if node.op == "cummax" else -1
    running_max = _build_recurrence(
        apply_op("where", start, 0, 1),
        apply_op("where", start, -SENTINEL_MAGNITUDE, 0),
        apply_op("where", is_missing, -SENTINEL_MAGNITUDE, apply_op("mul", x, sign)),
    )
    return apply_op("where", is_missing, NAN, apply_op("mul", running_max, sign))
