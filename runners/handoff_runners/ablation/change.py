"""Making an arm's change while the pipeline runs."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any

import handoff_trace as ht
from handoff_runners.ablation.parent import Attempt
from handoff_runners.ablation.targets import Site, Target, joined_names
from handoff_runners.ablation.values import blank, gathered, replaced
from handoff_runners.errors import Halt, LeftOut, NotRecorded
from handoff_runners.harness import Job, Variation
from handoff_tasks import Task
from handoff_trace.errors import ServiceError
from handoff_trace.record.intervention import Intervention, Skip
from handoff_trace.results.ablation import Arm

_CLIENTS = ("ollama", "openai", "anthropic", "httpx")
_NO_ANSWER = object()


class Change(Variation, Intervention):
    """Tasks run one at a time, so the state here is that of the task in hand, whichever thread asks."""

    def __init__(self, arm: Arm, targets: Mapping[Attempt, Target], answering: frozenset[str]) -> None:
        self._arm, self._targets, self._answering = arm, targets, answering
        self._target, self._applied, self._answer = Target(), False, _NO_ANSWER
        # A task may take a path that it did not take before, so what holds for any task is tried on all.
        self._sites = frozenset().union(*(target.sites for target in targets.values()))
        self._skips = {step: result for target in targets.values() for step, result in target.skips.items()}
        self.tasks_changed = 0
        self.run_id = ""

    def started(self, run_id: str) -> None:
        self.run_id = run_id

    def attempts(self, job: Job) -> list[tuple[Task, int]]:
        tasks = {task.id: task for task in job.tasks}
        return [(tasks[task], repeat) for task, repeat in self._targets]

    @contextmanager
    def around(self, task: Task, repeat: int) -> Iterator[None]:
        self._target, self._applied, self._answer = self._targets[task.id, repeat], False, _NO_ANSWER
        if self._arm.change == "blank" and self._arm.key:
            ht.accept(key=self._arm.key, reason="blanked by the ablation")
        try:
            yield
        finally:
            self.tasks_changed += self._applied
        if self._target and not self._applied:
            raise LeftOut

    def answered(self, output: object) -> None:
        self._answer = output

    def ends_run(self, error: Exception) -> bool:
        """A model that does not answer says nothing about the change, and must not count against it."""
        from_client = type(error).__module__.partition(".")[0] in _CLIENTS
        return from_client or isinstance(error, Halt | ServiceError | NotRecorded | ConnectionError)

    def handoff(self, producer: str | None, consumer: str | None, key: str | None, produced: Any, seen: Any) -> Any:
        if Site.of(producer, consumer, key, _call_site()) not in self._sites:
            return seen
        self._applied = True
        return produced if self._arm.change == "whole" else blank(seen)

    def merged(self, producers: list[str], consumer: str | None, key: str | None, values: list[Any], seen: Any) -> Any:
        whole = gathered(values, seen) if len(values) != 1 else values[0]
        if whole is None or Site.of(joined_names(producers), consumer, key, _call_site()) not in self._sites:
            return seen
        self._applied = True
        return whole if self._arm.change == "whole" else blank(seen)

    def step(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Skip | tuple[tuple[Any, ...], dict[str, Any]]:
        if name in self._skips:
            self._applied = True
            # A step that revises an answer leaves the last one standing.
            if name in self._answering and self._answer is not _NO_ANSWER:
                return Skip(self._answer)
            return Skip(blank(self._target.skips.get(name, self._skips[name])))
        given = arguments = args, kwargs
        for swap in self._target.swaps:
            if swap.step == name:
                arguments = replaced(arguments, swap.old, swap.new)
        self._applied |= arguments is not given
        return arguments


def _call_site() -> str | None:
    """The "file:line" of the `handoff` call that is being served."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").startswith("handoff_trace."):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None
