"""Append-only journals: one writer each, one JSON line per span, so that recording never waits on the database.

A writer holds `RECORDING.WRITER.lock` and appends to numbered segments `RECORDING.WRITER.N.v2.jsonl`. A segment is
sealed once a later one exists or the writer is gone; only then may it be deleted. Format 1's have no `.v2`, and a
release of that format leaves alone those that do. `RECORDING.recalled` lists the secrets for the fold to mask.
"""

import contextlib
import errno
import json
import os
import re
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from handoff_trace.spans.rows import to_lines
from handoff_trace.spans.secrets import Fingerprint, Known
from handoff_trace.spans.span import Span
from handoff_trace.store import locks
from handoff_trace.store.background import BackgroundFolder
from handoff_trace.store.location import JOURNALS, create_store

SEGMENT_BYTES = 32 * 2**20
CHECK_SECONDS = 0.01
RECALLED = ".recalled"
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
# Only files named so are ours. The folder may hold the user's too.
_SEGMENT = re.compile(r"([0-9a-f]{20}\.\d+-[0-9a-f]{6})\.\d{6,}(?:\.v2)?\.jsonl")


def new_recording_id() -> str:
    """Ids sort by time, so the greatest is the latest recording."""
    return f"{time.time_ns():016x}{os.urandom(2).hex()}"


class Journal:
    """The writing end. Nothing is created until the first append. Safe across threads.

    With `keep_folded`, another process folds the journal whenever much has gathered in it.
    """

    def __init__(self, folder: Path, recording_id: str | None = None, *, keep_folded: bool = False) -> None:
        self.folder = folder
        self.recording_id = recording_id or new_recording_id()
        self._background = BackgroundFolder(folder) if keep_folded else None
        self._mutex = threading.Lock()
        self._stem = ""
        self._lock: int | None = None
        self._segment: int | None = None
        self._segments = 0
        self._size = 0
        self._torn = False
        self._next_check = 0.0
        self._recalled: list[Known] = []

    def recall(self, secret: Known) -> None:
        """From the next append on, have the secret masked in all that any process stores for this recording."""
        self._recalled.append(secret)

    def append(self, spans: Iterable[Span]) -> None:
        """Hand the spans to the operating system, so they outlive a killed process. Raises OSError."""
        data = to_lines(list(spans), self.recording_id)
        if not data:
            return
        with self._mutex:
            try:
                self._write(data)
            except OSError as error:
                if error.errno != errno.EFBIG or not self._size:
                    raise
                # The limit is on each file. Lines that did fit are written twice, and folded once.
                self._rotate()
                self._write(data)
            if self._background:
                self._background.wrote(len(data))

    def writer(self) -> str | None:
        """A name that stays the same for as long as new lines join those written before."""
        with self._mutex:
            self._check_store()
            return None if self._lock is None else self._stem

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
        self._background = self._background and BackgroundFolder(self.folder)
        self.close()

    def _write(self, data: bytes) -> None:
        self._check_store()
        segment = self._segment
        if segment is None or self._lock is None or self._torn or self._size >= SEGMENT_BYTES:
            segment = self._rotate()
        while self._recalled:
            self._write_recalled()
        # Should the write be cut short, the next span must not be glued to half a line.
        written, self._torn = 0, True
        try:
            while written < len(data):
                written += os.write(segment, data[written:])
        except OSError:
            # Half a line is taken back, so that a full disk leaves none behind.
            self._size += data.rfind(b"\n", 0, written) + 1
            os.ftruncate(segment, self._size)
            self._torn = False
            raise
        self._size += written
        self._torn = False

    def _write_recalled(self) -> None:
        count = len(self._recalled)
        lines = (f"\n{json.dumps(each)}" for known in self._recalled[:count] for each in Fingerprint.all_of(known))
        path = self.folder / JOURNALS / f"{self.recording_id}{RECALLED}"
        with os.fdopen(os.open(path, _APPEND, 0o600), "wb", 0) as file:
            file.write("".join(lines).encode())
        del self._recalled[:count]

    def _check_store(self) -> None:
        """If the store was deleted under a running program, what it records from now on goes to a new one."""
        if self._segment is not None and self._lock is not None and (now := time.monotonic()) >= self._next_check:
            self._next_check = now + CHECK_SECONDS
            if not os.fstat(self._segment).st_nlink:
                lock, self._lock = self._lock, None
                os.close(lock)

    def _rotate(self) -> int:
        journals = self.folder / JOURNALS
        if self._lock is None:
            create_store(self.folder)
            if self._background:
                # Short processes, one after another, would each stay below the bound.
                self._background.inherit([each.size for each in list_segments(self.folder) if each.sealed])
            self._stem = f"{self.recording_id}.{os.getpid()}-{os.urandom(3).hex()}"
            self._lock = locks.hold(journals / f"{self._stem}.lock")
        self._segments += 1
        segment = os.open(journals / f"{self._stem}.{self._segments:06}.v2.jsonl", _APPEND, 0o600)
        previous, self._segment, self._size, self._torn = self._segment, segment, 0, False
        if previous is not None:
            os.close(previous)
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


def list_segments(folder: Path) -> list[Segment]:
    """Oldest recording first. Raises OSError if the journals cannot be listed."""
    paths = [path for path in _files(folder) if _SEGMENT.fullmatch(path.name)]
    last = {_lock_path(path): path for path in paths}
    # Liveness is read before the size: a segment seen as sealed has stopped growing.
    alive = {lock: locks.is_held(lock) for lock in last}
    segments = []
    for path in paths:
        lock = _lock_path(path)
        with contextlib.suppress(FileNotFoundError):
            segments.append(Segment(path, path.stat().st_size, path != last[lock] or not alive[lock], alive[lock]))
    return segments


def delete_segment(segment: Segment) -> None:
    """The segment must be sealed. One that cannot be deleted now is deleted by a later fold."""
    with contextlib.suppress(OSError):
        if not segment.writer_alive:
            _lock_path(segment.path).unlink(missing_ok=True)
        segment.path.unlink()


def _lock_path(segment: Path) -> Path:
    return segment.with_name(_SEGMENT.sub(r"\1.lock", segment.name))


def _files(folder: Path) -> list[Path]:
    try:
        return sorted((folder / JOURNALS).iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
