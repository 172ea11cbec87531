"""Receiving spans live, over OTLP/HTTP and OTLP/gRPC."""

import errno
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.otlp.receiver.intake import Intake
from handoff_trace.otlp.receiver.over_grpc import GrpcServer
from handoff_trace.otlp.receiver.over_http import HttpServer
from handoff_trace.otlp.receiver.writer import RunWriter
from handoff_trace.otlp.transport.endpoint import GRPC_PORT, HTTP_PORT
from handoff_trace.otlp.urls import is_loopback
from handoff_trace.store.location import create_store

TOKEN_VARIABLE = "HANDOFF_TRACE_TOKEN"
_REPEAT_SECONDS = 60


class Receiver:
    """Serves in background threads while it is entered. A port of 0 is any free one.

    gRPC takes its standard port only beside the standard HTTP port, and otherwise a free one, so that receivers on
    different ports never collide. `report` gets a sentence for each new run and each refusal, from any thread.
    """

    def __init__(
        self,
        folder: Path,
        *,
        host: str = "127.0.0.1",
        port: int = HTTP_PORT,
        grpc_port: int | None = None,
        token: str | None = None,
        keep_secrets: bool = False,
        report: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip() or None
        self._host = "127.0.0.1" if host.lower() == "localhost" else host.strip("[]")
        if not self._token and not is_loopback(self._host):
            raise InputError(
                f'Other machines could reach "{host}", so it needs a token. Set {TOKEN_VARIABLE} or pass --token.'
            )
        if self._token and not (self._token.isascii() and self._token.isprintable()):
            raise InputError("The token must be printable ASCII, since it travels in a header.")
        self._folder, self._port, self._grpc_port, self._tell = folder, port, grpc_port, report
        self._said: dict[str, float] = {}
        self._writer = RunWriter(folder, self._report, keep_secrets)
        self._running = ExitStack()
        self.url = self.grpc_url = ""

    @property
    def spans(self) -> int:
        """How many spans have been acknowledged."""
        return self._writer.spans

    @property
    def runs(self) -> int:
        return len(self._writer.runs)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            listener = stack.enter_context(self._listen())
            try:
                create_store(self._folder)
            except OSError as error:
                raise ServiceError(f"{self._folder} cannot be written ({error.strerror}). Pass --store DIR.") from None
            self._writer.start()
            stack.callback(self._writer.stop)
            intake = Intake(self._writer, self._token, self._report)
            grpc_server = self._start_grpc(intake)
            stack.callback(grpc_server.stop)
            self.url = f"http://{self._address(listener.getsockname()[1])}"
            self.grpc_url = f"http://{self._address(grpc_server.port)}"
            stack.callback(HttpServer(intake, listener).stop)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def _address(self, port: int) -> str:
        return f"[{self._host}]:{port}" if ":" in self._host else f"{self._host}:{port}"

    def _listen(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
            listener = socket.create_server((self._host, self._port), family=family, backlog=1024)
        except (OSError, TypeError, UnicodeError) as error:
            code = getattr(error, "errno", None)
            if code == errno.EADDRINUSE:
                raise ServiceError(
                    f"Port {self._port} is in use, perhaps by Jaeger, a Collector or another handoff-trace. "
                    "Stop that, or pass another --port."
                ) from None
            reason = os.strerror(code) if code and code > 0 else "no such address"
            raise InputError(
                f"Cannot listen on {self._address(self._port)} ({reason}). Check --host and --port."
            ) from None
        # Inherited by each connection. Without it, an answer's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def _start_grpc(self, intake: Intake) -> GrpcServer:
        port = self._grpc_port if self._grpc_port is not None else GRPC_PORT if self._port == HTTP_PORT else 0
        try:
            return GrpcServer(intake, self._address(port))
        except RuntimeError:
            if self._grpc_port is not None or not port:
                raise ServiceError(f"Port {port} is in use or not allowed. Pass another --grpc-port.") from None
        server = GrpcServer(intake, self._address(0))
        self._report(f"Port {port} is in use by another program, so gRPC is on port {server.port}.")
        return server

    def _report(self, sentence: str) -> None:
        """A sender that is set up wrongly repeats its mistake with every batch."""
        now = time.monotonic()
        if now >= self._said.get(sentence, now):
            if len(self._said) > 1000:
                self._said.clear()
            self._said[sentence] = now + _REPEAT_SECONDS
            self._tell(sentence)
