import numpy as np
import polars as pl
import pytest
from support.export_fixtures import evaluate_in_qlib, write_qlib
from support.pandas_reference import (
    SCHEMA,
    ReferenceData,
    build_function_source,
    create_simulated_data,
    find_mismatches,
    get_compile_error,
    load_real_data,
)
from support.qlib_process import call_in_qlib, skip_without_qlib
from support.shared_data import needs_shared

from alphalode_factors.language import (
    FieldSchema,
    compile_factor,
    compute_lookback,
    get_builtin_factors,
    get_used_fields,
)


def load_qlib_feature_config(loader_name):
    from qlib.contrib.data import loader

    return getattr(loader, loader_name).get_feature_config()


@pytest.mark.parametrize(("name", "loader"), [("alpha158", "Alpha158DL"), ("alpha360", "Alpha360DL")])
def test_built_in_sets_equal_qlib_feature_configs(name, loader):
    skip_without_qlib()
    expressions, names = call_in_qlib(load_qlib_feature_config, loader)
    actual = {factor.name: compile_factor(factor.code) for factor in get_builtin_factors(name)}
    assert actual == dict(zip(names, map(compile_factor, expressions), strict=True))
    assert len(actual) == int(name[-3:])


def find_qlib_mismatches(directory, bars, expressions):
    """Qlib stores and computes in float32, so both sides start from float32 and agree to about three digits."""
    bars = bars.with_columns(vwap=(pl.col("high") + pl.col("low") + pl.col("close")) / 3)
    data = ReferenceData(bars.with_columns(pl.col(pl.Float64).cast(pl.Float32).cast(pl.Float64)))
    values, mismatches = evaluate_in_qlib(write_qlib(directory, data.table), expressions), {}
    for text, expected in zip(expressions, values, strict=True):
        actual = data.evaluate_in_engine(compile_factor(text, FieldSchema.from_names(["vwap", "x"])))
        if (bars := find_mismatches(actual, np.where(np.isinf(expected), np.nan, expected), 1e-3)).any():
            mismatches[text] = bars.sum()
    return mismatches


@needs_shared
def test_alpha158_equals_qlib_on_real_bars(tmp_path):
    expressions = [factor.code for factor in get_builtin_factors("alpha158")]
    assert find_qlib_mismatches(tmp_path, load_real_data("csi300", slice(3, 4)).bars.head(400), expressions) == {}


def test_operators_outside_alpha158_equal_qlib(tmp_path):
    windows = ("Sum", "Mean", "Var", "Med", "Mad", "Count", "Max", "Rank", "Slope", "Resi", "EMA", "Delta")
    expressions = [
        *(f"{name}($x, 7)" for name in windows),
        *(f"{name}($close, 0)" for name in ("Mean", "Std", "Min", "IdxMax", "Slope", "Rsquare")),
        *("Skew($close, 9)", "Kurt($close, 9)", "Cov($close, $x, 9)", "Mean($x, 0.3)", "Sign($x)*Power($close, 2)"),
        *("If($x, 1, 2)", "If(Not(Ge($x, 1)) & ($x!=-2) | Eq($x, 3), $close, 0)", "($x>0)+($close>20)"),
    ]
    assert find_qlib_mismatches(tmp_path, create_simulated_data((80,)).bars, expressions) == {}


def test_wma_and_idxmax_follow_their_definitions_where_qlib_does_not():
    data = ReferenceData(
        create_simulated_data((3,)).bars.with_columns(close=pl.Series([1.0, 2, 3]), x=pl.Series([1.0, np.nan, 3]))
    )
    assert data.evaluate_in_engine(compile_factor("WMA($close, 3)"))[-1] == pytest.approx(14 / 6)
    assert data.evaluate_in_engine(compile_factor("IdxMax($x, 3)", SCHEMA))[-1] == 3


@pytest.mark.parametrize(
    ("expression", "pandas"),
    [
        ("Div(WindowedAvg(close, 5), WindowedStddev(Input('volume'), 9))", "c.rolling(5).mean() / v.rolling(9).std()"),
        ("WindowedCorrelation(close, 6, volume)", "c.rolling(6).corr(v)"),
        ("SubConst(BackRef(close, 2), 1, True)", "1 - c.shift(2)"),
        ("Select(GreaterThan(close, open), Max(close, ConstantOp(20)), 0)", "c.clip(lower=20).where(c > df.open, 0)"),
        ("TsArgMax(close, 5) + TsRank(close, 4)", "c.rolling(5).apply(np.argmax) + 1 + c.rolling(4).rank()"),
        ("ExpMovingAvg(ret_1, 5)", "r.ewm(span=5, adjust=False, ignore_na=True).mean()"),
        ("DecayLinear(close, 3)", "(3 * c + 2 * c.shift(1) + c.shift(2)) / 6"),
        ("SetInfOrNanToValue(Clip(ret_1, 0.01), 5)", "r.clip(-0.01, 0.01).fillna(5)"),
        ("WindowedQuantile(close, 5, 0.2)", "c.rolling(5).quantile(0.2)"),
        ("WindowedMaxDrawdown(close, 6)", "c.rolling(6).apply(lambda x: 1 - x[x.argmax():].min() / x.max(), raw=True)"),
    ],
)
def test_kunquant_operators_equal_their_documented_definitions(expression, pandas):
    data = create_simulated_data((60,))
    assert not find_mismatches(
        data.evaluate_in_engine(compile_factor(expression)), data.evaluate_in_pandas(build_function_source(pandas))
    ).any()


@pytest.mark.parametrize(
    ("text", "kind", "expected_text"),
    [
        ("Ref($close, -2)/$close", "leak", "positive"),
        ("Delta($close, -1)", "leak", "positive"),
        ("BackRef(close, -1)", "leak", "positive"),
        ("Ref($close, 0)", "unsupported", "first value"),
        ("Mean($close, -5)", "unsupported", "at least"),
        ("Mean($close)", "unsupported", "arguments"),
        ("Corr($close, 5)", "unsupported", "arguments"),
        ("mean($close, 5)", "unsupported", "use Mean"),
        ("$closed", "field", "close"),
        ("Mean($close, 5", "syntax", "line 1"),
        ("$close) + ($open", "syntax", "line 1"),
        ("1 + 2", "unsupported", "no field"),
        ("", "syntax", "empty"),
    ],
)
def test_invalid_formula_is_rejected_with_its_kind_and_cause(text, kind, expected_text):
    assert get_compile_error(text).kind == kind
    assert expected_text in str(get_compile_error(text))


def test_vwap_is_the_field_if_there_is_one_and_else_the_typical_price():
    assert get_used_fields(compile_factor("$vwap", FieldSchema.from_names(["vwap"]))) == {"vwap"}
    assert compile_factor("$vwap") is compile_factor("($high + $low + $close) / 3")


def test_lookback_equals_the_count_of_later_bars_that_a_change_affects():
    graph = compile_factor("Mean(Ref($ret_1, 3), 5) + Max($close, 4)")
    bars = create_simulated_data((40,)).bars
    changed = bars.with_columns(pl.col("close").shift(0) * (1 + (pl.int_range(40) == 10)))
    affected_bar_count = (
        np.flatnonzero(
            find_mismatches(
                ReferenceData(bars).evaluate_in_engine(graph), ReferenceData(changed).evaluate_in_engine(graph)
            )
        )[-1]
        - 10
    )
    assert compute_lookback(graph) == affected_bar_count == 8
    assert (
        compute_lookback(compile_factor("EMA($close, 5)"))
        is compute_lookback(compile_factor("Mean($close, 0)"))
        is None
    )
