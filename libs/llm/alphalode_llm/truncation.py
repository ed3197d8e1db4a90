"""Detects servers, such as Ollama, that silently truncate a prompt to their context length."""

from dataclasses import replace

from alphalode_common.errors import BadInput
from alphalode_llm.completions import Completion
from alphalode_llm.parameters import ChatRequest
from alphalode_llm.providers import RejectedRequestError
from alphalode_llm.transport import Transport

_CONTEXT_UNIT = 1024  # context lengths are usually multiples of this, and never less
_TOKEN_TOLERANCE = 8
_TYPICAL_BYTES_PER_TOKEN = 4
_MAX_BYTES_PER_TOKEN = 5.5
_PADDING_TOKENS = 256


def is_truncation_suspected(completion: Completion) -> bool:
    """True if the reported token count is too low for the prompt, or is low and equals a usual context length."""
    if (token_count := completion.prompt_tokens) < _CONTEXT_UNIT - _TOKEN_TOLERANCE:
        return False
    at_context_length = (token_count + _TOKEN_TOLERANCE) % _CONTEXT_UNIT <= 2 * _TOKEN_TOLERANCE
    bytes_per_token = _TYPICAL_BYTES_PER_TOKEN if at_context_length else _MAX_BYTES_PER_TOKEN
    return completion.prompt_bytes // bytes_per_token > token_count + _TOKEN_TOLERANCE


async def check_truncation(transport: Transport, request: ChatRequest, completion: Completion) -> None:
    """Raise `BadInput` if truncation is suspected and a longer prompt is reported with the same token count.

    The second request rules out efficient tokenizers, and servers that do not count cached tokens.
    """
    if completion.prompt_bytes <= transport.state.untruncated_bytes or not is_truncation_suspected(completion):
        return
    padded = replace(request, user=request.user + " padding" * _PADDING_TOKENS, max_tokens=16)
    try:
        growth = (await transport.complete_chat(padded)).prompt_tokens - completion.prompt_tokens
    except RejectedRequestError:  # a server that rejects a long prompt does not truncate it
        growth = _PADDING_TOKENS
    if abs(growth) < _PADDING_TOKENS // 2:
        raise BadInput(
            f"{transport.model.url} truncated a prompt of {completion.prompt_bytes:,} bytes to "
            f"{completion.prompt_tokens:,} tokens. Raise the server's context length; for Ollama, set "
            "OLLAMA_CONTEXT_LENGTH=32768"
        )
    transport.state.untruncated_bytes = max(transport.state.untruncated_bytes, completion.prompt_bytes)
