"""Spans as an OTLP protobuf request."""

from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from handoff_trace.otlp.read.records import STATUS_CODES
from handoff_trace.otlp.write.outgoing import by_origin
from handoff_trace.spans.json_text import encodable
from handoff_trace.spans.span import Attributes, Span

_LINK_FIELDS = ("flags", "trace_state", "dropped_attributes_count")
_SPAN_FIELDS = (*_LINK_FIELDS, "dropped_events_count", "dropped_links_count")


def to_protobuf(spans: Iterable[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    for group in by_origin(spans):
        scope, extra = group[0].scope, group[0].extra
        outer = request.resource_spans.add(schema_url=extra.get("resource_schema_url"))
        outer.resource.dropped_attributes_count = extra.get("resource_dropped_attributes_count", 0)
        _add_attributes(outer.resource.attributes, group[0].resource)
        for entity in extra.get("resource_entity_refs", ()):
            ParseDict(entity, outer.resource.entity_refs.add())
        scoped = outer.scope_spans.add(schema_url=encodable(scope.get("schema_url", "")))
        scoped.scope.name = encodable(scope.get("name", ""))
        scoped.scope.version = encodable(scope.get("version", ""))
        scoped.scope.dropped_attributes_count = scope.get("dropped_attributes_count", 0)
        _add_attributes(scoped.scope.attributes, scope.get("attributes", {}))
        for span in group:
            _add_span(scoped.spans, span)
    return request.SerializeToString()


def _add_span(spans: Any, span: Span) -> None:
    message = spans.add(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_id or ""),
        name=encodable(span.name),
        kind=span.otel_kind,
        start_time_unix_nano=span.start_ns,
        end_time_unix_nano=span.end_ns,
        status={"code": STATUS_CODES.index(span.status), "message": encodable(span.status_message)},
        **_among(span.extra, _SPAN_FIELDS),
    )
    _add_attributes(message.attributes, span.attributes)
    for event in span.events:
        rare = _among(event.extra, ("dropped_attributes_count",))
        added = message.events.add(name=encodable(event.name), time_unix_nano=event.time_ns, **rare)
        _add_attributes(added.attributes, event.attributes)
    for link in span.links:
        rare = _among(link.extra, _LINK_FIELDS)
        added = message.links.add(trace_id=bytes.fromhex(link.trace_id), span_id=bytes.fromhex(link.span_id), **rare)
        _add_attributes(added.attributes, link.attributes)


def _among(extra: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in extra.items() if name in names}


def _add_attributes(pairs: Any, attributes: Attributes) -> None:
    for key, value in attributes.items():
        _set_value(pairs.add(key=encodable(key)).value, value)


def _set_value(target: AnyValue, value: Any) -> None:
    if isinstance(value, str):
        target.string_value = encodable(value)
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int) and -(2**63) <= value < 2**63:
        target.int_value = value
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, bytes):
        target.bytes_value = value
    elif isinstance(value, Mapping):
        target.kvlist_value.SetInParent()
        _add_attributes(target.kvlist_value.values, value)
    elif isinstance(value, list | tuple):
        target.array_value.SetInParent()
        for item in value:
            _set_value(target.array_value.values.add(), item)
    elif value is None:
        target.SetInParent()
    else:
        target.string_value = str(value)
