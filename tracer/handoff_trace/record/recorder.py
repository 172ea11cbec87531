"""A recording: what one process writes to one store."""

import atexit
import importlib.util
import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from handoff_trace.errors import ServiceError
from handoff_trace.record.guard import guarded, warn_once
from handoff_trace.record.privacy.spans import SpanMasker
from handoff_trace.spans.span import Span
from handoff_trace.store.journal import Journal

if TYPE_CHECKING:
    from handoff_trace.record.sdk import Tracer

_recorders: dict[Path, "Recorder"] = {}


class _Writing(threading.local):
    def __init__(self) -> None:
        self.queue: deque[Span] = deque()


class Recorder:
    def __init__(self, folder: Path, recording_id: str | None = None, mask_key: bytes | None = None) -> None:
        self.journal = Journal(folder, recording_id, keep_folded=True)
        self.mask = SpanMasker(mask_key)
        # Each is handed every ended span, masked, after the journal, and must not block.
        self.listeners: list[Callable[[Span], object]] = []
        # Each is called once the last span is written.
        self.closers: list[Callable[[], object]] = []
        # How to end each stream and generator that is under way, should the program exit without closing it.
        self.unfinished: dict[object, Callable[[], object]] = {}
        self.written = 0
        # Whether this process reads its workers' spans from their journals, for the listeners.
        self.followed = False
        # False where another process folds the journal: a worker's parent, or `exec`.
        self.folds = True
        self._writing = _Writing()

    @cached_property
    def tracer(self) -> "Tracer":
        from handoff_trace.record.sdk import Tracer, is_disabled

        if is_disabled():
            warn_once("nothing is recorded, because OTEL_SDK_DISABLED is true. Unset it to record.")
        return Tracer(self.write)

    def write(self, span: Span) -> None:
        # A finaliser or a signal handler can end a span in the middle of this thread's write, which holds a lock.
        queue = self._writing.queue
        queue.append(span)
        if len(queue) > 1:
            return
        try:
            while queue:
                self._write(queue[0])
                queue.popleft()
        finally:
            queue.clear()

    @guarded
    def _write(self, span: Span) -> None:
        span = self.mask(span)
        try:
            self.journal.append([span])
            self.written += 1
        except OSError as error:
            # A fold would fail for the same reason, and say so again.
            self.folds = False
            warn_once(
                f"spans are being lost: {self.journal.folder} cannot be written ({error.strerror}). "
                "Make room there, or set HANDOFF_TRACE_STORE to another folder."
            )
        if span.end_ns is not None:
            for listener in self.listeners:
                listener(span)

    def end_unfinished(self) -> None:
        while self.unfinished:
            self.unfinished.popitem()[1]()

    @guarded
    def seal(self) -> None:
        self.end_unfinished()
        self.journal.close()
        while self.closers:
            self.closers.pop()()

    @guarded
    def close(self) -> None:
        """Seal the journal and fold it. What cannot be folded now stays readable, and the next command folds it."""
        self.seal()
        # A program under `exec` may have no DuckDB.
        if self.folds and self.written and importlib.util.find_spec("duckdb"):
            from handoff_trace.store.fold import fold
            from handoff_trace.store.notices import take_notices

            try:
                fold(self.journal.folder, wait=1.0)
            except (ServiceError, OSError) as error:
                warn_once(str(error))
            for notice in take_notices(self.journal.folder).values():
                warn_once(notice)


def recorder_for(folder: Path, recording_id: str | None = None, mask_key: bytes | None = None) -> Recorder:
    """This process's recorder for a store. All the runs that it makes there are one recording."""
    known = _recorders.get(folder)
    if known and recording_id in (None, known.journal.recording_id):
        return known
    if known:
        _recorders.pop(folder).journal.close()
    return _recorders.setdefault(folder, Recorder(folder, recording_id, mask_key))


@atexit.register
def end_recordings() -> None:
    """Fold what this process recorded. Runs started afterwards make a new recording."""
    while _recorders:
        _recorders.popitem()[1].close()


def _after_fork() -> None:
    for recorder in _recorders.values():
        recorder.journal.after_fork()
        recorder.mask.lock = threading.Lock()
        recorder.unfinished.clear()
        recorder.folds = False
        if recorder.followed:
            recorder.listeners, recorder.closers = [], []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
