"""Sends chat requests to one endpoint, with retries and parameter negotiation.

This uses httpx2 directly, because the openai SDK adds headers from OPENAI_* variables to requests for any URL.
"""

import math
import ssl
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import httpx2
import tenacity

from alphalode_common.settings import is_loopback
from alphalode_llm.completions import Completion, parse_completion
from alphalode_llm.credentials import compute_fingerprint, resolve_key
from alphalode_llm.parameters import Capabilities, ChatRequest, build_body, find_fallback
from alphalode_llm.providers import (
    EndpointBlockedError,
    RejectedRequestError,
    TransientError,
    UnreachableError,
    classify_error,
)
from alphalode_proto import v1 as pb

MAX_RETRY_SLEEP = 60.0  # seconds; a longer Retry-After pauses the campaign, so that its status shows the cause
LIST_TIMEOUT = 20.0
CONNECT_TIMEOUT = 20.0
_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=8) + tenacity.wait_random(0, 0.25)
_create_ssl_context = cache(ssl.create_default_context)


@dataclass
class EndpointState:
    """What this process has learned about an endpoint. Losing it costs a few requests and changes no result."""

    capabilities: Capabilities = field(default_factory=Capabilities)
    blocked_until: float = 0.0  # on the monotonic clock
    untruncated_bytes: int = 0  # the largest prompt that passed the truncation check


# By URL, model name and key fingerprint, since rate limits apply to an account.
ENDPOINT_STATES: defaultdict[tuple[str, str, str], EndpointState] = defaultdict(EndpointState)


class Transport:
    def __init__(self, model: pb.Model, retries: int) -> None:
        self.model = model
        self._retries = retries
        self._key = resolve_key(model)
        self.state = ENDPOINT_STATES[model.url, model.name, compute_fingerprint(self._key)]

    async def complete_chat(self, request: ChatRequest) -> Completion:
        """Send `request`, dropping each parameter that the server rejects by name."""
        initial_capabilities = capabilities = self.state.capabilities
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=_compute_retry_delay,
            reraise=True,
        )
        while True:
            try:
                completion: Completion = await retrying(
                    self._post_completion, build_body(self.model, request, capabilities)
                )
            except RejectedRequestError as error:
                if (fallback := find_fallback(capabilities, error.server_message)) is None:
                    raise
                capabilities = fallback
            else:
                if (
                    capabilities != initial_capabilities
                ):  # stored only on success: an error may name a parameter by coincidence
                    self.state.capabilities = capabilities
                return completion

    async def list_models(self) -> list[str]:
        """Return the served model names, or [] if the server does not list them."""
        with suppress(UnreachableError, KeyError, TypeError):
            payload = _decode_json(await self._send_request("GET", "models", LIST_TIMEOUT))
            return [str(entry["id"]) for entry in payload["data"]]
        return []

    async def _post_completion(self, body: dict[str, Any]) -> Completion:
        self._raise_if_blocked()
        response = await self._send_request("POST", "chat/completions", self.model.timeout, body)
        payload, status = _decode_json(response), response.status_code
        match payload:
            case {"error": {"code": int(code)}} if response.is_success and 400 <= code < 600:
                status = code  # OpenRouter reports an upstream failure in a 200 response
        if status < 400:
            return parse_completion(payload, body["messages"], self._key)
        error = classify_error(self.model, self._key, status, response, payload)
        if isinstance(error, TransientError) and error.retry_after > MAX_RETRY_SLEEP:
            self.state.blocked_until = time.monotonic() + error.retry_after
            self._raise_if_blocked()
        raise error

    def _raise_if_blocked(self) -> None:
        if (seconds := self.state.blocked_until - time.monotonic()) > 0:
            raise EndpointBlockedError(f"the LLM server's Retry-After blocks calls for {math.ceil(seconds)} s")

    async def _send_request(self, method: str, path: str, timeout: float, body: object = None) -> httpx2.Response:
        """Uses one client for each request, so that no connection outlives its event loop."""
        try:
            async with httpx2.AsyncClient(
                base_url=self.model.url,
                headers={"Authorization": f"Bearer {self._key or 'none'}"},
                timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
                verify=_create_ssl_context(),
                follow_redirects=True,  # httpx2 drops Authorization when the origin changes
                trust_env=not is_loopback(httpx2.URL(self.model.url).host),  # keeps a local key from HTTP_PROXY
            ) as client:
                return await client.request(method, path, json=body)
        except httpx2.ReadTimeout:
            raise UnreachableError(f"{self.model.url} did not reply within timeout = {timeout:g} s") from None
        except httpx2.RequestError as error:
            raise UnreachableError(
                f"cannot connect to the LLM server at {self.model.url} ({type(error).__name__})"
            ) from None


def _compute_retry_delay(attempt: tenacity.RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    return (isinstance(error, TransientError) and error.retry_after) or _BACKOFF(attempt)


def _decode_json(response: httpx2.Response) -> Any:
    with suppress(ValueError, RecursionError):
        return response.json()
    return None
