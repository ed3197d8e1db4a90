"""The rule-based search over a campaign's fields, by their units."""

from dataclasses import replace
from functools import cache

import pytest

from alphalode_factors.analysis.field_units import UnitClass, classify_field
from alphalode_factors.ir.fields import Field, FieldKind, FieldSchema
from alphalode_factors.ir.graph import create_field, walk_graph
from alphalode_factors.language import compile_factor, get_used_fields
from alphalode_proposer.search import ACTIONS, compose_factor
from alphalode_proposer.search.field_grammar import build_field_grammar
from alphalode_proposer.search.sampler import is_cross_sectional
from alphalode_proposer.search.term_parser import parse_graph
from alphalode_research.archetypes import ARCHETYPES


def create_numeric_field(name, unit="", **metadata):
    return Field(name, FieldKind.NUMERIC, unit=unit, **metadata)


STATEMENT = {"is_statement": True, "is_daily": False}
SCHEMA = FieldSchema(
    (
        create_numeric_field("market_cap", "currency"),
        create_numeric_field("turnover", "ratio"),
        create_numeric_field("total_shares", "shares", is_daily=False),
        create_numeric_field("net_income", accumulation="year-to-date", **STATEMENT),
        create_numeric_field("total_assets", **STATEMENT),
        create_numeric_field("bvps", **STATEMENT),
        create_numeric_field("roe", **STATEMENT),
        create_numeric_field("vwap"),
        create_numeric_field("目标 {价}"),
        create_numeric_field("is_st"),
        Field("industry", FieldKind.GROUP),
    )
)


def compose(index, action="new", parents=(), schema=SCHEMA, **options):
    archetype = list(ARCHETYPES)[index % len(ARCHETYPES)]
    return compose_factor(archetype, action, parents, str(index), schema, field_aware=True, **options)


@cache
def list_new_factors():
    return [compose(index) for index in range(300)]


@cache
def list_graphs():
    """Return the graphs of new factors, and of their children by every action."""
    codes = [factor.code for factor in list_new_factors()]
    children = [compose(index, ACTIONS[1 + index % 4], codes[index : index + 2]).code for index in range(200)]
    return [compile_factor(code, SCHEMA) for code in (*codes, *children)]


@pytest.mark.parametrize(
    ("name", "unit", "expected"),
    [
        ("x", "USD millions", UnitClass.CURRENCY),
        ("x", "currency/share", UnitClass.PER_SHARE),
        ("x", "%", UnitClass.RATIO),
        ("revenue", "tonnes", UnitClass.UNKNOWN),
        ("net_income_per_share", "", UnitClass.PER_SHARE),
        ("net_income_growth", "", UnitClass.RATIO),
        ("book_to_price", "", UnitClass.RATIO),
        ("eps_growth", "", UnitClass.RATIO),
        ("float_shares", "", UnitClass.SHARES),
        ("operating_days", "", UnitClass.UNKNOWN),
        ("isST", "", UnitClass.STATUS),
        ("tradestatus", "ratio", UnitClass.STATUS),
        ("x", "flag", UnitClass.STATUS),
    ],
)
def test_the_unit_decides_a_field_class_and_otherwise_its_name(name, unit, expected):
    assert classify_field(create_numeric_field(name, unit)) is expected


def test_every_field_and_adjustment_is_used_except_a_status_flag():
    used_fields = {name.partition("__")[0] for graph in list_graphs() for name in get_used_fields(graph)}
    assert {field.name for field in SCHEMA.fields} - used_fields == {"is_st"}
    operators = {step.op for step in walk_graph(list_graphs())}
    assert operators >= {"cs_group_rank", "cs_group_std", "cs_regression_residual", "cs_peer_mean"}


def test_a_year_to_date_field_is_used_only_as_its_trailing_twelve_months():
    names = {name for graph in list_graphs() for name in get_used_fields(graph) if name.startswith("net_income")}
    assert names == {"net_income__ttm", "net_income__ttm__lag1"}


def test_no_level_that_splits_change_is_ranked_or_divided_by_an_adjusted_price():
    split_dependent = set(map(create_field, ["total_shares", "bvps", "vwap", "目标 {价}"]))
    assert split_dependent.isdisjoint(list_graphs())
    for step in walk_graph(list_graphs()):
        if step.op.startswith("cs_"):
            assert split_dependent.isdisjoint(step.inputs)
        if step.op == "div" and get_used_fields(step.inputs[0]) == {"bvps"}:
            assert get_used_fields(step.inputs[1]) <= {"bvps", "market_cap", "total_shares"}


def test_a_factor_over_fields_is_parsed_back_whole_as_a_parent():
    rules = build_field_grammar(SCHEMA).rules
    for factor in list_new_factors():
        graph = compile_factor(factor.code, SCHEMA)
        assert parse_graph(graph, rules).graph is graph, factor.code


def test_groups_alone_and_per_ticker_mode_give_valid_factors():
    groups_only = replace(SCHEMA, fields=SCHEMA.fields[-1:])
    assert 10 < sum("industry" in compose(index, schema=groups_only).code for index in range(100)) < 50
    factors = [compose(index, cross_sectional=False) for index in range(50)]
    assert not any(is_cross_sectional(compile_factor(factor.code, SCHEMA)) for factor in factors)
