import ast
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from support.export_fixtures import BODIES, compile_body, evaluate_in_qlib, write_qlib
from support.pandas_reference import (
    SCHEMA,
    ReferenceData,
    build_function_source,
    create_simulated_data,
    find_mismatches,
    get_compile_error,
    load_corpus,
)

from alphalode_factors.ir.graph import walk_graph
from alphalode_factors.ir.operators import OPERATORS
from alphalode_factors.language import (
    BASE_FIELDS,
    UnsupportedExportError,
    compile_factor,
    describe_step,
    get_builtin_factors,
    read_factors,
    to_kunquant,
    to_pandas,
    to_qlib,
)


def test_bodies_cover_every_operator():
    assert {step.op for step in walk_graph(map(compile_body, BODIES))} == set(OPERATORS)


def test_printed_pandas_compiles_to_the_same_graph():
    codes = [*load_corpus("valid").values(), *load_corpus("styles").values()]
    codes += [item.code for item in get_builtin_factors("alpha158")]
    for graph in [*map(compile_body, BODIES), *(compile_factor(code) for code in codes if not get_compile_error(code))]:
        printed = to_pandas(graph, "f")
        assert compile_factor(printed, SCHEMA) is graph, printed


def test_printed_pandas_is_idiomatic():
    graph = compile_factor(build_function_source("(c / c.shift(5) - 1) / np.log(c / c.shift()).ewm(alpha=0.2).mean()"))
    assert to_pandas(graph, "f", "Why.") == (
        'def f(df):\n    """Why."""\n    return df["close"].pct_change(5) / df["ret_1"].ewm(span=9).mean()\n'
    )
    assert describe_step(graph.inputs[1]) == "ret_1.ewm(span=9).mean()"
    assert len(describe_step(compile_factor(load_corpus("styles")["window_max_drawdown"]))) <= 80


@pytest.mark.parametrize("text", ['"""\nimport os\n"""', "a\\", "x\0y\r", "涨停\u2028", "f():pass #", "class", "1"])
def test_names_and_docstrings_are_escaped(text):
    graph = compile_factor("$close")
    (definition,) = ast.parse(to_pandas(graph, text, text)).body
    assert definition.body[0].value.value == text
    assert len(definition.body) == 2
    assert sum(isinstance(item, ast.FunctionDef) for item in ast.parse(to_kunquant(graph, text)).body) == 1


@pytest.mark.parametrize("body", BODIES)
def test_standalone_export_equals_the_engine_in_pandas(body):
    graph = compile_body(body)
    code = to_pandas(graph, "factor", standalone=True)
    if "cs_" in body:
        bars = create_simulated_data((40,) * 15).bars
        members = bars.group_by("ticker").agg(start=pl.col("date").min(), end=pl.col("date").max()).sort("ticker")[3:]
        data = ReferenceData(bars, members)
        frames = [data.table.assign(member=data.table.index.get_level_values("ticker") >= "T03")]
    else:
        data = create_simulated_data((90, 8))
        frames = [item[[*BASE_FIELDS, "x", "sector"]] for item in data.frames]
        (source,) = read_factors(code, ".py")
        assert not find_mismatches(
            data.evaluate_in_engine(compile_factor(source.code, SCHEMA)), data.evaluate_in_engine(graph)
        ).any()
    assert not find_mismatches(data.evaluate_in_engine(graph), data.evaluate_in_pandas(code, frames=frames)).any()


def print_supported_bodies(printer):
    texts = {}
    for body in BODIES:
        with suppress(UnsupportedExportError):
            texts[body] = printer(compile_body(body))
    return texts


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_qlib_export_equals_the_engine_in_qlib(tmp_path):
    data = ReferenceData(
        create_simulated_data((120,)).bars.with_columns(pl.col(pl.Float64).cast(pl.Float32).cast(pl.Float64))
    )
    texts = print_supported_bodies(to_qlib)
    assert len(texts) >= 21
    values = evaluate_in_qlib(write_qlib(tmp_path, data.table), list(texts.values()))
    for (body, text), expected in zip(texts.items(), values, strict=True):
        actual = data.evaluate_in_engine(compile_body(body))
        assert not find_mismatches(actual, np.where(np.isinf(expected), np.nan, expected), 2e-4).any(), body
        assert not find_mismatches(actual, data.evaluate_in_engine(compile_factor(text, SCHEMA))).any(), body


def test_kunquant_export_equals_the_engine_in_kunquant():
    pytest.importorskip("KunQuant")
    from KunQuant.Driver import KunCompilerConfig
    from KunQuant.jit import cfake
    from KunQuant.Op import Output
    from KunQuant.runner import KunRunner
    from KunQuant.Stage import Function

    data, steps = create_simulated_data((70,) * 8), []
    texts = print_supported_bodies(lambda graph: to_kunquant(graph, "factor"))
    assert len(texts) >= 25
    for index, text in enumerate(texts.values()):  # as one function, since each takes seconds to compile
        scope = {}
        exec(text.replace('"state', f'"state{index}_'), scope)
        steps += scope["factor"]().ops
        assert isinstance(steps[-1], Output)
        steps[-1].attrs["name"] = f"f{index}"
    config = KunCompilerConfig(dtype="double", input_layout="TS", output_layout="TS", partition_factor=40)
    library = cfake.compileit([("all", Function(steps), config)], "all", cfake.CppCompilerConfig(opt_level=0))
    inputs = {name: np.ascontiguousarray(data.table[name].unstack()) for name in ("close", "volume", "x")}
    outputs = KunRunner.runGraph(KunRunner.createSingleThreadExecutor(), library.getModule("all"), inputs, 0, 70)
    mismatch_counts = {
        body: bars.sum()
        for index, body in enumerate(texts)
        if (
            bars := find_mismatches(data.evaluate_in_engine(compile_body(body)), outputs[f"f{index}"].T.ravel(), 1e-6)
        ).any()
    }
    assert mismatch_counts == {}


def test_export_error_names_the_unsupported_operator():
    with pytest.raises(UnsupportedExportError, match=r"Qlib has no operator .* cs_rank\(close\)"):
        to_qlib(compile_factor("CSRank($close)"))
    with pytest.raises(UnsupportedExportError, match=r"KunQuant .*median"):
        to_kunquant(compile_factor("Med($close, 5)"), "f")
