"""Passing to a recorder's listeners the spans that other processes add to its recording.

They are read from those processes' journals, so a worker needs no exporter, and one that is killed has lost nothing.
"""

import contextlib
import json
import os
import threading
from pathlib import Path

from handoff_trace.record.guard import guarded
from handoff_trace.record.recorder import Recorder
from handoff_trace.spans.pieces import PIECE, WRITER_CHARS, PieceTable
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.store.location import JOURNALS

_PAUSE_SECONDS = 0.1
_NAMES = [name.strip() for name in COLUMNS.split(",")]
_LEFT_OUT: dict[str, object] = {"status_message": "", "events": [], "links": [], "extra": {}}


class Follower:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._pid = recorder, os.getpid()
        self._offsets: dict[Path, int] = {}
        # By process: the writer of its latest pieces, and those.
        self._pieces: dict[str, tuple[str, PieceTable]] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="handoff-trace-follower", daemon=True)
        self._thread.start()
        recorder.closers.append(self._stop)
        recorder.followed = True

    def _follow(self) -> None:
        while not self._stopping.wait(_PAUSE_SECONDS):
            self._catch_up()

    def _stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._catch_up()

    @guarded
    def _catch_up(self) -> None:
        journal = self._recorder.journal
        paths = sorted((journal.folder / JOURNALS).glob(f"{journal.recording_id}.*.jsonl"))
        self._pieces = {name: self._pieces[name] for name in map(_process, paths) if name in self._pieces}
        for path in paths:
            offset = self._offsets.get(path, 0)
            with contextlib.suppress(FileNotFoundError):
                if not path.name.startswith(f"{journal.recording_id}.{self._pid}-") and path.stat().st_size > offset:
                    self._read(path, offset)

    def _read(self, path: Path, offset: int) -> None:
        with path.open("rb") as file:
            file.seek(offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offsets[path] = file.tell()
                self._pass_on(json.loads(line), _process(path))

    def _pass_on(self, fields: dict[str, object], process: str) -> None:
        row = [
            json.dumps(value) if isinstance(value, dict | list) else value
            for value in map((_LEFT_OUT | fields).get, _NAMES)
        ]
        span = from_row(row)
        writer, pieces = self._pieces.get(process) or ("", PieceTable())
        if PIECE in span.extra:
            pieces = pieces if span.trace_id[:WRITER_CHARS] == writer else PieceTable()
            pieces.add(span)
            self._pieces[process] = span.trace_id[:WRITER_CHARS], pieces
        elif span.end_ns is not None:
            span = pieces.resolve(span)
            for listener in self._recorder.listeners:
                listener(span)


def _process(segment: Path) -> str:
    return segment.name.split(".")[1]
