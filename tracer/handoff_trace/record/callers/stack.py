"""The user's own functions among those that led to the present line."""

import functools
import inspect
import os
import sys
import sysconfig
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from handoff_trace.spans import keys

_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_HOME = str(Path(__file__).parents[2]) + os.sep
_OURS = ("handoff_trace", "_handoff_trace", "handoff_runners", "handoff_tasks", "handoff_tui")
# What lies outside it is the command that runs a pipeline, and no part of the pipeline.
_HARNESS = "handoff_runners.harness"


class CallerFrame(NamedTuple):
    frame: FrameType
    # The thread or asyncio task that runs it. A task or job that another awaits alone counts as that other.
    owner: object


class Invocation:
    """Lives as long as a function's frame, in the slot that Python keeps there for a debugger.

    Holding the frame instead would keep its variables alive, and a frame's id is used again at once.
    """

    def __init__(self, frame: FrameType) -> None:
        self.step: Any = None
        self._debugger: Callable[..., Any] | None = frame.f_trace
        frame.f_trace = self

    @classmethod
    def of(cls, frame: FrameType) -> "Invocation":
        return frame.f_trace if isinstance(frame.f_trace, cls) else cls(frame)

    def __call__(self, frame: FrameType, event: str, argument: object) -> "Invocation":
        if self._debugger:
            self._debugger = self._debugger(frame, event, argument) or self._debugger
        return self


class WebRequest:
    """Stands for a request to a web framework, whose handler, streamed body and background work run apart."""


web_request: ContextVar[WebRequest | None] = ContextVar("handoff_trace.web_request", default=None)


class Stand(NamedTuple):
    """The instruction at which a function stands, and its globals. It holds none of the function's variables."""

    code: CodeType
    offset: int
    names: Mapping[str, Any]

    @classmethod
    def of(cls, frame: FrameType) -> "Stand":
        return cls(frame.f_code, frame.f_lasti, frame.f_globals)


class Giver(NamedTuple):
    """The user's code that hands a pool its work, and what runs that."""

    owner: "weakref.ref[Any]"
    stands: list[Stand]


class _PoolJob(threading.local):
    # What `submitter()` gave where the job that this thread is running was handed to its pool.
    submitter: Giver | None = None


_job = _PoolJob()


@contextmanager
def working_for(submitted_by: Giver | None) -> Iterator[None]:
    """Around a pool's job."""
    outer, _job.submitter = _job.submitter, submitted_by
    try:
        yield
    finally:
        _job.submitter = outer


def submitter() -> Giver:
    # A task's frames are found when its job asks for them, and finding them takes a look at every other task.
    frames = [] if (task := current_task()) else user_frames()
    owner = task or next(iter(owners_of(frames)), threading.current_thread())
    return Giver(weakref.ref(owner), [Stand.of(each.frame) for each in frames])


def giver() -> Giver | None:
    """Of the pool's job that this thread is running."""
    return _job.submitter


def other_tasks() -> Iterator[Giver]:
    """Where the user's code stands in each task of this event loop that runs another function than the present one."""
    task = current_task()
    for other in sys.modules["asyncio"].all_tasks() if task else ():
        if getattr(other.get_coro(), "cr_code", None) is not getattr(task.get_coro(), "cr_code", None):
            owner = threading.current_thread() if _is_main(other) else other
            if own := users_among([CallerFrame(frame, owner) for frame in _suspended(other)]):
                yield Giver(weakref.ref(owner), [Stand.of(each.frame) for each in reversed(own)])


def user_frames() -> list[CallerFrame]:
    """Innermost first, through the tasks that are waiting for this one."""
    return users_among(all_frames())


def users_among(frames: list[CallerFrame]) -> list[CallerFrame]:
    return [each for each in frames if is_users(each.frame.f_code.co_filename, _module(each.frame))]


def owners_of(frames: list[CallerFrame]) -> list[object]:
    """What runs the first of these frames, then what runs each piece of code that asked for it.

    A thread of a pool or a server runs one request after another, so there it is the request's outermost function.
    """
    outermost = {owner: frame for frame, owner in frames if isinstance(owner, threading.Thread)}
    requests = {owner: Invocation.of(f) for owner, f in outermost.items() if f.f_code.co_name != "<module>"}
    asking = [*frames[:2], *(each for each in frames[2:] if _is_coroutine(each.frame))]
    owners = [requests.get(owner, owner) for _, owner in asking]  # type: ignore[call-overload]
    if request := web_request.get():
        return [*owners[:1], request]
    asked_by = _job.submitter.owner() if _job.submitter else None
    if asked_by and not users_among(frames) and is_users(getattr(sys.modules["__main__"], "__file__", "<string>")):
        # A library has spread one call of the user's over its own threads, so the jobs are parts of that call.
        return [asked_by]
    return [*owners, asked_by] if asked_by else owners


def handler_of(frames: list[CallerFrame]) -> CodeType | None:
    """The function that a server called, if none of the user's code waits for these frames or gave them to a pool."""
    own = [each.frame for each in frames if each.owner is frames[0].owner]
    is_awaited = any(_is_coroutine(each.frame) for each in frames[len(own) :])
    return None if is_awaited or _job.submitter or own[-1].f_code.co_name == "<module>" else own[-1].f_code


