"""Saving what can be read of a damaged database. The damaged file is kept as it was found."""

import contextlib
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

from handoff_trace.store import database, run_index, schema
from handoff_trace.store.copying import row_ranges, rows_between
from handoff_trace.store.database import Connection
from handoff_trace.store.failures import StoreDamaged, explained, is_damage
from handoff_trace.store.location import DATABASE, database_state
from handoff_trace.store.notices import leave_notice, set_aside_path

# A DuckDB file begins with three blocks of this size: one that names the format, and its two latest checkpoints.
_HEADER = 4096
# A stretch of rows this short whose first and last are both unreadable is given up.
_HOPELESS = 256
_WAIT = 30.0


@dataclass(frozen=True, slots=True)
class Salvaged:
    spans: int
    # None if not even their number could be read.
    lost: int | None

    @property
    def sentence(self) -> str:
        if self.lost is None:
            return "None of its spans could be read."
        return f"{self.spans:,} of its {self.spans + self.lost:,} spans could be read."


def repair(folder: Path, damage: StoreDamaged) -> None:
    """Put a sound database in place of the damaged one, and leave a notice. Raises ServiceError."""
    path, log = folder / DATABASE, folder / f"{DATABASE}.wal"
    with database.exclusive(folder, _WAIT), database.draft(folder) as draft:
        if database_state(folder) != damage.state:
            # Another process has seen to it.
            return
        salvaged = salvage(folder, draft)
        kept = set_aside_path(folder, f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.duckdb")
        try:
            kept.hardlink_to(path)
        except OSError:
            shutil.copyfile(path, kept)
        leave_notice(
            folder,
            kept.name,
            f"{path} was damaged, and has been rebuilt. {salvaged.sentence} The damaged file is kept as {kept}."
            + (" Runs that lack spans may show findings that are not real." if salvaged.lost else ""),
        )
        with contextlib.suppress(FileNotFoundError):
            log.replace(kept.with_name(f"{kept.name}.wal"))
        database.publish(draft, folder)


def salvage(folder: Path, target: Path) -> Salvaged:
    """Build a database at `target` from the readable rows. It has no offsets, so every journal is folded anew."""
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as scratch, database.new_engine() as connection:
        database.start_database(connection, target)
        database.migrate(connection, 0)
        salvaged = Salvaged(0, None)
        if _attach_somehow(connection, folder, Path(scratch, DATABASE)):
            salvaged = _Rescue(connection, folder).run()
        database.finish_writing(connection)
    return salvaged


def _attach_somehow(connection: Connection, folder: Path, copy: Path) -> bool:
    """Attach the file as `source`; failing that, a copy without the log, and then with each header mended."""
    if _opens(connection, folder, folder / DATABASE):
        return True
    shutil.copyfile(folder / DATABASE, copy)
    with copy.open("rb") as file:
        main, first, second = (file.read(_HEADER) for _ in range(3))
    new_main = _main_header(copy.with_name("empty.duckdb"))
    for headers in (
        (main, first, second),
        (new_main, first, second),
        (new_main, first, first),
        (new_main, second, second),
    ):
        with copy.open("r+b") as file:
            file.write(b"".join(headers))
        if _opens(connection, folder, copy):
            return True
    return False


def _main_header(path: Path) -> bytes:
    with database.new_engine() as connection:
        database.start_database(connection, path)
    return path.read_bytes()[:_HEADER]


def _opens(connection: Connection, folder: Path, path: Path) -> bool:
    try:
        database.attach(connection, path, "source")
        connection.execute(f"FROM source.{_rows_table(connection)} LIMIT 0")
    except duckdb.Error as error:
        connection.execute("DETACH DATABASE IF EXISTS source")
        if path.parent == folder and not isinstance(failure := explained(error, folder), StoreDamaged):
            raise failure from None
        return False
    return True


def _rows_table(connection: Connection) -> str:
    """The name of the table of spans, from DuckDB's catalogue, since `meta` may be what is damaged."""
    query = "SELECT 1 FROM duckdb_tables() WHERE database_name = 'source' AND table_name = 'stored_rows'"
    return schema.rows_table(schema.FORMAT if connection.execute(query).fetchall() else 1)


class _Rescue:
    def __init__(self, connection: Connection, folder: Path) -> None:
        self._connection, self._folder = connection, folder
        self._table = _rows_table(connection)

    def run(self) -> Salvaged:
        connection, largest = self._connection, 2**26
        with contextlib.suppress(duckdb.Error):
            largest = database.read_meta(connection, self._folder, "source")["largest_span"]
        database.make_room(connection, largest)
        database.write_meta(connection, largest_span=largest)
        self._number("INSERT INTO store.recordings FROM source.recordings")
        total = self._number(f"SELECT count(*) FROM source.{self._table}")
        try:
            ranges = row_ranges(connection, self._table)
        except duckdb.Error:
            end = self._number(f"SELECT max(rowid) + 1 FROM source.{self._table}") or total or 0
            ranges = [(first, min(first + 2048, end) - 1) for first in range(0, end, 2048)]
        for first, last in ranges:
            self._copy(first, last)
            connection.execute("CHECKPOINT store")
        run_index.rebuild(connection, "store.run_index", "store.stored_rows")
        saved = self._number("SELECT count(*) FROM store.stored_rows") or 0
        return Salvaged(saved, None if total is None else total - saved)

    def _copy(self, first: int, last: int) -> None:
        copied = self._number(f"INSERT INTO store.stored_rows {rows_between(self._table, first, last)}")
        if copied is not None or first == last:
            return
        if last - first < _HOPELESS and not self._readable(first) and not self._readable(last):
            return
        middle = (first + last) // 2
        self._copy(first, middle)
        self._copy(middle + 1, last)

    def _readable(self, row: int) -> bool:
        return (
            self._number(f"SELECT hash({schema.ROW_COLUMNS}) FROM source.{self._table} WHERE rowid = {row}") is not None
        )

    def _number(self, query: str) -> int | None:
        """None for damage. Any other failure, such as a full disk, must not pass for rows that cannot be read."""
        try:
            rows = self._connection.execute(query).fetchall()
        except duckdb.Error as error:
            if not is_damage(error):
                raise
            return None
        return rows[0][0] if rows else None
