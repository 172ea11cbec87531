"""Writing a database anew, from the attached one `source` into `store`. What is left out leaves no trace in it."""

from collections.abc import Callable, Collection
from pathlib import Path

from handoff_trace.store import database, run_index
from handoff_trace.store.database import BATCH_BYTES, Connection, literal
from handoff_trace.store.location import DATABASE


def rewrite(
    connection: Connection, folder: Path, without: Collection[str] = (), change: Callable[[str], object] | None = None
) -> None:
    """Replace the database, all at once, with a copy that lacks some runs. For the holder of the exclusive turn.

    `change` is given the name of a table with each batch of rows. Tables and views that the user added come along.
    """
    with database.draft(folder) as draft:
        # Opened for writing, to keep other programs from changing what is about to be replaced.
        database.attach(connection, folder / DATABASE, "source", write=True)
        database.start_database(connection, draft)
        meta = database.read_meta(connection, folder, "source")
        database.make_room(connection, meta["largest_span"])
        kept = f"run_id NOT IN ({', '.join(map(literal, without))})" if without else "true"
        _copy_small_tables(connection, recordings=kept, index="false" if change else kept)
        for first, last in row_ranges(connection, "stored_rows", kept):
            rows = rows_between("stored_rows", first, last, kept)
            if change:
                connection.execute(f"CREATE OR REPLACE TEMP TABLE copied AS {rows}")
                change("copied")
            connection.execute(f"INSERT INTO store.stored_rows {'FROM copied' if change else rows}; CHECKPOINT store")
        if change:
            run_index.rebuild(connection, "store.run_index", "store.stored_rows")
        database.write_meta(connection, folds=meta["folds"] + 1, tail_rows=0)
        database.finish_writing(connection)
        connection.execute("DETACH source")
        database.publish(draft, folder)


def _copy_small_tables(connection: Connection, *, recordings: str, index: str) -> None:
    conditions = {("main", "recordings"): recordings, ("main", "run_index"): index, ("main", "stored_rows"): "false"}
    connection.execute("COPY FROM DATABASE source TO store (SCHEMA)")
    tables = connection.execute(
        "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'source' ORDER BY table_oid"
    ).fetchall()
    for names in tables:
        table = ".".join('"' + name.replace('"', '""') + '"' for name in names)
        connection.execute(f"INSERT INTO store.{table} FROM source.{table} WHERE {conditions.get(names, 'true')}")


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


def rows_between(table: str, first: int, last: int, condition: str = "true") -> str:
    return f"FROM source.{table} WHERE rowid BETWEEN {first} AND {last} AND {condition}"
