"""False-positive rates on small null markets, by span, horizon and trial count. Segments are the default split.

`run_fixed_candidates` replaces the search by one list of grammar candidates, so it is cheap enough for many markets.
`run_whole_campaign` runs every service, including the adaptive search and the preset's baseline.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import batched, count, islice
from pathlib import Path

import alphalode
from alphalode.api.campaigns import fetch_events
from alphalode_common.errors import BadInput
from alphalode_common.settings import load_settings
from alphalode_common.storage import snapshots
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_evaluator.context import EvaluationContext
from alphalode_evaluator.handlers import mining
from alphalode_factors import engine
from alphalode_factors.engine.significance import estimate_over_time
from alphalode_factors.language import Node, compile_factor
from alphalode_ingest.simulator import simulate_market
from alphalode_proposer.search import compose_factor
from alphalode_proto import envelope
from alphalode_proto import v1 as pb
from alphalode_research import scheduler
from alphalode_research.archetypes import ARCHETYPES
from alphalode_research.config import segments
from alphalode_research.config.campaign import CampaignConfig, parse_campaign_table, resolve_campaign
from alphalode_research.ledger import Ledger, Round, Trial, apply_event, fold_events, format_trial_id
from alphalode_research.methods.mechanism import admission
from benchmarks.campaigns import open_temporary_home

MEMBER_COUNTS = (40, 60, 40, 100, 40, 60, 40, 150)  # Chosen by seed; the cost grows with the count.
# A candidate whose RankIC has a smaller t is counted as a rejected trial without being scored again. The lowest
# threshold of any preset is 2.9, on a partial IC that differs from the RankIC only by using normal scores.
MIN_SCREEN_T = 2.3
BATCH_SIZE = 64

# By preset and horizon: the number of trials up to the round of the first acceptance; None if there is none; or the
# message with which the campaign is refused.
type Outcomes = dict[tuple[str, int], int | str | None]


def get_member_count(seed: int) -> int:
    return MEMBER_COUNTS[seed % len(MEMBER_COUNTS)]


def run_whole_campaign(preset: str, years: int, horizon: int, trial_count: int, seed: int, settings: str) -> Outcomes:
    text = f'name = "c"\ndata = "market"\nseed = {seed}\npreset = "{preset}"\nhorizon = {horizon}\n{settings}\n'
    if preset != "xalpha":  # xalpha runs one cycle.
        text = f"rounds = {trial_count}\nbudget.trials = {trial_count}\n{text}"
    with open_temporary_home():
        alphalode.simulate("market", seed=seed, years=years, members=get_member_count(seed))
        try:
            status = alphalode.run(text)
        except BadInput as error:
            return {(preset, horizon): str(error)}
        assert status["stopped_because"] != "error", status["detail"]
        return {(preset, horizon): _count_trials_to_acceptance(fold_events(fetch_events("c")))}


def _count_trials_to_acceptance(ledger: Ledger) -> int | None:
    if not ledger.accepted:
        return None
    return sum(len(closed_round.trials) for closed_round in ledger.rounds[: ledger.accepted[0].round])


@cache
def draw_candidates(trial_count: int) -> list[tuple[str, Node]]:
    """Return the code and graph of `trial_count` new factors from the rule-based proposer, repeats included."""
    archetypes = list(ARCHETYPES)
    codes = (compose_factor(archetypes[index % len(archetypes)], "new", [], f"grid/{index}").code for index in count())
    return [(code, compile_factor(code)) for code in islice(codes, trial_count)]


def run_fixed_candidates(
    presets: Sequence[str], years: int, horizons: Sequence[int], trial_count: int, seed: int, settings: str
) -> Outcomes:
    """Run the evaluator's data check, scoring and audit and the admission rule, without the gate, search and
    baseline.
    """
    market, _ = simulate_market(pb.Simulation(seed=seed, years=years, members=get_member_count(seed)))
    with tempfile.TemporaryDirectory(prefix="alphalode-") as home:
        dependencies = WorkerDependencies(
            LocalBlobStore(Path(home, "blobs")), load_settings().model_copy(update={"home": Path(home)})
        )
        snapshot = snapshots.store_snapshot(dependencies.blobs, market, "us")
        library = dependencies.blobs.put_blob("factors", [pb.Library().SerializeToString()])
        periods = segments.resolve_segments(segments.split_period(snapshot.span), snapshot.span)
        outcomes: Outcomes = {}
        contexts = {}
        for horizon in horizons:
            context = pb.Context(scope=pb.Scope(snapshot=snapshot, segments=periods, horizon=horizon), library=library)
            try:
                mining.check_data_sufficiency(pb.Task(), context, dependencies)
                contexts[horizon] = context
            except BadInput as error:
                outcomes |= {(preset, horizon): str(error) for preset in presets}
        samples = [EvaluationContext(context, dependencies).get_sample(periods.train) for context in contexts.values()]
        for context, codes in zip(contexts.values(), _screen_candidates(samples, trial_count), strict=True):
            for preset in presets:
                ledger = _judge_candidates(_create_campaign(preset, settings), context, codes, dependencies)
                outcomes[preset, context.scope.horizon] = _count_trials_to_acceptance(ledger)
        return outcomes


def _create_campaign(preset: str, settings: str) -> CampaignConfig:
    table = parse_campaign_table(f'name = "c"\ndata = "market"\npreset = "{preset}"\n{settings}')
    table["admission"] = table.get("admission", {}) | {"beyond_baseline": False}
    return resolve_campaign(table)


def _screen_candidates(samples: Sequence[engine.Sample], trial_count: int) -> list[list[str]]:
    """Return for each sample the candidates' code, or "" for one below MIN_SCREEN_T. The samples share one panel."""
    screened: list[list[str]] = [[] for _ in samples]
    for batch in batched(draw_candidates(trial_count) if samples else (), BATCH_SIZE, strict=False):
        values = list(engine.evaluate_graphs(samples[0].panel, [graph for _, graph in batch]))
        for sample, codes in zip(samples, screened, strict=True):
            for (code, _), daily in zip(batch, engine.compute_daily_ics(sample, values), strict=True):
                estimate = estimate_over_time(daily.rank_ic, sample.horizon)
                # The unnormalized t is the larger, so the screen also holds for robust_t = false.
                is_promising = abs(estimate.mean) > MIN_SCREEN_T * estimate.standard_error
                codes.append(code if is_promising else "")
    return screened


