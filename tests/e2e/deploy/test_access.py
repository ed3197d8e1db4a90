"""Listen addresses, authentication and bus permissions, on a real nats-server and in the local modes."""

import asyncio
import os
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import nats
import pytest
from support.nats_server import run_nats_server
from support.product import run_cli, run_local_stack
from support.research_report_fixtures import PROSE, respond_as_reader
from support.scripted_llm import MODEL, run_scripted_llm

import alphalode
from alphalode_common import grpc_client
from alphalode_common.bus import ANSWER_QUEUE
from alphalode_common.bus.jetstream import JetStreamBus
from alphalode_common.bus.subjects import build_nats_users, get_inbox_prefix, get_queue_subject, get_stream_name
from alphalode_common.errors import BadInput
from alphalode_common.settings import SERVICES, Settings, load_settings
from alphalode_common.storage.home import HomeDirectory
from alphalode_common.worker import bus_binding, handlers
from alphalode_curator.app import run_curator
from alphalode_curator.rpc.server import check_listen_security
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_runtime.supervisor import probe_endpoint

PASSWORDS = {name: f"password-of-{name}" for name in SERVICES}
LLM_SERVICES = ("planner", "proposer", "gate")
VALID_TOKEN = "a-token-of-enough-length"
needs_linux = pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads listeners from /proc")


@pytest.fixture
def bus_url():
    with run_nats_server({"authorization": {"users": build_nats_users(PASSWORDS)}}) as url:
        yield url


def connect_bus(service, url):
    return JetStreamBus.connect(service, Settings(nats_url=url, nats_password=PASSWORDS[service]))


@asynccontextmanager
async def connect_raw_client(service, url):
    """Yield a raw NATS client logged in as `service`, its message callback, the received payloads and the server's
    errors.
    """
    received, errors = [], []

    async def record_message(message):
        received.append(message.data)

    async def record_error(error):
        errors.append(str(error))

    client = await nats.connect(
        url, user=service, password=PASSWORDS[service], inbox_prefix=get_inbox_prefix(service), error_cb=record_error
    )
    await client.subscribe(f"{get_inbox_prefix(service)}.>", cb=record_message)
    try:
        yield client, record_message, received, errors
    finally:
        await client.close()


async def wait_until_async(condition):
    async with asyncio.timeout(30):
        while not await condition():
            await asyncio.sleep(0.01)


async def flush_client(client, service):
    """Wait until the server has processed everything that `client` has sent, by making one request."""
    await client.request(f"$JS.API.CONSUMER.INFO.{get_stream_name(service)}.{service}", timeout=20)


def test_bus_rejects_missing_or_wrong_credentials(bus_url):
    async def try_connect(**credentials):
        await nats.connect(bus_url, allow_reconnect=False, **credentials)

    for credentials in ({}, {"user": "evaluator", "password": PASSWORDS["gate"]}):
        with pytest.raises(nats.errors.Error, match="Authorization"):
            asyncio.run(try_connect(**credentials))


@pytest.mark.parametrize("service", LLM_SERVICES)
def test_llm_service_can_access_only_its_own_subjects(bus_url, service):
    async def run_scenario():
        curator = await connect_bus("curator", bus_url)
        await curator.ensure_queues()
        async with connect_raw_client(service, bus_url) as (client, record_message, received, errors):
            denied_subscriptions = [
                ">",
                "alphalode.>",
                "inbox.>",
                "inbox.evaluator.>",
                "inbox.curator.>",
                "$JS.>",
                "$SYS.>",
            ]
            for target in denied_subscriptions:
                await client.subscribe(target, cb=record_message)
            await flush_client(client, service)
            await curator.send_message("evaluator", "curator", b"private dates")
            await curator.send_message(ANSWER_QUEUE, "evaluator", b"private numbers")
            await curator.send_message(service, "curator", b"its own")
            calls = ["CONSUMER.MSG.NEXT.{s}.{q}", "STREAM.MSG.GET.{s}", "DIRECT.GET.{s}", "CONSUMER.CREATE.{s}"]
            calls += ["CONSUMER.DURABLE.CREATE.{s}.spy", "STREAM.SNAPSHOT.{s}", "STREAM.PURGE.{s}", "STREAM.DELETE.{s}"]
            denied_publications = [
                f"$JS.API.{call.format(s=get_stream_name(queue), q=queue)}"
                for queue in ("evaluator", ANSWER_QUEUE)
                for call in calls
            ]
            denied_publications += [
                "$JS.API.STREAM.CREATE.mirror",
                f"$JS.ACK.{get_stream_name('evaluator')}.evaluator.1.1.1.1.0",
            ]
            denied_publications += [
                get_queue_subject(ANSWER_QUEUE, "evaluator"),
                get_queue_subject("evaluator", "curator"),
                get_queue_subject(service, "curator"),
            ]
            denied_publications += ["inbox.curator.x"]
            for target in (*denied_publications, f"$JS.API.CONSUMER.MSG.NEXT.{get_stream_name(service)}.{service}"):
                await client.publish(target, b"", reply=f"{get_inbox_prefix(service)}.x")
            await wait_until_async(lambda: asyncio.sleep(0, b"its own" in received))
            assert not [payload for payload in received if b"private" in payload]
            assert sum("permissions violation" in error.lower() for error in errors) == len(denied_subscriptions) + len(
                denied_publications
            )
            assert [await curator.get_backlog_size(queue) for queue in ("evaluator", ANSWER_QUEUE)] == [1, 1]
        await curator.close()

    asyncio.run(run_scenario())


