"""A remote client against services that run with the command, environment, user and mounts of their manifests."""

import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families
from support.manifests import (
    generate_secrets,
    load_compose_containers,
    load_kubernetes_containers,
    load_objects,
    read_env_file,
)
from support.mechanism_script import generate_mechanism_reply
from support.otlp_collector import run_otlp_collector
from support.pods import can_change_user, run_pods
from support.product import build_campaign_toml, run_cli, run_cli_json, wait_until
from support.research_report_fixtures import PROSE, respond_as_reader
from support.scripted_llm import MODEL, run_scripted_llm

import alphalode
from alphalode import connection
from alphalode.api.campaigns import fetch_events
from alphalode_common import grpc_client
from alphalode_common.settings import SERVICES, WORKERS
from alphalode_common.storage.blobs import BLOB_KINDS
from alphalode_proto import v1 as pb
from alphalode_proto.v1.api_pb2_grpc import BlobsStub
from alphalode_runtime.supervisor import probe_endpoint

TINY_MARKET = {"seed": 1, "members": 60, "years": 6, "effects": 3, "rank_ic": 0.08}


def generate_reply(request):
    return generate_mechanism_reply(request) or respond_as_reader(request)


def send_get_request(address, path, token=""):
    with closing(HTTPConnection(address, timeout=20)) as http:
        http.request("GET", path, headers={"authorization": f"Bearer {token}"})
        reply = http.getresponse()
        return reply.status, reply.read().decode()


def format_model_settings(url, variable="ALPHALODE_MODEL_KEY"):
    return f'preset = "mechanism"\nmodel = {{ url = "{url}", name = "{MODEL}", api_key_env = "{variable}" }}'


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The manifests' pods, and a client environment with the curator's URL, a token and the CA certificate."""
    secrets = generate_secrets(tmp_path_factory.mktemp("secrets"))
    containers, key = load_kubernetes_containers(secrets), read_env_file(secrets / "model.env")["ALPHALODE_MODEL_KEY"]
    with (
        run_scripted_llm(generate_reply, key) as model,
        run_otlp_collector() as otlp,
        pytest.MonkeyPatch.context() as patch,
    ):
        extra_environment = {
            "curator": {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"http://{otlp.address}"},
            "gate": {"ALPHALODE_DRAIN": "0"},
        }
        with run_pods(containers, {"http://vllm:8000/v1": model.url}, extra_environment) as pods:
            url, unused_home = f"https://localhost:{pods.ports[7443]}", tmp_path_factory.mktemp("user") / "home"
            client_settings = {"URL": url, "CA": secrets / "ca.crt", "HOME": unused_home}
            for name, value in (
                {f"ALPHALODE_{suffix}": setting for suffix, setting in client_settings.items()}
                | read_env_file(secrets / "user.env")
            ).items():
                patch.setenv(name, str(value))
            alphalode.simulate("tiny", **TINY_MARKET)
            yield SimpleNamespace(pods=pods, model=model, otlp=otlp, secrets=secrets, url=url, key=key)
            assert not unused_home.exists()


@pytest.fixture(scope="module")
def remote_campaign(cluster, tmp_path_factory):
    """Upload bars and a research report, and run a campaign on them with the operator's LLM."""
    directory = tmp_path_factory.mktemp("desk")
    alphalode.export_data("tiny", directory / "bars.parquet")
    alphalode.import_data(directory / "bars.parquet", "sent")
    (directory / "note.txt").write_text(PROSE * 5)
    options = {"model_url": cluster.model.url, "model_name": MODEL, "api_key_env": "ALPHALODE_MODEL_KEY"}
    read_results, statuses = alphalode.read(directory / "note.txt", **options), []
    status = alphalode.run(
        build_campaign_toml("far", "sent", 2, 6, format_model_settings(cluster.model.url)), statuses.append
    )
    return SimpleNamespace(read=read_results, status=status, seen=statuses)


def open_channel(cluster, token):
    return grpc_client.open_channel(cluster.url, token, cluster.secrets / "ca.crt")


def get_token(cluster, service):
    return read_env_file(cluster.secrets / f"{service}.env")["ALPHALODE_TOKEN"]


def get_error_code(action):
    with pytest.raises(grpc.RpcError) as raised:
        action()
    return raised.value.code()


