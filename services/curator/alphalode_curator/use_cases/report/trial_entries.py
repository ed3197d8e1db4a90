"""Builds a report's entry for each trial."""

from collections.abc import Iterator

from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_research import views
from alphalode_research.ledger import Ledger, Trial
from alphalode_research.methods.registry import get_admission_rule


def iter_trial_entries(ledger: Ledger) -> Iterator[Dossier.Entry]:
    format_confirmation = get_admission_rule(ledger).format_confirmation
    return (
        build_trial_entry(trial, format_confirmation(ledger, trial)) for trial in ledger.iter_trials() if trial.ended
    )


def build_trial_entry(trial: Trial, reason_suffix: str = "") -> Dossier.Entry:
    direction, verdict = trial.direction or pb.Direction(), trial.verdict or pb.TrialJudged()
    confirmed_audit = trial.audit if trial.audit and trial.audit.HasField("confirmation") else None
    row = views.build_trial_row(trial)
    row.reason += reason_suffix
    # Rule-based search composes from the archetype and the parents: it reads no research path and no LLM's idea.
    is_rule_based = trial.candidate is None or trial.candidate.author == "rules"
    is_idea_unread = is_rule_based and (direction.author != "rules" or direction.assignment.cues)
    return Dossier.Entry(
        row=row,
        round=trial.round,
        ended_at=_get_final_stage(trial),
        verdict=pb.TrialJudged(test=verdict.test, bar=verdict.bar),
        archetype=direction.archetype,
        idea="" if is_idea_unread else direction.idea,
        # The prompt of a trial with parents has no research paths.
        paths=() if is_rule_based or direction.parents else direction.paths,
        description=trial.candidate.description if trial.candidate else "",
        planner=direction.author,
        confirmation_t=trial.sign * confirmed_audit.confirmation.t if confirmed_audit else None,
    )


def _get_final_stage(trial: Trial) -> str:
    if trial.refused:
        return "review" if trial.refused.by == "review" else "code"
    if trial.failed and not trial.verdict:
        return "scoring" if trial.passed else "writing"
    return "judging"
