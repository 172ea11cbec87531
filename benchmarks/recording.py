"""CPU per plain 2 KB span, with masking on, beside the OpenTelemetry SDK with batch OTLP export.

python benchmarks/recording.py [--quick]

Each side records a step with 1 KB in and 1 KB out, of text that is new every time. CPU is that of the whole recording
process, the exporter's thread included. The SDK's sink is another process on loopback, and is not counted; nor is the
fold of our journal into the database.
"""

import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import handoff_trace as ht
from handoff_trace.record.recorder import end_recordings
from handoff_trace.store.reader import Store

TARGET, GOAL = 1.5, 1.0
SENTENCES = (
    "The checkout service returned errors for {} minutes after the deploy.",
    "Cause: a full disk on broker {}, which stopped the queue from draining.",
    "We passed the key findings to the on-call engineer at 14:{}.",
    "Roll back to version 2.{} and replay the dead letters.",
    "About {} customers saw a blank page; none was charged twice.",
)
Pairs = list[tuple[str, str]]


def text(chance: random.Random) -> str:
    return " ".join(chance.choice(SENTENCES).format(chance.randrange(60)) for _ in range(20))[:1024]


def serve(port, received) -> None:
    class Sink(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            received.value += sum(len(s.spans) for resource in request.resource_spans for s in resource.scope_spans)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Sink)
    port.put(server.server_port)
    server.serve_forever()


def microseconds_each(work: Callable[[Pairs], None], pairs: Pairs) -> float:
    start = time.process_time()
    work(pairs)
    return (time.process_time() - start) / len(pairs) * 1e6


def main() -> None:
    rounds, size = (3, 500) if "--quick" in sys.argv else (9, 2000)
    port, received = multiprocessing.Queue(), multiprocessing.Value("i", 0)
    sink = multiprocessing.Process(target=serve, args=(port, received), daemon=True)
    sink.start()
    provider = TracerProvider()
    exporter = OTLPSpanExporter(f"http://127.0.0.1:{port.get()}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer = provider.get_tracer("benchmark")

    def with_sdk(pairs: Pairs) -> None:
        for given, result in pairs:
            with tracer.start_as_current_span("step", attributes={"input": given}) as span:
                span.set_attribute("output", result)
        provider.force_flush()

    def with_ours(pairs: Pairs) -> None:
        with ht.task("task"):
            for given, result in pairs:
                with ht.step("step", input=given) as step:
                    step.output(result)

    chance = random.Random(0)
    costs: dict[Callable[[Pairs], None], list[float]] = {with_sdk: [], with_ours: []}
    with tempfile.TemporaryDirectory() as folder:
        with ht.run("benchmark", store=folder):
            # Alternating, so that a busy moment falls on both. The first round warms up.
            for _ in range(rounds + 1):
                for work, measured in costs.items():
                    measured.append(microseconds_each(work, [(text(chance), text(chance)) for _ in range(size)]))
        end_recordings()
        [stored] = Store(folder).runs()
    provider.shutdown()
    sink.terminate()
    sent = (rounds + 1) * size
    if (received.value, stored.spans) != (sent, sent + rounds + 2):
        sys.exit(f"Spans were lost: of {sent}, the sink has {received.value} and the store {stored.spans}.")
    sdk, ours = (statistics.median(measured[1:]) for measured in costs.values())
    print(f"SDK with batch OTLP export   {sdk:6.0f} µs a span")
    print(f"handoff-trace, masking on    {ours:6.0f} µs a span")
    print(f"ratio {ours / sdk:.2f} (target {TARGET}, goal {GOAL}): {'met' if ours / sdk <= TARGET else 'NOT met'}")


if __name__ == "__main__":
    main()
