"""A run's traces: an index of them in pages, and their spans in batches of bounded size."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import duckdb

from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection, frugal, literal
from handoff_trace.store.run_index import IN_TRACE
from handoff_trace.store.schema import WHOLE_SIZE
from handoff_trace.store.whole import PieceReader

# A page holds about this many spans, counting four more for each trace.
PAGE_SPANS = 4096
BATCH_BYTES = 8 * 2**20
# Each read opens the database and looks at every row group, so a pass over a whole run makes fewer of them.
WHOLE_RUN_BATCH_BYTES = 32 * 2**20
# Up to this size a run is read oldest trace first. A larger one is read as it arrived, which is nearly always the same;
# where it is not, each batch would have to decompress the whole run.
SORTED_BYTES = 128 * 2**20
_LARGE_RUN = 100_000


class TraceEntry(NamedTuple):
    id: str
    # Differs whenever the trace's spans do.
    stamp: int
    # The bytes of its spans with their payloads whole. What they repeat takes less, stored and read.
    size: int
    # When its first and last spans started.
    first_ns: int
    last_ns: int


@dataclass(frozen=True, slots=True)
class TracePage:
    """Some consecutive traces. They stay as text until asked for, since a run can have a million."""

    text: str

    def entries(self) -> list[TraceEntry]:
        return [TraceEntry(*entry) for entry in json.loads(self.text)]


def read_index(connection: Connection, run_id: str) -> list[TracePage]:
    rows = f"internal.placed_rows WHERE run_id = {literal(run_id)} AND {IN_TRACE}"
    ((count, size),) = connection.execute(f"SELECT count(*), coalesce(sum(size), 0) FROM {rows}").fetchall()
    query = f"""
        SELECT json_array(trace_id, stamp, size, first, last), spans FROM (
            SELECT trace_id, hash(count(*), bit_xor(hash(start_ns, end_ns, size))) AS stamp, sum({WHOLE_SIZE}) AS size,
                   min(start_ns) AS first, max(start_ns) AS last, min(place) AS place, count(*) AS spans
            FROM {rows} GROUP BY trace_id
            ORDER BY {"first, place" if size <= SORTED_BYTES else "place"})
        """
    if count > _LARGE_RUN:
        # Left alone, DuckDB keeps every block that it reads, and would double the viewer's memory.
        with contextlib.suppress(duckdb.Error), frugal(connection):
            return _pages(connection.execute(query))
    return _pages(connection.execute(query))


def _pages(connection: Connection) -> list[TracePage]:
    pages, entries, weight = [], [], 0
    while rows := connection.fetchmany(PAGE_SPANS):
        for entry, spans in rows:
            entries.append(entry)
            weight += spans + 4
            if weight >= PAGE_SPANS:
                pages.append(TracePage(f"[{','.join(entries)}]"))
                entries, weight = [], 0
    return [*pages, TracePage(f"[{','.join(entries)}]")] if entries else pages


def batches(entries: Iterable[TraceEntry], most_bytes: int | None = None) -> Iterator[list[TraceEntry]]:
    """A trace larger than the bound is a batch by itself."""
    batch: list[TraceEntry] = []
    size = 0
    for entry in entries:
        if batch and size + entry.size > (most_bytes or BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += entry.size
    if batch:
        yield batch


def read_batch(
    connection: Connection, pieces: PieceReader, run_id: str, batch: Sequence[TraceEntry]
) -> list[list[Span]]:
    """The spans of each entry; none for a trace that has been deleted since."""
    traces: dict[str, list[Span]] = {entry.id: [] for entry in batch}
    first, last = min(entry.first_ns for entry in batch), max(entry.last_ns for entry in batch)
    # DuckDB takes microseconds to plan for each constant in a list.
    ids = f"SELECT unnest(from_json({literal(json.dumps(list(traces)))}, '[\"VARCHAR\"]'))"
    condition = f"start_ns BETWEEN {first} AND {last} AND trace_id IN ({ids})"
    for span in pieces.resolve(connection, _read_spans(connection, run_id, condition)):
        traces[span.trace_id].append(span)
    return list(traces.values())


def read_trace(connection: Connection, pieces: PieceReader, run_id: str, trace_id: str) -> list[Span]:
    """The trace's spans. Its times are found first, since one query would open every row group's payloads."""
    its = f"trace_id = {literal(trace_id)}"
    ((first, last),) = connection.execute(
        f"SELECT min(start_ns), max(start_ns) FROM stored_rows WHERE {its}"
    ).fetchall()
    if first is None:
        return []
    return pieces.resolve(connection, _read_spans(connection, run_id, f"start_ns BETWEEN {first} AND {last} AND {its}"))


def _read_spans(connection: Connection, run_id: str, condition: str) -> list[Span]:
    """In order of start, and as they are stored."""
    connection.execute(
        f"SELECT {COLUMNS} FROM stored_rows WHERE run_id = {literal(run_id)} AND {condition} AND {IN_TRACE}"
    )
    spans: list[Span] = []
    while rows := connection.fetchmany(512):
        spans += map(from_row, rows)
    return sorted(spans, key=lambda span: span.start_ns)
