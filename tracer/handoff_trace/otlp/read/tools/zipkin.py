"""Zipkin's JSON, version 2: its UI's download and its API's answers."""

from collections.abc import Iterator
from typing import Any

from handoff_trace.otlp.read.json_fields import as_integer, as_list, as_object, as_text
from handoff_trace.otlp.read.records import those_set
from handoff_trace.otlp.read.tools.plain import kind_of, plain_attributes, plain_span, status_of, unpacked
from handoff_trace.spans.span import Event, Span

_FIELDS = ("localEndpoint", "remoteEndpoint", "timestamp", "tags", "annotations")


def is_span(source: dict[str, Any]) -> bool:
    return "traceId" in source and "id" in source and any(field in source for field in _FIELDS)


def trace_key(source: dict[str, Any]) -> str:
    return str(source["traceId"])


def joined(spans: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Zipkin lets a server share its client's span id, and a span come in parts. Each later one becomes a child."""
    earliest = min((span["timestamp"] for span in spans if type(span.get("timestamp")) is int), default=None)
    met: dict[str, list[dict[str, Any]]] = {}
    for span in sorted(spans, key=lambda span: (bool(span.get("shared")), span.get("kind") == "SERVER")):
        if span not in (others := met.setdefault(str(span["id"]), [])):
            others.append(span)
            moved = {"id": f"{span['id']}/{len(others)}", "parentId": span["id"]} if len(others) > 1 else {}
            yield {"timestamp": earliest} | span | moved


def read_span(source: dict[str, Any]) -> Span:
    tags = dict(as_object(source.get("tags"), "tags"))
    error, code = tags.pop("error", None), tags.pop("otel.status_code", None)
    names = {part: [tags.pop(f"otel.{of}.{part}", "") for of in ("scope", "library")] for part in ("name", "version")}
    start = as_integer(source.get("timestamp"), "timestamp")
    service = as_object(source.get("localEndpoint"), "localEndpoint").get("serviceName")
    return plain_span(
        trace=source["traceId"],
        span=source["id"],
        parent=source.get("parentId"),
        name=source.get("name"),
        start=[0, start * 1000] if start else None,
        end=[0, (start + as_integer(source.get("duration"), "duration")) * 1000],
        attributes=tags,
        otel_kind=kind_of(source.get("kind")),
        status=status_of(code) if error is None else "error",
        status_message=str(error or ""),
        events=tuple(
            _event(as_object(one, "an annotation")) for one in as_list(source.get("annotations"), "annotations")
        ),
        resource=those_set({"service.name": as_text(service, "serviceName")}),
        scope=those_set({part: str(new or old) for part, (new, old) in names.items()}),
    )


def _event(annotation: dict[str, Any]) -> Event:
    """OpenTelemetry's exporters write an event with attributes as `{"name": {...}}`, some without the outer braces."""
    text = as_text(annotation.get("value"), "an annotation's value")
    time_ns = as_integer(annotation.get("timestamp"), "an annotation's timestamp") * 1000
    event = unpacked(f"{{{text}}}" if text.startswith('"') else text)
    if isinstance(event, dict) and len(event) == 1 and isinstance(attributes := next(iter(event.values())), dict):
        return Event(next(iter(event)), time_ns, plain_attributes(attributes))
    return Event(text, time_ns)
