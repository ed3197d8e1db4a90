"""Selection within one generation: the redundancy filter, the gates, the novelty screens and the pools.

Rejection reasons may reach a prompt, so they contain training statistics only.
"""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from alphalode_proto import v1 as pb
from alphalode_research.ledger import Trial
from alphalode_research.methods.xalpha import scores
from alphalode_research.methods.xalpha.config import NormalGateConfig, StagedConfig
from alphalode_research.methods.xalpha.scores import compute_share_count
from alphalode_research.steps import Rejection

# Share of a hybrid pool that is filled by rank. This and the tournament size are not from the paper.
TOP_RANKED_SHARE = 0.5
TOURNAMENT_SIZE = 3

PairCorrelations = Mapping[frozenset[str], float]  # the pairs of trials at or above the correlation threshold


@dataclass(frozen=True, eq=False)
class Individual:
    """An evaluated trial with its normal and elite scores."""

    trial: Trial
    score: pb.Score
    digest: str
    normal: float
    elite: float

    @classmethod
    def from_trial(cls, trial: Trial, config: StagedConfig) -> Individual:
        assert trial.score
        assert trial.passed
        evidence, passed = trial.score.evidence, trial.passed
        normal = scores.compute_normal_score(evidence, passed.complexity, config)
        return cls(trial, trial.score, passed.digest, normal, scores.compute_elite_score(evidence, config))

    @property
    def train(self) -> pb.SplitFigures:
        return self.score.evidence.train

    @property
    def combined(self) -> pb.SplitFigures:
        return self.score.evidence.combined


def sort_by_normal_score(individuals: Sequence[Individual]) -> list[Individual]:
    return sorted(individuals, key=lambda individual: -individual.normal)


def sort_by_elite_score(individuals: Sequence[Individual]) -> list[Individual]:
    return sorted(individuals, key=lambda individual: -individual.elite)


def find_absolute_rejection(score: pb.Score, config: StagedConfig, max_turnover: float) -> Rejection | None:
    """Run the tests that do not depend on the rest of the generation."""
    if problem := score.evidence.problem:
        return "values", problem + (f"; {score.lost_at}" if score.lost_at else "")
    if not score.rank_ic.days:
        return "values", "no training day has enough values to count"
    if 0 < max_turnover < score.turnover:
        return "turnover", f"turnover {score.turnover:.2f} a day is above the cap of {max_turnover:g}"
    if (nearest := abs(score.nearest.value)) >= config.max_correlation:
        return "redundancy", f"it correlates {nearest:.2f} with {score.nearest.name}"
    return None


def find_redundant(
    individuals: Sequence[Individual],
    incumbents: Sequence[Individual],
    previous: Sequence[Individual],
    correlations: PairCorrelations,
) -> dict[Individual, Rejection]:
    """Reject `individuals` that duplicate one of `previous`, or correlate with an incumbent or a better one."""
    trial_by_digest, survivors, rejections = (
        {individual.digest: individual.trial for individual in previous},
        [individual.trial for individual in incumbents],
        {},
    )
    for individual in sort_by_normal_score(individuals):
        pairs = (
            (abs(correlations[pair]), other)
            for other in survivors
            if (pair := frozenset((individual.trial.id, other.id))) in correlations
        )
        if duplicate := trial_by_digest.get(individual.digest):
            rejections[individual] = "redundancy", f"it is a rewrite of {duplicate.id} {duplicate.name}"
        elif nearest := max(pairs, key=lambda pair: pair[0], default=None):
            rejections[individual] = (
                "redundancy",
                f"it correlates {nearest[0]:.2f} with {nearest[1].id} {nearest[1].name}",
            )
        else:
            trial_by_digest[individual.digest] = individual.trial
            survivors.append(individual.trial)
    return rejections


