"""Group, quantile, regression, benchmark and peer operators, against references written in pandas."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.engine_markets import create_full_sample, create_random_market, get_date
from support.pandas_reference import build_function_source, get_compile_error

from alphalode_factors.data.market import Market
from alphalode_factors.engine import (
    Panel,
    compute_values,
    evaluate_graphs,
    passes_future_noise_test,
    passes_truncation_test,
)
from alphalode_factors.language import (
    FieldSchema,
    UnsupportedExportError,
    compile_factor,
    compute_complexity,
    to_kunquant,
    to_pandas,
    to_qlib,
)

SCHEMA = FieldSchema.from_names(["x"], ["sector", "board"])
FORMULAS_BY_BODY = {
    "cs_group_zscore(df.x, df.sector)": "CSGroupZScore($x, $sector)",
    "cs_quantile(df.x, 0.3)": "CSQuantile($x, 0.3)",
    "cs_winsorize(df.x, 0.1)": "CSWinsorize($x, 0.1, 0.9)",
    "cs_neutralize(r, [df.sector, df.x, df.board, v])": "CSNeutralize($ret_1, $x, $volume, $sector, $board)",
    "cs_peer_mean(df.x, 4, 20)": "CSPeerMean($x, 4, 20)",
    "df['sector'] == 'car'": '$sector == "car"',
    "'car' != df['sector']": '$sector != "car"',
    "df['sector'].isin({'oil', 'car'})": 'IsIn($sector, "car", "oil")',
    "r - df['benchmark_ret_1']": "$ret_1 - $benchmark_ret_1",
}


def create_market():
    """Return a ragged market with missing values, missing groups, and a sector that appears late and sorts first."""
    market, rng = create_random_market(36, 100), np.random.default_rng(0)
    row_count = len(market.bars)
    is_late = (pl.col("date") > get_date(70)) & (pl.col("ticker") < "T0005")
    bars = market.bars.with_columns(
        x=np.where(rng.random(row_count) < 0.1, np.nan, rng.normal(size=row_count).round(1)),
        sector=pl.when(is_late).then(pl.lit("air")).when(pl.Series(rng.random(row_count) > 0.05)).then("sector"),
        board=pl.Series(rng.choice(["main", "growth", "rare"], row_count, p=[0.6, 0.37, 0.03])),
    )
    closes = 1000 * np.exp(rng.normal(0, 0.01, 120).cumsum())
    benchmark = pl.DataFrame({"date": [get_date(day - 10) for day in range(120)], "open": closes, "close": closes})
    return Market(bars, market.members, benchmark.filter(pl.col("date") != get_date(40)))


MARKET = create_market()
PANEL = Panel.from_market(MARKET)
TABLE = MARKET.bars.to_pandas().assign(
    member=PANEL.member,
    r=lambda table: np.log(table.close / table.groupby("ticker").close.shift()),
    benchmark_close=lambda table: table.date.map(MARKET.benchmark.to_pandas().set_index("date").close),
)


def compile_body(body):
    return compile_factor(build_function_source(body), SCHEMA)


def assert_values(body, expected, panel=PANEL):
    assert np.isfinite(np.asarray(expected, float)).mean() > 0.5
    np.testing.assert_allclose(evaluate_graphs(panel, [compile_body(body)])[0], expected, rtol=1e-9, atol=1e-11)


def test_group_zscore_equals_pandas():
    groups = TABLE.x.where(TABLE.member).groupby([TABLE.date, TABLE.sector])
    expected = (TABLE.x - groups.transform("mean")) / groups.transform("std")
    assert_values("cs_group_zscore(df.x, df.sector)", expected.where(np.isfinite(expected)))


@pytest.mark.parametrize("q", [0, 0.01, 0.3, 0.5, 1])
def test_quantile_equals_pandas(q):
    assert_values(f"cs_quantile(df.x, {q})", TABLE.date.map(TABLE[TABLE.member].groupby("date").x.quantile(q)))


def test_winsorizing_equals_pandas():
    lower, upper = (TABLE.date.map(TABLE[TABLE.member].groupby("date").x.quantile(q)) for q in (0.1, 0.8))
    assert_values("cs_winsorize(df.x, 0.1, 0.8)", TABLE.x.clip(lower, upper))


def compute_regression_reference(day, columns):
    day = day.dropna(subset=["r", *columns])
    design = pd.get_dummies(day[columns]).assign(intercept=1).to_numpy(float)
    fitted = design[day.member]
    residuals = day.r - design @ np.linalg.lstsq(fitted, day.r[day.member])[0]
    rank = np.linalg.matrix_rank(fitted)
    return residuals[[np.linalg.matrix_rank(np.vstack([fitted, row])) == rank for row in design]]


@pytest.mark.parametrize(
    "columns", [["x", "close"], ["x", "sector"], ["sector", "board"], ["board", "x", "sector", "high", "low"]], ids=str
)
def test_neutralizing_equals_one_least_squares_regression(columns):
    """`high` and `low` are collinear. A non-member in a group without members has no determined residual."""
    days = [day for _, day in TABLE.groupby("date")][1:]
    expected = pd.concat([compute_regression_reference(day, columns) for day in days]).reindex(TABLE.index)
    assert_values(f"cs_neutralize(r, {', '.join(f'df.{name}' for name in columns)})", expected)


def test_neutralizing_is_exactly_zero_for_a_perfect_fit_and_ignores_scale():
    bodies = ["cs_neutralize(3 * c - df.x, c, df.x, df.sector)", "cs_neutralize(r, v * 1e12, df.x * 1e-12)"]
    perfect, scaled, plain = evaluate_graphs(PANEL, [*map(compile_body, [*bodies, "cs_neutralize(r, v, df.x)"])])
    assert set(perfect[np.isfinite(perfect)]) == {0}
    np.testing.assert_allclose(scaled, plain, atol=1e-12)


@pytest.mark.parametrize(("peer_count", "window"), [(4, 20), (100, 45)])
def test_peer_mean_equals_pandas(peer_count, window):
    returns, member, x = (TABLE.pivot(index="date", columns="ticker", values=name) for name in ("r", "member", "x"))
    member_values, expected = x.where(member.eq(True)), x * np.nan
    for month_start in pd.date_range("2015-02-01", "2015-04-01", freq="MS"):
        history = returns[returns.index < month_start].tail(window).dropna(axis=1, thresh=(window + 1) // 2)
        correlations = history.fillna(history.mean()).corr()
        is_in_month = x.index.month == month_start.month
        for ticker in history:
            candidates = [name for name in history if name != ticker and member.loc[history.index[-1], name] is True]
            peers = correlations.loc[candidates, ticker].sort_values().index[-peer_count:]
            expected.loc[is_in_month, ticker] = member_values.loc[is_in_month, peers].mean(axis=1)
    assert_values(
        f"cs_peer_mean(df.x, {peer_count}, {window})",
        expected.stack()[list(zip(TABLE.date, TABLE.ticker, strict=True))],
    )


def test_tied_peers_are_selected_in_ticker_order():
    bars = create_random_market(5, 40, ragged=False).bars.with_columns(
        close=pl.col("close").first().over("date"), x=pl.col("ticker").rank("dense").cast(float)
    )
    [values] = evaluate_graphs(Panel.from_market(Market(bars)), [compile_body("cs_peer_mean(df.x, 2, 20)")])
    assert values.reshape(5, 40)[:, -1].tolist() == [2.5, 2, 1.5, 1.5, 1.5]


@pytest.mark.parametrize(
    "body",
    [
        "df.sector == 'car'",
        "df.sector.ne('car')",
        "df.sector == 'absent'",
        "~df.sector.isin(['air', 'oil'])",
        "df.sector.isna()",
        "df.x.where((df.board != 'main') | (df.sector == 'air'), 7)",
    ],
)
def test_comparing_a_group_with_a_name_equals_pandas(body):
    assert_values(body, eval(body, {"df": TABLE}))


def test_a_name_keeps_its_meaning_when_an_append_adds_a_group(tmp_path):
    graph, is_early = compile_body("df.sector == 'car'"), pl.col("date") <= get_date(70)
    Panel.from_market(replace(MARKET, bars=MARKET.bars.filter(is_early))).save_to(tmp_path)
    early_panel = Panel.from_directory(tmp_path)
    assert early_panel.get_group_number("sector", "car") != PANEL.get_group_number("sector", "car")
    np.testing.assert_array_equal(
        evaluate_graphs(early_panel, [graph])[0], evaluate_graphs(PANEL, [graph])[0][PANEL.day <= 70]
    )


def test_benchmark_return_covers_the_same_days_as_the_stock_return(tmp_path):
    PANEL.save_to(tmp_path)
    expected = np.log(TABLE.benchmark_close / TABLE.groupby("ticker").benchmark_close.shift())
    assert_values("df['benchmark_ret_1']", expected, Panel.from_directory(tmp_path))


def test_benchmark_return_is_refused_without_a_benchmark():
    error = get_compile_error("$benchmark_ret_1", schema=FieldSchema(has_benchmark=False))
    assert (error.kind, "has no benchmark" in error.reason) == ("field", True)


@pytest.mark.parametrize("body", FORMULAS_BY_BODY)
def test_operator_has_no_look_ahead(body):
    graph, sample = compile_body(body), create_full_sample(PANEL)
    [values] = evaluate_graphs(PANEL, [graph])
    for last in (date(2015, 1, 31), date(2015, 2, 1), date(2015, 3, 5)):
        truncated = Panel.from_market(replace(MARKET, bars=MARKET.bars.filter(pl.col("date") <= last)))
        np.testing.assert_array_equal(evaluate_graphs(truncated, [graph])[0], values[PANEL.dates[PANEL.day] <= last])
    assert passes_truncation_test(sample, graph)
    assert passes_future_noise_test(sample, graph)
    np.testing.assert_array_equal(compute_values(sample, [graph], threads=2)[0], values[sample.bar])


@pytest.mark.parametrize(("body", "formula"), FORMULAS_BY_BODY.items())
def test_pandas_formula_and_printed_code_give_one_graph(body, formula):
    graph = compile_body(body)
    assert compile_factor(formula, SCHEMA) is graph
    assert compile_factor(to_pandas(graph, "factor"), SCHEMA) is graph
    assert compute_complexity(formula) == compute_complexity(to_pandas(graph, "factor"))


@pytest.mark.parametrize("body", FORMULAS_BY_BODY)
def test_pandas_export_gives_the_engine_values(body):
    graph, scope = compile_body(body), {}
    exec(to_pandas(graph, "factor", standalone=True), scope)
    table = TABLE.set_index(["date", "ticker"])
    if body.startswith("cs_"):
        exported = scope["factor"](table.sort_index()).reindex(table.index)
    else:
        exported = pd.concat([scope["factor"](bars) for _, bars in table.groupby(level="ticker")])
    np.testing.assert_allclose(exported, evaluate_graphs(PANEL, [graph])[0], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("body", [body for body in FORMULAS_BY_BODY if "benchmark" not in body])
def test_qlib_and_kunquant_exports_name_the_missing_operator(body):
    for export in (to_qlib, lambda graph: to_kunquant(graph, "factor")):
        with pytest.raises(UnsupportedExportError, match=r"has no operator that gives the values of (cs_|sector ==)"):
            export(compile_body(body))


@pytest.mark.parametrize(
    "body",
    [
        "df.x.groupby(level='date').rank(pct=True)",
        "df.groupby('date')['x'].transform('median')",
        "df.groupby('date').x.transform('quantile', 0.2)",
        "df.groupby(['date', 'sector'])['x'].transform('std')",
        "df.x.groupby(['date', df['sector']]).rank(pct=True)",
        "df.groupby(['sector', 'date'])['close'].transform(lambda s: (s - s.mean()) / s.std())",
        "df.groupby(['date', 'sector'])['x'].transform(lambda s: s.abs() - s.abs().mean())",
        "df.x.groupby(level='date').transform(lambda s: s.clip(s.quantile(0.1), s.quantile(0.9)))",
    ],
)
def test_groupby_date_equals_the_same_code_in_pandas(body):
    expected = eval(body, {"df": TABLE.set_index(["date", "ticker"])})
    assert_values(body, expected, Panel.from_market(replace(MARKET, members=None)))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("df.sector == 48", "name in quotes"),
        ("df.sector < 'car'", "by == or !="),
        ("df.sector == df.board", "name in quotes"),
        ("df.sector.isin('car')", "list of group names"),
        ("df.sector.isin([])", "is empty"),
        ("df.shift()['sector'] == 'car'", "take it from df itself"),
        ("df.shift().assign(y=r).groupby(['date', 'sector']).y.rank(pct=True)", "take it from df itself"),
        ("cs_quantile(r, 5)", "between 0 and 1"),
        ("cs_winsorize(r, 0.01, 0.02)", "either side of 0.5"),
        ("cs_neutralize(r, [])", "needs a regressor"),
        ("cs_peer_mean(r, 101)", "limit is 100"),
        ("cs_peer_mean(r, 5, 3)", "at least 10"),
        ("r.groupby(df.sector).transform('mean')", "later bars"),
        ("r.groupby('date').transform(lambda s: s - c.mean())", "later bars"),
        ("r.groupby('date').transform(lambda s: s.shift())", "only its argument"),
        ("r.groupby('date').transform(lambda s: s.cumsum().mean())", "later bars"),
        ("r.groupby('date').rank()", "pct=True"),
        ("r.groupby(['date', df.sector]).transform('median')", "within a group"),
    ],
)
def test_invalid_use_is_refused_with_its_reason(body, reason):
    assert reason in get_compile_error(build_function_source(body), schema=SCHEMA).reason


def test_a_formula_does_not_read_a_second_group_as_a_name():
    assert "name in quotes" in get_compile_error("$sector == $board", schema=SCHEMA).reason
