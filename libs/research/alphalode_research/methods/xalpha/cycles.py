"""A campaign's cycle state, derived from the ledger."""

from collections.abc import Iterable
from typing import NamedTuple

from alphalode_proto import v1 as pb
from alphalode_research.ledger import Ledger, Round, Trial
from alphalode_research.methods.xalpha.config import EvolutionConfig, StagedConfig


class CyclePosition(NamedTuple):
    cycle: int  # 0 for a round that another search rule opened.
    generation: int  # 0 for the cycle's seeds


def get_evolution_config(ledger: Ledger) -> EvolutionConfig:
    assert isinstance(ledger.campaign.search, EvolutionConfig)
    return ledger.campaign.search


def get_staged_config(ledger: Ledger) -> StagedConfig:
    assert isinstance(ledger.campaign.admission, StagedConfig)
    return ledger.campaign.admission


def get_round_position(round_: Round) -> CyclePosition:
    assignment = next(iter(round_.trials.values())).slot.assignment
    return CyclePosition(assignment.cycle, assignment.generation)


def get_next_position(ledger: Ledger) -> CyclePosition:
    last = next(
        (position for round_ in reversed(ledger.rounds) if (position := get_round_position(round_)).cycle), None
    )
    if last and last.generation < get_evolution_config(ledger).generations:
        return CyclePosition(last.cycle, last.generation + 1)
    return CyclePosition(last.cycle + 1 if last else 1, 0)


def is_injection_generation(generation: int, config: EvolutionConfig) -> bool:
    """Return whether `generation` receives fresh seeds in a novelty injection."""
    interval = config.novelty_interval
    return interval > 0 and (generation + 1) % interval == 0 and 0 < generation < config.generations


def get_pools(ledger: Ledger) -> pb.Pools:
    """Return the parent pool and the elite archive after the last closed round."""
    close_events = (round_.closed for round_ in reversed(ledger.rounds))
    return next((closed.pools for closed in close_events if closed and closed.HasField("pools")), pb.Pools())


def find_trials(ledger: Ledger, names: Iterable[str]) -> list[Trial]:
    """Return the trials whose ids are in `names`. Names of fields are skipped."""
    return [trial for name in names if (trial := ledger.find_trial(name))]


def list_routes(ledger: Ledger) -> list[pb.CycleRouted]:
    return [event.cycle_routed for _, event in ledger.list_events("cycle_routed")]


def list_lessons(ledger: Ledger) -> list[pb.LessonsWritten]:
    return [event.lessons_written for _, event in ledger.list_events("lessons_written")]