def test_messages_redirected_through_a_reply_subject_are_dropped(bus_url, tmp_path):
    """NATS does not check reply subjects, so the gate can make the server write to any queue, but cannot choose the
    payload.
    """
    handled_task_ids = []

    async def record_task(step):
        handled_task_ids.append(step.task.id)
        return pb.CandidateScored()

    def create_request(service, work):
        return pb.Request(
            engine=bus_binding.ENGINE_VERSION, tasks=[envelope.wrap_task(work, id=service, service=service)]
        )

    async def run_scenario():
        curator, evaluator = await connect_bus("curator", bus_url), await connect_bus("evaluator", bus_url)
        settings = Settings(home=tmp_path, patrol=600)
        async with (
            run_curator(settings, curator, resume_all=False, grace_seconds=0),
            connect_raw_client("gate", bus_url) as (gate, *_),
        ):
            for target in (get_queue_subject("evaluator", "curator"), get_queue_subject(ANSWER_QUEUE, "evaluator")):
                await curator.send_message("gate", "curator", create_request("gate", pb.Check()).SerializeToString())
                forged = create_request("evaluator", pb.Measure()).SerializeToString()
                await gate.publish(f"$JS.API.CONSUMER.MSG.NEXT.{get_stream_name('gate')}.gate", b"1", reply=target)
                await gate.publish(f"$JS.API.CONSUMER.INFO.{get_stream_name('gate')}.gate", b"", reply=target)
                await gate.publish(get_queue_subject(ANSWER_QUEUE, "gate"), forged, reply=target)
            await flush_client(gate, "gate")
            service = handlers.WorkerService(
                "evaluator",
                {
                    "measure": handlers.create_concurrent_handler(record_task),
                    "check": handlers.create_concurrent_handler(record_task),
                },
            )
            await bus_binding.start_worker(
                "evaluator", lambda: service, evaluator, handlers.WorkerDependencies(None, settings), 1
            )
            await curator.send_message(
                "evaluator", "curator", create_request("evaluator", pb.Measure()).SerializeToString()
            )

            async def is_drained():
                return not await curator.get_backlog_size("evaluator") and not await curator.get_backlog_size(
                    ANSWER_QUEUE
                )

            await wait_until_async(is_drained)
            await evaluator.close()

    asyncio.run(run_scenario())
    assert handled_task_ids == ["evaluator"]


