"""Each provider's documented behavior, on a loopback mock, with default settings."""

import asyncio
import json
import time
from email.utils import formatdate

import pytest
from pydantic import BaseModel, Field
from support.mock_provider import create_completion, serve_http

from alphalode_common.errors import BadInput, BadReplyError, Outage, QuotaExhaustedError
from alphalode_gate.handlers.review import Alignment, Review
from alphalode_ingest.research_reports.path_extraction import Eligibility, MinedPaths
from alphalode_llm import transport
from alphalode_llm.client import request_reply
from alphalode_llm.probe import probe_endpoint
from alphalode_llm.prompts import Prompt
from alphalode_llm.schemas import make_strict
from alphalode_planner.handlers.directions import Directions
from alphalode_planner.handlers.lessons import Lessons
from alphalode_planner.handlers.routing import Routing
from alphalode_research.config.endpoint import EndpointConfig

QUOTA_MESSAGE = "You exceeded your current quota, please check your plan and billing details."
NO_DELAY = {"retry-after-ms": "1"}


class Verdict(BaseModel):
    good: bool
    tags: list[str] = Field(default=[], max_length=1)


def create_model(server, **settings):
    return EndpointConfig(url=server.url, name="m", **settings).resolve_role("proposer")


def request_verdict(server, user="A prompt.", **settings):
    async def discard_exchange(_):
        pass

    return asyncio.run(
        request_reply(create_model(server, **settings), Prompt("JSON.", user), Verdict, 7, discard_exchange)
    )


def create_error(status, message, headers=NO_DELAY, **fields):
    return status, {"error": {"message": message, **fields}}, headers


def is_strict(schema):
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    children += [schema["items"]] if "items" in schema else []
    is_closed = schema.get("additionalProperties") is False and schema.get("required") == list(schema["properties"])
    unsupported = schema.keys() & {"minLength", "maxItems", "default"}
    return (is_closed or schema.get("type") != "object") and not unsupported and all(map(is_strict, children))


def get_format(request):
    return request.body.get("response_format", {}).get("type")


def mock_openai_reasoning(request):
    if "max_tokens" in request.body:
        message = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        return create_error(400, message, param="max_tokens", code="unsupported_parameter")
    if request.body.get("temperature", 1) != 1:
        return create_error(400, "Only the default (1) value is supported.", param="temperature")
    return create_completion()


def mock_deepseek(request):
    if get_format(request) == "json_schema":
        return create_error(400, "This response_format type is unavailable now")
    return create_completion()


def mock_anthropic(request):
    schema = request.body.get("response_format", {}).get("json_schema", {})
    if not (schema.get("strict") and is_strict(schema["schema"])):
        return create_error(400, "response_format.json_schema.strict: Field required")
    if "temperature" in request.body:
        return create_error(400, "`temperature` is deprecated for this model.")
    return create_completion()


def mock_gemini(request):
    if "seed" in request.body:
        return 400, [{"error": {"code": 400, "message": 'Invalid JSON payload received. Unknown name "seed".'}}]
    return create_completion()


def mock_fastapi(request):
    for name in ("seed", "response_format"):
        if name in request.body:
            return 422, {"detail": [{"loc": ["body", name], "msg": "Extra inputs", "input": request.body}]}
    return create_completion()


@pytest.mark.parametrize(
    ("provider", "parameters", "response_format", "rejection_count"),
    [
        (mock_openai_reasoning, {"max_completion_tokens": 8192, "seed": 7}, "json_schema", 2),
        (mock_deepseek, {"max_tokens": 8192, "seed": 7, "temperature": 0.8}, "json_object", 1),
        (mock_anthropic, {"max_tokens": 8192, "seed": 7}, "json_schema", 1),
        (mock_gemini, {"max_tokens": 8192, "temperature": 0.8}, "json_schema", 1),
        (mock_fastapi, {"max_tokens": 8192, "temperature": 0.8}, None, 3),
    ],
)
def test_parameters_are_negotiated_once(provider, parameters, response_format, rejection_count):
    with serve_http(provider) as server:
        asyncio.run(probe_endpoint(create_model(server), "proposer"))
        assert request_verdict(server).good and request_verdict(server).good
    request = server.requests[-1]
    assert len(server.requests) == rejection_count + 3
    assert {
        name: request.body[name] for name in request.body.keys() - {"model", "messages", "response_format"}
    } == parameters
    assert get_format(request) == response_format
    assert ('"required": ["good", "tags"]' in request.prompt) == (response_format != "json_schema")


