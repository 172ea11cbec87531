"""The ledger of a trace: its values, and the edges along which they went. It holds no verdicts and no English."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from handoff_trace.model.trace import Message, Observation

# How an edge is known: watched code, a handoff that the program declared, shared state, or matching text.
Basis = Literal["observed", "declared", "state", "matched"]
# How far a value went: to the consumer's input, into its prompt, or into the model's window.
Hop = Literal["received", "prompted", "model"]
# "text" is what the program got by itself, such as a page that a function downloaded.
ValueKind = Literal["request", "instructions", "result", "reply", "write", "text"]
# Where a unit ended: in a prompt, in the run's answer, with code that acted on it, or nowhere that the trace shows.
Fate = Literal["prompted", "answered", "acted_on", "unaccounted"]
# Characters `start` to `end` of a text.
Range = tuple[int, int]
# A stretch inside another sentence is a shared phrase up to this length, and a reply as short is a choice or a grade.
PHRASE = 70


@dataclass(frozen=True, slots=True)
class Unit:
    """A message, list item, field or section of a value, such as "items[3]", and where it is in the value's text."""

    key: str | None
    start: int
    end: int
    fate: Fate


@dataclass(frozen=True, slots=True, kw_only=True)
class Value:
    # Unique in its conversation, and the same on every analysis.
    id: str
    kind: ValueKind
    # A step's or tool's name, or None for the run's own input.
    producer: str | None
    # The span that holds it, and when it came to be.
    span_id: str
    time_ns: int
    key: str | None = None
    # Every range of this value counts characters of this text. A structure's texts stand on lines of their own.
    text: str
    units: tuple[Unit, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Edge:
    """Some of a value, or none of it, came to a consumer.

    A message that stays in a conversation has one edge to each consumer, at the first of its calls that holds it.
    """

    value: Value
    # A step's name, or None for the run's answer; and the span of the call or step that got it.
    consumer: str | None
    consumer_id: str
    hop: Hop
    arrived: tuple[Range, ...]
    basis: Basis
    # The "file:line" that lost what did not arrive, and what watched code did there.
    source: str | None = None
    observation: Observation | None = None
    # The handoff that shows its diff, where some of the value did not arrive.
    handoff_id: str | None = None

    @property
    def share(self) -> float:
        return sum(end - start for start, end in self.arrived) / max(len(self.value.text), 1)


@dataclass(frozen=True, slots=True)
class Stretch:
    """Characters `start` to `end` of a message's text came from that range of a value."""

    start: int
    end: int
    value: Value
    taken: Range


@dataclass(frozen=True)
class Ledger:
    # In order of time. They include the values of earlier turns that first reach a consumer in this one.
    values: tuple[Value, ...] = ()
    edges: tuple[Edge, ...] = ()
    # By the text of a prompt's message, its stretches in order. They do not overlap; the rest is the program's wording.
    stretches: Mapping[str, Sequence[Stretch]] = field(default_factory=dict)

    def made_of(self, message: Message) -> Sequence[Stretch]:
        return self.stretches.get(message.text, ())

    def edges_of(self, value: Value) -> Sequence[Edge]:
        return self._edges_by_value.get(value.id, ())

    @cached_property
    def _edges_by_value(self) -> dict[str, list[Edge]]:
        edges: dict[str, list[Edge]] = {}
        for edge in self.edges:
            edges.setdefault(edge.value.id, []).append(edge)
        return edges
