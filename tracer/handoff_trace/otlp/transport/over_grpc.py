"""One OTLP/gRPC request."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from handoff_trace.otlp.transport import Busy, Refused, TooLarge, Unavailable
from handoff_trace.otlp.transport.endpoint import Endpoint
from handoff_trace.otlp.urls import is_loopback
from handoff_trace.otlp.write.protobuf import to_protobuf
from handoff_trace.spans.span import Span

SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
_RETRIED = frozenset({"CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"})


class GrpcTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        parts = urlsplit(endpoint.url)
        options = [("grpc.enable_http_proxy", int(not is_loopback(endpoint.host)))]
        compression = grpc.Compression.Gzip if endpoint.gzip else None
        files = (endpoint.certificate, endpoint.client_key, endpoint.client_certificate)
        with quiet_start():
            if parts.scheme == "https":
                credentials = grpc.ssl_channel_credentials(*(path.read_bytes() if path else None for path in files))
                self._channel = grpc.secure_channel(parts.netloc, credentials, options, compression)
            else:
                self._channel = grpc.insecure_channel(parts.netloc, options, compression)
        self._export: grpc.UnaryUnaryMultiCallable[bytes, ExportTraceServiceResponse] = self._channel.unary_unary(
            f"/{SERVICE}/Export", response_deserializer=ExportTraceServiceResponse.FromString
        )

    def export(self, spans: Sequence[Span]) -> ExportTraceServiceResponse:
        try:
            return self._export(to_protobuf(spans), self._endpoint.timeout, tuple(self._endpoint.headers.items()))
        except ValueError:
            raise Refused("gRPC does not allow a name in OTEL_EXPORTER_OTLP_HEADERS") from None
        except grpc.RpcError as error:
            code, wait = error.code().name, _retry_delay(error)
            reason = f"{code}: {' '.join((error.details() or '').split())[:300].rstrip('.')}"
            if code in _RETRIED or (code == "RESOURCE_EXHAUSTED" and wait is not None):
                raise (Unavailable if wait is None else Busy)(reason, wait) from None
            raise (TooLarge if code == "RESOURCE_EXHAUSTED" else Refused)(reason) from None

    def close(self) -> None:
        self._channel.close()


@contextmanager
def quiet_start() -> Iterator[None]:
    """gRPC reads its log level once, on first use. It would log into a traced program's output or onto the viewer."""
    is_set = "GRPC_VERBOSITY" in os.environ
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop("GRPC_VERBOSITY", None)


def _retry_delay(error: grpc.RpcError) -> float | None:
    trailers: Any = error.trailing_metadata()
    for name, value in trailers or ():
        if name == "grpc-status-details-bin":
            try:
                for detail in Status.FromString(value).details:
                    if detail.Unpack(retry := RetryInfo()):
                        return float(retry.retry_delay.ToMilliseconds() / 1000)
            except DecodeError:
                return None
    return None
