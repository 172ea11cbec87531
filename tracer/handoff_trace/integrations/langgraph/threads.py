"""What a checkpoint does not hold: who wrote each value of a thread, and which spans paused it.

It is kept in memory, so a run that continues a thread in another process finds its values' producers unknown.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from handoff_trace.record.ids import SpanIds
from handoff_trace.spans.state import Origin

_MOST_THREADS = 1000
_lock = threading.Lock()
_threads: OrderedDict[tuple[int, str, str], "Thread"] = OrderedDict()


@dataclass(slots=True)
class Thread:
    origins: dict[str, Origin] = field(default_factory=dict)
    # The channels' versions when the last run ended; one that differs was changed by someone else.
    versions: dict[str, Any] = field(default_factory=dict)
    # Keys that nodes returned and no schema declares, kept across a pause only.
    undeclared: dict[str, Origin] = field(default_factory=dict)
    paused: SpanIds | None = None
    # By task id, which LangGraph keeps across a resume: the span that paused, and how many times the node has run.
    paused_nodes: dict[str, tuple[SpanIds, int]] = field(default_factory=dict)


def thread_of(checkpointer: object, thread_id: str, namespace: str) -> Thread:
    key = (id(checkpointer), thread_id, namespace)
    with _lock:
        thread = _threads.setdefault(key, Thread())
        _threads.move_to_end(key)
        if len(_threads) > _MOST_THREADS:
            _threads.popitem(last=False)
    return thread