def test_a_prompt_error_that_names_a_parameter_does_not_change_later_requests():
    def respond(request):
        rejection = create_error(400, "cannot tokenize 'seed temperature'")
        return rejection if "bad" in request.prompt else create_completion()

    with serve_http(respond) as server:
        with pytest.raises(BadReplyError, match="cannot tokenize"):
            request_verdict(server, "bad")
        request_verdict(server)
    assert server.requests[-1].body.keys() >= {"seed", "temperature"}


def test_an_invalid_token_limit_is_reported_and_not_dropped():
    def respond(request):
        rejection = create_error(400, "Invalid max_tokens value, the valid range is [1, 4096]")
        return rejection if "max_tokens" in request.body else create_completion()

    with serve_http(respond) as server, pytest.raises(BadInput, match="valid range"):
        request_verdict(server)


@pytest.mark.parametrize("reply_type", [Alignment, Review, Eligibility, MinedPaths, Directions, Lessons, Routing])
def test_reply_schemas_become_strict(reply_type):
    schema = reply_type.model_json_schema()
    assert not is_strict(schema)
    assert is_strict(make_strict(schema))
    assert make_strict(schema)["required"] == list(reply_type.model_fields)


def test_constraints_outside_the_strict_schema_are_still_validated():
    with serve_http(lambda _: create_completion('{"good": true, "tags": ["a", "b"]}')) as server:  # noqa: SIM117
        with pytest.raises(BadReplyError, match="tags: List should have at most 1 item"):
            request_verdict(server)
    assert "maxItems: 1" in json.dumps(server.requests[0].body["response_format"])


def create_gemini_quota_error(quota_id, delay="0.001s"):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": delay}]
    return 429, [{"error": {"message": QUOTA_MESSAGE, "status": "RESOURCE_EXHAUSTED", "details": details}}]


ERRORS = {
    "openai no credit": (
        create_error(429, "Add funds.", type="insufficient_quota", code="credit_balance_exhausted"),
        QuotaExhaustedError,
        "Add funds",
    ),
    "openai quota": (create_error(429, QUOTA_MESSAGE, code="insufficient_quota"), QuotaExhaustedError, "billing"),
    "openai rate": (
        create_error(429, "Rate limit reached", code="rate_limit_exceeded"),
        Outage,
        "rate limit was exceeded",
    ),
    "anthropic no credit": (create_error(400, "Your credit balance is too low"), QuotaExhaustedError, "too low"),
    "deepseek no credit": (create_error(402, "Insufficient Balance"), QuotaExhaustedError, "Balance"),
    "gemini per minute": (create_gemini_quota_error("GenerateRequestsPerMinute"), Outage, "rate limit was exceeded"),
    "gemini per day": (create_gemini_quota_error("GenerateRequestsPerDayPerProject"), QuotaExhaustedError, "billing"),
    "gemini key": ((400, [{"error": {"message": "Please pass a valid API key"}}]), BadInput, "rejected the API key"),
    "qwen per minute": (
        create_error(429, f"{QUOTA_MESSAGE} See error-code#token-limit", code="insufficient_quota"),
        Outage,
        "rate limit was exceeded",
    ),
    "qwen no credit": (create_error(400, "Access denied", code="Arrearage"), QuotaExhaustedError, "Arrearage"),
    "openrouter error in 200": (create_error(200, "Upstream", code=429), Outage, "rate limit was exceeded"),
    "forbidden key": (
        create_error(403, "No access for sk-ab***"),
        BadInput,
        "rejected the API key; check api_key_env$",
    ),
    "fastapi detail": ((400, {"detail": "no chat template"}), BadInput, "400 no chat template$"),
}


@pytest.mark.parametrize(("response", "error_type", "message"), ERRORS.values(), ids=ERRORS)
def test_provider_errors_are_classified(response, error_type, message):
    with serve_http(lambda _: response) as server, pytest.raises(error_type, match=message):
        request_verdict(server)


