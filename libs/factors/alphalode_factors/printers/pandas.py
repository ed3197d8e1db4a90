"""Prints a graph as a pandas function."""

import keyword
import math
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from alphalode_factors.ir import composites
from alphalode_factors.ir.composites import NAN, PREDICATES, get_constant_value
from alphalode_factors.ir.graph import Node, Param, walk_graph
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_factors.ir.primitives import BENCHMARK_COLUMNS, PRIMITIVE_NAMES
from alphalode_factors.printers.helpers import find_required_helpers

_COMPARE, _OR, _AND, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(8)
_INFIX = {
    "add": ("+", _SUM),
    "sub": ("-", _SUM),
    "mul": ("*", _PRODUCT),
    "div": ("/", _PRODUCT),
    "mod": ("%", _PRODUCT),
    "pow": ("**", _POWER),
    "and": ("&", _AND),
    "or": ("|", _OR),
    "lt": ("<", _COMPARE),
    "le": ("<=", _COMPARE),
    "eq": ("==", _COMPARE),
    "ne": ("!=", _COMPARE),
}
_COLUMN_NAMES = {**PRIMITIVE_NAMES, **{graph: name for name, graph in BENCHMARK_COLUMNS.items()}}
_MAX_EXPRESSION_LENGTH = 70  # a longer one gets a variable


class _Code(NamedTuple):
    code: str
    precedence: int = _ATOM

    def parenthesize(self, precedence: int) -> str:
        return self.code if self.precedence >= precedence else f"({self.code})"


def _format_number(value: float) -> _Code:
    if math.isnan(value):
        return _Code("np.nan")
    size = abs(value)
    digits = "np.inf" if math.isinf(size) else str(int(size)) if size.is_integer() and 1 <= size < 1e6 else repr(size)
    return _Code(f"-{digits}", _UNARY) if math.copysign(1, value) < 0 else _Code(digits if size else "0")


def _format_string(text: Param) -> str:
    return f'"{text}"' if re.fullmatch(r"\w+", str(text)) else repr(text)


def _format_decay(alpha: float) -> str:
    span = round(2 / alpha - 1) if alpha > 1e-9 else 0
    if span and 2 / (1 + span) == alpha:
        return f"span={span}"
    halflife = round(math.log(0.5) / math.log1p(-alpha)) if 1e-9 < alpha < 1 else 0
    return f"halflife={halflife}" if halflife and 1 - math.exp(math.log(0.5) / halflife) == alpha else f"alpha={alpha}"


def _format_options(**options: tuple[Param, Param]) -> list[str]:
    """Format the keyword arguments that differ from pandas' defaults. Each option is (value, default)."""
    return [
        f"{name}={_format_option(value, default)}" for name, (value, default) in options.items() if value != default
    ]


def _format_option(value: Param, default: Param) -> object:
    return bool(value) if isinstance(default, bool) else _format_string(value) if isinstance(value, str) else value


