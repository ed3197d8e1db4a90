"""Keys, the probe, failed rounds and the repeat check, through the Python API and the command line."""

import subprocess

import pytest
from support.mechanism_script import create_draft, generate_mechanism_reply, parse_trial_id
from support.product import COMMAND, build_campaign_toml, run_cli, run_local_stack
from support.research_report_fixtures import PROSE, respond_as_reader
from support.scripted_llm import MODEL, RawReply, run_scripted_llm

import alphalode
from alphalode.api import campaigns
from alphalode_research import scheduler
from alphalode_research.ledger import fold_events

KEY_A, KEY_B = "key-of-terminal-a", "key-of-terminal-b"


def create_campaign(server, name="c", rounds=1, model_keys="", extra_settings=""):
    table = server.table.replace(" }", f"{model_keys} }}")
    return build_campaign_toml(
        name, rounds=rounds, slots=2, extra_toml=f'preset = "mechanism"\nmodel = {table}\n{extra_settings}'
    )


def write_keyed_campaign(directory, server, name="c"):
    path = directory / f"{name}.toml"
    path.write_text(create_campaign(server, name, model_keys=', api_key_env = "MY_KEY"'))
    return path


@pytest.fixture
def run_in_other_terminal(monkeypatch):
    """Runs a command in another process, with another value of MY_KEY than this process's KEY_A."""
    monkeypatch.setenv("MY_KEY", KEY_A)
    monkeypatch.setenv("ALPHALODE_EMBEDDING", "none")

    def run_command(key, *arguments):
        with monkeypatch.context() as patch:
            patch.setenv("MY_KEY", key)
            with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
                patch.undo()  # the embedded services in this process must see KEY_A
                error_output = process.communicate(timeout=240)[1]
        return process.returncode, error_output

    return run_command


def assert_keys_not_stored(home):
    contents = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert KEY_A.encode() not in contents and KEY_B.encode() not in contents


def test_each_terminal_of_an_embedded_home_uses_its_own_key(small, tmp_path, run_in_other_terminal):
    (report := tmp_path / "report.txt").write_text(PROSE * 5)
    with run_scripted_llm(generate_mechanism_reply) as server, alphalode.connect():
        server.answers_probe = False
        assert run_in_other_terminal(KEY_B, "run", write_keyed_campaign(tmp_path, server))[0] == 0
        assert run_in_other_terminal(KEY_B, "resume", "c", "--rounds", 2)[0] == 0
        exit_code, error_output = run_in_other_terminal("", "resume", "c", "--rounds", 3)
        assert exit_code == 1 and "MY_KEY" in error_output
        server.script = lambda request: {} if request.schema_name == "ProbeReply" else respond_as_reader(request)
        options = ["--model-url", server.url, "--model-name", MODEL, "--api-key-env", "MY_KEY"]
        assert run_in_other_terminal(KEY_B, "read", report, *options)[0] == 0
    assert {request.schema_name for request in server.requests_received} >= {"ProbeReply", "Draft", "Eligibility"}
    assert {request.authorization for request in server.requests_received} == {f"Bearer {KEY_B}"}
    assert_keys_not_stored(small)


def test_a_continued_campaign_gets_the_key_that_it_inherits(small, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY_A)
    with run_scripted_llm(generate_mechanism_reply, KEY_A) as server, alphalode.connect():
        alphalode.run(write_keyed_campaign(tmp_path, server))
        assert alphalode.run('name = "next"\nfrom = "c"\nrounds = 1\n')["trials"] == 4


def test_up_never_substitutes_its_own_key(small, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY_B)
    with (
        run_scripted_llm(generate_mechanism_reply) as server_b,
        run_scripted_llm(generate_mechanism_reply, KEY_A) as server_a,
    ):
        server_b.answers_probe = False
        alphalode.run(write_keyed_campaign(tmp_path, server_b, "embedded"))
        monkeypatch.setenv("MY_KEY", KEY_A)
        with run_local_stack():
            assert alphalode.run(write_keyed_campaign(tmp_path, server_a, "same"))["trials"] == 2
            monkeypatch.setenv("MY_KEY", KEY_B)
            with pytest.raises(alphalode.BadInput, match="another value of MY_KEY"):
                alphalode.run(write_keyed_campaign(tmp_path, server_b, "different"))
            monkeypatch.delenv("MY_KEY")
            status = alphalode.resume("embedded", rounds=2)
            assert status["stopped_because"] == "error" and "another value of MY_KEY" in status["detail"]
            with pytest.raises(alphalode.BadInput, match=r"MY_KEY.*is not set in the terminal"):
                alphalode.run(write_keyed_campaign(tmp_path, server_b, "unset"))
            assert alphalode.resume("same", rounds=2)["trials"] == 4  # Its fingerprint binds KEY_A to server_a.
            assert_keys_not_stored(small)
    assert {request.authorization for request in server_b.requests_received} == {f"Bearer {KEY_B}"}


