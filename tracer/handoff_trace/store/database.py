"""Opening traces.duckdb. DuckDB allows one writing process or many reading ones, so every hold is brief."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from handoff_trace.errors import ServiceError
from handoff_trace.store import schema
from handoff_trace.store.location import DATABASE

Connection = duckdb.DuckDBPyConnection

# File locks belong to the process, so closing one handle would drop another thread's lock.
_one_at_a_time = threading.RLock()


class StoreBusy(ServiceError):
    """Another process holds the database."""


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def open_database(folder: Path, *, write: bool, wait: float) -> Iterator[Connection]:
    """A connection with the store attached as `store`. A reader of a store with no database gets an empty one."""
    path = folder / DATABASE
    with (
        _one_at_a_time,
        duckdb.connect(config={"autoinstall_known_extensions": False, "memory_limit": "384MB"}) as connection,
    ):
        if write and not path.exists():
            _create(connection, path)
        if path.exists():
            _attach(connection, path, write, wait)
        else:
            connection.execute(f"ATTACH ':memory:' AS store; USE store; {schema.TABLES}; USE memory")
        yield connection


def _create(connection: Connection, path: Path) -> None:
    """Build the file under another name, so that no process ever meets a half-made database."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    draft.unlink(missing_ok=True)
    connection.execute(
        f"ATTACH {literal(draft)} AS draft (TYPE duckdb, STORAGE_VERSION 'v1.2.0'); USE draft; {schema.TABLES};"
        f"CREATE VIEW spans AS {schema.SPANS_VIEW}; USE memory; DETACH draft"
    )
    draft.chmod(0o600)
    try:
        os.link(draft, path)
    except FileExistsError:
        pass
    except OSError:
        if not path.exists():
            draft.rename(path)
    draft.unlink(missing_ok=True)


def _attach(connection: Connection, path: Path, write: bool, wait: float) -> None:
    deadline = time.monotonic() + wait
    while True:
        try:
            connection.execute(f"ATTACH {literal(path)} AS store (TYPE duckdb{'' if write else ', READ_ONLY'})")
            found = connection.execute("SELECT value FROM store.meta WHERE key = 'format'").fetchall()[0][0]
            break
        except duckdb.Error as error:
            if "lock" not in str(error).lower():
                raise ServiceError(f"{path} cannot be opened: {error}") from None
            if time.monotonic() >= deadline:
                raise StoreBusy(f"{path} is held by another process. Close it there and try again. {error}") from None
            time.sleep(0.02)
    if int(found) > schema.FORMAT:
        raise ServiceError(f"{path} has format {found}, and this version reads {schema.FORMAT}. Upgrade handoff-trace.")
