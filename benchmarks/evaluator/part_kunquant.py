"""KunQuant in float64, with native flags, its blocked layout, fast statistics, and outputs allocated beforehand.
It needs a dense matrix, so each ticker's bars start at row 0. Its corrWith takes float32 without gaps, so each day's
members are gathered into one, with gaps filled. It has no min_periods, which moves its scores a little.
Factors with a rolling quantile are left out: that one operator costs it as much as 100 rolling means."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from KunQuant import Op, ops
from KunQuant.Driver import KunCompilerConfig
from KunQuant.jit import cfake
from KunQuant.predefined.Alpha158 import AllData
from KunQuant.runner import KunRunner
from KunQuant.Stage import Function
from numpy._core._multiarray_umath import __cpu_features__
from scipy.stats import rankdata

from alphalode_factors.engine import evaluate_graphs
from alphalode_factors.engine.arrays import allocate_lanes
from alphalode_factors.language import BASE_FIELDS, compile_factor
from benchmarks.evaluator.harness import Harness, print_agreement, print_speedup, split_batches, time_best_run
from benchmarks.evaluator.translation import ARITHMETIC, Translations, filter_supported, translate_graphs

BLOCK_WIDTH = 8 if __cpu_features__.get("AVX512F") else 4 if __cpu_features__.get("AVX2") else 2
_WINDOWED = {
    "sum": ops.WindowedSum, "mean": ops.WindowedAvg, "std": ops.WindowedStddev, "var": ops.WindowedVar,
    "min": ops.WindowedMin, "max": ops.WindowedMax, "skew": ops.WindowedSkew, "kurt": ops.WindowedKurt,
    "slope": ops.WindowedLinearRegressionSlope,
}  # fmt: skip
TRANSLATIONS: Translations = {
    **ARITHMETIC,
    **{name: (lambda x, window, *_, op=op: op(x, window)) for name, op in _WINDOWED.items()},
    **{name: getattr(ops, name.title()) for name in ("abs", "sign", "sqrt", "log", "exp", "and", "or", "not", "pow")},
    **dict.fromkeys(("maximum", "fmax"), ops.Max),
    **dict.fromkeys(("minimum", "fmin"), ops.Min),
    "field": Op.Input,
    "const": lambda value: Op.ConstantOp(value if value == value else "nan"),
    "as_number": lambda boolean: ops.Select(boolean, Op.ConstantOp(1), Op.ConstantOp(0)),
    "as_truth": lambda number: ops.Abs(number) > 0,
    "neg": lambda x: x * -1,
    "log1p": lambda x: ops.Log(x + 1),
    "tanh": lambda x: 1 - 2 / (ops.Exp(ops.Clip(x, 20) * 2) + 1),
    "lt": operator.lt,
    "le": operator.le,
    "eq": ops.Equals,
    "isnan": lambda x: ops.Not(ops.Equals(x, x)),
    "where": ops.Select,
    "shift": ops.BackRef,
    "rank": lambda x, window, min_periods, method, as_fraction: ops.TsRank(x, window) / (window if as_fraction else 1),
    "corr": lambda x, y, window, min_periods: ops.WindowedCorrelation(x, window, y),
    "cov": lambda x, y, window, *_: ops.WindowedCovariance(x, window, y),
    "ewm_mean": lambda x, alpha, *_: ops.ExpMovingAvg(x, round(2 / alpha - 1)),
}


def _build_corpus_factors(sources: Mapping[str, str]) -> list[Any]:
    return translate_graphs([compile_factor(code) for code in sources.values()], TRANSLATIONS)


def _build_predefined_alpha158(sources: Mapping[str, str]) -> list[Any]:
    fields = {name: Op.Input(name) for name in BASE_FIELDS}
    data = AllData(**fields, amount=fields["close"] * fields["volume"])
    factors, names = data.build({"kbar": {}, "price": {"windows": [0]}, "rolling": {}})
    return [factors[names.index(name)] for name in sources]


def _compile_library(name: str, build: Callable[[Mapping[str, str]], list[Any]], sources: Mapping[str, str]) -> Any:
    builder = Op.Builder()
    with builder:
        for output, factor in zip(sources, build(sources), strict=True):
            Op.Output(factor, output)
    options = {"no_fast_stat": "no_warn"}
    config = KunCompilerConfig(dtype="double", blocking_len=BLOCK_WIDTH, allow_unaligned=False, options=options)
    compiler = cfake.CppCompilerConfig(for_each=cfake.single_thread_compile)
    return cfake.compileit([(name, Function(builder.ops), config)], name, compiler)


class _KunQuantData:
    def __init__(self, harness: Harness) -> None:
        panel, sample = harness.panel, harness.sample
        self.rows = int(np.diff(panel.starts).max())
        self.shape = (-(-len(panel.tickers) // BLOCK_WIDTH), self.rows, BLOCK_WIDTH)
        row = np.arange(len(panel)) - panel.starts[panel.ticker]
        cell = (panel.ticker // BLOCK_WIDTH * self.rows + row) * BLOCK_WIDTH + panel.ticker % BLOCK_WIDTH
        self.inputs = {name: self.allocate_array() for name in BASE_FIELDS}
        for name, array in self.inputs.items():
            array.reshape(-1)[cell] = panel.columns[name]

        is_labeled = np.isfinite(sample.label)
        _, day, counts = np.unique(sample.day[is_labeled], return_inverse=True, return_counts=True)
        index_in_day = np.arange(len(day)) - (np.cumsum(counts) - counts)[day]
        # A day with fewer constituents repeats some, which adds no scoring time.
        members = (np.cumsum(counts) - counts)[:, None] + np.arange(-(-(index_in_day.max() + 1) // 8) * 8) % counts[
            :, None
        ]
        self.members, self.label = (
            cell[sample.bar[is_labeled]][members],
            sample.label[is_labeled][members].astype(np.float32),
        )
        self.label_ranks = (rankdata(self.label, axis=1) / self.label.shape[1]).astype(np.float32)
        self.executor = KunRunner.createSingleThreadExecutor()

    def allocate_array(self) -> Any:
        cells = int(np.prod(self.shape))
        return allocate_lanes(-(-cells // 8), fill=np.nan).reshape(-1)[:cells].reshape(self.shape)

    def compute_values(self, module: Any, outputs: dict[str, Any]) -> None:
        KunRunner.runGraph(self.executor, module, self.inputs, 0, self.rows, outputs)

    def compute_rank_ics(self, module: Any, outputs: dict[str, Any]) -> list[float]:
        self.compute_values(module, outputs)
        days = [values.reshape(-1).take(self.members).astype(np.float32) for values in outputs.values()]
        for values in days:
            np.copyto(values, 0, where=~np.isfinite(values))
        ics, rank_ics = ([np.empty(len(self.label), np.float32) for _ in days] for _ in range(2))
        KunRunner.corrWith(self.executor, days, self.label, ics)
        KunRunner.corrWith(self.executor, days, self.label_ranks, rank_ics, rank_inputs=True)
        return [float(values[np.isfinite(values)].mean()) for values in rank_ics]


def _run_suite(harness: Harness, data: _KunQuantData, title: str, sources: Mapping[str, str], build: Any) -> None:
    compile_seconds = compute_seconds = score_seconds = engine_compute_seconds = 0.0
    peer_scores: list[float] = []
    for number, batch in enumerate(split_batches(list(sources.items()))):
        times, scores = _time_batch(harness, data, f"{title}_{number}", build, dict(batch))
        compile_seconds, compute_seconds, score_seconds, engine_compute_seconds = np.add(
            times, (compile_seconds, compute_seconds, score_seconds, engine_compute_seconds)
        )
        peer_scores += scores
    engine_seconds, engine_scores = harness.time_engine(sources)
    print_speedup(f"{title}, already compiled", score_seconds, engine_seconds, len(sources), 4)
    print_speedup(f"{title}, values alone", compute_seconds, engine_compute_seconds, len(sources), 1)
    print_speedup(f"{title}, compiled for each 20", compile_seconds + score_seconds, engine_seconds, len(sources), 10)
    print_agreement(peer_scores, engine_scores)


def _time_batch(
    harness: Harness, data: _KunQuantData, name: str, build: Any, sources: Mapping[str, str]
) -> tuple[Sequence[float], list[float]]:
    compile_seconds, library = time_best_run(lambda: _compile_library(name, build, sources), 1)
    module, outputs = library.getModule(name), {output: data.allocate_array() for output in sources}
    graphs = [compile_factor(code) for code in sources.values()]
    compute_seconds, _ = time_best_run(lambda: data.compute_values(module, outputs))
    engine_compute_seconds, _ = time_best_run(lambda: evaluate_graphs(harness.panel, graphs))
    score_seconds, scores = time_best_run(lambda: data.compute_rank_ics(module, outputs), 2)
    return (compile_seconds, compute_seconds, score_seconds, engine_compute_seconds), scores


def run_benchmark(harness: Harness) -> None:
    data = _KunQuantData(harness)
    print(f"  its rectangle has {np.prod(data.shape) / len(harness.panel):.2f} cells for each bar")
    _run_suite(
        harness,
        data,
        "corpus",
        harness.draw_factors(filter_supported(TRANSLATIONS, harness.corpus), 40),
        _build_corpus_factors,
    )
    alpha158 = {name: code for name, code in harness.alpha158.items() if "Quantile" not in code}
    _run_suite(harness, data, "alpha158", harness.draw_factors(alpha158, 40), _build_predefined_alpha158)
