import json
import runpy
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from support.manifests import (
    K8S,
    OVERLAYS,
    ROOT,
    build_kustomization,
    generate_secrets,
    load_compose_services,
    load_kubernetes_containers,
    load_objects,
    parse_dockerfile,
    run_tool,
)
from support.product import wait_until

from alphalode_common.settings import SERVICES, WORKERS, Settings, load_settings
from alphalode_curator.rpc.server import check_listen_security
from alphalode_runtime.supervisor import find_free_ports

LLM_SERVICES = {"ingest", "planner", "proposer", "gate"}


def test_deployed_nats_permissions_match_the_code():
    generator = runpy.run_path(str(ROOT / "deploy" / "nats_conf.py"))
    assert generator["CONFIG_PATH"].read_text() == generator["render_config"](), "run deploy/nats_conf.py"


def test_every_setting_is_documented():
    manual = (ROOT / "docs" / "operating.md").read_text()
    assert [name for name in Settings.model_fields if f"`ALPHALODE_{name.upper()}`" not in manual] == []


def test_secrets_are_private_distinct_and_preserved(tmp_path):
    before = {file.name: file.read_text() for file in generate_secrets(tmp_path / "s").iterdir()}
    after = {
        file.name: file.read_text() for file in generate_secrets(tmp_path / "s", "a.example", "10.1.2.3").iterdir()
    }
    assert {name for name in before if before[name] != after[name]} == {"tls.crt", "tls.key", "tls.extensions"}
    credentials = [line.split("=")[1] for name in SERVICES for line in before[f"{name}.env"].splitlines()[:2]]
    assert len(set(credentials)) == 12
    assert not any(file.stat().st_mode & 0o077 for file in (tmp_path / "s").iterdir())
    for check in (("-verify_hostname", "a.example"), ("-verify_ip", "10.1.2.3"), ("-verify_hostname", "curator")):
        run_tool("openssl", "verify", "-CAfile", tmp_path / "s/ca.crt", *check, tmp_path / "s/tls.crt")


