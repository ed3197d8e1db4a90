"""The evaluator's caches, which determine its time and memory on a large market."""

from types import SimpleNamespace

import numpy as np

import alphalode
from alphalode_evaluator import context, mining_context


def test_prepared_cache_holds_a_round_at_any_market_size():
    cache = type(mining_context._prepared_cache)(
        mining_context._prepared_cache.maxsize, mining_context._prepared_cache.getsizeof
    )
    for slot in range(50):
        cache[slot] = SimpleNamespace(ranks=np.broadcast_to(np.uint16(0), 10**8))
    assert len(cache) == 50


def test_validation_clears_the_mining_caches_and_caches_no_sample(campaign_connection):
    caches = (context._sample_cache, mining_context._pool_cache, mining_context._prepared_cache)
    alphalode.recompute("c")
    assert all(caches)
    alphalode.validate("c")
    assert not any(caches)
