"""Compiles a pandas function or a formula to a graph."""

import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from alphalode_factors import BASE_FIELDS
from alphalode_factors.ir.context import COMPILE_CONTEXT, CompileContext
from alphalode_factors.ir.fields import BASE_SCHEMA, FieldKind, FieldSchema
from alphalode_factors.ir.graph import Node, create_field
from alphalode_factors.ir.limits import LIMITS, FactorCompileError, Limits, create_limit_error
from alphalode_factors.ir.primitives import BENCHMARK_COLUMNS, PRIMITIVES
from alphalode_factors.parsers.factor_files import is_function
from alphalode_factors.parsers.formula.dialects import DEFAULT_DIALECT, Dialect
from alphalode_factors.parsers.formula.parser import parse_formula
from alphalode_factors.parsers.pandas.parser import parse_function

_MAX_QUOTE_LENGTH = 80


@lru_cache(maxsize=64)
def _build_columns(schema: FieldSchema) -> Mapping[str, Node]:
    """Return the graph of each numeric column of `schema`. A primitive shadows a stored column of the same name."""
    columns = {name: create_field(name) for name in (*BASE_FIELDS, *schema.get_names(FieldKind.NUMERIC))}
    columns |= {name: primitive.graph for name, primitive in PRIMITIVES.items()}
    if schema.has_benchmark:
        stored_names = {field.name for field in schema.fields}
        columns |= {name: graph for name, graph in BENCHMARK_COLUMNS.items() if name not in stored_names}
    return columns


def _attach_source_line(error: FactorCompileError, code: str) -> FactorCompileError:
    lines = re.split(r"\r\n?|\n", code)
    line = min(error.line or 1, len(lines))
    text = lines[line - 1].strip() if len(lines) > 1 else ""
    quote = "".join(character if character.isprintable() else " " for character in text[:_MAX_QUOTE_LENGTH])
    return FactorCompileError(error.kind, error.reason, line, quote)


def compile_factor(
    code: str,
    schema: FieldSchema = BASE_SCHEMA,
    limits: Limits = LIMITS,
    *,
    strict: bool = False,
    dialect: Dialect = DEFAULT_DIALECT,
) -> Node:
    """Return the graph of `code`, a pandas function or a formula in `dialect`, without executing it.

    Raises only `FactorCompileError`.

    Pass `strict` for new input: it refuses ambiguous forms such as Max(x, 0), whose meaning stored factors keep.
    """
    groups = {name: create_field(name) for name in schema.get_names(FieldKind.GROUP)}
    statements = {
        field.name: field.accumulation for field in schema.fields if field.is_statement and field.name not in groups
    }
    token = COMPILE_CONTEXT.set(CompileContext(_build_columns(schema), groups, limits, strict, statements))
    try:
        if len(code) > limits.source_size:
            raise create_limit_error(
                f"the source has {len(code)} characters and the limit is {limits.source_size}; shorten it"
            )
        with np.errstate(all="ignore"):
            return parse_function(code) if is_function(code) else parse_formula(re.sub(r"\r\n?", "\n", code), dialect)
    except FactorCompileError as error:
        raise _attach_source_line(error, code) from None
    except RecursionError:
        raise FactorCompileError("limit", "nesting too deep; name the steps one by one", 1) from None
    finally:
        COMPILE_CONTEXT.reset(token)
