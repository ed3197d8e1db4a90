"""Checks that a campaign on real NATS with seeded faults gives the same ledger as a fault-free run.

python tests/support/chaos.py [--faults 100] [--seed 0]

The campaign runs until the last fault is injected. Each fault waits for the curator to send a new task, so it
interrupts work in progress, often while the stack is still recovering from the previous fault.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.mechanism_script import generate_mechanism_reply
from support.process_stack import ACK_WAIT, HANG_TIMEOUT, call_with_retries, run_process_stack
from support.product import build_campaign_toml, wait_until
from support.scripted_llm import RawReply, run_scripted_llm

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.settings import SERVICES
from alphalode_proto import envelope

MARKET = {"seed": 1, "members": 60, "years": 10, "effects": 3, "rank_ic": 0.1}
SLOTS = 10
MODEL_TIMEOUT = 2.5
MINING_SERVICES = ("planner", "proposer", "gate", "evaluator")


class FaultyScript:
    """The mechanism script, with a queue of faults that precede or replace its next replies."""

    def __init__(self):
        self._pending_faults = []
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            fault = self._pending_faults.pop() if self._pending_faults else None
        return (fault and fault()) or generate_mechanism_reply(request)

    def inject_fault(self, fault, call_count):
        """Apply `fault` to the next `call_count` calls, and return when they have all arrived."""
        self._pending_faults += [fault] * call_count
        wait_until(lambda: not self._pending_faults, HANG_TIMEOUT)


class FaultInjector:
    def __init__(self, stack, model, rng, executor):
        self._stack, self._model, self._rng, self._executor = stack, model, rng, executor
        self.ingest_jobs = []
        self.faults_by_name = {
            **{f"kill -9 of the {name}": partial(self._kill_service, name) for name in ("curator", *MINING_SERVICES)},
            "kill -9 of ingest": self._kill_ingest,
            "kill -9 of NATS": partial(self._kill_service, "nats"),
            "NATS loses its storage": self._delete_nats_storage,
            "duplicated messages": partial(self._duplicate_messages, 8),
            "messages from rounds ago": partial(self._duplicate_messages, 400),
            "delayed messages": partial(self._pause_process, ["nats"]),
            "a worker frozen beyond ack_wait": partial(self._pause_process, MINING_SERVICES),
            "a handler slower than ack_wait": partial(self._inject_llm_fault, partial(time.sleep, 1.5 * ACK_WAIT), 2),
            "the model times out": partial(self._inject_llm_fault, partial(time.sleep, MODEL_TIMEOUT + 0.2), 2),
            "the model answers 429": partial(self._inject_llm_fault, lambda: RawReply("slow down", status=429), 12),
            "the model answers 500": partial(self._inject_llm_fault, lambda: RawReply("out of order", status=500), 12),
        }

    def _wait_for_work(self, name=""):
        self._stack.tap.wait_for_new_request(name if name in MINING_SERVICES else self._rng.choice(MINING_SERVICES))
        time.sleep(self._rng.uniform(0, 0.02))

    def _choose_process(self, name):
        return self._rng.choice(
            sorted(process_name for process_name in self._stack.processes if process_name.split()[0] == name)
        )

    def _kill_service(self, name):
        self._wait_for_work(name)
        self._stack.restart(self._choose_process(name))

    def _kill_ingest(self):
        """A campaign does not use ingest, so this submits a separate ingest job, which must also succeed."""
        self._wait_for_work()
        job = partial(call_with_retries, alphalode.simulate, f"errand{len(self.ingest_jobs)}", members=30, years=3)
        self._stack.tap.wait_for_new_request("ingest", lambda: self.ingest_jobs.append(self._executor.submit(job)))
        time.sleep(self._rng.uniform(0, 0.02))
        self._stack.restart("ingest")

    def _delete_nats_storage(self):
        self._wait_for_work()
        self._stack.delete_nats_storage()

    def _duplicate_messages(self, recent_count):
        self._wait_for_work()
        messages = self._stack.tap.get_recent_messages()[-recent_count:]
        self._stack.tap.publish([messages[int(self._rng.random() * len(messages))] for _ in range(8)])

    def _pause_process(self, names):
        self._wait_for_work(name := self._rng.choice(names))
        self._stack.send_signal(process := self._choose_process(name), signal.SIGSTOP)
        time.sleep(self._rng.uniform(1.1, 1.4) * ACK_WAIT)
        self._stack.send_signal(process, signal.SIGCONT)

    def _inject_llm_fault(self, fault, max_calls):
        self._wait_for_work("proposer")
        self._model.inject_fault(fault, self._rng.randint(1, max_calls))


def _build_chaos_campaign(server, rounds):
    model = f'{{ url = "{server.url}", name = "scripted", timeout = {MODEL_TIMEOUT}, retries = 1 }}'
    return build_campaign_toml("chaos", "market", rounds, SLOTS, f'preset = "mechanism"\nmodel = {model}')


def _read_outcome():
    """Return the ledger, and the number of events of each kind for each trial."""
    event_counts = Counter((event.trial, envelope.get_kind(event)) for event in fetch_events("chaos") if event.trial)
    return alphalode.ledger("chaos").to_dicts(), event_counts


def run_with_faults(directory, faults, seed, report_progress=lambda _: None):
    """Inject `faults` faults into a campaign, and return their counts by kind and the ledger.

    Raise AssertionError on a hang, or on a difference from the fault-free run.
    """
    rng, model = random.Random(seed), FaultyScript()
    (home := directory / "disturbed").mkdir()
    with run_scripted_llm(model) as server:
        with (
            run_process_stack(home, [*SERVICES, "evaluator 2"]) as stack,
            stack.tap.record_messages(),
            ThreadPoolExecutor() as executor,
        ):
            alphalode.simulate("market", **MARKET)
            alphalode.run(_build_chaos_campaign(server, 100_000), wait=False)
            injector = FaultInjector(stack, model, rng, executor)
            kinds = list(injector.faults_by_name)
            plan = [kind for _ in range(0, faults, len(kinds)) for kind in rng.sample(kinds, len(kinds))][:faults]
            for number, kind in enumerate(plan, 1):
                injector.faults_by_name[kind]()
                report_progress(f"{number:3} {kind}")
            assert all(job.result(HANG_TIMEOUT)["bars"] for job in injector.ingest_jobs)
            status = call_with_retries(alphalode.status, "chaos")
            assert status["state"] != "stopped", status
            alphalode.resume("chaos", wait=False, rounds=status["round"])
            wait_until(lambda: alphalode.status("chaos")["state"] == "stopped", HANG_TIMEOUT)
            rounds, (ledger, event_counts) = alphalode.status("chaos")["round"], _read_outcome()
            assert alphalode.verify()["faults"] == []
            assert [name for name, process in stack.processes.items() if process.poll() is not None] == []
        with patch.dict(os.environ, ALPHALODE_HOME=str(directory / "undisturbed")), alphalode.connect():
            alphalode.simulate("market", **MARKET)
            alphalode.run(_build_chaos_campaign(server, rounds))
            expected_ledger, expected_event_counts = _read_outcome()
    assert len({row["trial"] for row in ledger}) == len(ledger) == rounds * SLOTS
    for row, expected_row in zip(ledger, expected_ledger, strict=True):
        assert row == expected_row, f"{row}\ndiffers from the fault-free\n{expected_row}"
    assert event_counts == expected_event_counts
    return Counter(plan), ledger


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new directory for the homes and each process's output")
    options, start_time = parser.parse_args(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the child processes on SIGTERM too.
    # Isolate the run from the developer's own curator.
    for name in [name for name in os.environ if name.startswith("ALPHALODE_")]:
        del os.environ[name]

    def print_progress(line):
        print(f"{time.monotonic() - start_time:4.0f} s {line}", flush=True)

    with tempfile.TemporaryDirectory(prefix="alphalode-chaos-") as temp_directory:
        (directory := options.keep or Path(temp_directory)).mkdir(exist_ok=True)
        kinds, ledger = run_with_faults(directory.absolute(), options.faults, options.seed, print_progress)
    outcomes = ", ".join(f"{count} {status}" for status, count in Counter(row["status"] for row in ledger).items())
    print_progress(f"{kinds.total()} faults of {len(kinds)} kinds; {len(ledger)} trials ({outcomes}), no difference")


if __name__ == "__main__":
    main()
