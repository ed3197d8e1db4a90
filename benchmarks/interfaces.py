"""Time and peak memory of every feature through the command line, Python and gRPC, on two markets. Linux only.

python -m benchmarks.interfaces [--markets demo large] [--through cli python grpc] [--features NAME...]

`cli` starts a process and its embedded curator for each command. `python` makes every call inside one `connect()`.
`grpc` makes the same calls to `alphalode up`, and its memory is that of all the processes together. Each has a home of
its own, and all must give the same results.
"""

import argparse
import io
import json
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.product import run_local_stack
from support.research_report_fixtures import PROSE, respond_as_reader
from support.scripted_llm import MODEL, run_scripted_llm

import alphalode as api
from alphalode.cli.output import print_result
from benchmarks.commands import ResourceUsage, time_command
from benchmarks.common import CORPUS_PATH, get_cpu_seconds

# Constituents a day, for 12 years. `demo` is the market of `alphalode demo`, and `large` is ten times csi300.
MARKETS = {"demo": 300, "large": 3000}
WARM_UP_MEMBERS = 60
# The same on both markets, so that a row shows growth with the data. Its model is a small one, so that the large market
# takes minutes; `benchmarks.commands` times the default model.
CAMPAIGN = """
name = "c"
data = "m"
rounds = 2
slots = 50
references = ["classic"]
prediction = { model = "ridge", most_runners_up = 20 }
"""
FILES = {
    "c.toml": CAMPAIGN,
    "one.txt": "reversal = -($close / Ref($close, 20) - 1)\n",
    "corpus.py": CORPUS_PATH.read_text(),
    "paper.txt": "\f".join(f"{PROSE}\n" * 40 + f"Part {page} is about volume." for page in range(20)),
}
# Timestamps, values derived from them, and paths in a home.
VOLATILE_KEYS = {"seconds", "ms", "start_ms", "seal", "bytes", "path", "report", "found", "started"}
ID_KEY_PATTERN = re.compile(r"(trace|span|parent)_id$")


class RunParameters(NamedTuple):
    members: int
    url: str  # Of the scripted LLM server.


class Feature(NamedTuple):
    command: str
    call: Callable[[RunParameters], Any]  # The equivalent Python call.
    prerequisite: str = "data-simulate"
    home: str = "home"


def _recompute_and_replay(_: RunParameters) -> Any:
    assert not api.recompute("c")["differing"]
    return api.replay("c")


# In run order. A feature without a prerequisite reads no market, so it is timed only with the first market.
FEATURES = {
    "data-simulate": Feature(
        "data simulate --name m --members {members} --effects 3 --rank-ic 0.04",
        lambda parameters: api.simulate("m", members=parameters.members, effects=3, rank_ic=0.04),
    ),
    "data-list": Feature("data list", lambda _: api.data_sets()),
    "data-export": Feature("data export m m.parquet", lambda _: api.export_data("m", "m.parquet")),
    "data-import": Feature(
        "data import m.parquet --name n", lambda _: api.import_data("m.parquet", "n"), "data-export"
    ),
    "init": Feature("init new.toml --data m", lambda _: api.init("new.toml", "m")),
    "check-96": Feature("check corpus.py", lambda _: api.check("corpus.py"), ""),
    "eval-1": Feature("eval one.txt --data m", lambda _: api.evaluate("one.txt", "m")),
    "eval-96": Feature("eval corpus.py --data m", lambda _: api.evaluate("corpus.py", "m")),
    "eval-1-values": Feature("eval one.txt --data m --values v", lambda _: api.evaluate("one.txt", "m", values="v")),
    "doctor": Feature("doctor c.toml", lambda _: api.doctor("c.toml")),
    "run-100": Feature("run c.toml", lambda _: api.run("c.toml")),
    "status": Feature("status c", lambda _: api.status("c"), "run-100"),
    "ledger": Feature("ledger c", lambda _: api.ledger("c"), "run-100"),
    "trace": Feature("trace c 7", lambda _: api.trace("c", 7), "run-100"),
    "replay": Feature("replay c", lambda _: api.replay("c"), "run-100"),
    "replay-recompute": Feature("replay c --recompute", _recompute_and_replay, "run-100"),
    "validate": Feature("validate c", lambda _: api.validate("c"), "run-100"),
    "holdout": Feature("holdout c", lambda _: api.holdout("c"), "run-100"),
    "predict": Feature("predict c", lambda _: api.predict("c"), "holdout"),
    "report": Feature("report c", lambda _: api.report("c"), "holdout"),
    "export-pandas": Feature("export c --to pandas --out f", lambda _: api.export("c", "pandas", "f"), "run-100"),
    "export-parquet": Feature("export c --to parquet --out f", lambda _: api.export("c", "parquet", "f"), "run-100"),
    "campaign-export": Feature("campaign export c c.zip", lambda _: api.export_campaign("c", "c.zip"), "run-100"),
    "verify": Feature("verify", lambda _: api.verify(), "run-100"),
    "backup": Feature("backup all.zip", lambda _: api.backup("all.zip"), "run-100"),
    "read-20-pages": Feature(
        f"read paper.txt --model-url {{url}} --model-name {MODEL}",
        lambda parameters: api.read("paper.txt", model_url=parameters.url, model_name=MODEL),
        "",
    ),
    "memory": Feature("memory", lambda _: api.memory(), ""),
    "restore": Feature("restore all.zip", lambda _: api.restore("all.zip"), "backup", home="empty"),
    "demo": Feature("demo", lambda _: api.demo(), "", home="empty"),
}

