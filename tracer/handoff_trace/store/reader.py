"""Reading a store: the database and the journals that are not folded yet, as one."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import duckdb

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection
from handoff_trace.store.engine import ReadEngine, Repaired
from handoff_trace.store.failures import StoreTooNew, explained
from handoff_trace.store.fold import fold
from handoff_trace.store.journal import list_segments
from handoff_trace.store.location import database_state, store_folder
from handoff_trace.store.notices import take_notices
from handoff_trace.store.runs import StoredRun, find_run, list_runs
from handoff_trace.store.traces import (
    WHOLE_RUN_BATCH_BYTES,
    TraceEntry,
    TracePage,
    batches,
    read_batch,
    read_index,
    read_trace,
)
from handoff_trace.store.whole import PieceReader

__all__ = ["Store", "StoredRun"]

T = TypeVar("T")


class Store:
    """Nothing is opened or created until it is read. Keep one while you poll: it remembers what it has read."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = store_folder(folder)
        self.engine = ReadEngine(self.folder)
        self._pieces = PieceReader()
        self._fold_failure: str | None = None
        self._said: set[str] = set()

    def fold(self, *, wait: float = 0.0) -> bool:
        """False if some journals had to stay as they are; they are read all the same. Raises StoreTooNew."""
        try:
            self._fold_failure = None
            return fold(self.folder, wait=wait)
        except StoreTooNew:
            raise
        except ServiceError as error:
            self._fold_failure = str(error)
            return False

    def notices(self) -> list[str]:
        """What the user should hear of since the last call, each once: a held database, lines set aside, a repair."""
        obstacle = self.engine.obstacle or self._fold_failure
        waiting = self.engine.notices | take_notices(self.folder) | ({obstacle: obstacle} if obstacle else {})
        news = [text for topic, text in waiting.items() if topic not in self._said]
        self._said.update(waiting)
        return news

    @property
    def obstacle(self) -> str | None:
        """What stood in the way of the latest read, such as another program's hold on the database."""
        return self.engine.obstacle

    def close(self) -> None:
        """Give back DuckDB's memory and forget its settings. The store can be read again afterwards."""
        self.engine.close()

    @property
    def partial(self) -> bool:
        """Whether the latest read could not reach some stored spans. A notice says why."""
        return self.engine.partial

    def revision(self) -> object:
        """A cheap value that differs whenever the store's content may have changed."""
        try:
            # Nothing shows that an obstacle has gone, so then every poll is worth a read.
            return object() if self.engine.obstacle else (database_state(self.folder), list_segments(self.folder))
        except OSError as error:
            raise explained(error, self.folder) from None

    def runs(self) -> list[StoredRun]:
        """Every run, oldest first."""
        return self.read(lambda connection: list_runs(connection, self.engine.segments))

    def select(self, wanted: Sequence[str] = ()) -> list[StoredRun]:
        """Runs by id, name (its latest run) or unique id prefix; with none, those of the latest recording."""
        runs = self.runs()
        try:
            if not runs:
                raise InputError(f"There are no runs in {self.folder}. Try `handoff-trace demo`, or pass --store DIR.")
            if wanted:
                return list({run.id: run for run in (find_run(runs, word) for word in wanted)}.values())
        except InputError:
            if self.partial:
                raise ServiceError("Only part of the store can be read, and no such run is in that part.") from None
            raise
        query = "SELECT run_id FROM recordings WHERE recording_id = (SELECT max(recording_id) FROM recordings)"
        latest = set(self.read(lambda connection: connection.execute(query).fetchall()))
        return [run for run in runs if (run.id,) in latest] or runs[-1:]

    def traces(self, run_id: str) -> Iterator[list[Span]]:
        """The spans of each trace of a run, oldest trace first, read in batches. The run's own span is in none."""
        entries = (entry for page in self.index(run_id) for entry in page.entries())
        for batch in batches(entries, WHOLE_RUN_BATCH_BYTES):
            yield from filter(None, self._read_batch(run_id, batch))

    def index(self, run_id: str) -> list[TracePage]:
        return self.read(lambda connection: read_index(connection, run_id))

    def fetch(self, run_id: str, entries: Iterable[TraceEntry]) -> Iterator[list[Span]]:
        """The spans of each entry, in order. The database is free between batches."""
        for batch in batches(entries):
            yield from self._read_batch(run_id, batch)

    def _read_batch(self, run_id: str, batch: list[TraceEntry]) -> list[list[Span]]:
        return self.read(lambda connection: read_batch(connection, self._pieces, run_id, batch))

    def trace(self, run_id: str, trace_id: str) -> list[Span]:
        return self.read(lambda connection: read_trace(connection, self._pieces, run_id, trace_id))

    def stored_bytes(self, run_ids: Sequence[str]) -> int:
        """The size of these runs with what they repeat counted once, which is what reading them takes."""
        query = "SELECT coalesce(sum(size), 0) FROM stored_rows WHERE list_contains(?::VARCHAR[], run_id)"
        return int(self.read(lambda connection: connection.execute(query, [list(run_ids)]).fetchall())[0][0])

    def connect(self) -> contextlib.AbstractContextManager[Connection]:
        """A brief read-only hold, with views that include unfolded spans.

        `span_rows` and `spans` have whole payloads. `stored_spans` has references in the large ones, and is quicker.
        """
        return self.engine.hold()

    def read(self, action: Callable[[Connection], T]) -> T:
        """Like `connect`, and tried again if the database had to be repaired."""

        def attempt() -> T:
            with self.engine.hold() as connection:
                return action(connection)

        try:
            try:
                return attempt()
            except Repaired:
                return attempt()
        except duckdb.Error as error:
            raise explained(error, self.folder) from None
