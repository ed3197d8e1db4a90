"""The `trace` API function: the spans of one trial across the services, rebuilt from the event log."""

import re
from typing import Any

from alphalode.connection import Connection, call_curator
from alphalode_common import traces
from alphalode_common.errors import BadInput
from alphalode_common.grpc_client import LOG_ID_METADATA_KEY
from alphalode_proto import v1 as pb
from alphalode_research.ledger import format_trial_id


def trace(campaign: str, trial: str | int) -> dict[str, Any]:
    """Return the spans of `trial`, an id such as T3-07 or a 1-based ledger position.

    Times are relative to its round's start.
    """

    def fetch_log(connection: Connection) -> tuple[list[pb.Event], str]:
        pages = connection.campaigns.History(pb.CampaignId(id=campaign))
        events = [event for page in pages for event in page.events]
        return events, next(str(value) for key, value in pages.trailing_metadata() if key == LOG_ID_METADATA_KEY)

    events, log_id = call_curator(fetch_log)
    resolved_trial = _resolve_trial_id(
        campaign, str(trial), [slot.trial for event in events for slot in event.round_opened.slots]
    )
    spans = traces.build_trial_spans(log_id, events, resolved_trial)
    root = spans[0]
    rows = [
        {
            "service": span.service,
            "name": span.name,
            "ms": round(1000 * span.seconds, 3),
            "start_ms": round(1000 * (span.start - root.start), 3),
            "depth": {"": 0, root.id: 1}.get(span.parent_id, 2),
            "span_id": span.id,
            "parent_id": span.parent_id or None,
            "attributes": dict(span.attributes),
        }
        for span in spans
    ]
    return {"trace_id": root.trace_id, "trial": resolved_trial, "round_trace_id": root.linked_trace_id, "spans": rows}


def _resolve_trial_id(campaign: str, query: str, trials: list[str]) -> str:
    """Return the id in `trials` that `query`, an id or a 1-based position, refers to.

    Raise `BadInput` if there is none.
    """
    if re.fullmatch(r"[0-9]{1,9}", query) and 1 <= int(query) <= len(trials):
        return trials[int(query) - 1]
    id_match = re.fullmatch(r"[Tt]([0-9]{1,9})-([0-9]{1,9})", query)
    if id_match and (normalized_id := format_trial_id(int(id_match[1]), int(id_match[2]))) in trials:
        return normalized_id
    valid_range = (
        f"they run from {trials[0]} to {trials[-1]}, or from 1 to {len(trials)}" if trials else "it has none yet"
    )
    raise BadInput(f"{campaign} has no trial {query!r}; {valid_range}")
