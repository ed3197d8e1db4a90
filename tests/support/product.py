"""Helpers that drive the product's public interfaces: commands, campaign files and the local stack."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

from support.shared_data import SHARED
from typer.testing import CliRunner

import alphalode
from alphalode.cli import app

COMMAND = [sys.executable, "-m", "alphalode"]


def run_cli(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=240, check=False)


def run_cli_in_process(*arguments):
    """Run a command that must succeed, without the start-up time of a subprocess."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def run_cli_json(*arguments):
    result = run_cli(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def build_campaign_toml(name="c", data="small", rounds=3, slots=10, extra_toml=""):
    """Return the text of a campaign file. `extra_toml` holds additional keys, followed by any tables."""
    return f'name = "{name}"\ndata = "{data}"\nrounds = {rounds}\nslots = {slots}\n{extra_toml}\n'


def import_csi300():
    directory = SHARED / "data" / "csi300"
    alphalode.import_data(
        directory / "bars.parquet", "csi300", members=directory / "members.csv", benchmark=directory / "benchmark.csv"
    )


def wait_until(condition, timeout=60):
    """Return the first truthy result of `condition()`. Raise AssertionError after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.02)
    return result


@contextmanager
def run_local_stack(evaluator_count=1):
    """Run `alphalode up` in the current home, and yield the list of its processes."""
    with subprocess.Popen(
        [*COMMAND, "up", "--json", f"--evaluators={evaluator_count}"], stdout=subprocess.PIPE
    ) as stack:
        try:
            yield json.loads(stack.stdout.readline())["processes"]
        finally:
            stack.send_signal(signal.SIGINT)
            stack.wait(30)