class _NodePrinter:
    """Formats one node. `get_code` returns the code of an input, and `standalone` selects the stand-alone export."""

    def __init__(self, get_code: Callable[[Node], _Code], *, standalone: bool = False) -> None:
        self.get_code, self.standalone = get_code, standalone

    def format_value(self, x: Node) -> _Code:
        if (constant := get_constant_value(x)) is not None:
            return _format_number(constant)
        text = self.get_code(x)
        return _Code(f"{text.parenthesize(_ATOM)}.astype(float)") if x.op in PREDICATES else text

    def format_series(self, x: Node) -> _Code:
        constant = get_constant_value(x)
        if constant is None:
            return self.format_value(x)
        return _Code(
            f"pd.Series({constant if math.isfinite(constant) else _format_number(constant).code}, index=df.index)"
        )

    def format_condition(self, x: Node) -> _Code:
        return (
            self.get_code(x)
            if x.op in PREDICATES
            else _Code(f"{self.format_series(x).parenthesize(_OR)} != 0", _COMPARE)
        )

    def format_method_call(self, x: Node, name: str, *arguments: object) -> _Code:
        return _Code(f"{self.format_series(x).parenthesize(_ATOM)}.{name}({', '.join(map(str, arguments))})")

    def format_function_call(self, name: str, inputs: tuple[Node, ...], *arguments: object) -> _Code:
        return _Code(
            f"{name}({', '.join([*(self.format_series(operand).code for operand in inputs), *map(str, arguments)])})"
        )

    def get_function_name(self, node: Node) -> str:
        """Return the built-in or exported function that computes `node`, or "" if pandas has a spelling."""
        operator = OPERATORS[node.op]
        return (self.standalone and operator.standalone_function) or operator.pandas_function

    def format_operands(self, inputs: tuple[Node, ...]) -> list[_Code]:
        """Format `inputs` with constants as scalars. If all are constants, the first becomes a Series."""
        first = self.format_series if all(operand.op == "const" for operand in inputs) else self.format_value
        return [first(inputs[0]), *map(self.format_value, inputs[1:])]

    def format_idiom(self, node: Node) -> _Code | None:
        if len(node.inputs) != 2:
            return None
        a, b = node.inputs
        if node.op == "sub" and b.op == "shift" and b.inputs[0] is a:
            return self.format_method_call(a, "diff", *b.params)
        if node.op == "sub" and b is composites.ONE and a.op == "div" and a.inputs[1].inputs == a.inputs[:1]:
            x, earlier = a.inputs
            if earlier.op == "shift" and not self.standalone:  # pandas 2 forward-fills missing values first
                return self.format_method_call(x, "pct_change", *earlier.params)
        if node.op in ("maximum", "minimum") and b.op == "const" and b is not NAN:
            return self.format_method_call(
                a, "clip", f"{'lower' if node.op == 'maximum' else 'upper'}={self.format_value(b).code}"
            )
        if b.op in ("cs_mean", "cs_std") and not self.standalone:
            for name in ("cs_demean", "cs_zscore"):
                if node is composites.CROSS_SECTIONAL[name](b.inputs[0]):
                    return self.format_function_call(name, b.inputs)
        if b.op == "cs_group_std" and not self.standalone and node is composites.cs_group_zscore(*b.inputs):
            return self.format_function_call("cs_group_zscore", b.inputs)
        if node.op == "sub" and b.op == "cs_group_mean" and b.inputs[0] is a and not self.standalone:
            return self.format_function_call("cs_neutralize", b.inputs) if b.inputs[1].op == "field" else None
        return None

    def format_infix(self, node: Node) -> _Code:
        symbol, precedence = _INFIX[node.op]
        logical = node.op in ("and", "or")
        left, right = map(self.format_condition, node.inputs) if logical else self.format_operands(node.inputs)
        if node.op in ("lt", "le") and node.inputs[0].op == "const" and node.inputs[1].op != "const":
            left, right, symbol = right, left, symbol.replace("<", ">")
        parenthesize_left = precedence in (_COMPARE, _POWER)
        return _Code(
            f"{left.parenthesize(precedence + parenthesize_left)} {symbol} {right.parenthesize(precedence + 1)}",
            precedence,
        )

    def format_where(self, test: Node, if_true: Node, if_false: Node) -> _Code:
        if test.op == "isnan" and test.inputs[0] is if_false:
            return self.format_method_call(if_false, "fillna", self.format_value(if_true).code)
        if test.op == "eq" and test.inputs == (if_false, composites.ZERO) and if_true is NAN:
            return self.format_method_call(if_false, "replace", 0, "np.nan")
        if test.op == "isinf" and test.inputs[0] is if_false and if_true is NAN:
            return self.format_method_call(if_false, "replace", "[np.inf, -np.inf]", "np.nan")
        if if_true.op == "const" and if_false.op != "const":
            return self.format_method_call(
                if_false, "mask", self.format_condition(test).code, self.format_value(if_true).code
            )
        return self.format_method_call(
            if_true,
            "where",
            self.format_condition(test).code,
            *([] if if_false is NAN else [self.format_value(if_false).code]),
        )

    def format_elementwise(self, node: Node) -> _Code:
        x = node.inputs[0]
        match node.op:
            case "where":
                return self.format_where(*node.inputs)
            case "in_group":
                return _Code(f"{self.get_code(x).parenthesize(_OR)} == {_format_string(node.params[0])}", _COMPARE)
            case "neg":
                return _Code(f"-{self.format_series(x).parenthesize(_POWER)}", _UNARY)
            case "not":
                return _Code(f"~{self.format_condition(x).parenthesize(_ATOM)}", _UNARY)
            case "abs" | "isnan":
                return self.format_method_call(x, "abs" if node.op == "abs" else "isna")
            case name if name in _INFIX:
                return self.format_infix(node)
            case _ if self.get_function_name(node):
                return self.format_function_call(self.get_function_name(node), node.inputs)
        return _Code(f"np.{node.op}({', '.join(operand.code for operand in self.format_operands(node.inputs))})")

    def format_window(self, node: Node) -> _Code:
        window, min_periods, *rest = node.params
        named_params = dict(zip(OPERATORS[node.op].params[2:], rest, strict=True))
        if node.op == "dot":
            return self.format_function_call("ts_dot", node.inputs, list(rest[0]))  # type: ignore[arg-type]
        if node.op == "sorted_dot":
            rows: list[tuple[float, ...]] = list(rest[0])  # type: ignore[arg-type]
            table = {len(row): {rank: weight for rank, weight in enumerate(row) if weight} for row in rows if row}
            return self.format_function_call("ts_sorted_dot", node.inputs, window, min_periods, table)
        if OPERATORS[node.op].pandas_function:
            ties = _format_options(ties=(named_params.get("ties", "oldest"), "oldest"))
            return self.format_function_call(self.get_function_name(node), node.inputs, window, min_periods, *ties)
        if self.get_function_name(node):
            return self.format_function_call(self.get_function_name(node), node.inputs, *node.params)
        window_call = ("rolling", window) if window else ("expanding",)
        frame = self.format_method_call(
            node.inputs[0], *window_call, *_format_options(min_periods=(min_periods, window or 1))
        )
        if named_params.get("q") == 0.5:
            return _Code(f"{frame.code}.median()")
        defaults: dict[str, Param] = {"ddof": 1, "method": "average", "pct": False, "q": -1}
        arguments = [self.format_series(operand).code for operand in node.inputs[1:]]
        arguments += _format_options(**{name: (value, defaults[name]) for name, value in named_params.items()})
        return _Code(f"{frame.code}.{node.op}({', '.join(arguments).removeprefix('q=')})")

    def format_recurrent(self, node: Node) -> _Code:
        x = node.inputs[0]
        match node.op, node.params:
            case "shift", _:
                return self.format_method_call(x, "shift", *node.params)
            case "ffill", (limit,):
                return self.format_method_call(x, "ffill", *_format_options(limit=(limit, 0)))
            case "recur", _:
                decay, floor = self.format_value(x), self.format_value(node.inputs[2])
                return _Code(f"ts_recur({decay.code}, {self.format_series(node.inputs[1]).code}, {floor.code})")
            case _ if self.get_function_name(node):
                return self.format_function_call(self.get_function_name(node), node.inputs, *node.params)
            case _, (float() as alpha, adjust, ignore_na, min_periods, *bias):
                options = _format_options(
                    adjust=(adjust, True), ignore_na=(ignore_na, False), min_periods=(min_periods or 1, 1)
                )
                other = [] if node.inputs[-1] is x else [self.format_series(node.inputs[1]).code]
                name = "mean" if not bias else "cov" if other else "var"
                arguments = ", ".join(other + _format_options(bias=(bias[0] if bias else 0, False)))
                return _Code(
                    f"{self.format_method_call(x, 'ewm', _format_decay(alpha), *options).code}.{name}({arguments})"
                )
        if node.inputs[1] is composites.ZERO:
            return self.format_method_call(x, node.op)
        restart = node.inputs[1]
        flags = (
            self.format_series(restart)
            if composites.is_flag(restart) and restart.op not in PREDICATES
            else self.format_condition(restart)
        )
        return _Code(
            f"{self.format_method_call(x, 'groupby', f'{flags.parenthesize(_ATOM)}.cumsum()').code}.{node.op}()"
        )

    def format_cross_sectional(self, node: Node) -> _Code:
        name = self.get_function_name(node)
        if self.standalone:
            return self.format_function_call(name, node.inputs, *node.params, "df")
        if node.op == "cs_peer_mean":
            x, returns = node.inputs
            options = [] if _COLUMN_NAMES.get(returns) == "ret_1" else [f"returns={self.format_series(returns).code}"]
            return self.format_function_call(name, (x,), *node.params, *options)
        return self.format_function_call(name, node.inputs, *(() if OPERATORS[node.op].variadic else node.params))

    def format_node(self, node: Node) -> _Code:
        if node.op == "const":
            return self.format_series(node)
        if node.op == "field" or (node in _COLUMN_NAMES and not self.standalone):
            return _Code(f"df[{_format_string(_COLUMN_NAMES.get(node) or node.params[0])}]")
        axis = OPERATORS[node.op].axis
        if axis is Axis.BAR:
            return self.format_idiom(node) or self.format_elementwise(node)
        if axis is Axis.DAY:
            return self.format_cross_sectional(node)
        return self.format_window(node) if axis is Axis.WINDOW else self.format_recurrent(node)


