import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.engine_markets import CLOSE, VOLUME, build_rolling, create_panel, create_random_market, get_date
from support.operator_references import get_reference

from alphalode_factors.data.market import Market
from alphalode_factors.engine import Panel, evaluate_graphs
from alphalode_factors.ir.graph import create_constant, create_field, create_node
from alphalode_factors.ir.operators import OPERATORS, Axis

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X, Y, Z = INPUTS = tuple(map(create_field, "xyz"))
# test_cross_sectional.py has the references of `in_group` and of the cross-sectional operators with parameters.
NUMERIC_OPERATORS = {name: operator for name, operator in OPERATORS.items() if operator.arity and name != "in_group"}
PER_TICKER_OPERATORS = [name for name, operator in NUMERIC_OPERATORS.items() if operator.axis is not Axis.DAY]
CROSS_SECTIONAL_OPERATORS = [
    name for name, operator in OPERATORS.items() if operator.axis is Axis.DAY and not operator.params
]


def generate_edge_values(rng, length):
    """Return `length` values in runs of NaNs, infinities, ties, constants and ordinary numbers."""
    generators = [
        lambda size: rng.normal(0, 3, size),
        lambda size: rng.normal(50, 1, size),
        lambda size: rng.integers(-2, 3, size),
        lambda size: np.full(size, rng.choice([0.0, 0.0, 0.2, -7.3, 1000.0])),
        lambda size: rng.choice([np.nan, np.nan, np.inf, -np.inf, 1.0], size),
        lambda size: np.full(size, np.nan),
    ]
    runs = (generators[rng.integers(len(generators))](rng.integers(1, 8)) for _ in range(length))
    return np.concatenate(list(runs))[:length].astype(float)


def build_infinity_probes(graph):
    """Return `graph` and flags for where it is +inf and -inf, because evaluation turns infinite results into NaN."""
    return [
        graph,
        create_node("eq", graph, create_constant(np.inf)),
        create_node("eq", graph, create_constant(-np.inf)),
    ]


