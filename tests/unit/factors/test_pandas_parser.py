import numpy as np
import pytest
from support.factor_snippets import REJECTED_BODIES_BY_KIND, SUPPORTED_BODIES
from support.pandas_reference import (
    SCHEMA,
    build_function_source,
    create_simulated_data,
    find_mismatches,
    get_compile_error,
)

from alphalode_factors.language import compile_factor


@pytest.mark.parametrize("body", SUPPORTED_BODIES)
def test_edge_cases_equal_pandas(body):
    data = create_simulated_data((90, 8))
    expected = data.evaluate_in_pandas(build_function_source(body))
    assert np.isfinite(expected).any()
    assert not find_mismatches(
        data.evaluate_in_engine(compile_factor(build_function_source(body), SCHEMA)), expected
    ).any()


@pytest.mark.parametrize(
    ("kind", "body"),
    [(kind, body) for kind, text in REJECTED_BODIES_BY_KIND.items() for body in text.strip().split("\n")],
)
def test_invalid_code_is_rejected_with_its_kind_line_and_a_fix(kind, body):
    error = get_compile_error(build_function_source(body), schema=SCHEMA)
    assert error.kind == kind
    assert error.line > 2
    assert "; " in error.reason


def test_length_guard_is_accepted_only_if_it_changes_no_value():
    guard_template = (
        "if len(df) < {} or df.empty:\n    return pd.Series(np.nan, index=df.index)\nc.diff(2).rolling(8).mean()"
    )
    data, code = create_simulated_data((12, 10, 9, 3)), build_function_source(guard_template.format(10))
    assert not find_mismatches(data.evaluate_in_engine(compile_factor(code)), data.evaluate_in_pandas(code)).any()
    assert get_compile_error(build_function_source(guard_template.format(11))).kind == "leak"


def test_try_is_accepted_only_if_no_data_can_raise():
    try_template = "try:\n    a = {}\nexcept Exception:\n    a = v\nelse:\n    a = a * 2\na"
    assert compile_factor(build_function_source(try_template.format("c.diff()"))) is compile_factor(
        build_function_source("c.diff() * 2")
    )
    for failing_expression in ("r.astype(int)", "r.apply(lambda a: 1 / a)"):
        assert (
            "depends on the data"
            in get_compile_error(build_function_source(try_template.format(failing_expression))).reason
        )


def test_warning_suppression_does_not_change_the_graph():
    suppressing_body = (
        "import warnings\nwith warnings.catch_warnings():\n    warnings.simplefilter('ignore')\n    a = c / v\na"
    )
    assert compile_factor(build_function_source(suppressing_body)) is compile_factor(build_function_source("c / v"))
    errstate_template = "with np.errstate(divide={!r}):\n    a = c / v\na"
    assert compile_factor(build_function_source(errstate_template.format("ignore"))) is compile_factor(
        build_function_source("c / v")
    )
    assert get_compile_error(build_function_source(errstate_template.format("raise"))).kind == "unsupported"


@pytest.mark.parametrize(
    "step",
    ["(a / a[i])[i - 1]", "(c > a[i]).cumsum().iloc[i]", "(alias * 2)[i - 1] + a[i]", "alias[0] + a[i]", "up + up"],
)
def test_loop_that_cannot_be_vectorized_is_rejected(step):
    start = "a = c.values\nalias = out = np.zeros(len(df))\nup = False\n"
    loop = start + "for i in range(1, len(df)):\n    out[i] = {}\n    up = a[i] > 20\nout"
    assert get_compile_error(build_function_source(loop.format("a[i - 1] / a[i] * up"))) is None
    assert get_compile_error(build_function_source(loop.format(step))).kind == "unsupported"


def test_error_inside_a_helper_or_method_chain_has_that_line_number():
    code = "def _next(s):\n    return (s\n        .abs()\n        .shift(-1))\n\ndef f(df):\n    return _next(df.close)"
    assert get_compile_error(code).line == 4


def test_cross_sectional_functions_are_one_graph_in_every_dialect():
    for pandas, expression in {
        "cs_rank(c)": "CSRank($close)",
        "cs_rank(v)": "Rank(volume)",
        "cs_zscore(c)": "CSZScore($close)",
        "cs_demean(c)": "CSDemean($close)",
        "cs_scale(c)": "Scale(close)",
        "cs_neutralize(c, df['sector'])": "CSNeutralize($close, $sector)",
        "cs_neutralize(c, np.log(v))": "CSNeutralize($close, Log($volume))",
    }.items():
        assert compile_factor(build_function_source(pandas), schema=SCHEMA) is compile_factor(expression, schema=SCHEMA)
    assert get_compile_error(build_function_source("c * df['sector']"), schema=SCHEMA).kind == "unsupported"


def test_neutralize_equals_group_demeaning_and_the_regression_residual():
    data = create_simulated_data((5,) * 24)
    by_group, by_field = (compile_factor(f"CSNeutralize($close, {by})", schema=SCHEMA) for by in ("$sector", "$volume"))
    table = data.table.assign(by_group=data.evaluate_in_engine(by_group), by_field=data.evaluate_in_engine(by_field))
    sector_means = table.groupby(["date", "sector"]).close.transform("mean")
    assert np.allclose(table.by_group, table.close - sector_means)
    last_day_rows = table.xs(table.index[-1][0])
    assert np.allclose(
        last_day_rows.by_field,
        last_day_rows.close
        - np.polyval(np.polyfit(last_day_rows.volume, last_day_rows.close, 1), last_day_rows.volume),
    )
