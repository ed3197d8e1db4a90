from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.engine_markets import CLOSE, VOLUME, build_pct_change, create_random_market
from support.operator_references import get_reference

from alphalode_factors.analysis.scaling import FIELD_POWERS, is_dimensionless
from alphalode_factors.engine import Panel, evaluate_graphs
from alphalode_factors.ir.graph import create_constant, create_field, create_node
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_factors.language import compile_factor

PANEL = Panel.from_market(create_random_market(24, 60))
SCALES = 2.0 ** np.random.default_rng(0).integers(-3, 4, len(PANEL.tickers))[PANEL.ticker]
SPLIT_PANEL = replace(
    PANEL, columns={name: column * SCALES ** FIELD_POWERS.get(name, 0) for name, column in PANEL.columns.items()}
)
DAY_PARAMS = {"cs_quantile": (0.3,), "cs_regression_residual": (1,), "cs_peer_mean": (3, 20)}
INPUTS = (
    CLOSE,
    create_node("sub", create_field("open"), CLOSE),
    VOLUME,
    build_pct_change(1),
    create_constant(0),
    create_constant(20),
    create_constant(np.nan),
)


@pytest.mark.parametrize(
    "name", [name for name, operator in OPERATORS.items() if operator.arity and name != "in_group"]
)
@settings(max_examples=3)
@given(data=st.data())
def test_exactly_dimensionless_graphs_are_bit_identical_after_splits(name, data):
    params = DAY_PARAMS.get(name, ()) if OPERATORS[name].axis is Axis.DAY else data.draw(get_reference(name)[0])
    steps = [create_node(name, *inputs, params=params) for inputs in product(INPUTS, repeat=OPERATORS[name].arity)]
    units = [create_constant(1), CLOSE, VOLUME, create_node("mul", CLOSE, CLOSE), create_node("mul", VOLUME, VOLUME)]
    graphs = [
        graph for pair in product(steps, units) if is_dimensionless(graph := create_node("div", *pair), exact=True)
    ]
    assert graphs
    np.testing.assert_array_equal(evaluate_graphs(SPLIT_PANEL, graphs), evaluate_graphs(PANEL, graphs))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("Std($close, 20) / Mean($close, 5)", True),
        ("Log(Mean($close * $volume, 20))", True),
        ("If($high > $low, Corr($close, $volume, 10), 0)", True),
        ("$close / ($open + 1e-12)", False),
        ("$close > 5", False),
        ("$close - $open", False),
    ],
)
def test_static_analysis_proves_only_exact_ratios_dimensionless(code, expected):
    assert is_dimensionless(compile_factor(code), exact=True) is expected
