"""Moving journalled spans into the database. Rows and offsets commit together, so a fold can be killed at any point."""

from pathlib import Path

from handoff_trace.store.database import Connection, StoreBusy, open_database
from handoff_trace.store.journal import list_segments, lock_path
from handoff_trace.store.staging import DISTINCT_SPANS, chunks, clear_stage, folded_offsets, stage

_MERGE = f"""
DELETE FROM store.span_rows AS old USING staged
WHERE old.end_ns IS NULL AND staged.end_ns IS NOT NULL
  AND old.trace_id = staged.trace_id AND old.span_id = staged.span_id;
INSERT INTO store.span_rows SELECT * FROM ({DISTINCT_SPANS}) ANTI JOIN store.span_rows USING (trace_id, span_id);
INSERT INTO store.recordings SELECT recording_id, run_id FROM staged EXCEPT FROM store.recordings;
"""


def fold(folder: Path, *, wait: float = 0.0) -> bool:
    """Fold every journal. False if another process held the database for `wait` seconds; nothing is lost then."""
    if not list_segments(folder):
        return True
    try:
        with open_database(folder, write=True, wait=wait) as connection:
            _fold(connection, folder)
    except StoreBusy:
        return False
    return True


def _fold(connection: Connection, folder: Path) -> None:
    offsets = folded_offsets(connection)
    for segment in list_segments(folder):
        name = segment.path.name
        offset = offsets.get(name, 0)
        for lines in chunks(segment, offset):
            offset += len(lines)
            clear_stage(connection)
            stage(connection, lines)
            connection.execute(f"BEGIN; {_MERGE}")
            connection.execute("DELETE FROM store.journal_offsets WHERE segment = ?", [name])
            connection.execute("INSERT INTO store.journal_offsets VALUES (?, ?)", [name, offset])
            connection.execute("COMMIT")
        if segment.sealed and offset >= segment.size:
            segment.path.unlink()
            connection.execute("DELETE FROM store.journal_offsets WHERE segment = ?", [name])
            if not segment.writer_alive:
                lock_path(segment.path).unlink(missing_ok=True)
