"""Times the engine against peer libraries. Each gets one core, the same factors, and its data and labels in memory."""

import argparse
import importlib
import os
import platform
import time
from pathlib import Path

PARTS = ("pandas", "kunquant", "polars", "qlib", "pool", "threads", "operators", "bandwidth", "scale", "startup")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evaluator", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument(
        "--data",
        type=Path,
        default=Path(__file__).parents[3] / "shared" / "data" / "csi300",
        help="a folder with bars.parquet and members.csv",
    )
    parser.add_argument("--factors", type=int, help="how many factors to draw, where a part takes a sample")
    parser.add_argument("--seed", type=int, default=0, help="of that draw")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    if not (options.data / "bars.parquet").is_file():
        parser.error(f"{options.data} has no bars.parquet; name a folder with --data")

    # Libraries read these when they are first imported.
    os.environ.update(POLARS_MAX_THREADS="1", NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    from benchmarks.evaluator.harness import Harness

    harness = Harness(options.data, options.factors, options.seed)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in options.parts or PARTS:
        module, start = importlib.import_module(f"benchmarks.evaluator.part_{part}"), time.perf_counter()
        print(f"\n{part}: {module.__doc__}", flush=True)
        module.run_benchmark(harness)
        print(f"  ({time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
