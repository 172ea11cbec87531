"""OTLP/JSON as spans, as the specification has it and as protobuf libraries write it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from opentelemetry.proto.common.v1.common_pb2 import EntityRef

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.json_document import spans_in
from handoff_trace.otlp.read.json_fields import (
    as_boolean,
    as_bytes,
    as_float,
    as_id,
    as_integer,
    as_list,
    as_object,
    as_text,
    bad,
)
from handoff_trace.otlp.read.protobuf import SpanOrigin
from handoff_trace.otlp.read.records import (
    NO_SPAN,
    STATUS_CODES,
    TOO_DEEP,
    BadRecord,
    Incoming,
    Unread,
    admit,
    those_set,
)
from handoff_trace.spans.span import Event, Link, Span

SPAN_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
_COUNTS = {
    "flags": "flags",
    "droppedAttributesCount": "dropped_attributes_count",
    "droppedEventsCount": "dropped_events_count",
    "droppedLinksCount": "dropped_links_count",
}


def read_resource_spans(entry: dict[str, Any], line: int) -> Iterator[Incoming]:
    """One member of `resourceSpans`."""
    outer = _fields(entry, "resourceSpans")
    for scoped in as_list(outer.get("scopeSpans") or outer.get("instrumentationLibrarySpans"), "scopeSpans"):
        scoped = _fields(scoped, "scopeSpans")
        origin = read_origin(outer, scoped)
        for at, source in spans_in(scoped, line):
            try:
                yield admit(read_span(source, origin))
            except BadRecord as error:
                yield Unread(f"line {at}", str(error), one_span=True)


def is_span(source: dict[str, Any]) -> bool:
    return "startTimeUnixNano" in source or "start_time_unix_nano" in source


def read_bare_span(source: dict[str, Any]) -> Span:
    """A span without a resource or scope around it, as Phoenix's API gives them."""
    return read_span(source, SpanOrigin({}, {}, {}))


def read_origin(outer: dict[str, Any], scoped: dict[str, Any]) -> SpanOrigin:
    resource = _fields(outer.get("resource"), "resource")
    scope = _fields(scoped.get("scope") or scoped.get("instrumentationLibrary"), "scope")
    return SpanOrigin(
        read_attributes(resource.get("attributes")),
        those_set(
            {
                "name": as_text(scope.get("name"), "the scope's name"),
                "version": as_text(scope.get("version"), "the scope's version"),
                "attributes": read_attributes(scope.get("attributes")),
                "dropped_attributes_count": _count(scope, "droppedAttributesCount"),
                "schema_url": as_text(scoped.get("schemaUrl"), "schemaUrl"),
            }
        ),
        those_set(
            {
                "resource_schema_url": as_text(outer.get("schemaUrl"), "schemaUrl"),
                "resource_dropped_attributes_count": _count(resource, "droppedAttributesCount"),
                "resource_entity_refs": [_entity(ref) for ref in as_list(resource.get("entityRefs"), "entityRefs")],
            }
        ),
    )


def read_span(source: Any, origin: SpanOrigin) -> Span:
    span = _fields(source, "a span")
    status = _fields(span.get("status"), "status")
    code = _enum(status.get("code"), "the status code", STATUS_CODES)
    parent = as_id(span.get("parentSpanId"), "parentSpanId", 16)
    return Span(
        run_id="",
        trace_id=as_id(span.get("traceId"), "traceId", 32),
        span_id=as_id(span.get("spanId"), "spanId", 16),
        parent_id=None if parent == NO_SPAN else parent,
        name=as_text(span.get("name"), "name"),
        otel_kind=_enum(span.get("kind"), "kind", SPAN_KINDS),
        start_ns=as_integer(span.get("startTimeUnixNano"), "startTimeUnixNano"),
        end_ns=as_integer(span.get("endTimeUnixNano"), "endTimeUnixNano") or None,
        status=STATUS_CODES[code] if 0 <= code <= 2 else "unset",
        status_message=as_text(status.get("message"), "the status message"),
        attributes=read_attributes(span.get("attributes")),
        events=tuple(map(_event, as_list(span.get("events"), "events"))),
        links=tuple(map(_link, as_list(span.get("links"), "links"))),
        resource=origin.resource,
        scope=origin.scope,
        extra=origin.extra | _extra(span),
    )


