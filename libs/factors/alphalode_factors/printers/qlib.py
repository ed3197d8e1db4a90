"""Prints a graph as a Qlib expression."""

import math
import re

from alphalode_factors.analysis.nullability import is_finite_after_warm_up, is_never_missing
from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import PREDICATES, apply_op, build_rolling, fill_missing, mask_unless, to_int
from alphalode_factors.ir.graph import Node, create_node, walk_graph
from alphalode_factors.ir.limits import UnsupportedExportError
from alphalode_factors.ir.operators import MIN_POSITIONAL_WINDOW, OPERATORS, QLIB, Axis
from alphalode_factors.printers.rewriting import (
    SENTINEL_MAGNITUDE,
    create_export_error,
    expand_dot,
    mask_infinite,
    rewrite_elementwise,
    rewrite_graph,
)

MAX_LENGTH = 50_000  # characters: an expression has no variables, so shared nodes are repeated
_MAX_DEPTH = 180  # parentheses: Qlib passes the expression to Python's parser
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


def _count_finite(x: Node, window: int) -> Node:
    """Return the number of finite values of `x` in `window`, which is missing if there are none."""
    return build_rolling("sum", apply_op("add", apply_op("mul", x, 0), 1), window, 1)


def _require_min_periods(min_periods: int, x: Node, window: int, result: Node) -> Node:
    return result if min_periods <= 1 else mask_unless(apply_op("ge", _count_finite(x, window), min_periods), result)


def _rewrite_window(node: Node) -> Node:
    """Rewrite the window `node` with min_periods 1, the only form that Qlib has."""
    window, min_periods, rest = to_int(node.params[0]), to_int(node.params[1]), node.params[2:]
    x = node.inputs[0] if len(node.inputs) == 1 else apply_op("mul", *node.inputs)
    result = create_node(node.op, *node.inputs, params=(window, 1, *rest))
    if node.op == "dot":
        return expand_dot(node)
    if node.op in ("var", "std", "cov") and rest != (1,):
        count = _count_finite(x, window)
        variance_ratio = apply_op("div", apply_op("sub", count, 1), count)
        sample = create_node(node.op, *node.inputs, params=(window, 1, 1))
        result = apply_op(
            "where",
            apply_op("eq", count, 1),
            0,
            apply_op("mul", sample, apply_op("sqrt", variance_ratio) if node.op == "std" else variance_ratio),
        )
    elif node.op == "rank" and rest == ("average", 0):
        result = apply_op("mul", build_rolling("rank", x, window, 1, "average", 1), _count_finite(x, window))
    elif node.op in ("argmax", "argmin") and not is_never_missing(x):  # Qlib treats NaN as the extreme
        result = build_rolling(
            node.op,
            fill_missing(mask_infinite(x), SENTINEL_MAGNITUDE if node.op == "argmin" else -SENTINEL_MAGNITUDE),
            window,
            1,
            *rest,
        )
        return mask_unless(apply_op("ge", _count_finite(x, window), min_periods), result)
    return _require_min_periods(min_periods, x, window, result)


def _rewrite_ewm(node: Node) -> Node:
    x = node.inputs[0]
    alpha, adjust, ignore_na, min_periods = node.params
    assert isinstance(alpha, float)
    if (ignore_na or not adjust) and not is_finite_after_warm_up(x):
        raise UnsupportedExportError(
            "Qlib's EMA is pandas' adjusted one, which weighs gaps differently from this factor's ewm"
        )
    result = composites.ewm_mean(x, alpha, True, False, 1)
    if not adjust:  # the first value keeps the weight that the adjusted mean spreads over the rest
        count = _count_finite(x, 0)
        first_weight = apply_op("pow", 1 - alpha, count)
        first = build_rolling("sum", apply_op("where", apply_op("eq", count, 1), x, 0), 0, 1)
        result = apply_op(
            "add", apply_op("mul", result, apply_op("sub", 1, first_weight)), apply_op("mul", first, first_weight)
        )
    return _require_min_periods(to_int(min_periods), x, 0, result)


