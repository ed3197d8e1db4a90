"""XAlpha's search rule: a route for each cycle, seeds from its agents, children of the pools, and fresh seeds."""

from collections.abc import Iterator
from itertools import groupby

from alphalode_proto import v1 as pb
from alphalode_research.archetype_matching import match_direction
from alphalode_research.archetypes import ARCHETYPES, FAMILIES
from alphalode_research.ledger import Ledger, Trial, format_trial_id
from alphalode_research.methods import notes
from alphalode_research.methods.xalpha import breeding, cycles, feedback
from alphalode_research.methods.xalpha.cycles import CyclePosition, get_evolution_config
from alphalode_research.methods.xalpha.directions import check_theme, count_direction_slots
from alphalode_research.methods.xalpha.scores import compute_share_count
from alphalode_research.steps import MAX_DIRECTION_LENGTH, SearchRule, create_rng, create_task

# Family order of guided cycles without a user's direction. The best-documented effects in daily bars come first.
GUIDED_FAMILIES = tuple(dict.fromkeys(("B2", "B10", "B7", "B11", "B1", *FAMILIES)))
MAX_RECENT_CYCLES = 12  # The routing prompt lists the themes of this many cycles.
MAX_RECENT_LESSONS = 3
SEEDS_PER_TASK = 8
CHILDREN_PER_TASK = 64
MAX_INHERITED_PATHS = 12


def list_reflection_tasks(ledger: Ledger) -> list[pb.Task]:
    """Return the next of attribution, summary and routing tasks. Each stage reads the results of the previous one."""
    position, uses_feedback, routes = (
        cycles.get_next_position(ledger),
        ledger.campaign.feedback,
        cycles.list_routes(ledger),
    )
    if uses_feedback and ledger.rounds:
        attributions = feedback.collect_attributions(ledger)
        if unattributed := [
            trial for trial in feedback.list_new_elites(ledger.rounds[-1]) if trial.id not in attributions
        ]:
            payloads = (pb.Attribute(factor=notes.create_note(trial)) for trial in unattributed)
            return [
                create_task(ledger, "planner", payload, payload.factor.trial, role="distiller") for payload in payloads
            ]
    if (position.generation and not _should_inject_seeds(ledger, position)) or (
        routes and position == (routes[-1].cycle, routes[-1].generation)
    ):
        return []
    summary_position = position if position.generation else CyclePosition(position.cycle - 1, 0)
    if (
        uses_feedback
        and routes
        and all(summary_position != (lessons.cycle, lessons.generation) for lessons in cycles.list_lessons(ledger))
    ):
        return [
            create_task(
                ledger,
                "planner",
                feedback.build_summary_payload(ledger, summary_position, routes[-1]),
                *summary_position,
                role="distiller",
            )
        ]
    return [create_task(ledger, "planner", _build_route_payload(ledger, position), *position, role="planner")]


def _should_inject_seeds(ledger: Ledger, position: CyclePosition) -> bool:
    return ledger.campaign.feedback and cycles.is_injection_generation(
        position.generation, get_evolution_config(ledger)
    )


def _build_route_payload(ledger: Ledger, position: CyclePosition) -> pb.Route:
    campaign, cycle_routes = ledger.campaign, [route for route in cycles.list_routes(ledger) if not route.generation]
    payload = pb.Route(
        given=_build_initial_route(ledger, position, cycle_routes),
        paths=get_evolution_config(ledger).paths,
        published_by=campaign.published_by.isoformat() if campaign.published_by else "",
    )
    if campaign.feedback:
        lessons = cycles.list_lessons(ledger)
        payload.lessons.extend(
            lessons[-1:]
            if position.generation
            else [entry for entry in lessons if not entry.generation][-MAX_RECENT_LESSONS:]
        )
        payload.earlier.extend(cycle_routes[-MAX_RECENT_CYCLES:])
        payload.coverage.extend(feedback.count_trials_by_archetype(ledger))
        payload.verified.extend(feedback.list_verified_cues(ledger))
    for route in (payload.given, *payload.earlier):
        route.ClearField("agents")
    return payload


def _build_initial_route(ledger: Ledger, position: CyclePosition, cycle_routes: list[pb.CycleRouted]) -> pb.CycleRouted:
    """Return the routing mode for `position`, with the route fields that the mode fixes."""
    campaign, config = ledger.campaign, get_evolution_config(ledger)
    route, used_directions = pb.CycleRouted(), {previous.direction for previous in cycle_routes}
    directions = [direction[:MAX_DIRECTION_LENGTH] for direction in campaign.directions if direction.strip()]
    if position.generation:
        route.CopyFrom(cycle_routes[-1])
        route.mode = "novelty"
    elif config.theme.strip():
        route.mode, route.theme = "fixed", config.theme
    elif unused_directions := [direction for direction in directions if direction not in used_directions]:
        route.mode, route.direction = "coarse", unused_directions[0]
    elif position.cycle <= config.guided_cycles or not campaign.feedback:
        family = FAMILIES[GUIDED_FAMILIES[(position.cycle - 1) % len(GUIDED_FAMILIES)]]
        route.mode, route.direction, route.primary = "coarse", f"{family.name}. {family.description}", family.id
    else:
        route.mode = "memory"
    route.cycle, route.generation = position
    return route


