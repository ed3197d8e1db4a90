"""Plans a direction for each slot, with an LLM or by rule-based search."""

import random
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from alphalode_common.errors import BadReplyError
from alphalode_common.worker.handlers import TaskExecution
from alphalode_llm.prompts import format_prose, render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proto import v1 as pb
from alphalode_research.archetype_matching import find_closest_archetype
from alphalode_research.archetypes import ARCHETYPES, MECHANISMS, Archetype

DERIVE_PROBABILITY = 0.3  # Probability that rule-based search derives an unassigned slot from an earlier trial.
MIN_PARENT_T = 2.0


class Idea(BaseModel):
    slot: str
    action: Literal["new", "refinement", "mutation"]
    parent: str
    theme: str = ""  # Precedes the idea, so that the LLM first checks it for a repeat.
    idea: Annotated[str, Field(min_length=1)]


class Directions(BaseModel):
    directions: list[Idea]


async def plan_directions(execution: TaskExecution) -> pb.RoundPlanned:
    """Return a direction for each slot. A slot without a valid LLM direction gets a rule-based one."""
    payload, briefing = execution.task.plan, execution.context.briefing
    visible_notes = {
        note.trial: note for note in (*briefing.earlier, *briefing.last_round, *briefing.accepted, *payload.parents)
    }
    archetypes = _assign_archetypes(payload, random.Random(execution.task.seed))
    ideas = await _request_ideas(execution, archetypes) if execution.has_llm else {}
    return pb.RoundPlanned(
        directions=[
            convert_idea(slot, ideas[slot.trial], visible_notes, execution.author)
            if slot.trial in ideas
            else plan_by_rules(
                slot, archetypes[slot.trial], visible_notes, random.Random(f"{execution.task.seed}/{slot.trial}")
            )
            for slot in payload.slots
        ]
    )


async def _request_ideas(execution: TaskExecution, archetypes: Mapping[str, Archetype]) -> dict[str, Idea]:
    prompt = render_prompt(
        "alphalode_planner",
        "directions",
        mechanisms=MECHANISMS,
        context=execution.context,
        plan=execution.task.plan,
        leads=archetypes,
    )
    try:
        return {idea.slot.strip(): idea for idea in (await request_llm_reply(execution, prompt, Directions)).directions}
    except BadReplyError:
        return {}


def _assign_archetypes(payload: pb.Plan, rng: random.Random) -> dict[str, Archetype]:
    """Assign an archetype to each slot, so that independent LLM calls explore different topics."""
    archetypes: dict[str, Archetype] = {}
    for slot in payload.slots:
        matching = [archetype for archetype in ARCHETYPES.values() if archetype.mechanism == slot.mechanism]
        unused = [archetype for archetype in matching if archetype not in archetypes.values()]
        archetypes[slot.trial] = (
            find_closest_archetype(slot.seed_direction) if slot.seed_direction else rng.choice(unused or matching)
        )
    return archetypes


def convert_idea(slot: pb.Slot, idea: Idea, visible_notes: Mapping[str, pb.Note], author: str) -> pb.Direction:
    """Return the direction for `idea`. The slot's parents take precedence; the LLM's must be in `visible_notes`."""
    llm_parents = [idea.parent.strip()] if idea.action != "new" and idea.parent.strip() in visible_notes else []
    parents = list(slot.parents) or llm_parents
    action = "new" if not parents else "mutation" if idea.action == "new" else idea.action
    return pb.Direction(
        trial=slot.trial,
        mechanism=slot.mechanism,
        action=action,
        parents=parents,
        idea=idea.idea[:2000],
        theme=format_prose(idea.theme, 100),
        author=author,
    )


def plan_by_rules(
    slot: pb.Slot, archetype: Archetype, visible_notes: Mapping[str, pb.Note], rng: random.Random
) -> pb.Direction:
    direction = pb.Direction(trial=slot.trial, mechanism=slot.mechanism, author="rules")
    eligible_parents = [
        note for note in visible_notes.values() if note.mechanism == slot.mechanism and note.partial_t >= MIN_PARENT_T
    ]
    if slot.parents:
        parent = visible_notes[slot.parents[0]]
    elif eligible_parents and not slot.seed_direction and rng.random() < DERIVE_PROBABILITY:
        [parent] = rng.choices(eligible_parents, [note.partial_t for note in eligible_parents])
    else:
        direction.action, direction.archetype = "new", archetype.id
        direction.idea = slot.seed_direction or f"{archetype.name}. {archetype.description}"
        return direction
    # An accepted parent is in the pool, so another estimator of its effect adds little.
    should_refine = rng.random() < (0.2 if parent.status == "accepted" else 0.6)
    direction.action, direction.archetype = (
        "refinement" if should_refine else "mutation",
        parent.archetype or archetype.id,
    )
    direction.parents.append(parent.trial)
    direction.idea = (
        f"Measure the mechanism of {parent.trial} another way."
        if should_refine
        else f"Follow another channel that the result of {parent.trial} points to."
    )
    return direction
