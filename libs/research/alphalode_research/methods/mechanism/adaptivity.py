"""Thresholds for an adaptive search. Bonferroni's bound assumes that no trial is chosen from earlier results.

With a confirmation segment, its tests share a budget of false-positive probability (alpha-investing). The search
learns only pass or fail from them, so the budget bounds the chance of a first false acceptance for any proposer.
Without one, a derived trial is counted against all the trials that other choices of ancestors would have given.
"""

import math
from statistics import NormalDist

from alphalode_research.ledger import Ledger, Trial

_MAX_TRIAL_COUNT = 10**200  # keeps the tail probability a positive float


def compute_confirmation_threshold(false_positive_rate: float, accepted_count: int = 0, spent: float = 0.0) -> float:
    """Return the t that the next confirmation test needs. Each acceptance adds `false_positive_rate` to the budget.

    A test may spend (budget - spent) ** 2 / (2 * budget): half at first, and about 2 / k ** 2 after k failures.
    """
    budget = false_positive_rate * (1 + accepted_count)
    return -NormalDist().inv_cdf(min((budget - spent) ** 2 / (2 * budget), 0.5))


def sum_alpha_spent(ledger: Ledger) -> float:
    return math.fsum(trial.verdict.alpha_spent for trial in ledger.iter_trials() if trial.verdict)


def count_reachable_trials(ledger: Ledger, trial: Trial) -> int:
    """Return n ** (1 + a), for n evaluated trials and a unaccepted ancestors of `trial`."""
    ancestors: set[str] = set()
    unvisited = trial.parents
    while unvisited:
        parent = ledger.find_trial(unvisited.pop())
        if parent and not parent.admitted and parent.id not in ancestors:
            ancestors.add(parent.id)
            unvisited += parent.parents
    return int(min(ledger.evaluated_count ** (1 + len(ancestors)), _MAX_TRIAL_COUNT))