def _count_uses(graph: Node, standalone: bool) -> Counter[Node]:
    """Count the references to each node in the printed code, in which primitives and idioms replace their subtrees."""
    uses = Counter([graph])

    def record_use(node: Node) -> _Code:
        uses[node] += 1
        return _Code("x")

    printer = _NodePrinter(record_use, standalone=standalone)
    for node in reversed(walk_graph([graph])):
        if uses[node]:
            printer.format_node(node)
    return uses


def _format_per_ticker(node: Node, outer: _NodePrinter) -> _Code:
    """Format the time-series operation `node` for a frame that holds all tickers."""
    names = dict(zip(dict.fromkeys(operand for operand in node.inputs if operand.op != "const"), "abc", strict=False))
    inner = _NodePrinter(lambda operand: _Code(f"df.{names[operand]}"), standalone=True).format_node(node)
    columns = [f"{name}={outer.get_code(operand).code}" for operand, name in names.items()] or ['a=df["close"]']
    return _Code(f"_by_ticker(lambda df: {inner.code}, {', '.join(columns)})")


def _format_body(graph: Node, standalone: bool, all_tickers: bool) -> list[str]:
    uses, lines = _count_uses(graph, standalone), list[str]()
    texts: dict[Node, _Code] = {}
    printer = _NodePrinter(texts.__getitem__, standalone=standalone)
    for node in walk_graph([graph]):
        if not uses[node] or node.op == "const":
            continue
        is_time_series = OPERATORS[node.op].axis in (Axis.WINDOW, Axis.HISTORY)
        text = _format_per_ticker(node, printer) if all_tickers and is_time_series else printer.format_node(node)
        is_column = node.op == "field" or (node in _COLUMN_NAMES and not standalone)
        if node is not graph and not is_column and (uses[node] > 1 or len(text.code) > _MAX_EXPRESSION_LENGTH):
            name = _COLUMN_NAMES.get(node) or f"{'is' if node.op in PREDICATES else 'x'}{len(lines) + 1}"
            lines.append(f"{name} = {text.code}")
            text = _Code(name)
        texts[node] = text
    result = printer.format_series(graph)
    return [
        *lines,
        f"return {result.parenthesize(_ATOM)}.replace([np.inf, -np.inf], np.nan)"
        if standalone
        else f"return {result.code}",
    ]


