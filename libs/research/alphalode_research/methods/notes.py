"""Summaries of earlier trials for LLM prompts. Audits are never read, so only training statistics reach a prompt."""

from collections.abc import Sequence

from alphalode_proto import v1 as pb
from alphalode_research.ledger import Ledger, Trial

MAX_REFERENCES = 40
MAX_ACCEPTED = 30


def create_note(trial: Trial) -> pb.Note:
    note = pb.Note(
        trial=trial.id,
        mechanism=trial.direction.mechanism if trial.direction else trial.slot.mechanism,
        archetype=trial.direction.archetype if trial.direction else "",
        candidate=trial.candidate,
        status=trial.status,
        reason=trial.reason,
    )
    if trial.score:
        note.evaluated = True
        note.sign = trial.sign
        note.rank_ic = abs(trial.score.rank_ic.mean)
        note.partial_t = trial.partial_t
        note.coverage = trial.score.coverage
    return note


def create_short_note(trial: Trial) -> pb.Note:
    """Return the note of `trial` without its code and hypothesis."""
    note = create_note(trial)
    note.candidate.ClearField("code")
    note.candidate.ClearField("hypothesis")
    return note


def summarize_lineage(children: Sequence[Trial]) -> pb.Lineage:
    actions = [child.direction.action for child in children if child.direction]
    return pb.Lineage(
        refinements=actions.count("refinement"),
        mutations=actions.count("mutation"),
        unevaluated=sum(child.score is None for child in children),
        accepted=[child.id for child in children if child.admitted][-10:],
        best_child_t=max((child.partial_t for child in children if child.score), default=None),
    )


def create_base_briefing(ledger: Ledger) -> pb.Briefing:
    return pb.Briefing(horizon=ledger.campaign.horizon, references=ledger.started.references[:MAX_REFERENCES])
