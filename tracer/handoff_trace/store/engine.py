"""A reader's brief holds on a store. When the database cannot be opened, it reads the next best thing."""

import contextlib
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

import duckdb

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.store import database, locks
from handoff_trace.store.database import Connection
from handoff_trace.store.failures import StoreDamaged, StoreHeld, explained, is_damage
from handoff_trace.store.journal import Segment, list_segments
from handoff_trace.store.location import DATABASE, JOURNALS, database_state
from handoff_trace.store.pending import Pending
from handoff_trace.store.recalling import Recalled
from handoff_trace.store.salvage import Salvaged, repair, salvage

# A fold gives up its turn every second or so. Only `rm` and a stopped process keep theirs longer.
_WAIT = 10.0
_WAIT_FOR_OTHER_PROGRAMS = 0.3
_LARGEST_COPY = 4 * 2**30
_JOURNALS_ONLY = "Only the spans in the journals can be shown."


class Repaired(ServiceError):
    """The database proved damaged in the middle of a read. Reading again will work."""


class DatabaseCopy:
    """A private copy, for reading when the file itself cannot be used. It is deleted with this object."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._state = folder, database_state(folder)
        scratch = tempfile.mkdtemp(prefix="handoff-trace-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self.path = Path(scratch, DATABASE)
        # Set if it holds only what could be read of a damaged file.
        self.salvaged: Salvaged | None = None

    @property
    def is_current(self) -> bool:
        return self._state == database_state(self._folder)

    @classmethod
    def copied(cls, folder: Path) -> "DatabaseCopy | None":
        """None if the file is too large or too busy to copy. DuckDB's lock is advisory, except on Windows."""
        with contextlib.suppress(OSError):
            for _ in range(3):
                if (folder / DATABASE).stat().st_size > _LARGEST_COPY:
                    break
                copy = cls(folder)
                shutil.copyfile(folder / DATABASE, copy.path)
                with contextlib.suppress(FileNotFoundError):
                    shutil.copyfile(folder / f"{DATABASE}.wal", f"{copy.path}.wal")
                if copy.is_current:
                    return copy
        return None

    @classmethod
    def of_damaged(cls, folder: Path) -> "DatabaseCopy":
        copy = cls(folder)
        copy.salvaged = salvage(folder, copy.path)
        return copy


