"""Listing a store's runs without reading their traces."""

from collections.abc import Sequence
from dataclasses import dataclass

from handoff_trace.errors import InputError
from handoff_trace.phrases import some_of
from handoff_trace.spans import keys
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection
from handoff_trace.store.journal import Segment
from handoff_trace.store.run_index import IN_TRACE


@dataclass(frozen=True, slots=True)
class StoredRun:
    """What the store knows of a run without reading its traces."""

    id: str
    traces: int
    spans: int
    start_ns: int
    last_ns: int
    # The run's own span; for other people's spans, which have none, the earliest root, without its attributes.
    head: Span
    # A process is still recording it.
    live: bool
    # Its traces whose root ended in an error.
    failed: int = 0
    # The step that started last among those that have not ended, and its task.
    open_step: str | None = None
    open_task: str | None = None

    @property
    def name(self) -> str:
        return str(self.head.attributes.get(keys.RUN_NAME) or self.head.resource.get("service.name") or self.head.name)


def list_runs(connection: Connection, segments: Sequence[Segment]) -> list[StoredRun]:
    """Oldest first."""
    recording = [segment.recording_id for segment in segments if segment.writer_alive]
    rows = connection.execute(
        "SELECT traces, spans, first_ns, last_ns,"
        " run_id IN (SELECT run_id FROM recordings WHERE list_contains(?::VARCHAR[], recording_id)),"
        f" {COLUMNS} FROM internal.run_index ORDER BY first_ns, run_id",
        [recording],
    ).fetchall()
    stops = _open_steps(connection)
    failed = dict(
        connection.execute(
            "SELECT run_id, count(DISTINCT trace_id) FROM stored_rows"
            f" WHERE status = 'error' AND parent_id IS NULL AND {IN_TRACE} GROUP BY run_id"
        ).fetchall()
    )
    return [
        StoredRun(
            head[0], traces, spans, first, last, from_row(head), live, failed.get(head[0], 0), *stops.get(head[0], ())
        )
        for traces, spans, first, last, live, *head in rows
    ]


def _open_steps(connection: Connection) -> dict[str, tuple[str | None, str | None]]:
    """An unmarked function's step stays open after it returns, so by itself it does not show that work goes on."""
    rows = connection.execute(
        f"""
        SELECT run_id, step, task FROM (
            SELECT run_id, arg_max(name, start_ns) FILTER (kind = 'step') AS step,
                   arg_max(name, start_ns) FILTER (kind = 'task') AS task, max(start_ns) AS latest
            FROM stored_spans WHERE end_ns IS NULL AND {IN_TRACE} GROUP BY run_id, trace_id
            HAVING bool_or(json_extract_string(attributes, '$."{keys.STEP_ROLE}"') IS DISTINCT FROM 'function'))
        QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY step IS NULL, latest DESC) = 1
        """
    ).fetchall()
    return {run: (step, task) for run, step, task in rows}


def find_run(runs: Sequence[StoredRun], word: str) -> StoredRun:
    """By id, name (its latest run) or the start of an id."""
    if exact := [run for run in runs if run.id == word] or [run for run in runs if run.name == word]:
        return exact[-1]
    matches = [run for run in runs if word and run.id.startswith(word)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = some_of([run.id for run in matches], 8)
        raise InputError(f'"{word}" starts several run ids ({ids}). Give more of it.')
    raise InputError(f'No run has the id or name "{word}". `handoff-trace ls` lists the runs.')
