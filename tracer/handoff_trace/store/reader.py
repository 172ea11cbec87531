"""Reading a store: the database and the journals that are not folded yet, as one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import duckdb

from handoff_trace.errors import InputError
from handoff_trace.spans import keys
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store import schema
from handoff_trace.store.database import Connection, open_database
from handoff_trace.store.fold import fold
from handoff_trace.store.journal import list_segments
from handoff_trace.store.location import DATABASE, store_folder
from handoff_trace.store.staging import DISTINCT_SPANS, chunks, clear_stage, folded_offsets, stage

_BATCH_SPANS = 5000
_IN_TRACE = "kind IS DISTINCT FROM 'run'"
_UNFOLDED_TOO = f"""
CREATE TEMP TABLE pending AS SELECT * FROM ({DISTINCT_SPANS})
    ANTI JOIN (SELECT trace_id, span_id FROM store.span_rows WHERE end_ns IS NOT NULL) USING (trace_id, span_id);
CREATE TEMP VIEW span_rows AS
    FROM store.span_rows WHERE end_ns IS NOT NULL
    UNION ALL FROM (FROM store.span_rows WHERE end_ns IS NULL) ANTI JOIN pending USING (trace_id, span_id)
    UNION ALL FROM pending;
"""


@dataclass(frozen=True, slots=True)
class StoredRun:
    """What the store knows of a run without reading its traces."""

    id: str
    traces: int
    spans: int
    start_ns: int
    last_ns: int
    # The run's own span; for other people's spans, which have none, the earliest root.
    head: Span
    # A process is still recording it.
    live: bool

    @property
    def name(self) -> str:
        return str(self.head.attributes.get(keys.RUN_NAME) or self.head.resource.get("service.name") or self.head.name)


class Store:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = store_folder(folder)

    def fold(self, *, wait: float = 0.0) -> bool:
        return fold(self.folder, wait=wait)

    def revision(self) -> object:
        """A cheap value that differs whenever the store's content may have changed."""
        database = self.folder / DATABASE
        return database.exists() and database.stat().st_mtime_ns, tuple(list_segments(self.folder))

    def runs(self) -> list[StoredRun]:
        """Every run, oldest first."""
        with self.connect() as connection:
            totals = connection.execute(
                f"SELECT run_id, count(DISTINCT trace_id) FILTER ({_IN_TRACE}), count(*), min(start_ns),"
                f" max(coalesce(end_ns, start_ns)), arg_min(span_id, ({_IN_TRACE}, parent_id IS NOT NULL, start_ns))"
                " FROM span_rows GROUP BY run_id ORDER BY 4, 1"
            ).fetchall()
            rows = connection.execute(
                f"SELECT {COLUMNS} FROM span_rows WHERE span_id IN (SELECT unnest(?::VARCHAR[]))",
                [[row[5] for row in totals]],
            ).fetchall()
            heads = {(span.run_id, span.span_id): span for span in map(from_row, rows)}
            recording = {segment.recording_id for segment in list_segments(self.folder) if segment.writer_alive}
            live = {run for of, run in connection.execute("FROM recordings").fetchall() if of in recording}
        return [
            StoredRun(run, traces, spans, start, last, heads[run, head], run in live)
            for run, traces, spans, start, last, head in totals
        ]

    def select(self, wanted: Sequence[str] = ()) -> list[StoredRun]:
        """Runs by id, name (its latest run) or unique id prefix; with none, those of the latest recording."""
        runs = self.runs()
        if not runs:
            raise InputError(f"There are no runs in {self.folder}. Try `handoff-trace demo`, or pass --store DIR.")
        if wanted:
            return list({run.id: run for run in (_find(runs, word) for word in wanted)}.values())
        with self.connect() as connection:
            latest = connection.execute(
                "SELECT run_id FROM recordings WHERE recording_id = (SELECT max(recording_id) FROM recordings)"
            ).fetchall()
        return [run for run in runs if (run.id,) in latest]

    def traces(self, run_id: str) -> Iterator[list[Span]]:
        """The spans of each trace of a run, oldest trace first, read in batches. The run's own span is in none."""
        with self.connect() as connection:
            batches = connection.execute(
                f"""
                SELECT string_agg(trace_id, ' ' ORDER BY first, trace_id), min(first), max(last) FROM (
                    SELECT trace_id, min(start_ns) AS first, max(start_ns) AS last,
                           sum(count(*)) OVER (ORDER BY min(start_ns), trace_id) // {_BATCH_SPANS} AS batch
                    FROM span_rows WHERE run_id = ? AND {_IN_TRACE} GROUP BY trace_id)
                GROUP BY batch ORDER BY batch
                """,
                [run_id],
            ).fetchall()
        for ids, first, last in batches:
            order = {trace_id: place for place, trace_id in enumerate(ids.split())}
            spans = self._spans(
                f"run_id = ? AND {_IN_TRACE} AND start_ns BETWEEN ? AND ?"
                " AND trace_id IN (SELECT unnest(string_split(?, ' ')))",
                [run_id, first, last, ids],
            )
            spans.sort(key=lambda span: order[span.trace_id])
            for _, trace in groupby(spans, key=lambda span: span.trace_id):
                yield list(trace)

    def trace(self, run_id: str, trace_id: str) -> list[Span]:
        return self._spans(f"run_id = ? AND trace_id = ? AND {_IN_TRACE}", [run_id, trace_id])

    def query(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Column names and rows of a user's query. The store is attached read-only."""
        with self.connect() as connection:
            try:
                result = connection.execute(sql)
                return [column[0] for column in result.description or ()], result.fetchall()
            except duckdb.Error as error:
                raise InputError(f"The query failed: {error}") from None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A brief read-only hold, with views `span_rows`, `spans` and `recordings` that include unfolded spans."""
        with open_database(self.folder, write=False, wait=5.0) as connection:
            offsets = folded_offsets(connection)
            unfolded = [s for s in list_segments(self.folder) if s.size > offsets.get(s.path.name, 0)]
            clear_stage(connection)
            for segment in unfolded:
                for lines in chunks(segment, offsets.get(segment.path.name, 0)):
                    stage(connection, lines)
            connection.execute(
                (_UNFOLDED_TOO if unfolded else "CREATE TEMP VIEW span_rows AS FROM store.span_rows;")
                + f"CREATE TEMP VIEW spans AS {schema.SPANS_VIEW};"
                "CREATE TEMP VIEW recordings AS FROM store.recordings UNION SELECT recording_id, run_id FROM staged"
            )
            yield connection

    def _spans(self, condition: str, parameters: list[Any]) -> list[Span]:
        with self.connect() as connection:
            rows = connection.execute(f"SELECT {COLUMNS} FROM span_rows WHERE {condition}", parameters).fetchall()
        return sorted(map(from_row, rows), key=lambda span: span.start_ns)


def _find(runs: list[StoredRun], word: str) -> StoredRun:
    if exact := [run for run in runs if run.id == word] or [run for run in runs if run.name == word]:
        return exact[-1]
    matches = [run for run in runs if run.id.startswith(word)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f'"{word}" starts several run ids ({", ".join(run.id for run in matches)}). Give more of it.')
    raise InputError(f'No run has the id or name "{word}". `handoff-trace ls` lists the runs.')
