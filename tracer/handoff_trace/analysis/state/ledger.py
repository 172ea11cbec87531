"""The bookkeeping of a replay: who wrote what, who read it, and what went wrong on the way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from handoff_trace.model.findings import Kind
from handoff_trace.spans.payload import UNRECORDED, Payload

# "if_read": a loss if a later node asks for the key, and a note otherwise.
Harm = Literal["yes", "no", "if_read"]


@dataclass(eq=False, slots=True)
class Actor:
    """One run of a node. Without a name, it is the run's input."""

    name: str | None
    span_id: str | None = None
    asked: frozenset[str] = frozenset()
    unknown: bool = False
    wrote: dict[str, Payload] = field(default_factory=dict)
    # It returned all that it was given, as `{**state}` does.
    echoes: bool = False
    caps: bool = False
    # The keys of which it takes one item only.
    picks: frozenset[str] = frozenset()
    source: str | None = None
    # It ran before the checkpoint that this run began from.
    earlier: bool = False

    def may_have_read(self, key: str) -> bool:
        return self.unknown or key in self.asked

    @property
    def label(self) -> str:
        return self.name or "the run's input"

    def owns(self, key: str) -> str:
        if self.name:
            return f"{self.name}'{'' if self.name.endswith('s') else 's'} `{key}`"
        return f"the {'checkpoint' if self.earlier else 'input'}'s `{key}`"


@dataclass(eq=False, slots=True)
class Part:
    """What one write contributed to a key's value. It is shared by every graph that the value passes through."""

    actor: Actor
    value: Payload
    # Asked for by name, by a node or a router; and received by one whose reads are unknown.
    read: bool = False
    maybe_read: bool = False
    # The first few nodes that may have read it.
    readers: list[Actor] = field(default_factory=list)
    # The kinds of finding already made of it: a loss is reported once, at its first hop.
    reported: set[Kind] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Cell:
    """A key's value, and the writes that it is made of. A default has none."""

    value: Payload = UNRECORDED
    parts: tuple[Part, ...] = ()
    # The parts that parallel nodes added in the last superstep.
    batch: tuple[Part, ...] = ()


@dataclass(frozen=True, slots=True)
class Writing:
    """A write on its way to a key. Its parts are those of the inner nodes, if it came out of a subgraph."""

    actor: Actor
    value: Payload
    parts: tuple[Part, ...]
    forced: bool = False
    from_graph: bool = False


@dataclass(frozen=True, slots=True)
class Receipt:
    """A node got a key's value and may have read it."""

    actor: Actor
    key: str | None
    seen: Payload
    parts: tuple[Part, ...]
    time: int
    boundary: str | None = None
    source: str | None = None


@dataclass(eq=False, slots=True, kw_only=True)
class Incident:
    """A finding before the rest of the run is known."""

    kind: Kind
    harm: Harm
    key: str
    # The key and the path inside it.
    path: str | None = None
    part: Part
    # The two sides of its diff.
    writes: Sequence[Part]
    seen: Payload
    headline: str
    message: str
    # What it meant for the consumer, whose name goes in front.
    effect: str = ""
    fix: str
    # The piece that was lost, and what arrived of it; by default the part's value and nothing.
    piece: Payload = UNRECORDED
    arrived: Payload = UNRECORDED
    boundary: str | None = None
    source: str | None = None
    # Where it is not known yet, it is the next node to read the key.
    consumer: Actor | None = None
    time: int = 0


@dataclass(slots=True)
class Ledger:
    receipts: list[Receipt] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    # Each key's askers and possible readers in order of time, whether they got a value or not.
    askers: dict[str, list[tuple[int, Actor]]] = field(default_factory=dict)
    # Cuts that were made while copying a value to another place: the incident, and the part that holds the cut.
    copies: list[tuple[Incident, Part]] = field(default_factory=list)
    time: int = 0

    def tick(self) -> int:
        self.time += 1
        return self.time

    def report(self, incidents: Iterable[Incident]) -> None:
        for incident in incidents:
            if incident.kind not in incident.part.reported:
                incident.time = self.tick()
                self.incidents.append(incident)
                if incident.harm != "no":
                    incident.part.reported.add(incident.kind)


def mark_read(parts: Sequence[Part], reader: Actor | None, certain: bool) -> None:
    """`reader` is None for a router."""
    for part in parts:
        if certain:
            part.read = True
        else:
            part.maybe_read = True
        if reader and len(part.readers) < 4:
            part.readers.append(reader)
