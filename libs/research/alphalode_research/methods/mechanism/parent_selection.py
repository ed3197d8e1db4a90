"""Rule-based parent selection: Pareto order of partial t, offspring quality and distance from the accepted factors."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from alphalode_factors.language import FieldSchema, Node, compile_factor, compute_subtree_distance
from alphalode_research.ledger import Ledger, Trial, sort_trials
from alphalode_research.methods.mechanism.history import summarize_history

Floats = NDArray[np.float64]

SHORTLIST_SIZE = 48  # The best by partial t. It makes a round's cost independent of the campaign's length.
NEAREST_FACTOR_COUNT = 10
BEST_CHILD_COUNT = 3
MIN_RELATEDNESS = 0.3  # Trials at least this related smooth each other's objectives.


def select_parents(ledger: Ledger, count: int, retire_after: int) -> list[Trial]:
    """Return up to `count` parents among the strongest trials that have fewer than `retire_after` children."""
    history = summarize_history(ledger)
    active = (trial for trial in history.strongest if len(history.children.get(trial.id, ())) < retire_after)
    shortlist = sort_trials(list(active)[:SHORTLIST_SIZE])
    if not (count and shortlist):
        return []
    objectives = np.array(
        [
            [
                trial.partial_t,
                compute_offspring_quality(history.children.get(trial.id, ())),
                _compute_distance_to_accepted(ledger, trial),
            ]
            for trial in shortlist
        ]
    )
    return [
        shortlist[index]
        for index in argsort_pareto(smooth_objectives(objectives, _compute_relatedness(ledger, shortlist)))[:count]
    ]


def compute_offspring_quality(children: Sequence[Trial]) -> float:
    """Return the mean excess of partial t over its threshold for the best `children`, or NaN if none was judged."""
    excess = sorted(child.partial_t - child.verdict.bar for child in children if child.verdict)
    return fmean(excess[-BEST_CHILD_COUNT:]) if excess else np.nan


def compute_mean_distance(tree_distances: Sequence[float], correlations: Sequence[float]) -> float:
    """Return the mean distance from the nearest accepted factors.

    A factor accepted after the trial was scored has no entry in `correlations`, so only its tree distance counts.
    """
    distances = [
        (tree_distance + 1 - abs(correlations[index])) / 2 if index < len(correlations) else tree_distance
        for index, tree_distance in enumerate(tree_distances)
    ]
    return fmean(sorted(distances)[:NEAREST_FACTOR_COUNT]) if distances else 1.0


def smooth_objectives(objectives: Floats, relatedness: Floats) -> Floats:
    """Average each trial's `objectives` equally with the weighted mean of its related trials.

    A NaN becomes that weighted mean, or without related trials the mean of all.
    """
    weights = np.where(relatedness >= MIN_RELATEDNESS, relatedness, 0.0) * (1 - np.eye(len(objectives)))
    is_present = ~np.isnan(objectives)
    values = np.where(is_present, objectives, 0.0)
    weight_sums = (weights[:, :, None] * is_present).sum(axis=1)
    related_mean = (weights[:, :, None] * values).sum(axis=1) / np.where(weight_sums > 0, weight_sums, 1)
    mean = values.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1)
    return np.where(
        is_present,
        np.where(weight_sums > 0, (values + related_mean) / 2, values),
        np.where(weight_sums > 0, related_mean, mean),
    )


def argsort_pareto(objectives: Floats) -> list[int]:
    """Return row indices by Pareto front, then crowding distance, then index. All `objectives` are maximized."""
    dominates = (objectives[:, None] >= objectives).all(axis=2) & (objectives[:, None] > objectives).any(axis=2)
    order: list[int] = []
    remaining = np.arange(len(objectives))
    while len(remaining):
        is_non_dominated = ~dominates[np.ix_(remaining, remaining)].any(axis=0)
        front, remaining = remaining[is_non_dominated], remaining[~is_non_dominated]
        order += front[np.argsort(-_compute_crowding_distances(objectives[front]), kind="stable")].tolist()
    return order


def _compute_crowding_distances(front: Floats) -> Floats:
    distances = np.zeros(len(front))
    for column in front.T:
        order = np.argsort(column, kind="stable")
        if value_range := column[order[-1]] - column[order[0]]:
            distances[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / value_range
            distances[order[[0, -1]]] = np.inf
    return distances


def _compute_distance_to_accepted(ledger: Ledger, trial: Trial) -> float:
    assert trial.score
    correlations = trial.score.correlations[len(trial.score.correlations) - trial.score.accepted :]
    others = [(index, other) for index, other in enumerate(ledger.accepted) if other.id != trial.id]
    schema = FieldSchema.from_message(ledger.started.scope.snapshot)
    tree_distances = [_compute_tree_distance(trial.code, other.code, schema) for _, other in others]
    return compute_mean_distance(
        tree_distances, [correlations[index] for index, _ in others if index < len(correlations)]
    )


def _compute_relatedness(ledger: Ledger, trials: Sequence[Trial]) -> Floats:
    """Return the pairwise mean of three similarities: lineage, tree structure, and correlations with the pool."""
    profiles = [np.array(trial.score.correlations if trial.score else ()) for trial in trials]
    truncated = np.array([profile[: min(map(len, profiles))] for profile in profiles]).reshape(len(trials), -1)
    # A profile's norm approximates the share of the trial that the pool explains.
    normalized = truncated / np.maximum(np.linalg.norm(truncated, axis=1, keepdims=True), 1)
    lineages = [{trial.id, *trial.parents} for trial in trials]
    shares_lineage = np.array([[bool(first & second) for second in lineages] for first in lineages])
    schema = FieldSchema.from_message(ledger.started.scope.snapshot)
    tree_similarity = [
        [1 - _compute_tree_distance(first.code, second.code, schema) for second in trials] for first in trials
    ]
    return np.asarray(
        (shares_lineage + np.array(tree_similarity) + np.abs((normalized[:, None] * normalized).sum(axis=2))) / 3
    )


@lru_cache(maxsize=1 << 16)
def _compute_tree_distance(first: str, second: str, schema: FieldSchema) -> float:
    return compute_subtree_distance(*(_compile_cached(code, schema) for code in sorted((first, second))))


@lru_cache(maxsize=2048)
def _compile_cached(code: str, schema: FieldSchema) -> Node:
    return compile_factor(code, schema)
