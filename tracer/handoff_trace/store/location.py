"""Where a store is, what its folder holds, and hiding that from git."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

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
    _hide_from_git(folder)


def summaries_folder(folder: Path) -> Path:
    """Derived from the spans, and safe to delete. The store may share `cache` with the user's own files."""
    return folder / SUMMARIES


def cached_run(folder: Path, run_id: str) -> Path:
    """The folder of a run's cache. Its name is a hash, since an imported run's id can be any text."""
    return summaries_folder(folder) / hashlib.blake2b(run_id.encode(), digest_size=12).hexdigest()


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


def _hide_from_git(folder: Path) -> None:
    """A .gitignore that is the user's is left alone where the repository's own list, .git/info/exclude, can serve."""
    ignore = folder / ".gitignore"
    if not ignore.exists():
        _add(ignore, "/", (*_OURS, ".gitignore"))
    elif _lines(ignore) != [b"*"] and f"/{_OURS[0]}".encode() not in _lines(ignore):
        folder = folder.resolve()
        top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
        if top and (top / ".git").is_dir():
            path = "".join(f"{part}/" for part in folder.relative_to(top).parts)
            (top / ".git" / "info").mkdir(exist_ok=True)
            _add(top / ".git" / "info" / "exclude", "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path), _OURS)
        else:
            _add(ignore, "/", _OURS)


def _lines(path: Path) -> list[bytes]:
    with contextlib.suppress(FileNotFoundError):
        return path.read_bytes().splitlines()
    return []


def _add(path: Path, prefix: str, patterns: tuple[str, ...]) -> None:
    """Appended, so that two processes which both get here do no harm."""
    lines = [f"{prefix}{pattern}".encode(errors="surrogateescape") for pattern in patterns]
    if lines[0] not in _lines(path):
        with path.open("ab") as file:
            file.write(b"\n".join([b"", b"# handoff-trace's store", *lines, b""]))
