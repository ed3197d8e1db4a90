"""OTLP gRPC services on loopback that record the requests they receive."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc


@dataclass
class RecordingServicer:
    reply: type
    requests: list = field(default_factory=list)

    def Export(self, request, context):
        self.requests.append(request)
        return self.reply()


@dataclass
class OtlpCollector:
    address: str
    traces: RecordingServicer
    metrics: RecordingServicer

    def get_spans(self, trace_id):
        """Return (service name, span) for each received span of `trace_id`."""
        return [
            (get_attributes(group.resource)["service.name"], span)
            for request in list(self.traces.requests)
            for group in request.resource_spans
            for scope in group.scope_spans
            for span in scope.spans
            if span.trace_id.hex() == trace_id
        ]

    def get_data_points(self, name):
        """Return the data points of the metric `name` in the latest export."""
        groups = self.metrics.requests[-1].resource_metrics
        [metric] = (
            candidate
            for group in groups
            for scope in group.scope_metrics
            for candidate in scope.metrics
            if candidate.name == name
        )
        return getattr(metric, metric.WhichOneof("data")).data_points


def get_attributes(message):
    return {
        attribute.key: getattr(attribute.value, attribute.value.WhichOneof("value")) for attribute in message.attributes
    }


@contextmanager
def run_otlp_collector():
    server = grpc.server(ThreadPoolExecutor(2))
    traces = RecordingServicer(trace_service_pb2.ExportTraceServiceResponse)
    metrics = RecordingServicer(metrics_service_pb2.ExportMetricsServiceResponse)
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(traces, server)
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(metrics, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield OtlpCollector(f"127.0.0.1:{port}", traces, metrics)
    finally:
        server.stop(0)
