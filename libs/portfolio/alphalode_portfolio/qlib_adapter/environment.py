"""The virtual environment that Qlib runs in. Qlib has no build past Python 3.12, so it cannot share alphalode's."""

import os
import subprocess
import sys
from pathlib import Path

from alphalode_common.errors import BadInput
from alphalode_common.settings import load_settings

PYTHON_VERSION = "3.12"
REQUIREMENT = "pyqlib==0.9.7"  # The parity tests hold the native backtest to this release.
_MARKER_FILE = "alphalode-requirement.txt"  # Written last, so an interrupted installation counts as missing.


class QlibError(BadInput):
    """Qlib is not installed, or it failed."""


def _get_directory() -> Path:
    settings = load_settings()
    return settings.qlib_directory or settings.home / "qlib"


def _get_interpreter(directory: Path) -> Path:
    return directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _is_installed(directory: Path) -> bool:
    marker = directory / _MARKER_FILE
    return _get_interpreter(directory).exists() and marker.exists() and marker.read_text() == REQUIREMENT


def require_qlib() -> Path:
    """Return the interpreter of Qlib's environment. Raise `QlibError` if it is not installed."""
    if not _is_installed(directory := _get_directory()):
        raise QlibError(f"Qlib is not in {directory}: run `alphalode install-qlib` where the evaluator runs")
    return _get_interpreter(directory)


def install_qlib() -> Path:
    """Create Qlib's environment unless it exists, and return its interpreter. uv downloads Python 3.12 if needed."""
    directory = _get_directory()
    interpreter = _get_interpreter(directory)
    if not _is_installed(directory):
        _run_uv("venv", "--no-project", "--allow-existing", "--python", PYTHON_VERSION, directory)
        _run_uv("pip", "install", "--compile-bytecode", "--python", interpreter, REQUIREMENT)
        (directory / _MARKER_FILE).write_text(REQUIREMENT)
    return interpreter


def _run_uv(*arguments: str | Path) -> None:
    command = [sys.executable, "-m", "uv", "--quiet", "--no-config", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise QlibError(f"`uv {arguments[0]}` failed (uv comes with the `qlib` extra): {process.stderr.strip()[-500:]}")
