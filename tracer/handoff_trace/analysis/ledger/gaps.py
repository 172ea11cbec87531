"""A gap: some of a value did not get to a consumer. Every basis reports in this one form, and the rules judge it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.values import Place
from handoff_trace.model.findings import Handoff, Remnant, Write
from handoff_trace.model.ledger import Basis, Hop
from handoff_trace.model.payloads import Path, format_path
from handoff_trace.model.trace import Node, Observation
from handoff_trace.spans.payload import Payload


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    """What went missing, between whom, and where."""

    # The two sides of its diff. Gaps that share a handoff are shown together.
    handoff: Handoff
    producer: str | None
    consumer: str | None
    key: str | None = None
    path: Path = ()
    hop: Hop = "received"
    basis: Basis = "matched"
    # The step in which it happened, the "file:line" there, and what watched code did at that line.
    step: str | None = None
    source: str | None = None
    observation: Observation | None = None
    # What was produced, where it has no key: "output", "result", "message" and so on.
    noun: str = "output"
    # Other values of "producer" and "key" by which an accept rule may know it.
    aliases: tuple[tuple[str, str | None], ...] = ()
    produced: Payload
    seen_chars: int | None = 0
    lost: Sequence[Payload] = ()
    remnants: tuple[Remnant, ...] = ()
    # For a part of a value: the place whose copy of it is the handoff's other side.
    place: Place | None = None

    @property
    def full_key(self) -> str | None:
        return format_path(self.key, self.path)


@dataclass(eq=False)
class Gap:
    """A subclass adds the evidence that its rules ask for, as properties that are worked out only when asked."""

    flow: Flow

    @property
    def route(self) -> Route:
        raise NotImplementedError

    @property
    def marks(self) -> Sequence[Hashable]:
        """Gaps that share a mark are one fault, which is told at the first of them."""
        return ()

    @property
    def is_unaccounted(self) -> bool:
        """Whether what it lost is a part of its value of which nothing else is known."""
        return False

    @property
    def aspects(self) -> "Sequence[Gap]":
        """Where several things went at once, each is judged, and the gravest speaks for all."""
        return (self,)


@dataclass(eq=False)
class Found(Gap):
    """A gap whose route is known as soon as it is found."""

    _route: Route

    @property
    def route(self) -> Route:
        return self._route


def absence(flow: Flow, write: Write, place: Place | None, at: Node | None, seen: Payload = "", **fields: Any) -> Route:
    """The route of a value that is missing at `place`, or everywhere, through what happened in the step `at`."""
    consumer, key = place.consumer if place else None, fields.get("key")
    handoff = Handoff(
        id=f"{place.node.id if place else ''}:{write.span_id or ''}:{key or ''}:absent",
        writes=(write,),
        consumer=consumer.name if consumer else None,
        consumer_id=consumer.id if consumer else None,
        key=key,
        seen=seen,
        inferred=True,
    )
    if place and place.hop == "prompted":
        handoff = replace(handoff, prompted=seen, call_id=place.node.id)
    known = {
        "hop": place.hop if place else "received",
        "step": at.name if at else None,
        "source": flow.source_in(at, place),
        "produced": write.value,
    }
    return Route(handoff=handoff, producer=write.producer, consumer=handoff.consumer, **(known | fields))
