"""Staged admission: each generation is deduplicated, gated, audited and pooled; a cycle ends with library admission."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from alphalode_proto import v1 as pb
from alphalode_research import budgets
from alphalode_research.config.campaign import CampaignConfig
from alphalode_research.ledger import Ledger, Trial, apply_event, sort_trials
from alphalode_research.methods.xalpha import cycles, rolling_windows, survivor_selection
from alphalode_research.methods.xalpha.breeding import PARENT_FIELDS
from alphalode_research.methods.xalpha.config import EvolutionConfig, StagedConfig
from alphalode_research.methods.xalpha.cycles import get_evolution_config, get_round_position, get_staged_config
from alphalode_research.methods.xalpha.survivor_selection import Individual, PairCorrelations
from alphalode_research.steps import AdmissionRule, Rejection, Step, create_decision, create_rng, create_task

TOP_PARENT_COUNT = 20  # A fresh seed must differ from this many of the best parents. Not from the paper.
# Two blocks in a task and eight tasks in a request stay well below the message size limit.
MAX_BLOCK_BYTES = 40_000


@dataclass(frozen=True)
class GateResults:
    """A generation after the gates. Audits are not an input, so their arrival order cannot affect it."""

    rejections: dict[Individual, Rejection]
    normal: list[Individual]
    elite: list[Individual]
    injected: list[Individual]


def check_scope(campaign: CampaignConfig, scope: pb.Scope) -> None:
    assert isinstance(campaign.admission, StagedConfig)
    assert isinstance(campaign.search, EvolutionConfig)
    rolling_windows.check_segment_lengths(campaign.admission, scope.segments)
    if 0 < campaign.budget.dry_rounds <= campaign.search.generations:
        cycle_length = campaign.search.generations + 1
        raise ValueError(
            f"budget.dry_rounds must be 0 or at least {cycle_length}, "
            f"because factors are admitted once in a cycle of {cycle_length} rounds"
        )


def create_score_task(ledger: Ledger, trial: Trial) -> pb.Task:
    window_months = get_staged_config(ledger).rolling.model_dump(include={"fit_months", "test_months", "step_months"})
    return create_task(ledger, "evaluator", pb.Assess(code=trial.code, **window_months), trial=trial.id)


def judge_round(ledger: Ledger) -> Sequence[Step]:
    """Return the next steps for the open round: scoring, correlation or audit tasks, then the closing decisions."""
    config, pools = get_staged_config(ledger), cycles.get_pools(ledger)
    unjudged = [trial for trial in ledger.rounds[-1].evaluated if not trial.verdict]
    # Another admission rule scored these trials, in a round that this campaign inherited.
    if unscored := [trial for trial in unjudged if not (trial.failed or _has_evidence(trial))]:
        return [create_score_task(ledger, trial) for trial in unscored]
    individuals = [Individual.from_trial(trial, config) for trial in unjudged]
    archive, parents = (_load_individuals(ledger, names) for names in (pools.elite, pools.parents))
    max_turnover = ledger.campaign.max_turnover
    rejected = {
        individual: rejection
        for individual in individuals
        if (rejection := survivor_selection.find_absolute_rejection(individual.score, config, max_turnover))
    }
    fresh_seeds = [
        individual
        for individual in individuals
        if individual not in rejected and individual.trial.slot.assignment.origin == "fresh_seed"
    ]
    offspring = [
        individual for individual in individuals if individual not in rejected and individual not in fresh_seeds
    ]
    top_parents = survivor_selection.sort_by_normal_score(parents)[:TOP_PARENT_COUNT] if fresh_seeds else []

    tasks = [
        *_create_correlation_tasks(ledger, "bred", offspring, archive),
        *_create_correlation_tasks(ledger, "fresh", fresh_seeds, archive + top_parents),
    ]
    results = {event.id: event.candidates_correlated for _, event in ledger.list_events("candidates_correlated")}
    if pending_tasks := [task for task in tasks if task.id not in results]:
        return pending_tasks
    correlations: PairCorrelations = {
        frozenset((pair.first, pair.second)): pair.correlation for task in tasks for pair in results[task.id].pairs
    }
    rejected |= survivor_selection.find_redundant(offspring, archive, archive + parents, correlations)
    rejected |= survivor_selection.find_redundant(fresh_seeds, archive + top_parents, archive + parents, correlations)

    gate_results = _apply_gates(ledger, offspring, fresh_seeds, rejected)
    passing_trials = sort_trials(
        {individual.trial for individual in (*gate_results.normal, *gate_results.elite, *gate_results.injected)}
    )
    if unaudited := [trial for trial in passing_trials if not (trial.audit or trial.failed)]:
        return [create_task(ledger, "evaluator", pb.Examine(code=trial.code), trial=trial.id) for trial in unaudited]
    return _close_round(ledger, individuals, gate_results, archive)


def _has_evidence(trial: Trial) -> bool:
    return trial.score is not None and trial.score.HasField("evidence")


def _load_individuals(ledger: Ledger, names: Iterable[str]) -> list[Individual]:
    return [Individual.from_trial(trial, get_staged_config(ledger)) for trial in cycles.find_trials(ledger, names)]


def _split_into_blocks(individuals: Sequence[Individual]) -> list[list[pb.Factor]]:
    blocks: list[list[pb.Factor]] = []
    bytes_left = 0
    for trial in dict.fromkeys(individual.trial for individual in individuals):
        factor = pb.Factor(trial=trial.id, code=trial.code)
        if factor.ByteSize() > bytes_left:
            blocks.append([])
            bytes_left = MAX_BLOCK_BYTES
        blocks[-1].append(factor)
        bytes_left -= factor.ByteSize()
    return blocks


def _create_correlation_tasks(
    ledger: Ledger, name: str, candidates: Sequence[Individual], incumbents: Sequence[Individual]
) -> Iterator[pb.Task]:
    """Yield tasks that correlate `candidates` with each other and with `incumbents`, one for each pair of blocks."""
    candidate_blocks, incumbent_blocks, threshold = (
        _split_into_blocks(candidates),
        _split_into_blocks(incumbents),
        get_staged_config(ledger).max_correlation,
    )
    for row, rows in enumerate(candidate_blocks):
        for column, columns in enumerate(candidate_blocks[row:] + incumbent_blocks):
            payload = pb.Correlate(rows=rows, columns=columns, threshold=threshold)
            yield create_task(ledger, "evaluator", payload, len(ledger.rounds), name, row, column)


def _apply_gates(
    ledger: Ledger, offspring: list[Individual], fresh_seeds: list[Individual], rejected: dict[Individual, Rejection]
) -> GateResults:
    config = get_staged_config(ledger)
    is_warm_up = get_round_position(ledger.rounds[-1]).generation < config.warm_up
    offspring, fresh_seeds = (
        [individual for individual in group if individual not in rejected] for group in (offspring, fresh_seeds)
    )
    rejections = (
        rejected
        | survivor_selection.apply_normal_gate(offspring, config, is_warm_up)
        | survivor_selection.apply_novelty_gate(fresh_seeds, config)
    )
    normal, injected = (
        [individual for individual in group if individual not in rejections] for group in (offspring, fresh_seeds)
    )
    return GateResults(rejections, normal, survivor_selection.select_elites(offspring, config, is_warm_up), injected)


def _get_audit_error(trial: Trial) -> str:
    return trial.failed.reason if trial.failed else trial.audit.fault if trial.audit else ""


def _close_round(
    ledger: Ledger, individuals: list[Individual], gate_results: GateResults, archive: list[Individual]
) -> list[Step]:
    config, current_round = get_staged_config(ledger), ledger.rounds[-1]
    rng, generation = create_rng(ledger, "pools", current_round.number), get_round_position(current_round).generation
    normal, elite, injected = (
        [individual for individual in group if not _get_audit_error(individual.trial)]
        for group in (gate_results.normal, gate_results.elite, gate_results.injected)
    )
    parents = (
        survivor_selection.fill_pool(survivor_selection.sort_by_normal_score(normal), config.parents, config.pool, rng)
        + injected
    )
    archive = survivor_selection.update_archive(archive, elite, config, rng)
    pools = pb.Pools(
        parents=[*_list_trial_ids(parents), *(() if generation else PARENT_FIELDS)], elite=_list_trial_ids(archive)
    )
    close_event = create_decision(ledger, pb.RoundClosed(pools=pools), current_round.number)

    verdicts = [
        create_decision(
            ledger,
            _build_verdict(individual, gate_results.rejections.get(individual), parents, archive),
            trial=individual.trial.id,
        )
        for individual in individuals
    ]
    # A campaign that runs out of budget within a cycle would otherwise end with nothing.
    is_cycle_end = generation >= get_evolution_config(ledger).generations or budgets.check_budgets(
        apply_event(ledger, close_event)
    )
    return [*verdicts, *(_admit_to_library(ledger, archive) if is_cycle_end else ()), close_event]


def _list_trial_ids(individuals: Sequence[Individual]) -> list[str]:
    return [trial.id for trial in sort_trials(individual.trial for individual in individuals)]


def _format_statistics(individual: Individual) -> str:
    train = individual.train
    return (
        f"in training RankIC {train.rank_ic:.4f}, RankICIR {train.rank_icir:.2f}, "
        f"positive on {train.positive:.0%} of days, normal score {individual.normal:.3f}"
    )


def _build_verdict(
    individual: Individual, rejection: Rejection | None, parents: list[Individual], archive: list[Individual]
) -> pb.TrialJudged:
    if error := _get_audit_error(individual.trial):
        return pb.TrialJudged(test="soundness", reason=error)
    if individual in archive:
        return pb.TrialJudged(reason=f"it joined the elite archive ({_format_statistics(individual)})")
    if individual in parents:
        return pb.TrialJudged(reason=f"it joined the parent pool, but not the elite ({_format_statistics(individual)})")
    test, reason = rejection or ("pool", "it passed the normal gate, but the parent pool is full")
    return pb.TrialJudged(test=test, reason=reason)


def _admit_to_library(ledger: Ledger, archive: list[Individual]) -> Iterator[pb.Event]:
    """Yield admissions in trial order, so that the library's order reveals no confirmation result to an LLM."""
    config, max_turnover = get_staged_config(ledger), ledger.campaign.max_turnover
    eligible = [
        individual
        for individual in archive
        if not (
            individual.trial.admitted
            or survivor_selection.find_absolute_rejection(individual.score, config, max_turnover)
        )
    ]
    selected = {individual.trial: individual for individual in survivor_selection.select_for_library(eligible, config)}
    for trial in sort_trials(selected):
        reason = f"it went from the elite archive into the library ({_format_statistics(selected[trial])})"
        yield create_decision(ledger, pb.FactorAdmitted(sign=trial.sign, reason=reason), trial=trial.id)


ADMISSION_RULE = AdmissionRule(
    create_score_task,
    judge_round,
    check_scope=check_scope,
    render_segment_overrides=rolling_windows.render_rolling_table,
)
