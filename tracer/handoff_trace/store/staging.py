"""Loading the unfolded part of a journal into a table, for folding and for reading alike."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from handoff_trace.store import schema
from handoff_trace.store.database import Connection, literal
from handoff_trace.store.journal import Segment

CHUNK_BYTES = 16 * 2**20
_TYPES = ", ".join(f"{name}: {literal(kind)}" for name, kind in schema.LINE_TYPES.items())

# One row per span, the ended one where its start is there too.
DISTINCT_SPANS = f"""
SELECT {schema.ROW_COLUMNS} FROM staged WHERE rowid IN (
    SELECT arg_min(rowid, (end_ns IS NULL, rowid)) FROM staged GROUP BY trace_id, span_id)
"""


def folded_offsets(connection: Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT segment, folded_bytes FROM store.journal_offsets").fetchall())


def chunks(segment: Segment, offset: int) -> Iterator[bytes]:
    """Whole lines from the offset on. A last line without its newline is still being written, or was torn."""
    with segment.path.open("rb") as file:
        file.seek(offset)
        while data := file.read(CHUNK_BYTES):
            data += file.readline()
            if whole := data[: data.rfind(b"\n") + 1]:
                yield whole
            if len(whole) < len(data):
                return


def clear_stage(connection: Connection) -> None:
    columns = ", ".join(f"{name} {kind.replace('JSON', 'VARCHAR')}" for name, kind in schema.LINE_TYPES.items())
    connection.execute(f"CREATE OR REPLACE TEMP TABLE staged ({columns})")


def stage(connection: Connection, lines: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as scratch:
        path = Path(scratch, "lines.jsonl")
        path.write_bytes(lines)
        connection.execute(
            f"INSERT INTO staged FROM read_json({literal(path)}, format = 'newline_delimited', columns = {{{_TYPES}}},"
            f" maximum_object_size = {len(lines) + 1024})"
        )
