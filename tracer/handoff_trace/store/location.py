"""Where a store is, and what its folder holds."""

import os
from pathlib import Path

STORE_VARIABLE = "HANDOFF_TRACE_STORE"
DATABASE = "traces.duckdb"
JOURNALS = "journal"


def store_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """The given folder, else HANDOFF_TRACE_STORE, else ./traces. Absolute, since the program may change directory."""
    return Path(given or os.environ.get(STORE_VARIABLE) or "traces").expanduser().absolute()


def create_store(folder: Path) -> None:
    """Make the folder private to its user and invisible to git, since it holds whole prompts."""
    is_new = not folder.exists() or not any(folder.iterdir())
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / JOURNALS).mkdir(mode=0o700, exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists():
        # In a folder that already holds the user's files, hide only ours.
        ignore.write_text("*\n" if is_new else f"/.gitignore\n/{DATABASE}*\n/{JOURNALS}/\n/cache/\n")
