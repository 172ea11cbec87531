"""Watching the few operations by which a program's own code loses text.

`loading` hands each of the program's modules to `rewriting`, which puts a hook from `operations` or `standins` at
each such operation. The hooks keep what was cut in the `buffer`. As spans are recorded, `attaching` stores the cuts
whose kept part `reach` finds in them, and `tools` records the functions that a model asks for.
"""

import functools
import os
from collections.abc import Callable

from handoff_trace.record import deferred
from handoff_trace.record.watch import buffer, loading

# "off", or the installed packages to watch as well, with commas between them.
WATCH_VARIABLE = "HANDOFF_TRACE_WATCH"


def install(*, starting: bool = False) -> None:
    """Watch what the program loads from now on. `starting` says that Python has yet to run its script."""
    if deferred.observer:
        return
    deferred.observer = _observer
    setting = os.environ.get(WATCH_VARIABLE, "")
    if setting == "off":
        buffer.unseen.append("cuts in the program's code, which was not watched (--no-watch)")
    else:
        loading.install([name.strip() for name in setting.split(",") if name.strip()], starting=starting)


def undo(file: str, line: int, expression: str) -> None:
    """Make that operation keep everything, as if its line were edited. It holds for modules that load afterwards."""
    buffer.undone.append((file, line, expression))


def on_undone(callback: Callable[[str, int, str], object]) -> None:
    """The callback gets the arguments of `undo` when that operation first runs."""
    buffer.undo_listeners.append(callback)


@functools.cache
def _observer() -> deferred.Observer:
    from handoff_trace.record.watch import attaching

    return attaching.observe
