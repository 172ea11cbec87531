"""What the processes of one experiment report back, through files in one folder."""

import os
from pathlib import Path
from typing import Literal

# "met": a trace was recognised as a recorded one. "edited": it was changed. "refused": it needed one request too many.
Happening = Literal["met", "edited", "refused"]


class ExperimentLog:
    def __init__(self, folder: Path) -> None:
        self._events, self._sent = folder / "events", folder / "sent"

    def report(self, what: Happening, trace_id: int, known_id: str = "") -> None:
        _append(self._events, f"{what} {trace_id:032x} {known_id}\n")

    def reported(self, what: Happening) -> dict[str, str]:
        """From each new trace's id to the recorded one's."""
        lines = self._events.read_text().split("\n")[:-1] if self._events.exists() else []
        return {trace: known for kind, trace, known in (line.split(" ") for line in lines) if kind == what}

    def count_request(self) -> int:
        """Its number among the requests of all processes, from 1."""
        return _append(self._sent, ".")

    @property
    def requests(self) -> int:
        return self._sent.stat().st_size if self._sent.exists() else 0


def _append(path: Path, text: str) -> int:
    """Returns where the text ends in the file. One write to a file opened for appending is atomic."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, text.encode())
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    finally:
        os.close(descriptor)
