"""Listing a store's runs without reading their traces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from handoff_trace.errors import InputError
from handoff_trace.spans import keys
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection, literal
from handoff_trace.store.session import Session

# A run's own span belongs to none of its traces.
IN_TRACE = "kind IS DISTINCT FROM 'run'"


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
    # The step that started last among those that have not ended, and its task.
    open_step: str | None = None
    open_task: str | None = None

    @property
    def name(self) -> str:
        return str(self.head.attributes.get(keys.RUN_NAME) or self.head.resource.get("service.name") or self.head.name)


class RunList:
    """Between folds, only the runs that have spans in a journal are counted again."""

    def __init__(self) -> None:
        self._version: object = None
        self._runs: dict[str, StoredRun] = {}

    def read(self, session: Session) -> list[StoredRun]:
        with session.hold() as connection:
            if session.version != self._version:
                self._runs, self._version = _count(connection, "true"), session.version
            elif growing := connection.execute("SELECT DISTINCT run_id FROM internal.pending").fetchall():
                self._runs |= _count(connection, _among(run for (run,) in growing))
            recording = [segment.recording_id for segment in session.segments if segment.writer_alive]
            live = connection.execute(
                "SELECT DISTINCT run_id FROM recordings WHERE list_contains(?::VARCHAR[], recording_id)", [recording]
            ).fetchall()
            runs = self._runs | {run: replace(self._runs[run], live=True) for (run,) in live if run in self._runs}
        return sorted(runs.values(), key=lambda run: (run.start_ns, run.id))


def _count(connection: Connection, which: str) -> dict[str, StoredRun]:
    totals = connection.execute(
        f"""
        SELECT run_id, count(DISTINCT hash(trace_id)) FILTER ({IN_TRACE}), count(*), min(start_ns),
               max(coalesce(end_ns, start_ns)), count(*) > count(end_ns)
        FROM span_rows WHERE {which} GROUP BY run_id
        """
    ).fetchall()
    heads = _heads(connection, which, {row[0] for row in totals})
    stops = _open_steps(connection, which) if any(row[-1] for row in totals) else {}
    return {
        run: StoredRun(run, traces, spans, start, last, heads[run], False, *stops.get(run, ()))
        for run, traces, spans, start, last, _ in totals
    }


def _heads(connection: Connection, which: str, run_ids: set[str]) -> dict[str, Span]:
    places: dict[str, int] = {}
    for candidates in ("kind = 'run'", "parent_id IS NULL", "true"):
        if missing := run_ids - places.keys():
            places |= connection.execute(
                "SELECT run_id, arg_min(place, start_ns) FROM internal.placed_rows"
                f" WHERE {_among(missing) if places else which} AND {candidates} GROUP BY run_id"
            ).fetchall()
    if not places:
        return {}
    rows = connection.execute(
        f"SELECT {COLUMNS} FROM internal.placed_rows WHERE place IN ({', '.join(map(str, places.values()))})"
    ).fetchall()
    return {span.run_id: span for span in map(from_row, rows)}


def _among(run_ids: Iterable[str]) -> str:
    return f"run_id IN ({', '.join(map(literal, run_ids))})"


def _open_steps(connection: Connection, which: str) -> dict[str, tuple[str | None, str | None]]:
    rows = connection.execute(
        f"""
        SELECT run_id, step, task FROM (
            SELECT run_id, arg_max(name, start_ns) FILTER (kind = 'step') AS step,
                   arg_max(name, start_ns) FILTER (kind = 'task') AS task, max(start_ns) AS latest
            FROM span_rows WHERE {which} AND end_ns IS NULL AND {IN_TRACE} GROUP BY run_id, trace_id)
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
        ids = ", ".join(run.id for run in matches[:8]) + (f" and {len(matches) - 8:,} more" if matches[8:] else "")
        raise InputError(f'"{word}" starts several run ids ({ids}). Give more of it.')
    raise InputError(f'No run has the id or name "{word}". `handoff-trace ls` lists the runs.')
