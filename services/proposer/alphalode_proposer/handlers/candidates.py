"""Turns a direction into a hypothesis and code, with an LLM or by rule-based search."""

import random
import re

from pydantic import BaseModel, ConfigDict

from alphalode_common.errors import BadReplyError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_factors.language import LANGUAGE_GUIDE, PRIMITIVES, FieldSchema
from alphalode_llm.prompts import Prompt, format_prose, render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proposer.search import compose_factor
from alphalode_proto import v1 as pb
from alphalode_research.archetypes import ARCHETYPES

MAX_TEXT_LENGTH = 2000
# Above the gate's limit, so that the gate reports the error; eight candidates must fit in one message.
MAX_CODE_LENGTH = 50_000
_CODE_FENCE = re.compile(r"```[a-z]*\n(.*?)```", re.DOTALL)
_FUNCTION_NAME = re.compile(r"^def\s+([A-Za-z]\w{0,99})", re.MULTILINE)


class Draft(BaseModel):
    hypothesis: str
    description: str
    code: str


class ThemedDraft(Draft):
    model_config = ConfigDict(title="Draft")

    theme: str = ""


async def propose_candidate(execution: TaskExecution) -> pb.CandidateProposed:
    if execution.has_llm:
        try:
            return pb.CandidateProposed(candidate=await _propose_by_llm(execution))
        except BadReplyError:
            if not execution.task.write.direction.HasField("assignment"):
                # Only XAlpha falls back to rule-based search, because its gates are relative to the generation's size.
                raise
    return pb.CandidateProposed(
        candidate=propose_by_rules(execution.task.write, execution.context, execution.task.seed)
    )


def _render_candidate_prompt(payload: pb.Write, context: pb.Context) -> Prompt:
    template_values = {"vocabulary": LANGUAGE_GUIDE, "primitives": PRIMITIVES, "context": context, "write": payload}
    if not payload.direction.HasField("assignment"):
        return render_prompt("alphalode_proposer", "candidate", **template_values)
    archetype = ARCHETYPES.get(payload.direction.archetype)
    return render_prompt("alphalode_proposer", "evolved", archetype=archetype, **template_values)


async def _propose_by_llm(execution: TaskExecution) -> pb.Candidate:
    payload = execution.task.write
    draft = await request_llm_reply(
        execution, _render_candidate_prompt(payload, execution.context), ThemedDraft if payload.name_theme else Draft
    )
    code = (
        fenced[1] if (fenced := _CODE_FENCE.search(draft.code[:MAX_CODE_LENGTH])) else draft.code[:MAX_CODE_LENGTH]
    ).strip()
    name = (_FUNCTION_NAME.findall(code) or ["unnamed"])[-1]
    theme = (draft.theme or payload.direction.theme or name.replace("_", " ")) if isinstance(draft, ThemedDraft) else ""
    return pb.Candidate(
        name=name,
        theme=format_prose(theme, 80).lower().strip(" ."),
        hypothesis=draft.hypothesis[:MAX_TEXT_LENGTH],
        description=draft.description[:MAX_TEXT_LENGTH],
        code=code + "\n",
        author=execution.author,
    )


def propose_by_rules(payload: pb.Write, context: pb.Context, seed: str) -> pb.Candidate:
    """Return a rule-based candidate. `seed` includes the draft count, so a returned draft is composed anew."""
    direction = payload.direction
    archetype_ids = [entry.id for entry in ARCHETYPES.values() if direction.mechanism in ("", entry.mechanism)]
    archetype = direction.archetype or random.Random(seed).choice(archetype_ids)
    parents = [note for note in payload.parents if note.evaluated or not note.status]  # a field has no status
    codes, signs = [note.candidate.code for note in parents], [note.sign for note in parents]
    action = direction.action if parents else "new"
    schema = FieldSchema.from_message(context)
    composed = compose_factor(
        archetype, action, codes, seed, schema, signs=signs, field_aware=context.field_aware_search
    )
    return pb.Candidate(
        name=composed.name,
        hypothesis=composed.hypothesis,
        description=composed.description,
        code=composed.code,
        theme=composed.theme,
        author="rules",
    )
