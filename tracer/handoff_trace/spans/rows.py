"""A span as a journal line and as a database row.

JSON has no bytes and no non-finite floats, so those are tagged: `{"$bytes": base64}` and `{"$float": "nan"}`.
A dict that would read as a tag is wrapped in `{"$map": ...}`.
"""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from handoff_trace.spans import keys
from handoff_trace.spans.span import Event, Link, Span

COLUMNS = (
    "run_id, trace_id, span_id, parent_id, name, otel_kind, start_ns, end_ns, status, status_message, "
    "attributes, events, links, resource, scope, extra"
)
_TAGS = frozenset({"$bytes", "$float", "$map"})
_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), check_circular=False).encode


def encodable(text: str) -> str:
    """The text with each lone surrogate spelled as an escape; UTF-8, protobuf and DuckDB all refuse them."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def to_line(span: Span, recording_id: str) -> bytes:
    kind = span.attributes.get(keys.KIND)
    row = {
        "recording_id": recording_id,
        "run_id": span.run_id,
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_id": span.parent_id,
        "name": span.name,
        "kind": kind if isinstance(kind, str) else None,
        "otel_kind": span.otel_kind,
        "start_ns": span.start_ns,
        "end_ns": span.end_ns,
        "status": span.status,
        "status_message": span.status_message,
        "attributes": _tag(span.attributes),
        "events": [
            {"name": e.name, "time_ns": e.time_ns, "attributes": _tag(e.attributes), **e.extra} for e in span.events
        ],
        "links": [
            {"trace_id": k.trace_id, "span_id": k.span_id, "attributes": _tag(k.attributes), **k.extra}
            for k in span.links
        ],
        "resource": _tag(span.resource),
        "scope": _tag(span.scope),
        "extra": _tag(span.extra),
    }
    try:
        return _dumps(row).encode() + b"\n"
    except UnicodeEncodeError:
        return _dumps(without_surrogates(row)).encode() + b"\n"


def from_row(row: Sequence[Any]) -> Span:
    """Rebuild a span from the values of COLUMNS."""
    run_id, trace_id, span_id, parent_id, name, otel_kind, start_ns, end_ns, status, message = row[:10]
    attributes, events, links, resource, scope, extra = map(_load, row[10:])
    return Span(
        run_id=run_id,
        trace_id=trace_id,
        span_id=span_id,
        parent_id=parent_id,
        name=name,
        otel_kind=otel_kind,
        start_ns=start_ns,
        end_ns=end_ns,
        status=status,
        status_message=message,
        attributes=attributes,
        events=tuple(Event(e.pop("name"), e.pop("time_ns"), e.pop("attributes"), e) for e in events),
        links=tuple(Link(k.pop("trace_id"), k.pop("span_id"), k.pop("attributes"), k) for k in links),
        resource=resource,
        scope=scope,
        extra=extra,
    )


def _tag(value: Any) -> Any:
    if isinstance(value, Mapping):
        tagged = {key: item if type(item) is str else _tag(item) for key, item in value.items()}
        return {"$map": tagged} if len(tagged) == 1 and not _TAGS.isdisjoint(tagged) else tagged
    if isinstance(value, list | tuple):
        return [_tag(item) for item in value]
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    return value


def _load(text: str) -> Any:
    value = json.loads(text)
    return _untag(value) if '{"$' in text else value


def _untag(value: Any) -> Any:
    if isinstance(value, list):
        return [_untag(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1:
        if "$bytes" in value:
            return base64.b64decode(value["$bytes"])
        if "$float" in value:
            return float(value["$float"])
        value = value.get("$map", value)
    return {key: _untag(item) for key, item in value.items()}


def without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {encodable(key): without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_surrogates(item) for item in value]
    return encodable(value) if isinstance(value, str) else value
