"""Prints a graph as a module that builds a KunQuant function."""

import math
import re

from alphalode_factors.ir.composites import (
    NAN,
    PREDICATES,
    apply_op,
    build_is_present,
    build_rolling,
    fill_missing,
    get_constant_value,
    mask_unless,
    to_int,
)
from alphalode_factors.ir.graph import Node, create_node, walk_graph
from alphalode_factors.ir.limits import UnsupportedExportError
from alphalode_factors.ir.operators import KUNQUANT, OPERATORS, Axis
from alphalode_factors.printers import rewriting
from alphalode_factors.printers.pandas import to_identifier
from alphalode_factors.printers.rewriting import create_export_error, rewrite_graph

_NOTE = """Compile with dtype="double". Inputs hold one column a ticker, with no missing bar between its first and its
    last. Rank counts every ticker that has a value."""
_RECUR = '''def _recur(name, decay, x, floor=None):
    """state = max(decay * state + x, floor), from 0. Unchanged where an input is missing."""
    state = kq.Accumulator(x, name, is_whole_time_required=True)
    known = kq.And(kq.Equals(decay, decay), kq.Equals(x, x))
    zero = ConstantOp(0.0)
    new = kq.Add(kq.Select(kq.Equals(decay, zero), zero, kq.Mul(decay, state)), x)
    if floor is not None:
        new = kq.Select(kq.LessThan(new, floor), floor, new)
    return kq.ReturnFirstValue([new, kq.SetAccumulator(state, known, new)])
'''
_NATIVE = ("skew", "kurt", "quantile", "argmin", "argmax", "rank", "slope", "rsquare", "residual")


def _rewrite_full_window(node: Node) -> Node:
    """Rewrite `node` with KunQuant's operator.

    That operator mishandles missing values, so the input is filled and the affected windows are masked.
    """
    window = to_int(node.params[0])
    complete = build_is_present(rewriting.rewrite_partial_window(build_rolling("sum", node.inputs[0], window, window)))
    x = fill_missing(rewriting.mask_infinite(node.inputs[0]), 0)
    if node.op == "rank":
        rank = build_rolling("rank", x, window, window, "average", 0)
        result = apply_op("div", rank, window) if node.params[3] else rank
    else:
        result = create_node(node.op, x, params=node.params)
    if node.op in ("skew", "kurt", "rsquare"):
        result = mask_unless(
            apply_op("lt", build_rolling("min", x, window, window), build_rolling("max", x, window, window)), result
        )
    return mask_unless(complete, result)


def _rewrite_window(node: Node) -> Node:
    window, min_periods = node.params[:2]
    if node.op == "dot":
        return rewriting.expand_dot(node)
    native = node.op in _NATIVE and node.params[2:3] not in (
        ("min",),
        ("max",),
        ("newest",),
    )
    if native and window == min_periods and to_int(window) > 1:
        return _rewrite_full_window(node)
    if (result := rewriting.rewrite_partial_window(node)) is node:
        raise UnsupportedExportError(f"{create_export_error('KunQuant', node)}; most of its windows must be full")
    return result


def _rewrite_power(x: Node, exponent: Node) -> Node:
    power = get_constant_value(exponent)
    if power is not None and (2 * power).is_integer() and abs(power) <= 64:
        return apply_op("pow", x, exponent)
    if power is None and not (get_constant_value(x) or 0) > 0:
        raise create_export_error("KunQuant", apply_op("pow", x, exponent))
    return apply_op("exp", apply_op("mul", apply_op("log", x), exponent))


def _rewrite_node(node: Node) -> Node:
    axis = OPERATORS[node.op].axis
    if node.op == "cs_rank":
        return apply_op("cs_rank", rewriting.mask_infinite(node.inputs[0]))
    if node.op == "pow":
        return _rewrite_power(*node.inputs)
    return (
        _rewrite_window(node)
        if axis is Axis.WINDOW
        else rewriting.rewrite_elementwise(node)
        if axis is Axis.BAR
        else node
    )


def _add_guards(node: Node) -> Node:
    """Guard `node` where KunQuant's approximate functions return a number for a missing or infinite input."""
    x, y = (node.inputs[0], node.inputs[-1]) if node.inputs else (NAN, NAN)
    match node.op:
        case "maximum" | "minimum":
            return apply_op(
                "where",
                apply_op("or", apply_op("isnan", y), apply_op("lt" if node.op == "maximum" else "gt", x, y)),
                y,
                x,
            )
        case "lt" | "le" if {"div", "mul"} & {x.op, y.op}:  # KunQuant multiplies out a divisor of any sign
            return apply_op(
                node.op,
                *(apply_op("add", operand, 0) if operand.op in ("div", "mul") else operand for operand in (x, y)),
            )
        case "sign":
            return apply_op("where", apply_op("gt", x, 0), 1, apply_op("where", apply_op("lt", x, 0), -1, x))
        case "log":
            boundary_value = apply_op("where", apply_op("eq", x, 0), -math.inf, mask_unless(apply_op("gt", x, 0), x))
            return apply_op(
                "where", apply_op("and", apply_op("gt", x, 0), apply_op("lt", x, math.inf)), node, boundary_value
            )
        case "exp":
            boundary_value = apply_op("where", apply_op("lt", x, 0), 0, apply_op("mul", x, math.inf))
            return apply_op("where", apply_op("lt", apply_op("abs", x), 700), node, boundary_value)
    operator = OPERATORS[node.op]
    stateful = operator.axis is Axis.HISTORY and node.op != "shift" and not operator.pandas_function
    return rewriting.to_recurrence(node) if stateful else node


