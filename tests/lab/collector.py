"""A real OTLP collector, rotel, and the spans that it accepted and passed on."""

import gzip
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span as WireSpan

from tests.lab.receiver import receiver


@dataclass(frozen=True)
class Span:
    name: str
    kind: str  # such as "INTERNAL"
    trace_id: str
    parent_id: str
    start: float
    end: float
    failed: bool
    attributes: dict
    events: list
    resource: dict


class Collector:
    def __init__(self, sink, http_port, grpc_port):
        self._sink = sink
        self.environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{http_port}"}
        self.grpc_environ = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{grpc_port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        }

    @property
    def spans(self):
        return [span for post in self._sink.posts for span in _decode(gzip.decompress(post.body))]

    @property
    def request_spans(self):
        return [span for span in self.spans if "sidecar.outcome" in span.attributes]

    @property
    def incident_spans(self):
        return [span for span in self.spans if "sidecar.finding.summary" in span.attributes]


@contextmanager
def collector():
    """Listens on loopback in the caller's network namespace."""
    http_port, grpc_port = _free_ports(2)
    with receiver() as sink:
        command = [
            distribution("rotel").locate_file("rotel/rotel-agent"),
            "start",
            f"--otlp-http-endpoint=127.0.0.1:{http_port}",
            f"--otlp-grpc-endpoint=127.0.0.1:{grpc_port}",
            f"--otlp-exporter-endpoint={sink.url}",
            "--otlp-exporter-protocol=http",
            "--otlp-exporter-compression=gzip",
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as agent:
            try:
                _await_listener(agent, http_port)
                yield Collector(sink, http_port, grpc_port)
            finally:
                agent.kill()


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def _await_listener(agent, port):
    while agent.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise AssertionError(f"rotel exited with status {agent.returncode}")


def _decode(body):
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            yield Span(
                name=span.name,
                kind=WireSpan.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                trace_id=span.trace_id.hex(),
                parent_id=span.parent_span_id.hex(),
                start=span.start_time_unix_nano / 1e9,
                end=span.end_time_unix_nano / 1e9,
                failed=span.status.code == span.status.STATUS_CODE_ERROR,
                attributes=_plain(span.attributes),
                events=[(event.name, _plain(event.attributes)) for event in span.events],
                resource=_plain(resource.resource.attributes),
            )


def _plain(attributes):
    return {each.key: _value(each.value) for each in attributes}


def _value(value):
    held = getattr(value, value.WhichOneof("value"))
    return [_value(each) for each in held.values] if value.HasField("array_value") else held
