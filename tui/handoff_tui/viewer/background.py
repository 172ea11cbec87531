"""Keeping store and layout work off the UI thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from textual.dom import DOMNode

from handoff_trace.errors import HandoffTraceError
from handoff_tui.viewer.session import Closed
from handoff_tui.wording import visible

T = TypeVar("T")


class Background:
    """Runs one job at a time in a thread. Of the jobs asked for meanwhile only the last is run, so keys never queue."""

    def __init__(
        self, owner: DOMNode, failed: Callable[[str], object] | None = None, name: str = "", *, networked: bool = False
    ) -> None:
        """Quitting waits for a job to end, unless it is `networked` and so may take minutes."""
        self._owner, self._failed, self._name = owner, failed, name
        self._in_thread = _abandonable if networked else asyncio.to_thread
        self._next: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self.busy = False

    def run(self, work: Callable[[], T], then: Callable[[T], object], *, patience: float = 0) -> None:
        """`then` gets the result on the UI thread, which waits `patience` seconds for it before it goes on."""
        if patience and not self.busy:
            job = _started(work)
            if wait([job], patience).done and not job.exception():
                then(job.result())
                return
            work = job.result
        self._next = work, then
        if not self.busy:
            self.busy = True
            self._owner.run_worker(self._drain, self._name)  # type: ignore[arg-type]

    async def _drain(self) -> None:
        try:
            while self._next:
                (work, then), self._next = self._next, None
                try:
                    result = await self._in_thread(work)
                except Closed:
                    return
                except (HandoffTraceError, OSError) as error:
                    self._report(visible(str(error)))
                except RecursionError:
                    self._report("A payload is nested too deeply to show. `handoff-trace sql` can print it.")
                else:
                    if self._owner.is_attached:
                        then(result)
        finally:
            self.busy = False

    def _report(self, message: str) -> None:
        if self._failed:
            self._failed(message)
        else:
            self._owner.app.notify(message, severity="error", markup=False, timeout=12)


async def _abandonable(work: Callable[[], T], /) -> T:
    return await asyncio.wrap_future(_started(work))


def _started(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
