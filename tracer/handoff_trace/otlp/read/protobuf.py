"""OTLP's protobuf messages as spans."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.records import (
    NO_SPAN,
    NO_TRACE,
    STATUS_CODES,
    TOO_DEEP,
    BadRecord,
    Incoming,
    Unread,
    admit,
    those_set,
)
from handoff_trace.spans.span import Event, Link, make_span


@dataclass(frozen=True, slots=True)
class SpanOrigin:
    """What the spans of one resource and scope share."""

    resource: dict[str, Any]
    scope: dict[str, Any]
    extra: dict[str, Any]


def read_resource_spans(message: trace_pb2.ResourceSpans, place: str) -> Iterator[Incoming]:
    for scoped in message.scope_spans:
        if not scoped.spans:
            continue
        try:
            origin = read_origin(message, scoped)
        except BadRecord as error:
            yield from [Unread(place, str(error), one_span=True)] * len(scoped.spans)
            continue
        for span in scoped.spans:
            yield read_span(span, origin, place)


def read_origin(outer: trace_pb2.ResourceSpans, scoped: trace_pb2.ScopeSpans) -> SpanOrigin:
    resource, scope = outer.resource, scoped.scope
    return SpanOrigin(
        _attributes(resource.attributes),
        those_set(
            {
                "name": scope.name,
                "version": scope.version,
                "attributes": _attributes(scope.attributes),
                "dropped_attributes_count": scope.dropped_attributes_count,
                "schema_url": scoped.schema_url,
            }
        ),
        those_set(
            {
                "resource_schema_url": outer.schema_url,
                "resource_dropped_attributes_count": resource.dropped_attributes_count,
                "resource_entity_refs": [MessageToDict(entity) for entity in resource.entity_refs],
            }
        ),
    )


def read_span(source: trace_pb2.Span, origin: SpanOrigin, place: str) -> Incoming:
    # Each read of a protobuf field is a call, and this runs for every span received, so none is read twice.
    extra = origin.extra.copy()
    if flags := source.flags:
        extra["flags"] = flags
    if state := source.trace_state:
        extra["trace_state"] = state
    if dropped := source.dropped_attributes_count:
        extra["dropped_attributes_count"] = dropped
    if dropped := source.dropped_events_count:
        extra["dropped_events_count"] = dropped
    if dropped := source.dropped_links_count:
        extra["dropped_links_count"] = dropped
    status, parent, events, links = source.status, source.parent_span_id.hex(), source.events, source.links
    code = status.code
    try:
        return admit(
            make_span(
                "",
                source.trace_id.hex(),
                source.span_id.hex(),
                parent if parent and parent != NO_SPAN else None,
                source.name,
                source.kind,
                source.start_time_unix_nano,
                source.end_time_unix_nano or None,
                STATUS_CODES[code] if 0 <= code <= 2 else "unset",
                status.message,
                _attributes(source.attributes),
                tuple(map(_event, events)) if events else (),
                tuple(map(_link, links)) if links else (),
                origin.resource,
                origin.scope,
                extra,
            )
        )
    except BadRecord as error:
        return Unread(place, str(error), one_span=True)


def _event(source: trace_pb2.Span.Event) -> Event:
    extra = those_set({"dropped_attributes_count": source.dropped_attributes_count})
    return Event(source.name, source.time_unix_nano, _attributes(source.attributes), extra)


def _link(source: trace_pb2.Span.Link) -> Link:
    if len(source.trace_id) not in (0, 16) or len(source.span_id) not in (0, 8):
        raise BadRecord("a link's trace id is not 16 bytes long, or its span id not 8")
    extra = {
        "flags": source.flags,
        "trace_state": source.trace_state,
        "dropped_attributes_count": source.dropped_attributes_count,
    }
    trace_id, span_id = source.trace_id.hex() or NO_TRACE, source.span_id.hex() or NO_SPAN
    return Link(trace_id, span_id, _attributes(source.attributes), those_set(extra))


def _attributes(pairs: Iterable[KeyValue], depth: int = 0) -> dict[str, Any]:
    # Most values are text or counts, and reading those fields outright is quicker than asking which one is set.
    return {pair.key: (value := pair.value).string_value or value.int_value or _value(value, depth) for pair in pairs}


def _value(value: AnyValue, depth: int) -> Any:
    field = value.WhichOneof("value")
    if field != "array_value" and field != "kvlist_value":
        return getattr(value, field) if field else None
    if depth >= limits.NESTING:
        raise BadRecord(TOO_DEEP)
    if field == "array_value":
        return [_value(item, depth + 1) for item in value.array_value.values]
    return _attributes(value.kvlist_value.values, depth + 1)
