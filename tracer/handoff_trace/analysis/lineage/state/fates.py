"""What can become of a write, other than arriving whole."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from handoff_trace.analysis.lineage.state.records import UNSET, KeyValue, StateHistory, StateWrite, Visit
from handoff_trace.analysis.lineage.state.survival import Choice, Gap
from handoff_trace.model.trace import Trace
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Channel, Router, Schema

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


@dataclass(eq=False, slots=True, kw_only=True)
class WriteFate:
    key: str
    write: StateWrite
    # What the key held afterwards, and the writes to show beside that.
    seen: Payload
    shown: Sequence[StateWrite] = ()
    state: StateHistory
    channel: Channel | None = None
    # Set by `StateLineage.add`.
    time: int = 0
    round: int = 0


@dataclass(eq=False, slots=True, kw_only=True)
class Missed(WriteFate):
    """A withheld write, and the step that went without it; None if no step is known to have wanted it."""

    withheld: WithheldWrite
    reader: Visit | None = None
    router: Router | None = None
    # The key that the reader asked for; None where its reads are unknown.
    asked: str | None = None
    got: KeyValue = UNSET
    # The reader's graph fills a key of that name for itself.
    own_key: bool = False


@dataclass(eq=False, slots=True, kw_only=True)
class Replaced(WriteFate):
    by: Visit
    # The one that replaced it had asked for it.
    informed: bool
    # It went around the reducer, or told the reducer to start again.
    commanded: bool = False


@dataclass(eq=False, slots=True, kw_only=True)
class Discarded(WriteFate):
    """A reducer left out all of a write, or the pieces in `gaps`."""

    gaps: Sequence[Gap]
    whole: bool
    choice: Choice
    # Those who wrote to the key in this superstep; `fresh` if this write is one of theirs.
    writers: Sequence[Visit]
    fresh: bool
    # The writes that were kept in its place.
    kept: Sequence[StateWrite]


@dataclass(eq=False, slots=True, kw_only=True)
class WritesRefused(WriteFate):
    """Parallel writes to a key without a reducer made the graph fail."""


@dataclass(eq=False, slots=True, kw_only=True)
class RunTogether(WriteFate):
    """Parallel texts were joined with nothing between them."""


@dataclass(eq=False, slots=True, kw_only=True)
class Doubled(WriteFate):
    # Who returned it again, and whether out of a subgraph; None where the reducer was applied twice.
    by: Visit | None
    from_graph: bool = False


@dataclass(eq=False, slots=True, kw_only=True)
class ChangedInPlace(WriteFate):
    """A node changed an object that the graph holds too."""

    by: Visit
    removed: Sequence[Payload]


@dataclass(eq=False, slots=True, kw_only=True)
class PassedOver(WriteFate):
    """A reader was given several parallel writes, and passed on another of them alone."""

    reader: Visit
    used: StateWrite


class Delivery(NamedTuple):
    """A step got a key's value and may have read it. A payload that was sent to it has no channel."""

    reader: Visit
    key: str | None
    seen: Payload
    writes: tuple[StateWrite, ...]
    channel: Channel | None = None
    sent: bool = False


class Reading(NamedTuple):
    time: int
    reader: Visit
    by_name: bool


@dataclass(slots=True)
class StateLineage:
    """One graph's run with the graphs inside it, or the trace's other shared state."""

    trace: Trace
    id: str
    # False while the run is going on, or if it was killed: the order of its writes is then a guess.
    settled: bool = True
    # It is worked out from inputs and outputs alone.
    inferred: bool = False
    deliveries: list[Delivery] = field(default_factory=list)
    fates: list[WriteFate] = field(default_factory=list)
    states: list[StateHistory] = field(default_factory=list)
    # By key, who asked for it or may have, whether they got a value or not.
    _readings: dict[str, list[Reading]] = field(default_factory=dict)

    def add(self, *fates: WriteFate) -> None:
        for fate in fates:
            fate.time, fate.round = len(self.fates) + 1, fate.state.rounds
            self.fates.append(fate)

    def note_reading(self, key: str, reader: Visit, *, by_name: bool) -> None:
        self._readings.setdefault(key, []).append(Reading(len(self.fates), reader, by_name))

    def readings_after(self, fate: WriteFate) -> Iterator[Reading]:
        readings = self._readings.get(fate.key, [])
        start = bisect_left(readings, fate.time, key=lambda reading: reading.time)
        return map(readings.__getitem__, range(start, len(readings)))
