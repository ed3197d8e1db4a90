"""A campaign's state, as a pure fold over its events. Verdicts are events, so the fold computes none."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain

from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import CampaignConfig

_USER_COMMAND_EVENTS = ("campaign_resumed", "set_validated")


@dataclass(frozen=True, eq=False, slots=True)
class Trial:
    """One slot of a round, with the results of the steps that it has completed."""

    id: str
    round: int
    slot: pb.Slot
    direction: pb.Direction | None = None
    candidate: pb.Candidate | None = None  # the latest draft
    draft_count: int = 0
    returns: tuple[pb.CandidateReturned, ...] = ()
    passed: pb.CandidatePassed | None = None
    refused: pb.CandidateRefused | None = None
    failed: pb.CandidateFailed | None = None
    score: pb.Score | None = None
    audit: pb.Audit | None = None
    verdict: pb.TrialJudged | None = None
    admitted: pb.FactorAdmitted | None = None

    @property
    def ended(self) -> bool:
        return any(outcome is not None for outcome in (self.verdict, self.refused, self.failed, self.admitted))

    @property
    def status(self) -> str:
        return "accepted" if self.admitted else "failed" if self.failed else "rejected"

    @property
    def reason(self) -> str:
        outcome = self.admitted or self.failed or self.refused or self.verdict
        return outcome.reason if outcome else ""

    @property
    def code(self) -> str:
        return self.candidate.code if self.candidate else ""

    @property
    def name(self) -> str:
        return self.candidate.name if self.candidate else ""

    @property
    def parents(self) -> list[str]:
        return list(self.direction.parents) if self.direction else []

    @property
    def sign(self) -> int:
        """The sign of the training RankIC."""
        return -1 if self.score and self.score.rank_ic.mean < 0 else 1

    @property
    def partial_t(self) -> float:
        """The t-statistic of the partial IC, multiplied by `sign`."""
        return self.sign * self.score.partial_ic.t if self.score else 0.0

    def to_factor(self) -> pb.Factor:
        sign = self.admitted.sign if self.admitted else self.sign
        return pb.Factor(name=self.name, code=self.code, sign=sign, trial=self.id)


@dataclass(frozen=True, eq=False)
class Round:
    number: int
    trials: Mapping[str, Trial]  # in slot order
    closed: pb.RoundClosed | None = None

    @cached_property
    def evaluated(self) -> tuple[Trial, ...]:
        return tuple(trial for trial in self.trials.values() if trial.score)


@dataclass(frozen=True)
class BudgetUsage:
    rounds: int = 0
    trials: int = 0
    tokens: int = 0
    seconds: float = 0.0  # Excludes the time while paused or stopped.


@dataclass(frozen=True, eq=False)
class Ledger:
    id: str
    started: pb.CampaignStarted
    campaign: CampaignConfig
    rounds: tuple[Round, ...] = ()  # the last may be open; those of a continued campaign come first
    accepted: tuple[Trial, ...] = ()  # in the order of admission
    last_admission_round: int = 0
    # Events that change no trial, such as feedback, routing and validation, each with its round number.
    other_events: tuple[tuple[int, pb.Event], ...] = ()
    spent: BudgetUsage = field(default_factory=BudgetUsage)  # Excludes the campaigns that this one continues.
    stopped: pb.CampaignStopped | None = None
    rounds_at_last_stop: int = 0  # Counts closed rounds only.
    pause_reason: str = ""
    state_change_count: int = 0  # Incremented by each pause, stop and resume.
    last_event_time: float = 0.0

    @property
    def open_round(self) -> Round | None:
        return self.rounds[-1] if self.rounds and self.rounds[-1].closed is None else None

    @property
    def closed_rounds(self) -> tuple[Round, ...]:
        return self.rounds[:-1] if self.open_round else self.rounds

    @property
    def evaluated_count(self) -> int:
        return sum(len(round_.evaluated) for round_ in self.rounds)

    def iter_trials(self) -> Iterator[Trial]:
        return chain.from_iterable(round_.trials.values() for round_ in self.rounds)

    def find_trial(self, trial_id: str) -> Trial | None:
        number = trial_id[1:].partition("-")[0]
        is_valid_round = number.isdecimal() and len(number) < 9 and 0 < int(number) <= len(self.rounds)
        return self.rounds[int(number) - 1].trials.get(trial_id) if is_valid_round else None

    def list_events(self, kind: str) -> list[tuple[int, pb.Event]]:
        """Return the `other_events` of `kind`, such as `feedback_written`, oldest first."""
        return [(number, event) for number, event in self.other_events if event.HasField(kind)]


def format_trial_id(round_number: int, slot_number: int) -> str:
    return f"T{round_number}-{slot_number:02d}"


def sort_trials(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: (trial.round, len(trial.id), trial.id))


def fold_events(events: Iterable[pb.Event]) -> Ledger:
    remaining = iter(events)
    return reduce(apply_event, remaining, apply_event(None, next(remaining)))


def apply_event(ledger: Ledger | None, event: pb.Event) -> Ledger:
    """Return `ledger` after `event`. For `campaign_started`, `ledger` is the campaign to continue, or None."""
    kind = envelope.get_kind(event)
    if kind == "campaign_started":
        return _create_ledger(ledger, event)
    if ledger is None:
        raise ValueError(f"the campaign {event.campaign} has a {kind} event before its start")
    return _update_usage(ledger, _update_state(ledger, kind, event), event)


def _create_ledger(previous: Ledger | None, event: pb.Event) -> Ledger:
    started = event.campaign_started
    ledger = Ledger(
        event.campaign, started, CampaignConfig.model_validate_json(started.settings), last_event_time=event.at
    )
    return (
        replace(ledger, rounds=previous.rounds, accepted=previous.accepted, other_events=previous.other_events)
        if previous
        else ledger
    )


def _update_usage(before: Ledger, after: Ledger, event: pb.Event) -> Ledger:
    # A user's command may arrive long after the campaign's process exited, so the interval is not running time.
    is_user_command = envelope.get_kind(event) in _USER_COMMAND_EVENTS or event.campaign_stopped.reason == "user"
    is_idle = before.stopped or before.pause_reason or is_user_command
    closes_round = event.HasField("round_closed")
    spent = BudgetUsage(
        before.spent.rounds + closes_round,
        before.spent.trials + (len(before.rounds[-1].trials) if closes_round else 0),
        before.spent.tokens + sum(call.prompt_tokens + call.reply_tokens for call in event.calls),
        before.spent.seconds + (0.0 if is_idle else max(0.0, event.at - before.last_event_time)),
    )
    return replace(after, spent=spent, last_event_time=event.at)


def _update_state(ledger: Ledger, kind: str, event: pb.Event) -> Ledger:
    match kind:
        case "campaign_paused":
            return replace(
                ledger, pause_reason=event.campaign_paused.reason, state_change_count=ledger.state_change_count + 1
            )
        case "campaign_stopped":
            stopped = replace(ledger, stopped=event.campaign_stopped, rounds_at_last_stop=len(ledger.closed_rounds))
            return replace(stopped, pause_reason="", state_change_count=ledger.state_change_count + 1)
        case "campaign_resumed":
            settings = event.campaign_resumed.settings
            campaign = CampaignConfig.model_validate_json(settings) if settings else ledger.campaign
            return replace(
                ledger,
                campaign=campaign,
                stopped=None,
                pause_reason="",
                state_change_count=ledger.state_change_count + 1,
            )
        case "round_opened":
            number = event.round_opened.round
            trials = {slot.trial: Trial(slot.trial, number, slot) for slot in event.round_opened.slots}
            return replace(ledger, rounds=(*ledger.rounds, Round(number, trials)))
        case "round_planned":
            trials = dict(ledger.rounds[-1].trials)
            return _replace_trials(
                ledger,
                [replace(trials[direction.trial], direction=direction) for direction in event.round_planned.directions],
            )
        case "round_closed":
            return replace(ledger, rounds=(*ledger.rounds[:-1], replace(ledger.rounds[-1], closed=event.round_closed)))
    trial = ledger.find_trial(event.trial)
    if trial is None or (updated_trial := _update_trial(trial, kind, event)) is None:
        return replace(ledger, other_events=(*ledger.other_events, (len(ledger.rounds), event)))
    ledger = _replace_trials(ledger, [updated_trial])
    if kind == "factor_admitted":
        return replace(ledger, accepted=(*ledger.accepted, updated_trial), last_admission_round=len(ledger.rounds))
    return ledger


def _update_trial(trial: Trial, kind: str, event: pb.Event) -> Trial | None:
    """Return `trial` after `event`, or None if events of `kind` do not change a trial."""
    match kind:
        case "candidate_proposed":
            return replace(trial, candidate=event.candidate_proposed.candidate, draft_count=trial.draft_count + 1)
        case "candidate_returned":
            return replace(trial, returns=(*trial.returns, event.candidate_returned))
        case "candidate_passed":
            return replace(trial, passed=event.candidate_passed)
        case "candidate_refused":
            return replace(trial, refused=event.candidate_refused)
        case "candidate_failed":
            return replace(trial, failed=event.candidate_failed)
        case "candidate_scored":
            return replace(trial, score=event.candidate_scored.score)
        case "candidate_audited":
            return replace(trial, audit=event.candidate_audited.audit)
        case "trial_judged":
            return replace(trial, verdict=event.trial_judged)
        case "factor_admitted":
            return replace(trial, admitted=event.factor_admitted)
    return None


def _replace_trials(ledger: Ledger, trials: list[Trial]) -> Ledger:
    """Return `ledger` with `trials`, all of one round, replacing the trials with the same ids."""
    if not trials:
        return ledger
    index = trials[0].round - 1
    old_round = ledger.rounds[index]
    new_round = Round(old_round.number, {**old_round.trials, **{trial.id: trial for trial in trials}}, old_round.closed)
    return replace(ledger, rounds=(*ledger.rounds[:index], new_round, *ledger.rounds[index + 1 :]))
