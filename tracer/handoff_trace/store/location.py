"""Where a store is, and what its folder holds."""

import os
from pathlib import Path

STORE_VARIABLE = "HANDOFF_TRACE_STORE"
DATABASE = "traces.duckdb"
JOURNALS = "journal"
SET_ASIDE = "set-aside"
CACHE = "cache"
_HEX = "[0-9a-f]"
_RECORDING = f"{_HEX * 20}.*"
_IGNORED = tuple(
    pattern.encode()
    for pattern in (
        f"/{DATABASE}*",
        f"/{JOURNALS}/{_RECORDING}",
        f"/{JOURNALS}/*.joined",
        f"/{SET_ASIDE}/{_RECORDING}",
        f"/{SET_ASIDE}/damaged-*.duckdb*",
    )
)


def store_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """The given folder, else HANDOFF_TRACE_STORE, else ./traces. Absolute, since the program may change directory."""
    # Path.expanduser raises for a name such as "~old".
    return Path(os.path.expanduser(given or os.environ.get(STORE_VARIABLE) or "traces")).absolute()  # noqa: PTH111


def create_store(folder: Path) -> None:
    """Make what is ours private to its user and invisible to git, since it holds whole prompts.

    The folder may be the user's, now or later, so only our own files are ignored, each by its name.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / JOURNALS).mkdir(mode=0o700, exist_ok=True)
    ignore = folder / ".gitignore"
    try:
        own = ignore.read_bytes()
    except FileNotFoundError:
        own = None
    if own is None or (own.split() != [b"*"] and not set(_IGNORED) <= set(own.splitlines())):
        lines = [b"# handoff-trace's store holds whole prompts.", *_IGNORED]
        # Appended, so that the user's lines stay as they are, and two processes that both get here do no harm.
        with ignore.open("ab") as file:
            file.write(b"\n".join([*lines, b"/.gitignore"] if own is None else [b"", *lines]) + b"\n")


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