def test_remote_client_runs_a_campaign_over_tls(cluster, remote_campaign):
    assert remote_campaign.read[0]["kept"] == 1
    assert (remote_campaign.status["trials"], remote_campaign.status["stopped_because"]) == (12, "rounds")
    assert any(status["state"] == "running" for status in remote_campaign.seen)
    rows = run_cli_json("ledger", "far")
    assert len(rows) == 12 and {row["author"] for row in rows} == {MODEL}
    assert {request.authorization for request in cluster.model.requests_received} == {f"Bearer {cluster.key}"}


def test_the_pods_can_write_only_to_their_volumes(cluster):
    if not can_change_user():
        pytest.skip("only root, with setpriv, can run the pods as their own user")
    for name, process in cluster.pods.processes.items():
        assert "Uid:\t10001\t10001" in Path(f"/proc/{process.pid}/status").read_text(), name
    command = ["python", "-c", "import alphalode, pathlib; pathlib.Path(alphalode.__file__).open('a')"]
    assert b"PermissionError" in cluster.pods.spawn("gate", command, stderr=subprocess.PIPE).communicate()[1]


def test_curator_with_an_untrusted_certificate_receives_no_token(cluster, monkeypatch):
    monkeypatch.delenv("ALPHALODE_CA")
    monkeypatch.setattr(connection, "REMOTE_RETRY_TIMEOUT", 0.01)
    with pytest.raises(alphalode.Outage, match="ALPHALODE_CA"):
        alphalode.status()


def test_a_wrong_token_is_bad_input(cluster, monkeypatch):
    monkeypatch.setenv("ALPHALODE_TOKEN", "not-the-right-token")
    result = run_cli("status")
    assert result.returncode == 2 and "ALPHALODE_TOKEN" in result.stderr and "not-the-right" not in result.stderr


def list_grpc_methods():
    modules = [import_module(f"{pb.__name__}.{path.stem}_pb2") for path in Path(pb.__file__).parent.glob("*.proto")]
    services = [service for module in modules for service in module.DESCRIPTOR.services_by_name.values()]
    return [f"/{service.full_name}/{method.name}" for service in services for method in service.methods]


def test_every_call_needs_a_token_and_workers_can_access_only_blobs(cluster, remote_campaign):
    methods = list_grpc_methods()
    assert len(methods) > 15
    for caller in ("", "wrong", *WORKERS):
        with open_channel(cluster, get_token(cluster, caller) if caller in WORKERS else caller) as channel:
            codes = {
                method: get_error_code(lambda method=method: list(channel.unary_stream(method)(b"")))
                for method in methods
            }
            if caller in WORKERS:
                del codes["/alphalode.v1.Blobs/Download"]  # Permitted, but the empty blob name is bad input.
            expected = grpc.StatusCode.PERMISSION_DENIED if caller in WORKERS else grpc.StatusCode.UNAUTHENTICATED
            assert {method: code for method, code in codes.items() if code != expected} == {}
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            assert health.status == health_pb2.HealthCheckResponse.SERVING


@pytest.mark.parametrize(("service", "readable"), [("planner", {"memory"}), ("proposer", set()), ("gate", {"factors"})])
def test_llm_services_cannot_read_bars_or_results(cluster, service, readable):
    with (
        open_channel(cluster, get_token(cluster, "curator")) as user_channel,
        open_channel(cluster, get_token(cluster, service)) as service_channel,
    ):
        for kind in BLOB_KINDS:
            name = grpc_client.upload_blob(BlobsStub(user_channel), kind, [b"content"])
            if kind in readable:
                assert list(grpc_client.download_blob(BlobsStub(service_channel), name)) == [b"content"]
            else:
                assert (
                    get_error_code(lambda name=name: list(grpc_client.download_blob(BlobsStub(service_channel), name)))
                    == grpc.StatusCode.PERMISSION_DENIED
                )
            if kind != "calls":
                assert (
                    get_error_code(lambda kind=kind: grpc_client.upload_blob(BlobsStub(service_channel), kind, [b"x"]))
                    == grpc.StatusCode.PERMISSION_DENIED
                )


