"""The rule-based search on random parents, with any operators and units."""

import random

import numpy as np
import pandas as pd

from alphalode_factors.analysis.scaling import is_dimensionless
from alphalode_factors.ir.graph import create_constant, create_field, create_node
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_factors.language import (
    BASE_FIELDS,
    PRIMITIVES,
    FactorCompileError,
    FieldSchema,
    compile_factor,
    to_pandas,
)
from alphalode_proposer.search import ACTIONS, compose_factor
from alphalode_proposer.search.sampler import is_cross_sectional

LEAVES = [*map(create_field, [*BASE_FIELDS, "turnover"]), *(primitive.graph for primitive in PRIMITIVES.values())]
CONSTANTS = [create_constant(value) for value in (0, 1, -1, 2, 1e-9, float("nan"))]
PARAMS = {"min_periods": 3, "ddof": 1, "q": 0.3, "method": "min", "pct": 0, "ties": "newest", "limit": 2, "alpha": 0.07}
PARAMS |= {"adjust": 0, "ignore_na": 1, "bias": 0, "periods": 4, "name": "bank", "group_count": 0, "peer_count": 5}
NON_LEAF_OPERATORS = [
    operator for operator in OPERATORS.values() if operator.axis is not Axis.LEAF and "weights" not in operator.params
]


def generate_graph(rng, depth):
    if not depth:
        return rng.choice(LEAVES)
    operator = rng.choice(NON_LEAF_OPERATORS + [OPERATORS[name] for name in ("sub", "div", "mul", "mean")] * 4)
    inputs = [generate_graph(rng, depth - 1)]
    inputs += [
        rng.choice([generate_graph(rng, rng.randrange(depth)), rng.choice(CONSTANTS)])
        for _ in range(operator.arity - 1)
    ]
    if operator.grouped:
        inputs[1] = create_field("sector")
    if operator.name == "in_group":
        inputs[0] = create_field("sector")
    values = PARAMS | {"window": rng.choice([0, 5, 30])}
    return create_node(operator.name, *inputs, params=tuple(values[name] for name in operator.params))


def test_search_accepts_every_parent_that_compiles():
    rng, schema, parent_codes = random.Random(0), FieldSchema.from_names(["turnover"], ["sector"]), []
    for index in range(250):
        code = to_pandas(generate_graph(rng, rng.randrange(5)), "parent")
        try:
            compile_factor(code, schema)
        except FactorCompileError:
            continue
        parent_codes.append(code)
        child = compose_factor("C703", ACTIONS[1 + index % 4], parent_codes[:-3:-1], str(index), schema)
        graph = compile_factor(child.code, schema)
        assert is_dimensionless(graph), (code, child.code)
    assert len(parent_codes) > 200


def test_dimensionless_graph_has_the_same_values_at_another_price_scale():
    rng, numpy_rng = random.Random(1), np.random.default_rng(1)
    frame = pd.DataFrame({name: numpy_rng.lognormal(3, 0.3, 60) for name in [*BASE_FIELDS, "turnover"]})
    frame["volume"] *= 1e12
    scaled = frame * pd.Series({"open": 8, "high": 8, "low": 8, "close": 8, "volume": 1 / 8, "turnover": 1})
    frame["sector"] = scaled["sector"] = numpy_rng.choice(["bank", "oil"], 60)
    graphs = [graph for graph in (generate_graph(rng, 2) for _ in range(500)) if not is_cross_sectional(graph)]
    dimensionless_graphs = [graph for graph in graphs if is_dimensionless(graph)]
    assert 100 < len(dimensionless_graphs) < len(graphs) - 100
    for graph in dimensionless_graphs:
        namespace = {}
        exec(to_pandas(graph, "f", standalone=True), namespace)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(
                namespace["f"](scaled), namespace["f"](frame), 1e-6, 1e-6, err_msg=to_pandas(graph, "f")
            )