def test_moderation_fails_only_the_flagged_prompt():
    def respond(request):
        metadata = {"reasons": ["violence"], "flagged_input": "the credit balance of short sellers"}
        rejection = create_error(403, "m requires moderation. Your input was flagged.", code=403, metadata=metadata)
        return rejection if "crash" in request.prompt else create_completion()

    with serve_http(respond) as server:
        with pytest.raises(BadReplyError, match="moderation blocked the prompt"):
            request_verdict(server, "A crash.")
        assert request_verdict(server).good


def test_short_retry_after_causes_a_sleep(monkeypatch):
    delays, responses = [], [create_error(429, "slow down", {"Retry-After": "45"}), create_completion()]
    sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: delays.append(seconds) or sleep(0))
    with serve_http(lambda _: responses.pop(0)) as server:
        assert request_verdict(server).good
    assert max(delays) == 45


@pytest.mark.parametrize(
    "create_response",
    [
        lambda: create_error(429, "slow down", {"Retry-After": "600"}),
        lambda: create_error(503, "maintenance", {"Retry-After": formatdate(time.time() + 600, usegmt=True)}),
        lambda: create_gemini_quota_error("GenerateRequestsPerMinute", "600s"),
    ],
    ids=["seconds", "date", "gemini"],
)
def test_a_long_retry_after_blocks_requests_until_it_expires(create_response):
    responses = [create_response(), create_completion()]
    with serve_http(lambda _: responses.pop(0)) as server:
        for _ in range(3):
            with pytest.raises(Outage, match=r"blocks calls for (5\d\d|600) s"):
                request_verdict(server)
        assert len(server.requests) == 1
        [state] = transport.ENDPOINT_STATES.values()
        state.blocked_until -= 600
        assert request_verdict(server).good


def mock_ollama(context_length, bytes_per_token=4):
    return lambda request: create_completion(prompt_tokens=min(context_length, len(request.prompt) // bytes_per_token))


@pytest.mark.parametrize(("context_length", "size"), [(4096, 17_000), (4096, 40_000), (2050, 9000), (3000, 20_000)])
def test_a_truncated_prompt_is_an_error(context_length, size):
    with serve_http(mock_ollama(context_length)) as server:
        assert request_verdict(server, "x" * 8000).good
        with pytest.raises(BadInput, match=f"truncated .* to {context_length:,} tokens"):
            request_verdict(server, "x" * size)


def test_the_probe_detects_the_default_ollama_context():
    with serve_http(mock_ollama(4096)) as server, pytest.raises(BadInput, match="OLLAMA_CONTEXT_LENGTH"):
        asyncio.run(probe_endpoint(create_model(server), "planner"))


def test_an_efficient_tokenizer_is_not_truncation_and_is_checked_once():
    with serve_http(mock_ollama(100_000, bytes_per_token=7)) as server:
        assert request_verdict(server, "x" * 20_000).good and request_verdict(server, "y" * 19_000).good
    assert len(server.requests) == 3


def test_a_whitespace_loop_is_retried_without_constrained_decoding():
    def mock_vllm_gpt_oss(request):
        if get_format(request):
            return create_completion('{"good":' + "\n " * 4000, finish_reason="length")
        return create_completion('Perhaps {"good": false}.</think>{"good": true}')  # no reasoning parser

    with serve_http(mock_vllm_gpt_oss) as server:
        assert request_verdict(server).good
    assert list(map(get_format, server.requests)) == ["json_schema", None]


def test_ambient_credentials_are_never_sent(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: ambient")
    with serve_http(lambda _: create_completion()) as server:
        request_verdict(server)
    assert "ambient" not in str(server.requests[0].headers)


def test_a_key_reaches_neither_a_redirect_target_nor_a_proxy(monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-for-one-server")
    with (
        serve_http(lambda _: create_completion()) as other,
        serve_http(lambda _: (307, {}, {"Location": f"{other.url}/chat/completions"})) as server,
    ):
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", other.origin)
        assert request_verdict(server, api_key_env="MY_KEY").good
    assert [request.headers["authorization"] for request in server.requests] == ["Bearer sk-for-one-server"]
    assert [request.headers["authorization"] for request in other.requests] == [None]
