"""Who wrote what to a shared state, and who read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from handoff_trace.model.trace import Node, Status
from handoff_trace.spans.payload import UNRECORDED, Payload

_READERS_KEPT = 4


@dataclass(eq=False, slots=True)
class Visit:
    """One run of a node, or of another step or tool that uses the state. Without a name, it is the caller."""

    name: str | None
    node: Node | None = None
    asked: frozenset[str] = frozenset()
    # It may have read other keys too.
    unknown: bool = False
    wrote: dict[str, Payload] = field(default_factory=dict)
    # It returned all that it was given, as `{**state}` does.
    echoes: bool = False
    # It ran before the checkpoint that this run began from.
    earlier: bool = False
    # It is the caller, changing a state that was paused.
    edits: bool = False

    @property
    def source(self) -> str | None:
        return self.node.source if self.node else None

    def may_have_read(self, key: str) -> bool:
        return self.unknown or key in self.asked


@dataclass(eq=False, slots=True)
class StateWrite:
    """What one write contributed to a key's value. It is shared by every graph that the value passes through."""

    by: Visit
    value: Payload
    # Asked for by name, by a step or a router; and received by one whose reads are unknown.
    read: bool = False
    maybe_read: bool = False
    # The first few steps that may have read it.
    readers: list[Visit] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class KeyValue:
    """A key's value, and the writes that it is made of. A default has none."""

    value: Payload = UNRECORDED
    writes: tuple[StateWrite, ...] = ()
    # The writes that parallel nodes added in the last superstep.
    parallel: tuple[StateWrite, ...] = ()


UNSET = KeyValue()


@dataclass(frozen=True, slots=True)
class PendingWrite:
    """A value on its way to a key. Its writes are those of the inner nodes, if it came out of a subgraph."""

    by: Visit
    value: Payload
    writes: tuple[StateWrite, ...]
    # It goes around the reducer.
    forced: bool = False
    from_graph: bool = False

    @classmethod
    def own(cls, by: Visit, value: Payload) -> "PendingWrite":
        return cls(by, value, (StateWrite(by, value),))


@dataclass(slots=True)
class KeyHabit:
    """How a key is written over a whole run."""

    # The rounds that wrote it, and those of them in which it was written beside another key.
    rewrites: int = 0
    beside_others: int = 0


@dataclass(eq=False, slots=True)
class StateHistory:
    """What is known of one state once its run has been replayed."""

    # The step that the state belongs to, and the names of the nodes that lead to it from the outermost graph.
    owner: str | None
    path: tuple[str | None, ...] = ()
    status: Status = "ok"
    resumed: bool = False
    values: dict[str, KeyValue] = field(default_factory=dict)
    rounds: int = 0
    habits: dict[str, KeyHabit] = field(default_factory=dict)

    def count_round(self, writers: dict[str, list[Visit]]) -> None:
        self.rounds += 1
        for key, visits in writers.items():
            habit = self.habits.setdefault(key, KeyHabit())
            habit.rewrites += 1
            habit.beside_others += all(len(visit.wrote) > 1 for visit in visits)


def mark_read(writes: Sequence[StateWrite], reader: Visit | None, *, by_name: bool) -> None:
    """`reader` is None for a router."""
    for write in reversed(writes):
        if write.read and len(write.readers) >= _READERS_KEPT:
            # And so were those before it: a long conversation is not gone through at every turn.
            break
        write.read |= by_name
        write.maybe_read |= not by_name
        if reader and len(write.readers) < _READERS_KEPT:
            write.readers.append(reader)