def _judge_candidates(
    campaign: CampaignConfig, context: pb.Context, codes: Sequence[str], dependencies: WorkerDependencies
) -> Ledger:
    """Judge `codes` in rounds of `campaign.slots`, until the first acceptance."""
    started = pb.CampaignStarted(scope=context.scope, library=context.library)
    started.scope.robust_t = campaign.admission.robust_t
    ledger = Ledger("c", started, campaign)
    rejected = Trial("", 0, pb.Slot(), score=pb.Score(), verdict=pb.TrialJudged(test="significance"))
    for number, round_codes in enumerate(batched(codes, campaign.slots, strict=False), 1):
        trials = {}
        for slot, code in enumerate(round_codes, 1):
            name = format_trial_id(number, slot)
            trials[name] = Trial(name, number, pb.Slot(), candidate=pb.Candidate(code=code)) if code else rejected
        ledger = replace(ledger, rounds=(*ledger.rounds, Round(number, trials)))
        steps = [admission.create_score_task(ledger, trial) for trial in trials.values() if trial.code]
        while steps:
            for step in steps:
                ledger = apply_event(
                    ledger, _run_task(ledger, step, dependencies) if isinstance(step, pb.Task) else step
                )
            if ledger.accepted:
                return ledger
            steps = admission.judge_round(ledger) if ledger.open_round else []
    return ledger


def _run_task(ledger: Ledger, task: pb.Task, dependencies: WorkerDependencies) -> pb.Event:
    context = scheduler.build_task_context(ledger, task)
    if task.HasField("measure"):
        return envelope.wrap_event(mining.score_candidates([task], context, dependencies)[0], trial=task.trial)
    return envelope.wrap_event(mining.audit_candidate(task, context, dependencies), trial=task.trial)
