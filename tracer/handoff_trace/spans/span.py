"""One span, with everything that OTLP can say about it."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field
from operator import attrgetter
from typing import Any, Literal, TypeVar

# Values are OTLP's: None, bool, int, float, str, bytes, and lists and str-keyed dicts of these.
Attributes = Mapping[str, Any]
StatusCode = Literal["unset", "ok", "error"]
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    time_ns: int
    attributes: Attributes = field(default_factory=dict)
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Link:
    trace_id: str
    span_id: str
    attributes: Attributes = field(default_factory=dict)
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """Ids are lower-case hex. `end_ns` is None for a span that has started and not ended."""

    run_id: str
    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str
    otel_kind: int = 1
    start_ns: int
    end_ns: int | None = None
    status: StatusCode = "unset"
    status_message: str = ""
    attributes: Attributes = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    links: tuple[Link, ...] = ()
    resource: Attributes = field(default_factory=dict)
    # "name", and where set "version", "attributes" and "schema_url".
    scope: Attributes = field(default_factory=dict)
    # OTLP's rarely set fields under their protobuf names: flags, trace_state, dropped_attributes_count and so on.
    extra: Mapping[str, Any] = field(default_factory=dict)

    def holding(self, attributes: Attributes, events: tuple[Event, ...], extra: Mapping[str, Any]) -> "Span":
        """`dataclasses.replace` for the fields that hold payloads, in a fifth of the time."""
        return make_span(*_HEAD(self), attributes, events, self.links, self.resource, self.scope, extra)


_HEAD = attrgetter(*Span.__slots__[: Span.__slots__.index("attributes")])


def quick(kind: type[T]) -> type[T]:
    """A quicker way to call a frozen dataclass, which sets each field through a call. It takes fields in order too.

    The record is filled in as a subclass that is not frozen, and then becomes a `kind`.
    """

    def freeze(record: Any) -> None:
        record.__class__ = kind

    fields: Any = [
        (f.name, f.type, field(default_factory=f.default_factory))
        if f.default_factory is not MISSING
        else (f.name, f.type, None if f.default is MISSING else f.default)
        for f in dataclasses.fields(kind)  # type: ignore[arg-type]
    ]
    plain: Any = dataclasses.make_dataclass("plain", fields, namespace={"__post_init__": freeze}, repr=False, eq=False)
    unfrozen = {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__, "__slots__": ()}
    return type(kind.__name__, (kind,), {"__init__": plain.__init__, "__post_init__": freeze, **unfrozen})


# Spans come by the million.
make_span: Callable[..., Span] = quick(Span)
