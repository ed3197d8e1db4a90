"""The client of an OpenAI-compatible LLM: one prompt in, one validated reply out."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import BaseModel, ValidationError

from alphalode_common.errors import BadInput, BadReplyError, Outage
from alphalode_llm.completions import Completion, extract_json_object
from alphalode_llm.parameters import ChatRequest
from alphalode_llm.prompts import Prompt
from alphalode_llm.providers import (
    EndpointBlockedError,
    ForbiddenError,
    RateLimitError,
    RejectedRequestError,
    create_key_error,
)
from alphalode_llm.schemas import make_strict
from alphalode_llm.transport import Transport
from alphalode_llm.truncation import check_truncation
from alphalode_proto import v1 as pb

_MAX_PROMPT_OUTAGES = 3  # of one prompt, while the server answers the control request
_WHITESPACE_LOOP_LENGTH = 200


@dataclass(frozen=True)
class CallRecord:
    prompt: bytes
    reply: bytes
    prompt_tokens: int
    reply_tokens: int


async def request_reply[Reply: BaseModel](
    model: pb.Model,
    prompt: Prompt,
    reply_type: type[Reply],
    seed: int,
    record_call: Callable[[CallRecord], Awaitable[None]],
    validation_context: object = None,
) -> Reply:
    """Return a validated reply.

    `record_call` gets every reply, and `validation_context` goes to the validators of `reply_type`.

    Raises `BadReplyError` only for a failure of this prompt. A failure that any prompt would meet must not consume a
    trial.
    """
    transport = Transport(model, model.retries)

    async def complete_request(request: ChatRequest) -> Completion:
        completion = await _complete_or_diagnose(transport, request)
        await check_truncation(transport, request, completion)
        await record_call(_create_record(completion))
        return completion

    return await complete_until_valid(complete_request, model, prompt, reply_type, seed, validation_context)


async def complete_until_valid[Reply: BaseModel](
    complete_request: Callable[[ChatRequest], Awaitable[Completion]],
    model: pb.Model,
    prompt: Prompt,
    reply_type: type[Reply],
    seed: int = 0,
    validation_context: object = None,
) -> Reply:
    """Repeat the request with the validation error appended, up to `model.retries` times."""
    schema = reply_type.model_json_schema()
    request = ChatRequest(prompt.system, prompt.user, schema["title"], make_strict(schema), seed, model.max_tokens)
    for _ in range(model.retries + 1):
        completion = await complete_request(request)
        try:
            if completion.finish_reason == "length":
                raise ValueError(f"it was cut off at the limit of {model.max_tokens} tokens; be briefer")
            if completion.finish_reason == "content_filter":
                raise ValueError("the provider's moderation blocked it")
            return reply_type.model_validate(extract_json_object(completion.text), context=validation_context)
        except (ValueError, RecursionError) as error:
            reason = _format_validation_error(error)
        # Constrained decoding can emit whitespace up to the token limit, and vLLM cannot prevent that for gpt-oss.
        is_whitespace_loop = len(completion.text) - len(completion.text.rstrip()) >= _WHITESPACE_LOOP_LENGTH
        request = replace(
            request,
            user=f"{prompt.user}\n\nYour last reply could not be used: {reason}. Reply with one JSON object only.",
            seed=request.seed + 1,
            constrained=request.constrained and not is_whitespace_loop,
        )
    raise BadReplyError(f"the model's reply could not be used: {reason}")


async def _complete_or_diagnose(transport: Transport, request: ChatRequest) -> Completion:
    """After a failure, a control request with a one-line prompt shows whether the prompt is the cause."""
    control_request = replace(request, system="Reply with JSON.", user="Reply with a short JSON object.")
    for _ in range(_MAX_PROMPT_OUTAGES):
        try:
            return await transport.complete_chat(request)
        except RateLimitError, EndpointBlockedError:
            raise
        except Outage as error:
            last_outage = error
            with suppress(RejectedRequestError):  # some servers reject so low a limit
                await transport.complete_chat(replace(control_request, max_tokens=1))
                continue
            await _send_control_request(transport, control_request)
        except RejectedRequestError:
            await _send_control_request(transport, control_request)
            raise
    raise BadReplyError(f"the LLM server responds to a control request, but not to this prompt: {last_outage}")


async def _send_control_request(transport: Transport, control_request: ChatRequest) -> None:
    try:
        await transport.complete_chat(control_request)
    except ForbiddenError:
        raise create_key_error(transport.model) from None
    except RejectedRequestError as error:
        raise BadInput(f"a one-line control request also failed: {error}") from None


def _format_validation_error(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:3])[:400]
    return str(error)


def _create_record(completion: Completion) -> CallRecord:
    """Estimates missing token counts, so that a token budget also ends on a server that reports none."""
    return CallRecord(
        completion.prompt.encode(),
        completion.text.encode(errors="replace"),
        completion.prompt_tokens or len(completion.prompt) // 4,
        completion.reply_tokens or len(completion.text) // 4,
    )