class ReadEngine:
    """Safe across threads, which take turns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Whether to read a copy where one can be made, and so leave the database free.
        self.from_copy = False
        # What the journals gave cause to say, by topic.
        self.notices: dict[str, str] = {}
        # The rest describes the latest hold. What stood in the way, and whether it put stored spans out of reach:
        self.obstacle: str | None = None
        self.partial = False
        self.blocks_folding = False
        self.segments: list[Segment] = []
        self._mutex = threading.RLock()
        self._engine: Connection | None = None
        self._pending: Pending | None = None
        self._version: object = None
        self._copy: DatabaseCopy | None = None
        self._is_held = False
        # There is no database yet, and the empty one in its place stays attached, since it is slow to make.
        self._is_blank = False

    @contextlib.contextmanager
    def hold(self) -> Iterator[Connection]:
        """Raises Repaired, and any other ServiceError or InputError that leaves nothing to read."""
        with self._mutex:
            if self._is_held and self._engine:
                with self._engine.cursor() as cursor:
                    yield cursor
                return
            try:
                with self._attached() as engine, engine.cursor() as cursor:
                    self._is_held = True
                    yield cursor
            except StoreDamaged as damage:
                self._recover(damage)
                raise Repaired(f"{self.folder / DATABASE} proved damaged. Run the command again.") from None
            finally:
                self._is_held = False

    def close(self) -> None:
        with self._mutex:
            if self._engine:
                self._engine.close()
            self._engine = self._pending = None
            self._is_blank = False

    @contextlib.contextmanager
    def _attached(self) -> Iterator[Connection]:
        with contextlib.ExitStack() as turn:
            try:
                engine = self._open(turn)
                yield engine
                if self._engine:
                    # Settings belong to the engine, and a caller's must not outlast its hold.
                    engine.execute(f"{'' if self._is_blank else 'DETACH store;'} RESET preserve_insertion_order")
                    database.use_threads(engine)
            except BaseException as error:
                self.close()
                if is_damage(error):
                    raise StoreDamaged(self.folder) from None
                raise

    def _open(self, turn: contextlib.ExitStack) -> Connection:
        try:
            self._check_folder()
            if self._copy and not self._copy.is_current:
                self._copy = None
            if database_state(self.folder) or (self.folder / JOURNALS).exists():
                # Without a turn, DuckDB's own lock decides, and names whoever is in the way.
                turn.enter_context(locks.turn(self.folder, write=False, wait=0.0 if self._copy else _WAIT))
            engine = self._engine = self._engine or database.new_engine()
            self.obstacle, self.partial = None, False
            self.blocks_folding = self._attach(engine)
            meta = database.read_meta(engine, self.folder)
            version = self.partial, database_state(self.folder), meta["folds"], meta["format"]
            self.segments = list_segments(self.folder)
            if self._pending is None or version != self._version or not self._pending.rests_on(self.segments):
                self._pending, self._version = Pending(engine, self.folder, meta), version
            self._pending.catch_up(self.segments)
        except (duckdb.Error, OSError) as error:
            raise explained(error, self.folder) from None
        self.notices |= self._pending.notices
        self.partial |= self._pending.partial
        if not self.blocks_folding:
            turn.close()
        return engine

    def _check_folder(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            hint = f"Give its folder, {self.folder.parent}." if self.folder.name == DATABASE else "Give a folder."
            raise InputError(f"The store {self.folder} is a file. {hint}")

    def _attach(self, engine: Connection) -> bool:
        """Attach the best that there is as `store`; True if that is the database itself."""
        copy, exists = self._copy, (self.folder / DATABASE).exists()
        if self._is_blank:
            if not exists:
                return False
            engine.execute("DETACH store")
        self._is_blank = not (exists or copy)
        if copy and copy.salvaged:
            self.partial = copy.salvaged.lost != 0
            self.obstacle = (
                f"{self.folder / DATABASE} is damaged, and cannot be rebuilt where it is. "
                f"{copy.salvaged.sentence} To rebuild it, open a copy of the folder that can be written."
            )
        elif exists:
            try:
                wait = 0.0 if copy else _WAIT_FOR_OTHER_PROGRAMS
                database.attach_store(engine, self.folder, write=False, wait=wait)
            except StoreHeld as held:
                # Closing the file after copying it would drop the lock of a connection in this process.
                copy = copy or (None if held.by_us else DatabaseCopy.copied(self.folder))
                self.partial = copy is None
                self.obstacle = f"{held} {_JOURNALS_ONLY}" if self.partial else str(held)
            else:
                # Without our tables, as a DuckDB shell makes it, it has no spans either.
                is_ours = database.read_meta(engine, self.folder)["format"] > 0
                copy = (copy or DatabaseCopy.copied(self.folder)) if self.from_copy else None
                if copy is None and is_ours:
                    self._copy = None
                    return True
                engine.execute("DETACH store")
        self._copy = copy
        self._attach_stand_in(engine, copy)
        return False

    def _attach_stand_in(self, engine: Connection, copy: DatabaseCopy | None) -> None:
        if copy:
            database.attach(engine, copy.path, write=True)
        else:
            engine.execute("ATTACH ':memory:' AS store")
        database.migrate(engine, database.read_meta(engine, self.folder)["format"])
        if copy:
            # No fold can mask what the database holds of a secret that has become known.
            (recalled := Recalled(self.folder)).read()
            recalled.search(engine, "store.stored_rows", "store.recordings")
            recalled.mask(engine, "store.stored_rows", "store.recordings")
            database.finish_writing(engine)
            database.attach(engine, copy.path)

    def _recover(self, damage: StoreDamaged) -> None:
        try:
            repair(self.folder, damage)
        except ServiceError:
            try:
                self._copy = DatabaseCopy.of_damaged(self.folder)
            except (duckdb.Error, OSError) as error:
                raise ServiceError(f"{damage} {explained(error, self.folder)}") from None
