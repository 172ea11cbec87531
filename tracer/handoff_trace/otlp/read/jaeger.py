"""Jaeger's JSON, from its UI's download or its query API, as spans."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from handoff_trace.otlp import marks
from handoff_trace.otlp.read import otlp_json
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
from handoff_trace.otlp.read.records import NO_SPAN, BadRecord, Incoming, Unread, admit, those_set
from handoff_trace.spans import keys
from handoff_trace.spans.span import Event, Link, Span, StatusCode

# Tags in which Jaeger keeps what are fields in OTLP.
FIELD_TAGS = frozenset(
    {
        "span.kind",
        "error",
        "otel.status_code",
        "otel.status_description",
        "otel.scope.name",
        "otel.scope.version",
        "otel.library.name",
        "otel.library.version",
        "w3c.tracestate",
        "internal.span.format",
        marks.EXACT,
    }
)
# Jaeger turns a list into its JSON text. These are known to have been lists.
LIST_TAGS = (keys.PRODUCERS, keys.STEP_READS, keys.FINISH_REASONS, keys.SCORE_FLAGS)


def is_trace(source: dict[str, Any]) -> bool:
    spans = source.get("spans")
    first = spans[0] if isinstance(spans, list) and spans else None
    is_jaegers = "processes" in source or "traceID" in source or (isinstance(first, dict) and "spanID" in first)
    return is_jaegers and "spans" in source


def reported_errors(answer: dict[str, Any], line: int) -> Iterator[Unread]:
    errors = answer.get("errors")
    for error in errors if isinstance(errors, list) else ():
        message = error.get("msg") if isinstance(error, dict) else None
        yield Unread(f"line {line}", f"Jaeger reported an error: {message[:200] if isinstance(message, str) else '?'}")


def read_jaeger_trace(trace: dict[str, Any], line: int) -> Iterator[Incoming]:
    """One member of `data`."""
    processes = as_object(trace.get("processes"), "processes")
    resources = {name: _resource(process) for name, process in processes.items()}
    for at, source in spans_in(trace, line):
        try:
            yield admit(_span(as_object(source, "a span"), resources))
        except BadRecord as error:
            yield Unread(f"line {at}", str(error), one_span=True)


def _span(source: dict[str, Any], resources: dict[str, dict[str, Any]]) -> Span:
    attributes = _tags(source.get("tags"))
    fields = {tag: attributes.pop(tag) for tag in FIELD_TAGS.intersection(attributes)}
    if not isinstance(fields.get("error", False), bool) and fields["error"] not in ("true", "false"):
        attributes["error"] = fields["error"]
    trace_id = as_id(source.get("traceID"), "traceID", 32, padded=True)
    parent, links = _references(source, trace_id)
    start = as_integer(source.get("startTime"), "startTime") * 1000
    kind = str(fields.get("span.kind", "internal")).lower()
    scope = {
        part: str(fields.get(f"otel.scope.{part}") or fields.get(f"otel.library.{part}") or "")
        for part in ("name", "version")
    }
    span = Span(
        run_id="",
        trace_id=trace_id,
        span_id=as_id(source.get("spanID"), "spanID", 16, padded=True),
        parent_id=parent,
        name=as_text(source.get("operationName"), "operationName"),
        otel_kind=otlp_json.SPAN_KINDS.index(kind) if kind in otlp_json.SPAN_KINDS else 0,
        start_ns=start,
        end_ns=start + as_integer(source.get("duration"), "duration") * 1000,
        status=_status(fields),
        status_message=str(fields.get("otel.status_description", "")),
        attributes=attributes,
        events=tuple(map(_event, as_list(source.get("logs"), "logs"))),
        links=links,
        resource=resources.get(as_text(source.get("processID"), "processID")) or _resource(source.get("process")),
        scope=those_set(scope),
        extra=those_set({"trace_state": str(fields.get("w3c.tracestate", ""))}),
    )
    return _made_exact(span, fields[marks.EXACT]) if marks.EXACT in fields else span


def _made_exact(span: Span, tag: Any) -> Span:
    """The tag is the span in OTLP/JSON, less the attributes and resource that Jaeger's model holds as they are."""
    try:
        patch = as_object(json.loads(as_text(tag, marks.EXACT)), marks.EXACT)
    except (ValueError, RecursionError):
        raise bad(marks.EXACT, tag, "JSON") from None
    outer, scoped = as_object(patch.get("outer"), marks.EXACT), as_object(patch.get("scoped"), marks.EXACT)
    exact = otlp_json.read_span(patch, otlp_json.read_origin(outer, scoped))
    return replace(
        exact,
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=span.parent_id,
        name=span.name,
        attributes={**span.attributes, **exact.attributes},
        resource=exact.resource if "resource" in outer else span.resource,
    )


def _status(fields: dict[str, Any]) -> StatusCode:
    code = str(fields.get("otel.status_code", "")).lower()
    if code == "error" or fields.get("error") in (True, "true"):
        return "error"
    return "ok" if code == "ok" else "unset"


def _references(source: dict[str, Any], trace_id: str) -> tuple[str | None, tuple[Link, ...]]:
    parent = as_id(source.get("parentSpanID"), "parentSpanID", 16, padded=True)
    links = []
    for reference in as_list(source.get("references"), "references"):
        reference = as_object(reference, "a reference")
        link = Link(
            as_id(reference.get("traceID"), "a reference's traceID", 32, padded=True),
            as_id(reference.get("spanID"), "a reference's spanID", 16, padded=True),
        )
        if reference.get("refType") == "CHILD_OF" and link.trace_id == trace_id and parent in (NO_SPAN, link.span_id):
            parent = link.span_id
        else:
            links.append(link)
    return None if parent == NO_SPAN else parent, tuple(links)


def _event(source: Any) -> Event:
    log = as_object(source, "a log")
    attributes = _tags(log.get("fields"))
    name = attributes.pop("event") if isinstance(attributes.get("event"), str) else ""
    return Event(name, as_integer(log.get("timestamp"), "a log's timestamp") * 1000, attributes)


def _resource(source: Any) -> dict[str, Any]:
    process = as_object(source, "a process")
    return those_set({"service.name": as_text(process.get("serviceName"), "serviceName")}) | _tags(process.get("tags"))


def _tags(tags: Any) -> dict[str, Any]:
    attributes = {}
    for tag in as_list(tags, "tags"):
        tag = as_object(tag, "a tag")
        key, value = as_text(tag.get("key"), "a tag's key"), tag.get("value")
        attributes[key] = _restored_list(value) if key in LIST_TAGS else _value(value, str(tag.get("type")).lower())
    return attributes


def _value(value: Any, kind: str) -> Any:
    match kind:
        case "int64":
            return as_integer(value, "an int64 tag", -(2**63), 2**63 - 1)
        case "float64":
            return as_float(value, "a float64 tag")
        case "bool":
            return as_boolean(value, "a bool tag")
        case "binary":
            return as_bytes(value, "a binary tag")
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value


def _restored_list(value: Any) -> Any:
    try:
        items = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
    return items if isinstance(items, list) and all(isinstance(item, str) for item in items) else _value(value, "")
