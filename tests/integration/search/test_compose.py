import keyword
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd
import pytest

from alphalode_factors.analysis.scaling import is_dimensionless
from alphalode_factors.analysis.size import get_used_fields
from alphalode_factors.ir.graph import walk_graph
from alphalode_factors.language import FactorCompileError, FieldSchema, Zoo, compile_factor, to_pandas
from alphalode_proposer.search import ACTIONS, compose_factor, descriptions
from alphalode_proposer.search.patterns import get_window_length
from alphalode_proposer.search.sampler import is_cross_sectional
from alphalode_proposer.search.sketches import ARCHETYPE_PRIORS
from alphalode_proposer.search.term_parser import parse_graph
from alphalode_research.archetypes import ARCHETYPES

ARCHETYPE_IDS = list(ARCHETYPES)
PARENT_ACTIONS = [action for action in ACTIONS if action != "new"]


def build_factor_source(*lines):
    return "def parent(df):\n" + "".join(f"    {line}\n" for line in lines)


EXTERNAL_PARENTS = {
    "bare price": build_factor_source("return df['close']"),
    "bare volume": "$volume",
    "daily return": build_factor_source("return df['close'].pct_change()"),
    "flag": build_factor_source("return (df['close'] > df['open']).astype(float)"),
    "price level": build_factor_source("return df['close'].rolling(20).mean()"),
    "mixed units": build_factor_source("return df['close'].diff(5) + df['ret_1'].rolling(10).std()"),
    "guarded": build_factor_source("v = df['volume']", "return -v.rolling(20).std() / (v.rolling(20).mean() + 1e-9)"),
    "tangled": build_factor_source(
        "stress = np.tanh(df['ret_1'].rolling(20).std() * 50)",
        "gap = (df['close'] - df['close'].ewm(span=12).mean()) / df['true_range'].rolling(14).mean()",
        "return (stress * gap.clip(-3, 3)).ewm(alpha=0.03).mean()",
    ),
    "streak": build_factor_source(
        "up = (df['ret_1'] > 0).astype(int)", "return up.groupby((up == 0).cumsum()).cumsum()"
    ),
    "sparse": build_factor_source("return df['ret_1'].where(df['gap_1'] > 0.01).rolling(60, min_periods=2).mean()"),
    "expanding": build_factor_source("return df['close'] / df['close'].cummax()"),
    "very long": build_factor_source("return df['ret_1'].rolling(2500).mean()"),
    "deep": build_factor_source(
        "x = df['ret_1']", "for _ in range(150):", "    x = np.tanh(x.rolling(3).mean())", "return x"
    ),
    "qlib": "Corr($close, Log($volume + 1), 10) * Std($close, 5) / $close",
}


def compose_new_factors(count, **options):
    return [compose_factor(ARCHETYPE_IDS[index % 48], "new", [], f"draw {index}", **options) for index in range(count)]


def compose_children(action, parents, **options):
    return [
        compose_factor(
            ARCHETYPE_IDS[index % 48], action, [parent.code, parents[index - 1].code], f"child {index}", **options
        )
        for index, parent in enumerate(parents)
    ]


@pytest.fixture(scope="module")
def seed_factors():
    return compose_new_factors(192)


@pytest.fixture(scope="module")
def population(seed_factors):
    return seed_factors + [child for action in PARENT_ACTIONS for child in compose_children(action, seed_factors[:48])]


def create_bars(scale):
    rng = np.random.default_rng(7)
    close = 20 * np.exp(np.cumsum(rng.normal(0, 0.02, 900)))
    open_ = close * np.exp(rng.normal(0, 0.015, 900))
    high = np.maximum(open_, close) * np.exp(rng.exponential(0.006, 900))
    low = np.minimum(open_, close) / np.exp(rng.exponential(0.006, 900))
    prices = {"open": open_, "high": high, "low": low, "close": close}
    volume = rng.lognormal(15, 0.5, 900) / scale
    return pd.DataFrame({name: scale * values for name, values in prices.items()} | {"volume": volume})


def evaluate_in_pandas(candidate, frame):
    namespace = {}
    exec(to_pandas(compile_factor(candidate.code), candidate.name, standalone=True), namespace)
    return namespace[candidate.name](frame)


def test_every_archetype_has_templates():
    assert list(ARCHETYPE_PRIORS) == ARCHETYPE_IDS


def test_candidates_compile_and_do_not_depend_on_the_price_scale(population):
    for candidate in population:
        graph = compile_factor(candidate.code)
        assert is_dimensionless(graph), candidate.code
        assert candidate.name.isidentifier() and not keyword.iskeyword(candidate.name)
        assert f"def {candidate.name}(df)" in candidate.code


