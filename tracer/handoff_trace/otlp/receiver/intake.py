"""From a request's body to the journal, alike for HTTP and gRPC."""

import hmac
import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.compression import BY_ENCODING, DAMAGE
from handoff_trace.otlp.read.formats import read_json_records
from handoff_trace.otlp.read.records import Unread
from handoff_trace.otlp.read.wire import read_protobuf
from handoff_trace.otlp.receiver.writer import RunWriter
from handoff_trace.phrases import counted
from handoff_trace.spans.json_text import encodable
from handoff_trace.spans.span import Span

# Bodies that are being read or are waiting for their turn. Past this, senders are told to retry.
WAITING_BYTES = 2 * limits.REQUEST_BYTES
RETRY_SECONDS = 1
TOO_LARGE = f"the request is larger than {limits.REQUEST_BYTES // limits.MIB} MiB, the limit; send smaller batches"
NO_TOKEN = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"


class Refusal(Exception):
    """Nothing of the request was stored. `status` is the HTTP status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(encodable(reason))
        self.status = status


class Intake:
    def __init__(self, writer: RunWriter, token: str | None, report: Callable[[str], None]) -> None:
        self.token, self.report = token, report
        self._writer = writer
        self._waiting = 0
        self._counting = threading.Lock()
        # Decoding holds the interpreter anyway, and one request at a time bounds the memory.
        self._turn = threading.Lock()

    def admits(self, authorization: str) -> bool:
        if not self.token:
            return True
        scheme, _, given = authorization.strip().partition(" ")
        is_right = hmac.compare_digest(encodable(given.strip()).encode(), self.token.encode())
        return is_right and scheme.lower() == "bearer"

    @contextmanager
    def room(self) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with the size of each part of a body. The room is freed on leaving."""
        held = 0

        def claim(size: int) -> None:
            nonlocal held
            if held + size > limits.REQUEST_BYTES:
                raise Refusal(413, TOO_LARGE)
            with self._counting:
                if self._waiting + size > WAITING_BYTES:
                    raise Refusal(503, "the receiver is busy; retry shortly")
                self._waiting += size
                held += size

        try:
            yield claim
        finally:
            with self._counting:
                self._waiting -= held

    def accept(self, body: bytes, *, as_json: bool = False, encoding: str = "") -> ExportTraceServiceResponse:
        """Returns once the good spans are in the journal."""
        with self._turn:
            spans, rejected = _decode(_decompress(body, encoding), as_json)
            try:
                self._writer.write(spans)
            except OSError as error:
                raise Refusal(503, f"the store cannot be written ({error.strerror}); make room there") from None
        response = ExportTraceServiceResponse()
        if rejected:
            response.partial_success.rejected_spans = len(rejected)
            response.partial_success.error_message = reason = encodable(rejected[0].reason)
            self.report(f"Rejected {counted(len(rejected), 'span')}: {reason}.")
        return response


def _decompress(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in BY_ENCODING:
        raise Refusal(415, "the Content-Encoding is not supported; use gzip, zstd, deflate or none")
    plain = io.BytesIO()
    try:
        for chunk in BY_ENCODING[encoding](io.BytesIO(body)):
            if plain.tell() + plain.write(chunk) > limits.REQUEST_BYTES:
                raise Refusal(413, f"once decompressed, {TOO_LARGE}")
    except (EOFError, *DAMAGE):
        raise Refusal(400, f"the body is not valid {encoding}") from None
    return plain.getvalue()


def _decode(body: bytes, as_json: bool) -> tuple[list[Span], list[Unread]]:
    spans: list[Span] = []
    rejected: list[Unread] = []
    for count, record in enumerate((read_json_records if as_json else read_protobuf)(io.BytesIO(body))):
        if count >= limits.REQUEST_SPANS:
            raise Refusal(413, f"the request has more than {limits.REQUEST_SPANS:,} spans; send smaller batches")
        if isinstance(record, Span):
            spans.append(record)
        elif not isinstance(record, Unread):
            raise Refusal(400, "the request holds logs or metrics, and only traces are taken")
        elif record.one_span:
            rejected.append(record)
        else:
            raise Refusal(400, ": ".join(filter(None, (record.place, record.reason))))
    return spans, rejected