def test_doctor_and_run_probe_with_a_realistic_request(small):
    cases = {
        "no chat template": lambda _: RawReply("no chat template", status=400),
        "context length": lambda request: RawReply("context length", status=400) if len(request.text) > 16_000 else {},
        "no JSON object": lambda _: RawReply("Hello."),
        "503": lambda _: RawReply("down", status=503),
    }
    with run_scripted_llm(generate_mechanism_reply) as server, alphalode.connect():
        server.answers_probe = False
        assert alphalode.doctor(create_campaign(server))[-1]["ok"]
        for message, server.script in cases.items():
            finding = alphalode.doctor(create_campaign(server))[-1]
            assert not finding["ok"] and message in finding["found"]
        server.script = cases["context length"]
        with pytest.raises(alphalode.BadInput, match=r"for the planner failed.*context length"):
            alphalode.run(create_campaign(server))
        assert alphalode.status() == []


def fail_drafts(request):
    return RawReply("I cannot help.") if request.schema_name == "Draft" else generate_mechanism_reply(request)


def test_round_in_which_all_trials_fail_stops_the_campaign_until_resumed(small):
    with run_scripted_llm(fail_drafts) as server, alphalode.connect():
        status = alphalode.run(create_campaign(server, rounds=3))
        assert (status["stopped_because"], status["trials"]) == ("error", 2)
        assert "all 2 trials of round 1 failed" in status["detail"] and "no JSON object" in status["detail"]
        assert "round 2 failed" in alphalode.resume("c")["detail"]

        server.script = lambda request: (
            fail_drafts(request) if "direction: T3-01" in request.user else generate_mechanism_reply(request)
        )
        status = alphalode.resume("c")
        assert (status["stopped_because"], status["trials"], status["evaluated"]) == ("rounds", 6, 1)
        assert alphalode.recompute("c")["differences"] == []

        events = campaigns.fetch_events("c")
    first_stop = next(index for index, event in enumerate(events) if event.HasField("campaign_stopped"))
    events[0].campaign_started.stop_after_failed_round = False  # as 0.2.0 logged it
    assert scheduler.list_pending_steps(fold_events(events[:first_stop]))[0].HasField("round_opened")


def test_llm_that_writes_no_valid_code_stops_the_campaign(small):
    def generate_reply(request):
        is_draft = request.schema_name == "Draft"
        return create_draft("df['close'].shift(-1)") if is_draft else generate_mechanism_reply(request)

    with run_scripted_llm(generate_reply) as server:
        status = alphalode.run(create_campaign(server, rounds=3))
    assert (status["stopped_because"], status["trials"], status["evaluated"]) == ("error", 2, 0)
    assert "all 2 trials of round 1 failed" in status["detail"] and "shift" in status["detail"]


def test_a_failed_last_round_exits_with_an_error(small, tmp_path):
    with run_scripted_llm(fail_drafts) as server:
        (path := tmp_path / "c.toml").write_text(create_campaign(server))
        result = run_cli("run", path)
    assert result.returncode == 1 and "resume --rounds 2" in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("model_keys", "more", "reply_fields"),
    [(', reviewer = "none"', "", {"theme": "Reversal."}), ("", 'gate = { review = "none" }', {})],
)
def test_repeated_themes_are_returned_without_a_reviewer(small, model_keys, more, reply_fields):
    def generate_reply(request):
        if request.schema_name != "Draft":
            return generate_mechanism_reply(request)
        window = int(parse_trial_id(request)[1:].replace("-0", ""))
        return create_draft(f"df['close'].pct_change({window})", "reversal") | reply_fields

    more += "\nsearch = { picked = 0 }\nadmission = { confirmation_t = 99 }"
    with run_scripted_llm(generate_reply) as server, alphalode.connect():
        alphalode.run(
            create_campaign(server, rounds=3, model_keys=f'{model_keys}, planner = "none"', extra_settings=more)
        )
        trials = list(fold_events(campaigns.fetch_events("c")).iter_trials())
        assert alphalode.recompute("c")["differences"] == []
    returned = {trial.id for trial in trials if [draft_return.by for draft_return in trial.returns] == ["theme"]}
    assert returned == {trial.id for trial in trials if trial.round > 1 and not trial.parents} != set()
    assert {trial.passed.theme for trial in trials} == {"reversal"}
