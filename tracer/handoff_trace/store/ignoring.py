"""Hiding a store from git, since it holds whole prompts.

Its folder may hold the user's files, now or later. So only our own are ignored, by the shapes of their names.
"""

import contextlib
import re
from pathlib import Path


def hide_from_git(folder: Path, ours: tuple[str, ...]) -> None:
    """A .gitignore that is the user's is left alone where the repository's own list, .git/info/exclude, can serve."""
    ignore = folder / ".gitignore"
    if not ignore.exists():
        _add(ignore, "/", (*ours, ".gitignore"))
    elif _lines(ignore) != [b"*"] and f"/{ours[0]}".encode() not in _lines(ignore):
        folder = folder.resolve()
        top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
        if top and (top / ".git").is_dir():
            path = "".join(f"{part}/" for part in folder.relative_to(top).parts)
            (top / ".git" / "info").mkdir(exist_ok=True)
            _add(top / ".git" / "info" / "exclude", "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path), ours)
        else:
            _add(ignore, "/", ours)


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
