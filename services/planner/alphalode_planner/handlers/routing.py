"""Routes a cycle: selects its theme, information gap and families, and a bundle of agents with their cues."""

import asyncio
import random
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Annotated

from pydantic import BaseModel, Field, field_validator

from alphalode_common.errors import BadReplyError
from alphalode_common.storage import report_memory as memories
from alphalode_common.worker.handlers import TaskExecution
from alphalode_llm import embeddings
from alphalode_llm.prompts import format_prose, render_prompt
from alphalode_llm.tasks import request_llm_reply
from alphalode_proto import v1 as pb
from alphalode_research import report_memory
from alphalode_research.archetype_matching import match_direction
from alphalode_research.archetypes import ARCHETYPES, FAMILIES, Archetype

PRIMARY_AGENT_COUNT, SUPPORTING_AGENT_COUNT = 3, 5
MIN_SUPPORTING_FAMILIES, MAX_SUPPORTING_FAMILIES = 3, 4
# Few trials become elite, so the prior success rate of an untried family must be far below 50%.
PRIOR_FAILURES = 10

NonEmptyText = Annotated[str, Field(min_length=1)]


class Routing(BaseModel):
    reasoning: str
    theme: NonEmptyText
    gap: NonEmptyText
    primary: str
    supporting: list[str]

    @field_validator("primary")
    @classmethod
    def _validate_family(cls, family: str) -> str:
        if (family := family.strip().upper()) not in FAMILIES:
            raise ValueError("give a family's id, from B1 to B16")
        return family


class Target(BaseModel):
    archetype: str
    target: str


class Targets(BaseModel):
    targets: list[Target]


async def route_cycle(execution: TaskExecution) -> pb.CycleRouted:
    payload, rng, route = execution.task.route, random.Random(execution.task.seed), pb.CycleRouted()
    route.CopyFrom(payload.given)
    if route.mode != "novelty":
        _route_by_rules(route, payload, rng)
        if execution.has_llm:
            with suppress(BadReplyError):
                await _route_by_llm(route, execution)
    candidates = [
        archetype for archetype in ARCHETYPES.values() if archetype.family in (route.primary, *route.supporting)
    ]
    targets = await _request_targets(execution, route, candidates) if execution.has_llm else {}
    route.targets_author = execution.author if targets else "rules"
    route.agents.extend(
        await asyncio.to_thread(_build_agents, execution, route, select_bundle(route, candidates, rng), targets)
    )
    return route


def _count_by_family(payload: pb.Route) -> tuple[Counter[str], Counter[str]]:
    """Return the numbers of evaluated and of elite trials in each family."""
    tried, elite = Counter[str](), Counter[str]()
    for record in payload.coverage:
        tried[ARCHETYPES[record.archetype].family] += record.tried
        elite[ARCHETYPES[record.archetype].family] += record.elite
    return tried, elite


def _route_by_rules(route: pb.CycleRouted, payload: pb.Route, rng: random.Random) -> None:
    """Fill in `route` without an LLM.

    Families are ranked by a Thompson sample of their elite rate, divided by 1 + their number of cycles as primary.
    """
    (tried, elite), primary_counts = (
        _count_by_family(payload),
        Counter(previous.primary for previous in payload.earlier),
    )
    scores = {
        family: rng.betavariate(1 + elite[family], PRIOR_FAILURES + tried[family] - elite[family])
        / (1 + primary_counts[family])
        for family in FAMILIES
    }
    ranked, topic = sorted(FAMILIES, key=lambda family: -scores[family]), route.theme or route.direction
    route.primary = route.primary or (match_direction(topic).family if topic else ranked[0])
    route.supporting.extend([family for family in ranked if family != route.primary][:MAX_SUPPORTING_FAMILIES])
    primary, *others = (FAMILIES[family].name.lower() for family in (route.primary, *route.supporting))
    route.theme = (
        route.theme or f"{format_prose(topic, 300).partition('. ')[0] or primary.capitalize()}, given {others[0]}"
    )
    route.gap = f"When do signals of {primary} predict returns, given {'; '.join(others)}?"
    route.author = "rules"


