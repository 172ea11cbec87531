"""Reading stored rows as whole spans."""

from collections.abc import Sequence

from handoff_trace.spans.pieces import PIECE, PieceTable, wanted
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection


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
    """Finding their times first spares DuckDB from opening the payloads of every row group."""
    theirs = f"FROM stored_rows WHERE kind = '{PIECE}' AND trace_id IN (SELECT unnest(string_split(?, ' ')))"
    names = [" ".join(sequences)]
    ((first, last),) = connection.execute(f"SELECT min(start_ns), max(start_ns) {theirs}", names).fetchall()
    if first is not None:
        connection.execute(f"SELECT {COLUMNS} {theirs} AND start_ns BETWEEN {first} AND {last}", names)
        while rows := connection.fetchmany(64):
            for row in rows:
                pieces.add(from_row(row))