def _apply_gate(
    ranked: Sequence[Individual],
    get_statistics: Callable[[Individual], pb.SplitFigures],
    gate: NormalGateConfig,
    config: StagedConfig,
    is_warm_up: bool,
    needs_return_shape: bool = False,
) -> dict[Individual, Rejection]:
    if not ranked:
        return {}
    thresholds, rejections = (
        scores.compute_static_thresholds([get_statistics(individual) for individual in ranked], gate),
        {},
    )
    for individual in ranked:
        statistics = get_statistics(individual)
        rejection = None if is_warm_up else scores.find_static_rejection(statistics, thresholds)
        if rejection := rejection or scores.find_rolling_rejection(
            scores.compute_robustness(statistics, config.rolling), gate
        ):
            rejections[individual] = rejection
        elif needs_return_shape and not scores.has_return_shape(statistics):
            rejections[individual] = "shape", "its top decile beats neither the benchmark nor its bottom decile"
    passed = [individual for individual in ranked if individual not in rejections] if is_warm_up else []
    warm_up_rejection = ("strength", f"its score is not among the best {gate.warm_up_share:.0%}, which warm-up keeps")
    return rejections | dict.fromkeys(passed[compute_share_count(len(passed), gate.warm_up_share) :], warm_up_rejection)


def apply_normal_gate(
    individuals: Sequence[Individual], config: StagedConfig, is_warm_up: bool
) -> dict[Individual, Rejection]:
    """Return the rejection of each individual that fails the normal gate."""
    return _apply_gate(
        sort_by_normal_score(individuals), lambda individual: individual.train, config.normal, config, is_warm_up
    )


def select_elites(individuals: Sequence[Individual], config: StagedConfig, is_warm_up: bool) -> list[Individual]:
    """Return the individuals that pass the elite gate.

    Rejections depend on confirmation data, so they are not returned.
    """
    failed = _apply_gate(
        sort_by_elite_score(individuals),
        lambda individual: individual.combined,
        config.elite,
        config,
        is_warm_up,
        needs_return_shape=True,
    )
    return [individual for individual in individuals if individual not in failed]


def apply_novelty_gate(individuals: Sequence[Individual], config: StagedConfig) -> dict[Individual, Rejection]:
    """Return the rejection of each non-redundant fresh seed that fails a novelty screen."""
    ranked, limit = sort_by_normal_score(individuals), config.novelty_forwarded
    rejections = dict.fromkeys(ranked[limit:], ("strength", f"it is not among the best {limit} fresh seeds"))
    batch = [seed.train for seed in ranked[:limit]]
    for metric, label in (("icir", "ICIR"), ("rank_icir", "RankICIR")) if batch else ():
        cutoff = scores.compute_percentile(batch, metric, config.novelty_percentile)
        for individual in ranked[:limit]:
            if (value := getattr(individual.train, metric)) < cutoff:
                rejections[individual] = (
                    "stability",
                    f"its {label} {value:.2f} is below the fresh seeds' bar of {cutoff:.2f}",
                )
    return rejections


def fill_pool(ranked: Sequence[Individual], size: int, rule: str, rng: random.Random) -> list[Individual]:
    """Select up to `size` of `ranked` (best first): by rank for `top-k`, else partly by rank and then by tournament."""
    top_count = size if rule == "top-k" else compute_share_count(size, TOP_RANKED_SHARE)
    selected, remaining = list(ranked[:top_count]), list(ranked[top_count:])
    while remaining and len(selected) < size:
        selected.append(remaining.pop(min(rng.sample(range(len(remaining)), min(TOURNAMENT_SIZE, len(remaining))))))
    return selected


def update_archive(
    archive: Sequence[Individual], new_elites: Sequence[Individual], config: StagedConfig, rng: random.Random
) -> list[Individual]:
    """Return the next elite archive.

    A quota for the best `new_elites` stops old elites from excluding new mechanisms.
    """
    ranked = sort_by_elite_score(new_elites)[: config.archive]
    reserved = ranked[: compute_share_count(config.archive, config.archive_quota)]
    others = sort_by_elite_score([*archive, *ranked[len(reserved) :]])
    return reserved + fill_pool(others, config.archive - len(reserved), config.pool, rng)


def select_for_library(candidates: Sequence[Individual], config: StagedConfig) -> list[Individual]:
    eligible = [
        individual
        for individual in candidates
        if scores.compute_alpha_score(individual.combined) > config.library_score
    ]
    eligible.sort(key=lambda individual: -scores.compute_alpha_score(individual.combined))
    return eligible[: min(compute_share_count(len(eligible), config.library_share), config.library_budget)]
