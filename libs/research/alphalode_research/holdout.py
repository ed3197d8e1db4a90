"""Hold-out access control.

The hold-out is accessed once, for all campaigns whose hold-outs share bars. Campaigns linked by `from` share that
access.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from alphalode_proto import v1 as pb
from alphalode_research.catalog import Catalog
from alphalode_research.ledger import Ledger
from alphalode_research.selection import parse_selection_settings

HOLDOUT_ACCESSOR = "holdout"  # The `by` of the DataScored event that a hold-out access logs.
EXTERNAL_ACCESS_SUFFIX = " (elsewhere)"  # Appended to `by` for an imported access whose campaign is not in this log.


@dataclass(frozen=True)
class HoldoutAccess:
    """A HoldoutOpened event and its result."""

    number: int  # from 1
    event: pb.Event
    scored: pb.HoldoutScored | None  # None while scoring is in progress, and after a crash.

    @property
    def selection(self) -> pb.Selection:
        return self.event.holdout_opened.selection

    def has_backtest(self, engine: str) -> bool:
        return bool(
            self.scored and any(backtest.engine == engine for backtest in self.scored.comparison.prediction.trading)
        )


def list_holdout_accesses(ledger: Ledger, catalog: Catalog, get_ledger: Callable[[str], Ledger]) -> list[HoldoutAccess]:
    """Return the hold-out accesses of all campaigns linked to `ledger` by `from`, oldest first.

    A ledger inherits only the events from before its start, so the linked ledgers are read too.
    """

    def find_root_id(ancestor: Ledger) -> str:
        while ancestor.started.continues:
            ancestor = get_ledger(ancestor.started.continues)
        return ancestor.id

    data_accesses = (event.data_scored for event in catalog.data_accesses)
    other_ledgers = map(
        get_ledger,
        {
            access.campaign
            for access in data_accesses
            if (access.by, access.data) == (HOLDOUT_ACCESSOR, ledger.campaign.data)
        },
    )
    linked_ledgers = [ledger, *(other for other in other_ledgers if find_root_id(other) == find_root_id(ledger))]

    def collect_events(kind: str) -> list[pb.Event]:
        events_by_id = {event.id: event for linked in linked_ledgers for _, event in linked.list_events(kind)}
        return sorted(events_by_id.values(), key=lambda event: event.at)

    results = {event.holdout_scored.opening: event.holdout_scored for event in collect_events("holdout_scored")}
    return [
        HoldoutAccess(number, event, results.get(event.id))
        for number, event in enumerate(collect_events("holdout_opened"), 1)
    ]


def find_reusable_access(
    previous: Sequence[HoldoutAccess], selection: pb.Selection, force: bool
) -> HoldoutAccess | None:
    """Return the first of `previous` that already covers `selection`, or None if a new access is needed.

    The user does not choose the supporting factors, so an access that differs only in them is reused unless `force` is
    set.
    """
    compatible = [access for access in previous if not describe_differences(access.selection, selection)]
    identical = [access for access in compatible if access.selection.runners_up == selection.runners_up]
    return next(iter(identical if identical or force else compatible), None)


def request_holdout_access(
    ledger: Ledger,
    previous: Sequence[HoldoutAccess],
    selection: pb.Selection,
    force: bool,
    data_accesses: Sequence[pb.Event] = (),
) -> pb.HoldoutOpened:
    """Return a new HoldoutOpened, or raise `ValueError`. `data_accesses` are all events that scored hold-out bars."""
    segments = ledger.started.scope.segments
    if not segments.HasField("holdout"):
        raise ValueError(f"{ledger.id} has no hold-out: segments.holdout is not set")
    if not ledger.stopped:
        raise ValueError(
            f"{ledger.id} has not stopped, and its hold-out opens only once: let it finish, or `alphalode stop` it"
        )
    if previous and not force:
        last = previous[-1]
        advice = "shows its result" if last.scored else "finishes it, as it was cut short"
        raise ValueError(
            f"the hold-out was opened on {_format_date(last.event)} by {last.event.campaign}, with "
            f"{' and '.join(describe_differences(last.selection, selection))}. Asking for that selection {advice}. "
            "--force opens it again, and the report then says so"
        )
    overlapping = [
        event
        for event in data_accesses
        if event.data_scored.by.removesuffix(EXTERNAL_ACCESS_SUFFIX) == HOLDOUT_ACCESSOR
    ]
    if overlapping and not force:
        access = overlapping[-1].data_scored
        raise ValueError(
            f"the hold-out was opened on {_format_date(overlapping[-1])} by {access.campaign}, which scored "
            "the same bars from "
            f"{access.period.first} to {access.period.last} in the data set {access.data}. Choose a hold-out outside "
            "those days; --force opens it again, and the report then says so"
        )
    forced = bool(previous or overlapping)
    return pb.HoldoutOpened(selection=selection, period=segments.holdout, forced=forced, trials=ledger.evaluated_count)


def describe_differences(opened: pb.Selection, requested: pb.Selection) -> list[str]:
    """Describe the values of `opened` that differ from those of `requested`."""
    descriptions = []
    if opened.factors != requested.factors:
        trial_ids = " ".join(factor.trial for factor in opened.factors)
        descriptions.append(f"the factors {trial_ids}" if trial_ids else "no factor")
    for config_pair in zip(parse_selection_settings(opened), parse_selection_settings(requested), strict=True):
        opened_values, requested_values = (config.model_dump(mode="json") for config in config_pair)
        descriptions += [f"{key} = {value}" for key, value in opened_values.items() if value != requested_values[key]]
    if opened.library != requested.library:
        descriptions.append("other references")
    if opened.seed != requested.seed:
        descriptions.append(f"seed = {opened.seed}")
    return descriptions


def find_data_aliases(catalog: Catalog, data: str, snapshot: pb.Snapshot) -> set[str]:
    """Return `data` and the names of all data sets with the bars of `snapshot`: reimporting does not reset accesses."""
    return {data, *(name for name, imported in catalog.data.items() if imported.snapshot.bars == snapshot.bars)}


def describe_prior_accesses(data_accesses: Iterable[pb.Event], holdout_event: pb.Event) -> list[str]:
    """Describe those of `data_accesses`, the accesses to the hold-out's bars, that precede `holdout_event`."""
    descriptions = (
        f"{_format_date(event)}: `{f'{access.by} {access.campaign}'.strip()}` "
        f"scored {access.period.first} to {access.period.last}"
        for event in data_accesses
        if (access := event.data_scored) and event.at < holdout_event.at
    )
    return list(dict.fromkeys(descriptions))


def _format_date(event: pb.Event) -> str:
    return datetime.fromtimestamp(event.at, UTC).date().isoformat()
