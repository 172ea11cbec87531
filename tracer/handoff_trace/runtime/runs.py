"""Marking runs and tasks."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from handoff_trace import integrations
from handoff_trace.record.guard import guarded
from handoff_trace.record.intervention import in_force
from handoff_trace.record.mark import Mark, WorkMark
from handoff_trace.record.recorder import recorder_for
from handoff_trace.record.recording import Recording, StepGrader
from handoff_trace.record.scope import Scope, current, recording_of, start
from handoff_trace.record.snapshot import payload_attributes, snapshot, to_json
from handoff_trace.runtime import workers
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED
from handoff_trace.store.location import store_folder


class run(Mark):
    """Record the block as one run: `with run("nightly") as r: ...`. `r.id` is its id.

    `pipeline` defaults to the name. `parent` is the id of the run that this one varies. `settings` are kept with it.
    """

    def __init__(
        self,
        name: str,
        *,
        pipeline: str | None = None,
        model: str | None = None,
        parent: str | None = None,
        replayed: bool = False,
        settings: Mapping[str, Any] | None = None,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        self._name, self._store, self._settings = str(name), store, settings
        self._attributes = {
            keys.RUN_NAME: self._name,
            keys.RUN_PIPELINE: pipeline,
            keys.RUN_MODEL: model,
            keys.RUN_PARENT: parent,
            keys.RUN_REPLAYED: replayed or None,
        }

    @property
    def id(self) -> str:
        return self._scope.recording.run_id if self._scope else ""

    @guarded
    def _start(self) -> Scope | None:
        if (intervention := in_force()) and intervention.replaces_run(self._name):
            return None
        workers.install()
        integrations.install()
        outer = current() if self._store is None else None
        recorder = recording_of(outer).recorder if outer else recorder_for(store_folder(self._store))
        settings = {keys.RUN_SETTINGS: to_json(snapshot(self._settings)) if self._settings else None}
        recording = Recording(recorder)
        return Scope("run", self._name, recording, self._attributes | settings)


class task(WorkMark):
    """Record the block as one trace: `with task("ticket-7", input=text) as t: t.output(answer)`.

    `expected` maps each answer field to its keywords. `grade` is called with the name and output of each step inside
    the block, and returns that step's scores. Tasks with the same `conversation` are its turns.
    """

    def __init__(
        self,
        id: str,
        *,
        input: object = UNRECORDED,
        expected: Mapping[str, Sequence[str]] | None = None,
        repeat: int = 0,
        grade: StepGrader | None = None,
        conversation: str | None = None,
    ) -> None:
        self._conversation = None if conversation is None else str(conversation)
        self._id, self._input, self._expected, self._repeat, self._grade = str(id), input, expected, repeat, grade

    @guarded
    def _start(self) -> Scope | None:
        if not current():
            return None
        expected = to_json(snapshot(self._expected)) if self._expected else None
        attributes = {keys.TASK_ID: self._id, keys.TASK_REPEAT: self._repeat, keys.TASK_EXPECTED: expected}
        attributes[keys.CONVERSATION] = self._conversation
        given = payload_attributes(keys.INPUT, self._input) if self._input is not UNRECORDED else {}
        scope = start("task", self._id, attributes | given)
        if scope:
            scope.trace.grade = self._grade
        return scope
