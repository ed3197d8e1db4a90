"""Measures evaluator replicas, bus and log overhead, the curator's saturation point, and replay. Linux only.

python -m benchmarks.scaling [replicas] [waiting] [overhead]

Every service is a process on real NATS, with the product's default timeouts. `replicas` needs csi300.
"""

import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.process_stack import ProcessStack, run_process_stack
from support.product import COMMAND, build_campaign_toml, import_csi300, run_cli_json
from support.shared_data import SHARED

import alphalode
from alphalode_common.settings import Settings
from benchmarks.common import TRAIN_SEGMENT_TOML, get_cpu_seconds

DATA_NAME = "csi300" if SHARED.is_dir() else "simulated"
STUB_LATENCY = 0.2
EVAL_FACTOR_COUNT = 64
_campaign_names = (f"c{number}" for number in count())


@dataclass
class CampaignUsage:
    status: dict = field(default_factory=dict)
    cpu: dict[str, float] = field(default_factory=dict)  # Seconds, by process.

    @property
    def rate(self) -> float:
        return self.status["evaluated"] / self.status["seconds"]

    def format_cpu_per_trial(self) -> str:
        shares = (f"{name} {1000 * seconds / self.status['trials']:.2f}" for name, seconds in self.cpu.items())
        return f"ms of CPU a trial: {', '.join(shares)}"


def _get_cpu_by_process(stack: ProcessStack) -> dict[str, float]:
    return {name: get_cpu_seconds(process.pid) for name, process in sorted(stack.processes.items())}


def run_campaign(stack: ProcessStack, rounds: int, slots: int, seed: int = 0) -> CampaignUsage:
    """Run a campaign. Its duration comes from the log, from the start event to the stop event."""
    before = _get_cpu_by_process(stack)
    status = alphalode.run(
        build_campaign_toml(
            next(_campaign_names),
            DATA_NAME,
            rounds,
            slots,
            f'preset = "mechanism"\nseed = {seed}\n{TRAIN_SEGMENT_TOML}',
        )
    )
    assert status["stopped_because"] == "rounds", status
    return CampaignUsage(status, {name: seconds - before[name] for name, seconds in _get_cpu_by_process(stack).items()})


def build_stub_command(seconds: float = 0, replicas: int = 1) -> list[str]:
    return [sys.executable, str(Path(__file__).with_name("stub_workers.py")), str(seconds), str(replicas)]


def replace_workers(stack: ProcessStack, commands: dict[str, list[str]]) -> None:
    """Replace the evaluators and the workers named in `commands`, and warm up their registration, imports and
    panels.
    """
    for name in [name for name in stack.processes if name.startswith("evaluator") or name in commands]:
        stack.kill(name)
    for (name, command), core in zip(commands.items(), [*os.sched_getaffinity(0)] * len(commands), strict=False):
        stack.start(name, command)
        if name.startswith("evaluator") and command is COMMAND:
            os.sched_setaffinity(stack.processes[name].pid, {core})
    run_campaign(stack, 1, 8, seed=1)
    time.sleep(Settings().patrol)
    run_campaign(stack, 1, 32, seed=2)


def format_verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _measure_eval_rate(stack: ProcessStack, name: str) -> float:
    codes = alphalode.ledger(name).drop_nulls("rank_ic")["code"][:EVAL_FACTOR_COUNT]
    renamed = (re.sub(r"^def (\w+)\(df", rf"def \1_{index}(df", code, flags=re.M) for index, code in enumerate(codes))
    (file := stack.home / "candidates.py").write_text("\n".join(renamed))
    start = time.perf_counter()
    # Nothing is cached at this horizon.
    scored = alphalode.evaluate(file, DATA_NAME, first="2011-01-01", last="2020-12-31", horizon=5)
    assert scored["ok"].sum() == EVAL_FACTOR_COUNT
    return EVAL_FACTOR_COUNT / (time.perf_counter() - start)


