"""A factor's source includes the top-level statements that it depends on, and no overwritten ones."""

import random

import pytest
from support.pandas_reference import get_compile_error

from alphalode_factors.language import Limits, compile_factor, read_factors
from alphalode_factors.parsers import factor_files


def build_file(template, factor_count):
    return "".join(template.format(index=index, window=index + 2) for index in range(factor_count))


@pytest.mark.parametrize(
    ("template", "first_window"),
    [
        ("W = {window}\ndef f{index}(df):\n    return df.close.diff(W)\n", 301),
        ("W: int = int({window})\ndef f{index}(df, n=W):\n    return df.close.diff(n)\n", 2),
        ("A, W = 0, {window}\nV{index} = W + 0\ndef f{index}(df):\n    return df.close.diff(V{index})\n", 2),
        ("W = []\nW.append({window})\ndef f{index}(df):\n    return df.close.diff(W[0])\n", 301),
        ("def _w():\n    return {window}\ndef f{index}(df):\n    return df.close.diff(_w())\n", 301),
        ("import math\ndef f{index}(df):\n    return df.close.diff(math.floor({window}))\n", 2),
    ],
)
def test_total_size_is_linear_when_a_name_is_rebound_before_each_factor(template, first_window):
    text = build_file(template, 300)
    factors = read_factors(text, ".py")
    assert sum(len(factor.code) for factor in factors) < 2 * len(text)
    assert compile_factor(factors[0].code) is compile_factor(f"Delta($close, {first_window})")
    assert compile_factor(factors[-1].code) is compile_factor("Delta($close, 301)")


def test_oversized_factor_source_is_bounded_and_rejected():
    (factor,) = read_factors("W = 0\n" + "W += 1\n" * 20_000 + "def f(df):\n    return df.close * W\n", ".py")
    assert len(factor.code) < 2 * Limits().source_size
    assert get_compile_error(factor.code).kind == "limit"


def test_the_expanded_size_of_a_file_is_limited(monkeypatch):
    monkeypatch.setattr(factor_files, "MAX_EXPANDED_SIZE", 10_000)
    shared = f"W = {list(range(300))}\n"
    template = "def f{index}(df):\n    return df.close.diff(W[{window}])\n"
    assert len(read_factors(shared + build_file(template, 5), ".py")) == 5
    with pytest.raises(ValueError, match=r"10,?000"):
        read_factors(shared + build_file(template, 10), ".py")


STATEMENT_TEMPLATES = (
    "{a} = [{n}]",
    "{a} = {b}",
    "{a} = [{b}[-1] + {n}]",
    "{a}.append({n})",
    "{a} = [_get()]",
    "def _get():\n    return {a}[-1]",
    "def _get(values={a}):\n    return values[-1] + {b}[0]",
    "_get = lambda: {a}[0]",
    "def _push():\n    {a}.append({n})",
    "_push()",
    "if {n} > 4:\n    {a} = [{n}]",
)


def test_random_files_give_the_value_that_python_computes():
    rng = random.Random(0)
    for _ in range(400):
        statements = ["A = [1]", "B = [2]", "def _get():\n    return 3", "def _push():\n    pass"]
        for template in rng.choices(STATEMENT_TEMPLATES, k=10):
            statements.append(template.format(a=rng.choice("AB"), b=rng.choice("AB"), n=rng.randrange(1, 9)))
        factor_code = "def f(df, w=A):\n    return df['close'] * (w[-1] + 100 * B[-1] + 10_000 * _get())"
        statements.insert(rng.randrange(4, len(statements)), factor_code)
        text = "\n".join(statements)
        (factor,) = read_factors(text, ".py")
        values = []
        for code in (text, factor.code):
            scope = {}
            exec(code, scope)
            values.append(scope["f"]({"close": 1}))
        assert values[0] == values[1], text
