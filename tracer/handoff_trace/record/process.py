"""The run of a whole process, and the ticket by which other processes join a run."""

import os
import re
import threading
import time
from pathlib import Path
from typing import Any

from handoff_trace.record.guard import guarded, suppressed
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.privacy.spans import add_rule, rules
from handoff_trace.record.recorder import Recorder, recorder_for
from handoff_trace.record.recording import Recording
from handoff_trace.record.scope import Scope
from handoff_trace.spans import keys
from handoff_trace.store import background
from handoff_trace.store.location import JOURNALS

# Plain JSON values, so that it can cross in a pickle or in the environment.
Ticket = dict[str, Any]


class ProcessRun(Recording):
    """Takes whatever is recorded outside any other run. It is stored only once something is."""

    def __init__(
        self,
        recorder: Recorder,
        name: str,
        run_id: str | None = None,
        head: SpanIds | None = None,
        start_ns: int | None = None,
    ) -> None:
        """With a `run_id`, the run is another process's, and that process ends it."""
        super().__init__(recorder, run_id, head=head)
        self.name, self.start_ns = name, start_ns or time.time_ns()
        self._owner = None if run_id else os.getpid()
        self._scope: Scope | None = None
        # Not a lock that can be waited on: a fork may copy it while it is held.
        self._first = threading.Lock()
        self._unseen: dict[str, None] = {}

    def note_unseen(self, phrase: str) -> None:
        """For the process that owns the run: a phrase for "Not seen". It does not begin the run."""
        self._unseen[phrase] = None

    @property
    def owned(self) -> bool:
        return self._owner == os.getpid()

    @property
    def _flag(self) -> Path:
        """A file by which other processes tell the owner that the run is not empty."""
        return self.recorder.journal.folder / JOURNALS / f"{self.run_id}.joined"

    @property
    def is_empty(self) -> bool:
        return self._scope is None and not os.path.exists(self._flag)  # noqa: PTH110

    def begin(self) -> None:
        if self._scope is None and self._first.acquire(blocking=False):
            self._scope = Scope("run", self.name, self, {keys.RUN_NAME: self.name}, start_ns=self.start_ns)
            if not self.owned:
                with suppressed(OSError):
                    self._flag.touch(0o600)

    @guarded
    def end(self, error: BaseException | None = None, *, failure: str | None = None) -> None:
        self.recorder.end_unfinished()
        with suppressed(OSError):
            self._flag.unlink()
            self.begin()
        if self._scope:
            # An experiment adds its result to these, when this process may have begun the run already.
            self._scope.set(self.recorder.run_attributes | {keys.UNSEEN: list(self._unseen) or None})
            if failure and not error:
                self._scope.fail(failure)
            self._scope.end(error)


def ticket_for(recording: Recording) -> Ticket:
    journal = recording.recorder.journal
    ticket: Ticket = {
        "store": str(journal.folder),
        "recording": journal.recording_id,
        "run": recording.run_id,
        "head": recording.head,
        "run_attributes": recording.recorder.run_attributes,
        "folding_python": background.folding_python(),
        "insists": recording.recorder.insists,
        "accepted": recording.accepted,
        # Under this name it is itself masked, should a program record its environment.
        "secret_key": recording.recorder.mask.masker.key.hex(),
        "rules": [(rule.pattern, rule.flags) for rule in rules if isinstance(rule, re.Pattern)],
    }
    if isinstance(recording, ProcessRun):
        ticket |= {"name": recording.name, "start_ns": recording.start_ns}
    return ticket


def redeem(ticket: Ticket) -> Recording:
    recorder = recorder_for(Path(ticket["store"]), ticket["recording"], bytes.fromhex(ticket["secret_key"]))
    for pattern, flags in ticket["rules"]:
        add_rule(re.compile(pattern, flags))
    recorder.folds, recorder.insists, recorder.run_attributes = False, ticket["insists"], ticket["run_attributes"]
    background.lent_python = ticket["folding_python"]
    head = SpanIds(*ticket["head"])
    recording = (
        ProcessRun(recorder, ticket["name"], ticket["run"], head, ticket["start_ns"])
        if "name" in ticket
        else Recording(recorder, ticket["run"], head=head)
    )
    recording.accepted += ticket["accepted"]
    return recording
