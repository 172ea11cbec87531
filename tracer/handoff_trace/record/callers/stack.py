"""The user's own functions among those that led to the present line."""

import functools
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from handoff_trace.spans import keys

_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_HOME = str(Path(__file__).parents[2]) + os.sep
_OURS = ("handoff_trace", "_handoff_trace", "handoff_runners", "handoff_tasks", "handoff_tui")
# What lies outside it is the command that runs a pipeline, and no part of the pipeline.
_HARNESS = "handoff_runners.harness"


class CallerFrame(NamedTuple):
    frame: FrameType
    # The thread or asyncio task that runs it. A task that another awaits alone counts as that other.
    owner: object


def user_frames() -> list[CallerFrame]:
    """Innermost first, through the tasks that are waiting for this one."""
    return [each for each in _frames() if is_users(each.frame.f_code.co_filename, _module(each.frame))]


def outermost_package_frames() -> list[CallerFrame]:
    """Where the whole program is an installed package, that package's frames stand for the user's."""
    frames = [(each, _module(each.frame).partition(".")[0]) for each in _frames()]
    others = [name for _, name in frames if not (name in sys.stdlib_module_names or name.startswith(("__", *_OURS)))]
    return [each for each, name in frames if name in others[-1:]]


def source_of_frame(frame: FrameType) -> dict[str, Any]:
    return {keys.FILE: frame.f_code.co_filename, keys.LINE: frame.f_lineno}


def present_owner() -> object:
    return _frames()[0].owner


@functools.lru_cache(maxsize=4096)
def is_users(file: str, module: str = "__main__") -> bool:
    """Whether code from this file, in this module, is the program's own and not a library's."""
    if file.startswith("<"):
        # `python -c` and notebooks. Libraries give such names to the code that they generate.
        return module == "__main__" and not file.startswith("<frozen")
    folders = (Path(os.__file__).parent, sysconfig.get_path("scripts"))
    is_library = any(part in file for part in _INSTALLED) or file.startswith(tuple(f"{f}{os.sep}" for f in folders))
    return not is_library and not module.startswith(_OURS) and not file.startswith(_HOME)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _frames() -> list[CallerFrame]:
    found: list[CallerFrame] = []
    task, thread = _current_task(), threading.current_thread()
    outermost = getattr(task.get_coro(), "cr_frame", None) if task else None
    frame: FrameType | None = sys._getframe(1)
    while frame and _module(frame) != _HARNESS:
        found.append(CallerFrame(frame, task or thread))
        if frame is outermost:
            # The frames beyond are the event loop's, and those that started it.
            found, task = _with_waiters(found, task, thread), None
        frame = frame.f_back
    return found


def _current_task() -> Any:
    asyncio = sys.modules.get("asyncio")
    return asyncio.current_task() if asyncio and asyncio._get_running_loop() else None


def _with_waiters(found: list[CallerFrame], task: Any, thread: object) -> list[CallerFrame]:
    others = sys.modules["asyncio"].all_tasks()
    while True:
        others.discard(task)
        waiter = next((other for other in others if task in _awaited(other, task)), None)
        # `asyncio.run` waits for its task as a plain call would.
        is_main = any(_name(callback) == "_run_until_complete_cb" for callback in _callbacks(task))
        if is_main or (waiter and len(_awaited(waiter, task)) == 1):
            found = [CallerFrame(frame, waiter or thread if owner is task else owner) for frame, owner in found]
        if waiter is None:
            return found
        found += [CallerFrame(frame, waiter) for frame in reversed(list(_suspended(waiter)))]
        task = waiter


def _awaited(waiter: Any, task: Any) -> list[Any]:
    """What the waiter awaits: directly, through `gather`, or through a `wait_for` of this task."""
    future = getattr(waiter, "_fut_waiter", None)
    if any(future in getattr(callback, "args", ()) for callback in _callbacks(task)):
        return [task]
    return getattr(future, "_children", None) or [future]


def _callbacks(task: Any) -> list[Any]:
    return [callback for callback, _ in getattr(task, "_callbacks", None) or ()]


def _name(callback: object) -> str:
    return getattr(callback, "__name__", "")


def _suspended(task: Any) -> Iterator[FrameType]:
    coroutine = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
