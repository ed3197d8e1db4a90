"""The research taxonomy: mechanisms that make returns predictable, and families of archetypes to search."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from types import MappingProxyType


@dataclass(frozen=True, slots=True)
class ArchetypeFamily:
    id: str
    name: str
    description: str


@dataclass(frozen=True, slots=True)
class Archetype:
    """A research topic, not a formula: `description` is the market behavior, and `guidance` says how to measure it."""

    id: str
    family: str
    name: str
    description: str
    guidance: str
    mechanism: str


_TAXONOMY = tomllib.loads(files("alphalode_research").joinpath("archetypes.toml").read_text(encoding="utf-8"))

MECHANISMS: Mapping[str, str] = MappingProxyType(_TAXONOMY["mechanisms"])
FAMILIES: Mapping[str, ArchetypeFamily] = MappingProxyType(
    {key: ArchetypeFamily(key, **entry) for key, entry in _TAXONOMY["families"].items()}
)
ARCHETYPES: Mapping[str, Archetype] = MappingProxyType(
    {key: Archetype(key, **entry) for key, entry in _TAXONOMY["archetypes"].items()}
)
