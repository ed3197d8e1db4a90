"""Runs NATS and the services as processes that a test can kill, pause and observe."""

import asyncio
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import nats
from support.product import COMMAND, wait_until

import alphalode
from alphalode_common.bus.subjects import build_nats_users
from alphalode_common.settings import SERVICES, WORKERS
from alphalode_proto import v1 as pb
from alphalode_runtime.supervisor import find_free_ports, find_nats_server

ACK_WAIT = 1.0
HANG_TIMEOUT = 120  # seconds without progress that count as a hang


def call_with_retries(function, *arguments, **options):
    """Call `function`, and retry on Outage while the curator restarts, for up to HANG_TIMEOUT seconds."""

    def try_call():
        with suppress(alphalode.Outage):
            return [function(*arguments, **options)]

    return wait_until(try_call, HANG_TIMEOUT)[0]


def build_faulty_worker_command(fault):
    """Return the command of a worker with the injected `fault`: see faulty_worker.py."""
    return [sys.executable, str(Path(__file__).with_name("faulty_worker.py")), fault]


class ProcessStack:
    """NATS and service processes.

    A process name is its service, optionally with a space and a suffix: `evaluator 2`.
    """

    def __init__(self, home, settings):
        self.home = home
        self._settings = settings
        self.processes = {}
        self._commands = {}
        self._secrets = {name: secrets.token_hex(16) for name in (*SERVICES, "tap")}
        nats_port, curator_port = find_free_ports(2)
        self.nats_url, self.url = f"nats://127.0.0.1:{nats_port}", f"127.0.0.1:{curator_port}"
        accounts = build_nats_users({name: self._secrets[name] for name in SERVICES})
        config = {
            "listen": f"127.0.0.1:{nats_port}",
            "jetstream": {"store_dir": str(home / "nats")},
            "authorization": {"users": [*accounts, {"user": "tap", "password": self._secrets["tap"]}]},
        }
        (home / "nats.conf").write_text(json.dumps(config))
        self.tap = BusTap(self.nats_url, self._secrets["tap"])

    def build_environment(self, service, **overrides):
        variables = {"HOME": self.home, "NATS_URL": self.nats_url, "THREADS": 1, "ACK_WAIT": ACK_WAIT, "PATROL": 0.2}
        variables |= {"JOB_WAIT": HANG_TIMEOUT}  # Workers start slowly under load.
        variables |= {"NATS_PASSWORD": self._secrets[service], "TOKEN": self._secrets[service]}
        tokens = json.dumps({name: self._secrets[name] for name in WORKERS})
        variables |= {"LISTEN": self.url, "TOKENS": tokens} if service == "curator" else {"URL": self.url}
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("ALPHALODE_")}
        return inherited | {
            f"ALPHALODE_{key}": str(value) for key, value in (variables | self._settings | overrides).items()
        }

    def start(self, name, command=None, **overrides):
        service = name.split()[0]
        self._commands[name] = command = command or self._commands.get(name, COMMAND)
        arguments, environment = [find_nats_server(), "--config", self.home / "nats.conf"], None
        if service != "nats":
            arguments, environment = [*command, "serve", service], self.build_environment(service, **overrides)
        with self.get_output_path(name).open("ab") as output:
            self.processes[name] = subprocess.Popen(
                arguments, env=environment, stdout=output, stderr=output, process_group=0
            )

    def get_output_path(self, name):
        return self.home / f"{name}.txt"

    def send_signal(self, name, signal_number):
        with suppress(ProcessLookupError):
            os.killpg(self.processes[name].pid, signal_number)

    def kill(self, name):
        if name in self.processes:
            self.send_signal(name, signal.SIGKILL)
            self.processes.pop(name).wait()

    def restart(self, name, command=None, **overrides):
        self.kill(name)
        self.start(name, command, **overrides)

    def delete_nats_storage(self):
        self.kill("nats")
        shutil.rmtree(self.home / "nats", ignore_errors=True)
        self.start("nats")

    def is_serving(self):
        assert self.processes["curator"].poll() is None, self.get_output_path("curator").read_text()
        with suppress(alphalode.Outage):
            return [alphalode.status()]

    def patch_client_environment(self):
        return patch.dict(os.environ, ALPHALODE_URL=self.url, ALPHALODE_TOKEN=self._secrets["curator"])


@contextmanager
def run_process_stack(home, names, settings=None):
    """Yield a ProcessStack of NATS and the processes `names`. Python API calls inside the context go to its curator."""
    stack = ProcessStack(home, settings or {})
    try:
        for name in ("nats", *names):
            stack.start(name)
        with stack.patch_client_environment():
            wait_until(stack.is_serving, HANG_TIMEOUT)
            yield stack
    finally:
        for name in list(stack.processes):
            stack.kill(name)


class BusTap:
    """A subscriber that records every request and answer, and can republish them."""

    def __init__(self, url, password):
        self._messages = deque(maxlen=400)  # subject and payload
        self._new_request_counts = dict.fromkeys(WORKERS, 0)  # Requests with a task id not seen before.
        self._seen_task_ids = set()
        self._message_arrived = threading.Condition()
        self._options = {"servers": url, "user": "tap", "password": password, "max_reconnect_attempts": -1}
        self._loop = asyncio.new_event_loop()

    @contextmanager
    def record_messages(self):
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        try:
            self._client = self._run_coroutine(
                nats.connect(**self._options, reconnect_time_wait=0.05, error_cb=self._ignore_error)
            )
            self._run_coroutine(self._client.subscribe("alphalode.>", cb=self._record_message))
            try:
                yield
            finally:
                with suppress(nats.errors.Error, OSError):
                    self._run_coroutine(self._client.close())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()
            self._loop.close()

    def _run_coroutine(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(HANG_TIMEOUT)

    async def _ignore_error(self, _):
        pass

    async def _record_message(self, message):
        with self._message_arrived:
            self._messages.append((message.subject, message.data))
            if (service := message.subject.split(".")[1]) in WORKERS:
                tasks = {task.id for task in pb.Request.FromString(message.data).tasks}
                self._new_request_counts[service] += bool(tasks - self._seen_task_ids)
                self._seen_task_ids |= tasks
            self._message_arrived.notify_all()

    def wait_for_new_request(self, service, trigger=lambda: None):
        """Call `trigger`, then wait until `service` is sent a task id not seen before."""
        with self._message_arrived:
            previous_count = self._new_request_counts[service]
            trigger()
            assert self._message_arrived.wait_for(
                lambda: self._new_request_counts[service] > previous_count, HANG_TIMEOUT
            ), f"timed out waiting for a new request to the {service}"

    def get_recent_messages(self):
        with self._message_arrived:
            return list(self._messages)

    def publish(self, messages):
        for subject, payload in messages:
            self._run_coroutine(self._client.publish(subject, payload))
