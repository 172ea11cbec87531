"""What folding has to tell the user. It may run where nobody listens, so its notices wait in files until taken."""

import contextlib
from pathlib import Path

from handoff_trace.store.location import SET_ASIDE, SET_ASIDE_NAMES

_SUFFIX = ".notice"


def set_aside_path(folder: Path, name: str) -> Path:
    (folder / SET_ASIDE).mkdir(mode=0o700, exist_ok=True)
    return folder / SET_ASIDE / name


def leave_notice(folder: Path, topic: str, text: str) -> None:
    set_aside_path(folder, topic + _SUFFIX).write_text(text, encoding="utf-8", errors="backslashreplace")


def take_notices(folder: Path) -> dict[str, str]:
    """The waiting notices by topic. Each is handed out once, unless the folder is read-only."""
    notices = {}
    ours = (path for name in SET_ASIDE_NAMES for path in (folder / SET_ASIDE).glob(name))
    for path in sorted(path for path in ours if path.suffix == _SUFFIX):
        with contextlib.suppress(OSError):
            if text := path.read_text(encoding="utf-8", errors="replace"):
                notices[path.stem] = text
                path.unlink()
    return notices


def lines_are(count: int) -> str:
    return "1 line that is" if count == 1 else f"{count:,} lines that are"
