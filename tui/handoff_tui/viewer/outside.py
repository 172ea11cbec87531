"""Handing what is shown to other programs: a pager, an editor, Jaeger."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from textual.app import App, SuspendNotSupported

from handoff_trace.phrases import counted
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.wording import visible

_DEFAULTS = {"PAGER": "more", "EDITOR": "notepad"} if sys.platform == "win32" else {"PAGER": "less", "EDITOR": "vi"}
# The editors that take "+LINE", and those that take "FILE:LINE" after the given flags.
_PLUS_LINE = ("vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak")
_COLON_LINE = {"code": ["-g"], "codium": ["-g"], "cursor": ["-g"], "subl": [], "hx": [], "zed": []}


def open_text(app: App[None], variable: str, text: str) -> None:
    """A pager may pass escapes on to the terminal, so it gets them as symbols. An editor gets the exact text."""
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as folder:
        path = Path(folder, "payload.txt")
        path.write_bytes((visible(text) if variable == "PAGER" else text).encode(errors="backslashreplace"))
        open_file(app, variable, path)


def open_file(app: App[None], variable: str, path: Path, line: int | None = None) -> None:
    program = os.environ.get(variable, "").strip() or _DEFAULTS[variable]
    try:
        with app.suspend():
            # An error must not leave this block, or the terminal would stay suspended.
            problem = _run(program, path, line)
    except SuspendNotSupported:
        problem = "this terminal cannot be handed over"
    if problem:
        message = f"{program} did not start: {problem}. Set ${variable} to a program, or press y to copy."
        app.notify(visible(message), severity="error", markup=False)


def command_for(program: str, path: Path, line: int | None) -> list[str]:
    words = [word.strip('"') for word in shlex.split(program, posix=sys.platform != "win32")]
    name, file = Path(words[0]).stem, str(path.absolute())
    if line and name in _COLON_LINE:
        return [*words, *_COLON_LINE[name], f"{file}:{line}"]
    return [*words, f"+{line}", file] if line and name in _PLUS_LINE else [*words, file]


def _run(program: str, path: Path, line: int | None) -> str | None:
    try:
        subprocess.run(command_for(program, path, line), check=False)
    except (OSError, ValueError) as error:
        return getattr(error, "strerror", None) or str(error)
    return None


def endpoint() -> str:
    """Where `export` would send."""
    from handoff_trace.otlp.transport.endpoint import resolve_endpoint

    return str(resolve_endpoint())


def export(session: ViewerSession, run_id: str) -> str:
    """Send the run to Jaeger, and say what was sent."""
    from handoff_trace.results.export.selection import Selection
    from handoff_trace.results.export.send import send

    sent = send(Selection(session.results, [session.run(run_id)]))
    return " ".join(filter(None, [f"Sent {counted(sent.spans, 'span')}.", sent.link, sent.warning]))
