"""Trial-counted admission: ordered tests, with each acceptance joining the pool before the next is judged."""

import math
from collections.abc import Sequence
from statistics import NormalDist, correlation

from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger, Trial
from alphalode_research.methods.mechanism import adaptivity, power
from alphalode_research.methods.mechanism.config import TrialCountedConfig
from alphalode_research.significance import compute_bonferroni_threshold
from alphalode_research.steps import AdmissionRule, Rejection, Step, create_decision, create_task

DEFAULT_CONFIG = TrialCountedConfig(rule="trial-counted")


def _get_config(campaign: CampaignConfig) -> TrialCountedConfig:
    assert isinstance(campaign.admission, TrialCountedConfig)
    return campaign.admission


def compute_threshold(ledger: Ledger, trial_count: int | None = None) -> float:
    """Return the campaign's t threshold for `trial_count` trials, by default for those evaluated so far."""
    sigmas = _get_config(ledger.campaign).sigmas
    return compute_bonferroni_threshold(ledger.evaluated_count if trial_count is None else trial_count, sigmas)


def compute_monotonicity(deciles: Sequence[float]) -> float:
    """Return the Spearman correlation of decile and mean return, over the deciles that have a value."""
    returns = [value for value in deciles if not math.isnan(value)]
    if len(set(returns)) < 2:
        return 0.0
    ranks = [sum(other < value for other in returns) + returns.count(value) / 2 for value in returns]
    return correlation(range(len(returns)), ranks)


def find_permanent_rejection(score: pb.Score, config: TrialCountedConfig) -> Rejection | None:
    """Run the coverage, direction and correlation tests, whose failures a larger pool cannot reverse."""
    if score.coverage < config.min_coverage:
        loss_detail = f"; {score.lost_at}" if score.lost_at else ""
        return (
            "coverage",
            f"coverage {score.coverage:.0%} is below {config.min_coverage:.0%} of the members{loss_detail}",
        )
    if not score.rank_ic.days or score.rank_ic.mean == 0:
        return "direction", "its training IC is zero, so it has no direction"
    if (nearest := abs(score.nearest.value)) > config.max_correlation:
        return "correlation", f"correlation {nearest:.2f} with {score.nearest.name} is above {config.max_correlation:g}"
    return None


def find_training_rejection(
    score: pb.Score, config: TrialCountedConfig, threshold: float, max_turnover: float = 0
) -> Rejection | None:
    """Return the first training test that `score` fails, or None."""
    if permanent := find_permanent_rejection(score, config):
        return permanent
    sign = math.copysign(1, score.rank_ic.mean)
    if not (t := sign * score.partial_ic.t) >= threshold:
        if score.partial_ic.t == 0 and score.partial_ic.mean:
            return "significance", f"its values differ on only {score.partial_ic.days} days, too few for a t"
        return "significance", f"partial t {t:.2f} is below the {threshold:.2f} that it needs"
    if (monotonicity := sign * compute_monotonicity(score.deciles)) < config.min_monotonicity - 1e-12:
        return (
            "deciles",
            f"decile returns do not rise: monotonicity {monotonicity:.2f} is below {config.min_monotonicity:g}",
        )
    if 0 < max_turnover < score.turnover:
        return "turnover", f"turnover {score.turnover:.2f} a day is above the cap of {max_turnover:g}"
    return None


def compute_pooled_t(*segments: pb.Statistic) -> float:
    """Return the t-statistic of the mean over the days of all `segments`. No label may span two segments."""
    total = sum(segment.days * segment.mean for segment in segments)
    variance = sum((segment.days * segment.mean / segment.t) ** 2 for segment in segments if segment.t)
    return total / math.sqrt(variance) if variance else 0.0


def compute_pass_probability(
    score: pb.Score, confirmation: pb.Statistic, config: TrialCountedConfig, threshold: float
) -> float:
    """Return the probability that a null factor with this training `score` passes the confirmation test."""
    if not confirmation.t:
        return 0.0
    min_t = config.confirmation_t
    if config.pooled:  # Solve for the confirmation t at which the pooled t equals `threshold`.
        train_error, error = (segment.days * segment.mean / segment.t for segment in (score.partial_ic, confirmation))
        min_t = max(min_t, (threshold * math.hypot(train_error, error) - abs(score.partial_ic.t) * train_error) / error)
    return NormalDist().cdf(-min_t)


