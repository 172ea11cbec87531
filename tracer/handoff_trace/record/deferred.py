"""What is loaded only when a process first has something to record. Many under `exec` never do.

This module imports nothing more, since every Python under `exec` loads it as it starts.
"""

from collections.abc import Callable, Mapping
from typing import Any

# It is told of a span, and of the attributes that the span has just been given.
Observer = Callable[[Any, Mapping[str, Any]], object]

# It sets the process's run.
join: Callable[[], object] | None = None
# It loads the observer, where the program's code is watched.
observer: Callable[[], Observer] | None = None
# Given where a new span would go, it gives the tool's span that other instrumentation has open inside that, if any.
foreign_tool: Callable[[Any], Any] | None = None
