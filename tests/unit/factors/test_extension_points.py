"""Parsers and printers read an operator's spellings from its declaration, and a dialect is one table."""

from pathlib import Path

import pytest
from support.pandas_reference import SCHEMA, build_function_source, get_compile_error

from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.language import compile_factor
from alphalode_factors.parsers.formula import builders
from alphalode_factors.printers.helpers import load_helper_sources

OPERATORS_WITH_FUNCTION = [operator for operator in OPERATORS.values() if operator.pandas_function]


def test_a_dialect_is_one_table_of_builders():
    dialect = {
        "rank": builders.create_elementwise_builder("cs_rank"),
        "max": builders.create_elementwise_builder("maximum"),
        "ts_max": builders.create_kunquant_window_builder("max"),
    }
    graph = compile_factor("rank(max(ts_max(ret_1, 5), 0))", dialect=dialect, strict=True)
    assert graph is compile_factor("CSRank(Greater(WindowedMax(ret_1, 5), 0))")
    assert get_compile_error("Mean($close, 5)", dialect=dialect).kind == "unsupported"


def test_a_cross_sectional_function_takes_its_input_by_keyword():
    assert compile_factor("CSRank(x=$close)") is compile_factor("CSRank($close)")


@pytest.mark.parametrize("operator", OPERATORS_WITH_FUNCTION, ids=lambda operator: operator.name)
def test_a_built_in_function_has_an_export_helper_and_documentation(operator):
    documentation = (Path(__file__).parents[3] / "docs/factors.md").read_text(encoding="utf-8")
    assert (operator.standalone_function or operator.pandas_function) in load_helper_sources()
    assert f"`{operator.pandas_function}" in documentation
    assert not operator.formula or f"`{operator.formula}" in documentation


def test_group_rank_is_one_graph_in_pandas_and_in_formulas():
    graph = compile_factor(build_function_source("cs_group_rank(r, df['sector'])"), SCHEMA)
    assert graph.op == "cs_group_rank"
    assert compile_factor("CSGroupRank($ret_1, $sector)", SCHEMA) is graph
