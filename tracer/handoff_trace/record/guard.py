"""Keeping the tracer's own failures away from the traced program."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Set in this project's tests, so that a swallowed failure cannot hide a bug.
STRICT_VARIABLE = "HANDOFF_TRACE_STRICT"
_OURS_AND_PYTHONS = sys.stdlib_module_names | {"handoff_trace", "opentelemetry"}
_said: set[str] = set()
# What this process failed to record, as phrases for "Not seen".
failures: dict[str, None] = {}


def is_interruption(error: BaseException) -> bool:
    """Whether the exception is the program's own, and only landed in the tracer. It must then be raised again.

    Time limits work that way: Celery's and RQ's raise from a signal handler, and Dramatiq's from another thread.
    """
    frames, entry = [], error.__traceback__
    while entry:
        frames.append(entry.tb_frame)
        entry = entry.tb_next
    return any(map(_handles_signal, frames[1:], frames)) or (bool(frames) and _is_sent(error, frames[-1]))


def _handles_signal(frame: FrameType, caller: FrameType) -> bool:
    """Python calls a handler with the frame that it interrupted, whatever the handler is and whoever installed it."""
    if _package(frame.f_globals.get("__name__")) == "handoff_trace":
        return False
    values = list(frame.f_locals.values())
    values += [item for value in values if type(value) is tuple for item in value]
    return any(value is caller for value in values)


def _is_sent(error: BaseException, raiser: FrameType) -> bool:
    """Our code and Python's own raise no exception of the program's classes, so another thread sent it."""
    home, thrower = _package(type(error).__module__), _package(raiser.f_globals.get("__name__"))
    if thrower not in _OURS_AND_PYTHONS:
        return False
    return not error.args and (home not in _OURS_AND_PYTHONS or type(error) is TimeoutError)


def _package(module: object) -> str:
    return str(module).removeprefix("_handoff_trace_lent.").partition(".")[0]


@contextlib.contextmanager
def suppressed(kind: type[Exception] | tuple[type[Exception], ...] = Exception) -> Iterator[None]:
    """`contextlib.suppress` for code that runs inside the traced program: it lets an interruption through."""
    try:
        yield
    except kind as error:
        if is_interruption(error):
            raise


def warn_once(message: str) -> None:
    """Written straight to standard error: the program's logging and warning filters are its own."""
    if message not in _said:
        _said.add(message)
        with suppressed():
            print(f"handoff-trace: {message}", file=sys.stderr)


def guarded(function: Callable[P, R]) -> Callable[P, R | None]:
    """Make a failure inside the function one warning, a line under "Not seen", and a result of None."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if is_interruption(error) or os.environ.get(STRICT_VARIABLE):
                raise
            failure = f"{function.__qualname__} failed with {type(error).__name__}"
            failures[f"whatever the tracer missed when {failure}"] = None
            warn_once(
                f"the trace is incomplete: {failure}. "
                f"The program is unaffected; set {STRICT_VARIABLE}=1 to see the traceback."
            )
            return None

    return wrapper
