"""An HTTP server that records requests and gives scripted answers."""

import gzip
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

OK = (200, {"Content-Type": "application/x-protobuf"}, b"")


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: bytes

    @property
    def message(self):
        is_packed = self.headers["Content-Encoding"] == "gzip"
        return ExportTraceServiceRequest.FromString(gzip.decompress(self.body) if is_packed else self.body)

    @property
    def spans(self):
        return [span for outer in self.message.resource_spans for scoped in outer.scope_spans for span in scoped.spans]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        self.server.requests.append(request)
        status, headers, body = self.server.answers.pop(0) if self.server.answers else self.server.answer(request)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class MockEndpoint(ThreadingHTTPServer):
    """Gives `answers` in turn, and then whatever `answer` returns for the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.answers, self.answer = [], [], lambda _: OK

    @property
    def spans(self):
        return [span for request in self.requests for span in request.spans]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@contextmanager
def closed_port():
    """A port that refuses connections, held so that nothing else can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