def test_user_cannot_send_a_secret_to_an_unpinned_server(cluster, tmp_path):
    (report := tmp_path / "note.txt").write_text("Another note. " + PROSE * 5)
    with run_scripted_llm(generate_reply) as unpinned_server:
        for url, variable in (
            (unpinned_server.url, "ALPHALODE_MODEL_KEY"),
            (unpinned_server.url, ""),
            (cluster.model.url, "HOME"),
        ):
            with pytest.raises(alphalode.BadInput, match="ALPHALODE_MODELS"):
                alphalode.run(build_campaign_toml("leak", "tiny", 1, 4, format_model_settings(url, variable)))
            with pytest.raises(alphalode.BadInput, match="ALPHALODE_MODELS"):
                alphalode.read(report, model_url=url, model_name=MODEL, api_key_env=variable)
        assert unpinned_server.requests_received == []
    assert "Bearer /nonexistent" not in {request.authorization for request in cluster.model.requests_received}


def test_collector_logs_and_trace_command_share_one_trace(cluster, remote_campaign):
    trace = alphalode.trace("far", "T2-01")
    expected = {(span["service"], span["name"], span["span_id"]) for span in trace["spans"]}
    wait_until(
        lambda: (
            expected
            == {(service, span.name, span.span_id.hex()) for service, span in cluster.otlp.get_spans(trace["trace_id"])}
        )
    )
    for service in ("proposer", "gate", "curator"):
        lines = [json.loads(line) for line in cluster.pods.read_log(service).splitlines()]
        trace_lines = [line for line in lines if line.get("trace_id") == trace["trace_id"]]
        assert {(line["service"], line["campaign"], line["trial"]) for line in trace_lines} == {
            (service, "far", "T2-01")
        }


def test_metrics_need_their_token_and_have_correct_counts(cluster, remote_campaign):
    address = cluster.pods.get_address("curator", 8080)
    assert send_get_request(address, "/metrics") == (401, "")
    _, text = send_get_request(
        address, "/metrics", read_env_file(cluster.secrets / "curator.env")["ALPHALODE_METRICS_TOKEN"]
    )
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def get_values(name, **labels):
        return [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]

    assert sum(get_values("alphalode_trials_total")) == sum(status["trials"] for status in alphalode.status())
    assert sum(get_values("alphalode_tokens_total", role="proposer")) > 0
    assert get_values("alphalode_step_duration_seconds_count", service="evaluator", step="measure")[0] > 0
    assert len(get_values("alphalode_queue_lag")) == len(WORKERS) + 1


def test_no_secret_reaches_events_logs_spans_or_command_lines(cluster, remote_campaign):
    secrets = {value.encode() for file in cluster.secrets.glob("*.env") for value in read_env_file(file).values()}
    texts = [message.SerializeToString() for message in (*fetch_events("far"), *cluster.otlp.traces.requests)]
    texts += [cluster.pods.read_log(name).encode() for name in cluster.pods.processes]
    texts += [Path(f"/proc/{process.pid}/cmdline").read_bytes() for process in cluster.pods.processes.values()]
    texts += [file.read_bytes() for file in (cluster.pods.root / "curator").glob("var/lib/alphalode/blobs/calls/*")]
    assert len(secrets) == 14
    assert not [secret for secret in secrets for text in texts if secret in text]


def test_small_campaign_is_not_starved_by_large_ones(cluster):
    for name in ("large-1", "large-2"):
        alphalode.run(build_campaign_toml(name, "tiny", 500, 40), wait=False)
    small = alphalode.run(build_campaign_toml("small", "tiny", 2, 6))
    large = [alphalode.stop(name) for name in ("large-1", "large-2")]
    assert small["trials"] == 12
    assert [status["stopped_because"] for status in large] == ["user", "user"]
    assert all(1 <= status["round"] <= 12 for status in large), large


def get_keda_lag(cluster):
    """Return the evaluator's queue lag as KEDA's scaler computes it from the trigger in the manifest."""
    trigger = load_objects("gpt-oss-120b", "ScaledObject")["evaluator"]["spec"]["triggers"][0]["metadata"]
    assert trigger["natsServerMonitoringEndpoint"] == "nats.alphalode.svc:8222"
    query = urlencode({"acc": trigger["account"], "consumers": "true", "config": "true"})
    accounts = json.loads(send_get_request(cluster.pods.get_address("nats", 8222), f"/jsz?{query}")[1])[
        "account_details"
    ]
    [consumer] = (
        consumer
        for account in accounts
        for stream in account["stream_detail"]
        for consumer in stream["consumer_detail"]
        if (account["name"], stream["name"], consumer["name"])
        == (trigger["account"], trigger["stream"], trigger["consumer"])
    )
    return consumer["num_pending"] + consumer["num_ack_pending"]