async def _route_by_llm(route: pb.CycleRouted, execution: TaskExecution) -> None:
    """Overwrite `route` with the LLM's choice. Rule-based families fill up to MIN_SUPPORTING_FAMILIES."""
    payload = execution.task.route
    tried, elite = _count_by_family(payload)
    template_values = {"families": FAMILIES, "archetypes": ARCHETYPES, "tried": tried, "elite": elite}
    reply = await request_llm_reply(
        execution,
        render_prompt("alphalode_planner", "routing", context=execution.context, route=payload, **template_values),
        Routing,
    )
    llm_families = [family.strip().upper() for family in reply.supporting]
    valid_families = [
        family
        for family in dict.fromkeys((*llm_families, *route.supporting))
        if family in FAMILIES and family != reply.primary
    ]
    route.supporting[:] = valid_families[
        : min(MAX_SUPPORTING_FAMILIES, max(MIN_SUPPORTING_FAMILIES, len(set(llm_families) & set(valid_families))))
    ]
    route.theme, route.gap = payload.given.theme or format_prose(reply.theme, 200), format_prose(reply.gap, 600)
    route.primary, route.author = reply.primary, execution.author


async def _request_targets(
    execution: TaskExecution, route: pb.CycleRouted, candidates: list[Archetype]
) -> dict[str, str]:
    template_values = {
        "families": FAMILIES,
        "context": execution.context,
        "candidates": candidates,
        "routed": route,
        "lessons": execution.task.route.lessons,
    }
    try:
        reply = await request_llm_reply(
            execution, render_prompt("alphalode_planner", "targets", **template_values), Targets
        )
    except BadReplyError:
        return {}
    targets = {entry.archetype.strip().upper(): format_prose(entry.target, 500) for entry in reply.targets}
    return {archetype.id: targets[archetype.id] for archetype in candidates if targets.get(archetype.id)}


def select_bundle(route: pb.CycleRouted, candidates: list[Archetype], rng: random.Random) -> list[Archetype]:
    """Return the agents' archetypes. Supporting ones are sampled from one pool, so a family may get none."""
    primary = [archetype for archetype in candidates if archetype.family == route.primary][:PRIMARY_AGENT_COUNT]
    return primary + rng.sample(
        [archetype for archetype in candidates if archetype.family != route.primary], SUPPORTING_AGENT_COUNT
    )


def _build_agents(
    execution: TaskExecution, route: pb.CycleRouted, archetypes: list[Archetype], targets: Mapping[str, str]
) -> list[pb.ResearchAgent]:
    payload = execution.task.route
    published_by = date.fromisoformat(payload.published_by) if payload.published_by else None
    visible_memory = report_memory.filter_by_publication_date(
        memories.load_memory(execution.dependencies.blobs, execution.context.memory), published_by
    )
    visible_memory = report_memory.filter_by_fields(
        visible_memory, {*execution.context.fields, *execution.context.groups}
    )
    embed = embeddings.load_memory_embedder(visible_memory)

    def build_agent(archetype: Archetype) -> pb.ResearchAgent:
        target = targets.get(archetype.id, f"{archetype.name}. {archetype.description}")
        query = f"{target} {route.theme} {route.gap}"
        paths = report_memory.retrieve_paths(
            visible_memory, archetype.id, query, payload.paths, execution.task.seed, embed
        )
        return pb.ResearchAgent(
            archetype=archetype.id,
            primary=archetype.family == route.primary,
            target=target,
            cues=[
                *(
                    pb.ResearchCue(id=path.id, archetype=archetype.id, text=format_prose(path.text, 700))
                    for path in paths
                ),
                *(cue for cue in payload.verified if cue.archetype == archetype.id),
            ],
        )

    return [build_agent(archetype) for archetype in archetypes]
