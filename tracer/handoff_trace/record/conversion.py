"""A span of the OpenTelemetry SDK, ours or the application's, as a stored span."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from handoff_trace.spans import keys
from handoff_trace.spans.span import Attributes, Event, Link, Span, StatusCode, make_span

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

_STATUS: dict[str, StatusCode] = {"UNSET": "unset", "OK": "ok", "ERROR": "error"}


def from_sdk(
    source: "ReadableSpan",
    attributes: Attributes,
    resource: Attributes,
    scope: Attributes,
    events: Sequence[Event] = (),
) -> Span:
    """`attributes` include the run's id, so that an export keeps it."""
    context, parent, status = source.get_span_context(), source.parent, source.status
    assert context is not None
    return make_span(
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
        events=(*[Event(str(e.name), e.timestamp, dict(e.attributes or {})) for e in source.events], *events),
        links=tuple(
            [
                Link(f"{k.context.trace_id:032x}", f"{k.context.span_id:016x}", dict(k.attributes or {}))
                for k in source.links
            ]
        ),
        resource=resource,
        scope=scope,
    )
