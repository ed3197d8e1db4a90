"""The corpus as polars expressions: one lazy query for each batch of 20, with the faster of two groupings."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from alphalode_factors.language import compile_factor
from benchmarks.evaluator.harness import Harness, print_agreement, print_speedup, split_batches, time_best_run
from benchmarks.evaluator.translation import ARITHMETIC, Translations, filter_supported, translate_graphs


def _make_rolling(name: str) -> Any:
    return lambda x, window, min_periods, *_: getattr(x, f"rolling_{name}")(window, min_samples=min_periods)


def _build_rolling_rank(x: pl.Expr, window: int, min_periods: int, method: Any, as_fraction: int) -> pl.Expr:
    return x.rolling_rank(window, method, min_samples=min_periods) / (window if as_fraction else 1)


def _build_ewm_mean(x: pl.Expr, alpha: float, adjust: int, ignore_na: int, min_periods: int) -> pl.Expr:
    return x.ewm_mean(alpha=alpha, adjust=bool(adjust), ignore_nulls=bool(ignore_na), min_samples=max(min_periods, 1))


TRANSLATIONS: Translations = {
    **ARITHMETIC,
    **{name: getattr(operator, f"__{name}__") for name in ("lt", "le", "eq", "ne", "and", "or", "neg", "pow")},
    **{name: getattr(pl.Expr, name) for name in ("abs", "sign", "sqrt", "log", "log1p", "exp", "tanh", "shift")},
    **{name: _make_rolling(name) for name in ("sum", "mean", "std", "var", "min", "max", "skew")},
    **dict.fromkeys(("maximum", "fmax"), pl.max_horizontal),
    **dict.fromkeys(("minimum", "fmin"), pl.min_horizontal),
    "field": pl.col,
    "const": lambda value: pl.lit(value if value == value else None, pl.Float64),
    "as_number": lambda boolean: boolean.fill_null(False).cast(pl.Float64),
    "as_truth": lambda number: number != 0,
    "not": pl.Expr.not_,
    "isnan": pl.Expr.is_null,
    "isinf": pl.Expr.is_infinite,
    "where": lambda condition, if_true, if_false: pl.when(condition).then(if_true).otherwise(if_false),
    "kurt": _make_rolling("kurtosis"),
    "quantile": lambda x, window, min_periods, q: x.rolling_quantile(q, "linear", window, min_samples=min_periods),
    "rank": _build_rolling_rank,
    "corr": lambda x, y, window, min_periods: pl.rolling_corr(x, y, window_size=window, min_samples=min_periods),
    "cov": lambda x, y, window, min_periods, ddof: pl.rolling_cov(x, y, window_size=window, min_samples=min_periods),
    "ewm_mean": _build_ewm_mean,
    "ffill": lambda x, limit: x.forward_fill(limit or None),
}


def _compute_with_over(bars: pl.LazyFrame, factors: dict[str, pl.Expr]) -> pl.LazyFrame:
    return bars.select("date", "label", **{name: expression.over("ticker") for name, expression in factors.items()})


def _compute_with_group_by(bars: pl.LazyFrame, factors: dict[str, pl.Expr]) -> pl.LazyFrame:
    return bars.group_by("ticker").agg("date", "label", **factors).explode(pl.exclude("ticker"))


def _compute_rank_ics(grouping: Any, bars: pl.DataFrame, queries: Sequence[dict[str, pl.Expr]]) -> list[float]:
    means: list[float] = []
    for factors in queries:
        values = grouping(bars.lazy(), factors).drop_nulls("label")
        finite = values.with_columns(pl.when(pl.col(name).is_finite()).then(name) for name in factors)
        daily = finite.group_by("date").agg(
            *(pl.corr(name, "label").alias(f"ic {name}") for name in factors),
            *(pl.corr(name, "label", method="spearman") for name in factors),
        )
        means += daily.collect().select(pl.col(list(factors)).fill_nan(None).mean()).row(0)
    return means


def run_benchmark(harness: Harness) -> None:
    sources = harness.draw_factors(filter_supported(TRANSLATIONS, harness.corpus), 20)
    bars = harness.labeled_bars.with_columns(pl.col("ticker").rle_id().set_sorted()).rechunk()
    expressions = translate_graphs([compile_factor(code) for code in sources.values()], TRANSLATIONS)
    queries = [dict(batch) for batch in split_batches(list(zip(sources, expressions, strict=True)))]
    runs = [
        time_best_run(partial(_compute_rank_ics, grouping, bars, queries), 1)
        for grouping in (_compute_with_over, _compute_with_group_by)
    ]
    (peer_seconds, peer_scores), (engine_seconds, engine_scores) = min(runs), harness.time_engine(sources)
    print_speedup("polars", peer_seconds, engine_seconds, len(sources), 3)
    print_agreement(peer_scores, engine_scores)
