"""Who wrote what to a shared state, and who read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from handoff_trace.model.trace import Node, Status
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import Channel, Router, Schema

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

    @property
    def span_id(self) -> str | None:
        return self.node.id if self.node else None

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


Barrier = Literal[
    # A schema lacks the key: the graph's, a node's, a router's, or one at the edge of a subgraph.
    "undeclared",
    "node_schema",
    "router_schema",
    "input_schema",
    "output_schema",
    # A payload that a node built lacks it.
    "send",
    "graph_input",
    "graph_result",
    "parent_command",
    # A graph obeys its first command to its parent, and no other.
    "second_command",
    "second_goto",
    # A paused subgraph went on from its own checkpoint; or it started again, and that checkpoint was thrown away.
    "own_checkpoint",
    "restart",
    # It lies unread under one key, and a later step asks for another that nothing ever writes.
    "other_key",
    # It was assigned to a copy of the state.
    "assigned",
]


@dataclass(eq=False, slots=True)
class WithheldWrite:
    """A write that is not in the state which later nodes get."""

    key: str
    write: StateWrite
    barrier: Barrier
    # The node at which it stopped.
    at: Visit
    schema: Schema | None = None
    router: Router | None = None
    # It came out of a subgraph, whose own working value it may be.
    inner: bool = False
    # A declared key of nearly the same spelling.
    meant: str | None = None
    # Someone has asked for it.
    settled: bool = False


class Delivery(NamedTuple):
    """A step got a key's value and may have read it. A payload that was sent to it has no channel."""

    reader: Visit
    key: str | None
    seen: Payload
    writes: tuple[StateWrite, ...]
    channel: Channel | None = None
    sent: bool = False