def get_listening_hosts(pid):
    """Return the hosts on which process `pid` listens: "loopback", or the hexadecimal address from /proc/net."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            sockets.add(str(descriptor.readlink()))
    tables = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    hosts = {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
    return {"loopback" if host.endswith("0100007F") else host for host in hosts}


@pytest.fixture
def deployed_environment(monkeypatch):
    """Environment variables left over from work on a cluster."""
    monkeypatch.setenv("ALPHALODE_LISTEN", "127.0.0.2:0")
    monkeypatch.setenv("ALPHALODE_TOKEN", "guessable")


def is_token_rejected(home, token):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(BadInput, match="ALPHALODE_TOKEN"):
        patch.setenv("ALPHALODE_URL", HomeDirectory(home).read_address().url)
        patch.setenv("ALPHALODE_TOKEN", token)
        alphalode.status()
    return True


@needs_linux
def test_embedded_curator_listens_on_loopback_with_a_generated_token(home, deployed_environment):
    with alphalode.connect():
        assert get_listening_hosts(os.getpid()) == {"loopback"}
        assert is_token_rejected(home, "guessable") and is_token_rejected(home, "")
        assert not (home / "curator.json").stat().st_mode & 0o077


@needs_linux
def test_up_is_ready_on_loopback_with_generated_secrets(home, deployed_environment, monkeypatch):
    monkeypatch.setenv("ALPHALODE_EMBEDDING", "none")
    monkeypatch.setenv("MY_KEY", "a-key-of-my-own")
    with run_local_stack() as processes, run_scripted_llm(respond_as_reader, "a-key-of-my-own") as model:
        for process in processes:
            variables = Path(f"/proc/{process['pid']}/environ").read_text().split("\0")
            for monitor_address in [
                line.partition("=")[2] for line in variables if line.startswith("ALPHALODE_MONITOR=")
            ]:
                assert probe_endpoint(monitor_address, "/readyz"), process
            assert get_listening_hosts(process["pid"]) == {"loopback"}, process
        assert is_token_rejected(home, "guessable")
        assert not (home / "nats.conf").stat().st_mode & 0o077
        (report := home / "note.txt").write_text(PROSE * 5)
        [row] = alphalode.read(report, model_url=model.url, model_name=MODEL, api_key_env="MY_KEY")
        assert row["kept"] == 1  # The user of a local stack may use any API key.
    assert not [process for process in processes if Path(f"/proc/{process['pid']}").exists()]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"LISTEN": "0.0.0.0:7443", "PLAINTEXT": "true"}, "16 characters in ALPHALODE_TOKEN"),
        (
            {"LISTEN": "[::]:7443", "TOKEN": VALID_TOKEN, "TOKENS__GATE": "short"},
            "16 characters in ALPHALODE_TOKENS__GATE",
        ),
        ({"LISTEN": "0.0.0.0:7443", "TOKEN": VALID_TOKEN}, "ALPHALODE_TLS_CERT"),
        ({"TOKEN": VALID_TOKEN, "TOKENS__GATE": VALID_TOKEN}, "must differ"),
        ({"TOKENS": f'{{"user": "{VALID_TOKEN}"}}'}, "the workers are"),
        ({"TOKENS": VALID_TOKEN}, "JSON object"),
        ({"TLS_CERT": __file__}, "both"),
        ({"TLS_CERT": "/no/such/file"}, "ALPHALODE_TLS_CERT"),
        ({"LISTEN": "7443"}, "HOST:PORT"),
        ({"MODELS": "http://vllm:8000/v1"}, "ALPHALODE_MODELS"),
        ({"TOKEN": f"{VALID_TOKEN}\nmore"}, "one line"),
    ],
)
def test_curator_with_unsafe_settings_does_not_start(variables, cause, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"ALPHALODE_{name}", value)
    with pytest.raises(BadInput, match=cause) as raised:
        check_listen_security(load_settings())
    assert VALID_TOKEN not in str(raised.value)


def test_serve_rejects_invalid_settings_before_creating_the_home(home, monkeypatch):
    monkeypatch.setenv("ALPHALODE_TLS_KEY", __file__)
    result = run_cli("serve", "curator")
    assert result.returncode == 2 and "ALPHALODE_TLS_CERT" in result.stderr and not home.exists()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("127.0.0.1:7443", ("127.0.0.1:7443", False)),
        ("localhost:7443", ("localhost:7443", False)),
        ("[::1]:7443", ("[::1]:7443", False)),
        ("curator.example:7443", ("curator.example:7443", True)),
        ("10.1.2.3:7443", ("10.1.2.3:7443", True)),
        ("https://curator.example/", ("curator.example:443", True)),
        ("http://curator:7443", ("curator:7443", False)),
    ],
)
def test_remote_connection_uses_tls_unless_the_scheme_is_http(url, expected):
    assert grpc_client.parse_curator_url(url) == expected


@pytest.mark.parametrize("url", ["ftp://host:1", "https://me:secret@host", "host:port", "https://"])
def test_malformed_url_is_rejected_without_being_echoed(url):
    with pytest.raises(BadInput, match=r"^ALPHALODE_URL must be") as raised:
        grpc_client.parse_curator_url(url)
    assert "secret" not in str(raised.value)


PINNED_MODELS = {"https://a.example/v1/": "KEY_A", "https://b.example/v1": "KEY_B", "http://free:8000/v1": ""}


@pytest.mark.parametrize(
    ("models", "url", "variable", "allowed"),
    [
        (PINNED_MODELS, "https://a.example/v1", "KEY_A", True),
        (PINNED_MODELS, "https://a.example/v1", "", True),
        (PINNED_MODELS, "https://a.example/v1", "KEY_B", False),
        (PINNED_MODELS, "http://free:8000/v1", "KEY_A", False),
        (PINNED_MODELS, "http://a.example/v1", "KEY_A", False),
        (PINNED_MODELS, "https://a.example/v1/../other", "KEY_A", False),
        (PINNED_MODELS, "https://a.example.other.example/v1", "KEY_A", False),
        ({}, "https://a.example/v1", "", False),
        ("keyless", "https://a.example/v1", "", True),
        ("keyless", "https://a.example/v1", "KEY_A", False),
        ("caller", "https://a.example/v1", "", True),
        ("caller", "https://a.example/v1", "KEY_A", False),
        ("any", "https://a.example/v1", "KEY_A", True),
    ],
)
def test_api_key_is_sent_only_to_its_pinned_url(models, url, variable, allowed):
    assert (
        bool(bus_binding.get_llm_rejection_reason(pb.Model(url=url, api_key_env=variable), Settings(models=models)))
        != allowed
    )