def to_identifier(name: str) -> str:
    """Return `name` as an ASCII identifier that shadows no name in the exported code."""
    cleaned = re.sub(r"\W", "_", name, flags=re.ASCII)
    is_reserved = keyword.iskeyword(cleaned) or cleaned in ("np", "pd", "float", "len", "sum", "max", "enumerate")
    return (
        f"factor_{cleaned}"
        if is_reserved or cleaned.startswith(("cs_", "ts_")) or not cleaned[:1].isalpha()
        else cleaned
    )


def format_docstring(doc: str) -> str:
    return f'"""{doc}"""' if doc.isprintable() and not re.search(r'["\\]', doc) else repr(doc)


def to_pandas(graph: Node, name: str, doc: str = "", *, standalone: bool = False) -> str:
    """Return the source of a function `name` that compiles to `graph`.

    With `standalone` it is a module that needs only pandas, numpy and the stored columns, and gives this engine's
    values. If the factor is cross-sectional, that function takes every ticker's bars, in date order and indexed by
    `date` and `ticker`, with an optional boolean column `member`."""
    all_tickers = standalone and any(OPERATORS[node.op].axis is Axis.DAY for node in walk_graph([graph]))
    body = _format_body(graph, standalone, all_tickers)
    notes = ["# df: every ticker's bars in date order, indexed by date and ticker; optionally a boolean `member`."]
    lines = [*([format_docstring(doc)] if doc else []), *(notes if all_tickers else []), *body]
    function = "\n    ".join([f"def {to_identifier(name)}(df):", *lines]) + "\n"
    if not standalone:
        return function
    return "\n\n\n".join(["import numpy as np\nimport pandas as pd", *find_required_helpers("\n".join(body)), function])


def describe_step(node: Node, width: int = 80) -> str:
    """Format `node` in at most `width` characters, with `...` for the subexpressions that do not fit."""

    def format_to_depth(subtree: Node, depth: int) -> _Code:
        if subtree.op == "field" or subtree in _COLUMN_NAMES:
            return _Code(str(_COLUMN_NAMES.get(subtree) or subtree.params[0]))
        return (
            _NodePrinter(lambda source: format_to_depth(source, depth - 1)).format_node(subtree)
            if depth
            else _Code("(...)")
        )

    description = format_to_depth(node, 1).code
    for depth in range(2, 7):
        if len(deeper_text := format_to_depth(node, depth).code) > width:
            break
        description = deeper_text
    return description if len(description) <= width else description[: width - 3] + "..."
