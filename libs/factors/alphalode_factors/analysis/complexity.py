"""XAlpha's complexity score and discount.

The components, their weights and the discount are XAlpha's. It does not publish the penalty for each signal: those
here are ours, scaled so that its worked example scores near the 14.788 that it reports.
"""

import ast
import math
import re
from collections import Counter

from alphalode_factors.ir.context import parse_source
from alphalode_factors.ir.fields import FieldSchema
from alphalode_factors.ir.graph import Node
from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.ir.traits import Risk
from alphalode_factors.parsers.compiler import compile_factor
from alphalode_factors.parsers.factor_files import is_function
from alphalode_factors.printers.pandas import to_pandas

_SCALE = 1.287  # of every penalty, fitted on that one example
_WINDOWS = frozenset({"rolling", "expanding", "ewm"})
_RISKS = {operator.pandas_function or name: operator.risk for name, operator in OPERATORS.items()} | {
    **dict.fromkeys(("median", "percentile"), Risk.MEDIUM),
    **dict.fromkeys(("apply", "polyfit", "corrcoef", "autocorr"), Risk.HIGH),
}
_STRUCTURAL = frozenset({"rename", "copy", "astype", "Series"})
_COMPARED_GROUP = re.compile(r"""\b(\w+)[\s)]*[=!]=[\s(]*["']|["'][\s)]*[=!]=[\s($]*(\w+)|IsIn[\s($]*(\w+)""")
_LOOPS = (ast.For, ast.While, ast.comprehension)


def _get_call_name(tree: ast.AST) -> str:
    if isinstance(tree, ast.Call):
        return tree.func.attr if isinstance(tree.func, ast.Attribute) else getattr(tree.func, "id", "")
    return ""


def _is_window(tree: ast.AST) -> bool:
    return _get_call_name(tree) in _WINDOWS or _get_call_name(tree).startswith("ts_")


def _is_operation(tree: ast.AST) -> bool:
    return isinstance(tree, ast.BinOp | ast.Compare) or (
        isinstance(tree, ast.Call) and _get_call_name(tree) not in _STRUCTURAL
    )


def _count_signals(module: ast.AST) -> Counter[str]:
    signals = Counter[str]()
    numbers, windows = set(), set()
    # For each subtree: expression depth, windows within windows, length of the method chain, loops within loops.
    depths: dict[ast.AST, tuple[int, int, int, int]] = {}
    for tree in reversed(list(ast.walk(module))):
        child_depths = [depths.get(child, (0, 0, 0, 0)) for child in ast.iter_child_nodes(tree)] or [(0, 0, 0, 0)]
        depth, nested, _, loops = map(max, zip(*child_depths, strict=True))
        chain = child_depths[0][2] + _is_operation(tree) if isinstance(tree, ast.Call | ast.Attribute) else 0
        depths[tree] = depth + _is_operation(tree), nested + _is_window(tree), chain, loops + isinstance(tree, _LOOPS)
        signals["chain"] = max(signals["chain"], chain)
        signals["arithmetic"] += isinstance(tree, ast.BinOp | ast.AugAssign)
        signals["assignments"] += isinstance(tree, ast.Assign) and depth > 0
        signals["windows"] += _is_window(tree)
        signals["branches"] += isinstance(tree, ast.If | ast.IfExp)
        signals["loops"] += isinstance(tree, _LOOPS)
        signals["medium"] += _RISKS.get(_get_call_name(tree)) is Risk.MEDIUM
        signals["high"] += _RISKS.get(_get_call_name(tree)) is Risk.HIGH
        if isinstance(tree, ast.Constant) and type(tree.value) in (int, float) and tree.value not in (0, 1):
            numbers.add(tree.value)
        if isinstance(tree, ast.Call) and _get_call_name(tree) in _WINDOWS:
            window_arguments = [
                *tree.args[:1],
                *(argument.value for argument in tree.keywords if argument.arg not in ("min_periods", "adjust")),
            ]
            windows |= {
                getattr(argument, "value", None) if isinstance(argument, ast.Constant) else getattr(argument, "id", 0)
                for argument in window_arguments
            }
    depth, nested, _, loops = depths[module]
    signals.update(depth=depth, nested=nested, nested_loops=max(loops - 1, 0), numbers=len(numbers), sizes=len(windows))
    return signals


def _compile_with_any_fields(expression: str) -> Node:
    """Compile `expression`. A name that is compared with a string is a group, and any other uncalled name a field."""
    groups = {name for names in _COMPARED_GROUP.findall(expression) for name in names if name}
    fields = set(re.findall(r"\b[^\W\d]\w*\b(?!\s*\()", expression)) - groups
    return compile_factor(expression, FieldSchema.from_names(sorted(fields), sorted(groups)))


def compute_complexity(code: str) -> float:
    """Return the complexity score of `code`.

    A formula is scored as its pandas form. Raises `FactorCompileError` on bad syntax.
    """
    signals = _count_signals(
        parse_source(code if is_function(code) else to_pandas(_compile_with_any_fields(code), "factor"))
    )
    expression = 0.45 * signals["arithmetic"] + 0.5 * signals["depth"] + 0.35 * signals["assignments"]
    control_flow = 1.0 * signals["branches"] + 2.0 * signals["loops"] + 4.0 * signals["nested_loops"]
    series = 1.0 * signals["windows"] + 1.0 * max(signals["nested"] - 1, 0)
    parameters = 0.2 * signals["numbers"] + 0.4 * signals["sizes"] + 0.6 * max(signals["sizes"] - 4, 0)
    statistics = 0.4 * signals["medium"] + 1.5 * signals["high"]
    chain = 0.6 * max(signals["chain"] - 2, 0)
    implementation_cost = expression + control_flow + 0.25 * series + 0.45 * chain + 0.3 * signals["medium"]
    risk = parameters + statistics + 0.75 * series + 0.65 * chain + 0.5 * signals["branches"] + 1.0 * signals["loops"]
    return round(_SCALE * (0.4 * implementation_cost + 0.6 * risk), 3)


def compute_discount(score: float) -> float:
    """Return the multiplier for a factor of complexity `score`: 1 at 0, and at least 0.7."""
    if score <= 10.8:
        return 0.9 + 0.1 * (10.8 - score) / 10.8
    if score <= 15:
        return 0.9 - 0.15 * (score - 10.8) / (15 - 10.8)
    return max(0.7, 0.75 * math.exp(-0.25 * (score - 15)))
