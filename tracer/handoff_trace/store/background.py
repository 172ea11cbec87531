"""Folding in a child process, so that DuckDB's time, memory and file locks stay out of the caller's."""

import contextlib
import sys
import threading
import time
from pathlib import Path

FOLD_BYTES = 32 * 2**20
FOLD_SECONDS = 300.0
# What a file counts for, however small, so that thousands do not gather.
_FILE_BYTES = 2**16
# A Python that has DuckDB, and its import path. A program under `exec` may have none, and is given the command's.
lent_python: list[str] | None = None

# -I keeps out the program's PYTHONPATH hooks; the path that it needs is handed over instead.
_CHILD = """
import sys
from pathlib import Path
sys.path[:] = sys.argv[2:]
from handoff_trace.errors import HandoffTraceError
from handoff_trace.store.fold import fold
try:
    fold(Path(sys.argv[1]), wait=5.0)
except HandoffTraceError:
    pass
"""


def folding_python() -> list[str] | None:
    """In a frozen or embedding program, sys.executable would start that program again."""
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not getattr(sys, "frozen", False)
    return lent_python or ([sys.executable, *(str(path) for path in sys.path if path)] if is_python else None)


class BackgroundFolder:
    """At most one fold at a time. One that fails loses nothing, and the next fold in the foreground says why."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._thread: threading.Thread | None = None
        self._bytes = 0
        self._since = time.monotonic()

    def inherit(self, sizes: list[int]) -> None:
        """Count in the segments that other processes left."""
        self._bytes += sum(sizes) + _FILE_BYTES * len(sizes)

    def wrote(self, size: int) -> None:
        """Start a fold if enough bytes or time have gathered."""
        self._bytes += size
        if self._bytes >= FOLD_BYTES or time.monotonic() - self._since >= FOLD_SECONDS:
            self.start()

    def start(self) -> None:
        """Returns at once."""
        if self._thread and self._thread.is_alive():
            return
        self._bytes, self._since = 0, time.monotonic()
        if python := folding_python():
            self._thread = threading.Thread(target=self._fold, args=python, name="handoff-trace-fold", daemon=True)
            with contextlib.suppress(RuntimeError):
                self._thread.start()

    def _fold(self, python: str, *path: str) -> None:
        # Few programs get this far, and all pay for what recording imports.
        import subprocess

        nowhere = subprocess.DEVNULL
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            subprocess.run(
                [python, "-I", "-c", _CHILD, str(self._folder), *path],
                stdin=nowhere,
                stdout=nowhere,
                stderr=nowhere,
                check=False,
            )
