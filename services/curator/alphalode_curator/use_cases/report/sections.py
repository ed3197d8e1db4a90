"""Collects the sections that both kinds of report have: the data set and the factor profiles."""

import asyncio
from collections.abc import Sequence

from alphalode_curator.curator import Curator
from alphalode_curator.use_cases.data_accesses import find_data_accesses
from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier
from alphalode_research.ledger import Ledger
from alphalode_research.universes import is_selected_from

PROFILES_PER_TASK = 64


async def describe_data_set(curator: Curator, data_name: str, scope: pb.Scope) -> Dossier:
    """Return report data with the logged accesses, campaigns and import diagnostics of the bars in `scope`."""
    data_accesses = await find_data_accesses(curator, data_name, scope.snapshot)
    current_catalog = curator.store.catalog
    report_data = Dossier(
        data=data_name,
        scope=scope,
        looks=data_accesses,
        tallies=map(_count_trials, curator.store.find_campaigns_on_snapshot(scope.snapshot, data_accesses)),
    )
    if (imported := current_catalog.data.get(data_name)) and is_selected_from(scope.snapshot, imported.snapshot):
        report_data.MergeFrom(Dossier(imported=imported.report, planted=imported.planted))
    return report_data


async def add_factor_profiles(
    curator: Curator, report_data: Dossier, factors: Sequence[pb.Factor], backtest_json: str = ""
) -> None:
    task_context = pb.Context(scope=report_data.scope)
    planted = [pb.Factor(name=planted_factor.name, code=planted_factor.code) for planted_factor in report_data.planted]
    work_items = [
        pb.Profile(factors=factors[start : start + PROFILES_PER_TASK], planted=planted, backtest=backtest_json)
        for start in range(0, len(factors), PROFILES_PER_TASK)
    ]
    work_items += [pb.Profile(factors=factors, together=True, backtest=backtest_json)] if factors else []
    for answer in await asyncio.gather(*(curator.run_job("evaluator", work, task_context) for work in work_items)):
        report_data.profile.MergeFrom(answer.set_profiled)


def _count_trials(ledger: Ledger) -> Dossier.Tally:
    """Count the ended trials of `ledger`, without those that it inherited from a continued campaign."""
    own_rounds = ledger.rounds[len(ledger.closed_rounds) - ledger.spent.rounds :]
    ended_trials = [trial for own_round in own_rounds for trial in own_round.trials.values() if trial.ended]
    return Dossier.Tally(
        campaign=ledger.id,
        trials=len(ended_trials),
        evaluated=sum(trial.score is not None for trial in ended_trials),
        accepted=sum(trial.admitted is not None for trial in ended_trials),
    )
