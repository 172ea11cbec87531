"""What a checkpoint does not hold: who wrote each value of a thread, and which spans paused it.

It is kept in memory, so a run that continues a thread in another process finds its values' producers unknown.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from handoff_trace.integrations.langgraph.node_run import NodeRun
from handoff_trace.integrations.langgraph.returns import read_updates
from handoff_trace.record.guard import guarded
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.scope import current
from handoff_trace.spans.state import START, Origin, Update

_MOST_THREADS = 1000
_lock = threading.Lock()
_threads: OrderedDict[tuple[int, str, str], "Thread"] = OrderedDict()


@dataclass(slots=True)
class Thread:
    """One run's own copy, since two runs may use a thread at once."""

    key: tuple[int, str, str] | None = None
    origins: dict[str, Origin] = field(default_factory=dict)
    # The channels' versions when the last run ended; one that differs was changed by someone else.
    versions: dict[str, Any] = field(default_factory=dict)
    # Keys that nodes returned and no schema declares, kept across a pause only.
    undeclared: dict[str, Origin] = field(default_factory=dict)
    # What `update_state` was given since the last run.
    edits: tuple[Update, ...] = ()
    paused: SpanIds | None = None
    # By task id, which LangGraph keeps across a resume: the span that paused, and how many times the node has run.
    paused_nodes: dict[str, tuple[SpanIds, int]] = field(default_factory=dict)

    def open(self, held: Iterable[str], versions: Mapping[str, Any], resumed: bool) -> tuple[Origin, ...]:
        """The origins of the keys that the checkpoint holds."""
        known = {key: origin for key, origin in self.origins.items() if self.versions.get(key) == versions.get(key)}
        self.origins = {key: known.get(key) or Origin(key, read=True) for key in held if key in versions}
        self.undeclared = dict(self.undeclared) if resumed else {}
        self.paused_nodes = dict(self.paused_nodes) if resumed else {}
        return (*self.origins.values(), *self.undeclared.values())

    def advance(self, nodes: Collection[NodeRun], writers: Mapping[str, str], declared: Collection[str]) -> None:
        """Take in a superstep. `writers` has the last node to write each key."""
        for node in nodes:
            asked, unknown = node.asked()
            self._read(list(self.origins) if unknown else asked)
        self.origins |= {key: Origin(key, None if name == START else name) for key, name in writers.items()}
        for node in nodes:
            for router in node.routers:
                self._read(writers if router.unknown else router.asked)
            for update in node.updates:
                for key, value in update.values.items():
                    if key not in declared and not any(key in router.asked for router in node.routers):
                        producer = None if node.name == START else node.name
                        self.undeclared[key] = Origin(key, producer, undeclared={key: value})

    def close(self, paused: SpanIds | None, versions: Mapping[str, Any]) -> None:
        if self.key is None:
            return
        self.paused, self.versions, self.edits = paused, dict(versions), ()
        if not paused:
            self.undeclared = {}
            # The caller has been handed the result.
            self._read(list(self.origins))
        self.keep()

    def keep(self) -> None:
        assert self.key
        with _lock:
            _threads[self.key] = self
            _threads.move_to_end(self.key)
            if len(_threads) > _MOST_THREADS:
                _threads.popitem(last=False)

    def _read(self, names: Iterable[str]) -> None:
        for key in names:
            if (origin := self.origins.get(key)) and not origin.read:
                self.origins[key] = Origin(key, origin.producer, read=True)


def thread_of(checkpointer: object, config: Mapping[str, Any]) -> Thread:
    settings = config.get("configurable", {})
    if not checkpointer or "thread_id" not in settings:
        return Thread()
    key = (id(checkpointer), str(settings["thread_id"]), settings.get("checkpoint_ns", ""))
    return replace(known) if (known := _threads.get(key)) else Thread(key)


@guarded
def note_edits(graph: Any, config: Mapping[str, Any], supersteps: Any) -> None:
    """Keep what `update_state` was given, for the thread's next run to record."""
    thread = thread_of(graph.checkpointer, config)
    if thread.key and current():
        given = [update[0] for superstep in supersteps for update in superstep]
        thread.edits += tuple(update for values in given for update in read_updates(values))
        thread.keep()
