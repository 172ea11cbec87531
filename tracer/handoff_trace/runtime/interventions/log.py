"""What the processes of one experiment report back, through files in one folder."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

Happening = Literal[
    # A trace was recognised as a recorded one, or was changed; a cut was undone at its line; a word was found to vary.
    "met",
    "edited",
    "lifted",
    "noise",
    # A request was one too many, or was not in the replay file.
    "refused",
    # A task was stopped: at a tool, at a server, or at a prompt that differs though nothing was changed.
    "tool",
    "server",
    "prompt",
    # A pipeline waits for the user's approval.
    "asks",
]
STOPS: tuple[Happening, ...] = ("tool", "server", "prompt")


class Report(NamedTuple):
    what: Happening
    trace_id: str
    # The recorded trace's id, the word, or the name of the tool, server or step.
    name: str
    time_ns: int


class ExperimentLog:
    def __init__(self, folder: Path) -> None:
        self._folder, self._events, self._sent = folder, folder / "events", folder / "sent"

    def report(self, what: Happening, trace_id: int, name: str = "") -> None:
        _append(self._events, json.dumps([what, f"{trace_id:032x}", name, time.time_ns()]) + "\n")

    def reported(self, *kinds: Happening) -> list[Report]:
        lines = self._events.read_text().split("\n")[:-1] if self._events.exists() else []
        return [report for line in lines if (report := Report(*json.loads(line))).what in kinds]

    def ask(self, question: str) -> bool:
        """Wait until the process that started this one has put the question to the user."""
        ticket = int.from_bytes(os.urandom(16))
        self.report("asks", ticket, question)
        while not (answers := [*self._folder.glob(f"{ticket:032x}.*")]):
            time.sleep(0.02)
        return answers[0].suffix == ".yes"

    def answer_questions(self, approve: Callable[[str], bool]) -> None:
        for report in self.reported("asks"):
            if not any(self._folder.glob(f"{report.trace_id}.*")):
                (self._folder / f"{report.trace_id}.{'yes' if approve(report.name) else 'no'}").touch()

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
