import pytest
from support.pandas_reference import build_function_source, get_compile_error, load_corpus

from alphalode_factors.language import (
    anonymize_source,
    compile_factor,
    compute_complexity,
    compute_discount,
    get_builtin_factors,
    read_factors,
)

FACTOR_FILE_TEXT = '''
"""A factor file with helpers, constants and unrelated statements."""
import numpy as np
import os

N = 5; UNUSED = os.getcwd()
WINDOWS = {}
WINDOWS["slow"] = 2 * N

def _mean(s, n):
    return s.rolling(n).mean()

def ratio(a, b):
    return a / b

def smooth(s):
    return _mean(s, N)

def first(df):
    return ratio(smooth(df["close"]), _mean(df["close"], WINDOWS["slow"]))

def second(prices):
    return -first(prices)

def third(df, n=3):
    return df["volume"].diff(n)

if __name__ == "__main__":
    print(first(None))
'''


def test_each_factor_source_includes_its_dependencies():
    first, second, third = read_factors(FACTOR_FILE_TEXT, ".py")
    assert [factor.name for factor in (first, second, third)] == ["first", "second", "third"]
    assert compile_factor(first.code) is compile_factor("WindowedAvg(close, 5) / WindowedAvg(close, 10)")
    assert compile_factor(second.code).inputs == (compile_factor(first.code),)
    assert third.code == 'def third(df, n=3):\n    return df["volume"].diff(n)\n'


def test_syntax_error_affects_only_its_own_factor():
    sources = read_factors(
        "\ufeff" + FACTOR_FILE_TEXT.replace("-first(prices)", "-(first").replace("\n", "\r\n"), ".PY"
    )
    assert {factor.name: getattr(get_compile_error(factor.code), "kind", None) for factor in sources} == {
        "first": None,
        "second": "syntax",
        "third": None,
    }


def test_compile_error_quotes_its_source_line():
    first, _, third = read_factors(
        FACTOR_FILE_TEXT.replace("s.rolling(n)", "s.shift(-n)").replace("diff(n)", "mean()"), ".py"
    )
    assert str(get_compile_error(first.code)).endswith(", at `return s.shift(-n).mean()`")
    assert get_compile_error(third.code).quote == 'return df["volume"].mean()'


def test_duplicate_names_get_unique_suffixes():
    sources = read_factors("def a(df): return df.open\ndef a(df): return df.close\ndef a_2(df): return df.low", ".py")
    assert {factor.name: compile_factor(factor.code) for factor in sources} == {
        "a": compile_factor("$open"),
        "a_3": compile_factor("$close"),
        "a_2": compile_factor("$low"),
    }


def test_expression_file_has_one_factor_per_line():
    sources = read_factors("# mine\nup = $close >= $open  # today\n\n$close == $open\nbad = Mean(\n", ".txt")
    assert [(factor.name, bool(get_compile_error(factor.code))) for factor in sources] == [
        ("up", False),
        ("line_4", False),
        ("bad", True),
    ]


@pytest.mark.parametrize(
    ("text", "suffix", "cause"),
    [("", ".txt", "no factor"), ("x = 1", ".py", "no factor"), ("((", ".py", "line 1"), ("a = $close", ".csv", "csv")],
)
def test_an_unreadable_file_names_the_cause(text, suffix, cause):
    with pytest.raises(ValueError, match=cause):
        read_factors(text, suffix)


def test_anonymization_preserves_the_graph_and_removes_names_and_comments():
    for name, code in (load_corpus("valid") | load_corpus("styles")).items():
        if not get_compile_error(code):
            assert compile_factor(anonymize_source(code)) is compile_factor(code), anonymize_source(code)
            assert name not in anonymize_source(code)
    code = "def panic(df):\n 'Fear.'\n d = df.assign(dread=df.low)  # terror\n d['worry'] = d.dread\n return d.worry"
    assert (
        anonymize_source(code)
        == "def factor(df):\n    v1 = df.assign(c1=df.low)\n    v1['c2'] = v1.c1\n    return v1.c2\n"
    )


def test_complexity_grows_with_operators_fields_and_loops():
    base = compute_complexity(build_function_source("c.rolling(5).mean()"))
    assert compute_complexity(build_function_source("c.rolling(5).mean().rename('f')")) == base
    for body in ("c.rolling(5).skew()", "c.rolling(5).mean().rolling(9).mean()", "c.rolling(5).mean() / v"):
        assert compute_complexity(build_function_source(body)) > base
    assert compute_complexity(build_function_source("sum(c.rolling(n).mean() for n in [5])")) > base + 2
    assert compute_complexity("Mean($pe, 5)") < compute_complexity("Corr(Mean($pe, 5), Std($close, 9), 20)")


def test_complexity_discount_equals_the_xalpha_formula():
    scores = (0, 5.4, 10.8, 12.9, 15, 15.2, 40)
    assert [round(compute_discount(score), 4) for score in scores] == [1, 0.95, 0.9, 0.825, 0.75, 0.7134, 0.7]


def test_classic_factors_compile_and_an_unknown_set_is_rejected():
    assert len({compile_factor(factor.code) for factor in get_builtin_factors("classic")}) == 10
    with pytest.raises(ValueError, match="alpha158"):
        get_builtin_factors("alpha101")


def test_entry_point_is_the_function_without_callers():
    code = "def trend(df):\n    return -level(df)\n\ndef level(df, n=3):\n    return df.close.diff(n)\n"
    assert (
        compile_factor(code) is compile_factor(read_factors(code, ".py")[0].code) is compile_factor("-Delta($close, 3)")
    )


def test_default_arguments_and_locals_follow_python_scoping():
    text = "N = 2\ndf = load()\ndef a(df, n=N):\n    b = df.close\n    return b.diff(n)\nN = 9\ndef b(df):\n    ((\n"
    assert compile_factor(read_factors(text, ".py")[0].code) is compile_factor("Delta($close, 2)")


@pytest.mark.parametrize(
    ("before", "lag"),
    [
        ("def _add():\n    W.append(4)\n_add()", 4),
        ("V = W\nV.append(4)", 4),
        ("print(W, load('prices.csv'))", 2),
        ("last = W.pop()", None),
        ("def _set():\n    global W\n    W = [4]\n_set()", None),
        ("W = [4", None),
    ],
)
def test_mutated_global_has_its_final_value_or_is_rejected(before, lag):
    (source,) = read_factors(f"W = [1, 2]\n{before}\ndef f(df):\n    return df.close.diff(W[-1])\n", ".py")
    if lag:
        assert compile_factor(source.code) is compile_factor(f"Delta($close, {lag})")
    else:
        assert get_compile_error(source.code).kind in ("unsupported", "syntax")


def test_function_called_through_a_list_is_not_the_entry_point():
    text = "def blend(df):\n    return -PARTS[0](df)\ndef part(df):\n    return df.close\nPARTS = [part]\n"
    assert [compile_factor(factor.code) for factor in read_factors(text, ".py")] == [
        compile_factor("-$close"),
        compile_factor("$close"),
    ]
