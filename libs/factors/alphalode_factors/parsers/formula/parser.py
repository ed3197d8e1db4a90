"""Parses one formula, resolving its function names in a dialect."""

import ast
import math
import re

from alphalode_factors.analysis.size import check_size, get_used_fields
from alphalode_factors.ir.context import COMPILE_CONTEXT, parse_source
from alphalode_factors.ir.graph import Node
from alphalode_factors.ir.limits import FactorCompileError, create_unsupported_error
from alphalode_factors.ir.operators import COMPARISONS, SYMBOLS
from alphalode_factors.parsers.formula.builders import (
    FormulaValue,
    apply_comparison,
    apply_operator,
    describe_extreme_spellings,
    resolve_field,
)
from alphalode_factors.parsers.formula.dialects import Dialect

_DOLLAR = "dollar__"


def _apply_arithmetic(name: str, left: FormulaValue, right: FormulaValue) -> FormulaValue:
    if isinstance(left, Node | str) or isinstance(right, Node | str):
        return apply_operator(name, left, right)
    if name == "pow":
        return math.pow(left, right)
    if name == "div":
        return left / right
    if name not in ("add", "sub", "mul"):
        return apply_operator(name, left, right)
    result = left * right if name == "mul" else left + right if name == "add" else left - right
    return result if abs(result) < 2**53 else float(result)


def _call_function(
    name: str, arguments: list[FormulaValue], keywords: dict[str, FormulaValue], dialect: Dialect
) -> Node:
    if name not in dialect:
        similar_names = [
            function_name for function_name in dialect if function_name.lower() == name.replace("_", "").lower()
        ]
        advice = (
            similar_names[0]
            if similar_names
            else "Qlib's (Mean, Std, Ref, Corr...), KunQuant's (WindowedAvg...) or CSRank"
        )
        if advice in ("Max", "Min") and arguments and COMPILE_CONTEXT.get().strict:
            raise create_unsupported_error(
                f"there is no operator {name[:40]}; {describe_extreme_spellings(advice, arguments[-1])}"
            )
        raise create_unsupported_error(f"there is no operator {name[:40]}; use {advice}")
    try:
        return dialect[name](*arguments, **keywords)
    except TypeError, ValueError, IndexError:
        raise create_unsupported_error(
            f"{name} does not take these arguments; give them in its documented order"
        ) from None


def _build_term(tree: ast.expr, dialect: Dialect) -> FormulaValue:
    match tree:
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.Name(id=name):
            return resolve_field(name.removeprefix(_DOLLAR))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            term = _parse_term(operand, dialect)
            return -term if isinstance(term, int | float) else apply_operator("neg", term)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _parse_term(operand, dialect)
        case ast.UnaryOp(op=ast.Invert(), operand=operand):
            return apply_operator("not", _parse_term(operand, dialect))
        case ast.BinOp(left=left, op=symbol, right=right) if type(symbol) in SYMBOLS:
            return _apply_arithmetic(SYMBOLS[type(symbol)], _parse_term(left, dialect), _parse_term(right, dialect))
        case ast.Compare(left=left, ops=[relation], comparators=[right]) if type(relation) in COMPARISONS:
            return apply_comparison(
                COMPARISONS[type(relation)], _parse_term(left, dialect), _parse_term(right, dialect)
            )
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            return _call_function(
                name,
                [_parse_term(argument, dialect) for argument in arguments],
                {str(keyword.arg): _parse_term(keyword.value, dialect) for keyword in keywords},
                dialect,
            )
    raise create_unsupported_error(
        "an expression holds only $fields, numbers, operators and calls; write pandas inside `def f(df):`"
    )


def _parse_term(tree: ast.expr, dialect: Dialect) -> FormulaValue:
    context = COMPILE_CONTEXT.get()
    try:
        context.enter_level()
        term = _build_term(tree, dialect)
    except FactorCompileError as compile_error:
        compile_error.line = compile_error.line or tree.lineno
        raise
    except (ArithmeticError, ValueError) as error:
        raise FactorCompileError("unsupported", f"a constant fails ({error}); write its value", tree.lineno) from None
    context.depth -= 1
    return term


def parse_formula(code: str, dialect: Dialect) -> Node:
    if not code.strip():
        raise FactorCompileError(
            "syntax", "the text is empty; write `def name(df):` or an expression such as Mean($close, 20)"
        )
    match parse_source("[" + re.sub(r"\$(?=\w)", _DOLLAR, code) + "\n]", "eval"):  # the brackets allow line breaks
        case ast.Expression(body=ast.List(elts=[tree])):
            graph = _parse_term(tree, dialect)
        case _:
            raise FactorCompileError("syntax", "this is not one expression; check its brackets and commas")
    if not isinstance(graph, Node) or not get_used_fields(graph):
        raise create_unsupported_error("the expression reads no field; use one, such as $close")
    check_size(graph, COMPILE_CONTEXT.get().limits)
    return graph
