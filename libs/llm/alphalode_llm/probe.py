"""Checks an endpoint with one real request before work starts."""

from pydantic import BaseModel

from alphalode_common.errors import BadInput, BadReplyError
from alphalode_llm.client import complete_until_valid
from alphalode_llm.completions import Completion
from alphalode_llm.parameters import ChatRequest
from alphalode_llm.prompts import Prompt
from alphalode_llm.providers import ForbiddenError, IncompatibleServerError, UnreachableError, create_key_error
from alphalode_llm.transport import Transport
from alphalode_llm.truncation import check_truncation
from alphalode_proto import v1 as pb

# About the size of each role's prompts after a few rounds of a default campaign.
PROMPT_CHARACTERS = {"planner": 24_000, "proposer": 10_000, "reviewer": 6_000, "distiller": 16_000, "reader": 16_000}
_SYSTEM = 'This is a connection check. Ignore the sample text, and reply with one JSON object: {"ready": true}'
_SAMPLE_LINE = "A stock that fell on thin volume in the past 5 days tends to recover in the next 10.\n"


class ProbeReply(BaseModel):
    ready: bool = True


async def probe_endpoint(model: pb.Model, role: str) -> None:
    """Raise unless `model` returns a JSON object for a prompt of the size that `role` sends."""
    transport = Transport(model, retries=0)  # the curator retries a job after an `Outage`
    character_count = PROMPT_CHARACTERS.get(role, PROMPT_CHARACTERS["proposer"])

    async def complete_request(request: ChatRequest) -> Completion:
        try:
            completion = await transport.complete_chat(request)
        except BadInput as error:
            model_names = await transport.list_models()
            if model_names and model.name not in model_names:
                raise BadInput(f"{error} (it serves: {', '.join(model_names[:10])})") from None
            raise
        await check_truncation(transport, request, completion)
        return completion

    try:
        prompt = Prompt(_SYSTEM, _SAMPLE_LINE * (character_count // len(_SAMPLE_LINE)))
        await complete_until_valid(complete_request, model, prompt, ProbeReply)
    except UnreachableError as error:
        raise BadInput(str(error)) from None
    except IncompatibleServerError:
        raise BadInput(f"{model.url} is not an OpenAI-compatible base URL; most end in /v1") from None
    except ForbiddenError:
        raise create_key_error(model) from None
    except BadReplyError as error:
        raise BadInput(f"a test prompt of {character_count:,} characters for the {role} failed: {error}") from None
