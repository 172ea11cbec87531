"""Sharing a large run's pages among the cores.

Each page that is to be made is a file in a temporary folder, and whoever deletes it makes that page and saves it in the
cache. Nothing comes back from a helper, so one that fails or is killed costs only time.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from handoff_trace.store.traces import TracePage

Share = Iterator[tuple[int, TracePage]]
# Called again and again while helpers work. It should sleep, and may raise to stop them.
Rest = Callable[[], object]
JOB = "job"
_LOW_PRIORITY = 10


@contextlib.contextmanager
def shared_out(
    pages: Mapping[int, TracePage], job: object, progress: Callable[[], object], rest: Rest | None = None
) -> Iterator[Share]:
    """Yields this process's share, then waits for the helpers. `progress` is called for each trace that they take.

    With `rest`, this process takes no share, and the helpers give way to it.
    """
    numbers, helpers = list(pages), []
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A helper takes about as long to start as a page takes to make.
    workers = max(min(cores, len(numbers) // 2), 1)
    with contextlib.ExitStack() as stack:
        try:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="handoff-trace-")))
            (folder / JOB).write_bytes(pickle.dumps((job, numbers)))
            for number, page in pages.items():
                (folder / str(number)).write_text(page.text, encoding="utf-8")
            for worker in range(0 if rest else 1, workers):
                helpers.append(stack.enter_context(_helper(folder, worker * len(numbers) // workers)))
                stack.callback(helpers[-1].kill)
        except (OSError, pickle.PicklingError):
            share: Share = iter(())
        else:
            own = _resting(helpers, rest) if rest else taken(folder, numbers, 0)
            share = _counting_others(own, folder, pages, progress)
        yield share
        for helper in helpers:
            helper.wait()


def taken(folder: Path, numbers: Sequence[int], start: int) -> Share:
    """Each worker starts at a place of its own and goes on in order, so that most conversations stay with one."""
    for number in (*numbers[start:], *numbers[:start]):
        try:
            text = (folder / str(number)).read_text(encoding="utf-8")
            (folder / str(number)).unlink()
        except OSError:
            continue
        yield number, TracePage(text)


def _helper(folder: Path, start: int) -> "subprocess.Popen[bytes]":
    # -P keeps the files of the user's working folder from standing in for modules.
    command = [sys.executable, "-P", "-m", f"{__package__}.helper", str(folder), str(start), str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _resting(helpers: Sequence["subprocess.Popen[bytes]"], rest: Rest) -> Iterator[None]:
    for helper in helpers:
        with contextlib.suppress(AttributeError, OSError):
            os.setpriority(os.PRIO_PROCESS, helper.pid, _LOW_PRIORITY)
    while any(helper.poll() is None for helper in helpers):
        rest()
        yield None


def _counting_others(
    own: Iterator[tuple[int, TracePage] | None],
    folder: Path,
    pages: Mapping[int, TracePage],
    progress: Callable[[], object],
) -> Share:
    waiting = set(pages)
    for page in own:
        left = {int(path.name) for path in folder.iterdir() if path.name != JOB}
        for other in waiting - left - {page and page[0]}:
            for _ in pages[other].entries():
                progress()
        waiting = left
        if page:
            yield page