def test_keda_lag_tracks_pending_requests(cluster, tmp_path):
    (file := tmp_path / "factors.txt").write_text("".join(f"f{n} = Mean($close, {n}) / $close\n" for n in range(2, 42)))
    wait_until(lambda: get_keda_lag(cluster) == 0)
    evaluator = cluster.pods.processes["evaluator"]
    with ThreadPoolExecutor() as pool:
        evaluator.send_signal(signal.SIGSTOP)
        try:
            scoring = pool.submit(alphalode.evaluate, file, "tiny")
            wait_until(lambda: get_keda_lag(cluster) >= 1)
        finally:
            evaluator.send_signal(signal.SIGCONT)
        assert len(scoring.result()) == 40
    wait_until(lambda: get_keda_lag(cluster) == 0)


def test_without_the_bus_workers_are_alive_but_not_ready(cluster):
    pods = cluster.pods
    pods.processes["nats"].kill()
    pods.processes["nats"].wait()
    assert not pods.is_ready("gate")
    assert probe_endpoint(pods.get_address("gate", 8080), "/livez") and pods.is_ready("curator")
    pods.start("nats")
    wait_until(lambda: all(map(pods.is_ready, SERVICES)))


@contextmanager
def block_llm_request(cluster, schema_name, name):
    """Start a one-trial campaign `name`, and block its LLM request of schema `schema_name` until the context exits."""
    arrived, release = threading.Event(), threading.Event()

    def generate_blocked_reply(request):
        if request.schema_name == schema_name:
            arrived.set()
            release.wait(60)
        return generate_reply(request)

    cluster.model.script = generate_blocked_reply
    alphalode.run(build_campaign_toml(name, "tiny", 1, 1, format_model_settings(cluster.model.url)), wait=False)
    try:
        assert arrived.wait(60)
        yield
    finally:
        release.set()


def test_worker_requeues_its_request_after_the_drain_timeout(cluster):
    with block_llm_request(cluster, "Review", "handed-back"):
        cluster.pods.processes["gate"].terminate()
        assert cluster.pods.processes["gate"].wait(30) == 0
    assert not any(event.HasField("candidate_passed") for event in fetch_events("handed-back"))
    cluster.pods.start("gate")
    alphalode.resume("handed-back")
    assert sum(event.HasField("candidate_passed") for event in fetch_events("handed-back")) == 1


def test_worker_finishes_its_request_on_sigterm(cluster):
    """Must be the last test that uses `cluster`: it terminates the proposer and the curator."""
    pods = cluster.pods
    with block_llm_request(cluster, "Draft", "finished"):
        pods.processes["proposer"].terminate()
        wait_until(lambda: not pods.is_ready("proposer"))
        assert probe_endpoint(pods.get_address("proposer", 8080), "/livez")
    assert pods.processes["proposer"].wait(30) == 0
    wait_until(lambda: any(event.HasField("candidate_proposed") for event in fetch_events("finished")))
    pods.processes["curator"].terminate()
    assert pods.processes["curator"].wait(30) == 0


def test_compose_runs_a_campaign_exports_traces_and_sends_only_pinned_keys(tmp_path, monkeypatch):
    secrets = generate_secrets(tmp_path / "deploy" / "secrets")
    unpinned = {name: {"ALPHALODE_MODELS": ""} for name in WORKERS}
    with (
        run_otlp_collector() as jaeger,
        run_pods(load_compose_containers(tmp_path), {"jaeger:4317": jaeger.address}, unpinned) as pods,
    ):
        monkeypatch.delenv("ALPHALODE_CA", raising=False)
        monkeypatch.setenv("ALPHALODE_URL", pods.get_address("curator", 7443))
        monkeypatch.setenv("ALPHALODE_TOKEN", read_env_file(secrets / "user.env")["ALPHALODE_TOKEN"])
        alphalode.simulate("tiny", **TINY_MARKET)
        assert alphalode.run(build_campaign_toml("c", "tiny", 1, 4))["trials"] == 4
        trace_id = alphalode.trace("c", 1)["trace_id"]
        wait_until(lambda: {service for service, _ in jaeger.get_spans(trace_id)} >= {"curator", "planner", "gate"})
        with (
            run_scripted_llm(generate_reply) as unpinned_server,
            pytest.raises(alphalode.BadInput, match="api_key_env is not allowed"),
        ):
            alphalode.run(build_campaign_toml("leak", "tiny", 1, 4, format_model_settings(unpinned_server.url)))
