import json
import logging
import socket
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support.mechanism_script import create_draft, generate_mechanism_reply, parse_trial_id
from support.otlp_collector import get_attributes, run_otlp_collector
from support.product import build_campaign_toml, run_cli, run_cli_json
from support.scripted_llm import MODEL, run_scripted_llm

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.json_logging import create_json_formatter
from alphalode_curator.telemetry import otel_exporter


def generate_reply_with_look_ahead(request):
    """Reply as `generate_mechanism_reply` does, except that the first draft of T1-02 reads a later bar."""
    if request.schema_name == "Draft" and parse_trial_id(request) == "T1-02" and "shift(-1)" not in request.user:
        return create_draft("df['close'].shift(-1) / df['close']")
    return generate_mechanism_reply(request)


@pytest.fixture
def otlp(monkeypatch):
    monkeypatch.setattr(otel_exporter, "SHUTDOWN_TIMEOUT", 30)  # Long enough to flush the last spans under load.
    with run_otlp_collector() as otlp_collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{otlp_collector.address}")
        yield otlp_collector


def test_trial_is_one_trace_with_its_fix_and_its_llm_calls(small, otlp, monkeypatch):
    with run_scripted_llm(generate_reply_with_look_ahead) as model:
        status = alphalode.run(
            build_campaign_toml(rounds=2, slots=4, extra_toml=f'preset = "mechanism"\nmodel = {model.table}')
        )
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    trace = run_cli_json("trace", "c", "T1-02")
    steps = [(span["service"], span["name"]) for span in trace["spans"] if span["depth"] == 1]
    assert [step for step in steps if step[0] != "curator"][:6] == [
        ("planner", "plan"),
        ("proposer", "write"),
        ("gate", "check"),
        ("proposer", "fix"),
        ("gate", "check"),
        ("evaluator", "measure"),
    ]
    assert {("curator", "candidate returned"), ("curator", "trial judged")} <= set(steps)
    names = {span["span_id"]: span["name"] for span in trace["spans"]}
    calls = [(names[span["parent_id"]], span["name"]) for span in trace["spans"] if "model call" in span["name"]]
    assert calls == [
        ("plan", "model call: Directions"),
        ("write", "model call: Draft"),
        ("fix", "model call: Draft"),
        ("check", "model call: Review"),
    ]
    total_ms = trace["spans"][0]["ms"]
    assert all(0 <= span["start_ms"] <= span["start_ms"] + span["ms"] <= total_ms + 0.01 for span in trace["spans"])

    exported_spans = {span.span_id.hex(): span for _, span in otlp.get_spans(trace["trace_id"])}
    assert len(otlp.get_spans(trace["trace_id"])) == len(trace["spans"])
    for span in trace["spans"]:
        exported = exported_spans[span["span_id"]]
        assert (exported.name, exported.parent_span_id.hex() or None) == (span["name"], span["parent_id"])
        assert (exported.end_time_unix_nano - exported.start_time_unix_nano) / 1e6 == pytest.approx(
            span["ms"], abs=0.01
        )
        assert get_attributes(exported) == span["attributes"]
    assert MODEL in [span["attributes"].get("gen_ai.request.model") for span in trace["spans"]]
    [link] = exported_spans[trace["spans"][0]["span_id"]].links
    [round_span] = (span for _, span in otlp.get_spans(link.trace_id.hex()) if span.span_id == link.span_id)
    assert (round_span.name, get_attributes(round_span)["alphalode.round"]) == ("round", "1")

    assert sum(point.as_int for point in otlp.get_data_points("alphalode.trials")) == status["trials"] == 8
    assert sum(point.as_int for point in otlp.get_data_points("alphalode.tokens")) == status["tokens"]
    assert {get_attributes(point)["service"] for point in otlp.get_data_points("alphalode.step.duration")} == {
        "planner", "proposer", "gate", "evaluator",
    }  # fmt: skip


def test_round_split_across_two_curators_is_exported_completely(small, otlp):
    def stop_on_first_review(request):
        if request.schema_name == "Review" and not stopped:
            stopped.append(alphalode.stop("c"))
        return generate_mechanism_reply(request)

    stopped = []
    with run_scripted_llm(stop_on_first_review) as model:
        assert (
            alphalode.run(
                build_campaign_toml(rounds=1, slots=2, extra_toml=f'preset = "mechanism"\nmodel = {model.table}')
            )["trials"]
            < 2
        )
        alphalode.resume("c")
    trace = alphalode.trace("c", 1)
    assert sorted(span.span_id.hex() for _, span in otlp.get_spans(trace["trace_id"])) == sorted(
        span["span_id"] for span in trace["spans"]
    )


def test_trace_is_selected_by_trial_id_or_index_and_rendered(small):
    with alphalode.connect():
        alphalode.run(build_campaign_toml(rounds=2, slots=4))
        traces = [alphalode.trace("c", index) for index in range(1, 9)]
        assert [trace["trial"] for trace in traces] == alphalode.ledger("c")["trial"].to_list()
        assert len({trace["trace_id"] for trace in traces}) == 8
        assert alphalode.trace("c", "t2-3") == alphalode.trace("c", "T2-03") == traces[6]
        for invalid_trial in (0, 9, "T3-01", "first", "²", "9" * 5000):
            with pytest.raises(alphalode.BadInput, match="T1-01 to T2-04, or from 1 to 8"):
                alphalode.trace("c", invalid_trial)
        with pytest.raises(alphalode.BadInput, match="no campaign"):
            alphalode.trace("d", 1)
        alphalode.run('name = "d"\nfrom = "c"\nrounds = 1\n')
        assert alphalode.trace("d", 7) == traces[6]
        assert alphalode.trace("d", 9)["trial"] == "T3-01"
        lines = run_cli("trace", "c", "7").stdout.splitlines()
    assert traces[6]["trace_id"] in lines[0] and len(lines) == 2 + len(traces[6]["spans"])
    assert lines[2].endswith("#" * 40)


def test_unresponsive_collector_does_not_block_a_campaign(small, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")  # Waiting for even one export would hang the test.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://127.0.0.1:{listener.getsockname()[1]}")
        script = f"import alphalode; alphalode.run({build_campaign_toml(rounds=2, slots=4)!r})"
        subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
        listener.settimeout(0)
        listener.accept()[0].close()  # The exporter did connect.
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    assert fetch_events("c")[-1].campaign_stopped.reason == "rounds"


def test_disabled_telemetry_is_not_imported(home):
    script = (
        "import alphalode, sys; alphalode.status(); print([m for m in sys.modules if 'opentel' in m or 'promet' in m])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_log_record_is_one_json_line_without_secrets():
    try:
        raise ValueError("the key is\nsk-very-secret")
    except ValueError:
        record = logging.LogRecord("x", logging.ERROR, "", 0, "failed: %s", ("sk-very-secret",), sys.exc_info())
    line = create_json_formatter("gate", ["", "sk-very-secret"]).format(record)
    assert "\n" not in line and "sk-very-secret" not in line
    fields = json.loads(line)
    assert fields.pop("message").startswith("failed: [secret]\nTraceback")
    assert datetime.fromisoformat(fields.pop("time")).tzinfo == UTC
    assert fields == {"level": "error", "service": "gate", "logger": "x"}
