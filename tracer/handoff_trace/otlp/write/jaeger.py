"""Spans as the JSON that Jaeger's UI loads."""

import base64
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from handoff_trace.otlp import marks
from handoff_trace.otlp.read.jaeger import FIELD_TAGS, LIST_TAGS
from handoff_trace.otlp.read.otlp_json import SPAN_KINDS
from handoff_trace.otlp.read.records import those_set
from handoff_trace.otlp.write.otlp_json import json_bytes, resource_fields, scope_fields, span_fields
from handoff_trace.spans.span import Attributes, Span

_TYPES = {str: "string", bool: "bool", int: "int64", float: "float64"}


def service_name(span: Span) -> str:
    return str(span.resource.get("service.name") or "unknown_service")


def jaeger_trace(spans: Sequence[Span]) -> dict[str, Any]:
    """One member of `data`, from the spans of one trace."""
    process_ids: dict[str, str] = {}
    processes, members = {}, []
    for span in spans:
        process_id = process_ids.setdefault(repr(span.resource), f"p{len(process_ids) + 1}")
        if process_id not in processes:
            tags = _tags({key: value for key, value in span.resource.items() if key != "service.name"})
            processes[process_id] = {"serviceName": service_name(span), "tags": tags}
        members.append(_span(span, process_id))
    return {"traceID": spans[0].trace_id, "spans": members, "processes": processes}


def _span(span: Span, process_id: str) -> dict[str, Any]:
    parents = [("CHILD_OF", span.trace_id, span.parent_id)] if span.parent_id else []
    references = parents + [("FOLLOWS_FROM", link.trace_id, link.span_id) for link in span.links]
    fields = {
        "span.kind": SPAN_KINDS[span.otel_kind] if 0 < span.otel_kind < len(SPAN_KINDS) else None,
        "error": span.status == "error",
        "otel.status_code": span.status != "unset" and span.status.upper(),
        "otel.status_description": span.status_message,
        "otel.scope.name": span.scope.get("name"),
        "otel.scope.version": span.scope.get("version"),
        marks.EXACT: _exact(span),
    }
    return {
        "traceID": span.trace_id,
        "spanID": span.span_id,
        "operationName": span.name,
        "references": [{"refType": kind, "traceID": trace, "spanID": to} for kind, trace, to in references],
        "startTime": span.start_ns // 1000,
        "duration": max(0, (span.end_ns or 0) - span.start_ns) // 1000,
        "tags": _tags({**span.attributes, **those_set(fields)}),
        "logs": [
            {"timestamp": event.time_ns // 1000, "fields": _tags({"event": event.name, **event.attributes})}
            for event in span.events
        ],
        "processID": process_id,
    }


def _exact(span: Span) -> str:
    """The span in OTLP/JSON, less what Jaeger's model gives back unchanged."""
    attributes = {key: value for key, value in span.attributes.items() if key in FIELD_TAGS or not _fits(key, value)}
    events = tuple(event for event in span.events if event.name != marks.LOSS or marks.LOSS_KIND not in span.attributes)
    patch = span_fields(replace(span, parent_id=None, attributes=attributes, events=events))
    for name in ("traceId", "spanId", "name"):
        del patch[name]
    patch["scoped"] = scope_fields(span)
    is_plain = span.resource.get("service.name") == service_name(span) and all(
        _fits(key, value) for key, value in span.resource.items()
    )
    if not is_plain or any(name.startswith("resource_") for name in span.extra):
        patch["outer"] = resource_fields(span)
    return json_bytes(patch).decode()


def _fits(key: str, value: Any) -> bool:
    if type(value) in (int, float):
        # Jaeger's UI reads numbers as JavaScript does.
        return math.isfinite(value) and abs(value) < 2**53
    return type(value) in _TYPES and key not in LIST_TAGS


def _tags(attributes: Attributes) -> list[dict[str, Any]]:
    tags = []
    for key, value in attributes.items():
        if _fits(key, value) or isinstance(value, str):
            kind = _TYPES[type(value)]
        elif isinstance(value, bytes):
            kind, value = "binary", base64.b64encode(value).decode()
        else:
            kind, value = "string", json.dumps(value, ensure_ascii=False, default=repr)
        tags.append({"key": key, "type": kind, "value": value})
    return tags
