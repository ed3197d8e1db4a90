"""Budgets and other stop conditions. They are checked between rounds, so timing never truncates a round."""

from collections import Counter

from alphalode_proto import v1 as pb
from alphalode_research.config.campaign import BudgetConfig, CampaignConfig, validate_campaign
from alphalode_research.ledger import Ledger, Trial

BUDGET_NAMES = ("rounds", *BudgetConfig.model_fields)


def count_dry_rounds(ledger: Ledger) -> int:
    """Return the number of this campaign's latest consecutive rounds without an admission."""
    return min(ledger.spent.rounds, len(ledger.closed_rounds) - ledger.last_admission_round)


def check_budgets(ledger: Ledger) -> pb.CampaignStopped | None:
    """Return the stop event for the first exhausted budget, or None."""
    budget, spent = ledger.campaign.budget, ledger.spent
    usage = {
        "rounds": (spent.rounds, ledger.campaign.rounds),
        "trials": (spent.trials, budget.trials),
        "dry_rounds": (count_dry_rounds(ledger), budget.dry_rounds),
        "hours": (spent.seconds / 3600, budget.hours),
        "tokens": (spent.tokens, budget.tokens),
    }
    for name, (amount, limit) in usage.items():
        if limit and amount >= limit:
            detail = f"it reached {name} = {limit:g}; `resume --{name.replace('_', '-')} N` raises that"
            return pb.CampaignStopped(reason=name, detail=detail)
    return None


def check_failed_round(ledger: Ledger) -> pb.CampaignStopped | None:
    """Return an `error` stop if every trial of the last closed round failed, unless a stop has followed that round."""
    rounds, spent_rounds = ledger.closed_rounds, ledger.spent.rounds
    if not (ledger.started.stop_after_failed_round and spent_rounds and ledger.rounds_at_last_stop < len(rounds)):
        return None
    trials = rounds[-1].trials.values()
    reasons = [_find_failure_reason(ledger, trial) for trial in trials]
    if not reasons or None in reasons:
        return None
    [(reason, _)] = Counter(reasons).most_common(1)
    command = f"resume --rounds {spent_rounds + 1}" if spent_rounds >= ledger.campaign.rounds else "resume"
    detail = f"all {len(trials)} trials of round {len(rounds)} failed, most often with: {reason}; `{command}` continues"
    return pb.CampaignStopped(reason="error", detail=detail)


def _find_failure_reason(ledger: Ledger, trial: Trial) -> str | None:
    """Return why `trial` counts as failed, or None if it does not."""
    if trial.failed is not None:
        return trial.reason
    if not ledger.campaign.has_model("proposer"):
        return None
    if trial.candidate and trial.candidate.author == "rules":
        return "the LLM's reply could not be used, so rule-based search wrote the candidate"
    # Of the code checks' reasons, only a compile error names a line. One evaluated trial shows that the LLM can code.
    has_compile_error = trial.refused and trial.refused.by == "code" and trial.reason.startswith("line ")
    return trial.reason if has_compile_error and not ledger.evaluated_count else None


def count_remaining_trials(ledger: Ledger) -> int | None:
    """Return how many trials `budget.trials` still allows, or None without a limit."""
    limit = ledger.campaign.budget.trials
    return limit - ledger.spent.trials if limit else None


def override_budgets(campaign: CampaignConfig, limits: dict[str, float]) -> CampaignConfig:
    table = campaign.model_dump(mode="json", by_alias=True)
    for name, limit in limits.items():
        (table if name == "rounds" else table["budget"])[name] = limit
    return validate_campaign(table)