def allocate_slots(ledger: Ledger) -> list[pb.Slot]:
    """Return the next round's slots.

    Without parents or without `feedback`, all are seeds, as in a cycle's first round.
    """
    campaign, position, round_number = ledger.campaign, cycles.get_next_position(ledger), len(ledger.rounds) + 1
    parent_weights = breeding.compute_parent_weights(ledger) if position.generation and campaign.feedback else {}
    assignments = list(
        _assign_children(ledger, parent_weights) if parent_weights else _assign_seeds(ledger, campaign.slots, "seed")
    )
    if parent_weights and _should_inject_seeds(ledger, position):
        assignments += _assign_seeds(
            ledger, compute_share_count(campaign.slots, get_evolution_config(ledger).novelty_share), "fresh_seed"
        )
    slots = []
    for index, assignment in enumerate(assignments, 1):
        assignment.cycle, assignment.generation = position
        mechanism = ARCHETYPES[assignment.archetype].mechanism
        slots.append(pb.Slot(trial=format_trial_id(round_number, index), mechanism=mechanism, assignment=assignment))
    # A cycle's theme uses only one of the user's directions, so each direction also gets a seed slot at once.
    used_directions = {trial.slot.seed_direction for trial in ledger.iter_trials()} if campaign.directions else set()
    seed_slots = [slot for slot in slots if slot.assignment.action == "new"]
    unused_directions = [
        idea for direction in campaign.directions if (idea := direction[:MAX_DIRECTION_LENGTH]) not in used_directions
    ]
    for slot, idea in zip(seed_slots[::2], unused_directions, strict=False):
        slot.seed_direction = idea
    return slots


def _assign_seeds(ledger: Ledger, count: int, origin: str) -> Iterator[pb.Assignment]:
    """Yield `count` seed assignments, divided evenly among the agents, those of the primary family first."""
    agents = cycles.list_routes(ledger)[-1].agents
    for index in sorted(slot % len(agents) for slot in range(count)):
        yield pb.Assignment(origin=origin, action="new", archetype=agents[index].archetype, target=agents[index].target)


def _assign_children(ledger: Ledger, parent_weights: dict[str, float]) -> Iterator[pb.Assignment]:
    rng, attributions = create_rng(ledger, "children", len(ledger.rounds)), feedback.collect_attributions(ledger)
    agents = cycles.list_routes(ledger)[-1].agents
    for action, names in breeding.sample_offspring(
        parent_weights, ledger.campaign.slots, get_evolution_config(ledger), rng
    ):
        trials, agent = cycles.find_trials(ledger, names), rng.choice(agents)
        paths = dict.fromkeys(path for trial in trials if trial.direction for path in trial.direction.paths)
        yield pb.Assignment(
            origin="child",
            action=action,
            archetype=(trials and feedback.get_trial_archetype(trials[0], attributions)) or agent.archetype,
            parents=names,
            paths=list(paths)[:MAX_INHERITED_PATHS],
            # Different targets diversify the mutations of one parent.
            target=agent.target if action == "mutation" else "",
        )


def list_plan_tasks(ledger: Ledger) -> list[pb.Task]:
    """Return a task for each batch of an agent's seeds or of children. A child's direction needs no LLM call."""
    routes, tasks = cycles.list_routes(ledger), []
    agents = {agent.archetype: agent for agent in routes[-1].agents} if routes else {}

    def get_agent(trial: Trial) -> pb.ResearchAgent | None:
        return None if trial.slot.assignment.parents else agents.get(trial.slot.assignment.archetype)

    for agent, agent_trials in groupby(ledger.rounds[-1].trials.values(), key=get_agent):
        trials, batch_size = list(agent_trials), SEEDS_PER_TASK if agent else CHILDREN_PER_TASK
        for batch in (trials[start : start + batch_size] for start in range(0, len(trials), batch_size)):
            if slots := [trial.slot for trial in batch if trial.direction is None]:
                payload = pb.Assign(slots=slots, agent=agent)
                tasks.append(create_task(ledger, "planner", payload, batch[0].id, role="planner" if agent else ""))
    return tasks


def build_write_payload(ledger: Ledger, trial: Trial) -> pb.Write:
    parents = [
        notes.create_note(parent) if (parent := ledger.find_trial(name)) else breeding.create_field_note(name)
        for name in trial.parents
    ]
    return pb.Write(direction=trial.direction, parents=parents)


SEARCH_RULE = SearchRule(
    list_reflection_tasks,
    allocate_slots,
    list_plan_tasks,
    build_write_payload,
    feedback.build_briefing,
    count_direction_slots,
    check_theme,
    match_direction,
)
