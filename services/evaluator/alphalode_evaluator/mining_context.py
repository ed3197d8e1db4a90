"""Prepares and caches what candidates are scored with: their ranks, the pool and the baseline fits.

Caches are keyed by content, so they cannot change a result.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from cachetools import LRUCache

from alphalode_evaluator.context import EvaluationContext, clear_sample_cache, list_builtin_factors
from alphalode_factors import engine
from alphalode_factors.engine import Baseline, BaselineFit, Pool, PreparedFactor, Sample
from alphalode_factors.language import Node
from alphalode_proto import v1 as pb

_MAX_PREPARED_BYTES = 400 << 20
_MIN_PREPARED_COUNT = 64  # Cached at any size: a round that does not fit is recomputed after each acceptance.

_pool_cache: LRUCache[tuple[Any, ...], Pool] = LRUCache(8)
# After an acceptance, the rest of the round is rescored with only the pool changed.
_prepared_cache: LRUCache[tuple[Sample, Node], PreparedFactor] = LRUCache(
    _MAX_PREPARED_BYTES, lambda factor: min(2 * factor.ranks.nbytes, _MAX_PREPARED_BYTES // _MIN_PREPARED_COUNT)
)
_baseline_cache: LRUCache[tuple[Sample, str], Baseline] = LRUCache(4)
_baseline_fit_cache: LRUCache[tuple[Any, ...], BaselineFit] = LRUCache(4096)
_fitted_factor_cache: LRUCache[tuple[Any, ...], PreparedFactor] = LRUCache(_MIN_PREPARED_COUNT)
_nearest_baseline_cache: LRUCache[tuple[Any, ...], pb.Correlation] = LRUCache(4096)


class MiningContext(EvaluationContext):
    """The context of a request that scores candidates against other factors."""

    def prepare_factors(self, sample: Sample, codes: Sequence[str]) -> list[PreparedFactor]:
        graphs = [self.compile_graph(code) for code in codes]
        prepared_by_graph = {
            graph: _prepared_cache[sample, graph] for graph in graphs if (sample, graph) in _prepared_cache
        }
        uncached = [graph for graph in dict.fromkeys(graphs) if graph not in prepared_by_graph]
        for graph, prepared in zip(uncached, engine.prepare_factors(sample, uncached, self.threads), strict=True):
            prepared_by_graph[graph] = _prepared_cache[sample, graph] = prepared
        return [prepared_by_graph[graph] for graph in graphs]

    @cached_property
    def novelty_factors(self) -> list[pb.Factor]:
        """The classic factors and `baseline_factors`."""
        codes = {factor.code for factor in self.baseline_factors}
        return [
            *(factor for factor in list_builtin_factors("classic") if factor.code not in codes),
            *self.baseline_factors,
        ]

    def prepare_candidates(self, sample: Sample, codes: Sequence[str]) -> list[PreparedFactor]:
        """Like `prepare_factors`.

        With `context.novelty`, add each factor's baseline fit, with weights from training.
        """
        if not self.context.HasField("novelty"):
            return self.prepare_factors(sample, codes)

        def add_fitted_values(missing: Sequence[str]) -> list[PreparedFactor]:
            fitted = self._get_baseline(sample).compute_fitted_values(self._get_baseline_fits(missing))
            pairs = zip(self.prepare_factors(sample, missing), fitted, strict=True)
            return [replace(prepared, fitted=values) for prepared, values in pairs]

        return _get_or_compute(
            _fitted_factor_cache, (sample, self._train_sample, self.context.library), codes, add_fitted_values
        )

    def find_baseline_nearest(self, code: str) -> pb.Correlation:
        """Return the factor of `novelty_factors` that is reported as most correlated with `code` in training."""
        train, max_correlation = self._train_sample, self.context.novelty.max_correlation
        if (key := (train, self.context.library, max_correlation, code)) not in _nearest_baseline_cache:
            [prepared], [fit] = self.prepare_factors(train, [code]), self._get_baseline_fits([code])
            index, value = self._get_baseline(train).find_nearest(prepared, fit, max_correlation)
            _nearest_baseline_cache[key] = pb.Correlation(name=self.novelty_factors[index].name, value=value)
        return _nearest_baseline_cache[key]

    @property
    def _train_sample(self) -> Sample:
        return self.get_sample(self.scope.segments.train)

    def _get_baseline(self, sample: Sample) -> Baseline:
        if (key := (sample, self.context.library)) not in _baseline_cache:
            _baseline_cache[key] = Baseline(sample, self.load_factors(self.novelty_factors, sample.panel), self.threads)
        return _baseline_cache[key]

    def _get_baseline_fits(self, codes: Sequence[str]) -> list[BaselineFit]:
        train = self._train_sample

        def fit_codes(missing: Sequence[str]) -> list[BaselineFit]:
            return self._get_baseline(train).fit_factors(self.prepare_factors(train, missing))

        return _get_or_compute(_baseline_fit_cache, (train, self.context.library), codes, fit_codes)

    def get_pool(self, sample: Sample, *, with_comparison_factors: bool = True) -> Pool:
        """Return the pool of the references and then the accepted factors, extended from the longest cached prefix."""
        fitted_on = self._train_sample if self.context.HasField("novelty") else None
        base_key = (sample, self.context.library, with_comparison_factors, fitted_on)
        codes = tuple(factor.code for factor in self.context.accepted)
        if base_key not in _pool_cache:
            pool = Pool.create_empty(sample).add_factors(
                self.load_factors(self.library.references, sample.panel), self.threads
            )
            _pool_cache[base_key] = pool.add_comparison_factors(
                self.load_factors(self.library.known if with_comparison_factors else (), sample.panel), self.threads
            )
        _pool_cache.get(base_key)  # Marks the base pool as recently used.
        cached_count = next(count for count in range(len(codes), -1, -1) if (*base_key, *codes[:count]) in _pool_cache)
        pool = _pool_cache[(*base_key, *codes[:cached_count])]
        if cached_count < len(codes):
            pool = _pool_cache[(*base_key, *codes)] = pool.add_factors(
                self.prepare_candidates(sample, codes[cached_count:]), self.threads
            )
        return pool


def clear_mining_caches() -> None:
    """Free memory for a prediction model's features, which need most of it on a large market."""
    clear_sample_cache()
    for cache in (
        _pool_cache,
        _prepared_cache,
        _baseline_cache,
        _baseline_fit_cache,
        _fitted_factor_cache,
        _nearest_baseline_cache,
    ):
        cache.clear()


def _get_or_compute[T](
    cache: LRUCache[tuple[Any, ...], T],
    prefix: tuple[Any, ...],
    codes: Sequence[str],
    compute: Callable[[Sequence[str]], list[T]],
) -> list[T]:
    """Look up `(*prefix, code)` in `cache` for each of `codes`, and `compute` the missing ones in one batch."""
    values = {code: cache[*prefix, code] for code in codes if (*prefix, code) in cache}
    if missing := [code for code in dict.fromkeys(codes) if code not in values]:
        for code, value in zip(missing, compute(missing), strict=True):
            values[code] = cache[*prefix, code] = value
    return [values[code] for code in codes]
