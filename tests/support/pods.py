"""Runs containers as local processes with their command, environment and user, and with remapped mounts and hosts."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator
from support.product import wait_until

from alphalode_factors.engine import kernels
from alphalode_runtime import supervisor

_PROGRAMS = {"python": sys.executable, "alphalode": str(Path(sys.executable).with_name("alphalode"))}


def _build_setpriv_command(user):
    """Return a command prefix that runs as `user`, who can write only to files that it owns.

    The process can read every file, because the interpreter may be in root's home directory.
    """
    read_capabilities = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
    return [
        shutil.which("setpriv") or "setpriv",
        f"--reuid={user}",
        f"--regid={user}",
        "--clear-groups",
        *read_capabilities,
    ]


@cache
def can_change_user():
    return (
        bool(shutil.which("setpriv"))
        and not subprocess.run([*_build_setpriv_command(10001), "true"], capture_output=True).returncode
    )


class Pods:
    def __init__(self, root, containers, external_hosts):
        """`external_hosts` maps each HOST:PORT that is not one of `containers` to its local replacement."""
        self.root, self.processes = root, {}
        self.containers = {container.name: container for container in containers}
        self.ports = dict(
            zip((4222, 8222, 7443, *self.containers), supervisor.find_free_ports(3 + len(containers)), strict=True)
        )
        self._external_hosts = external_hosts

    def get_address(self, name, port):
        return f"127.0.0.1:{self.ports[name if port == 8080 else port]}"

    def rewrite_paths_and_hosts(self, name, text):
        container = self.containers[name]
        mounts = "|".join(map(re.escape, [*container.writable_paths, *container.files]))
        text = re.sub(rf"(?<![\w/])({mounts})\b", lambda match: f"{self.root / name}{match[0]}", text)
        text = re.sub(r"\bcurator:7443", f"localhost:{self.ports[7443]}", text)
        text = re.sub(
            r"\b(?:nats|0\.0\.0\.0|127\.0\.0\.1):(\d{4})\b", lambda match: self.get_address(name, int(match[1])), text
        )
        for host, replacement in self._external_hosts.items():
            text = text.replace(host, replacement)
        return text

    def create_mounts(self, name):
        container, directory = self.containers[name], self.root / name
        for path in container.writable_paths:
            Path(f"{directory}{path}").mkdir(parents=True)
        for path, text in container.files.items():
            Path(f"{directory}{path}").parent.mkdir(parents=True, exist_ok=True)
            Path(f"{directory}{path}").write_text(self.rewrite_paths_and_hosts(name, text))
        # Prefill the kernel cache, as in a restarted pod. Compiling would take a minute.
        if name == "evaluator":
            source = Path(kernels.__file__)
            cache_directory = self.get_kernel_cache_path() / UserProvidedCacheLocator.get_suitable_cache_subpath(
                str(source)
            )
            cache_directory.mkdir(parents=True)
            for file in source.parent.glob("__pycache__/*.nb[ic]"):
                shutil.copy(file, cache_directory)
        for path in container.writable_paths if can_change_user() else ():
            for entry in (Path(f"{directory}{path}"), *Path(f"{directory}{path}").rglob("*")):
                os.chown(entry, container.user, container.user)

    def get_kernel_cache_path(self):
        return Path(
            self.rewrite_paths_and_hosts("evaluator", self.containers["evaluator"].environment["NUMBA_CACHE_DIR"])
        )

    def spawn(self, name, command, extra_environment=None, **options):
        container = self.containers[name]
        program = supervisor.find_nats_server() if command[0] == "nats-server" else _PROGRAMS[command[0]]
        arguments = [program, *(self.rewrite_paths_and_hosts(name, argument) for argument in command[1:])]
        environment = {key: self.rewrite_paths_and_hosts(name, value) for key, value in container.environment.items()}
        # The image holds the embedding model, which a test must not download.
        environment |= {
            "HOME": "/nonexistent",
            "TMPDIR": self.rewrite_paths_and_hosts(name, "/tmp"),
            "ALPHALODE_EMBEDDING": "none",
        }
        environment |= {key: value for key, value in os.environ.items() if key == "LD_LIBRARY_PATH"}
        user = _build_setpriv_command(container.user) if can_change_user() else []
        return subprocess.Popen([*user, *arguments], env=environment | (extra_environment or {}), cwd="/", **options)

    def start(self, name, extra_environment=None):
        with (self.root / f"{name}.log").open("a") as log:
            self.processes[name] = self.spawn(
                name, self.containers[name].command, extra_environment, stdout=log, stderr=log
            )

    def read_log(self, name):
        return (self.root / f"{name}.log").read_text()

    def is_ready(self, name):
        assert self.processes[name].poll() is None, self.read_log(name)
        match self.containers[name].ready:
            case (int(port), path):
                return supervisor.probe_endpoint(self.get_address(name, port), path)
            case [_, *_] as command:
                # Avoids most runs of the slow probe command.
                listening = supervisor.probe_endpoint(self.get_address(name, 8080), "/livez")
                return listening and not self.spawn(name, command, stderr=subprocess.DEVNULL).wait()
        return True


@contextmanager
def run_pods(containers, external_hosts, extra_environment=None):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        pods = Pods(Path(directory), containers, external_hosts)
        try:
            for name in pods.containers:
                pods.create_mounts(name)
                pods.start(name, (extra_environment or {}).get(name))
            for name in pods.containers:
                wait_until(lambda name=name: pods.is_ready(name), 120)
            yield pods
        finally:
            for process in pods.processes.values():
                process.kill()
                process.wait()
