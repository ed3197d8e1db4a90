import contextlib
import random
import re

import pytest
from support.factor_snippets import SUPPORTED_BODIES
from support.pandas_reference import SCHEMA, build_function_source, get_compile_error, load_corpus

from alphalode_factors.language import (
    Limits,
    UnsupportedExportError,
    Zoo,
    anonymize_source,
    compile_factor,
    compute_complexity,
    get_builtin_factors,
    read_factors,
    to_kunquant,
    to_pandas,
    to_qlib,
)

OVER_LIMIT_CASES = [
    "$close" + " " * 20_000,
    "(" * 500 + "$close" + ")" * 500,
    "-" * 9_000 + "$close",
    "$close" + "+1" * 9_000,
    "Mean($close, 2521)",
    build_function_source("c" + ".abs()" * 3_000),
    build_function_source("c.shift(10**9)"),
    build_function_source("c * 9 ** 9 ** 9"),
    build_function_source("c * len([0] * 10**12)"),
    build_function_source("c * len('a' * 10**12)"),
    build_function_source("c * np.ones(10**12).sum()"),
    build_function_source("c * np.arange(0, 1, 1e-15).sum()"),
    build_function_source("factor(df)"),
    build_function_source("while True:\n    pass\nc"),
    build_function_source("n = 3\nwhile True:\n    n = n * n\nc"),
    build_function_source("s = 'a'\nwhile True:\n    s = f'{s}{s}'\nc"),
    build_function_source("a = [1]\nfor _ in range(99):\n    a = [a, a]\ndf[a]"),
    build_function_source("a = []; a.append(a); c"),
    build_function_source("a = [1]\nfor k in a:\n    a.append(k)\nc"),
    build_function_source("z = [1]\nfor _ in range(4000):\n    z = map(abs, z)\nc * sum(z)"),
    build_function_source("[0 for a in range(999) for b in range(999) for d in range(999)]"),
    build_function_source("for _ in range(700):\n    c = c.abs()\nc"),
    build_function_source(
        "for k in range(1500):\n    df[k] = c\nfor k in range(1000):\n    pd.concat([df], axis=1)\nc"
    ),
    build_function_source("sum(c * (k + 0.5) for k in range(120))"),
    build_function_source("c.rolling(2000).apply(lambda x: np.median(x * x[0]), raw=True)"),
    build_function_source("c.rolling(2000, min_periods=1).apply(lambda x: np.sort(x)[0], raw=True)"),
]


@pytest.mark.parametrize("code", OVER_LIMIT_CASES, ids=range(len(OVER_LIMIT_CASES)))
def test_source_over_a_limit_is_rejected(code):
    assert get_compile_error(code).kind == "limit"


def test_each_limit_is_configurable_and_inclusive():
    code = "Mean($close, 20) * 2 + $open * 3"
    for name, exact_limit in {"window": 20, "nodes": 8, "constants": 2, "fields": 2, "source_size": len(code)}.items():
        assert get_compile_error(code, limits=Limits(**{name: exact_limit})) is None
        assert get_compile_error(code, limits=Limits(**{name: exact_limit - 1})).kind == "limit"


def test_source_is_never_executed(tmp_path):
    marker_path = tmp_path / "mark"
    for body in (
        f"open({str(marker_path)!r}, 'w')",
        f"np.savetxt({str(marker_path)!r}, [1])",
        f"np.ones(1).tofile({str(marker_path)!r})",
    ):
        assert get_compile_error(build_function_source(f"{body}\nc")).kind == "unsupported"
        assert get_compile_error(f"{body}\n{build_function_source('c')}").kind == "unsupported"
    assert not marker_path.exists()


def generate_mutants(count, seed):
    rng = random.Random(seed)
    codes = [
        *load_corpus("styles").values(),
        *map(build_function_source, SUPPORTED_BODIES),
        *(item.code for item in get_builtin_factors("alpha158")[::4]),
    ]
    token_lists = [re.findall(r"\w+(?:\.\d+)?|\s+|.", code) for code in codes]
    replacement_tokens = [token for tokens in token_lists for token in tokens if token[0].isalnum()]
    replacement_tokens += ["None", "1e308", "0", "[]", "\0"] * 60
    for _ in range(count):
        tokens = list(rng.choice(token_lists))
        for _ in range(rng.randint(1, 2)):
            index = rng.randrange(len(tokens) // 3, len(tokens))
            tokens[index] = rng.choice(replacement_tokens if tokens[index][0].isalnum() else "+-*/<&,.([\ud800")
        yield "".join(tokens)


def run_all_stages(code):
    anonymize_source(code)
    with contextlib.suppress(ValueError):
        read_factors(code, ".py")
    if error := get_compile_error(code, schema=SCHEMA):
        assert 1 <= error.line <= code.count("\n") + 1
        return False
    graph = compile_factor(code, SCHEMA)
    assert compile_factor(to_pandas(graph, "f"), SCHEMA) is graph
    assert Zoo.from_graphs([("f", graph)]).match(graph).kind == "rewrite"
    assert compute_complexity(code) >= 0
    for printer in (to_qlib, lambda item: to_kunquant(item, "f")):
        with contextlib.suppress(UnsupportedExportError):
            printer(graph)
    return True


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_mutated_source_gives_a_graph_or_a_compile_error():
    assert 50 < sum(map(run_all_stages, generate_mutants(1_500, 0))) < 1_000
