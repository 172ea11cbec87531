"""OpenTelemetry's own spans as JSON: what Python's console exporter prints, and what JavaScript and Strands dump."""

from typing import Any

from handoff_trace.otlp.read.json_fields import as_list, as_object, as_text
from handoff_trace.otlp.read.records import those_set
from handoff_trace.otlp.read.tools.plain import (
    any_id,
    first_of,
    kind_of,
    plain_attributes,
    plain_events,
    plain_span,
    status_of,
)
from handoff_trace.spans.span import Link, Span

_CONTEXTS = ("context", "spanContext", "_spanContext")


def is_span(source: dict[str, Any]) -> bool:
    has_ids = isinstance(first_of(source, *_CONTEXTS), dict) or "traceId" in source or "span_id" in source
    return has_ids and "attributes" in source and first_of(source, "start_time", "startTime") is not None


def read_span(source: dict[str, Any]) -> Span:
    trace, span = _ids(source)
    parent = first_of(source, "parent_id", "parent_span_id", "parentSpanId", "parentId", "parent", "parentSpanContext")
    status, resource = as_object(source.get("status"), "status"), as_object(source.get("resource"), "resource")
    scope = as_object(first_of(source, "instrumentation_scope", "instrumentationScope", "scope"), "the scope")
    return plain_span(
        trace=trace,
        span=span,
        parent=_ids(parent)[1] if isinstance(parent, dict) else parent,
        name=source.get("name"),
        start=first_of(source, "start_time", "startTime"),
        end=first_of(source, "end_time", "endTime"),
        attributes=source["attributes"],
        otel_kind=kind_of(source.get("kind")),
        status=status_of(first_of(status, "status_code", "code")),
        status_message=as_text(first_of(status, "description", "message"), "the status message"),
        events=plain_events(first_of(source, "events", "span_events")),
        links=tuple(_link(as_object(link, "a link")) for link in as_list(source.get("links"), "links")),
        # Before Python's SDK 1.12, the resource was its attributes.
        resource=plain_attributes(resource.get("attributes", resource)),
        scope=those_set({part: as_text(scope.get(part), f"the scope's {part}") for part in ("name", "version")}),
    )


def _ids(source: dict[str, Any]) -> tuple[Any, Any]:
    context = as_object(first_of(source, *_CONTEXTS), "context") or source
    return first_of(context, "trace_id", "traceId"), first_of(context, "span_id", "spanId", "id")


def _link(source: dict[str, Any]) -> Link:
    trace, span = _ids(source)
    ids = any_id(trace, "a link's trace id", 32), any_id(span, "a link's span id", 16)
    return Link(*ids, plain_attributes(source.get("attributes")))
