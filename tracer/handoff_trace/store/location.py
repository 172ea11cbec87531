"""Where a store is, and what its folder holds."""

import os
from pathlib import Path

from handoff_trace.store.ignoring import hide_from_git

STORE_VARIABLE = "HANDOFF_TRACE_STORE"
DATABASE = "traces.duckdb"
JOURNALS = "journal"
SET_ASIDE = "set-aside"
SUMMARIES = "cache/summaries"
# The folder may hold the user's files too. These patterns, for glob and for git, say which names are ours.
RECORDING = "[0-9a-f]" * 20 + ".*"
SET_ASIDE_NAMES = (RECORDING, "damaged-*.duckdb*")
CACHED_RUN = "[0-9a-f]" * 24
_OURS = (
    f"{DATABASE}*",
    f"{JOURNALS}/{RECORDING}",
    f"{JOURNALS}/*.joined",
    *(f"{SET_ASIDE}/{name}" for name in SET_ASIDE_NAMES),
    f"{SUMMARIES}/{CACHED_RUN}/",
)


def store_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """The given folder, else HANDOFF_TRACE_STORE, else ./traces. Absolute, since the program may change directory."""
    # Path.expanduser raises for a name such as "~old".
    return Path(os.path.expanduser(given or os.environ.get(STORE_VARIABLE) or "traces")).absolute()  # noqa: PTH111


def create_store(folder: Path) -> None:
    """Private to its user, since it holds whole prompts."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / JOURNALS).mkdir(mode=0o700, exist_ok=True)
    hide_from_git(folder, _OURS)


def summaries_folder(folder: Path) -> Path:
    """Derived from the spans, and safe to delete. The store may share `cache` with the user's own files."""
    return folder / SUMMARIES


def database_state(folder: Path) -> tuple[tuple[int, int, int], ...]:
    """Differs once the database or its write-ahead log has been written. It opens neither: that would drop a lock."""
    state = []
    for name in (DATABASE, f"{DATABASE}.wal"):
        try:
            stat = (folder / name).stat()
        except OSError:
            break
        state.append((stat.st_ino, stat.st_size, stat.st_mtime_ns))
    return tuple(state)
