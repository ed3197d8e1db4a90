"""Parses a chat completion, and the JSON object in its text. No I/O."""

import json
from dataclasses import dataclass
from typing import Any

from alphalode_common.errors import Outage
from alphalode_llm.credentials import redact_key
from alphalode_llm.providers import IncompatibleServerError


@dataclass(frozen=True)
class Completion:
    prompt: str  # the request's messages, as JSON
    prompt_bytes: int  # of the messages' content
    text: str
    finish_reason: str
    prompt_tokens: int  # 0 if the server does not report it, and likewise `reply_tokens`
    reply_tokens: int


def parse_completion(payload: object, messages: list[dict[str, str]], key: str) -> Completion:
    choices = _get_field(payload, "choices")
    if not (isinstance(choices, list) and choices):
        error_type = Outage if choices == [] else IncompatibleServerError
        raise error_type("the LLM server's response is not a chat completion")
    content = _get_field(_get_field(choices[0], "message"), "content")
    if isinstance(content, list):  # some providers send parts, of which the reasoning parts have no `text`
        content = "".join(str(_get_field(part, "text") or "") for part in content)
    return Completion(
        prompt=json.dumps(messages, ensure_ascii=False),
        prompt_bytes=sum(len(message["content"].encode()) for message in messages),
        text=redact_key(content, key) if isinstance(content, str) else "",
        finish_reason=str(_get_field(choices[0], "finish_reason")),
        prompt_tokens=_get_token_count(payload, "prompt_tokens"),
        reply_tokens=_get_token_count(payload, "completion_tokens"),
    )


def extract_json_object(text: str) -> object:
    """Return the first JSON object after any `<think>` block. Code fences and remarks around it are ignored."""
    answer = text.rpartition("</think>")[2]
    if "{" not in answer:
        raise ValueError("it holds no JSON object")
    value, _ = json.JSONDecoder(strict=False).raw_decode(answer, answer.index("{"))
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))  # protobuf rejects surrogates


def _get_field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _get_token_count(payload: object, name: str) -> int:
    count = _get_field(_get_field(payload, "usage"), name)
    return count if isinstance(count, int) and 0 < count < 2**31 else 0
