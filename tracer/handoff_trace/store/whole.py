"""Reading stored rows as whole spans, in bounded memory.

The view `span_rows` puts the pieces of all the rows that a query reads together at once, in memory. Where those are too
many, they are written out a batch at a time to a temporary database, and read from there.
"""

import contextlib
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb

from handoff_trace.spans.pieces import PIECE, PieceTable, wanted
from handoff_trace.spans.rows import COLUMNS, from_row, json_columns
from handoff_trace.spans.span import Span
from handoff_trace.store import database
from handoff_trace.store.database import BATCH_BYTES, Connection, literal
from handoff_trace.store.schema import IS_PIECED, IS_SPAN, ROW_COLUMNS, ROW_DEFINITION, ROW_TYPES, WHOLE_SIZE

_INSERT = f"INSERT INTO whole.rows SELECT {', '.join(f'unnest(?::{kind}[])' for kind in ROW_TYPES.values())}"


class PieceReader:
    """Keeps the sequences of its latest read, since the turns of a conversation each repeat the one before."""

    def __init__(self) -> None:
        self._latest = PieceTable()

    def resolve(self, connection: Connection, rows: Sequence[Span]) -> list[Span]:
        needs: dict[str, int] = {}
        for row in rows:
            for sequence, last in wanted(row):
                needs[sequence] = max(last, needs.get(sequence, 0))
        if not needs:
            return list(rows)
        pieces = PieceTable()
        if lacking := [name for name, last in needs.items() if not pieces.borrow(self._latest, name, last)]:
            _load(connection, lacking, pieces)
        self._latest = pieces
        return list(map(pieces.resolve, rows))


def _load(connection: Connection, sequences: list[str], pieces: PieceTable) -> None:
    """Read the sequences' pieces. Finding their times first spares DuckDB from opening every row group."""
    theirs = f"FROM stored_rows WHERE kind = '{PIECE}' AND trace_id IN (SELECT unnest(string_split(?, ' ')))"
    names = [" ".join(sequences)]
    ((first, last),) = connection.execute(f"SELECT min(start_ns), max(start_ns) {theirs}", names).fetchall()
    if first is not None:
        connection.execute(f"SELECT {COLUMNS} {theirs} AND start_ns BETWEEN {first} AND {last}", names)
        while rows := connection.fetchmany(64):
            for row in rows:
                pieces.add(from_row(row))


@contextlib.contextmanager
def whole_rows(connection: Connection, run_ids: Collection[str] | None = None) -> Iterator[str]:
    """Yields a subquery with the rows of `span_rows` for these runs, or for all. Raises duckdb.Error and OSError."""
    runs = "true" if run_ids is None else f"run_id IN ({', '.join(map(literal, run_ids))})"
    plain = f"SELECT {ROW_COLUMNS} FROM stored_rows WHERE {runs} AND {IS_SPAN} AND NOT {IS_PIECED}"
    if not (largest := largest_pieced(connection, runs)):
        yield f"({plain})"
        return
    database.make_room(connection, largest)
    with tempfile.TemporaryDirectory(prefix="handoff-trace-", ignore_cleanup_errors=True) as scratch:
        database.attach(connection, Path(scratch, "whole.duckdb"), "whole", write=True)
        try:
            columns = ROW_DEFINITION.replace("attributes VARCHAR", "attributes VARCHAR USING COMPRESSION zstd")
            connection.execute(f"CREATE TABLE whole.rows ({columns})")
            for batch in _batches(connection, runs):
                connection.execute(_INSERT, list(map(list, zip(*batch, strict=True))))
                connection.execute("CHECKPOINT whole")
            yield f"({plain} UNION ALL FROM whole.rows)"
        finally:
            # The caller may have closed the connection.
            with contextlib.suppress(duckdb.Error):
                connection.execute("DETACH whole")


def largest_pieced(connection: Connection, condition: str = "true") -> int:
    """The whole size of the largest row that has references; 0 if none has."""
    query = f"SELECT coalesce(max({WHOLE_SIZE}), 0) FROM stored_rows WHERE {condition} AND {IS_PIECED}"
    return int(connection.execute(query).fetchall()[0][0])


def _batches(connection: Connection, runs: str) -> Iterator[list[tuple[Any, ...]]]:
    pieces, batch, size = PieceReader(), [], 0
    with connection.cursor() as stored:
        stored.execute(f"SELECT kind, {WHOLE_SIZE}, {COLUMNS} FROM stored_rows WHERE {runs} AND {IS_PIECED}")
        while rows := stored.fetchmany(256):
            for row, span in zip(rows, pieces.resolve(connection, [from_row(row[2:]) for row in rows]), strict=True):
                batch.append((*row[2:7], row[0], *row[7:12], *json_columns(span), *row[14:17], "{}", row[1]))
                if (size := size + row[1]) >= BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
    if batch:
        yield batch
