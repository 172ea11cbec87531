"""Declaring a handoff: the boundary runs here, between a snapshot of what was produced and one of what is seen."""

import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any, TypeVar, overload

from handoff_trace.record.guard import guarded
from handoff_trace.record.ids import SpanIds, new_span_id
from handoff_trace.record.scope import Scope, current, recording_of, start
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.spans import keys

T = TypeVar("T")
U = TypeVar("U")


@overload
def handoff(value: T, *, producer: str | None = None, consumer: str | None = None, key: str | None = None) -> T: ...
@overload
def handoff(
    value: T,
    boundary: Callable[[T], U],
    *,
    producer: str | None = None,
    consumer: str | None = None,
    key: str | None = None,
    intended: bool = False,
    resolve: Callable[[U], object] | None = None,
) -> U: ...
def handoff(
    value: Any,
    boundary: Callable[[Any], Any] | None = None,
    *,
    producer: str | None = None,
    consumer: str | None = None,
    key: str | None = None,
    intended: bool = False,
    resolve: Callable[[Any], object] | None = None,
) -> Any:
    """Pass a value through a boundary, record both sides, and return what the consumer gets.

    Steps that are not named are worked out from the trace. `intended` declares the boundary a filter: what it removes
    is a note, not a loss. Where a reference crosses, `resolve` turns it back into the value that the consumer can see.
    """
    crossing = _Crossing([producer] if producer else [], consumer, key, value, boundary, sys._getframe(1))
    with crossing:
        seen = boundary(value) if boundary else value
        if crossing.scope and (intervention := crossing.scope.recording.intervention):
            seen = intervention.handoff(producer, consumer, key, value, seen)
        crossing.arrived(seen, intended, resolve)
    return seen


def merge(
    writes: Mapping[str, T],
    reducer: Callable[[list[T]], U],
    *,
    consumer: str | None = None,
    key: str | None = None,
    intended: bool = False,
) -> U:
    """A handoff with several producers. `writes` maps each step to its value; the reducer gets the values in order."""
    values = list(writes.values())
    produced = values if len(values) != 1 else values[0]
    with _Crossing(list(writes), consumer, key, produced, reducer, sys._getframe(1)) as crossing:
        seen = reducer(values)
        if crossing.scope and (intervention := crossing.scope.recording.intervention):
            seen = intervention.merged(list(writes), consumer, key, list(writes.values()), seen)
        crossing.arrived(seen, intended, None)
    return seen


@guarded
def start_handoff(
    producers: Sequence[str],
    consumer: str | None,
    key: str | None,
    boundary: str | None,
    caller: FrameType,
    *,
    crosses: bool = True,
) -> Scope | None:
    """Open a handoff span, linked to its producers and, if the value crosses, to its consumer."""
    attributes = {
        keys.PRODUCERS: producers or None,
        keys.CONSUMER: consumer,
        keys.KEY: key,
        keys.BOUNDARY: boundary,
        keys.FILE: caller.f_code.co_filename,
        keys.LINE: caller.f_lineno,
    }
    name = f"{', '.join(map(str, producers))} → {consumer}" if producers and consumer else "handoff"
    return start("handoff", name, attributes, _links(producers, consumer if crosses else None))


class _Crossing:
    def __init__(
        self,
        producers: list[str],
        consumer: str | None,
        key: str | None,
        produced: object,
        boundary: Callable[..., Any] | None,
        caller: FrameType,
    ) -> None:
        self._produced: dict[str, Any] = {}
        self.scope = start_handoff(producers, consumer, key, _name_of(boundary), caller) if current() else None
        # Before the boundary runs, since it may change its argument.
        self._left(produced)

    def __enter__(self) -> "_Crossing":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self.scope:
            self.scope.end(error)

    @guarded
    def _left(self, produced: object) -> None:
        if self.scope:
            self._produced = payload_attributes(keys.PRODUCED, produced)
            self.scope.set(self._produced)

    @guarded
    def arrived(self, seen: object, intended: bool, resolve: Callable[[Any], object] | None) -> None:
        if not self.scope:
            return
        if resolve:
            self.scope.set_payload(keys.REFERENCE, seen)
            seen = resolve(seen)
        attributes = payload_attributes(keys.SEEN, seen)
        changed = list(attributes.values()) != list(self._produced.values())
        self.scope.set(attributes | {keys.CHANGED: changed, keys.INTENDED: intended or None})


@guarded
def _name_of(boundary: object) -> str | None:
    return None if boundary is None else getattr(boundary, "__name__", type(boundary).__name__)


def _links(producers: Sequence[str], consumer: str | None) -> list[SpanIds]:
    place = current()
    if place is None:
        return []
    scope = place if isinstance(place, Scope) and place.kind != "run" else None
    trace = scope.trace if scope else recording_of(place).loose_trace()
    links = [trace.steps[name] for name in producers if name in trace.steps]
    inside = scope.enclosing("step") if scope else None
    if inside and inside.name == consumer:
        links.append(inside.context)
    elif consumer:
        # The consumer has not started, so its span's id is drawn now and kept for it.
        links.append(SpanIds(trace.id, trace.promised.setdefault(consumer, new_span_id())))
    return links
