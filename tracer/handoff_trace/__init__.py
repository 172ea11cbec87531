"""Find what an agent pipeline loses between its steps.

The names in `__all__` are the public API. Every submodule but `contracts` is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handoff_trace.record.calls import llm_call
    from handoff_trace.record.handoffs import handoff, merge
    from handoff_trace.record.remarks import accept, score
    from handoff_trace.record.steps import step, tool
    from handoff_trace.runtime.init import init, report
    from handoff_trace.runtime.runs import run, task
    from handoff_trace.spans.score import Score

__all__ = ["Score", "accept", "handoff", "init", "llm_call", "merge", "report", "run", "score", "step", "task", "tool"]

# Loaded on first use, so that commands which only read a store do not pay for recording.
_HOMES = {
    "Score": "spans.score",
    "accept": "record.remarks",
    "handoff": "record.handoffs",
    "init": "runtime.init",
    "llm_call": "record.calls",
    "merge": "record.handoffs",
    "report": "runtime.init",
    "run": "runtime.runs",
    "score": "record.remarks",
    "step": "record.steps",
    "task": "runtime.runs",
    "tool": "record.steps",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'handoff_trace' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"handoff_trace.{_HOMES[name]}"), name)
        return value
