"""Attributes an elite factor to an archetype, which after evolution may differ from that of its seed."""

from contextlib import suppress

from pydantic import BaseModel

from alphalode_common.errors import BadReplyError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_factors.language import anonymize_source
from alphalode_llm.prompts import render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proto import v1 as pb
from alphalode_research.archetype_matching import find_closest_archetype
from alphalode_research.archetypes import ARCHETYPES, FAMILIES


class Attribution(BaseModel):
    reasoning: str
    family: str
    archetype: str


async def attribute_factor(execution: TaskExecution) -> pb.FactorAttributed:
    """Return the LLM's archetype if it belongs to the LLM's family.

    Otherwise match by keywords, within that family if it is valid.
    """
    note, family = execution.task.attribute.factor, ""
    candidate = note.candidate
    if execution.has_llm:
        template_values = {
            "families": FAMILIES,
            "archetypes": ARCHETYPES,
            "note": note,
            "stripped": anonymize_source(candidate.code),
        }
        with suppress(BadReplyError):
            reply = await request_llm_reply(
                execution, render_prompt("alphalode_planner", "attribution", **template_values), Attribution
            )
            family, llm_archetype = reply.family.strip().upper(), ARCHETYPES.get(reply.archetype.strip().upper())
            if llm_archetype and llm_archetype.family == family:
                return pb.FactorAttributed(trial=note.trial, archetype=llm_archetype.id, author=execution.author)
    archetypes = [
        archetype for archetype in ARCHETYPES.values() if archetype.family == family or family not in FAMILIES
    ]
    closest_match = find_closest_archetype(
        f"{candidate.hypothesis} {candidate.description} {candidate.theme}", archetypes, note.archetype
    )
    return pb.FactorAttributed(trial=note.trial, archetype=closest_match.id, author="rules")
