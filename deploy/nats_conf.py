"""Generates the deployed NATS configuration from the services' bus permissions."""

import json
from pathlib import Path

from alphalode_common.bus.subjects import get_permissions
from alphalode_common.settings import SERVICES

CONFIG_PATH = Path(__file__).parent / "k8s" / "base" / "nats.conf"
HEADER = """\
# Written by deploy/nats_conf.py. The passwords come from the environment.
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"
jetstream: {store_dir: "/tmp/nats", max_file_store: 1GB}
authorization: {users: [
"""


def render_user(service: str) -> str:
    permission_lines = "".join(
        f"    {action}: {json.dumps(subjects)}\n" for action, subjects in get_permissions(service).items()
    )
    return f"  {{user: {service}, password: $PASSWORD_{service.upper()}, permissions: {{\n{permission_lines}  }}}}\n"


def render_config() -> str:
    return HEADER + "".join(map(render_user, SERVICES)) + "]}\n"


if __name__ == "__main__":
    CONFIG_PATH.write_text(render_config())
