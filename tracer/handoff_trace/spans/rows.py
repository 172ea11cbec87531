"""A span as a journal line and as a database row.

JSON has no bytes and no non-finite floats, so those are tagged: `{"$bytes": base64}` and `{"$float": "nan"}`.
A dict that would read as a tag is wrapped in `{"$map": ...}`.
"""

import base64
import contextlib
import functools
import json
import math
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from handoff_trace.spans import keys
from handoff_trace.spans.json_text import encodable
from handoff_trace.spans.pieces import PIECE
from handoff_trace.spans.span import Event, Link, Span, make_span

COLUMNS = (
    "run_id, trace_id, span_id, parent_id, name, otel_kind, start_ns, end_ns, status, status_message, "
    "attributes, events, links, resource, scope, extra"
)
_TAGS = frozenset({"$bytes", "$float", "$map"})
_PLAIN = frozenset({str, bool, type(None)})
_MANY = 100
_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), check_circular=False).encode
_quote = json.encoder.encode_basestring
_SURROGATE = re.compile("[\ud800-\udfff]")
_last_origin: tuple[object, object, str] = (None, None, "")


def to_lines(spans: Sequence[Span], recording_id: str) -> bytes:
    """A journal line for each span."""
    if len(spans) >= _MANY or "pydantic_core" in sys.modules:
        # It is three times as fast, but is slow to import, absent from some programs, and refuses surrogates.
        with contextlib.suppress(ImportError, ValueError):
            from pydantic_core import to_json

            return b"".join([_to_line(span, to_json(_tag_map(span.attributes)), recording_id) for span in spans])
    return b"".join([_to_line(span, _encoded(_spelled_map(span.attributes)), recording_id) for span in spans])


def _to_line(span: Span, attributes: bytes, recording_id: str) -> bytes:
    """Written out by hand because every recorded span waits for it, and `json.dumps` takes twice as long."""
    kind = span.attributes.get(keys.KIND)
    # No attribute can make a span pass for a piece.
    kind = PIECE if PIECE in span.extra else None if kind == PIECE else kind
    head = (
        f'{{"recording_id":{_quote(recording_id)},"run_id":{_quote(span.run_id)},"trace_id":{_quote(span.trace_id)},'
        f'"span_id":{_quote(span.span_id)},"parent_id":{"null" if span.parent_id is None else _quote(span.parent_id)},'
        f'"name":{_quote(span.name)},"kind":{_quote(kind) if isinstance(kind, str) else "null"},'
        f'"otel_kind":{span.otel_kind:d},"start_ns":{span.start_ns},'
        f'"end_ns":{"null" if span.end_ns is None else span.end_ns},"status":"{span.status}",'
        f'{_origin(span)}{_rare_fields(span)},"attributes":'
    )
    return b"%b%b}\n" % (_encoded(head), attributes)


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub(lambda match: f"\\{encodable(match[0])}", text).encode()


def _spelled_map(attributes: Mapping[str, Any]) -> str:
    if len(attributes) == 1:
        return _dumps(_tag_map(attributes))
    pairs = [
        f"{_quote(key)}:{_quote(value) if type(value) is str else _spelled(value)}" for key, value in attributes.items()
    ]
    return f"{{{','.join(pairs)}}}"


def _spelled(value: Any) -> str:
    if type(value) is list and {*map(type, value)} == {str}:
        return f"[{','.join(map(_quote, value))}]"
    return str(value) if type(value) is int and 0 <= value < 2**63 else _dumps(_tag(value))


def _origin(span: Span) -> str:
    """Spans that follow each other mostly share these two objects, and nothing changes them."""
    global _last_origin
    resource, scope, text = _last_origin
    if span.resource is not resource or span.scope is not scope:
        text = f'"resource":{_dumps(_tag_map(span.resource))},"scope":{_dumps(_tag_map(span.scope))}'
        _last_origin = span.resource, span.scope, text
    return text


def _rare_fields(span: Span) -> str:
    """Those that are empty are left out."""
    fields: dict[str, Any] = {}
    if span.status_message:
        fields["status_message"] = span.status_message
    if span.events:
        fields["events"] = _events(span)
    if span.links:
        fields["links"] = [
            {"trace_id": k.trace_id, "span_id": k.span_id, "attributes": _tag_map(k.attributes), **k.extra}
            for k in span.links
        ]
    if span.extra:
        fields["extra"] = _tag_map(span.extra)
    return f",{_dumps(fields)[1:-1]}" if fields else ""


def _events(span: Span) -> list[dict[str, Any]]:
    return [
        {"name": e.name, "time_ns": e.time_ns, "attributes": _tag_map(e.attributes), **e.extra} for e in span.events
    ]


def json_columns(span: Span) -> tuple[str, str]:
    """The columns `attributes` and `events`, for a span that was read from a store."""
    return _dumps(_tag_map(span.attributes)), _dumps(_events(span))


def from_row(row: Sequence[Any]) -> Span:
    """Rebuild a span from the values of COLUMNS, which are in the order of its fields."""
    attributes, events, links, resource, scope, extra = row[10:]
    return make_span(
        *row[:10],
        _load(attributes),
        () if events == "[]" else tuple(map(_event, _items(events))),
        () if links == "[]" else tuple(map(_link, _items(links))),
        _load_shared(resource),
        _load_shared(scope),
        _load_shared(extra),
    )


def _event(fields: dict[str, Any]) -> Event:
    return Event(fields.pop("name", ""), fields.pop("time_ns", 0), fields.pop("attributes", {}), fields)


def _link(fields: dict[str, Any]) -> Link:
    return Link(fields.pop("trace_id", ""), fields.pop("span_id", ""), fields.pop("attributes", {}), fields)


def _tag_map(values: Mapping[str, Any]) -> Any:
    tagged = values
    if type(values) is not dict or not _PLAIN.issuperset(map(type, values.values())):
        tagged = {key: item if type(item) in _PLAIN else _tag(item) for key, item in values.items()}
    return {"$map": tagged} if len(tagged) == 1 and not _TAGS.isdisjoint(tagged) else tagged


def _tag(value: Any) -> Any:
    if isinstance(value, int):
        # OTLP's integers have 64 bits.
        return value if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(float(value))}
    if isinstance(value, list | tuple):
        return [item if type(item) in _PLAIN else _tag(item) for item in value]
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    return _tag_map(value) if isinstance(value, Mapping) else value


@functools.cache
def _parser() -> Callable[[str], Any]:
    """pydantic's is twice as fast. A program under `exec` reads its workers' spans too, and may not have it."""
    try:
        from pydantic_core import from_json
    except ImportError:
        return json.loads

    def parse(text: str) -> Any:
        try:
            return from_json(text)
        except ValueError:
            # It refuses what is nested deeply.
            return json.loads(text)

    return parse


def _load(text: str) -> Any:
    value = _parser()(text)
    return _untag(value) if '{"$' in text else value


# Most spans have the same few resources and scopes, and share one copy of each.
_load_shared = functools.lru_cache(32)(_load)


def _items(text: str) -> list[dict[str, Any]]:
    return [item for item in _load(text) if isinstance(item, dict)]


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