def measure_real_replicas(stack: ProcessStack) -> None:
    print("csi300, trained on 2011-2020, 5 rounds of 100 slots; the other services share the evaluators' cores")
    usages, eval_rates = [], []
    for names in (["evaluator"], ["evaluator", "evaluator 2"]):
        replace_workers(stack, dict.fromkeys(names, COMMAND))
        usages.append(usage := run_campaign(stack, 5, 100))
        eval_rates.append(_measure_eval_rate(stack, usage.status["id"]))
        print(f"  {len(names)} one-core: {usage.rate:.0f} trials a second; {usage.format_cpu_per_trial()}")
        print(
            f"    `eval` of {EVAL_FACTOR_COUNT} of its candidates, which only the evaluators work on: "
            f"{eval_rates[-1]:.1f} a second"
        )
    single_ledger, replicated_ledger = (alphalode.ledger(usage.status["id"]) for usage in usages)
    assert single_ledger.equals(replicated_ledger)
    for workload, speedup in (
        ("the campaign", usages[1].rate / usages[0].rate),
        ("`eval`", eval_rates[1] / eval_rates[0]),
    ):
        print(f"  in {workload} two give {speedup:.2f}x one (target 1.5x, {format_verdict(speedup >= 1.5)})")


def measure_stub_replicas(stack: ProcessStack) -> None:
    print(
        f"Scoring replaced by a wait of {STUB_LATENCY} s, "
        f"so one replica scores {1 / STUB_LATENCY:g} trials a second at most"
    )
    replace_workers(stack, {"evaluator": build_stub_command(STUB_LATENCY, 32)})
    speedup = (usage := run_campaign(stack, 4, 256)).rate * STUB_LATENCY
    print(
        f"  32 replicas, 4 rounds of 256 slots: {speedup:.1f}x (target 24x, {format_verdict(speedup >= 24)}); "
        f"{usage.format_cpu_per_trial()}"
    )


def measure_overhead(stack: ProcessStack) -> None:
    print("Proposer, gate and evaluator answer at once, which leaves the bus, the log, the rules and the planner")
    replace_workers(stack, dict.fromkeys(("proposer", "gate", "evaluator"), build_stub_command()))
    for rounds, slots in ((25, 20), (40, 250)):
        usage = run_campaign(stack, rounds, slots)
        summary = f"{1000 / usage.rate:.2f} ms a trial (target 5 ms, {format_verdict(usage.rate >= 200)})"
        print(f"  {rounds} rounds of {slots} slots: {summary}; {usage.format_cpu_per_trial()}")
        print(f"    the curator's core would be full at {rounds * slots / usage.cpu['curator']:.0f} trials a second")
    start = time.perf_counter()
    trials = len(run_cli_json("replay", usage.status["id"]))
    seconds = time.perf_counter() - start
    print(f"  `replay --json` of {trials:,} trials: {seconds:.1f} s (target 10 s, {format_verdict(seconds < 10)})")


@contextmanager
def _start_stack() -> Iterator[ProcessStack]:
    with tempfile.TemporaryDirectory(prefix="alphalode-") as home:
        os.environ.update(ALPHALODE_HOME=home, ALPHALODE_URL="")
        if SHARED.is_dir():
            import_csi300()
        else:
            alphalode.simulate(DATA_NAME, members=50, years=11)
        defaults = {"ACK_WAIT": "", "PATROL": ""}
        with run_process_stack(Path(home), ["curator", "planner", "proposer", "gate"], defaults) as stack:
            yield stack


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The services must stop with this process.
    with _start_stack() as stack:
        for name, part in {
            "replicas": measure_real_replicas,
            "waiting": measure_stub_replicas,
            "overhead": measure_overhead,
        }.items():
            if part is measure_real_replicas and not SHARED.is_dir():
                print("csi300 is absent, so real replicas are not measured")
            elif name in (sys.argv[1:] or [name]):
                part(stack)


if __name__ == "__main__":
    main()
