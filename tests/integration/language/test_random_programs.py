"""Random programs that mix dtypes, NaNs, infinities, arrays and filters. Each equals pandas or is rejected."""

import random
import re

import numpy as np
from support.pandas_reference import (
    SCHEMA,
    build_function_source,
    create_simulated_data,
    find_mismatches,
    get_compile_error,
)

from alphalode_factors.analysis import nullability
from alphalode_factors.engine import evaluate_graphs
from alphalode_factors.ir.composites import apply_op
from alphalode_factors.ir.graph import walk_graph
from alphalode_factors.language import compile_factor

# Small integers, so that no comparison depends on rounding.
LEAVES = ["df.x", "df.x.shift(2)", "(df.x > 0)", "(r < 0)", "df.x.fillna(1).astype(int)", "np.sign(r)"]
LEAVES += ["(1 / df.x)", "(1 / df.x).fillna(0)"]
OPERATION_TEMPLATES = """
(@ + @); (@ - @); (@ * @); (@ / 2); (@ // 2); (@ % 3); (@ ** 2); (-@); (~@); (@ & @); (@ | @); (@ ^ @); (@ > @)
(@ == @); (@ != 1); (1 - @); (@ + True); (@ & True); (True | @)
abs(@); np.sign(@); np.maximum(@, @); np.fmin(@, 1); np.where(@, @, @)
np.where(@ > 0, 1, 0); np.logical_and(@, @); np.logical_not(@); np.isnan(@); np.nan_to_num(@); np.cumsum(@); np.floor(@)
@.shift(); @.shift(1, fill_value=0); @.shift(1, fill_value=False); @.diff(); @.fillna(0); @.fillna(False); @.fillna(@)
@.ffill(); @.cumsum(); @.cummax(); @.clip(-1, 1); @.clip(lower=@); @.where(@); @.where(@ > 0, @); @.mask(@ > 0, False)
@.mask(@, 2); @.astype(bool); @.astype(float); @.replace(0, np.nan); @.replace(True, 5); @.isna(); @.values; @.dropna()
@[@ > 0]; @.reindex(df.index); @.reindex(df.index, fill_value=0); pd.Series(@, index=df.index); pd.Series(@); @[1:]
@.rolling(3, min_periods=1).sum(); @.rolling(2).max(); @.rolling(3).count(); @.expanding().min(); @.round(); @.isin([1])
@.add(@, fill_value=0); @.gt(@); @.combine_first(@); @.between(0, 1); @.map({1: 2, 0: 3}); @.apply(lambda a: a or 2)
@.groupby((r > 0).cumsum()).cumsum(); @.groupby((@ > 0).cumsum()).cumcount(); sum([@, @]); np.select([@], [@], 3)
pd.concat([@, @], axis=1).max(axis=1); pd.concat([@, @], axis=1).sum(axis=1); pd.DataFrame({'a': @, 'b': @}).any(axis=1)
df.assign(k=@).k; np.max([@, @], axis=0); put(@, @ > 0, @); put(@, @, 1); @.infer_objects()
@.rolling(3, min_periods=1).apply(lambda w: w.sum() + w.argmax()); @.rolling(3, min_periods=2).apply(np.max, raw=True)
np.nanvar([@, @, r], axis=0); np.hypot(@, @); @.rolling(3, 2).apply(lambda w: np.sort(w)[-1], raw=True); np.log(@)
@.replace([np.inf, -np.inf], 0); (@ / (abs(@) + 1)); (@ / @.replace(0, np.nan)); @.rolling(2).std(); np.log1p(abs(@))
"""
MASKED_ASSIGN_SOURCE = "def put(a, rows, b):\n    a = a.copy()\n    a[rows] = b\n    return a\n"
# Encodes NaN and infinities as distinct numbers, because an infinite result is converted to NaN.
NON_FINITE_ENCODING_TEMPLATE = (
    "np.nan_to_num(pd.Series({}, index=df.index).astype(float), nan=7.5, posinf=8.5, neginf=9.5)"
)


def generate_expression(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(LEAVES)
    template = rng.choice(re.split(r"; |\n", OPERATION_TEMPLATES.strip()))
    return re.sub("@", lambda _: generate_expression(rng, depth - 1), template)


def find_mismatched_programs(count, seed):
    rng, data, compared_count, mismatches = random.Random(seed), create_simulated_data((40,)), 0, []
    for _ in range(count):
        body = generate_expression(rng, rng.choice([2, 2, 3]))
        code = build_function_source(MASKED_ASSIGN_SOURCE + NON_FINITE_ENCODING_TEMPLATE.format(body))
        if not get_compile_error(code, schema=SCHEMA):
            try:
                expected = data.evaluate_in_pandas(code)
            except TypeError, ValueError, AttributeError, KeyError, IndexError, ZeroDivisionError:
                continue  # pandas raises, so there is no reference value
            compared_count += 1
            mismatches += [body] * bool(
                find_mismatches(data.evaluate_in_engine(compile_factor(code, SCHEMA)), expected).any()
            )
    return compared_count, sorted(mismatches, key=len)


def test_random_programs_equal_pandas():
    compared_count, mismatches = find_mismatched_programs(800, 0)
    assert mismatches == []
    assert compared_count > 300


def test_nullability_analysis_is_sound():
    rng, panel = random.Random(1), create_simulated_data((40,)).panel
    codes = (build_function_source(MASKED_ASSIGN_SOURCE + generate_expression(rng, 3)) for _ in range(250))
    nodes = walk_graph([compile_factor(code, SCHEMA) for code in codes if not get_compile_error(code, schema=SCHEMA)])
    missing, infinite = (
        np.array(evaluate_graphs(panel, [apply_op(name, node) for node in nodes])) == 1 for name in ("isnan", "isinf")
    )
    is_after_warm_up = np.logical_or.accumulate(~missing, axis=1)
    for predicate, violations in {
        nullability.is_never_missing: missing,
        nullability.is_never_infinite: infinite,
        nullability.is_finite_after_warm_up: is_after_warm_up & (missing | infinite),
    }.items():
        is_proven = np.array([predicate(node) for node in nodes])
        assert 0.1 < is_proven.mean() < 0.9
        assert not violations[is_proven].any()