def _format_node(node: Node, names: dict[Node, str]) -> str:
    def format_value(x: Node) -> str:
        if (constant := get_constant_value(x)) is None:
            return f"kq.Select({names[x]}, ConstantOp(1.0), ConstantOp(0.0))" if x.op in PREDICATES else names[x]
        text = '"nan"' if x is NAN else repr(constant) if math.isfinite(constant) else f'float("{constant}")'
        return f"ConstantOp({text})"

    def format_series(x: Node) -> str:
        return (
            f"kq.Select(kq.Equals(x1, x1), {format_value(x)}, {format_value(x)})"
            if x.op == "const"
            else format_value(x)
        )

    def format_condition(x: Node) -> str:
        return names[x] if x.op in PREDICATES else f"kq.Not(kq.Equals({format_series(x)}, ConstantOp(0.0)))"

    values = [format_value(operand) for operand in node.inputs]
    if values and (OPERATORS[node.op].axis is not Axis.BAR or all(operand.op == "const" for operand in node.inputs)):
        values[0] = format_series(node.inputs[0])
    x = values[0] if values else ""
    match node.op, node.params:
        case "field", (str() as name,) if re.fullmatch(r"\w+", name, re.ASCII):
            return f'Input("{name}")'
        case ("and" | "or" | "not") as name, ():
            return f"kq.{KUNQUANT[name]}({', '.join(map(format_condition, node.inputs))})"
        case "where", ():
            return f"kq.Select({format_condition(node.inputs[0])}, {values[1]}, {values[2]})"
        case "isnan" | "ne", ():
            return f"kq.Not(kq.Equals({x}, {values[-1]}))"
        case "shift", (periods,):
            return f"kq.BackRef({x}, {periods})"
        case "recur", ():
            floor = "" if get_constant_value(node.inputs[2]) == -math.inf else f", {values[2]}"
            return f'_recur("state{len(names)}", {x}, {format_series(node.inputs[1])}{floor})'
        case "cs_rank", ():
            return f"Rank({x})"
        case "quantile", (window, _, q):
            return f"kq.WindowedQuantile({x}, {window}, {q})"
        case "rank", (window, *_):
            return f"kq.TsRank({x}, {window})"
        case ("argmax" | "argmin") as name, (window, *_):
            return f"{window} - kq.TsArg{name[3:].title()}({x}, {window})"
        case name, params if name in KUNQUANT:
            return f"kq.{KUNQUANT[name]}({', '.join([*values, *map(str, params[:1])])})"
    raise create_export_error("KunQuant", node)


def to_kunquant(graph: Node, name: str) -> str:
    """Return a module whose function `name` returns a KunQuant `Function` with one output, also called `name`."""
    rewritten = rewrite_graph(rewrite_graph(graph, _rewrite_node), _add_guards)
    nodes = [node for node in walk_graph([rewritten]) if node.op != "const"]
    fields = [node for node in nodes if node.op == "field"]
    if not fields:
        raise UnsupportedExportError("a KunQuant function needs an input, and this factor reads no field")
    names: dict[Node, str] = {}
    lines = []
    for node in dict.fromkeys([*fields, *nodes]):
        text = _format_node(node, names)
        names[node] = f"x{len(names) + 1}"
        lines.append(f"{names[node]} = {text}")
    result = (
        f"kq.Select({names[rewritten]}, ConstantOp(1.0), ConstantOp(0.0))"
        if rewritten.op in PREDICATES
        else names[rewritten]
    )
    body = "\n        ".join(
        [*lines, f'Output(kq.Add({result}, kq.Mul({result}, ConstantOp(0.0))), "{to_identifier(name)}")']
    )
    imports = (
        "from KunQuant import ops as kq\n"
        "from KunQuant.Op import Builder, ConstantOp, Input, Output, Rank\n"
        "from KunQuant.Stage import Function\n"
    )
    function = (
        f'def {to_identifier(name)}():\n    """{_NOTE}"""\n    builder = Builder()\n    with builder:\n'
        f"        {body}\n    return Function(builder.ops)\n"
    )
    return "\n\n".join([imports, *([_RECUR] if "_recur(" in body else []), function])
