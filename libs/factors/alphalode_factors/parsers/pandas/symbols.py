"""Python's binary and comparison operators on the interpreter's values."""

import ast
from collections.abc import ItemsView, KeysView, ValuesView

from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.ir.operators import COMPARISONS, SYMBOLS
from alphalode_factors.parsers.pandas import control_flow
from alphalode_factors.parsers.pandas.attributes import get_attribute
from alphalode_factors.parsers.pandas.elementwise import apply_binary
from alphalode_factors.parsers.pandas.numpy_functions import NUMPY_FUNCTIONS
from alphalode_factors.parsers.pandas.series import SERIES_METHODS
from alphalode_factors.parsers.pandas.values import Frame, Value, check_bounded

_SYMBOLS = {**SYMBOLS, ast.FloorDiv: "floordiv", ast.BitXor: "xor"}


def _contains(container: Value, value: Value) -> Value:
    container = get_attribute(container, "columns") if isinstance(container, Frame) else container
    container = tuple(container) if isinstance(container, KeysView | ValuesView | ItemsView) else container
    if (
        control_flow.is_bar_dependent(value)
        and isinstance(container, list | tuple | frozenset)
        and check_bounded(container)
    ):
        return SERIES_METHODS["isin"](
            value, sorted(item for item in container if item == item)
        )  # NaN is never `in` a list
    if not check_bounded(value) or not (isinstance(container, dict) or check_bounded(container)):
        raise create_unsupported_error("`in` takes constants; use .isin([...])")
    return value in container


def apply_symbol(symbol: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(symbol, ast.MatMult):
        return NUMPY_FUNCTIONS["dot"](left, right)
    if type(symbol) not in _SYMBOLS:
        raise create_unsupported_error("<< and >> are not supported; multiply or divide")
    return apply_binary(_SYMBOLS[type(symbol)], left, right)


def apply_comparison(relation: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(relation, ast.Is | ast.IsNot):
        if not any(operand is None for operand in (left, right)) and not (
            isinstance(left, bool) and isinstance(right, bool)
        ):
            raise create_unsupported_error("`is` compares only with None; use == or np.isnan")
        return (left is right) == isinstance(relation, ast.Is)
    if isinstance(relation, ast.In | ast.NotIn):
        is_member = _contains(right, left)
        return (
            is_member
            if isinstance(relation, ast.In)
            else control_flow.select_branch(is_member, lambda: False, lambda: True)
        )
    return apply_binary(COMPARISONS[type(relation)], left, right)
