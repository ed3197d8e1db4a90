"""Reads each container's configuration from the output of kustomize and docker-compose."""

import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import yaml

from alphalode_common.settings import SERVICES

ROOT = Path(__file__).parents[2]
K8S = ROOT / "deploy" / "k8s"
OVERLAYS = sorted(path.name for path in (K8S / "overlays").iterdir())


@dataclass(frozen=True)
class Container:
    name: str
    command: list
    environment: dict
    user: int
    writable_paths: list  # mount paths
    files: dict  # Read-only mounts: the text of each path.
    ready: object  # The readiness probe: (port, path), or a command.


def run_tool(name, *arguments, stdin_text=None, check=True):
    if not shutil.which(name):
        pytest.skip(f"{name} is not on PATH; deploy/tools.sh installs it")
    result = subprocess.run([name, *map(str, arguments)], input=stdin_text, capture_output=True, text=True, timeout=120)
    assert not (check and result.returncode), result.stderr
    return result


def generate_secrets(directory, *hosts):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    subprocess.run([ROOT / "deploy" / "secrets.sh", *hosts], env=os.environ | {"SECRETS": str(directory)}, check=True)
    return directory


def read_env_file(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


@cache
def build_kustomization(directory):
    return run_tool("kustomize", "build", directory).stdout


def load_objects(overlay, *kinds):
    documents = yaml.safe_load_all(build_kustomization(K8S / "overlays" / overlay))
    return {document["metadata"]["name"]: document for document in documents if document["kind"] in kinds}


def parse_dockerfile():
    """Return the environment, user and entry point of the Dockerfile's last stage."""
    last_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    environment = dict(re.findall(r"^ENV (?!PATH)(\w+)=(\S+)$", last_stage, re.MULTILINE))
    return (
        environment,
        int(re.search(r"^USER (\d+)", last_stage, re.MULTILINE)[1]),
        json.loads(last_stage.split("ENTRYPOINT ")[1].split("\n")[0]),
    )


def load_kubernetes_containers(secrets, overlay="gpt-oss-120b"):
    stores = {
        ("configMap", name): config_map["data"] for name, config_map in load_objects(overlay, "ConfigMap").items()
    }
    for secret in yaml.safe_load_all(build_kustomization(secrets)):
        stores["secret", secret["metadata"]["name"]] = {
            key: b64decode(text).decode() for key, text in secret["data"].items()
        }
    workloads = load_objects(overlay, "Deployment", "StatefulSet")
    return [_parse_workload(workloads[name], stores) for name in ("nats", *SERVICES)]


def _parse_workload(workload, stores):
    pod = workload["spec"]["template"]["spec"]
    [container] = pod["containers"]
    environment, _, entry_point = parse_dockerfile() if "command" not in container else ({}, 0, container["command"])
    for source in container["envFrom"]:
        [(kind, reference)] = source.items()
        environment |= stores[kind.removesuffix("Ref"), reference["name"]]
    for entry in container.get("env", ()):
        field = entry.get("valueFrom", {}).get("resourceFieldRef", {}).get("resource", ".").split(".")
        environment[entry["name"]] = entry["value"] if "value" in entry else container["resources"][field[0]][field[1]]
    volumes = {definition["name"]: definition for definition in pod["volumes"]}
    volumes |= {claim["metadata"]["name"]: {} for claim in workload["spec"].get("volumeClaimTemplates", ())}
    writable_paths, files = [], {}
    for mount in container["volumeMounts"]:
        volume = volumes[mount["name"]]
        if kind := next((key for key in ("secret", "configMap") if key in volume), None):
            content = stores[kind, volume[kind].get("secretName") or volume[kind]["name"]]
            files |= {f"{mount['mountPath']}/{key}": text for key, text in content.items()}
        else:
            writable_paths.append(mount["mountPath"])
    probe = container["readinessProbe"]["httpGet"]
    port = next(
        declared_port["containerPort"] for declared_port in container["ports"] if declared_port["name"] == probe["port"]
    )
    command, user = entry_point + container.get("args", []), pod["securityContext"]["runAsUser"]
    return Container(
        workload["metadata"]["name"], command, environment, user, writable_paths, files, (port, probe["path"])
    )


def load_compose_services(project):
    """Return the Compose services.

    `project` is a directory that replaces the checkout and has its own deploy/secrets.
    """
    arguments = ("--file", ROOT / "docker-compose.yml", "--project-directory", project, "--profile", "gpu")
    return json.loads(run_tool("docker-compose", *arguments, "config", "--format", "json").stdout)["services"]


def load_compose_containers(project):
    services, containers = load_compose_services(project), []
    for name in ("nats", *SERVICES):
        service = services[name]
        environment, user, entry_point = (
            ({}, int(service["user"].split(":")[0]), []) if name == "nats" else parse_dockerfile()
        )
        volumes = service.get("volumes", ())
        writable_paths = [volume["target"] for volume in volumes if volume["type"] == "volume"] + service.get(
            "tmpfs", []
        )
        bind_mounts = {volume["target"]: Path(volume["source"]) for volume in volumes if volume["type"] == "bind"}
        files = {target: (ROOT / source.relative_to(project)).read_text() for target, source in bind_mounts.items()}
        health_check = service.get("healthcheck", {}).get("test", [])[1:]
        environment |= service["environment"]
        containers.append(
            Container(name, entry_point + service["command"], environment, user, writable_paths, files, health_check)
        )
    return containers
