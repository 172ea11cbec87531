"""What a person sees, and is asked, while pipelines run. All of it goes to standard error."""

import shlex
import sys
import threading
from types import TracebackType
from typing import Self

import click
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from handoff_runners.harness import Observer
from handoff_tasks import Task
from handoff_tasks.importing import describe_failure
from handoff_trace.errors import HandoffTraceError
from handoff_trace.phrases import counted
from handoff_tui.reports.progress_bar import progress_bar
from handoff_tui.wording import one_line, visible

# Without a terminal, progress is this many lines a run.
_LOG_LINES = 5


def say(message: str) -> None:
    click.echo(visible(message), err=True)


def next_command(*words: str) -> str:
    """A command to suggest, with the store that this one was given."""
    store = click.get_current_context().meta.get("store")
    return f"`{shlex.join(['handoff-trace', *words, *(['--store', store] if store else [])])}`"


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


class RunProgress(Observer):
    def __init__(self, *, approve_all: bool = False, quiet: bool = False) -> None:
        self._approve_all, self._quiet = approve_all, quiet
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar: Progress | None = None
        self._asking = threading.Lock()
        self._name, self._done, self._total = "", 0, 0
        self.run_ids: list[str] = []
        self.finished_any = False

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stop()

    def started(self, run_id: str, name: str, total: int) -> None:
        self._stop()
        self.run_ids.append(run_id)
        self._name, self._done, self._total = one_line(name), 0, total
        if self._console.is_terminal:
            self._bar = progress_bar(self._name, total, self._console)
            self._bar.start()
        elif not self._quiet:
            say(f"{self._name}: starting {counted(total, 'task')}")

    def finished(self, task: Task, error: Exception | None) -> None:
        self._done += 1
        self.finished_any = True
        if error and not self._quiet:
            reason = str(error) if isinstance(error, HandoffTraceError) else describe_failure(error)
            self._console.print(Text(one_line(f'{self._name}: task "{task.id}" failed: {reason}')), soft_wrap=True)
        if self._bar:
            self._bar.advance(self._bar.task_ids[0])
        elif not self._quiet and self._done % max(self._total // _LOG_LINES, 1) == 0:
            say(f"{self._name}: {self._done}/{self._total}")

    def approve(self, question: str) -> bool:
        if self._approve_all:
            return True
        if not can_ask():
            return super().approve(question)
        with self._asking:
            if self._bar:
                self._bar.stop()
            try:
                return click.confirm(visible(str(question)), err=True)
            except click.Abort:
                raise KeyboardInterrupt from None
            finally:
                if self._bar:
                    self._bar.start()

    def _stop(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