Timer = Callable[[Feature, RunParameters], tuple[ResourceUsage, Any]]


@contextmanager
def open_cli_timer() -> Iterator[Timer]:
    yield lambda feature, parameters: time_command(*feature.command.format_map(parameters._asdict()).split())


@contextmanager
def open_python_timer() -> Iterator[Timer]:
    with api.connect():
        yield _create_call_timer([os.getpid()])


@contextmanager
def open_grpc_timer() -> Iterator[Timer]:
    with run_local_stack() as processes:
        yield _create_call_timer([os.getpid(), *(process["pid"] for process in processes)])


INTERFACES = {"cli": open_cli_timer, "python": open_python_timer, "grpc": open_grpc_timer}


def _create_call_timer(pids: Sequence[int]) -> Timer:
    proc_directories = [Path(f"/proc/{pid}") for pid in pids]

    def sum_cpu_seconds() -> float:
        return sum(map(get_cpu_seconds, pids))

    def time_feature(feature: Feature, parameters: RunParameters) -> tuple[ResourceUsage, Any]:
        for directory in proc_directories:
            (directory / "clear_refs").write_text("5")  # Resets the peak to the current resident size.
        cpu_time, start = sum_cpu_seconds(), time.perf_counter()
        result = feature.call(parameters)
        seconds, cpu_time = time.perf_counter() - start, sum_cpu_seconds() - cpu_time
        peak = sum(
            int(re.findall(r"VmHWM:\s*(\d+)", (directory / "status").read_text())[0]) for directory in proc_directories
        )
        with redirect_stdout(io.StringIO()) as printed:
            print_result(result, True, print)
        return ResourceUsage(seconds, cpu_time, peak / 2**20), json.loads(printed.getvalue())

    return time_feature


def run_features(
    interface: str, members: int, names: Sequence[str], directory: Path
) -> dict[str, tuple[ResourceUsage, Any]]:
    """Time the features `names`.

    Run it in its own process: it changes the working directory, environment and caches.
    """
    os.chdir(directory)
    for name, text in FILES.items():
        Path(name).write_text(text)
    results = {}
    with run_scripted_llm(respond_as_reader) as server:
        for home, group in groupby(names, lambda name: FEATURES[name].home):
            os.environ |= {"ALPHALODE_HOME": str(directory / home), "ALPHALODE_URL": "", "ALPHALODE_EMBEDDING": "none"}
            with INTERFACES[interface]() as timer:
                for name in group:
                    results[name] = timer(FEATURES[name], RunParameters(members, server.url))
                    print(f"{results[name][0]}  {name}, {members} members, {interface}", file=sys.stderr, flush=True)
    return results


def run_in_subprocess(
    interface: str, members: int, names: Sequence[str], output_directory: Path | None
) -> dict[str, tuple[ResourceUsage, Any]]:
    required = set(names)
    for name in reversed(FEATURES):
        required |= {FEATURES[name].prerequisite} if name in required else set()
    with ExitStack() as stack:
        if output_directory:
            (directory := output_directory.absolute() / f"{interface}-{members}").mkdir(parents=True)
        else:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="alphalode-")))
        executor = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        return executor.submit(
            run_features, interface, members, [name for name in FEATURES if name in required], directory
        ).result()


def strip_volatile_keys(result: Any) -> Any:
    if isinstance(result, dict):
        return {
            key: strip_volatile_keys(value)
            for key, value in result.items()
            if key not in VOLATILE_KEYS and not ID_KEY_PATTERN.search(key)
        }
    return [strip_volatile_keys(value) for value in result] if isinstance(result, list) else result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, choices in (("--markets", MARKETS), ("--through", INTERFACES), ("--features", FEATURES)):
        parser.add_argument(option, nargs="+", choices=choices, default=list(choices), metavar="NAME")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each home in this folder, for profiling")
    parser.add_argument("--warm", action="store_true", help="the kernels are compiled already")
    options = parser.parse_args()
    if not options.warm:
        run_in_subprocess("python", WARM_UP_MEMBERS, ["eval-96", "run-100"], None)

    columns = {}
    for market in options.markets:
        names = [name for name in options.features if FEATURES[name].prerequisite or market == options.markets[0]]
        for interface in options.through:
            columns[market, interface] = run_in_subprocess(interface, MARKETS[market], names, options.keep)

    print("Seconds, and in brackets peak GiB.\n")
    print("| Feature |", " | ".join(f"{market}, {interface}" for market, interface in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for name in options.features:
        usages = (results[name][0] if name in results else None for results in columns.values())
        cells = (
            f"{usage.seconds:.{2 if usage.seconds < 1 else 1}f} ({usage.peak_gib:.1f})" if usage else ""
            for usage in usages
        )
        print(f"| {name} |", " | ".join(cells), "|")
    differing = [
        f"{name} on {market} through {interface}"
        for (market, interface), results in columns.items()
        for name, (_, result) in results.items()
        if strip_volatile_keys(result) != strip_volatile_keys(columns[market, options.through[0]][name][1])
    ]
    if differing:
        sys.exit(f"These results differ from those through {options.through[0]}: {'; '.join(differing)}")


if __name__ == "__main__":
    main()