def find_audit_rejection(
    audit: pb.Audit, score: pb.Score, config: TrialCountedConfig, threshold: float
) -> Rejection | None:
    """Return the first of the soundness and confirmation tests that `audit` fails, or None."""
    if audit.fault:
        return "soundness", audit.fault
    if not audit.HasField("confirmation"):
        return None
    if abs(audit.baseline_nearest.value) > config.max_correlation:
        return "confirmation", "it did not hold on the confirmation segment"
    sign = math.copysign(1, score.rank_ic.mean)
    passes_pooled_test = not config.pooled or sign * compute_pooled_t(score.partial_ic, audit.confirmation) >= threshold
    if not (passes_pooled_test and sign * audit.confirmation.t >= config.confirmation_t):
        # The reason reaches prompts, so it must contain no confirmation statistic.
        return "confirmation", "it did not hold on the confirmation segment"
    return None


def create_score_task(ledger: Ledger, trial: Trial) -> pb.Task:
    return create_task(ledger, "evaluator", pb.Measure(code=trial.code), len(ledger.accepted), trial=trial.id)


def judge_round(ledger: Ledger) -> Sequence[Step]:
    """Return the next steps for the open round: rescoring or audit tasks, or verdicts up to the next admission."""
    config, current_round = _get_config(ledger.campaign), ledger.rounds[-1]
    unjudged = [(trial, trial.score) for trial in current_round.trials.values() if trial.score and not trial.ended]
    stale = [
        trial
        for trial, score in unjudged
        if score.accepted < len(ledger.accepted) and not find_permanent_rejection(score, config)
    ]
    if stale:
        return [create_score_task(ledger, trial) for trial in stale]

    threshold, has_confirmation = compute_threshold(ledger), ledger.started.scope.segments.HasField("confirmation")
    is_pooled = config.pooled and has_confirmation
    # Each call judges at most one confirmation test, so the alpha budget computed here is current.
    if config.false_positive_rate and has_confirmation:
        spent = adaptivity.sum_alpha_spent(ledger)
        min_t = adaptivity.compute_confirmation_threshold(config.false_positive_rate, len(ledger.accepted), spent)
        config = config.model_copy(update={"confirmation_t": max(config.confirmation_t, min_t)})
    # Otherwise a weak estimator of an effect, judged first, would block a better one.
    if config.order == "strongest":
        unjudged.sort(key=lambda pair: -pair[0].partial_t)
    verdicts: list[Step] = []
    for trial, score in unjudged:
        if config.false_positive_rate and not has_confirmation:
            threshold = compute_threshold(ledger, adaptivity.count_reachable_trials(ledger, trial))
        rejection = find_training_rejection(
            score, config, threshold * config.screen if is_pooled else threshold, ledger.campaign.max_turnover
        )
        if not rejection and trial.audit is None:
            payload = pb.Examine(code=trial.code, confirm=has_confirmation)
            return verdicts or [create_task(ledger, "evaluator", payload, trial=trial.id)]
        if not rejection and trial.audit:
            rejection = find_audit_rejection(trial.audit, score, config, threshold)
        wording = "in training, and together with confirmation it clears" if is_pooled else "clears"
        test, reason = rejection or ("", f"partial t {trial.partial_t:.2f} {wording} the bar of {threshold:.2f}")
        verdict = pb.TrialJudged(test=test, reason=reason, bar=threshold)
        if config.false_positive_rate and test == "confirmation" and trial.audit:
            verdict.alpha_spent = compute_pass_probability(score, trial.audit.confirmation, config, threshold)
        verdicts.append(create_decision(ledger, verdict, trial=trial.id))
        if not rejection:
            return [
                *verdicts,
                create_decision(ledger, pb.FactorAdmitted(sign=trial.sign, reason=reason), trial=trial.id),
            ]
    return [*verdicts, create_decision(ledger, pb.RoundClosed(), current_round.number)]


def get_baseline_correlation_limit(campaign: CampaignConfig) -> float | None:
    config = _get_config(campaign)
    return config.max_correlation if config.beyond_baseline else None


def format_confirmation(ledger: Ledger, trial: Trial) -> str:
    """Return the t-statistics of the confirmation test of `trial`, or "" if it had none."""
    if not (trial.score and trial.audit and trial.audit.HasField("confirmation")):
        return ""
    confirmation, pooled_note = trial.audit.confirmation, ""
    if _get_config(ledger.campaign).pooled:
        pooled_t = trial.sign * compute_pooled_t(trial.score.partial_ic, confirmation)
        pooled_note = f"; {pooled_t:.2f} with training, where the bar is {(trial.verdict or pb.TrialJudged()).bar:.2f}"
    return f" (t {trial.sign * confirmation.t:.2f} on confirmation{pooled_note})"


ADMISSION_RULE = AdmissionRule(
    create_score_task,
    judge_round,
    compute_threshold,
    compute_detectable_ic=power.compute_detectable_ic,
    uses_robust_t=lambda campaign: _get_config(campaign).robust_t,
    get_baseline_correlation_limit=get_baseline_correlation_limit,
    format_confirmation=format_confirmation,
)
