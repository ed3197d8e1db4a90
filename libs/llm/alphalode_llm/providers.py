"""Maps the error responses of OpenAI-compatible providers to exceptions. No I/O."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

from alphalode_common.errors import BadInput, BadReplyError, Outage, QuotaExhaustedError
from alphalode_llm.credentials import redact_key
from alphalode_proto import v1 as pb

MAX_RETRY_AFTER = 3600.0  # seconds; a longer delay is checked again hourly
_MAX_ERROR_DEPTH = 8
_MAX_MESSAGE_LENGTH = 400
# Other fields, such as FastAPI's `input` and OpenRouter's `flagged_input`, echo the prompt.
_ERROR_FIELDS = (
    *("error", "detail", "loc", "msg", "message", "type", "code", "param", "metadata", "raw"),
    *("details", "violations", "quotaId", "retryDelay"),
)
_BALANCE_EXHAUSTED = re.compile(
    r"arrearage|credit[_ ]balance|insufficient[_ ](balance|credits)|credits are depleted|\w+PerDay", re.I
)
# DashScope reports its tokens-per-minute limit with OpenAI's code for an exhausted balance.
_RATE_LIMIT = re.compile(r"#token-limit|allocated quota exceeded|per.?minute|\b[TR]PM\b", re.I)
_INVALID_KEY = re.compile(r"api[_ ]key (not valid|expired)|(invalid|a valid|incorrect)[_ ]api[_ ]key", re.I)
_MODERATION = re.compile(r"moderation|flagged|content[_ ](filter|policy|management)|data_?inspection", re.I)
_GEMINI_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')


class TransientError(Outage):
    """A failure that a retry may resolve. `retry_after` is the server's delay in seconds, or 0 if it gave none."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitError(TransientError):
    pass


class EndpointBlockedError(Outage):
    """A long `Retry-After` has not expired, so no request is sent."""


class UnreachableError(TransientError):
    """The connection failed or timed out."""


class IncompatibleServerError(Outage):
    """The response is not a chat completion: a proxy's page, or the wrong URL."""


class RejectedRequestError(BadReplyError):
    """A 4xx response. Either the prompt or a parameter can be the cause."""

    def __init__(self, message: str, server_message: str = "") -> None:
        super().__init__(message)
        self.server_message = server_message


class ForbiddenError(RejectedRequestError):
    """A 403 response that does not mention moderation. It is a key error if every prompt gets it."""


def create_key_error(model: pb.Model) -> BadInput:
    """Omits the server's message, because providers echo a part of the key."""
    return BadInput(f"the LLM server rejected the API key; check {model.api_key_env or 'api_key_env'}")


def classify_error(model: pb.Model, key: str, status: int, response: httpx2.Response, payload: object) -> Exception:
    """`payload` is the decoded JSON body of `response`, or None."""
    fields = " ".join(dict.fromkeys(_extract_error_fields(payload)))
    message = redact_key(fields or response.text, key)
    summary = f"{status} {message[:_MAX_MESSAGE_LENGTH]}".strip()
    is_rate_limit = _RATE_LIMIT.search(message) or "dashscope" in response.url.host
    if status == 402 or _BALANCE_EXHAUSTED.search(message) or ("insufficient_quota" in message and not is_rate_limit):
        return QuotaExhaustedError(f"the LLM account's quota is exhausted: {summary}")
    if status == 401 or (status < 500 and _INVALID_KEY.search(message)):
        return create_key_error(model)
    if status == 404:
        return BadInput(f"{model.url} has no model named {model.name!r}")
    if status == 429 or "insufficient_quota" in message:
        return RateLimitError("the LLM server's rate limit was exceeded (429)", parse_retry_after(response))
    if status in (408, 409) or status >= 500:
        return TransientError(f"the LLM server failed with status {summary}", parse_retry_after(response))
    if _MODERATION.search(message):
        return RejectedRequestError(f"the provider's moderation blocked the prompt: {summary}")
    if status == 403:
        return ForbiddenError("the LLM server rejected the request: 403")
    return RejectedRequestError(f"the LLM server rejected the request: {summary}", message)


def parse_retry_after(response: httpx2.Response) -> float:
    """Return the delay in seconds from `retry-after-ms`, `Retry-After` or Gemini's `retryDelay`, or 0."""
    header, body_delay = response.headers.get("retry-after", ""), _GEMINI_RETRY_DELAY.search(response.text)
    parsers: tuple[Callable[[], float], ...] = (
        lambda: float(response.headers.get("retry-after-ms", "")) / 1000,
        lambda: float(header),
        lambda: parsedate_to_datetime(header).timestamp() - time.time(),
        lambda: float(body_delay[1] if body_delay else ""),
    )
    for parse in parsers:
        with suppress(ValueError, OverflowError):
            if (seconds := parse()) > 0:
                return min(seconds, MAX_RETRY_AFTER)
    return 0


def _extract_error_fields(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list) and depth < _MAX_ERROR_DEPTH:
        for child in map(value.get, _ERROR_FIELDS) if isinstance(value, dict) else value:
            yield from _extract_error_fields(child, depth + 1)
