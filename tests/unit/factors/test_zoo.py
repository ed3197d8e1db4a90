import numpy as np
import pytest
from support.pandas_reference import build_function_source, create_simulated_data, get_compile_error, load_corpus

from alphalode_factors.language import Zoo, canonicalize, compile_factor, compute_subtree_distance

GROUPS = [f"g{number:02}" for number in range(1, 13)]


def compile_rewrite(name):
    return compile_factor(load_corpus("rewrites")[name])


@pytest.mark.parametrize("group", GROUPS)
def test_rewrites_and_parameter_variants_match_their_base(group):
    zoo = Zoo.from_graphs((f"{variant}_base", compile_rewrite(f"{variant}_base")) for variant in GROUPS)
    base, same, params, other = (
        compile_rewrite(f"{group}_{variant}") for variant in ("base", "same", "params", "other")
    )
    for graph, kind in ((same, "rewrite"), (params, "parameters")):
        match = zoo.match(graph)
        assert (match.kind, match.name) == (kind, f"{group}_base")
        assert match.name in match.reason
    assert getattr(zoo.match(other), "kind", "subtree") == "subtree"
    assert canonicalize(same) is canonicalize(base) is not canonicalize(params)
    assert (
        compute_subtree_distance(base, same)
        == 0
        < compute_subtree_distance(base, other)
        == compute_subtree_distance(other, base)
        <= 1
    )


def test_distinct_factors_do_not_match():
    zoo = Zoo.from_graphs([])
    for name, code in load_corpus("valid").items():
        if not get_compile_error(code):
            assert zoo.match(compile_factor(code)) is None
            extended_zoo = zoo.with_graphs([(name, compile_factor(code))])
            assert zoo.match(compile_factor(code)) is None
            assert extended_zoo.match(compile_factor(code)).name == name
            zoo = extended_zoo


def get_match_kind(reference, candidate):
    match = Zoo.from_graphs([("reference", compile_factor(build_function_source(reference)))]).match(
        compile_factor(build_function_source(candidate))
    )
    return match and match.kind


@pytest.mark.parametrize(
    ("reference", "candidate"),
    [
        ("c.pct_change(5)", "3 - 100 * (c - c.shift(2).shift(3)) / c.shift(5)"),
        ("c.pct_change(5)", "cs_zscore(cs_rank(c / c.shift(5)))"),
        ("c.pct_change(5)", "np.log(c / c.shift(5))"),
        ("c.pct_change(5)", "-np.tanh(-10 * c.pct_change(5))"),
        ("r.rolling(9).std()", "np.sqrt((2 * np.log(c).diff() + 1).rolling(9).var() * 252)"),
        ("r.rolling(9).std()", "r.rolling(9).var()"),
        ("c.pct_change(5)", "c.diff(5) / c"),
        ("c.pct_change(5)", "c.pct_change(5) ** 3"),
        ("c.pct_change(5)", "c.pct_change(5).where(np.isfinite(c.pct_change(5)))"),
        ("c.pct_change(5)", "c / c.shift(5).where(c.shift(5) > 0)"),
        ("c.pct_change(5)", "c / c.shift(5).clip(lower=1e-12)"),
        ("c / c.rolling(9).mean()", "np.sqrt(c.rolling(9).mean() / c)"),
        ("c.pct_change().rolling(9).std().shift(1)", "c.pct_change().shift(1).rolling(9).std()"),
        ("(r.clip(lower=0) ** 2).rolling(9).mean()", "(r ** 2).where(r > 0, 0).rolling(9).mean()"),
        ("(c.diff() > 0).rolling(9).mean()", "(c > c.shift()).rolling(9).mean()"),
        ("(10 - r.rolling(9).rank()) * v", "(-r).rolling(9).rank() * v"),
        ("r.rolling(9).max()", "(-r).rolling(9).min()"),
        ("r.rolling(9).corr(v)", "(v / 1e6).rolling(9).corr(-r)"),
        ("r.where(r > 0, 0) / (v + 1e-9)", "(0 < r) * r / v.replace(0, np.nan)"),
    ],
)
def test_equivalent_expressions_match_as_rewrites(reference, candidate):
    assert get_match_kind(reference, candidate) == "rewrite"


@pytest.mark.parametrize(
    ("reference", "candidate"),
    [
        ("r.rolling(9).max()", "r.rolling(9).min()"),
        ("r.rolling(9).mean()", "r.abs().rolling(9).mean()"),
        ("r.rolling(9).mean()", "r.rolling(9).mean() ** 2"),
        ("r", "np.sqrt(r ** 2)"),
        ("r", "np.log(r ** 2)"),
        ("r", "1 / r"),
        ("r / v", "v / r"),
        ("(r ** 2).rolling(9).mean()", "(r ** 3).rolling(9).mean()"),
        ("r.rolling(9).quantile(0.05)", "r.rolling(9).quantile(0.95)"),
        ("r.rolling(9).apply(lambda x: x.nlargest(2).sum())", "r.rolling(9).apply(lambda x: x.nsmallest(2).sum())"),
        ("r.rolling(9).rank(method='min')", "(-r).rolling(9).rank(method='min')"),
        ("np.sign(r.abs() / v)", "np.sign(r.abs() / v - 1e-8)"),
        ("(r > 0.01).rolling(9).mean()", "(r < -0.01).rolling(9).mean()"),
        ("r.clip(lower=0).rolling(9, 1).mean()", "r.clip(lower=0).replace(0, np.nan).rolling(9, 1).mean()"),
        ("r * v", "np.sqrt(r ** 2) * v"),
        ("c.diff(5)", "c + c.shift(5)"),
        ("c.pct_change(5)", "v.pct_change(5)"),
        ("r.rolling(9).mean()", "cs_rank(r).rolling(9).mean()"),
    ],
)
def test_similar_but_inequivalent_expressions_do_not_match(reference, candidate):
    assert get_match_kind(reference, candidate) is None


def test_subtree_match_names_the_shared_subexpression():
    shared_code = "((c - c.rolling(20).mean()) / c.rolling(20).std() * v.rolling(5).rank())"
    match = Zoo.from_graphs([("reference", compile_factor(build_function_source(shared_code)))]).match(
        compile_factor(build_function_source(f"{shared_code}.ewm(span=3).mean()"))
    )
    assert (match.kind, match.name) == ("subtree", "reference")
    assert "rolling(5).rank()" in match.reason


def test_the_canonical_form_keeps_the_values_up_to_sign_scale_and_offset():
    data = create_simulated_data((260,))
    for name, code in load_corpus("rewrites").items():
        original_values, canonical_values = (
            data.evaluate_in_engine(compile_factor(code)),
            data.evaluate_in_engine(canonicalize(compile_factor(code))),
        )
        is_finite = np.isfinite(original_values + canonical_values)
        assert abs(np.corrcoef(original_values[is_finite], canonical_values[is_finite])[0, 1]) > 0.9999, name
