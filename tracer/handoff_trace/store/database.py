"""Opening DuckDB files. DuckDB allows one writing process or many reading ones, so every hold is brief."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb

from handoff_trace.store import locks, schema
from handoff_trace.store.failures import StoreBusy, StoreHeld, StoreTooNew, explained
from handoff_trace.store.location import DATABASE

Connection = duckdb.DuckDBPyConnection

# Each write adds one row group of about this size at most, which bounds what reading any span costs.
BATCH_BYTES = 16 * 2**20
_MEMORY = 384 * 2**20
# Each thread decompresses a batch of its own.
_THREADS = min(os.cpu_count() or 1, 4)
# A commit counts once its checkpoint is done. The journals are the write-ahead log, so DuckDB needs none.
_WRITING = "RECOVERY_MODE 'no_wal_writes'"
# DuckDB 1.2 and later can open it, and small blocks keep a small store small.
_NEW_FILE = "STORAGE_VERSION 'v1.2.0', BLOCK_SIZE 16384"
_DRAFT = f"{DATABASE}.draft"


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def new_engine() -> Connection:
    """An in-memory DuckDB to attach files to."""
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": f"{_MEMORY}B",
            "threads": _THREADS,
            "temp_directory": _spill_folder(),
            # Vacuuming merges row groups by their count of rows, and would gather large payloads into gigabytes.
            "max_vacuum_tasks": 0,
        }
    )


def _spill_folder() -> str:
    """DuckDB makes it only if a query spills, and open to all, so it lies in a private one. Empty means no spilling."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    with contextlib.suppress(OSError):
        private = Path(tempfile.gettempdir(), f"handoff-trace-{user}")
        private.mkdir(mode=0o700, exist_ok=True)
        if private.lstat().st_uid == user:
            return str(private / os.urandom(8).hex())
    return ""


def use_threads(connection: Connection) -> None:
    connection.execute(f"SET threads = {_THREADS}")


@contextlib.contextmanager
def frugal(connection: Connection) -> Iterator[None]:
    """Little memory and one thread, at the price of spilling to disk or failing."""
    ((limit,),) = connection.execute("SELECT current_setting('memory_limit')").fetchall()
    try:
        connection.execute("SET threads = 1; SET memory_limit = '32MiB'")
        yield
    finally:
        connection.execute(f"SET memory_limit = {literal(limit)}")
        use_threads(connection)


def make_room(connection: Connection, largest_span: int) -> None:
    """Raise the memory limit to what handling a span of this many bytes takes."""
    limit = f"{(_MEMORY + 16 * largest_span) // 2**20}.0 MiB"
    # Setting it gives DuckDB's spare memory back to the system, which is slow, and so is taking it again.
    if connection.execute("SELECT current_setting('memory_limit')").fetchall() != [(limit,)]:
        connection.execute(f"SET memory_limit = '{limit}'")


def attach(connection: Connection, path: Path, alias: str = "store", *, write: bool = False) -> None:
    if not write:
        options = "READ_ONLY"
    elif not path.exists():
        options = f"{_WRITING}, {_NEW_FILE}"
    else:
        # With its log turned off, DuckDB 2.0 overruns a buffer as it cuts back a torn one that another program left.
        options = "READ_WRITE" if Path(f"{path}.wal").exists() else _WRITING
    connection.execute(f"ATTACH {literal(path)} AS {alias} (TYPE duckdb, {options})")


def attach_store(connection: Connection, folder: Path, *, write: bool, wait: float) -> None:
    """Raises StoreHeld if another program has the file for `wait` seconds."""
    deadline = time.monotonic() + wait
    while True:
        try:
            return attach(connection, folder / DATABASE, write=write)
        except duckdb.Error as error:
            failure = explained(error, folder)
            if not isinstance(failure, StoreHeld) or failure.by_us or time.monotonic() >= deadline:
                raise failure from None
        time.sleep(0.02)


def read_meta(connection: Connection, folder: Path, alias: str = "store") -> dict[str, int]:
    """Raises StoreTooNew. A database without our tables, as a DuckDB shell makes one, has format 0."""
    try:
        rows = connection.execute(f"SELECT key, coalesce(try_cast(value AS BIGINT), 0) FROM {alias}.meta").fetchall()
    except duckdb.CatalogException:
        rows = []
    meta = {"format": 0, "folds": 0, "tail_rows": 0, "largest_span": 0} | dict(rows)
    if meta["format"] > schema.FORMAT:
        raise StoreTooNew(folder, f"it has format {meta['format']}, and this version reads up to {schema.FORMAT}")
    return meta


def write_meta(connection: Connection, **values: int) -> None:
    cases = " ".join(f"WHEN '{key}' THEN '{value}'" for key, value in values.items())
    connection.execute(f"UPDATE store.meta SET value = CASE key {cases} ELSE value END")


def migrate(connection: Connection, found: int) -> None:
    """Bring `store` from the format found to the current one, all or nothing."""
    if found < schema.FORMAT:
        connection.execute(f"USE store; BEGIN; {';'.join(schema.MIGRATIONS[found:])}")
        write_meta(connection, format=schema.FORMAT)
        connection.execute("COMMIT; USE memory")


@contextlib.contextmanager
def exclusive(folder: Path, wait: float) -> Iterator[None]:
    """The turn to change the database. Raises StoreBusy, and turns DuckDB's and the system's errors into ours."""
    with locks.turn(folder, write=True, wait=wait) as granted:
        if not granted:
            raise StoreBusy(f"{folder / DATABASE} is in use by another handoff-trace command. Try again when it ends.")
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise explained(error, folder) from None


def writable_in_place(folder: Path) -> bool:
    """DuckDB takes a question mark in a path for the start of a URL's query, and cannot write there."""
    return "?" not in str(folder.resolve()).removeprefix("\\\\?\\")


@contextlib.contextmanager
def draft(folder: Path) -> Iterator[Path]:
    """A path to build a database at, so that nobody meets a half-made one. For the holder of the exclusive turn."""
    with contextlib.ExitStack() as stack:
        path = folder / _DRAFT
        for leftover in (path, folder / f"{_DRAFT}.wal"):
            if leftover.exists():
                leftover.unlink()
            stack.callback(_discard, leftover)
        if not writable_in_place(folder):
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="handoff-trace-")), _DRAFT)
        yield path


def publish(path: Path, folder: Path) -> None:
    """Put a finished draft in the database's place, all at once."""
    if path.parent != folder:
        shutil.copy(path, folder / _DRAFT)
        with (folder / _DRAFT).open("ab") as file:
            os.fsync(file.fileno())
    (folder / _DRAFT).replace(folder / DATABASE)


def _discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def start_database(connection: Connection, path: Path) -> None:
    """Attach a draft as `store`, and make it private to its user."""
    attach(connection, path, write=True)
    path.chmod(0o600)


def finish_writing(connection: Connection) -> None:
    connection.execute("CHECKPOINT store; DETACH store")
