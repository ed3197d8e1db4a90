"""How XAlpha's search takes the user's `directions` and `search.theme`."""

from collections.abc import Sequence

from alphalode_research.archetype_matching import check_keywords, match_direction
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger
from alphalode_research.methods.xalpha import cycles
from alphalode_research.methods.xalpha.config import EvolutionConfig
from alphalode_research.methods.xalpha.scores import compute_share_count


def count_direction_slots(campaign: CampaignConfig, previous: Ledger | None) -> int:
    """Return the number of slots that can take a direction: half of each round's seeds."""
    search = campaign.search
    assert isinstance(search, EvolutionConfig)
    start = (
        cycles.get_next_position(previous).generation
        if previous and isinstance(previous.campaign.search, EvolutionConfig)
        else 0
    )
    slot_count = 0
    for index in range(start, start + campaign.rounds):
        generation = index % (search.generations + 1)
        if not (generation and campaign.feedback):
            slot_count += (campaign.slots + 1) // 2
        elif cycles.is_injection_generation(generation, search):
            slot_count += (compute_share_count(campaign.slots, search.novelty_share) + 1) // 2
    return slot_count


def check_theme(campaign: CampaignConfig, unused_directions: Sequence[str]) -> None:
    """Raise `ValueError` if no LLM reads `search.theme` and it describes no archetype."""
    assert isinstance(campaign.search, EvolutionConfig)
    if campaign.search.theme.strip() and not campaign.has_model("planner"):
        check_keywords("search.theme", campaign.search.theme, match_direction)
