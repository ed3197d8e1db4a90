"""The rule-based search: samples factors from a typed grammar, guided by an archetype or derived from parents."""

from alphalode_proposer.search.composer import ACTIONS, ComposedFactor, compose_factor

__all__ = ["ACTIONS", "ComposedFactor", "compose_factor"]
