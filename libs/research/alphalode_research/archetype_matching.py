"""Matches a text to an archetype by keywords, without an LLM."""

import re
from collections.abc import Callable, Iterable

from alphalode_research.archetypes import ARCHETYPES, FAMILIES, Archetype

_STOP_WORDS = "about after before does from have into over than that their them then they this what when which with"


def _extract_stems(text: str) -> set[str]:
    return {word[:6] for word in re.findall(r"[a-z]{4,}", text.lower())}


def find_closest_archetype(
    text: str, archetypes: Iterable[Archetype] = ARCHETYPES.values(), preferred_id: str = ""
) -> Archetype:
    """Return the archetype that shares the most word stems with `text`. `preferred_id` gets a bonus of two stems."""

    def score_overlap(archetype: Archetype) -> int:
        shared_count = 2 * len(_extract_stems(text) & _extract_stems(archetype.name)) + len(
            _extract_stems(text) & _extract_stems(archetype.description)
        )
        return shared_count + 2 * (archetype.id == preferred_id)

    return max(archetypes, key=score_overlap)


def match_direction(direction: str) -> Archetype:
    """Return the archetype named by a user's `direction`, else the closest in the best-matching family."""
    if name_matches := [
        archetype for archetype in ARCHETYPES.values() if _extract_stems(archetype.name) == _extract_stems(direction)
    ]:
        return name_matches[0]
    family_scores = {
        family.id: len(_extract_stems(direction) & _extract_stems(family.name)) for family in FAMILIES.values()
    }
    return find_closest_archetype(
        direction,
        (
            archetype
            for archetype in ARCHETYPES.values()
            if family_scores[archetype.family] == max(family_scores.values())
        ),
    )


def describes_archetype(text: str, archetype: Archetype) -> bool:
    """Whether more than half of the keywords of `text` occur in the text of `archetype` or of its family."""
    family = FAMILIES[archetype.family]
    vocabulary = _extract_stems(f"{archetype.name} {archetype.description} {family.name} {family.description}")
    keywords = _extract_stems(text) - _extract_stems(_STOP_WORDS) | set(re.findall(r"[^\W\x00-\x7f]", text))
    return 2 * len(keywords & vocabulary) > len(keywords)


def check_keywords(key: str, text: str, match_archetype: Callable[[str], Archetype]) -> None:
    """Raise `ValueError` if `text`, the value of the campaign key `key`, describes no archetype."""
    if not describes_archetype(text, match_archetype(text)):
        raise ValueError(
            f"{key}: without an LLM, the text only selects an archetype by its English keywords, and {text[:80]!r} "
            "describes none. Use an archetype's name from `alphalode memory`, set `model`, or remove it"
        )
