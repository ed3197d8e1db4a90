import asyncio
import json
import time

import pytest
from pydantic import BaseModel
from support.mechanism_script import generate_mechanism_reply
from support.mock_provider import serve_http
from support.product import build_campaign_toml
from support.scripted_llm import MODEL, RawReply, run_scripted_llm

import alphalode
from alphalode_common.errors import BadInput, BadReplyError, Outage, QuotaExhaustedError
from alphalode_llm.client import request_reply
from alphalode_llm.probe import probe_endpoint
from alphalode_llm.prompts import Prompt, anonymize_text, format_code, format_prose
from alphalode_proto import v1 as pb


class Verdict(BaseModel):
    good: bool


def create_model(server, **settings):
    return pb.Model(**{"url": server.url, "name": MODEL, "max_tokens": 99, "timeout": 5, "retries": 2} | settings)


def request_verdict(server, exchanges=None, **settings):
    async def record_exchange(exchange):
        if exchanges is not None:
            exchanges.append(exchange)

    return asyncio.run(
        request_reply(create_model(server, **settings), Prompt("system", "user"), Verdict, 7, record_exchange)
    )


def make_sequence_script(*replies):
    remaining_replies = list(replies)
    return lambda _: remaining_replies.pop(0)


def test_request_includes_the_schema_and_max_tokens():
    with run_scripted_llm(make_sequence_script({"good": True})) as server:
        assert request_verdict(server).good
    [request] = server.requests_received
    assert request.body["response_format"]["json_schema"] == {
        "name": "Verdict",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {"good": {"type": "boolean"}},
            "required": ["good"],
            "additionalProperties": False,
        },
    }
    assert request.body["max_tokens"] == 99


@pytest.mark.parametrize(
    "text",
    [
        '{"good": true} I hope this helps! {}',
        '```json\n{"good": true}\n```',
        '<think>{"good": false}</think>{"good": true}',
    ],
)
def test_json_object_is_extracted_from_surrounding_text(text):
    with run_scripted_llm(make_sequence_script(RawReply(text))) as server:
        assert request_verdict(server).good


@pytest.mark.parametrize(
    ("invalid_reply", "expected_error"),
    [
        (RawReply("It is good."), "no JSON object"),
        (RawReply('{"good": True}'), "Expecting value"),
        (RawReply('{"fine": true}'), "good: Field required"),
        (RawReply(None, "length"), "cut off"),
        (RawReply('{"good": true}' + " " * 500, "length"), "cut off"),
        (RawReply('{"good":' * 50_000), "could not be used"),
    ],
    ids=["free text", "python", "shape", "only reasoning", "whitespace", "nesting"],
)
def test_invalid_reply_is_retried_with_its_error_and_both_are_recorded(invalid_reply, expected_error):
    exchanges = []
    with run_scripted_llm(make_sequence_script(invalid_reply, {"good": False})) as server:
        assert not request_verdict(server, exchanges).good
    assert expected_error in server.requests_received[1].user
    assert [exchange.reply.decode() for exchange in exchanges] == [invalid_reply.content or "", '{"good": false}']
    assert json.loads(exchanges[0].prompt)[1]["content"] == "user"


def test_retries_are_bounded():
    with run_scripted_llm(lambda _: RawReply("no")) as server, pytest.raises(BadReplyError, match="no JSON object"):
        request_verdict(server)
    assert len(server.requests_received) == 3


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (RawReply("busy", status=429), Outage),
        (RawReply("down", status=503), Outage),
        (RawReply("insufficient_quota", status=429), QuotaExhaustedError),
        (RawReply("pay", status=402), QuotaExhaustedError),
        (RawReply("who?", status=401), BadInput),
        (RawReply("no such parameter", status=400), BadInput),
    ],
)
def test_http_errors_map_to_error_types(reply, failure):
    with run_scripted_llm(lambda _: reply) as server, pytest.raises(failure):
        request_verdict(server)


def test_a_timeout_is_an_outage():
    with run_scripted_llm(lambda _: time.sleep(0.3) or {"good": True}) as server, pytest.raises(Outage):
        request_verdict(server, timeout=0.05, retries=0)


@pytest.mark.parametrize(
    ("status", "cause"), [(500, "but not to this prompt"), (400, "rejected the request.*not this")]
)
def test_prompt_that_always_fails_on_a_healthy_server_is_a_bad_reply(status, cause):
    with (
        run_scripted_llm(
            lambda request: RawReply("not this", status=status) if request.user == "user" else {}
        ) as server,
        pytest.raises(BadReplyError, match=cause),
    ):
        request_verdict(server)


@pytest.mark.parametrize(
    ("is_unsupported", "status", "failure"),
    [
        (lambda body: "response_format" in body, 400, BadInput),
        (lambda body: "response_format" in body, 500, Outage),
        (lambda body: "seed" in body, 422, BadInput),
        (lambda body: body["max_tokens"] > 50, 400, BadInput),
    ],
    ids=["schema", "crashing on a schema", "seed", "max_tokens"],
)
def test_unsupported_option_is_not_attributed_to_the_prompt(is_unsupported, status, failure):
    with (
        run_scripted_llm(
            lambda request: RawReply("unsupported", status=status) if is_unsupported(request.body) else {}
        ) as server,
        pytest.raises(failure, match=str(status)),
    ):
        request_verdict(server)