def test_pandas_gives_the_same_values_at_another_price_scale():
    new_factors = compose_new_factors(96, cross_sectional=False)
    candidates = new_factors + [
        candidate
        for action in PARENT_ACTIONS
        for candidate in compose_children(action, new_factors[:12], cross_sectional=False)
    ]
    unscaled, scaled = create_bars(1), create_bars(64)
    for candidate in candidates:
        values = evaluate_in_pandas(candidate, unscaled)
        np.testing.assert_allclose(
            evaluate_in_pandas(candidate, scaled),
            values,
            rtol=1e-6,
            atol=1e-9 * values.abs().median(),
            err_msg=candidate.code,
        )
        assert np.isfinite(values[400:]).mean() > 0.6 and values.nunique() > 2, candidate.code


def test_a_description_names_every_window_of_the_code(population):
    for candidate in population:
        windows = {
            window
            for step in walk_graph([compile_factor(candidate.code)])
            if (window := get_window_length(step)) and window > 1
        }
        assert windows == set(map(int, re.findall(r"\b\d+\b", candidate.description))), candidate


def test_search_parses_its_own_factors(seed_factors):
    for candidate in seed_factors:
        term = parse_graph(compile_factor(candidate.code))
        assert (descriptions.get_theme(term), term.graph) == (candidate.theme, compile_factor(candidate.code))


def test_new_factors_are_diverse_and_mostly_simple():
    candidates = compose_new_factors(1000)
    assert len({candidate.code for candidate in candidates}) > 0.95 * len(candidates)
    assert Counter(candidate.theme for candidate in candidates).most_common(1)[0][1] < 0.05 * len(candidates)
    assert sum(parse_graph(compile_factor(candidate.code)).size <= 3 for candidate in candidates[:200]) > 100


@pytest.mark.parametrize(("archetype", "word"), [("C501", "overnight"), ("C402", "shadow"), ("C1002", "volume")])
def test_archetype_determines_the_theme(archetype, word):
    for index in range(30):
        candidate = compose_factor(archetype, "new", [], str(index))
        assert word in candidate.theme
        assert candidate.hypothesis.startswith(ARCHETYPES[archetype].description)


def test_refinement_keeps_the_theme_and_mutation_changes_it(seed_factors):
    for action, keeps_theme in (("refinement", True), ("mutation", False)):
        has_same_theme = [
            child.theme == parent.theme
            for parent, child in zip(seed_factors, compose_children(action, seed_factors), strict=True)
        ]
        assert has_same_theme.count(keeps_theme) > 0.97 * len(seed_factors)


@pytest.mark.parametrize("action", ["refinement", "mutation", "crossover"])
def test_most_children_do_not_match_their_parent_in_the_zoo(seed_factors, action):
    pairs = zip(seed_factors, compose_children(action, seed_factors), strict=True)
    matches = [
        Zoo.from_graphs([(parent.name, compile_factor(parent.code))]).match(compile_factor(child.code))
        for parent, child in pairs
    ]
    assert matches.count(None) > 0.85 * len(matches)
    assert not any(match.kind == "rewrite" for match in matches if match)


def test_simplification_shrinks_a_compound_parent(seed_factors):
    terms = [parse_graph(compile_factor(candidate.code)) for candidate in seed_factors]
    is_compound = [any(part.group.topic == "{x}" for _, part in term.iter_subterms()) for term in terms]
    parents = list(compress(seed_factors, is_compound))
    assert len(parents) > 20
    smaller_count = 0
    for parent, child in zip(parents, compose_children("simplification", parents), strict=True):
        is_smaller = len(walk_graph([compile_factor(child.code)])) < len(walk_graph([compile_factor(parent.code)]))
        assert is_smaller or "less to overfit" not in child.hypothesis
        smaller_count += is_smaller
    assert smaller_count > 0.9 * len(parents)


def test_crossover_respects_the_parents_signs():
    parents = [
        build_factor_source("return df['gap_1'].rolling(20).mean()"),
        build_factor_source("return df['intra_1'].rolling(30).skew()"),
    ]
    for signs, expected, unexpected in (((-1, -1), "rank_sum", "rank_gap"), ((1, -1), "rank_gap", "rank_sum")):
        names = " ".join(
            compose_factor("C503", "crossover", parents, str(index), signs=signs).name for index in range(60)
        )
        assert expected in names and unexpected not in names


@pytest.mark.parametrize("parent", EXTERNAL_PARENTS.values(), ids=EXTERNAL_PARENTS)
def test_any_parent_gives_a_distinct_dimensionless_child(parent):
    for action in PARENT_ACTIONS:
        for index in range(2):
            child = compose_factor(ARCHETYPE_IDS[11 * index], action, [parent, EXTERNAL_PARENTS["tangled"]], str(index))
            graph = compile_factor(child.code)
            assert graph is not compile_factor(parent)
            assert is_dimensionless(graph), child.code


