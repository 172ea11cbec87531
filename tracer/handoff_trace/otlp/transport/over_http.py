"""One OTLP/HTTP request. It uses urllib, which logs nothing into a traced program and keeps no socket across a fork."""

import contextlib
import gzip
import json
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException

from google.protobuf.json_format import Parse, ParseError
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from handoff_trace.errors import InputError
from handoff_trace.otlp.transport import Busy, Refused, TooLarge, Unavailable
from handoff_trace.otlp.transport.endpoint import Endpoint
from handoff_trace.otlp.urls import is_loopback
from handoff_trace.otlp.write.otlp_json import to_json
from handoff_trace.otlp.write.protobuf import to_protobuf
from handoff_trace.spans.span import Span

_ANSWER_BYTES = 2**16
_NOT_OTLP = "it answered, but not in OTLP. Jaeger takes spans on port 4318, not on its UI's port"
_CREDENTIALS = "Set OTEL_EXPORTER_OTLP_HEADERS to its credentials, and OTEL_EXPORTER_OTLP_ENDPOINT to it or to nothing"
_HINTS = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: "Check the URL's port and path"}


class HttpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # No redirect handler: it would turn the POST into a GET and carry the credentials to another host.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler({} if is_loopback(endpoint.host) else None))
        self._opener.add_handler(urllib.request.HTTPHandler())
        if endpoint.url.startswith("https"):
            self._opener.add_handler(urllib.request.HTTPSHandler(context=_tls(endpoint)))

    def export(self, spans: Sequence[Span]) -> ExportTraceServiceResponse:
        endpoint = self._endpoint
        as_json = endpoint.protocol == "http/json"
        body = to_json(spans) if as_json else to_protobuf(spans)
        headers = {"content-type": f"application/{'json' if as_json else 'x-protobuf'}", "user-agent": "handoff-trace"}
        if endpoint.gzip:
            body, headers["content-encoding"] = gzip.compress(body, 1), "gzip"
        request = urllib.request.Request(endpoint.url, body, {**endpoint.headers, **headers})
        try:
            with self._opener.open(request, timeout=endpoint.timeout) as response:
                status, answer, kind = (
                    response.status,
                    response.read(_ANSWER_BYTES),
                    response.headers.get_content_type(),
                )
                wait = response.headers.get("retry-after", "")
        except (OSError, HTTPException, ValueError) as error:
            raise _failure(error, len(body)) from None
        if 200 <= status < 300:
            return _response(answer, kind)
        reason = ". ".join(filter(None, (f"HTTP {status}", _explanation(answer, kind), _HINTS.get(status))))
        if status in (429, 502, 503, 504):
            raise Busy(reason, _seconds(wait))
        # The Collector answers 400 to a body that is too large.
        raise TooLarge(reason) if status == 413 or "too large" in reason else Refused(reason)

    def close(self) -> None:
        self._opener.close()


def _seconds(retry_after: str) -> float | None:
    """The header is a number of seconds or a date."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    with contextlib.suppress(ValueError, OverflowError):
        return max(mktime_tz(date) - time.time(), 0) if (date := parsedate_tz(retry_after)) else None
    return None


def _tls(endpoint: Endpoint) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=endpoint.certificate)
        if endpoint.client_certificate:
            context.load_cert_chain(endpoint.client_certificate, endpoint.client_key)
    except OSError as error:
        raise InputError(f"A certificate in OTEL_EXPORTER_OTLP_* cannot be used ({error}). Give PEM files.") from None
    return context


def _failure(error: Exception, size: int) -> Refused:
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, BrokenPipeError | ConnectionResetError) and size > 2**20:
        # A server that refuses a body by its length hangs up before its answer can be read.
        return TooLarge("the connection was closed during a large request")
    if isinstance(cause, ssl.SSLError | ValueError):
        return Refused(str(cause))
    if isinstance(cause, OSError):
        return Unavailable(cause.strerror or str(cause))
    return Refused("it does not speak HTTP/1.1. If it takes gRPC, write grpc:// in the URL")


def _response(answer: bytes, kind: str) -> ExportTraceServiceResponse:
    # Jaeger's UI answers 200 with its page to any request.
    if kind == "text/html":
        raise Refused(_NOT_OTLP)
    try:
        if answer.strip() and (kind == "application/json" or answer.startswith(b"{")):
            return Parse(answer, ExportTraceServiceResponse(), ignore_unknown_fields=True)
        return ExportTraceServiceResponse.FromString(answer)
    except (DecodeError, ParseError, UnicodeError):
        if kind == "application/x-protobuf":
            raise Refused(_NOT_OTLP) from None
        return ExportTraceServiceResponse()


def _explanation(answer: bytes, kind: str) -> str:
    try:
        if kind == "application/x-protobuf":
            text = Status.FromString(answer).message
        else:
            text = json.loads(answer)["message"] if kind == "application/json" else answer.decode()
    except (DecodeError, ValueError, LookupError, TypeError, RecursionError):
        return ""
    return "" if kind == "text/html" else " ".join(str(text).split())[:300].rstrip(".")