def test_server_that_rejects_a_one_token_probe_counts_as_available():
    script = make_sequence_script(
        RawReply("busy", status=503), RawReply("max_tokens is too low", status=400), {}, {"good": True}
    )
    with run_scripted_llm(script) as server:
        assert request_verdict(server, retries=0).good


def test_server_that_rejects_every_call_stops_the_campaign_and_consumes_no_trial(small):
    with run_scripted_llm(lambda _: RawReply("response_format is unknown", status=400)) as server, alphalode.connect():
        status = alphalode.run(
            build_campaign_toml(rounds=1, slots=2, extra_toml=f'preset = "mechanism"\nmodel = {server.table}')
        )
        assert (status["stopped_because"], status["trials"]) == ("error", 0)
        assert "response_format is unknown" in status["detail"]
        server.script = generate_mechanism_reply
        assert alphalode.resume("c")["trials"] == 2
        assert "failed" not in alphalode.ledger("c")["status"]


def test_key_is_sent_and_redacted_from_errors_and_records(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "sk-very-secret")
    exchanges = []
    script = make_sequence_script(
        RawReply("your key is sk-very-secret"), RawReply("bad key sk-very-secret", status=400), {}
    )
    with run_scripted_llm(script) as server, pytest.raises(BadReplyError) as failure:
        request_verdict(server, exchanges, api_key_env="SOME_KEY")
    assert server.requests_received[0].authorization == "Bearer sk-very-secret"
    assert "secret" not in f"{failure.value} {exchanges}"


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": None}])
def test_multipart_reply_is_parsed_and_missing_token_counts_are_estimated(usage):
    parts = [{"type": "thinking", "thinking": '{"good": false}'}, {"type": "text", "text": '{"good": true}'}]
    body, exchanges = {"choices": [{"message": {"content": parts}}], "usage": usage}, []
    with serve_http(lambda _: (200, body)) as server:
        assert request_verdict(server, exchanges).good
    assert exchanges[0].prompt_tokens > 0 and exchanges[0].reply_tokens == 3


@pytest.mark.parametrize("choice", [None, {}, {"message": None}, {"message": {"content": 7}}])
def test_a_choice_without_text_is_a_bad_reply(choice):
    with (
        serve_http(lambda _: (200, {"choices": [choice]})) as server,
        pytest.raises(BadReplyError, match="no JSON object"),
    ):
        request_verdict(server)


def test_invalid_key_is_detected_when_the_model_list_is_public():
    def respond(request):
        return (200, {"object": "list", "data": [{"id": MODEL}]}) if request.method == "GET" else (401, {})

    with serve_http(respond) as server, pytest.raises(BadInput, match=r"rejected the API key; check api_key_env$"):
        asyncio.run(probe_endpoint(create_model(server), "proposer"))


def test_probe_rejects_an_html_response():
    with (
        serve_http(lambda _: (200, b"<p>Welcome</p>")) as server,
        pytest.raises(BadInput, match="not an OpenAI-compatible base URL"),
    ):
        asyncio.run(probe_endpoint(create_model(server), "proposer"))


@pytest.mark.parametrize("key", ["sk-secret\nline", "\u201csk-secret\u201d"])
def test_error_names_the_variable_of_a_malformed_key_without_its_value(monkeypatch, key):
    monkeypatch.setenv("SOME_KEY", key)
    with run_scripted_llm(make_sequence_script()) as server, pytest.raises(BadInput, match="key in SOME_KEY") as error:
        request_verdict(server, api_key_env="SOME_KEY")
    assert "secret" not in str(error.value)


def test_no_key_is_sent_unless_the_campaign_names_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-server")
    monkeypatch.setenv("ALPHALODE_TOKEN", "the-curators-token")
    with run_scripted_llm(make_sequence_script({"good": True})) as server:
        request_verdict(server)
        with pytest.raises(BadInput, match=r"api_key_env.*ALPHALODE_MODEL_KEY"):
            request_verdict(server, api_key_env="ALPHALODE_TOKEN")
    assert [request.authorization for request in server.requests_received] == ["Bearer none"]


@pytest.mark.parametrize(
    "text",
    [
        "Jegadeesh (1990)",
        "in 2015-07-09",
        "on 7/9/2015",
        "March 3, 2020",
        "the 1990s",
        "2015年7月",
        "20150709",
        "in 2008.",
    ],
)
def test_dates_are_removed_from_prose(text):
    assert "[date]" in anonymize_text(text)
    assert not any(character.isdigit() for character in anonymize_text(text))


@pytest.mark.parametrize("text", ["SH600519", "sz.000001", "600519.SH", "$AAPL"])
def test_tickers_are_removed_from_prose(text):
    assert anonymize_text(f"as {text} did") == "as [ticker] did"


def test_other_numbers_are_unchanged():
    assert format_prose("over 250 days,\n RankIC 0.2015 and t 4.35") == "over 250 days, RankIC 0.2015 and t 4.35"
    assert (
        format_code('"""Since 2008."""\nx = y / 2000  # as in 1999')
        == '"""Since [date]."""\nx = y / 2000  # as in [date]'
    )
