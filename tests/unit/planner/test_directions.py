import random
from collections import Counter

from alphalode_planner.handlers.directions import plan_by_rules
from alphalode_proto import v1 as pb
from alphalode_research.archetypes import ARCHETYPES

ARCHETYPE = ARCHETYPES["C101"]


def sample_directions(*notes, parents=()):
    slot = pb.Slot(trial="T9-01", mechanism=ARCHETYPE.mechanism, parents=parents)
    notes_by_trial = {
        name: pb.Note(trial=name, mechanism=ARCHETYPE.mechanism, status=status, partial_t=t)
        for name, status, t in notes
    }
    return [plan_by_rules(slot, ARCHETYPE, notes_by_trial, random.Random(seed)) for seed in range(1000)]


def test_rule_based_directions_prefer_parents_with_a_high_t():
    directions = sample_directions(("near", "rejected", 4), ("far", "rejected", 2), ("noise", "rejected", 1))
    parents = Counter(parent for direction in directions for parent in direction.parents)
    assert set(parents) == {"near", "far"}
    assert parents["near"] > 1.5 * parents["far"]
    assert 250 < parents.total() < 350


def test_an_accepted_parent_is_mostly_mutated():
    actions = Counter(direction.action for direction in sample_directions(("in", "accepted", 9), parents=["in"]))
    assert actions["mutation"] > 3 * actions["refinement"] > 0
