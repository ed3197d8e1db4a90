"""Rejects `directions` and `search.theme` that a campaign would not use."""

from alphalode_research.archetype_matching import check_keywords
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger
from alphalode_research.methods.registry import get_method
from alphalode_research.steps import MAX_DIRECTION_LENGTH


def check_directions(campaign: CampaignConfig, previous: Ledger | None) -> None:
    """Raise `ValueError` for a direction that would be truncated, get no slot, or be unreadable without an LLM."""
    search = get_method(campaign).search
    used = {trial.slot.seed_direction for trial in previous.iter_trials()} if previous else set()
    unused = [
        text for text in dict.fromkeys(campaign.directions) if text.strip() and text[:MAX_DIRECTION_LENGTH] not in used
    ]
    for text in unused:
        if len(text) > MAX_DIRECTION_LENGTH:
            raise ValueError(
                f"directions: {text[:60]!r} has {len(text)} characters, and the limit is {MAX_DIRECTION_LENGTH}"
            )
    if len(unused) > (slot_count := search.count_direction_slots(campaign, previous)):
        raise ValueError(
            f"directions: {len(unused)} are given, but only {slot_count} slots can take one: raise rounds or slots"
        )
    search.check_directions(campaign, unused)
    if not campaign.has_model("proposer"):
        for text in unused:
            check_keywords("directions", text, search.match_archetype)