def outermost_package_frames() -> list[CallerFrame]:
    """Where the whole program is an installed package, that package's frames stand for the user's."""
    frames = [(each, _module(each.frame).partition(".")[0]) for each in all_frames()]
    others = [name for _, name in frames if not (name in sys.stdlib_module_names or name.startswith(("__", *_OURS)))]
    return [each for each, name in frames if name in others[-1:]]


def source_of_frame(frame: FrameType) -> dict[str, Any]:
    return {keys.FILE: frame.f_code.co_filename, keys.LINE: frame.f_lineno}


def user_source() -> dict[str, Any]:
    """The FILE and LINE attributes of the innermost line of the user's that led here, if there is one.

    In a library's own thread, that is the line at which the user's code waits for the library.
    """
    if frames := user_frames():
        return source_of_frame(frames[0].frame)
    if not (given_by := giver()) or not given_by.stands:
        return {}
    code, offset, _ = given_by.stands[0]
    line = next((line for start, end, line in code.co_lines() if start <= offset < end), None)
    return {keys.FILE: code.co_filename, keys.LINE: line}


@functools.lru_cache(maxsize=4096)
def is_users(file: str, module: str = "__main__") -> bool:
    """Whether code from this file, in this module, is the program's own and not a library's."""
    if file.startswith("<"):
        # `python -c` and notebooks. Libraries give such names to the code that they generate.
        return module == "__main__" and not file.startswith("<frozen")
    is_library = any(part in file for part in _INSTALLED) or file.startswith(_pythons_folders())
    return not is_library and not module.startswith(_OURS) and not file.startswith(_HOME)


@functools.cache
def _pythons_folders() -> tuple[str, ...]:
    return tuple(f"{folder}{os.sep}" for folder in (Path(os.__file__).parent, sysconfig.get_path("scripts")))


def _is_coroutine(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & inspect.CO_COROUTINE)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def all_frames() -> list[CallerFrame]:
    found: list[CallerFrame] = []
    task, thread = current_task(), threading.current_thread()
    outermost = getattr(task.get_coro(), "cr_frame", None) if task else None
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__") != _HARNESS:
        # A framework's stack is deep, and `CallerFrame(...)` takes three times as long.
        found.append(tuple.__new__(CallerFrame, (frame, task or thread)))
        if frame is outermost:
            # The frames beyond are the event loop's, and those that started it.
            found, task = _with_waiters(found, task, thread), None
        frame = frame.f_back
    waiter: Any = _job.submitter.owner() if _job.submitter else None
    if hasattr(waiter, "_fut_waiter") and not waiter.done():
        # `to_thread`, or `run_in_executor`. The job may start before its task has begun to wait.
        is_alone = len(getattr(waiter._fut_waiter, "_children", ())) < 2
        loop_thread, starting = _running(waiter.get_loop())
        return _with_waiters(_handed_to(waiter, found, thread if is_alone else None), waiter, loop_thread) + starting
    return found


def _running(loop: object) -> tuple[object, list[CallerFrame]]:
    """The other thread that runs an event loop, and its frames that started the loop. uvloop does not say."""
    ident = getattr(loop, "_thread_id", None)
    thread = next((each for each in threading.enumerate() if each.ident == ident), None)
    frame = sys._current_frames().get(ident or 0)
    frames: list[CallerFrame] = []
    while frame and _module(frame) != _HARNESS:
        frames = [] if frame.f_code.co_name == "run_forever" else [*frames, CallerFrame(frame, thread)]
        frame = frame.f_back
    return thread, frames


def current_task() -> Any:
    """Without importing asyncio, which another thread may be halfway through."""
    asyncio: Any = sys.modules.get("asyncio")
    return asyncio.current_task() if hasattr(asyncio, "current_task") and asyncio._get_running_loop() else None


def _with_waiters(found: list[CallerFrame], task: Any, thread: object) -> list[CallerFrame]:
    others = sys.modules["asyncio"].all_tasks(task.get_loop())
    while True:
        others.discard(task)
        waiter = next((other for other in others if task in _awaited(other, task)), None)
        if waiter is None:
            is_main = thread and _is_main(task)
            return [CallerFrame(f, thread if is_main and owner is task else owner) for f, owner in found]
        found, task = _handed_to(waiter, found, task if len(_awaited(waiter, task)) == 1 else None), waiter


def _is_main(task: Any) -> bool:
    """`asyncio.run` waits for its task as a plain call would."""
    return any(_name(callback) == "_run_until_complete_cb" for callback in _callbacks(task))


def _handed_to(waiter: Any, found: list[CallerFrame], awaited_alone: object) -> list[CallerFrame]:
    inner = [CallerFrame(frame, waiter if owner is awaited_alone else owner) for frame, owner in found]
    return inner + [CallerFrame(frame, waiter) for frame in reversed(list(_suspended(waiter)))]


def _awaited(waiter: Any, task: Any) -> list[Any]:
    """What the waiter awaits: directly, through `gather`, or through a `wait_for` or a group of this task."""
    future = getattr(waiter, "_fut_waiter", None)
    if any(future in getattr(callback, "args", ()) for callback in _callbacks(task)):
        return [task]
    if any(getattr(getattr(each, "__self__", None), "_parent_task", None) is waiter for each in _callbacks(task)):
        return [task, future]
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
