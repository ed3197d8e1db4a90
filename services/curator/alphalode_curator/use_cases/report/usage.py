"""Sums a campaign's LLM usage and each service's busy time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier


def summarize_llm_usage(events: Iterable[pb.Event]) -> Iterator[Dossier.Usage]:
    calls_by_role: defaultdict[tuple[str, str], list[pb.Call]] = defaultdict(list)
    for call in (call for event in events for call in event.calls):
        calls_by_role[call.role, call.model].append(call)
    for (role, model), role_calls in calls_by_role.items():
        prompt_tokens, reply_tokens = (
            sum(call.prompt_tokens for call in role_calls),
            sum(call.reply_tokens for call in role_calls),
        )
        yield Dossier.Usage(
            role=role, model=model, calls=len(role_calls), prompt_tokens=prompt_tokens, reply_tokens=reply_tokens
        )


def compute_busy_seconds(events: Iterable[pb.Event]) -> dict[str, float]:
    """Return the length of the union of each service's spans, in seconds.

    Spans nest and overlap, and all events of a batch carry the same span, so a sum would count time twice.
    """
    spans = {(span.start, span.start + span.seconds, span.service) for event in events for span in event.spans}
    busy_seconds: defaultdict[str, float] = defaultdict(float)
    latest_ends: defaultdict[str, float] = defaultdict(float)
    for start, end, service in sorted(spans):
        busy_seconds[service] += max(0.0, end - max(start, latest_ends[service]))
        latest_ends[service] = max(end, latest_ends[service])
    return busy_seconds
