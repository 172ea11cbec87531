"""A run that this process joins only when it first has something to record. Many under `exec` never do."""

from collections.abc import Callable

# It sets the process's run. This module imports nothing more, since every Python under `exec` loads it as it starts.
join: Callable[[], object] | None = None
