"""Copying rows from the attached database `source` into `store`, a batch at a time."""

from handoff_trace.store.database import BATCH_BYTES, Connection


def row_ranges(connection: Connection, table: str, condition: str = "true") -> list[tuple[int, int]]:
    """The first and last row id of each batch."""
    return connection.execute(
        f"""
        SELECT min(id), max(id) FROM (
            SELECT rowid AS id, sum(size) OVER (ORDER BY rowid) // {BATCH_BYTES} AS batch
            FROM source.{table} WHERE {condition})
        GROUP BY batch ORDER BY batch
        """
    ).fetchall()


def copy_statement(table: str, first: int, last: int, condition: str = "true") -> str:
    return f"INSERT INTO store.stored_rows FROM source.{table} WHERE rowid BETWEEN {first} AND {last} AND {condition}"
