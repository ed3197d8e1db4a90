"""Implements `up`: runs nats-server and each service as a process on loopback, and restarts any that exits."""

import ctypes
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from alphalode_common.bus.subjects import build_nats_users
from alphalode_common.errors import BadInput
from alphalode_common.settings import SERVICES, WORKERS, Settings, is_loopback, split_address
from alphalode_common.storage.home import HomeDirectory, write_private_file

STARTUP_TIMEOUT = 120
MIN_RESTART_INTERVAL = 0.5
CURATOR_SHUTDOWN_TIMEOUT = 3
_PR_SET_PDEATHSIG = 1
# Children do not inherit these ALPHALODE_* variables, which may refer to another installation.
_EXCLUDED_VARIABLE_PREFIXES = ("URL", "CA", "TOKEN", "LISTEN", "TLS_")


@dataclass
class ChildProcess:
    service: str
    command: list[str]
    environment: Mapping[str, str]
    process: subprocess.Popen[bytes] | None = None
    start_time: float = 0.0

    def ensure_running(self) -> bool:
        """Start the process unless it is running or was started within MIN_RESTART_INTERVAL.

        Return whether it was started.
        """
        if self.process and (self.process.poll() is None or time.monotonic() - self.start_time < MIN_RESTART_INTERVAL):
            return False
        self.start_time = time.monotonic()
        self.process = subprocess.Popen(
            self.command,
            env=_get_inherited_environment() | dict(self.environment),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            start_new_session=True,  # Only the supervisor receives Ctrl-C, and it stops the children in order.
            preexec_fn=_set_parent_death_signal if sys.platform == "linux" else None,
        )
        return True

    def is_ready(self) -> bool:
        """Return whether /readyz succeeds.

        NATS has no probe and counts as ready, because no service is ready without it.
        """
        address = self.environment.get("ALPHALODE_MONITOR")
        return not address or probe_endpoint(address, "/readyz")


def probe_endpoint(address: str, path: str) -> bool:
    """Return whether a GET of `path` at `address` returns HTTP 200."""
    with suppress(OSError, HTTPException), closing(HTTPConnection(address, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == HTTPStatus.OK
    return False


def _get_inherited_environment() -> dict[str, str]:
    excluded_prefixes = tuple(f"ALPHALODE_{prefix}" for prefix in _EXCLUDED_VARIABLE_PREFIXES)
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(excluded_prefixes)}


def _set_parent_death_signal() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def find_nats_server() -> str:
    if not (executable := shutil.which("nats-server", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")):
        raise BadInput("nats-server is not installed: `apt-get install nats-server`, or `brew install nats-server`")
    return executable


def find_free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def create_children(settings: Settings, evaluator_count: int) -> list[ChildProcess]:
    """Return the unstarted processes of the stack, with new passwords and tokens, and write the NATS configuration."""
    if settings.monitor and not is_loopback(split_address(settings.monitor)[0]):
        raise BadInput(f"`up` listens on loopback only, but ALPHALODE_MONITOR is {settings.monitor}")
    names = [*SERVICES, *["evaluator"] * (evaluator_count - 1)]
    nats_port, curator_port, *monitor_ports = find_free_ports(2 + len(names))
    passwords, tokens = ({name: secrets.token_hex(24) for name in SERVICES} for _ in range(2))
    config_path, url = settings.home / "nats.conf", f"127.0.0.1:{curator_port}"
    nats_config = {
        "listen": f"127.0.0.1:{nats_port}",
        "jetstream": {"store_dir": str(settings.home / "nats")},
        "authorization": {"users": build_nats_users(passwords)},
    }
    write_private_file(config_path, json.dumps(nats_config, indent=1, ensure_ascii=False))

    def create_service_process(name: str, monitor_port: int) -> ChildProcess:
        variables = {
            "HOME": str(settings.home),
            "NATS_URL": f"nats://127.0.0.1:{nats_port}",
            "NATS_PASSWORD": passwords[name],
            "TOKEN": tokens[name],
            "THREADS": str(max(1, settings.threads // evaluator_count)),
            "MONITOR": (name == "curator" and settings.monitor) or f"127.0.0.1:{monitor_port}",
            "MODELS": settings.models if isinstance(settings.models, str) else json.dumps(settings.models),
            "LOG_LEVEL": settings.log_level if "log_level" in settings.model_fields_set else "warning",
        }
        variables |= (
            {"LISTEN": url, "TOKENS": json.dumps({worker: tokens[worker] for worker in WORKERS})}
            if name == "curator"
            else {"URL": url}
        )
        environment = {f"ALPHALODE_{key}": value for key, value in variables.items()}
        return ChildProcess(name, [sys.executable, "-m", "alphalode", "serve", name], environment)

    nats = ChildProcess(
        "nats", [find_nats_server(), "--config", str(config_path), "--log", str(settings.home / "nats.log")], {}
    )
    return [nats, *map(create_service_process, names, monitor_ports, strict=False)]


@contextmanager
def _lock_home(home: HomeDirectory) -> Iterator[None]:
    """Hold the supervisor lock of `home`. Raise `BadInput` if a supervisor or a curator is already running there."""
    supervisor_lock = home.acquire_supervisor_lock()
    if not supervisor_lock or not (curator_lock := home.acquire_curator_lock()):
        raise BadInput(f"a curator is already running in {home.root}")
    curator_lock.release()
    # The event log is the source of truth, so bus state is disposable.
    shutil.rmtree(Path(home.root, "nats"), ignore_errors=True)
    try:
        yield
    finally:
        home.remove_address()
        supervisor_lock.release()


def run_stack(settings: Settings, evaluator_count: int, on_ready: Callable[[list[dict[str, object]]], None]) -> None:
    """Run the stack until interrupted.

    `on_ready` receives the processes once the curator and every worker are ready.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with _lock_home(HomeDirectory(settings.home)):
        processes = create_children(settings, evaluator_count)
        try:
            _supervise_children(processes, on_ready)
        except KeyboardInterrupt:
            pass
        finally:
            for signal_number in (signal.SIGINT, signal.SIGTERM):  # A second Ctrl-C must not leave orphan processes.
                signal.signal(signal_number, signal.SIG_IGN)
            _stop_children(processes)


def _stop_children(processes: list[ChildProcess]) -> None:
    """Stop `processes`, the curator first and NATS last, since workers warn when they lose it.

    The curator gets CURATOR_SHUTDOWN_TIMEOUT seconds to close its log and flush its spans.
    """
    for child in sorted(processes, key=lambda child: (child.service != "curator", child.service == "nats")):
        if not child.process:
            continue
        if child.service == "curator":
            child.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(CURATOR_SHUTDOWN_TIMEOUT)
        child.process.kill()
        child.process.wait()


def _supervise_children(processes: list[ChildProcess], on_ready: Callable[[list[dict[str, object]]], None]) -> None:
    deadline, waiting = time.monotonic() + STARTUP_TIMEOUT, processes
    while waiting:
        for child in processes:
            has_bad_input = child.process and child.process.poll() == 2  # A restart cannot fix exit code 2.
            if has_bad_input or (time.monotonic() > deadline and child in waiting):
                raise BadInput(f"the {child.service} did not start; see its log messages above")
            child.ensure_running()
        time.sleep(0.1)
        waiting = [child for child in waiting if not child.is_ready()]
    on_ready([{"service": child.service, "pid": child.process and child.process.pid} for child in processes])
    while True:
        time.sleep(0.1)
        for child in processes:
            if child.ensure_running() and child.process:
                print(f"{child.service} exited, and was restarted as process {child.process.pid}", file=sys.stderr)
