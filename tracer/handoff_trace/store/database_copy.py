"""A private copy of the database, for reading when the file itself cannot be used."""

import contextlib
import shutil
import tempfile
import weakref
from pathlib import Path

from handoff_trace.store.location import DATABASE, database_state
from handoff_trace.store.salvage import Salvaged, salvage

_LARGEST = 4 * 2**30


class DatabaseCopy:
    """It is deleted with this object."""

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
                if (folder / DATABASE).stat().st_size > _LARGEST:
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
