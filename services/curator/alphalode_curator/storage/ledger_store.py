"""The event log with its derived state: the catalog and each campaign's ledger, which every commit updates."""

import time
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import reduce

from alphalode_common.errors import BadInput
from alphalode_curator.storage.catalog_recovery import recover_catalog
from alphalode_curator.storage.event_log import DamagedLogError, EventLog
from alphalode_proto import v1 as pb
from alphalode_research import catalog
from alphalode_research.ledger import Ledger, apply_event, fold_events
from alphalode_research.scheduler import list_pending_steps


class LedgerStore:
    def __init__(self, log: EventLog) -> None:
        self.log = log
        # Called with the events of each commit. They must not raise.
        self.observers: list[Callable[[Sequence[pb.Event]], None]] = []
        self._ledgers: dict[str, Ledger] = {}  # folded on first use
        self._starts: dict[str, pb.CampaignStarted] = {}
        recovered = recover_catalog(log, self.get_ledger)
        folded_catalog = reduce(catalog.apply_catalog_event, recovered.events, catalog.Catalog())
        self.catalog = replace(folded_catalog, stale_data=recovered.stale_data)

    def require_campaign(self, campaign_id: str) -> None:
        if campaign_id not in (campaign_ids := self.log.list_campaigns()):
            hint = f"; existing campaigns: {', '.join(campaign_ids[-20:])}" if campaign_ids else ""
            raise BadInput(f"there is no campaign {campaign_id!r}{hint}")

    def read_history(self, campaign_id: str) -> list[pb.Event]:
        self.require_campaign(campaign_id)
        return self.log.read_history(campaign_id)

    def get_ledger(self, campaign_id: str) -> Ledger:
        if campaign_id not in self._ledgers:
            history = self.read_history(campaign_id)
            try:
                self._ledgers[campaign_id] = fold_events(history)
            except (ValueError, LookupError) as error:
                raise DamagedLogError(f"this version of alphalode cannot replay {campaign_id}: {error}") from None
        return self._ledgers[campaign_id]

    def get_start(self, campaign_id: str) -> pb.CampaignStarted:
        if campaign_id not in self._starts:
            self._starts[campaign_id] = self.log.read_first_event(campaign_id).campaign_started
        return self._starts[campaign_id]

    def get_lineage(self, campaign_id: str) -> list[str]:
        """Return the ids of the campaigns that `campaign_id` continues, oldest first, followed by `campaign_id`."""
        lineage = [campaign_id]
        while continued_id := self.get_ledger(lineage[0]).started.continues:
            lineage.insert(0, continued_id)
        return lineage

    def find_campaigns_on_snapshot(self, snapshot: pb.Snapshot, accesses: Sequence[pb.Event]) -> list[Ledger]:
        """Return the campaigns that ran on `snapshot`, given its `accesses`. A campaign on other bars is never read."""

        def get_campaigns(events: Sequence[pb.Event]) -> set[str]:
            return {event.data_scored.campaign for event in events if event.data_scored.by == "run"}

        overlapping_ids, ids_with_accesses = get_campaigns(accesses), get_campaigns(self.catalog.data_accesses)
        return [
            self.get_ledger(campaign_id)
            for campaign_id in self.log.list_campaigns()
            if campaign_id in overlapping_ids
            or (
                campaign_id not in ids_with_accesses
                and self.get_start(campaign_id).scope.snapshot.bars == snapshot.bars
            )
        ]

    def commit_events(self, events: Sequence[pb.Event], active_campaigns: Container[str]) -> dict[str, list[pb.Task]]:
        """Log `events` and the decisions that follow from them in one transaction.

        Return the pending tasks of each affected campaign. Decisions and tasks are derived only for `active_campaigns`.
        """
        now, new_catalog, staged_events = time.time(), self.catalog, []
        ledgers: dict[str, Ledger] = {}

        def stage_event(event: pb.Event) -> None:
            nonlocal new_catalog
            event.at = event.at or now
            staged_events.append(event)
            if event.campaign:
                ledgers[event.campaign] = apply_event(
                    ledgers.get(event.campaign) or self._get_ledger_before(event), event
                )
            else:
                new_catalog = catalog.apply_catalog_event(new_catalog, event)

        for event in events:
            stage_event(event)
        tasks: dict[str, list[pb.Task]] = {}
        for campaign_id in [ledger_id for ledger_id in ledgers if ledger_id in active_campaigns]:
            while (steps := list_pending_steps(ledgers[campaign_id])) and isinstance(steps[0], pb.Event):
                for step in steps:
                    assert isinstance(step, pb.Event)
                    stage_event(step)
            tasks[campaign_id] = [step for step in steps if isinstance(step, pb.Task)]
        self.log.append_events(staged_events)
        self.catalog = new_catalog
        self._ledgers |= ledgers
        for observer in self.observers:
            observer(staged_events)
        return tasks

    def import_events(self, events: Sequence[pb.Event]) -> None:
        """Log `events` from another installation in one transaction.

        No decision is derived, and no observer is called.
        """
        new_catalog = reduce(
            catalog.apply_catalog_event, (event for event in events if not event.campaign), self.catalog
        )
        self.log.append_events(events)
        self.catalog = new_catalog
        for campaign_id in {event.campaign for event in events}:
            self._ledgers.pop(campaign_id, None)

    def _get_ledger_before(self, event: pb.Event) -> Ledger | None:
        """Return the ledger to which `event` applies, or None if it starts a campaign that continues no other."""
        if not event.HasField("campaign_started"):
            return self.get_ledger(event.campaign)
        started = event.campaign_started
        if not started.continues:
            return None
        history = self.log.read_history(started.continues)
        return fold_events(
            earlier_event
            for earlier_event in history
            if earlier_event.campaign != started.continues or earlier_event.sequence <= started.continues_after
        )