@pytest.mark.parametrize("name", PER_TICKER_OPERATORS)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(data=st.data(), lengths=st.lists(st.integers(1, 40), min_size=1, max_size=3), seed=st.integers(0, 2**32))
def test_operator_equals_its_reference_and_has_no_look_ahead(name, data, lengths, seed):
    rng, arity, (strategy, reference) = np.random.default_rng(seed), OPERATORS[name].arity, get_reference(name)
    histories = [{field_name: generate_edge_values(rng, length) for field_name in "xyz"} for length in lengths]
    params, panel = data.draw(strategy), create_panel(histories)
    graph = create_node(name, *INPUTS[:arity], params=params)

    result, is_positive_infinity, is_negative_infinity = evaluate_graphs(panel, build_infinity_probes(graph))
    expected = [reference(*map(pd.Series, list(history.values())[:arity]), *params) for history in histories]
    restored = np.select([is_positive_infinity == 1, is_negative_infinity == 1], [np.inf, -np.inf], result)
    np.testing.assert_allclose(restored, np.concatenate(expected).astype(float), rtol=1e-9, atol=1e-9)

    cutoff = data.draw(st.integers(0, max(lengths) - 1))
    np.testing.assert_array_equal(
        evaluate_graphs(panel.truncate_after(get_date(cutoff)), [graph])[0], result[panel.day <= cutoff]
    )


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "skew", "kurt", "cov", "corr"])
@pytest.mark.parametrize("window", [0, 7, 60])
def test_moments_equal_pandas_rolling(name, window):
    rng = np.random.default_rng(window)
    x, y = (pd.Series(np.where(rng.random(400) < 0.1, np.nan, rng.normal(10, 2, 400))) for _ in range(2))
    arity, ddof = OPERATORS[name].arity, (1,) * ("ddof" in OPERATORS[name].params)
    [result] = evaluate_graphs(
        create_panel([{"x": x, "y": y}]), [create_node(name, *INPUTS[:arity], params=(window, 5, *ddof))]
    )
    windows = x.rolling(window, min_periods=5) if window else x.expanding(5)
    np.testing.assert_allclose(result, getattr(windows, name)(*[y][: arity - 1]), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("window", [0, 320, 321, 700])
def test_long_order_statistics_equal_pandas_and_have_no_look_ahead(window):
    rng = np.random.default_rng(window)
    histories = [{"x": generate_edge_values(rng, length)} for length in (1024, 1023, 400, 1)]
    cases = [("quantile", (window, 3, q)) for q in (0.0, 0.3, 0.5, 1.0)]
    cases += [("rank", (window, 3, ties, 1)) for ties in ("average", "min", "max")]
    panel, graphs = create_panel(histories), [create_node(name, X, params=params) for name, params in cases]
    for (name, params), full_values, truncated_values in zip(
        cases, evaluate_graphs(panel, graphs), evaluate_graphs(panel.truncate_after(get_date(299)), graphs), strict=True
    ):
        expected = np.concatenate([get_reference(name)[1](pd.Series(history["x"]), *params) for history in histories])
        np.testing.assert_allclose(full_values, expected, rtol=1e-12, atol=1e-12)
        assert truncated_values.tobytes() == full_values[panel.day < 300].tobytes()


@pytest.mark.parametrize("name", NUMERIC_OPERATORS)
def test_constant_input_equals_a_constant_column(name):
    parameter_values = {"min_periods": 1, "method": "average", "ties": "oldest", "q": 0.5, "alpha": 0.5}
    parameter_values["weights"] = ((1.0,), (1.0, 2.0)) if name == "sorted_dot" else (1.0, 2.0)
    parameter_values["window"] = 20 if name == "cs_peer_mean" else 0
    operator, panel = OPERATORS[name], create_panel([{"x": np.full(400, 0.5)}] * 3)
    params = tuple(parameter_values.get(parameter, 1) for parameter in operator.params)
    graphs = [create_node(name, *[leaf] * operator.arity, params=params) for leaf in (create_constant(0.5), X)]
    np.testing.assert_array_equal(*evaluate_graphs(panel, graphs))


def test_ranks_are_correct_for_every_ticker_count():
    """One ticker is added every eight days, so the sorting network runs at every size up to 300."""
    day_index, ticker = np.nonzero(np.arange(300) <= np.arange(2400)[:, None] // 8)
    bars = pl.DataFrame({"date": np.datetime64("2000-01-01") + day_index, "ticker": ticker.astype("U")})
    x = np.random.default_rng(0).integers(0, 2000, len(bars)).astype(float)
    bars = bars.with_columns(x=x).sort("ticker", "date")
    [result] = evaluate_graphs(Panel.from_market(Market(bars)), [create_node("cs_rank", X)])
    np.testing.assert_allclose(result, bars.select((pl.col("x").rank() / pl.len()).over("date"))["x"])


@pytest.mark.parametrize("name", ["log", "log1p", "exp", "expm1", "tanh"])
def test_elementary_functions_are_within_three_ulps(name):
    rng = np.random.default_rng(0)
    magnitudes = np.concatenate(
        [10 ** rng.uniform(-323, 308, 9000), rng.uniform(0, 3, 9000), rng.uniform(0, 750, 9000)]
    )
    x = np.concatenate([magnitudes, -magnitudes, [0.0, 1.0, -1.0]])
    [result], expected = evaluate_graphs(create_panel([{"x": x}]), [create_node(name, X)]), getattr(np, name)(x)
    np.testing.assert_array_equal(np.isnan(result), ~np.isfinite(expected))
    np.testing.assert_array_max_ulp(result[~np.isnan(result)], expected[~np.isnan(result)], 3)


@pytest.mark.parametrize("exponent", [-1, 0.5, 2, 3, 4, 1.5])
def test_constant_powers_equal_numpy(exponent):
    x = generate_edge_values(np.random.default_rng(0), 300)
    [result], expected = (
        evaluate_graphs(create_panel([{"x": x}]), [create_node("pow", X, create_constant(exponent))]),
        x**exponent,
    )
    np.testing.assert_allclose(result, np.where(np.isfinite(expected), expected, np.nan), rtol=1e-15)


@pytest.mark.parametrize("level", [0.0, 0.2, 1e9 / 7])
@pytest.mark.parametrize("window", [3, 5, 7])
def test_constant_window_is_exact_regardless_of_earlier_values(level, window):
    panel = create_panel([{"x": [1e30, 1000.1, -3.3, 7.0] + [level] * 20, "y": np.arange(24.0) ** 2}])
    zeros = [build_rolling("std", X, window, 1), *(build_rolling(op, X, window) for op in ("mad", "slope", "residual"))]
    zeros += [
        create_node("cov", X, Y, params=(window, window, 1)),
        create_node("sub", build_rolling("mean", X, window), X),
    ]
    missing = [
        create_node("corr", X, Y, params=(window, window)),
        *(build_rolling(op, X, window) for op in ("rsquare", "skew")),
    ]
    assert (np.array(evaluate_graphs(panel, zeros))[:, 3 + window :] == 0).all()
    assert np.isnan(np.array(evaluate_graphs(panel, missing))[:, 3 + window :]).all()


def test_equal_windows_have_equal_sums():
    x = np.tile(np.random.default_rng(0).normal(size=7), 30)
    for result in evaluate_graphs(create_panel([{"x": x}]), [build_rolling("sum", X, 7), build_rolling("mean", X, 7)]):
        assert len(set(result[6:])) == 1


@pytest.mark.parametrize(("name", "params"), [("corr", (9, 3)), ("cov", (9, 3, 1)), ("ewm_cov", (0.1, 1, 0, 0, 0))])
def test_commutative_operators_are_bit_identical_with_swapped_inputs(name, params):
    rng = np.random.default_rng(0)
    panel = create_panel([{"x": generate_edge_values(rng, 500), "y": rng.normal(size=500)}])
    np.testing.assert_array_equal(
        *evaluate_graphs(panel, [create_node(name, X, Y, params=params), create_node(name, Y, X, params=params)])
    )


def compute_cross_sectional_reference(name, bars):
    x, y, members = bars.x.where(np.isfinite(bars.x)), bars.y.where(np.isfinite(bars.y)), bars.member
    member_values = x[members].dropna()
    if name == "cs_rank":  # A non-member is ranked between the adjacent members.
        non_member_ranks = x.dropna().map(
            lambda value: ((member_values < value).sum() + (member_values <= value).sum() + 1) / 2 / len(member_values)
        )
        return (
            member_values.rank(pct=True)
            .combine_first(non_member_ranks.replace(np.inf, np.nan).clip(upper=1))
            .reindex(x.index)
        )
    if name == "cs_group_rank":
        ranks = [
            compute_cross_sectional_reference("cs_rank", group)
            for _, group in bars.groupby(y)
            if np.isfinite(group.x[group.member]).any()
        ]
        return pd.concat([pd.Series(dtype=float), *ranks]).reindex(x.index)
    if name == "cs_group_mean":
        return y.map(x[members].groupby(y).mean())
    if name == "cs_group_std":
        return y.map(x[members].groupby(y).std())
    if name == "cs_residual":
        is_fitted = members & x.notna() & y.notna()
        slope = x[is_fitted].cov(y[is_fitted]) / y[is_fitted].var() if y[is_fitted].nunique() > 1 else 0.0
        return x - x[is_fitted].mean() - slope * (y - y[is_fitted].mean())
    return pd.Series(member_values.agg(name[3:]) if len(member_values) else np.nan, x.index)


@pytest.mark.parametrize("name", CROSS_SECTIONAL_OPERATORS)
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(tickers=st.integers(2, 45), seed=st.integers(0, 2**32))
def test_a_cross_sectional_operator_takes_its_statistics_from_the_members(name, tickers, seed):
    market, rng = create_random_market(tickers, 19, seed), np.random.default_rng(seed)
    columns = {field_name: generate_edge_values(rng, len(market.bars)) for field_name in "xy"}
    panel = Panel.from_market(Market(market.bars.with_columns(**columns), market.members))
    graph = create_node(name, *INPUTS[: OPERATORS[name].arity])

    [result] = evaluate_graphs(panel, [graph])
    days = pd.DataFrame({**columns, "member": panel.member}).groupby(panel.day)
    expected = pd.concat([compute_cross_sectional_reference(name, bars) for _, bars in days]).sort_index().astype(float)
    np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(
        evaluate_graphs(panel.truncate_after(get_date(10)), [graph])[0], result[panel.dates[panel.day] <= get_date(10)]
    )


def test_cross_sectional_and_rolling_operators_can_be_nested():
    market = create_random_market(ragged=False)
    inner = create_node("corr", create_node("cs_rank", CLOSE), create_node("cs_rank", VOLUME), params=(30, 2))
    graph = create_node(
        "sub",
        create_node("cs_rank", build_rolling("mean", create_node("cs_rank", VOLUME), 1)),
        create_node("cs_mean", create_node("isnan", inner)),
    )
    [result] = evaluate_graphs(Panel.from_market(market), [graph], threads=2)
    close, volume = (
        market.bars.to_pandas().pivot(index="date", columns="ticker", values=column) for column in ("close", "volume")
    )
    ranks = volume.rank(axis=1, pct=True)
    is_constant = [(frame.rolling(30, 1).max() == frame.rolling(30, 1).min()) for frame in (close.rank(axis=1), ranks)]
    np.testing.assert_allclose(
        result, ranks.sub((is_constant[0] | is_constant[1]).mean(axis=1), axis=0).T.to_numpy().ravel(), atol=1e-12
    )


def test_leaf_nodes_and_duplicate_graphs_can_be_outputs():
    x = np.array([1.0, np.inf, 3.0])
    graphs = [
        X,
        create_constant(2),
        X,
        create_node("add", X, create_constant(2)),
        build_rolling("sum", create_constant(2), 2),
        create_constant(np.inf),
    ]
    expected = [[1, np.nan, 3], [2, 2, 2], [1, np.nan, 3], [3, np.nan, 5], [np.nan, 4, 4], [np.nan] * 3]
    np.testing.assert_array_equal(evaluate_graphs(create_panel([{"x": x}]), graphs), expected)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("shift", (-1,)),
        ("mean", (-3, 1)),
        ("quantile", (5, 1, 1.5)),
        ("dot", (0, 0, ())),
        ("sorted_dot", (2, 1, ((1, 2),))),
    ],
)
def test_parameters_that_would_read_outside_the_window_are_rejected(name, params):
    with pytest.raises(ValueError, match=f"{name} cannot take"):
        evaluate_graphs(create_panel([{"x": [1.0]}]), [create_node(name, X, params=params)])


def test_error_names_an_unknown_field():
    with pytest.raises(ValueError, match="no field 'y'; it has x"):
        evaluate_graphs(create_panel([{"x": [1.0]}]), [Y])
