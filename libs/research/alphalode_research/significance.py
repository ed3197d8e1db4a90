"""The multiple-testing correction, shared by campaigns and by reports on a user's factors."""

from statistics import NormalDist

DEFAULT_SIGMAS = 3.0


def compute_bonferroni_threshold(trial_count: int, sigmas: float = DEFAULT_SIGMAS) -> float:
    """Return the t threshold for `trial_count` trials. Each counts twice, as its sign is estimated from data."""
    normal = NormalDist()
    return -normal.inv_cdf(normal.cdf(-sigmas) / (2 * max(trial_count, 1)))
