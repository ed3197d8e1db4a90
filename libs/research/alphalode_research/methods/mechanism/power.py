"""The statistical power of trial-counted admission."""

import math

from alphalode_research.ledger import Ledger
from alphalode_research.methods.mechanism.adaptivity import compute_confirmation_threshold
from alphalode_research.methods.mechanism.config import TrialCountedConfig
from alphalode_research.significance import compute_bonferroni_threshold

POWER_Z = 0.84  # A true effect this many standard errors above the threshold is detected with 80% power.


def compute_detectable_ic(ledger: Ledger) -> float:
    """Return the RankIC that passes the last round's strictest test with 80% power."""
    survey, config = ledger.started.survey, ledger.campaign.admission
    assert isinstance(config, TrialCountedConfig)
    min_t, train_error, confirmation_error = (
        compute_bonferroni_threshold(_count_planned_trials(ledger), config.sigmas),
        survey.standard_error,
        survey.confirmation_error,
    )
    train_degrees, confirmation_degrees = survey.degrees_of_freedom, survey.confirmation_degrees_of_freedom
    tests = [(min_t, train_error, train_degrees)]  # threshold, standard error, degrees of freedom
    if config.pooled and confirmation_error:
        pooled_error = (train_error**-2 + confirmation_error**-2) ** -0.5
        tests = [
            (config.screen * min_t, train_error, train_degrees),
            (min_t, pooled_error, train_degrees + confirmation_degrees),
        ]
    confirmation_t = config.confirmation_t
    if config.false_positive_rate:  # as at the first confirmation test
        confirmation_t = max(confirmation_t, compute_confirmation_threshold(config.false_positive_rate))
    tests.append((confirmation_t, confirmation_error, confirmation_degrees))
    return max(_compute_detectable_t(threshold, degrees) * error for threshold, error, degrees in tests)


def _compute_detectable_t(threshold: float, degrees_of_freedom: float) -> float:
    """Return the true effect, in standard errors, whose normalized t reaches `threshold` with 80% power."""
    if not degrees_of_freedom or threshold <= 0:
        return threshold + POWER_Z
    # The leading term of the normalizing transform, inverted; then the normal approximation of the noncentral t.
    squared_t = degrees_of_freedom * math.expm1(threshold**2 / (degrees_of_freedom - 0.5))
    return math.sqrt(squared_t) + POWER_Z * math.sqrt(1 + squared_t / (2 * degrees_of_freedom))


def _count_planned_trials(ledger: Ledger) -> int:
    """Return the trial count at the campaign's end, including the campaigns that it continues."""
    campaign, spent = ledger.campaign, ledger.spent
    own_count = spent.trials + max(0, campaign.rounds - spent.rounds) * campaign.slots
    inherited_count = sum(len(round_.trials) for round_ in ledger.closed_rounds) - spent.trials
    return inherited_count + min(own_count, campaign.budget.trials or own_count)