def read_attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    attributes = {}
    for pair in as_list(pairs, "attributes"):
        if type(pair) is not dict or type(key := pair.get("key", "")) is not str:
            raise bad("an attribute", pair, 'an object with a "key" of text and a "value"')
        value = pair.get("value")
        text = value.get("stringValue") if type(value) is dict else None
        attributes[key] = text if type(text) is str else _value(value, depth)
    return attributes


def _value(source: Any, depth: int) -> Any:
    for field, value in as_object(source, "an attribute's value").items():
        if value is None:
            continue
        match field:
            case "stringValue" | "string_value":
                return as_text(value, field)
            case "intValue" | "int_value":
                # JavaScript writes any whole number here, even one that needs more than 64 bits.
                return value if type(value) is float and abs(value) >= 2**63 else _int64(value, field)
            case "doubleValue" | "double_value":
                return as_float(value, field)
            case "boolValue" | "bool_value":
                return as_boolean(value, field)
            case "bytesValue" | "bytes_value":
                return as_bytes(value, field)
            case "arrayValue" | "array_value" | "kvlistValue" | "kvlist_value":
                if depth >= limits.NESTING:
                    raise BadRecord(TOO_DEEP)
                items = as_list(as_object(value, field).get("values"), field)
                if field.startswith("array"):
                    return [_value(item, depth + 1) for item in items]
                return read_attributes(items, depth + 1)
    return None


def _int64(value: Any, name: str) -> int | str:
    """A number beyond 64 bits is kept as its digits, as the recorder keeps one."""
    number = as_integer(value, name, -(10**40), 10**40)
    return number if -(2**63) <= number < 2**63 else str(number)


def _event(source: Any) -> Event:
    event = _fields(source, "an event")
    return Event(
        as_text(event.get("name"), "an event's name"),
        as_integer(event.get("timeUnixNano"), "timeUnixNano"),
        read_attributes(event.get("attributes")),
        those_set({"dropped_attributes_count": _count(event, "droppedAttributesCount")}),
    )


def _link(source: Any) -> Link:
    link = _fields(source, "a link")
    return Link(
        as_id(link.get("traceId"), "a link's traceId", 32),
        as_id(link.get("spanId"), "a link's spanId", 16),
        read_attributes(link.get("attributes")),
        _extra({name: link.get(name) for name in ("flags", "traceState", "droppedAttributesCount")}),
    )


def _extra(fields: dict[str, Any]) -> dict[str, Any]:
    extra: dict[str, Any] = {ours: _count(fields, name) for name, ours in _COUNTS.items() if fields.get(name)}
    extra["trace_state"] = as_text(fields.get("traceState"), "traceState")
    return those_set(extra)


def _count(fields: dict[str, Any], name: str) -> int:
    return as_integer(fields.get(name), name, 0, 2**32 - 1)


def _entity(source: Any) -> dict[str, Any]:
    try:
        return MessageToDict(ParseDict(as_object(source, "entityRefs"), EntityRef(), ignore_unknown_fields=True))
    except (ParseError, ValueError, TypeError):
        raise BadRecord("the resource's entityRefs cannot be read") from None


def _enum(value: Any, name: str, members: tuple[str, ...]) -> int:
    if isinstance(value, str) and (member := value.rpartition("_")[2].lower()) in members:
        return members.index(member)
    return as_integer(value, name, -(2**31), 2**31 - 1)


def _fields(source: Any, name: str) -> dict[str, Any]:
    """An object, with its field names in OTLP's lowerCamelCase."""
    fields = as_object(source, name)
    return {_camel(key[:64]): value for key, value in fields.items()} if "_" in "".join(fields) else fields


@lru_cache(maxsize=128)
def _camel(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)
