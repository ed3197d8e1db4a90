"""Parses a factor's source into the graph of its function's return value."""

import ast
from collections import ChainMap

from alphalode_factors.analysis.size import check_size, get_used_fields
from alphalode_factors.ir.context import COMPILE_CONTEXT, parse_source
from alphalode_factors.ir.graph import Node
from alphalode_factors.ir.limits import create_unsupported_error
from alphalode_factors.parsers.factor_files import find_main_function, is_script_statement
from alphalode_factors.parsers.pandas.attributes import call_function
from alphalode_factors.parsers.pandas.interpreter import attach_line, create_child_scope, execute_block
from alphalode_factors.parsers.pandas.values import (
    Form,
    Frame,
    Series,
    Value,
    create_alignment_error,
    describe_type,
    remove_filter,
)
from alphalode_factors.printers.helpers import is_export_helper


def _to_graph(result: Value) -> Node:
    if isinstance(result, Frame) and len(result.columns) == 1:
        (result,) = result.columns.values()
    if not isinstance(result, Series) or result.form in (Form.SCALAR, Form.WINDOW):
        raise create_unsupported_error(f"the factor returns {describe_type(result)}; return one Series on df's index")
    if result.form is Form.RENUMBERED or (result.form is Form.ARRAY and result.rows is not None):
        raise create_alignment_error()
    graph = remove_filter(result).node
    check_size(graph, COMPILE_CONTEXT.get().limits)
    if not get_used_fields(graph):
        raise create_unsupported_error("the factor reads no field; compute it from df's columns")
    return graph


def parse_function(code: str) -> Node:
    """Return the graph of the main function in `code`. The other statements are its dependencies."""
    module = parse_source(code)
    assert isinstance(module, ast.Module)
    statements = [
        statement for statement in module.body if not is_script_statement(statement) and not is_export_helper(statement)
    ]
    if (factor := find_main_function(statements)) is None:
        raise create_unsupported_error("there is no function at the top level; write `def name(df):`")
    scope = create_child_scope(ChainMap())
    execute_block(statements, scope)
    bars = Frame({name: Series(graph) for name, graph in COMPILE_CONTEXT.get().columns.items()}, is_bars=True)
    try:
        return _to_graph(call_function(scope[factor.name], [bars], {}))
    except Exception as error:
        returns = isinstance(factor.body[-1], ast.Return)
        raise attach_line(error, factor.body[-1].lineno if returns else factor.lineno) from None
