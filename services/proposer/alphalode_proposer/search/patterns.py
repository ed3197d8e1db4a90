"""Graph patterns with placeholders: parsed from a formula, instantiated as a factor, or matched against one."""

import ast
import math
from collections.abc import Mapping

from alphalode_factors.analysis.guards import strip_guards
from alphalode_factors.ir.composites import apply_op, to_int
from alphalode_factors.ir.graph import Node, Param, create_constant, create_field, create_node, walk_graph
from alphalode_factors.ir.limits import LIMITS
from alphalode_factors.ir.operators import COMPARISONS, OPERATORS, SYMBOLS
from alphalode_factors.ir.primitives import PRIMITIVES

type Bindings = dict[Node | str, Node | int]

OPERAND_NAMES = ("x", "y", "z")
PLACEHOLDERS = tuple(create_field(f"?{name}") for name in OPERAND_NAMES)

# A window needs this share of its bars, so that new listings and missing values cost little coverage.
_MIN_WINDOW_SHARE = 0.6
_ALTERNATIVE_ESTIMATORS = {"mean": "ewm_mean", "sum": "ewm_mean", "ewm_mean": "mean", "std": "mad", "mad": "std"}
_WINDOW_PARAMS = ("window", "periods", "alpha")
_DEFAULT_PARAMS: Mapping[str, Param] = {
    "min_periods": LIMITS.window,  # Reduced when the window length is set.
    "ddof": 1,
    "method": "average",
    "pct": 1,
    "ties": "oldest",
    "adjust": 1,
    "ignore_na": 0,
}


def parse_pattern(formula: str) -> Node:
    """Parse `formula`, which calls operators by their IR names.

    A window's name stays in the graph until instantiation.
    """
    return _convert_expression(ast.parse(formula, mode="eval").body)


def _convert_expression(tree: ast.expr) -> Node:
    match tree:
        case ast.Constant(int(value) | float(value)):
            return create_constant(value)
        case ast.Name(name) if name in OPERAND_NAMES:
            return PLACEHOLDERS[OPERAND_NAMES.index(name)]
        case ast.Name(name):
            return PRIMITIVES[name].graph if name in PRIMITIVES else create_field(name)
        case ast.UnaryOp(ast.USub(), operand):
            return create_node("neg", _convert_expression(operand))
        case ast.BinOp(left, symbol, right):
            return create_node(SYMBOLS[type(symbol)], _convert_expression(left), _convert_expression(right))
        case ast.Compare(left, [symbol], [right]):
            return apply_op(COMPARISONS[type(symbol)], _convert_expression(left), _convert_expression(right))
        case ast.Call(ast.Name(name), arguments):
            operator = OPERATORS[name]
            values = (
                argument.id if isinstance(argument, ast.Name) else ast.literal_eval(argument)
                for argument in arguments[operator.arity :]
            )
            params = tuple(
                _DEFAULT_PARAMS[name] if name in _DEFAULT_PARAMS else next(values) for name in operator.params
            )
            return create_node(name, *map(_convert_expression, arguments[: operator.arity]), params=params)
    raise ValueError(f"not a formula: {ast.unparse(tree)}")


def get_window_length(graph: Node) -> int | str | None:
    """Return the root operator's window length, the window's name if it is unset, or None without a window."""
    param_names = OPERATORS[graph.op].params
    if not param_names or param_names[0] not in _WINDOW_PARAMS:
        return None
    value = graph.params[0]
    if isinstance(value, str):
        return value
    assert not isinstance(value, tuple)
    return round(2 / value - 1) if param_names[0] == "alpha" else int(value)


def instantiate_pattern(pattern: Node, operands: Mapping[Node, Node], windows: Mapping[str, int]) -> Node:
    """Substitute `operands` for the placeholders of `pattern`, and `windows` for its window names."""
    replacements = dict(operands)
    for current in walk_graph([pattern]):
        if current not in replacements:
            window_name = get_window_length(current)
            params = (
                _build_window_params(current, windows[window_name]) if isinstance(window_name, str) else current.params
            )
            inputs = tuple(replacements[source] for source in current.inputs)
            is_unchanged = inputs == current.inputs and params is current.params
            replacements[current] = current if is_unchanged else create_node(current.op, *inputs, params=params)
    return replacements[pattern]


def _build_window_params(graph: Node, length: int) -> tuple[Param, ...]:
    params = dict(zip(OPERATORS[graph.op].params, graph.params, strict=True))
    min_periods = min(to_int(params.get("min_periods", length)), math.ceil(_MIN_WINDOW_SHARE * length))
    window_params = {"window": length, "periods": length, "alpha": 2 / (length + 1), "min_periods": min_periods}
    return tuple(window_params.get(name, value) for name, value in params.items())


def swap_estimators(pattern: Node) -> Node:
    """Replace each mean, sum or deviation whose window is unset with another estimator of the same unit."""
    replacements: dict[Node, Node] = {}
    for current in walk_graph([pattern]):
        name, params = current.op, current.params
        if name in _ALTERNATIVE_ESTIMATORS and isinstance(window_name := get_window_length(current), str):
            name = _ALTERNATIVE_ESTIMATORS[name]
            old_params = dict(zip(OPERATORS[current.op].params, params, strict=True))
            params = (window_name, *(old_params.get(key, _DEFAULT_PARAMS[key]) for key in OPERATORS[name].params[1:]))
        replacements[current] = create_node(name, *(replacements[source] for source in current.inputs), params=params)
    return replacements[pattern]


def match_pattern(pattern: Node, graph: Node, bindings: Bindings) -> Bindings | None:
    """Return `bindings` extended so that `pattern` equals `graph`, or None.

    Guards and default parameters are ignored.
    """
    graph = strip_guards(graph)
    if pattern in PLACEHOLDERS:
        return {**bindings, pattern: graph} if bindings.get(pattern, graph) is graph else None
    if strip_guards(pattern) is graph:
        return bindings
    pattern = strip_guards(pattern)
    operator = OPERATORS[graph.op]
    if pattern.op != graph.op or len(pattern.inputs) != len(graph.inputs):
        return None
    for name, expected, actual in zip(operator.params, pattern.params, graph.params, strict=True):
        if name in _WINDOW_PARAMS and isinstance(expected, str):
            length = get_window_length(graph)
            if not isinstance(length, int) or length < 2 or bindings.get(expected, length) != length:
                return None
            bindings = {**bindings, expected: length}
        elif name not in _DEFAULT_PARAMS and expected != actual:
            return None
    for inputs in (graph.inputs, graph.inputs[::-1])[: 1 + operator.commutative]:
        matched: Bindings | None = bindings
        for subpattern, source in zip(pattern.inputs, inputs, strict=True):
            matched = None if matched is None else match_pattern(subpattern, source, matched)
        if matched is not None:
            return matched
    return None
