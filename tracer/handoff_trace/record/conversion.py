"""A span of the OpenTelemetry SDK, ours or the application's, as a stored span."""

from typing import TYPE_CHECKING, Any

from handoff_trace.spans import keys
from handoff_trace.spans.span import Attributes, Event, Link, Span, StatusCode

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

_STATUS: dict[str, StatusCode] = {"UNSET": "unset", "OK": "ok", "ERROR": "error"}


def from_sdk(source: "ReadableSpan", resource: Attributes, scope: Attributes, run_id: str | None = None) -> Span:
    """`run_id` is for the application's spans. It goes among the attributes, so that an export keeps it."""
    context, parent, status = source.get_span_context(), source.parent, source.status
    assert context is not None
    attributes = _copy(source.attributes)
    extra = {}
    if run_id:
        attributes[keys.RUN_ID] = run_id
        dropped = {
            "dropped_attributes_count": source.dropped_attributes,
            "dropped_events_count": source.dropped_events,
            "dropped_links_count": source.dropped_links,
        }
        extra = {name: count for name, count in dropped.items() if count}
    return Span(
        run_id=attributes[keys.RUN_ID],
        trace_id=f"{context.trace_id:032x}",
        span_id=f"{context.span_id:016x}",
        parent_id=f"{parent.span_id:016x}" if parent else None,
        name=str(source.name),
        otel_kind=source.kind._value_ + 1,
        start_ns=source.start_time or 0,
        end_ns=source.end_time,
        status=_STATUS[status.status_code._name_],
        status_message=status.description or "",
        attributes=attributes,
        events=tuple([Event(str(e.name), e.timestamp, _copy(e.attributes)) for e in source.events]),
        links=tuple(
            [Link(f"{k.context.trace_id:032x}", f"{k.context.span_id:016x}", _copy(k.attributes)) for k in source.links]
        ),
        resource=resource,
        scope=scope,
        extra=extra,
    )


def _copy(attributes: Any) -> dict[str, Any]:
    # Several times as fast as reading the SDK's mapping key by key.
    return dict(attributes.copy()) if attributes is not None else {}
