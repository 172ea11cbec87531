"""Locks on empty files. The system releases them however the process dies."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from handoff_trace.store.location import DATABASE

_POLL = 0.005


def hold(path: Path) -> int:
    """Create and lock the file. The lock lasts until the returned descriptor is closed."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    # On a file system without locks the writer records all the same, and `is_held` takes it to be alive.
    with contextlib.suppress(OSError):
        _try_lock(descriptor, shared=False)
    return descriptor


def is_held(path: Path) -> bool:
    """Whether anyone holds the file exclusively. True when that cannot be told."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    try:
        return not _try_lock(descriptor, shared=True)
    except OSError:
        return True
    finally:
        _release(descriptor)


@contextlib.contextmanager
def turn(folder: Path, *, write: bool, wait: float) -> Iterator[bool]:
    """A turn at the database among handoff-trace's processes; yields False if `wait` seconds did not bring one.

    Whoever waits holds the gate, so that neither a stream of readers nor a long fold can starve the others.
    """
    deadline = time.monotonic() + wait
    with contextlib.ExitStack() as stack:
        # Every reader holds the gate for an instant, which is no reason to give up.
        with _locked(folder / f"{DATABASE}.gate", False, deadline + 10 * _POLL):
            granted = stack.enter_context(_locked(folder / f"{DATABASE}.turn", not write, deadline))
        yield granted


def someone_waits(folder: Path) -> bool:
    return is_held(folder / f"{DATABASE}.gate")


@contextlib.contextmanager
def _locked(path: Path, shared: bool, deadline: float) -> Iterator[bool]:
    with contextlib.ExitStack() as stack:
        try:
            descriptor = _open(path)
            stack.callback(_release, descriptor)
            while not (granted := _try_lock(descriptor, shared=shared)) and time.monotonic() < deadline:
                time.sleep(_POLL)
        except OSError:
            # A read-only folder, or a file system without locks. DuckDB's own lock still guards the file.
            granted = True
        yield granted


def _open(path: Path) -> int:
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    except OSError:
        return os.open(path, os.O_RDONLY)


if sys.platform == "win32":
    import msvcrt

    # msvcrt has no shared locks, so a reader locks one byte of these and a writer all of them.
    _SEATS = 64

    def _try_lock(descriptor: int, *, shared: bool) -> bool:
        for seat in range(_SEATS if shared else 1):
            os.lseek(descriptor, seat, os.SEEK_SET)
            with contextlib.suppress(PermissionError):
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1 if shared else _SEATS)
                return True
        return False

    def _release(descriptor: int) -> None:
        for length in (1, _SEATS):
            with contextlib.suppress(OSError):
                msvcrt.locking(descriptor, msvcrt.LK_UNLCK, length)
        os.close(descriptor)
else:
    import fcntl

    def _try_lock(descriptor: int, *, shared: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _release(descriptor: int) -> None:
        # Closing is not enough if a child was forked meanwhile.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
