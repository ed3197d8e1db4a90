"""The mechanism miner's search rule: slots by mechanism type, batched planning, and reflection between rounds."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from alphalode_proto import v1 as pb
from alphalode_research.archetype_matching import find_closest_archetype
from alphalode_research.archetypes import MECHANISMS
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger, Trial, format_trial_id
from alphalode_research.methods import notes
from alphalode_research.methods.mechanism import parent_selection
from alphalode_research.methods.mechanism.briefing import (
    build_briefing,
    create_lineage_note,
    get_mechanism_config,
    select_informative_trials,
)
from alphalode_research.methods.mechanism.history import summarize_history
from alphalode_research.steps import SearchRule, create_rng, create_task

MAX_DISTILLED_TRIALS = 80
# More sequential stages would delay a round. The batches of a stage are 5 apart, so they rarely share a mechanism type.
PLAN_STAGE_COUNT = 5
MAX_PLANNED_THEMES = 200
MAX_THEME_LENGTH = 160  # A direction without a theme uses this prefix of its idea.


def allocate_mechanisms(
    slot_count: int,
    floor: float,
    accepted_counts: Mapping[str, int],
    trial_counts: Mapping[str, int],
    rng: random.Random,
) -> list[str]:
    """Return a mechanism type for each slot. Each type gets the share `floor`; Thompson sampling assigns the rest."""

    def sample_posterior(mechanism: str) -> float:
        successes = accepted_counts.get(mechanism, 0)
        return rng.betavariate(1 + successes, 1 + trial_counts.get(mechanism, 0) - successes)

    min_count = int(floor * slot_count + 1e-9) or int(floor > 0 and slot_count >= len(MECHANISMS))
    extra_counts = Counter(
        max(MECHANISMS, key=sample_posterior) for _ in range(slot_count - min_count * len(MECHANISMS))
    )
    return [mechanism for mechanism in MECHANISMS for _ in range(min_count + extra_counts[mechanism])]


def allocate_slots(ledger: Ledger) -> list[pb.Slot]:
    campaign, config, round_number = ledger.campaign, get_mechanism_config(ledger), len(ledger.rounds) + 1
    uses_feedback = campaign.feedback
    accepted_counts = Counter(trial.slot.mechanism for trial in ledger.accepted if uses_feedback)
    trial_counts = summarize_history(ledger).mechanism_counts if uses_feedback else {}
    mechanisms = allocate_mechanisms(
        campaign.slots, config.floor, accepted_counts, trial_counts, create_rng(ledger, "types", round_number)
    )
    slots = [
        pb.Slot(trial=format_trial_id(round_number, slot_number), mechanism=mechanism)
        for slot_number, mechanism in enumerate(mechanisms, 1)
    ]

    free_slots = create_rng(ledger, "places", round_number).sample(slots, len(slots))
    # Each of the user's directions is used once, and they take at most half a round.
    used_directions = {trial.slot.seed_direction for trial in ledger.iter_trials()} if campaign.directions else set()
    for idea in [direction for direction in campaign.directions if direction not in used_directions][
        : max(1, len(slots) // 2)
    ]:
        free_slots.pop().seed_direction = idea
    parent_count = min(len(free_slots), round(config.picked * len(slots))) if uses_feedback else 0
    for parent in parent_selection.select_parents(ledger, parent_count, config.retire_after):
        slot_index = next(
            (index for index, slot in enumerate(free_slots) if slot.mechanism == parent.slot.mechanism), 0
        )
        free_slots.pop(slot_index).parents.append(parent.id)
    return slots


def list_plan_tasks(ledger: Ledger) -> list[pb.Task]:
    """Return the next plan tasks, each for a batch of slots of one mechanism type.

    With an LLM, batches run in sequential stages, and each task lists the themes of earlier stages.
    """
    batches, stage_count = (
        list(_iter_slot_batches(ledger)),
        PLAN_STAGE_COUNT if ledger.campaign.has_model("planner") else 1,
    )
    planned_themes: list[str] = []
    for stage in (batches[offset::stage_count] for offset in range(stage_count)):
        if unplanned := [trials for trials in stage if trials[0].direction is None]:
            return [_create_plan_task(ledger, trials, planned_themes[-MAX_PLANNED_THEMES:]) for trials in unplanned]
        directions = (trial.direction for trials in stage for trial in trials if trial.direction)
        planned_themes += [direction.theme or direction.idea[:MAX_THEME_LENGTH] for direction in directions]
    return []


def _iter_slot_batches(ledger: Ledger) -> Iterator[list[Trial]]:
    batch_size = get_mechanism_config(ledger).group
    for _, group in groupby(ledger.rounds[-1].trials.values(), key=lambda trial: trial.slot.mechanism):
        trials = list(group)
        yield from (trials[start : start + batch_size] for start in range(0, len(trials), batch_size))


def _create_plan_task(ledger: Ledger, trials: list[Trial], planned_themes: list[str]) -> pb.Task:
    parent_notes = _create_parent_notes(ledger, [parent for trial in trials for parent in trial.slot.parents])
    payload = pb.Plan(
        slots=[trial.slot for trial in trials],
        parents=parent_notes,
        only_new=not ledger.campaign.feedback,
        taken=planned_themes,
    )
    return create_task(ledger, "planner", payload, trials[0].id, role="planner")


def build_write_payload(ledger: Ledger, trial: Trial) -> pb.Write:
    campaign = ledger.campaign
    reviewer_names_theme = campaign.has_model("reviewer") and campaign.gate.review == "consistency"
    name_theme = (
        ledger.started.proposer_names_themes and get_mechanism_config(ledger).themes and not reviewer_names_theme
    )
    return pb.Write(
        direction=trial.direction, parents=_create_parent_notes(ledger, trial.parents), name_theme=name_theme
    )


def list_reflection_tasks(ledger: Ledger) -> list[pb.Task]:
    """Return the tasks that update factor weights and campaign memory, which only the planner's LLM reads."""
    return _list_due_reflection_tasks(ledger) if ledger.campaign.has_model("planner") else []


