"""The ledger's user-facing views: trial rows and campaign status."""

from alphalode_proto import v1 as pb
from alphalode_research.ledger import Ledger, Trial
from alphalode_research.methods.registry import get_admission_rule


def list_trial_rows(ledger: Ledger) -> list[pb.Row]:
    """Return a row for each trial that has ended, in order."""
    return [build_trial_row(trial) for trial in ledger.iter_trials() if trial.ended]


def build_trial_row(trial: Trial) -> pb.Row:
    candidate, direction, score = trial.candidate or pb.Candidate(), trial.direction or pb.Direction(), trial.score
    return pb.Row(
        trial=trial.id,
        name=candidate.name,
        status=trial.status,
        reason=trial.reason,
        code=candidate.code,
        author=candidate.author,
        mechanism=direction.mechanism,
        action=direction.action,
        parents=direction.parents,
        hypothesis=candidate.hypothesis,
        sign=trial.sign if score else None,
        rank_ic=round(score.rank_ic.mean, 6) if score else None,
        partial_t=round(trial.partial_t, 4) if score and score.HasField("partial_ic") else None,
    )


def build_status(ledger: Ledger, has_driver: bool) -> pb.Status:
    """Return the campaign's status. `has_driver` says whether a process is running it."""
    current_round, campaign, stopped = ledger.open_round, ledger.campaign, ledger.stopped
    open_count = sum(not trial.ended for trial in current_round.trials.values()) if current_round else 0
    return pb.Status(
        id=ledger.id,
        state="stopped"
        if stopped
        else "interrupted"
        if not has_driver
        else "paused"
        if ledger.pause_reason
        else "running",
        stopped_because=stopped.reason if stopped else "",
        detail=stopped.detail if stopped else ledger.pause_reason,
        data=campaign.data,
        preset=campaign.preset,
        round=len(ledger.rounds),
        rounds=len(ledger.closed_rounds) - ledger.spent.rounds + campaign.rounds,
        trials=sum(len(round_.trials) for round_ in ledger.rounds) - open_count,
        evaluated=ledger.evaluated_count,
        accepted=len(ledger.accepted),
        open=open_count,
        tokens=ledger.spent.tokens,
        seconds=ledger.spent.seconds,
        bar=get_admission_rule(ledger).compute_threshold(ledger),
        detectable_ic=get_admission_rule(ledger).compute_detectable_ic(ledger),
        segments=ledger.started.scope.segments,
    )
