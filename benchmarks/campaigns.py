"""Runs many campaigns through the Python API, on one core each."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.settings import load_settings
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator.context import EvaluationContext
from alphalode_proto import v1 as pb
from alphalode_research.ledger import Ledger, fold_events
from benchmarks.common import DATA_DIRECTORY

PRESETS = {
    "default": 'preset = "default"',
    "control": 'preset = "default"\nfeedback = false',
    "mechanism": 'preset = "mechanism"\nrounds = 25',
    "xalpha": 'preset = "xalpha"',
}


def map_in_processes(job: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], workers: int) -> Iterator[Any]:
    os.environ |= {"ALPHALODE_THREADS": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as executor:
        yield from executor.map(job, *zip(*arguments, strict=True))


@contextmanager
def open_temporary_home() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="alphalode-") as home:
        os.environ |= {"ALPHALODE_HOME": home, "ALPHALODE_URL": ""}
        with alphalode.connect():
            yield


def import_real_data(name: str) -> None:
    alphalode.import_data(DATA_DIRECTORY / name, name)


def run_campaign(
    data: str, preset: str, seed: int, segments: dict[str, tuple[int, int]], extra_toml: str = ""
) -> Ledger:
    """Run a campaign and return its ledger. `segments` maps each segment to its first and last year."""
    name = f"c{len(alphalode.status())}"
    spans = "\n".join(f"{key} = [{first}-01-01, {last}-12-31]" for key, (first, last) in segments.items())
    status = alphalode.run(
        f'name = "{name}"\ndata = "{data}"\nseed = {seed}\n{PRESETS[preset]}\n{extra_toml}\n[segments]\n{spans}'
    )
    assert status["stopped_because"] != "error", status["detail"]
    return fold_events(fetch_events(name))


def create_evaluation_context(ledger: Ledger) -> EvaluationContext:
    settings = load_settings()
    context = pb.Context(scope=ledger.started.scope, library=ledger.started.library)
    return EvaluationContext(context, WorkerDependencies(LocalBlobStore(settings.home / "blobs"), settings))
