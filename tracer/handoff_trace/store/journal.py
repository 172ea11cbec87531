"""Append-only journals: one writer each, one JSON line per span, so that recording never waits on the database.

A writer holds `RECORDING.WRITER.lock` and appends to numbered segments `RECORDING.WRITER.N.jsonl`. A segment is sealed
once a later one exists or the writer is gone; only then may it be deleted.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from handoff_trace.spans.rows import to_line
from handoff_trace.spans.span import Span
from handoff_trace.store import locks
from handoff_trace.store.location import JOURNALS, create_store

SEGMENT_BYTES = 32 * 2**20


def new_recording_id() -> str:
    """Ids sort by time, so the greatest is the latest recording."""
    return f"{time.time_ns():016x}{os.urandom(2).hex()}"


class Journal:
    """The writing end. Nothing is created until the first append. Safe across threads."""

    def __init__(self, folder: Path, recording_id: str | None = None) -> None:
        self.folder = folder
        self.recording_id = recording_id or new_recording_id()
        self._mutex = threading.Lock()
        self._stem = ""
        self._lock: int | None = None
        self._segment: int | None = None
        self._segments = 0
        self._size = 0

    def append(self, spans: Iterable[Span]) -> None:
        """Hand the spans to the operating system, so they outlive a killed process. Raises OSError."""
        data = memoryview(b"".join([to_line(span, self.recording_id) for span in spans]))
        with self._mutex:
            segment = self._segment if self._segment is not None and self._size < SEGMENT_BYTES else self._rotate()
            try:
                while data:
                    written = os.write(segment, data)
                    self._size += written
                    data = data[written:]
            finally:
                if data:
                    # The last line is torn; the next span must not be glued to it.
                    self._size = SEGMENT_BYTES

    def close(self) -> None:
        """Seal what is written. A later append starts again under a new writer's name."""
        with self._mutex:
            for descriptor in (self._segment, self._lock):
                if descriptor is not None:
                    with contextlib.suppress(OSError):
                        os.close(descriptor)
            self._segment = self._lock = None

    def after_fork(self) -> None:
        """Let go of the parent's files in a forked child."""
        self._mutex = threading.Lock()
        self.close()

    def _rotate(self) -> int:
        journals = self.folder / JOURNALS
        if self._lock is None:
            create_store(self.folder)
            self._stem = f"{self.recording_id}.{os.getpid()}-{os.urandom(3).hex()}"
            self._lock = locks.hold(journals / f"{self._stem}.lock")
        self._segments += 1
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        segment = os.open(journals / f"{self._stem}.{self._segments:06}.jsonl", flags, 0o600)
        if self._segment is not None:
            os.close(self._segment)
        self._segment, self._size = segment, 0
        return segment


@dataclass(frozen=True, slots=True)
class Segment:
    path: Path
    size: int
    sealed: bool
    writer_alive: bool

    @property
    def recording_id(self) -> str:
        return self.path.name.split(".")[0]


def lock_path(segment: Path) -> Path:
    return segment.with_name(f"{segment.name.rsplit('.', 2)[0]}.lock")


def list_segments(folder: Path) -> list[Segment]:
    paths = sorted((folder / JOURNALS).glob("*.*.*.jsonl"))
    last = {lock_path(path): path for path in paths}
    # Liveness is read before the size: a segment seen as sealed has stopped growing.
    alive = {lock: locks.is_held(lock) for lock in last}
    segments = []
    for path in paths:
        lock = lock_path(path)
        with contextlib.suppress(FileNotFoundError):
            segments.append(Segment(path, path.stat().st_size, path != last[lock] or not alive[lock], alive[lock]))
    return segments
