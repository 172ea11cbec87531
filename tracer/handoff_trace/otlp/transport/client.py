"""Sending batches with bounded retries, and counting what arrived."""

import random
import time
from collections.abc import Sequence
from typing import Protocol

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from handoff_trace.otlp.transport import TooLarge, Unavailable
from handoff_trace.otlp.transport.endpoint import Endpoint
from handoff_trace.otlp.transport.over_http import HttpTransport
from handoff_trace.spans.span import Span

# A default gRPC server takes 4 MiB, and text may take more bytes than its weight. A refused batch is halved.
BATCH_BYTES = 2 * 2**20
# Seconds before each retry.
PAUSES = (0.25, 0.5, 1.0, 2.0)
# The most seconds to spend on retrying one request.
PATIENCE = 30.0


class Transport(Protocol):
    def export(self, spans: Sequence[Span]) -> ExportTraceServiceResponse: ...

    def close(self) -> None: ...


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self._transport: Transport
        if endpoint.protocol == "grpc":
            from handoff_trace.otlp.transport.over_grpc import GrpcTransport

            self._transport = GrpcTransport(endpoint)
        else:
            self._transport = HttpTransport(endpoint)
        # The module's own generator belongs to the traced program.
        self._jitter = random.Random()
        self.accepted = self.rejected = 0
        # Why spans were last rejected, and why the endpoint is unavailable while it is.
        self.rejection = self.outage = ""
        # What it last said of spans that it took all the same.
        self.warning = ""

    def send(self, spans: Sequence[Span]) -> None:
        """Spans that the endpoint turns down are counted. Raises Refused if it takes no spans at all."""
        try:
            partial = self._export(spans).partial_success
        except TooLarge as error:
            if len(spans) > 1:
                self.send(spans[: len(spans) // 2])
                self.send(spans[len(spans) // 2 :])
            else:
                self.rejected += 1
                self.rejection = f"span {spans[0].span_id} is too large for it ({error}). Raise its limit on requests"
            return
        self.outage = ""
        rejected = min(max(partial.rejected_spans, 0), len(spans))
        self.accepted += len(spans) - rejected
        message = partial.error_message[:300].rstrip(".")
        if rejected:
            self.rejected += rejected
            self.rejection = message or "it gave no reason"
        elif message:
            self.warning = message

    def close(self) -> None:
        self._transport.close()

    def _export(self, spans: Sequence[Span]) -> ExportTraceServiceResponse:
        deadline = time.monotonic() + PATIENCE
        for pause in PAUSES:
            try:
                return self._transport.export(spans)
            except Unavailable as error:
                self.outage = str(error)
                wait = pause * self._jitter.uniform(0.8, 1.2) if error.wait is None else error.wait
                if time.monotonic() + wait > deadline:
                    raise
                time.sleep(wait)
        return self._transport.export(spans)
