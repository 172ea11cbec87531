"""Where a store is, and what its folder holds."""

import os
from pathlib import Path

STORE_VARIABLE = "HANDOFF_TRACE_STORE"
DATABASE = "traces.duckdb"
JOURNALS = "journal"
SET_ASIDE = "set-aside"
CACHE = "cache"


def store_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """The given folder, else HANDOFF_TRACE_STORE, else ./traces. Absolute, since the program may change directory."""
    # Path.expanduser raises for a name such as "~old".
    return Path(os.path.expanduser(given or os.environ.get(STORE_VARIABLE) or "traces")).absolute()  # noqa: PTH111


def create_store(folder: Path) -> None:
    """Make the folder private to its user and invisible to git, since it holds whole prompts."""
    ignore = folder / ".gitignore"
    is_shared = folder.exists() and not ignore.exists() and any(path.name != JOURNALS for path in folder.iterdir())
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / JOURNALS).mkdir(mode=0o700, exist_ok=True)
    if not ignore.exists():
        # In a folder that already holds the user's files, hide only ours.
        ours = f"/.gitignore\n/{DATABASE}*\n/{JOURNALS}/\n/{SET_ASIDE}/\n/{CACHE}/summaries/\n"
        ignore.write_text(ours if is_shared else "*\n")


def summaries_folder(folder: Path) -> Path:
    """Derived from the spans, and safe to delete. The store may share `cache` with the user's own files."""
    return folder / CACHE / "summaries"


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
