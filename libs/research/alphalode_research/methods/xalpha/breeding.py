"""Samples a genetic operator and parents for each child of a generation, weighted by training score."""

import random
from collections.abc import Iterator, Mapping, Sequence

from alphalode_factors.language import BASE_FIELDS, PRIMITIVES
from alphalode_proto import v1 as pb
from alphalode_research.ledger import Ledger
from alphalode_research.methods.xalpha import cycles
from alphalode_research.methods.xalpha.config import EvolutionConfig
from alphalode_research.methods.xalpha.survivor_selection import Individual

# Fields serve as parents in a cycle's first generation. They are not trials.
PARENT_FIELDS = (*BASE_FIELDS, *PRIMITIVES)
FIELD_WEIGHT = 0.1  # Equals a parent with a normal score of about 0.3. Not from the paper.
_MAX_RESAMPLES = 8


def create_field_note(name: str) -> pb.Note:
    description = PRIMITIVES[name].description if name in PRIMITIVES else f"the bar's {name}"
    code = f'def {name}(df):\n    return df["{name}"]\n'
    return pb.Note(trial=name, candidate=pb.Candidate(name=name, description=description, code=code))


def compute_parent_weights(ledger: Ledger) -> dict[str, float]:
    """Return the sampling weight of each active parent.

    An LLM can observe how often a parent is sampled, so confirmation affects a weight only through pass or fail.
    """
    pools, config, elite_priority = (
        cycles.get_pools(ledger),
        cycles.get_staged_config(ledger),
        cycles.get_evolution_config(ledger).elite_priority,
    )
    weights = {name: FIELD_WEIGHT for name in pools.parents if name in PARENT_FIELDS}
    for trial in cycles.find_trials(ledger, (*pools.elite, *pools.parents)):
        weights[trial.id] = Individual.from_trial(trial, config).normal ** 2 * (
            elite_priority if trial.id in pools.elite else 1
        )
    return weights


def sample_offspring(
    parent_weights: Mapping[str, float], count: int, config: EvolutionConfig, rng: random.Random
) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield the action and parents of `count` children. XAlpha's refinement is the action `simplification`."""
    action_weights = {"mutation": config.mutation, "crossover": config.crossover, "simplification": config.refinement}

    def choose_weighted(weights: Mapping[str, float]) -> str:
        return rng.choices(list(weights), list(weights.values()))[0]

    def sample_child() -> tuple[str, tuple[str, ...]]:
        action, first = choose_weighted(action_weights), choose_weighted(parent_weights)
        if action == "crossover" and len(parent_weights) > 1:
            return action, (
                first,
                choose_weighted({name: weight for name, weight in parent_weights.items() if name != first}),
            )
        return action if action == "simplification" and first not in PARENT_FIELDS else "mutation", (first,)

    seen = set()
    for _ in range(count):
        action, parents = sample_child()
        for _ in range(_MAX_RESAMPLES):  # Identical requests tend to produce identical children.
            if (action, frozenset(parents)) not in seen:
                break
            action, parents = sample_child()
        seen.add((action, frozenset(parents)))
        yield action, parents
