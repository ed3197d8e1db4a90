"""LLM calls on behalf of a worker's task.

The HTTP client is imported on demand, because many campaigns call no LLM.
"""

import asyncio
import zlib
from functools import partial
from typing import TYPE_CHECKING

from pydantic import BaseModel

from alphalode_common.worker.handlers import TaskExecution
from alphalode_proto import v1 as pb

if TYPE_CHECKING:
    from alphalode_llm.client import CallRecord
    from alphalode_llm.prompts import Prompt


async def request_llm_reply[Reply: BaseModel](
    execution: TaskExecution, prompt: Prompt, reply_type: type[Reply], validation_context: object = None
) -> Reply:
    """Return the LLM's reply to `prompt`, and record each call in `execution`.

    `validation_context` goes to the validators of `reply_type`.
    """
    from alphalode_llm.client import request_reply

    with execution.record_span(f"model call: {reply_type.__name__}"):
        seed = zlib.crc32(execution.task.seed.encode()) >> 2
        record_call = partial(_record_call, execution)
        return await request_reply(execution.context.model, prompt, reply_type, seed, record_call, validation_context)


async def _record_call(execution: TaskExecution, call_record: CallRecord) -> None:
    put_blob = execution.dependencies.blobs.put_blob
    execution.calls.append(
        pb.Call(
            role=execution.task.role,
            model=execution.author,
            prompt=await asyncio.to_thread(put_blob, "calls", [call_record.prompt]),
            reply=await asyncio.to_thread(put_blob, "calls", [call_record.reply]),
            prompt_tokens=call_record.prompt_tokens,
            reply_tokens=call_record.reply_tokens,
        )
    )


async def handle_probe(execution: TaskExecution) -> pb.ModelProbed:
    """Confirm that the service is running and, if the task has an LLM, that the service can reach it."""
    if execution.has_llm:
        from alphalode_llm.probe import probe_endpoint

        await probe_endpoint(execution.context.model, execution.task.role)
    return pb.ModelProbed()
