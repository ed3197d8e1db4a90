"""The interfaces of search and admission rules, and the steps that they emit.

A step is a task for a service or a decision event. Its id is a hash of its message name and its cause.
"""

import hashlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from google.protobuf.message import Message

from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_research.archetypes import Archetype
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger, Trial

Step = pb.Task | pb.Event
Rejection = tuple[str, str]  # The failed test and the reason.

MAX_DIRECTION_LENGTH = 1200


@dataclass(frozen=True)
class SearchRule:
    """The functions that decide which candidates are tried."""

    list_reflection_tasks: Callable[[Ledger], Sequence[pb.Task]]  # Called between rounds, until it returns no task.
    allocate_slots: Callable[[Ledger], Sequence[pb.Slot]]  # the next round's slots
    list_plan_tasks: Callable[[Ledger], Sequence[pb.Task]]  # for the open round's slots that have no direction yet
    build_write_payload: Callable[[Ledger, Trial], pb.Write]
    build_briefing: Callable[[Ledger], pb.Briefing]  # Constant throughout a round.
    # The number of slots that can take a user's direction, given the ledger of the campaign that is continued.
    count_direction_slots: Callable[[CampaignConfig, Ledger | None], int]
    # Raises ValueError if the rule would not read the given unused directions, or its own free-text settings.
    check_directions: Callable[[CampaignConfig, Sequence[str]], None]
    match_archetype: Callable[[str], Archetype]  # The archetype that a direction selects without an LLM.
    should_return_repeats: Callable[[Ledger], bool] = lambda _: False
    # Tasks that 0.1.0 issued in this state. They are never issued now, but a stored log may hold their answers.
    list_legacy_tasks: Callable[[Ledger], Sequence[pb.Task]] = lambda _: ()


@dataclass(frozen=True)
class AdmissionRule:
    """The functions that decide which candidates are accepted."""

    create_score_task: Callable[[Ledger, Trial], pb.Task]
    judge_round: Callable[[Ledger], Sequence[Step]]  # Called once the round is scored, until it returns RoundClosed.
    compute_threshold: Callable[[Ledger], float] = lambda _: 0.0
    compute_detectable_ic: Callable[[Ledger], float] = lambda _: 0.0
    # Raises ValueError if the rule cannot run on the scope's segments.
    check_scope: Callable[[CampaignConfig, pb.Scope], None] = lambda *_: None
    uses_robust_t: Callable[[CampaignConfig], bool] = lambda _: False
    # The correlation limit against the baseline factors, or None if candidates are not compared with them.
    get_baseline_correlation_limit: Callable[[CampaignConfig], float | None] = lambda _: None
    # A suffix for a trial's reason in reports. The ledger's reason omits these statistics, because LLMs read it.
    format_confirmation: Callable[[Ledger, Trial], str] = lambda *_: ""
    # TOML tables that adapt the rule's settings to the segments, or "" if the settings need no change.
    render_segment_overrides: Callable[[CampaignConfig, pb.Segments], str] = lambda *_: ""


@dataclass(frozen=True)
class Method:
    """A research method. Code outside the method's package uses it only through this interface."""

    search: SearchRule
    admission: AdmissionRule


def compute_step_id(ledger: Ledger, *cause: object) -> str:
    return hashlib.blake2b(repr((ledger.id, *cause)).encode(), digest_size=16).hexdigest()


def create_task(
    ledger: Ledger, service: str, payload: Message, *cause: object, trial: str = "", role: str = ""
) -> pb.Task:
    """Return a task for `service`. `cause` distinguishes it from other tasks with the same payload type and `trial`."""
    name = payload.DESCRIPTOR.name
    # The seed omits the campaign's name, so the same file gives the same ledger under any name.
    seed = "/".join(map(str, (ledger.campaign.seed, name, trial, *cause)))
    return envelope.wrap_task(
        payload, id=compute_step_id(ledger, name, trial, *cause), service=service, role=role, trial=trial, seed=seed
    )


def create_decision(ledger: Ledger, body: Message, *cause: object, trial: str = "") -> pb.Event:
    event_id = compute_step_id(ledger, body.DESCRIPTOR.name, trial, *cause)
    return envelope.wrap_event(body, id=event_id, campaign=ledger.id, trial=trial)


def create_rng(ledger: Ledger, *cause: object) -> random.Random:
    """Return a random number generator seeded by the campaign's seed and `cause`."""
    return random.Random("/".join(map(str, (ledger.campaign.seed, *cause))))
