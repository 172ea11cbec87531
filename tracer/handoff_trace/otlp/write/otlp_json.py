"""Spans as OTLP/JSON."""

import base64
import contextlib
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from handoff_trace.otlp.read.records import STATUS_CODES, those_set
from handoff_trace.otlp.write.outgoing import by_origin
from handoff_trace.spans.json_text import without_surrogates
from handoff_trace.spans.span import Attributes, Span

_RARE = {
    "flags": "flags",
    "trace_state": "traceState",
    "dropped_attributes_count": "droppedAttributesCount",
    "dropped_events_count": "droppedEventsCount",
    "dropped_links_count": "droppedLinksCount",
}


def json_bytes(value: Any) -> bytes:
    # It is four times as fast, but absent from some traced programs, and refuses surrogates.
    with contextlib.suppress(ImportError, ValueError):
        import pydantic_core

        return pydantic_core.to_json(value)
    return json.dumps(without_surrogates(value), ensure_ascii=False, separators=(",", ":")).encode()


def to_json(spans: Iterable[Span]) -> bytes:
    """One export request."""
    return json_bytes({"resourceSpans": resource_spans(spans)})


def resource_spans(spans: Iterable[Span]) -> list[dict[str, Any]]:
    return [
        resource_fields(group[0]) | {"scopeSpans": [scope_fields(group[0]) | {"spans": list(map(span_fields, group))}]}
        for group in by_origin(spans)
    ]


def resource_fields(span: Span) -> dict[str, Any]:
    resource = {
        "attributes": _attributes(span.resource),
        "droppedAttributesCount": span.extra.get("resource_dropped_attributes_count"),
        "entityRefs": span.extra.get("resource_entity_refs"),
    }
    return {"resource": those_set(resource)} | those_set({"schemaUrl": span.extra.get("resource_schema_url")})


def scope_fields(span: Span) -> dict[str, Any]:
    scope = {
        "name": span.scope.get("name"),
        "version": span.scope.get("version"),
        "attributes": _attributes(span.scope.get("attributes", {})),
        "droppedAttributesCount": span.scope.get("dropped_attributes_count"),
    }
    return {"scope": those_set(scope)} | those_set({"schemaUrl": span.scope.get("schema_url")})


def span_fields(span: Span) -> dict[str, Any]:
    status: dict[str, Any] = {} if span.status == "unset" else {"code": STATUS_CODES.index(span.status)}
    if span.status_message:
        status["message"] = span.status_message
    fields: dict[str, Any] = {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "name": span.name,
        "kind": span.otel_kind,
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(span.end_ns or 0),
        "status": status,
    }
    if span.parent_id:
        fields["parentSpanId"] = span.parent_id
    if span.attributes:
        fields["attributes"] = _attributes(span.attributes)
    if span.events:
        fields["events"] = [
            {"timeUnixNano": str(e.time_ns), "name": e.name, "attributes": _attributes(e.attributes), **_rare(e.extra)}
            for e in span.events
        ]
    if span.links:
        fields["links"] = [
            {"traceId": k.trace_id, "spanId": k.span_id, "attributes": _attributes(k.attributes), **_rare(k.extra)}
            for k in span.links
        ]
    return fields | _rare(span.extra) if span.extra else fields


def _rare(extra: Mapping[str, Any]) -> dict[str, Any]:
    return {_RARE[name]: value for name, value in extra.items() if name in _RARE}


def _attributes(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue" if -(2**63) <= value < 2**63 else "stringValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value if math.isfinite(value) else json.dumps(value)}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _attributes(value)}}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {}
