"""Derives traces from events: one for each trial, linked to one for its round. Each is a pure function of the log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from alphalode_common.telemetry import compute_hash_id, compute_trace_id
from alphalode_proto import envelope
from alphalode_proto import v1 as pb


@dataclass(frozen=True)
class TraceSpan:
    """A span without factors or statistics, because readers of traces may not have the API token."""

    trace_id: str
    id: str
    parent_id: str  # empty for a root
    service: str
    name: str
    start: float
    seconds: float
    attributes: Mapping[str, str | int] = field(default_factory=dict)
    linked_trace_id: str = ""  # the trace of a trial's round
    failed: bool = False


def compute_root_span_id(trace_id: str) -> str:
    return compute_hash_id(8, trace_id)


def compute_round_trace_id(log_id: str, round_opened: pb.Event) -> str:
    return compute_trace_id(log_id, round_opened.campaign, f"R{round_opened.round_opened.round}")


def get_trial_ids(event: pb.Event) -> list[str]:
    """Return the trials that `event` concerns. Slot allocation and planning concern several trials at once."""
    trial_ids = [slot.trial for slot in event.round_opened.slots] + [
        direction.trial for direction in event.round_planned.directions
    ]
    return [event.trial] if event.trial else trial_ids


def build_event_spans(log_id: str, event: pb.Event, round_opened: pb.Event | None) -> Iterator[TraceSpan]:
    """Yield the spans of `event` in each trace that it belongs to. `round_opened` began the campaign's latest round."""
    for trial_id in get_trial_ids(event):
        yield from _build_spans_in_trace(compute_trace_id(log_id, event.campaign, trial_id), event)
    if round_opened and not event.trial:
        yield from _build_spans_in_trace(compute_round_trace_id(log_id, round_opened), event)


def _build_spans_in_trace(trace_id: str, event: pb.Event) -> Iterator[TraceSpan]:
    root_span_id, end, kind = compute_root_span_id(trace_id), event.at, envelope.get_kind(event)
    if event.spans:
        *inner_spans, task_span = event.spans  # Spans are recorded when they end, so the outermost is last.
        task_span_id, end = (
            compute_hash_id(8, trace_id, event.id, "step"),
            min(event.at, task_span.start + task_span.seconds),
        )
        has_failed = kind == "candidate_failed"
        yield TraceSpan(
            trace_id,
            task_span_id,
            root_span_id,
            task_span.service,
            task_span.name,
            task_span.start,
            task_span.seconds,
            _get_llm_usage_attributes(event),
            "",
            has_failed,
        )
        for index, inner_span in enumerate(inner_spans):
            yield TraceSpan(
                trace_id,
                compute_hash_id(8, trace_id, event.id, index),
                task_span_id,
                inner_span.service,
                inner_span.name,
                inner_span.start,
                inner_span.seconds,
            )
    # The answer's latency from the worker to the log. A decision of the research rules has zero duration.
    yield TraceSpan(
        trace_id,
        compute_hash_id(8, trace_id, event.id),
        root_span_id,
        "curator",
        kind.replace("_", " "),
        end,
        event.at - end,
    )


def _get_llm_usage_attributes(event: pb.Event) -> dict[str, str | int]:
    if not event.calls:
        return {}
    return {
        "gen_ai.request.model": event.calls[0].model,
        "gen_ai.usage.input_tokens": sum(call.prompt_tokens for call in event.calls),
        "gen_ai.usage.output_tokens": sum(call.reply_tokens for call in event.calls),
        "alphalode.calls": len(event.calls),
    }


def build_root_spans(log_id: str, events: Sequence[pb.Event]) -> Iterator[TraceSpan]:
    """Yield the root spans of a round and of its trials. `events` starts with the round's `RoundOpened`."""
    round_opened = events[0]
    events_by_trial: defaultdict[str, list[pb.Event]] = defaultdict(list)
    for event in events:
        for trial_id in get_trial_ids(event):
            events_by_trial[trial_id].append(event)

    def create_root_span(
        trace_id: str, name: str, last_event: pb.Event, linked_trace_id: str = "", **extra_attributes: str
    ) -> TraceSpan:
        attributes = {
            f"alphalode.{key}": value for key, value in ({"campaign": round_opened.campaign} | extra_attributes).items()
        }
        has_failed = last_event.HasField("candidate_failed")
        return TraceSpan(
            trace_id,
            compute_root_span_id(trace_id),
            "",
            "curator",
            name,
            round_opened.at,
            last_event.at - round_opened.at,
            attributes,
            linked_trace_id,
            has_failed,
        )

    round_trace_id = compute_round_trace_id(log_id, round_opened)
    yield create_root_span(round_trace_id, "round", events[-1], round=str(round_opened.round_opened.round))
    for trial_id in get_trial_ids(round_opened):
        yield create_root_span(
            compute_trace_id(log_id, round_opened.campaign, trial_id),
            "trial",
            events_by_trial[trial_id][-1],
            round_trace_id,
            trial=trial_id,
        )


def get_round_events(history: Sequence[pb.Event], start_index: int) -> list[pb.Event]:
    """Return the events from the `RoundOpened` at `history[start_index]` to its `RoundClosed`, or to the end."""
    end_index = next(
        (index for index in range(start_index, len(history)) if history[index].HasField("round_closed")), len(history)
    )
    return list(history[start_index : end_index + 1])


def build_trial_spans(log_id: str, history: Sequence[pb.Event], trial_id: str) -> list[TraceSpan]:
    """Return the spans of `trial_id`: the root, and then the others in log order."""
    start_index = next(index for index, event in enumerate(history) if trial_id in get_trial_ids(event))
    trace_id = compute_trace_id(log_id, history[start_index].campaign, trial_id)
    [root_span] = (
        span for span in build_root_spans(log_id, get_round_events(history, start_index)) if span.trace_id == trace_id
    )
    return [
        root_span,
        *(
            span
            for event in history[start_index:]
            if trial_id in get_trial_ids(event)
            for span in _build_spans_in_trace(trace_id, event)
        ),
    ]
