import numpy as np
import pytest
from support.pandas_reference import (
    SCHEMA,
    build_function_source,
    create_simulated_data,
    find_mismatches,
    get_compile_error,
)

from alphalode_factors.language import compile_factor


def build_loop_source(start, body, result="out"):
    """Return a factor that loops over `body`, whose lines are separated by `|`. x has NaNs; s is a scalar."""
    lines = [f"    {line}" for line in body.split("|")]
    initialization = "x, p, s, out, aux = df.x.values, c.values, 2.0, np.full(len(df), 7.0), np.ones(len(df))"
    return build_function_source("\n".join([initialization, f"for i in range({start}, len(df)):", *lines, result]))


@pytest.mark.parametrize(
    ("start", "body"),
    [
        (3, "out[i] = p[i] / p[i - 3] + i"),
        (1, "out[i] = 0.5 * out[i - 1] + x[i]"),
        (0, "s = s * 0.9 + p[i]|out[i] = s"),
        (2, "out[i] = s|s -= (s - p[i - 2]) / 4"),
        (0, "out[i] = s|s = x[i]"),
        (1, "out[i] = max(0, out[i - 1] + x[i])"),
        (1, "out[i] = max(out[i - 1] + x[i], -1)"),
        (1, "out[i] = np.maximum(-1, -out[i - 1] + p[i] - 20)"),
        (1, "if p[i] > p[i - 1]:|    out[i] = out[i - 1] + x[i]|elif x[i] > 0:|    out[i] = 0"),
        (0, "if np.isnan(x[i]):|    continue|s = s / 2 + x[i]|out[i] += s"),
        (1, "aux[i] = aux[i - 1] / 2 + p[i]|out[i] = out[i - 1] / 3 + aux[i] * aux[i - 1]"),
        (1, "s = s + 1 if c.iloc[i] > c.iloc[i - 1] else 0|out[i] = s"),
        (4, "n = 4|w = x[i - n : i]|out[i] = np.nanmax(w) + w[0] + w.mean()"),
        (4, "out[i] = df.x.iloc[i - 4 : i + 1].std()"),
    ],
)
def test_loops_over_bars_equal_python(start, body):
    data = create_simulated_data((90, 8))
    expected = data.evaluate_in_pandas(build_loop_source(start, body))
    assert len(set(expected[np.isfinite(expected)])) > 1
    assert not find_mismatches(
        data.evaluate_in_engine(compile_factor(build_loop_source(start, body), SCHEMA)), expected
    ).any()


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("leak", build_loop_source(0, "out[i] = p[i - 1]")),
        ("leak", build_loop_source(0, "out[i] = out[i - 1] + p[i]")),
        ("leak", build_loop_source(0, "k = 1|out[i] = p[i + k]")),
        ("leak", build_loop_source(0, "out[i] = p[i] / p.mean()")),
        ("unsupported", build_loop_source(1, "out[i - 1] = p[i]")),
        ("unsupported", build_loop_source(0, "s += p[i]", "c / s")),
        ("unsupported", build_loop_source(1, "out[i] = out[i - 1] ** 2 + p[i]")),
        ("unsupported", build_loop_source(1, "out[i] = out[i - 1] if p[i] < out[i - 1] else p[i]")),
        ("unsupported", build_loop_source(1, "out[i] = aux[i - 1] + p[i]|aux[i] = out[i - 1]")),
        ("unsupported", build_loop_source(1, "if p[i] > 20:|    break|out[i] = p[i]")),
        ("unsupported", build_loop_source(1, "same = out|out[i] = same[i - 1] + p[i]")),
    ],
)
def test_leaking_and_unsupported_loops_are_rejected(kind, code):
    assert get_compile_error(code, schema=SCHEMA).kind == kind
