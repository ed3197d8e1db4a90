"""Runs a function in Qlib's own virtual environment."""

import inspect
import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from alphalode_portfolio.qlib_adapter.environment import QlibError, require_qlib


def skip_without_qlib():
    try:
        require_qlib()
    except QlibError:
        pytest.skip("Qlib is not installed: `make qlib` installs it")


def call_in_qlib(function, *arguments):
    """Return `function(*arguments)`. The function makes its own imports; arguments and result must be valid JSON."""
    call = f"json.dump({function.__name__}(*json.load(sys.stdin)), open('result.json', 'w'))"
    program = f"import json, sys\n{inspect.getsource(function)}\n{call}"
    with tempfile.TemporaryDirectory() as directory:
        command = [require_qlib(), "-c", program]
        subprocess.run(command, input=json.dumps(arguments), text=True, cwd=directory, check=True)
        return json.loads(Path(directory, "result.json").read_text())
