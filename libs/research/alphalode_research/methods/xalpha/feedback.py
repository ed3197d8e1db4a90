"""Feedback for planner and proposer prompts: by archetype, by generation and by cycle.

Confirmation results are exposed only as elite or admitted status. Every ordering depends only on training statistics or
trial order, and every list has a maximum length.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from alphalode_proto import v1 as pb
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.ledger import Ledger, Round, Trial, sort_trials
from alphalode_research.methods import notes
from alphalode_research.methods.xalpha import cycles
from alphalode_research.methods.xalpha.cycles import CyclePosition, get_round_position

MAX_FEEDBACK_RECORDS = 8  # The limit of the GOOD list, and of the BAD list.
MAX_RECORDS_PER_FAMILY = 2  # This also limits each archetype.
MAX_CUES_PER_ARCHETYPE = 2
MAX_CUE_LENGTH = 500
MAX_ELITE_NOTES = 20

Attributions = Mapping[str, str]  # Archetype id by trial id.


def collect_attributions(ledger: Ledger) -> Attributions:
    events = (event.factor_attributed for _, event in ledger.list_events("factor_attributed"))
    return {attribution.trial: attribution.archetype for attribution in events}


def get_trial_archetype(trial: Trial, attributions: Attributions) -> str:
    return attributions.get(trial.id) or (trial.direction.archetype if trial.direction else "")


def list_new_elites(closed_round: Round) -> list[Trial]:
    archive = closed_round.closed.pools.elite if closed_round.closed else ()
    return [closed_round.trials[name] for name in archive if name in closed_round.trials]


def create_feedback_note(trial: Trial, attributions: Attributions) -> pb.Note:
    """Return the note of `trial` with its attributed archetype and without its code."""
    note = notes.create_note(trial)
    note.archetype = get_trial_archetype(trial, attributions)
    note.candidate.ClearField("code")
    return note


def select_diverse_trials(trials: Iterable[Trial], attributions: Attributions) -> list[Trial]:
    """Return the first MAX_FEEDBACK_RECORDS of `trials`, with at most MAX_RECORDS_PER_FAMILY from one family."""
    family_counts, selected = Counter[str](), []
    for trial in trials:
        archetype = ARCHETYPES.get(get_trial_archetype(trial, attributions))
        family = archetype.family if archetype else ""
        family_counts[family] += 1
        if family_counts[family] <= MAX_RECORDS_PER_FAMILY:
            selected.append(trial)
    return selected[:MAX_FEEDBACK_RECORDS]


def _iter_failures(rounds: Sequence[Round]) -> Iterator[Trial]:
    """Yield failed trials, latest round first, round-robin by failed test so that one test cannot fill the list."""
    by_test: defaultdict[str, list[Trial]] = defaultdict(list)
    for trial in (trial for round_ in reversed(rounds) for trial in round_.evaluated):
        if trial.verdict and trial.verdict.test not in ("", "pool"):
            by_test[trial.verdict.test].append(trial)
    return filter(None, chain.from_iterable(zip_longest(*by_test.values())))


def _describe_outcome(trial: Trial, elite: Sequence[Trial]) -> str:
    if not trial.verdict:
        return "stopped before evaluation"
    if trial.verdict.test:
        return f"failed on {trial.verdict.test}"
    return "admitted" if trial.admitted else "elite" if trial in elite else "parent"


def build_summary_payload(ledger: Ledger, position: CyclePosition, route: pb.CycleRouted) -> pb.Summarise:
    """Collect the trials since the last injection, or of the whole cycle if `position.generation` is 0."""
    first_generation, attributions = route.generation if position.generation else 0, collect_attributions(ledger)
    rounds = [
        round_
        for round_ in ledger.rounds
        if CyclePosition(position.cycle, first_generation)
        <= get_round_position(round_)
        < CyclePosition(position.cycle + 1, 0)
    ]
    elite = [trial for round_ in rounds for trial in list_new_elites(round_)]
    ranked_elite = sorted(elite, key=lambda trial: (not trial.admitted, -notes.create_note(trial).rank_ic))
    return pb.Summarise(
        cycle=position.cycle,
        generation=position.generation,
        theme=route.theme,
        gap=route.gap,
        good=[create_feedback_note(trial, attributions) for trial in select_diverse_trials(ranked_elite, attributions)],
        bad=[
            pb.FailedNote(note=create_feedback_note(trial, attributions), test=trial.verdict.test)
            for trial in select_diverse_trials(_iter_failures(rounds), attributions)
            if trial.verdict
        ],
        outcomes=Counter(_describe_outcome(trial, elite) for round_ in rounds for trial in round_.trials.values()),
    )


def count_trials_by_archetype(ledger: Ledger) -> list[pb.ArchetypeRecord]:
    attributions = collect_attributions(ledger)
    tried = Counter(get_trial_archetype(trial, attributions) for round_ in ledger.rounds for trial in round_.evaluated)
    elite = Counter(attributions.values())
    return [pb.ArchetypeRecord(archetype=key, tried=tried[key], elite=elite[key]) for key in ARCHETYPES if tried[key]]


def list_verified_cues(ledger: Ledger) -> list[pb.ResearchCue]:
    """Return each archetype's memory: the hypotheses of the latest elite factors attributed to it."""
    attributions = collect_attributions(ledger)
    cues_by_archetype: defaultdict[str, list[pb.ResearchCue]] = defaultdict(list)
    for trial in sort_trials(cycles.find_trials(ledger, attributions)):
        text, archetype = trial.candidate.hypothesis[:MAX_CUE_LENGTH] if trial.candidate else "", attributions[trial.id]
        cues_by_archetype[archetype].append(pb.ResearchCue(id=trial.id, archetype=archetype, text=text, verified=True))
    return [cue for cues in cues_by_archetype.values() for cue in cues[-MAX_CUES_PER_ARCHETYPE:]]


def build_briefing(ledger: Ledger) -> pb.Briefing:
    briefing, current_round, routes = notes.create_base_briefing(ledger), ledger.open_round, cycles.list_routes(ledger)
    if not (current_round and routes):
        return briefing
    briefing.agenda.theme, briefing.agenda.gap = routes[-1].theme, routes[-1].gap
    if not ledger.campaign.feedback:
        return briefing
    position, lessons = (
        get_round_position(current_round),
        {CyclePosition(entry.cycle, entry.generation): entry for entry in cycles.list_lessons(ledger)},
    )
    if last_cycle_lessons := lessons.get(CyclePosition(position.cycle - 1, 0)):
        briefing.agenda.last_cycle.CopyFrom(last_cycle_lessons)
    if position.generation and position in lessons:
        briefing.agenda.novelty.CopyFrom(lessons[position])
    elite = [trial for trial in cycles.find_trials(ledger, cycles.get_pools(ledger).elite) if not trial.admitted]
    briefing.accepted.extend(map(notes.create_short_note, ledger.accepted[-notes.MAX_ACCEPTED :]))
    briefing.elite.extend(map(notes.create_short_note, elite[-MAX_ELITE_NOTES:]))
    return briefing
