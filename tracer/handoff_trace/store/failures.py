"""What can be wrong with a store, told from DuckDB's errors."""

import re
from pathlib import Path

import duckdb

from handoff_trace.errors import ServiceError
from handoff_trace.store.location import DATABASE, database_state

_HELD = re.compile(r"Could not set lock|Conflicting lock|used by another process|already open in")
_HOLDER = re.compile(r"(?:held|open) in\s+(?:.*[/\\])?(.*? \(PID \d+\))")
_DAMAGED = re.compile(
    r"not a valid DuckDB|Corrupt database|checksum|Could not read (all|enough) bytes|while replaying WAL"
)
_NEWER = re.compile(r"version number|newer version|Serialization Error")
_NO_ROOM = re.compile(r"No space left on device|File too large|Disk quota exceeded|not enough space on the disk")
_READ_ONLY = re.compile(r"Permission denied|Read-only file system|Operation not permitted|Access is denied")


class StoreBusy(ServiceError):
    """Another handoff-trace process is at work on the database."""


class StoreHeld(ServiceError):
    """Some other program has the database open, or the traced program itself (`by_us`)."""

    def __init__(self, folder: Path, holder: str, *, by_us: bool = False) -> None:
        super().__init__(
            f"{folder / DATABASE} is held by {holder}. "
            "Recording goes on, and new spans wait in their journals until it is closed there."
        )
        self.by_us = by_us


class StoreDamaged(ServiceError):
    """Part of the database cannot be read."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"{folder / DATABASE} is damaged.")
        self.state = database_state(folder)


class StoreTooNew(ServiceError):
    def __init__(self, folder: Path, evidence: str) -> None:
        super().__init__(
            f"{folder / DATABASE} was written by a newer version ({evidence}), and is left as it is. "
            "Upgrade handoff-trace and duckdb, or use another store."
        )


class StoreFull(ServiceError):
    """The disk, a quota or a limit on file size leaves no room."""


def is_damage(error: BaseException) -> bool:
    # Other kinds of error can quote a user's query or payload, whatever words those hold.
    return _is_about_files(error) and bool(_DAMAGED.search(_without_paths(error)))


def explained(error: Exception, folder: Path) -> ServiceError:
    """The error to show for one from DuckDB or the system."""
    path, text = folder / DATABASE, _without_paths(error)
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    if "Unique file handle conflict" in text:
        return StoreHeld(folder, "this program's own connection", by_us=True)
    if _HELD.search(text):
        holder = _HOLDER.search(str(error))
        return StoreHeld(folder, holder[1] if holder else "another process")
    if is_damage(error):
        return StoreDamaged(folder)
    if _NEWER.search(text):
        return StoreTooNew(folder, f"DuckDB {duckdb.__version__} cannot read it")
    if full := _NO_ROOM.search(text):
        return StoreFull(f"{path} cannot be written ({full[0]}). Make room there; the journals keep their spans.")
    if denied := _READ_ONLY.search(text):
        return ServiceError(
            f"{folder} is not open to this user ({denied[0]}), so nothing in it was changed. "
            "Check its owner and permissions, or use a copy of the folder."
        )
    return ServiceError(f"{path} cannot be used: {cause}.")


def _is_about_files(error: BaseException) -> bool:
    return isinstance(error, duckdb.Error) and bool(
        re.match(r"Corrupt|(IO|FATAL|TransactionContext|Data Corruption|Serialization) Error", str(error))
    )


def _without_paths(error: BaseException) -> str:
    """The message without its paths, so that a folder called "checksum" is not taken for a sign of damage."""
    return re.sub(r'"[^"]*"', "", str(error))
