"""Exports logged events as OpenTelemetry traces and metrics. Imported only if either is enabled."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache

from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.metrics import Meter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status, StatusCode, TraceFlags

from alphalode_common import traces
from alphalode_common.bus import ANSWER_QUEUE, Bus
from alphalode_common.errors import Outage
from alphalode_common.settings import WORKERS
from alphalode_curator.storage.ledger_store import LedgerStore
from alphalode_proto import envelope
from alphalode_proto import v1 as pb

logger = logging.getLogger(__name__)
MAX_QUEUED_SPANS = 65_536  # Further spans are dropped. They can still be derived from the log.
SHUTDOWN_TIMEOUT = 1.0  # Seconds by which an unreachable collector can delay the curator's shutdown.
BACKLOG_POLL_SECONDS = 2.0
_INSTRUMENTATION_SCOPE = InstrumentationScope("alphalode")
_DURATION_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
_TRIAL_OUTCOMES = {"trial_judged": "judged", "candidate_refused": "refused", "candidate_failed": "failed"}


@cache
def _get_resource(service: str) -> Resource:
    return Resource.create({"service.name": service, "service.namespace": "alphalode"})


def _create_span_context(trace_id: str, span_id: str) -> SpanContext:
    return SpanContext(int(trace_id, 16), int(span_id, 16), is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))


def _to_otel_span(span: traces.TraceSpan) -> ReadableSpan:
    return ReadableSpan(
        name=span.name,
        context=_create_span_context(span.trace_id, span.id),
        parent=_create_span_context(span.trace_id, span.parent_id) if span.parent_id else None,
        resource=_get_resource(span.service),
        attributes=span.attributes,
        links=[Link(_create_span_context(span.linked_trace_id, traces.compute_root_span_id(span.linked_trace_id)))]
        if span.linked_trace_id
        else (),
        status=Status(StatusCode.ERROR if span.failed else StatusCode.UNSET),
        start_time=int(span.start * 1e9),
        end_time=int((span.start + span.seconds) * 1e9),
        instrumentation_scope=_INSTRUMENTATION_SCOPE,
    )


class TraceExporter:
    """Exports a task's spans when its event is logged, and the root spans when their round closes."""

    def __init__(self, store: LedgerStore) -> None:
        self.processor = BatchSpanProcessor(
            OTLPSpanExporter(), max_queue_size=MAX_QUEUED_SPANS, schedule_delay_millis=1000
        )
        self._store = store
        self._round_events: dict[str, list[pb.Event]] = {}  # The events of each campaign's current round.

    def export_event(self, event: pb.Event) -> None:
        if not event.campaign:
            return
        if event.HasField("round_opened"):
            self._round_events[event.campaign] = []
        elif event.campaign not in self._round_events:
            self._round_events[event.campaign] = self._load_round_events(event)
        round_events, log_id = self._round_events[event.campaign], self._store.log.id
        if round_events or event.HasField("round_opened"):
            round_events.append(event)
        self._export_spans(traces.build_event_spans(log_id, event, round_events[0] if round_events else None))
        if event.HasField("round_closed") and round_events:
            self._export_spans(traces.build_root_spans(log_id, round_events))
            del round_events[1:]

    def _load_round_events(self, event: pb.Event) -> list[pb.Event]:
        """Return the events of the current round before `event`, which a previous curator process logged."""
        earlier_events = self._store.log.read_events(event.campaign)[: event.sequence - 1]
        round_start_indices = [
            index for index, earlier_event in enumerate(earlier_events) if earlier_event.HasField("round_opened")
        ]
        return earlier_events[round_start_indices[-1] :] if round_start_indices else []

    def _export_spans(self, spans: Iterable[traces.TraceSpan]) -> None:
        for span in spans:
            self.processor.on_end(_to_otel_span(span))


class MetricRecorder:
    def __init__(self, meter: Meter) -> None:
        self._trial_counter = meter.create_counter("alphalode.trials", "{trial}", "Ended trials, by outcome.")
        self._admission_counter = meter.create_counter("alphalode.admissions", "{factor}", "Factors accepted.")
        self._token_counter = meter.create_counter("alphalode.tokens", "{token}", "LLM input and output tokens.")
        self._duration_histogram = meter.create_histogram(
            "alphalode.step.duration",
            "s",
            "Duration of a step in a service.",
            explicit_bucket_boundaries_advisory=_DURATION_BUCKETS,
        )
        self._backlog_gauge = meter.create_gauge("alphalode.queue.lag", "{message}", "Messages queued or in progress.")

    def record_event(self, event: pb.Event) -> None:
        if outcome := _TRIAL_OUTCOMES.get(envelope.get_kind(event)):
            self._trial_counter.add(1, {"outcome": outcome})
        if event.HasField("factor_admitted"):
            self._admission_counter.add(1)
        for call in event.calls:
            for direction, token_count in (("input", call.prompt_tokens), ("output", call.reply_tokens)):
                self._token_counter.add(token_count, {"role": call.role, "model": call.model, "direction": direction})
        for span in event.spans:
            self._duration_histogram.record(span.seconds, {"service": span.service, "step": span.name})

    async def poll_backlog(self, bus: Bus) -> None:
        while True:
            with suppress(Outage):
                for queue in (*WORKERS, ANSWER_QUEUE):
                    self._backlog_gauge.set(await bus.get_backlog_size(queue), {"queue": queue})
            await asyncio.sleep(BACKLOG_POLL_SECONDS)


def _create_metric_readers(push_metrics: bool, serve_metrics: bool) -> Iterable[MetricReader]:
    if push_metrics:
        yield PeriodicExportingMetricReader(OTLPMetricExporter())
    if serve_metrics:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader

        yield PrometheusMetricReader(scope_info_enabled=False)


@asynccontextmanager
async def export_telemetry(
    store: LedgerStore, bus: Bus, *, export_traces: bool, push_metrics: bool, serve_metrics: bool
) -> AsyncIterator[None]:
    """Export the events that `store` commits within the block, as OTLP traces and as OTLP or Prometheus metrics."""
    provider = MeterProvider(
        list(_create_metric_readers(push_metrics, serve_metrics)), _get_resource("curator"), shutdown_on_exit=False
    )
    metric_recorder, trace_exporter = (
        MetricRecorder(provider.get_meter("alphalode")),
        TraceExporter(store) if export_traces else None,
    )
    has_events = False

    def handle_events(events: Sequence[pb.Event]) -> None:
        nonlocal has_events
        has_events = True
        try:
            for event in events:
                metric_recorder.record_event(event)
                if trace_exporter:
                    trace_exporter.export_event(event)
        except Exception:  # The events are already committed, and their campaign must continue.
            logger.exception("exporting telemetry failed")

    store.observers.append(handle_events)
    poll_task = asyncio.create_task(metric_recorder.poll_backlog(bus))
    try:
        yield
    finally:
        poll_task.cancel()
        _run_with_timeout(
            [provider.shutdown, *([trace_exporter.processor.shutdown] if trace_exporter else [])],
            SHUTDOWN_TIMEOUT * has_events,
        )


def _run_with_timeout(functions: Sequence[Callable[[], object]], timeout: float) -> None:
    """Run `functions` in daemon threads, and wait at most `timeout` seconds for all of them."""
    deadline, threads = (
        time.monotonic() + timeout,
        [threading.Thread(target=function, daemon=True) for function in functions],
    )
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