def list_legacy_tasks(ledger: Ledger) -> list[pb.Task]:
    """0.1.0 issued all plan tasks of a round at once, and also reflected when only the proposer had an LLM."""
    if ledger.open_round:
        return [
            _create_plan_task(ledger, trials, [])
            for trials in _iter_slot_batches(ledger)
            if trials[0].direction is None
        ]
    return _list_due_reflection_tasks(ledger) if ledger.campaign.has_model("proposer") else []


def _list_due_reflection_tasks(ledger: Ledger) -> list[pb.Task]:
    round_count, tasks = len(ledger.rounds), []
    if not ledger.campaign.feedback:
        return []
    weight_events = ledger.list_events("set_weighed")
    if len(ledger.accepted) > (len(weight_events[-1][1].set_weighed.weights) if weight_events else 0):
        tasks.append(create_task(ledger, "evaluator", pb.Weigh(), len(ledger.accepted)))
    last_feedback_round = max((number for number, _ in ledger.list_events("feedback_written")), default=0)
    if 0 < get_mechanism_config(ledger).distil_every <= round_count - last_feedback_round:
        new_trials = [trial for round_ in ledger.rounds[last_feedback_round:] for trial in round_.trials.values()]
        payload = pb.Distil(
            trials=[
                notes.create_short_note(trial) for trial in select_informative_trials(new_trials, MAX_DISTILLED_TRIALS)
            ]
        )
        tasks.append(create_task(ledger, "planner", payload, round_count, role="distiller"))
    return tasks


def _create_parent_notes(ledger: Ledger, trial_ids: list[str]) -> list[pb.Note]:
    return [create_lineage_note(ledger, trial) for trial_id in trial_ids if (trial := ledger.find_trial(trial_id))]


def count_direction_slots(campaign: CampaignConfig, previous: Ledger | None) -> int:
    """Return the number of slots that can take a direction: half of each round's."""
    return campaign.rounds * max(1, campaign.slots // 2)


def check_directions(campaign: CampaignConfig, unused_directions: Sequence[str]) -> None:
    if unused_directions and campaign.has_model("planner") and not campaign.has_model("proposer"):
        raise ValueError('directions: with proposer = "none", nothing reads the ideas that the planner writes')


SEARCH_RULE = SearchRule(
    list_reflection_tasks,
    allocate_slots,
    list_plan_tasks,
    build_write_payload,
    build_briefing,
    count_direction_slots,
    check_directions,
    find_closest_archetype,
    should_return_repeats=lambda ledger: ledger.campaign.feedback and get_mechanism_config(ledger).themes,
    list_legacy_tasks=list_legacy_tasks,
)
