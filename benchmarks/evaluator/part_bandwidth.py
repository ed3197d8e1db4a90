"""A kernel's bytes read and written per second, compared with a copy in memory and a copy in the CPU cache."""

from typing import Any

import numpy as np

from alphalode_factors.engine.arrays import allocate_lanes
from alphalode_factors.ir.operators import OPERATORS
from benchmarks.evaluator.harness import Harness, time_best_run

KERNELS: dict[str, tuple[Any, ...]] = {
    "add": (), "div": (), "log": (), "shift": (1,), "max": (20, 1), "mean": (20, 1), "std": (20, 1, 1), "corr": (20, 1),
    "ewm_mean": (0.1, 1, 0, 0), "rank": (20, 1, "average", 1), "quantile": (20, 1, 0.5),
}  # fmt: skip


def _measure_copy_rate(size: int, repeats: int) -> float:
    source, target = allocate_lanes(size // 64, fill=1.0), allocate_lanes(size // 64, fill=0.0)
    return 2 * size * repeats / time_best_run(lambda: [np.copyto(target, source) for _ in range(repeats)])[0]


def run_benchmark(harness: Harness) -> None:
    panel, memory_rate = harness.panel, _measure_copy_rate(1 << 29, 1)
    print(
        f"  a copy moves {memory_rate / 1e9:.0f} GB/s in memory and "
        f"{_measure_copy_rate(1 << 17, 2000) / 1e9:.0f} GB/s in the cache"
    )
    print(f"  a stored column to a new array: {16 * len(panel) / harness.time_operator('', (), 0) / 1e9:.0f} GB/s")
    for name, params in KERNELS.items():
        seconds = harness.time_extra_step(name, params, harness.time_operator(name, params))
        rate = 8 * (OPERATORS[name].arity + 1) * len(panel) / seconds
        print(
            f"  {name:9}{seconds * 1e9 / len(panel):6.2f} ns a bar{rate / 1e9:6.0f} "
            f"GB/s{rate / memory_rate:6.1f}x memory"
        )
