"""Writes synthetic ledgers of any size directly into a home's log."""

import random
from contextlib import closing

from alphalode_common.storage.home import HomeDirectory
from alphalode_curator.curator import create_external_event
from alphalode_curator.storage.event_log import EventLog
from alphalode_proto import v1 as pb
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.ledger import format_trial_id

SLOTS = 50
FIELDS = ("ret_1", "gap_1", "intra_1", "log_volume", "close_location_range_1d_ohlc")


def write_ledger(home, template_campaign, name, trials, accepted, *, paths=(), memory=""):
    """Log the campaign `name`, with the settings of `template_campaign`, `trials` trials of which `accepted` are
    accepted, and one open round.
    """
    with closing(EventLog(HomeDirectory(home).log_path)) as log:
        started = log.read_events(template_campaign)[0].campaign_started
        started.memory = memory
        bodies = [("", started), *_generate_event_bodies(trials, accepted, paths)]
        events = [create_external_event(body, name) for _, body in bodies]
        for index, (event, (trial, _)) in enumerate(zip(events, bodies, strict=True)):
            event.trial, event.at = trial, 1.6e9 + index / 10
        log.append_events(events)


def _generate_event_bodies(trials, accepted, paths):
    rng, rounds = random.Random(0), trials // SLOTS
    accepted_indices = set(rng.sample(range(trials), accepted))
    author = "scripted" if paths else "rules"  # only an LLM reads research paths
    for round_number in range(1, rounds + 2):
        trial_ids = [format_trial_id(round_number, slot) for slot in range(1, SLOTS + 1)]
        yield "", pb.RoundOpened(round=round_number, slots=[pb.Slot(trial=trial) for trial in trial_ids])
        if round_number <= rounds:
            yield (
                "",
                pb.RoundPlanned(directions=[_create_direction(rng, trial, round_number, paths) for trial in trial_ids]),
            )
            for index, trial in enumerate(trial_ids, (round_number - 1) * SLOTS):
                yield from (
                    (trial, body) for body in _generate_trial_bodies(rng, index, index in accepted_indices, author)
                )
            yield "", pb.RoundClosed()


def _create_direction(rng, trial, round_number, paths):
    archetype = rng.choice(list(ARCHETYPES.values()))
    parents = [format_trial_id(rng.randrange(1, round_number), rng.randint(1, SLOTS))] if round_number > 1 else []
    return pb.Direction(
        trial=trial,
        mechanism=archetype.mechanism,
        archetype=archetype.id,
        action="mutation" if parents else "new",
        parents=parents,
        idea=archetype.description,
        paths=paths,
        author="rules",
    )


def _generate_trial_bodies(rng, index, is_accepted, author):
    name, window = f"factor_{index}", rng.randint(3, 120)
    series = f"df['{rng.choice(FIELDS)}'].rolling({window}, min_periods=2).{rng.choice(('mean', 'std', 'max'))}()"
    hypothesis = f"Idea number {index}. {rng.choice(list(ARCHETYPES.values())).guidance}"
    candidate = pb.Candidate(
        name=name, hypothesis=hypothesis, code=f"def {name}(df):\n    return {series}\n", author=author
    )
    yield pb.CandidateProposed(candidate=candidate)
    if not is_accepted and index % 10 == 0:
        yield pb.CandidateRefused(by="code", reason=f"line {index % 7}: shift(-1) reads later bars")
        return
    t = 5 + rng.random() if is_accepted else min(rng.gauss(1, 1), 4.9)
    statistic = pb.Statistic(mean=abs(t) / 200, t=t, days=1000)
    yield pb.CandidatePassed(digest=name)
    yield pb.CandidateScored(score=pb.Score(rank_ic=statistic, partial_ic=statistic, coverage=1))
    yield pb.TrialJudged(
        test="" if is_accepted else "significance", reason=f"partial t {t:.2f} is below the 5.00 that it needs", bar=5
    )
    if is_accepted:
        yield pb.FactorAdmitted(sign=1, reason="it clears the bar")
