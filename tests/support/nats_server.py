"""A real nats-server on loopback: from testcontainers where Docker runs, and otherwise the local binary."""

import json
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from support.product import wait_until

from alphalode_runtime import supervisor

IMAGE = "nats:2.11-alpine"


@contextmanager
def run_nats_server(config=None):
    """Yield the URL of a new JetStream server. `config` is a dict of its settings, such as `authorization`."""
    with (_run_in_container if _is_docker_available() else _run_as_process)(config or {}) as (host, port):
        wait_until(lambda: _is_accepting_connections(host, port))
        yield f"nats://{host}:{port}"


@cache
def _is_docker_available():
    return bool(shutil.which("docker")) and not subprocess.run(["docker", "info"], capture_output=True).returncode


def _format_config(config, listen_address, store_directory):
    return json.dumps(
        config | {"listen": listen_address, "jetstream": config.get("jetstream", {}) | {"store_dir": store_directory}}
    )


@contextmanager
def _run_in_container(config):
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(IMAGE).with_env("CONFIG", _format_config(config, "0.0.0.0:4222", "/tmp/nats"))
    container.with_command(["sh", "-c", 'printf %s "$CONFIG" >/tmp/nats.conf && exec nats-server -c /tmp/nats.conf'])
    with container.with_bind_ports(4222, ("127.0.0.1", 0)):
        yield "127.0.0.1", int(container.get_exposed_port(4222))


@contextmanager
def _run_as_process(config):
    [port] = supervisor.find_free_ports(1)
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "nats.conf")
        config_path.write_text(_format_config(config, f"127.0.0.1:{port}", directory))
        with subprocess.Popen(
            [supervisor.find_nats_server(), "--config", config_path], stderr=subprocess.DEVNULL
        ) as server:
            try:
                yield "127.0.0.1", port
            finally:
                server.kill()


def _is_accepting_connections(host, port):
    with suppress(OSError), socket.create_connection((host, port), timeout=1) as connection:
        return connection.recv(4) == b"INFO"
    return False