def _rewrite_node(node: Node) -> Node:
    axis = OPERATORS[node.op].axis
    if axis is Axis.WINDOW:
        return _rewrite_window(node)
    if node.op == "ewm_mean":
        return _rewrite_ewm(node)
    if (
        node.op in ("cumsum", "cummax", "cummin")
        and node.inputs[1] is composites.ZERO
        and node is not composites.BAR_NUMBER
    ):
        x = node.inputs[0]
        total = build_rolling(node.op[3:], x, 0, 1)
        return total if is_never_missing(x) else mask_unless(composites.build_is_present(x), total)
    return rewrite_elementwise(node) if axis is Axis.BAR else node


def _format_constant(value: float) -> str:
    text = "1e999-1e999" if math.isnan(value) else repr(value).replace("inf", "1e999").removesuffix(".0")
    return f"({text})" if not value >= 0 else text


def _format_node(node: Node, texts: dict[Node, str]) -> str:
    def format_series(x: Node) -> str:
        """Format `x` as a numeric expression, because Qlib's operators reject constants and preserve booleans."""
        if x.op == "const":
            return f"If(Eq($close, $close), {texts[x]}, {texts[x]})"
        return f"({texts[x]}*1.0)" if x.op in PREDICATES else texts[x]

    def format_condition(x: Node) -> str:
        return texts[x] if x.op in PREDICATES else f"Ne({format_series(x)}, 0)"

    values = [texts[operand] if operand.op == "const" else format_series(operand) for operand in node.inputs]
    if node.inputs and (
        all(operand.op == "const" for operand in node.inputs) or OPERATORS[node.op].axis is not Axis.BAR
    ):
        values = [format_series(operand) for operand in node.inputs]
    x = values[0] if values else ""
    match node.op, node.params:
        case "const", (float() as value,):
            return _format_constant(value)
        case "field", (str() as name,) if re.fullmatch(r"[a-z_][a-z0-9_]*", name):
            return f"${name}"
        case name, () if name in _INFIX:
            return f"({x}{_INFIX[name]}{values[1]})"
        case ("and" | "or" | "not") as name, ():
            return f"{QLIB[name]}({', '.join(map(format_condition, node.inputs))})"
        case "where", ():
            return f"If({format_condition(node.inputs[0])}, {values[1]}, {values[2]})"
        case "isnan", ():
            return f"Ne({x}, {x})"
        case "sqrt", ():
            return f"Power({x}, 0.5)"
        case "exp", ():
            return f"Power({math.e}, {x})"
        case "shift", (periods,):
            return f"Ref({x}, {periods})"
        case "cumsum", () if node is composites.BAR_NUMBER:
            return "Count($close, 0)"
        case "ewm_mean", (float() as alpha, *_):
            span = round(2 / alpha - 1)
            return f"EMA({x}, {span if 2 / (span + 1) == alpha else alpha})"
        case ("max" | "min") as name, (int() as window, _) if window < MIN_POSITIONAL_WINDOW:
            return f"{QLIB[name]}({x}, N={window})"
        case "quantile", (window, _, q):
            return f"Quantile({x}, {window}, {q})"
        case "rank", (window, _, "average", 1):
            return f"Rank({x}, {window})"
        case ("argmax" | "argmin") as name, (window, _, "oldest"):
            return f"(Count({x}, {window})-Idx{name[3:].title()}({x}, {window}))"
        case name, params if name in QLIB and not (name in ("skew", "kurt") and 0 < to_int(params[0]) < 4):
            return f"{QLIB[name]}({', '.join([*values, *map(str, params[:1])])})"
    raise create_export_error("Qlib", node)


def to_qlib(graph: Node) -> str:
    """Return a Qlib expression that equals `graph` to float32 precision.

    That holds for a ticker without suspensions that is loaded from its first bar. Qlib also returns NaN for a
    correlation or an R-squared whose input has a standard deviation below 2e-5.
    """
    rewritten = rewrite_graph(graph, _rewrite_node)
    texts: dict[Node, str] = {}
    depths: dict[Node, int] = {}
    for node in walk_graph([rewritten]):
        texts[node] = _format_node(node, texts)
        depths[node] = 1 + (node.op in PREDICATES) + max((depths[operand] for operand in node.inputs), default=0)
        if len(texts[node]) > MAX_LENGTH or depths[node] > _MAX_DEPTH:
            raise UnsupportedExportError("as one Qlib expression, without variables, this factor is too long to parse")
    return f"{texts[rewritten]}*1.0" if rewritten.op in PREDICATES else texts[rewritten]
