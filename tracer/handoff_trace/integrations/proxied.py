"""A traced Python program may send its calls through `exec --proxy`, which must not record them a second time.

It leaves an empty file for each such request, named by a digest, which the recorder removes as the request passes.
"""

import hashlib
import json
import os
from pathlib import Path

from handoff_trace.providers.api import ModelRequest
from handoff_trace.record.guard import suppressed

# The folder for these files. Its name is the token that each `--proxy` address holds.
PROXIED_VARIABLE = "HANDOFF_TRACE_PROXIED"


def note_recorded(url: str, request: ModelRequest) -> None:
    """Call it before a recorded request is sent."""
    if (folder := os.environ.get(PROXIED_VARIABLE)) and Path(folder).name in url:
        with suppressed(OSError):
            Path(folder, f"{_digest(request)}.{os.urandom(8).hex()}").touch()


def take_note(folder: Path, request: ModelRequest) -> bool:
    """Whether the process that sent the request has recorded it."""
    if note := next(folder.glob(f"{_digest(request)}.*"), None):
        note.unlink()
    return note is not None


def _digest(request: ModelRequest) -> str:
    return hashlib.sha256(json.dumps(request.body, sort_keys=True).encode()).hexdigest()