def test_compose_publishes_on_loopback_and_keeps_vllm_behind_a_profile(tmp_path):
    services = load_compose_services(tmp_path)
    assert set(services) == {"nats", *SERVICES, "jaeger", "vllm"}
    assert [name for name, service in services.items() if service.get("profiles")] == ["vllm"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert all(services[name]["read_only"] for name in SERVICES)
    assert {name for name in SERVICES if "model" in services[name]["networks"]} == LLM_SERVICES
    assert all(json.loads(services[name]["environment"]["ALPHALODE_MODELS"]) for name in WORKERS)


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_pod_has_a_security_context_probes_and_resources(overlay):
    for name, workload in load_objects(overlay, "Deployment", "StatefulSet").items():
        pod = workload["spec"]["template"]["spec"]
        [container] = pod["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"], name
        assert pod["automountServiceAccountToken"] is False, name
        assert {"livenessProbe", "readinessProbe"} <= set(container), name
        assert container["resources"]["requests"]["cpu"] and container["resources"]["limits"]["memory"], name
        if name in SERVICES:
            assert pod["securityContext"]["runAsUser"] == parse_dockerfile()[1] != 0
            assert pod["terminationGracePeriodSeconds"] > Settings().drain


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_each_pod_has_its_own_secrets_and_pinned_models(overlay, tmp_path):
    pods = {
        container.name: container.environment
        for container in load_kubernetes_containers(generate_secrets(tmp_path), overlay)
    }
    assert {name for name, environment in pods.items() if "ALPHALODE_MODEL_KEY" in environment} == LLM_SERVICES
    for name in WORKERS:
        assert list(json.loads(pods[name]["ALPHALODE_MODELS"]).values()) == ["ALPHALODE_MODEL_KEY"]
        for key, verifier in (("ALPHALODE_TOKEN", "curator"), ("ALPHALODE_NATS_PASSWORD", "nats")):
            assert {other for other, environment in pods.items() if pods[name][key] in environment.values()} == {
                name,
                verifier,
            }


def test_curator_manifest_passes_the_exposure_check(tmp_path, monkeypatch):
    [curator] = (
        container for container in load_kubernetes_containers(generate_secrets(tmp_path)) if container.name == "curator"
    )
    for key, value in curator.environment.items():
        monkeypatch.setenv(key, str(tmp_path / value.rpartition("/")[2]) if value in curator.files else value)
    settings = load_settings()
    check_listen_security(settings)
    assert settings.tls_cert and not settings.plaintext and set(settings.tokens) == set(WORKERS)


def _matches_selector(selector, labels):
    requirements = [(expression["key"], expression["values"]) for expression in selector.get("matchExpressions", ())]
    requirements += [(key, [value]) for key, value in selector.get("matchLabels", {}).items()]
    return all(labels.get(key) in values for key, values in requirements)


def test_network_policies_allow_only_the_used_routes():
    workloads = load_objects("gpt-oss-120b", "Deployment", "StatefulSet")
    labels = {name: workload["spec"]["template"]["metadata"]["labels"] for name, workload in workloads.items()}
    policies = [policy["spec"] for policy in load_objects("gpt-oss-120b", "NetworkPolicy").values()]
    assert any(not policy["podSelector"] and policy["policyTypes"] == ["Ingress", "Egress"] for policy in policies)

    def is_allowed(pod, direction, side, peer, port):
        return any(
            port in [entry["port"] for entry in rule["ports"]]
            and any(
                "podSelector" in entry and _matches_selector(entry["podSelector"], labels[peer])
                for entry in rule.get(side, [{"podSelector": {}}])
            )
            for policy in policies
            if _matches_selector(policy["podSelector"], labels[pod])
            for rule in policy.get(direction, ())
        )

    allowed_routes = {
        (source, target, port)
        for source in labels
        for target in labels
        for port in (4222, 7443, 8000, 8080, 8222)
        if is_allowed(source, "egress", "to", target, port) and is_allowed(target, "ingress", "from", source, port)
    }
    used_routes = [(SERVICES, "nats", 4222), (WORKERS, "curator", 7443), (LLM_SERVICES, "vllm", 8000)]
    assert allowed_routes == {(source, target, port) for sources, target, port in used_routes for source in sources}


@pytest.fixture
def kubectl(tmp_path):
    """A real API server and its etcd, on loopback."""
    if not all(map(shutil.which, ("kube-apiserver", "etcd", "kubectl"))):
        pytest.skip("kube-apiserver, etcd or kubectl is not on PATH; deploy/tools.sh installs them")
    (etcd_port, peer_port, port), token, key = find_free_ports(3), secrets.token_hex(16), tmp_path / "accounts.key"
    (tmp_path / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    run_tool("openssl", "genrsa", "-out", key, 2048)
    etcd = {
        "data-dir": tmp_path / "etcd",
        "listen-client-urls": f"http://127.0.0.1:{etcd_port}",
        "advertise-client-urls": f"http://127.0.0.1:{etcd_port}",
        "listen-peer-urls": f"http://127.0.0.1:{peer_port}",
    }
    server = {
        "etcd-servers": f"http://127.0.0.1:{etcd_port}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": tmp_path,
        "token-auth-file": tmp_path / "tokens",
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://localhost",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    connection_flags = (
        f"--server=https://127.0.0.1:{port}",
        f"--token={token}",
        f"--certificate-authority={tmp_path}/apiserver.crt",
    )

    def run_kubectl(*arguments, **options):
        return run_tool(
            "kubectl",
            "--kubeconfig=/dev/null",
            f"--cache-dir={tmp_path}/cache",
            *connection_flags,
            *arguments,
            **options,
        )

    with ExitStack() as stack, (tmp_path / "log").open("w") as log:
        for program, flags in (("etcd", etcd), ("kube-apiserver", server)):
            arguments = [program, *(f"--{name}={value}" for name, value in flags.items())]
            stack.callback(stack.enter_context(subprocess.Popen(arguments, stdout=log, stderr=log)).kill)
        wait_until(lambda: "Serving securely" in (tmp_path / "log").read_text(), 120)
        wait_until(lambda: not run_kubectl("get", "--raw=/readyz", check=False).returncode, 120)
        yield run_kubectl


def test_real_api_server_accepts_every_overlay(kubectl, tmp_path):
    """Warnings are errors, so each pod meets the `restricted` security standard that its namespace enforces."""
    apply = ("apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--filename=-")
    kubectl(*apply, stdin_text=(ROOT / "tests/e2e/deploy/scaled_object.yaml").read_text())
    kubectl("wait", "--for=condition=established", "crd/scaledobjects.keda.sh")
    for directory in (
        K8S / "base",
        *(K8S / "overlays" / overlay for overlay in OVERLAYS),
        generate_secrets(tmp_path / "secrets"),
    ):
        kubectl(*apply, stdin_text=build_kustomization(directory))
    created = kubectl("get", "deployments,statefulsets", "--namespace=alphalode", "--output=name").stdout.split()
    assert {name.partition("/")[2] for name in created} == {"nats", "vllm", *SERVICES}

    mutations = {
        "readinessProbe": "readynessProbe",
        "maxReplicaCount": "maxReplicas",
        "runAsUser: 10001": "runAsUser: 0",
    }
    for valid, invalid in mutations.items():
        result = kubectl(
            *apply,
            "--dry-run=server",
            stdin_text=build_kustomization(K8S / "base").replace(valid, invalid),
            check=False,
        )
        assert result.returncode and invalid.split(":")[0] in result.stderr