def test_parent_with_epsilon_guards_is_parsed():
    themes = {
        compose_factor("C903", "refinement", [EXTERNAL_PARENTS["guarded"]], str(index)).theme for index in range(20)
    }
    assert themes == {"variability of volume"}


def test_formula_outside_the_grammar_is_mutated_in_its_subexpressions():
    names = {compose_factor("C701", "mutation", [EXTERNAL_PARENTS["tangled"]], str(index)).name for index in range(30)}
    assert sum("formula" in name and "std_ret" not in name for name in names) > 10


def test_formula_without_recognized_parts_changes_its_estimator_and_field():
    parent = build_factor_source(
        "step = df['close'].diff()", "return step.clip(lower=0).rolling(14).sum() / step.abs().rolling(14).sum()"
    )
    refined, mutated = (
        [compose_factor("C102", action, [parent], str(index)) for index in range(20)] for action in PARENT_ACTIONS[:2]
    )
    assert any(
        candidate.code.count("ewm(span=14") >= 2 and "ewm(span=14" in candidate.description for candidate in refined
    )
    assert frozenset({"volume"}) in {get_used_fields(compile_factor(candidate.code)) for candidate in mutated}


def test_children_of_a_sparse_parent_keep_its_coverage():
    frame = create_bars(1)
    for index in range(15):
        child = compose_factor(
            "C501", PARENT_ACTIONS[index % 2], [EXTERNAL_PARENTS["sparse"]], str(index), cross_sectional=False
        )
        assert np.isfinite(evaluate_in_pandas(child, frame)[400:]).mean() > 0.8, child.code


def test_factors_stay_small_over_many_generations(seed_factors):
    generation_factors = seed_factors[:6]
    for generation in range(40):
        action = PARENT_ACTIONS[generation % 3]
        generation_factors = [
            compose_factor(
                "C201", action, [candidate.code, generation_factors[index - 1].code], f"{generation}/{index}"
            )
            for index, candidate in enumerate(generation_factors)
        ]
        assert max(len(walk_graph([compile_factor(candidate.code)])) for candidate in generation_factors) < 80


def test_cross_sectional_operators_can_be_disabled(seed_factors):
    cross_sectional_factors = [
        candidate for candidate in seed_factors if is_cross_sectional(compile_factor(candidate.code))
    ]
    assert len(cross_sectional_factors) > 20
    candidates = compose_new_factors(100, cross_sectional=False)
    candidates += [
        child
        for action in PARENT_ACTIONS
        for child in compose_children(action, cross_sectional_factors[:20], cross_sectional=False)
    ]
    assert not any(is_cross_sectional(compile_factor(candidate.code)) for candidate in candidates)


def test_extra_fields_are_used_where_their_unit_cancels():
    extra_fields = ["turnover", "换手 {rate}"]
    new_factors = compose_new_factors(100, schema=FieldSchema.from_names(extra_fields))
    candidates = new_factors + compose_children("mutation", new_factors, schema=FieldSchema.from_names(extra_fields))
    graphs = [compile_factor(candidate.code, FieldSchema.from_names(extra_fields)) for candidate in candidates]
    assert all(sum(name in get_used_fields(graph) for graph in graphs) > 10 for name in extra_fields)
    assert all(is_dimensionless(graph) for graph in graphs)


def test_an_action_without_parents_gives_a_new_factor():
    for action in PARENT_ACTIONS:
        assert compose_factor("C101", action, [], "0").hypothesis.startswith(ARCHETYPES["C101"].description)


def test_errors_name_invalid_arguments():
    with pytest.raises(ValueError, match="C999"):
        compose_factor("C999", "new", [], "0")
    with pytest.raises(ValueError, match="tweak"):
        compose_factor("C101", "tweak", [], "0")
    with pytest.raises(FactorCompileError, match="leak"):
        compose_factor("C101", "mutation", [build_factor_source("return df['close'].shift(-1)")], "0")


def test_composition_is_identical_in_another_process():
    script = (
        "import sys; from alphalode_proposer.search import ACTIONS, compose_factor\n"
        "from alphalode_factors.language import FieldSchema\n"
        "schema = FieldSchema.from_names(['b', 'a'])\n"
        "for k in range(100): print(compose_factor('C1002', ACTIONS[k % 5], sys.argv[1:], str(k), schema))"
    )
    parents = [EXTERNAL_PARENTS["tangled"], EXTERNAL_PARENTS["qlib"]]
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    result = subprocess.run(
        [sys.executable, "-c", script, *parents], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stdout.splitlines() == [
        str(compose_factor("C1002", ACTIONS[index % 5], parents, str(index), FieldSchema.from_names(["a", "b"])))
        for index in range(100)
    ]
