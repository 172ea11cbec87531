"""Copying span rows from the attached database `source` into `store`, a batch at a time."""

from handoff_trace.store.database import BATCH_BYTES, Connection


def row_ranges(connection: Connection, condition: str = "true") -> list[tuple[int, int]]:
    """The first and last row id of each batch."""
    return connection.execute(
        f"""
        SELECT min(id), max(id) FROM (
            SELECT rowid AS id, sum(size) OVER (ORDER BY rowid) // {BATCH_BYTES} AS batch
            FROM source.span_rows WHERE {condition})
        GROUP BY batch ORDER BY batch
        """
    ).fetchall()


def copy_statement(first: int, last: int, condition: str = "true") -> str:
    return f"INSERT INTO store.span_rows FROM source.span_rows WHERE rowid BETWEEN {first} AND {last} AND {condition}"
