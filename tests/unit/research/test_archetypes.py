import re
from collections import Counter

from alphalode_research.archetypes import ARCHETYPES, FAMILIES, MECHANISMS


def test_each_of_sixteen_families_has_three_archetypes():
    assert list(FAMILIES) == [f"B{family}" for family in range(1, 17)]
    assert [(archetype.id, archetype.family) for archetype in ARCHETYPES.values()] == [
        (f"C{family}0{member}", f"B{family}") for family in range(1, 17) for member in (1, 2, 3)
    ]


def test_every_mechanism_has_several_archetypes():
    counts = Counter(archetype.mechanism for archetype in ARCHETYPES.values())
    assert set(counts) == set(MECHANISMS) == {"behavioural", "risk", "liquidity", "microstructure", "diffusion"}
    assert min(counts.values()) >= 5


def test_prompt_texts_are_distinct_and_contain_no_numbers():
    texts = [*MECHANISMS.values(), *(family.description for family in FAMILIES.values())]
    texts += [
        text
        for archetype in ARCHETYPES.values()
        for text in (archetype.name, archetype.description, archetype.guidance)
    ]
    assert len(set(texts)) == len(texts)
    assert not [text for text in texts if re.search(r"[\d%]", text)]
