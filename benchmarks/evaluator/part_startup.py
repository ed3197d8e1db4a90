"""A new process that scores one factor from a saved panel, and one that compiles every kernel with an empty cache."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.evaluator.harness import FIRST_DAY, LAST_DAY, Harness, time_best_run

SCORE_SCRIPT = f"""
import datetime, sys
from alphalode_factors import engine, language
sample = engine.Sample.from_panel(engine.Panel.from_directory(sys.argv[1]), {FIRST_DAY!r}, {LAST_DAY!r})
engine.compute_daily_ics(sample, [graph := language.compile_factor(sys.argv[2])])
"""
COMPILE_ALL_SCRIPT = """
from alphalode_factors.engine.kernels import jit
list(map(jit.get_kernel_address, jit.KERNELS)); pool = engine.Pool.create_empty(sample).add_factors([graph])
engine.score_against_pool(sample, [language.compile_factor("$close")], pool)
engine.compute_contributions(sample, [], [graph])
"""


def run_benchmark(harness: Harness) -> None:
    code = next(iter(harness.draw_factors(harness.corpus, 1).values()))
    with tempfile.TemporaryDirectory() as directory:
        harness.panel.save_to(directory)

        # Both caches start empty, and the first process fills them.
        environment = os.environ | {
            "NUMBA_CACHE_DIR": directory,
            "PYTHONPYCACHEPREFIX": directory,
            "PYTHONDONTWRITEBYTECODE": "",
        }

        def time_script(script: str, repeats: int) -> float:
            command = [sys.executable, "-c", script, directory, code]
            return time_best_run(partial(subprocess.run, command, env=environment, check=True), repeats)[0]

        print(f"  compiling every kernel: {time_script(SCORE_SCRIPT + COMPILE_ALL_SCRIPT, 1):.1f} s")
        print(f"  importing, opening, loading kernels and scoring one factor: {time_script(SCORE_SCRIPT, 3):.2f} s")
