import os
import shutil
import subprocess
import sys
from pathlib import Path

import alphalode_factors

PACKAGE_DIRECTORY = Path(alphalode_factors.__file__).parent
# Calls one small kernel directly. It inlines helpers from other files.
PROBE_SCRIPT = """
import numpy as np
from alphalode_factors.engine.kernels import products
from alphalode_factors.engine.arrays import allocate_lanes, get_address
matrix, diagonal = allocate_lanes(2, 2), allocate_lanes(2)
matrix[:] = np.array([[2.0, 6.0], [6.0, 20.0]])[..., None]
products.solve_regression(get_address(matrix), 2, get_address(diagonal))
print(matrix[1, 1, 0], len(products.solve_regression.stats.cache_hits))
"""


def run_probe(directory, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command, process_environment = [sys.executable, "-c", PROBE_SCRIPT], inherited | environment
    return subprocess.run(
        command, cwd=directory, env=process_environment, capture_output=True, text=True, check=True
    ).stdout.split()


def copy_package(directory):
    """Copy the package into `directory`, and return the copy's directory of kernels."""
    shutil.copytree(PACKAGE_DIRECTORY, directory / PACKAGE_DIRECTORY.name, ignore=shutil.ignore_patterns("__pycache__"))
    return directory / PACKAGE_DIRECTORY.name / "engine" / "kernels"


def test_kernels_are_cached_until_any_file_that_they_inline_changes(tmp_path):
    lanes_path = copy_package(tmp_path) / "lanes.py"
    assert [run_probe(tmp_path), run_probe(tmp_path)] == [["2.0", "0"], ["2.0", "1"]]
    lanes_path.write_text(
        lanes_path.read_text().replace('_make_instruction("fneg", "neg")', "lambda builder, floats, a: a")
    )
    assert run_probe(tmp_path) == ["38.0", "0"]
    constants_path = tmp_path / PACKAGE_DIRECTORY.name / "__init__.py"
    constants_path.write_text(constants_path.read_text().replace("MIN_MEMBERS = 20", "MIN_MEMBERS = 21"))
    assert run_probe(tmp_path) == ["38.0", "0"]


def test_kernels_run_without_a_writable_cache(tmp_path):
    cache_path = copy_package(tmp_path) / "__pycache__"
    cache_path.write_text("a file, so that the cache directory cannot be created")
    assert run_probe(tmp_path, HOME=str(cache_path), XDG_CACHE_HOME=str(cache_path)) == ["2.0", "0"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_kernels_import_only_files_covered_by_the_cache_digest():
    engine_directory = PACKAGE_DIRECTORY / "engine"
    assert not [path.name for path in engine_directory.glob("*.py") if "numba" in path.read_text()]
    lines = (line for path in engine_directory.glob("kernels/*.py") for line in path.read_text().splitlines())
    modules = {line.split()[1] for line in lines if line.startswith("from alphalode_factors")}
    assert {module for module in modules if ".engine.kernels" not in module} == {"alphalode_factors"}
