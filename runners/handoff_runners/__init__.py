"""Model clients, the built-in pipelines and experiments.

A pipeline that calls its model through `ask` or `chat` gets `--model`, `--option`, `--replay` and the reuse of calls.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handoff_runners.models.asking import ask, chat
    from handoff_runners.models.source import Reply

__all__ = ["Reply", "ask", "chat"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Loaded on first use, since commands that only read a run import this package too."""
        if name not in __all__:
            raise AttributeError(f"module 'handoff_runners' has no attribute {name!r}")
        home = "asking" if name.islower() else "source"
        return getattr(importlib.import_module(f"handoff_runners.models.{home}"), name)
