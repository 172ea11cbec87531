"""Keeping the tracer's own failures away from the traced program."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Set in this project's tests, so that a swallowed failure cannot hide a bug.
STRICT_VARIABLE = "HANDOFF_TRACE_STRICT"
_said: set[str] = set()


def warn_once(message: str) -> None:
    """Written straight to standard error: the program's logging and warning filters are its own."""
    if message not in _said:
        _said.add(message)
        with contextlib.suppress(Exception):
            print(f"handoff-trace: {message}", file=sys.stderr)


def guarded(function: Callable[P, R]) -> Callable[P, R | None]:
    """Make a failure inside the function one warning and a result of None."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if os.environ.get(STRICT_VARIABLE):
                raise
            warn_once(
                f"the trace is incomplete: {function.__qualname__} failed with {type(error).__name__}. "
                f"The program is unaffected; set {STRICT_VARIABLE}=1 to see the traceback."
            )
            return None

    return wrapper
