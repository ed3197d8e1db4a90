"""Runs a small campaign against a real llama.cpp server. The LLM is tiny, so this checks only the protocol."""

import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from contextlib import suppress
from pathlib import Path

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_runtime.supervisor import find_free_ports

ROUNDS, SLOTS = 2, 1


def wait_until_ready(url, server):
    while server.poll() is None:
        with suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5):
            return
        time.sleep(0.5)
    sys.exit("llama-server exited before it was ready")


def run_campaign(url):
    alphalode.simulate("market", members=60, years=6, effects=2, rank_ic=0.08)
    status = alphalode.run(f"""
        name = "llama"
        data = "market"
        rounds = {ROUNDS}
        slots = {SLOTS}
        model = {{ url = "{url}/v1", name = "small", max_tokens = 200, retries = 1, concurrency = 1 }}
        gate = {{ fixes = 1 }}
        search = {{ distil_every = 1 }}
    """)
    trials = alphalode.ledger("llama").to_dicts()
    for trial in trials:
        print(trial["trial"], trial["status"], trial["reason"][:160])
    calls = Counter(call.role for event in fetch_events("llama") for call in event.calls)
    print(f"{status['tokens']} tokens in {status['seconds']:.0f} s; calls: {dict(calls)}")
    assert status["stopped_because"] == "rounds", status
    assert len(trials) == ROUNDS * SLOTS
    assert all(trial["reason"] for trial in trials)
    assert calls["planner"] and calls["distiller"] and calls["proposer"] >= len(trials)


def main(directory):
    [port] = find_free_ports(1)
    command = [directory / "server/bin/llama-server", "-m", directory / "model.gguf", "--alias", "small", "-c", "8192"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--parallel", "1"]
    with (
        tempfile.TemporaryDirectory() as home,
        (directory / "server.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        os.environ["ALPHALODE_HOME"] = home
        try:
            wait_until_ready(f"http://127.0.0.1:{port}", server)
            run_campaign(f"http://127.0.0.1:{port}")
        finally:
            server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
