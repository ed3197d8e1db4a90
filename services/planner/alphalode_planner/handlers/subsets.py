"""Directions within a cycle: a hypothesis subset for each seed, and a genetic operator for each child."""

import random
from collections.abc import Mapping

from pydantic import BaseModel

from alphalode_common.errors import BadReplyError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_llm.prompts import format_prose, render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proto import v1 as pb
from alphalode_research.archetype_matching import match_direction
from alphalode_research.archetypes import ARCHETYPES

MAX_CUES = 3


class Subset(BaseModel):
    slot: str
    cues: list[str]
    idea: str


class Subsets(BaseModel):
    subsets: list[Subset]


async def assign_directions(execution: TaskExecution) -> pb.RoundPlanned:
    """Return a direction for each slot. A slot without a valid LLM idea gets a rule-based one."""
    payload = execution.task.assign
    subsets = await _request_subsets(execution) if execution.has_llm else {}
    cues = random.Random(execution.task.seed).sample(list(payload.agent.cues), len(payload.agent.cues))
    directions = []
    for index, slot in enumerate(payload.slots):
        if subset := subsets.get(slot.trial):
            selected_cues = [cue for cue in payload.agent.cues if cue.id in map(str.strip, subset.cues)]
            directions.append(
                _build_direction(slot, selected_cues[:MAX_CUES], format_prose(subset.idea, 1200), execution.author)
            )
        elif cues and not slot.seed_direction:
            cue = cues[index % len(cues)]
            directions.append(_build_direction(slot, [cue], f"Develop the cue {cue.id}.", "rules"))
        else:
            directions.append(_build_direction(slot, [], slot.seed_direction, "rules"))
    return pb.RoundPlanned(directions=directions)


async def _request_subsets(execution: TaskExecution) -> Mapping[str, Subset]:
    payload = execution.task.assign
    prompt = render_prompt(
        "alphalode_planner",
        "subsets",
        context=execution.context,
        work=payload,
        archetype=ARCHETYPES[payload.agent.archetype],
    )
    try:
        return {
            subset.slot.strip(): subset
            for subset in (await request_llm_reply(execution, prompt, Subsets)).subsets
            if subset.idea.strip()
        }
    except BadReplyError:
        return {}


def _build_direction(slot: pb.Slot, cues: list[pb.ResearchCue], idea: str, author: str) -> pb.Direction:
    assignment = slot.assignment
    direction = pb.Direction(
        trial=slot.trial,
        mechanism=slot.mechanism,
        action=assignment.action or "new",
        parents=assignment.parents,
        idea=idea,
        archetype=match_direction(slot.seed_direction).id if slot.seed_direction else assignment.archetype,
        paths=[*assignment.paths, *(cue.id for cue in cues if not cue.verified)],
        author=author,
        assignment=assignment if slot.HasField("assignment") else None,
    )
    if cues:
        direction.assignment.cues.extend(cues)
    if slot.seed_direction:  # The user's direction may concern another archetype than the agent's.
        direction.mechanism = ARCHETYPES[direction.archetype].mechanism
        direction.assignment.ClearField("target")
    return direction
