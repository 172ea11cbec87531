"""Live export: each ended span also goes to an OTLP endpoint, from a thread that the program never waits for."""

import os
import threading
import time
import weakref
from collections import deque
from typing import TYPE_CHECKING

from handoff_trace.otlp.transport.client import BATCH_BYTES, Client
from handoff_trace.otlp.transport.endpoint import Endpoint, resolve_endpoint
from handoff_trace.otlp.weight import weight
from handoff_trace.otlp.write.outgoing import marked
from handoff_trace.phrases import counted
from handoff_trace.record.guard import warn_once
from handoff_trace.spans.span import Span

if TYPE_CHECKING:
    from handoff_trace.record.recorder import Recorder

# Past this, spans are left out of the export. They are in the store either way.
QUEUE_BYTES = 64 * 2**20
EXIT_WAIT = 2.0
_GATHER = 0.2
_senders: "weakref.WeakSet[_Sender]" = weakref.WeakSet()


def forward(recorder: "Recorder", url: str) -> None:
    """Send the recorder's spans to the URL until it closes. Raises InputError for a malformed URL or setting."""
    endpoint = resolve_endpoint(url)
    if any(isinstance(listener, _Sender) and listener.endpoint == endpoint for listener in recorder.listeners):
        return
    sender = _Sender(endpoint)
    _senders.add(sender)
    recorder.listeners.append(sender)
    recorder.closers.append(sender.close)


class _Sender:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.reset()
        # Made here, so that nothing is being imported on another thread when the program forks.
        self._client: Client | None = Client(endpoint)
        # Python refuses to start a thread at exit, which may be when the first span ends.
        self._start()

    def reset(self) -> None:
        """Also in a forked child, where what is queued is the parent's to send."""
        self._queue: deque[tuple[Span, int]] = deque()
        self._changed = threading.Condition(threading.RLock())
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._client = None
        self._queued_bytes = self._offered = 0
        self._runs: dict[str, None] = {}
        self._trouble = ""

    def __call__(self, span: Span) -> None:
        span_size = weight(span)
        with self._changed:
            self._offered += 1
            self._runs[span.run_id] = None
            if self._queue and self._queued_bytes + span_size > QUEUE_BYTES:
                return
            self._queue.append((span, span_size))
            self._queued_bytes += span_size
            if self._thread is None:
                self._start()
            self._changed.notify()

    def close(self) -> None:
        """Wait briefly for what is queued, though not for an endpoint that is failing, and say what was not sent."""
        if self._closing.is_set():
            return
        with self._changed:
            self._closing.set()
            self._changed.notify()
        deadline = time.monotonic() + EXIT_WAIT
        while self._thread and self._thread.is_alive() and time.monotonic() < deadline:
            self._thread.join(0.02)
            if self._client and self._client.outage:
                break
        client = self._client
        if client and client.warning:
            warn_once(f"{self.endpoint} took the spans, with a warning: {client.warning}.")
        if unsent := self._offered - (client.accepted if client else 0):
            reason = (client and (client.outage or client.rejection)) or self._trouble or "it did not keep up"
            runs = " ".join(self._runs) if len(self._runs) <= 5 else "RUN..."
            warn_once(
                f"{unsent:,} of {counted(self._offered, 'span')} did not reach {self.endpoint}: {reason}. "
                f"They are in the store; send them with `handoff-trace export {runs} --jaeger URL`."
            )

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._work, name="handoff-trace-otlp", daemon=True)
        try:
            self._thread.start()
        except RuntimeError as error:
            self._trouble = str(error)

    def _work(self) -> None:
        while batch := self._take():
            try:
                self._client = self._client or Client(self.endpoint)
                self._client.send([marked(span) for span in batch])
            except Exception as error:
                self._trouble = str(error) or type(error).__name__
        if self._client:
            self._client.close()

    def _take(self) -> list[Span]:
        """The next batch; empty once the recorder has closed and nothing is left."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing.is_set())
        if self._queued_bytes < BATCH_BYTES:
            self._closing.wait(_GATHER)
        batch: list[Span] = []
        size = 0
        with self._changed:
            while self._queue and (not batch or size + self._queue[0][1] <= BATCH_BYTES):
                span, span_size = self._queue.popleft()
                batch.append(span)
                size += span_size
            self._queued_bytes -= size
        return batch


def _after_fork() -> None:
    for sender in _senders:
        sender.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
