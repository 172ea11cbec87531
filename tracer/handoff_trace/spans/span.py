"""One span, with everything that OTLP can say about it."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field
from operator import attrgetter
from typing import Any, Literal

# Values are OTLP's: None, bool, int, float, str, bytes, and lists and str-keyed dicts of these.
Attributes = Mapping[str, Any]
StatusCode = Literal["unset", "ok", "error"]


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


def _freeze(span: Any) -> None:
    span.__class__ = Span


# `Span(...)`, sooner: a frozen dataclass sets each field through a call, and spans come by the million. It also takes
# the fields in order, which is sooner still.
make_span: Callable[..., Span] = dataclasses.make_dataclass(
    "make_span",
    [
        (f.name, f.type, field(default_factory=f.default_factory))
        if f.default_factory is not MISSING
        else (f.name, f.type, None if f.default is MISSING else f.default)
        for f in dataclasses.fields(Span)
    ],
    namespace={"__post_init__": _freeze},
    slots=True,
)
