"""Accesses a campaign's hold-out segment and scores a selection on it, or returns the stored result."""

import asyncio

from alphalode_curator.curator import Curator, create_external_event
from alphalode_curator.use_cases.data_accesses import (
    create_data_access_event,
    find_data_accesses,
    list_holdout_accesses,
)
from alphalode_curator.use_cases.selection_jobs import parse_judge_request, run_selection_job
from alphalode_proto import v1 as pb
from alphalode_proto.v1 import decision_api_pb2 as decision_api
from alphalode_research import holdout
from alphalode_research.holdout import HoldoutAccess
from alphalode_research.ledger import Ledger


class HoldoutScorer:
    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._store = curator.store
        self._holdout_lock = asyncio.Lock()  # Of two concurrent calls, the second sees what the first has logged.

    async def score_selection(self, request: decision_api.JudgeRequest) -> decision_api.HoldoutReply:
        async with self._holdout_lock:
            ledger = self._store.get_ledger(request.id)
            selected, engine = parse_judge_request(ledger, request)
            holdout_access = holdout.find_reusable_access(
                list_holdout_accesses(self._store, ledger.id), selected, request.force
            )
            holdout_access = holdout_access or await self._open_holdout(ledger, selected, engine, request.force)
            has_stored_result = holdout_access.has_backtest(engine)
            data_accesses = await self._find_holdout_data_accesses(ledger)
            return decision_api.HoldoutReply(
                opened=holdout_access.event.holdout_opened,
                scored=holdout_access.scored
                if has_stored_result
                else await self._score_holdout(ledger.id, holdout_access, engine),
                stored=has_stored_result,
                looks=holdout.describe_prior_accesses(data_accesses, holdout_access.event),
                opening=holdout_access.number,
                campaign=holdout_access.event.campaign,
            )

    async def _find_holdout_data_accesses(self, ledger: Ledger) -> list[pb.Event]:
        """Return the `DataScored` events, of any command, that overlap the hold-out segment of `ledger`."""
        scope = ledger.started.scope
        return await find_data_accesses(self._curator, ledger.campaign.data, scope.snapshot, scope.segments.holdout)

    async def _open_holdout(self, ledger: Ledger, selected: pb.Selection, engine: str, force: bool) -> HoldoutAccess:
        earlier_accesses = list_holdout_accesses(self._store, ledger.id)
        holdout.request_holdout_access(
            ledger, earlier_accesses, selected, force, await self._find_holdout_data_accesses(ledger)
        )
        # A dry run comes first, so that the single hold-out access is not used up by a call that must fail.
        dry_run = pb.ScoreHoldout(selection=selected, engine=engine, rehearse=True)
        await run_selection_job(self._curator, dry_run, ledger.started.scope, selected)
        # During the dry run the campaign may have been resumed, or an archive with a hold-out access imported.
        data_accesses = await self._find_holdout_data_accesses(ledger)
        opened = holdout.request_holdout_access(
            self._store.get_ledger(ledger.id), earlier_accesses, selected, force, data_accesses
        )
        event = create_external_event(opened, ledger.id)
        self._curator.record_events(event, create_data_access_event(ledger, opened.period, holdout.HOLDOUT_ACCESSOR))
        return HoldoutAccess(len(earlier_accesses) + 1, event, None)

    async def _score_holdout(self, campaign_id: str, holdout_access: HoldoutAccess, engine: str) -> pb.HoldoutScored:
        opener_ledger = self._store.get_ledger(holdout_access.event.campaign)
        work = pb.ScoreHoldout(selection=holdout_access.selection, engine=engine, scored=holdout_access.scored)
        scored = (
            await run_selection_job(self._curator, work, opener_ledger.started.scope, holdout_access.selection)
        ).holdout_scored
        scored.opening = holdout_access.event.id
        self._curator.record_events(
            *(create_external_event(scored, target_id) for target_id in dict.fromkeys([opener_ledger.id, campaign_id]))
        )
        return scored
