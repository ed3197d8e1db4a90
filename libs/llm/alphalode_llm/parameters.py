"""Builds a chat request, and finds fallback parameters when an endpoint rejects one. No I/O."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from alphalode_proto import v1 as pb

_FORMAT_ERROR = re.compile(r"response[_ ]?(format|schema)|json[_ ](schema|object|mode)|structured.output", re.I)
_TOKEN_PARAMETER_ERROR = re.compile(r"unsupported|not supported|unknown|unrecognized|not permitted|instead", re.I)


@dataclass(frozen=True)
class ChatRequest:
    system: str
    user: str
    schema_name: str
    schema: dict[str, Any]
    seed: int
    max_tokens: int
    constrained: bool = True  # False omits `response_format` from this request


@dataclass(frozen=True)
class Capabilities:
    """The parameters that an endpoint accepts. The defaults are tried first."""

    token_parameter: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    response_format: Literal["json_schema", "json_object", "text"] = "json_schema"
    temperature: bool = True
    seed: bool = True


def build_body(model: pb.Model, request: ChatRequest, capabilities: Capabilities) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model.name, capabilities.token_parameter: request.max_tokens}
    response_format, system = capabilities.response_format if request.constrained else "text", request.system
    if response_format == "json_schema":
        schema = {"name": request.schema_name, "schema": request.schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    else:
        system += f"\n\nThe JSON schema of your reply, {request.schema_name}: {json.dumps(request.schema)}"
    if response_format == "json_object":
        body["response_format"] = {"type": "json_object"}
    if capabilities.temperature:
        body["temperature"] = model.temperature
    if capabilities.seed:
        body["seed"] = request.seed
    if model.reasoning_effort:
        body["reasoning_effort"] = model.reasoning_effort
    return body | {"messages": [{"role": "system", "content": system}, {"role": "user", "content": request.user}]}


def find_fallback(capabilities: Capabilities, error_message: str) -> Capabilities | None:
    """Return `capabilities` without the parameter that `error_message` names, or None if it names none in use."""
    # An error about the value of max_tokens must not rename it: a server may ignore the other name, and so the limit.
    unsupported_limit = "max_tokens" in error_message and _TOKEN_PARAMETER_ERROR.search(error_message)
    if capabilities.token_parameter == "max_tokens" and unsupported_limit:
        return replace(capabilities, token_parameter="max_completion_tokens")
    if capabilities.temperature and re.search(r"\btemperature\b", error_message, re.I):
        return replace(capabilities, temperature=False)
    if capabilities.seed and re.search(r"\bseed\b", error_message, re.I):
        return replace(capabilities, seed=False)
    if capabilities.response_format != "text" and _FORMAT_ERROR.search(error_message):
        is_schema = capabilities.response_format == "json_schema"
        return replace(capabilities, response_format="json_object" if is_schema else "text")
    return None
