"""Max(x, 0) is ambiguous: an element-wise maximum, or Qlib's expanding window."""

import pytest
from support.pandas_reference import build_function_source, get_compile_error

import alphalode
from alphalode_factors.language import compile_factor, read_factors, to_qlib


@pytest.mark.parametrize(
    ("expression", "bound_spelling", "window_spelling"),
    [
        ("Max($ret_1, 0)", "Greater(x, 0)", "Max(x, N=0)"),
        ("Min($ret_1, 0)", "Less(x, 0)", "Min(x, N=0)"),
        ("Sum(Max($ret_1, y=1 - 1), 5)", "Greater(x, 0)", "Max(x, N=0)"),
        ("Max($ret_1, 0.0)", "Greater(x, 0.0)", "Max(x, N=0)"),
        ("Min($ret_1, 1)", "Less(x, 1)", "Min(x, N=n)"),
        ("Max($ret_1, -1)", "Greater(x, -1)", "Max(x, N=n)"),
        ("Max($ret_1, 1e-12)", "Greater(x, 1e-12)", "Max(x, N=n)"),
        ("MAX($ret_1, 0)", "Greater(x, 0)", "Max(x, N=0)"),
        ("min($ret_1, 0)", "Less(x, 0)", "Min(x, N=0)"),
        ("MAX($open, $close)", "Greater(x, y)", "Max(x, N=n)"),
    ],
)
def test_strict_mode_rejects_it_and_names_both_alternatives(expression, bound_spelling, window_spelling):
    error = get_compile_error(expression, strict=True)
    assert error.kind == "unsupported"
    assert bound_spelling in error.reason
    assert window_spelling in error.reason


@pytest.mark.parametrize(
    ("expression", "pandas_body"),
    [
        ("Greater($close, 0)", "np.maximum(c, 0)"),
        ("Max(0, $close)", "np.maximum(0, c)"),
        ("Max($close, N=0)", "c.expanding().max()"),
        ("Min($close, N=1)", "c.rolling(1).min()"),
        ("Max($close, 2)", "c.rolling(2, min_periods=1).max()"),
    ],
)
def test_unambiguous_forms_are_accepted(expression, pandas_body):
    assert compile_factor(expression, strict=True) is compile_factor(build_function_source(pandas_body))


def test_stored_factors_keep_their_meaning():
    assert compile_factor("Max($close, 0)") is compile_factor(build_function_source("c.expanding().max()"))
    assert compile_factor("Min($close, 1)") is compile_factor(build_function_source("c.rolling(1).min()"))


@pytest.mark.parametrize("expression", ["Max($close, 0)", "Min($close, 0)", "Max($close, 1)"])
def test_qlib_export_of_a_stored_factor_is_valid_new_input(expression):
    graph = compile_factor(expression)
    (source,) = read_factors(f"exported = {to_qlib(graph)}\n", ".txt")
    assert compile_factor(source.code, strict=True) is graph


def test_check_rejects_it_in_the_zoo():
    candidate = "candidate = Greater($close/$open-1, 0)"
    with pytest.raises(alphalode.BadInput, match=r"zoo factor known: .*Greater\(x, 0\).*Max\(x, N=0\)"):
        alphalode.check(candidate, zoo="known = Max($close/$open-1, 0)")
    zoo = "unknown_field = $turnover\nknown = Greater($close/$open-1, 0)"
    with pytest.raises(alphalode.BadInput, match=r"zoo factor unknown_field: .*turnover.*--field"):
        alphalode.check(candidate, zoo=zoo)
    assert alphalode.check(candidate, zoo=zoo, fields=["turnover"])["similar_to"].to_list() == ["known"]


def test_check_eval_and_campaign_references_reject_it(tmp_path, home):
    factor_file = tmp_path / "factors.txt"
    factor_file.write_text("ambiguous = Max($close/$open-1, 0)\nbounded = Greater($close/$open-1, 0)\n")
    alphalode.simulate("small", members=30, years=6)
    for table in (alphalode.check(factor_file), alphalode.evaluate(factor_file, "small")):
        assert table["ok"].to_list() == [False, True]
        assert "Greater(x, 0)" in table["reason"][0]
    campaign_file = tmp_path / "campaign.toml"
    campaign_file.write_text('name = "c"\ndata = "small"\nrounds = 1\nslots = 1\nreferences = ["factors.txt"]\n')
    with pytest.raises(alphalode.BadInput, match=r"ambiguous: .*Greater\(x, 0\)"):
        alphalode.run(campaign_file)
