"""A recording: what one process writes to one store."""

import atexit
import importlib.util
import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handoff_trace.errors import ServiceError
from handoff_trace.record.guard import failures, guarded, is_interruption, warn_once
from handoff_trace.record.privacy.spans import SpanMasker, rules
from handoff_trace.record.splitting import Splitter, has_large
from handoff_trace.spans import keys
from handoff_trace.spans.pieces import PieceTable
from handoff_trace.spans.secrets import Known, remasked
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
        self.mask = SpanMasker(mask_key, self._recall)
        # Each is handed every ended span, masked, after the journal, and must not block.
        self.listeners: list[Callable[[Span], object]] = []
        # Each is called once the last span is written.
        self.closers: list[Callable[[], object]] = []
        # How to end each stream and generator that is under way, should the program exit without closing it.
        self.unfinished: dict[object, Callable[[], object]] = {}
        # What every run of this recording gets, such as the command that `exec` ran.
        self.run_attributes: dict[str, Any] = {}
        # Whether to record even with OTEL_SDK_DISABLED, which programs set to silence a framework's own telemetry.
        self.insists = True
        self.written = 0
        # Whether this process reads its workers' spans from their journals, for the listeners.
        self.followed = False
        # False where another process folds the journal: a worker's parent, or `exec`.
        self.folds = True
        # Secrets that the pieces kept for the listeners may still hold.
        self._recalled: list[Known] = []
        # The latest span of a trace, and for each run how many of the tracer's failures it has been told of.
        self._latest: Span | None = None
        self._told: dict[str, int] = {}
        self._writing = _Writing()
        self._splitting = threading.Lock()
        # The splitter; the pieces that it made, if there are listeners; and the state of things that it is good for.
        self._split: tuple[Splitter, PieceTable, object] | None = None

    @cached_property
    def tracer(self) -> "Tracer":
        from handoff_trace.record.sdk import Tracer, is_disabled

        if disabled := is_disabled() and not self.insists:
            warn_once("nothing is recorded, because OTEL_SDK_DISABLED is true. Unset it to record.")
        return Tracer(self.write, disabled=disabled)

    def write(self, span: Span) -> None:
        # A finaliser or a signal handler can end a span in the middle of this thread's write, which holds a lock.
        queue = self._writing.queue
        queue.append(span)
        if len(queue) > 1:
            return
        try:
            while queue:
                try:
                    self._write(queue[0])
                except BaseException:
                    # A time limit or Ctrl-C landed here. A span that is written twice is stored once.
                    self._write(queue[0])
                    raise
                queue.popleft()
        finally:
            queue.clear()

    @guarded
    def _write(self, span: Span) -> None:
        if span.attributes.get(keys.KIND) != "run":
            self._latest = span
        if has_large(span):
            with self._splitting:
                span = self._write_in_pieces(span)
        else:
            self._append([span := self.mask(span)])
        if span.end_ns is not None:
            for listener in self.listeners:
                listener(span)
        if failures:
            self._tell_failures()

    def _tell_failures(self) -> None:
        """A run of which the tracer missed a part must not pass for one without losses."""
        if (near := self._latest) and (phrases := list(failures)[(told := self._told.get(near.run_id, 0)) :]):
            remark = Span(
                run_id=near.run_id,
                trace_id=near.trace_id,
                span_id=os.urandom(8).hex(),
                parent_id=near.span_id,
                name="failure",
                start_ns=near.start_ns,
                end_ns=near.start_ns,
                attributes={keys.KIND: "remark", keys.RUN_ID: near.run_id, keys.UNSEEN: phrases},
            )
            if self._append([remark]):
                self._told[near.run_id] = told + len(phrases)

    def _write_in_pieces(self, span: Span) -> Span:
        """Returns the span as listeners get it. Whatever goes wrong, no later span refers to a piece that is lost."""
        split, self._split = self._split, None
        state = (len(rules), bool(self.listeners))
        if not split or split[0].is_full or split[2] != (self.journal.writer(), *state):
            split = Splitter(self.mask), PieceTable(), None
        splitter, pieces, known = split
        *new, span = rows = splitter.split(span)
        if self._append(rows):
            self._split = splitter, pieces, known or (self.journal.writer(), *state)
        while self._recalled:
            pieces.change(partial(remasked, secrets=[self._recalled.pop()]))
        for piece in new if self.listeners else ():
            pieces.add(piece)
        return pieces.resolve(span) if self.listeners else span

    def _recall(self, secret: Known) -> None:
        self.journal.recall(secret)
        if self.listeners:
            self._recalled.append(secret)

    def _append(self, rows: list[Span]) -> bool:
        try:
            self.journal.append(rows)
        except OSError as error:
            if is_interruption(error):
                raise
            # A fold would fail for the same reason, and say so again.
            self.folds = False
            failures[f"spans that could not be written ({error.strerror})"] = None
            warn_once(
                f"spans are being lost: {self.journal.folder} cannot be written ({error.strerror}). "
                "Make room there, or set HANDOFF_TRACE_STORE to another folder."
            )
            return False
        self.written += 1
        return True

    def end_unfinished(self) -> None:
        while self.unfinished:
            self.unfinished.popitem()[1]()

    @guarded
    def seal(self) -> None:
        self.end_unfinished()
        self._tell_failures()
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
    recorder = Recorder(folder, recording_id, mask_key)
    recorder.insists = False
    return _recorders.setdefault(folder, recorder)


@atexit.register
def end_recordings() -> None:
    """Fold what this process recorded. Runs started afterwards make a new recording."""
    while _recorders:
        _recorders.popitem()[1].close()


def _after_fork() -> None:
    for recorder in _recorders.values():
        recorder.journal.after_fork()
        recorder.mask.lock = threading.Lock()
        recorder._splitting, recorder._split = threading.Lock(), None
        recorder.unfinished.clear()
        recorder.folds = False
        if recorder.followed:
            recorder.listeners, recorder.closers = [], []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
