"""Distills recent trials into the campaign memory, a short text that is rewritten every few rounds."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field

from alphalode_common.errors import BadReplyError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_llm.prompts import render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proto import v1 as pb

MAX_MEMORY_LENGTH = 2500


class Notebook(BaseModel):
    memory: Annotated[str, Field(min_length=1)]


async def distill_memory(execution: TaskExecution) -> pb.FeedbackWritten:
    briefing, trials = execution.context.briefing, execution.task.distil.trials
    if execution.has_llm:
        with suppress(BadReplyError):
            reply = await request_llm_reply(
                execution, render_prompt("alphalode_planner", "memory", briefing=briefing, trials=trials), Notebook
            )
            return pb.FeedbackWritten(memory=reply.memory[:MAX_MEMORY_LENGTH], author=execution.author)
    return pb.FeedbackWritten(
        memory=f"{distill_by_rules(trials)} {briefing.memory}"[:MAX_MEMORY_LENGTH].strip(), author="rules"
    )


def distill_by_rules(trials: Sequence[pb.Note]) -> str:
    evaluated = sorted((note for note in trials if note.evaluated), key=lambda note: -note.partial_t)
    sections = {
        "Accepted": [note for note in evaluated if note.status == "accepted"],
        "Near misses": [note for note in evaluated if note.status != "accepted"][:4],
        "Added nothing": [note for note in reversed(evaluated) if note.partial_t < 1][:6],
    }
    return " ".join(
        f"{heading}: {', '.join(f'{note.trial} {note.candidate.name}' for note in notes)}."
        for heading, notes in sections.items()
        if notes
    )
