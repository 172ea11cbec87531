"""The pytest plugin that `exec` lends: each test that traces something is a task, which is right if it passes."""

import threading
from collections.abc import Generator
from typing import Any

import pytest

from handoff_trace.record import scope
from handoff_trace.record.recording import Recording
from handoff_trace.spans import keys
from handoff_trace.spans.score import Score

_FIELD = "passed"


class _RunningTest:
    """Its task opens with the first span, in whichever thread, so a test that traces nothing leaves no trace."""

    def __init__(self, name: str) -> None:
        self._name, self._opening = name, threading.RLock()
        self._tasks: dict[Recording, scope.Scope] = {}
        self._score: Score | None = None

    def task_in(self, recording: Recording) -> scope.Scope:
        with self._opening:
            if recording not in self._tasks:
                self._tasks[recording] = scope.Scope("task", self._name, recording, {keys.TASK_ID: self._name})
            return self._tasks[recording]

    def note(self, report: Any) -> None:
        """A skipped test has no grade. One that fails as expected is wrong: undoing a fault may put it right."""
        if report.failed or (report.skipped and hasattr(report, "wasxfail")):
            crash = getattr(report.longrepr, "reprcrash", None)
            self._score = Score(_FIELD, 0, explanation=crash.message if crash else report.longreprtext)
        elif report.passed and report.when == "call":
            self._score = Score(_FIELD, 1)

    def end(self, error: BaseException | None) -> None:
        for task in self._tasks.values():
            if self._score:
                task.add_event(keys.SCORE_EVENT, self._score.attributes())
            task.end(error)


_running: list[_RunningTest] = []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    test, outer = _RunningTest(item.nodeid), scope.enclosing_task
    _running.append(test)
    scope.enclosing_task = test.task_in
    outcome = yield
    scope.enclosing_task = outer
    _running.pop().end(outcome.excinfo and outcome.excinfo[1])


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if _running:
        _running[-1].note(report)
