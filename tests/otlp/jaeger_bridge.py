"""OTLP in front of a Jaeger that predates it: each request is encoded again as Jaeger's Thrift batch.

It shares no code with the product.
"""

import json
import struct

import httpx

from tests.otlp.mock_endpoint import OK

BOOL, DOUBLE, I32, I64, STRING, STRUCT, LIST = 2, 4, 8, 10, 11, 12, 15
FOLLOWS_FROM = 1


def bridge_to(collector_url):
    def answer(request):
        for outer in request.message.resource_spans:
            resource = _values(outer.resource.attributes)
            process = _struct((1, STRING, resource.pop("service.name")), (2, LIST, _tags(resource)))
            spans = [_span(span) for scoped in outer.scope_spans for span in scoped.spans]
            batch = _struct((1, STRUCT, process), (2, LIST, spans))
            headers = {"Content-Type": "application/x-thrift"}
            httpx.post(f"{collector_url}/api/traces", content=batch, headers=headers).raise_for_status()
        return OK

    return answer


def _span(span):
    def ids(source, first):
        high, low, own = struct.unpack(">qqq", source.trace_id + source.span_id)
        return (first, I64, low), (first + 1, I64, high), (first + 2, I64, own)

    logs = [
        _struct((1, I64, e.time_unix_nano // 1000), (2, LIST, _tags({"event": e.name} | _values(e.attributes))))
        for e in span.events
    ]
    return _struct(
        *ids(span, 1),
        (4, I64, int.from_bytes(span.parent_span_id, "big", signed=True)),
        (5, STRING, span.name),
        (6, LIST, [_struct((1, I32, FOLLOWS_FROM), *ids(link, 2)) for link in span.links]),
        (7, I32, 1),
        (8, I64, span.start_time_unix_nano // 1000),
        (9, I64, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
        (10, LIST, _tags(_values(span.attributes) | ({"error": True} if span.status.code == 2 else {}))),
        (11, LIST, logs),
    )


def _values(pairs):
    def plain(value):
        held = getattr(value, value.WhichOneof("value"))
        return json.dumps([plain(item) for item in held.values]) if value.HasField("array_value") else held

    return {pair.key: plain(pair.value) for pair in pairs}


def _tags(values):
    kinds = {str: (0, STRING), float: (1, DOUBLE), bool: (2, BOOL), int: (3, I64)}
    return [
        _struct((1, STRING, key), (2, I32, kinds[type(v)][0]), (3 + kinds[type(v)][0], kinds[type(v)][1], v))
        for key, v in values.items()
    ]


def _struct(*fields):
    data = b""
    for number, kind, value in fields:
        if kind == STRING:
            value = struct.pack(">i", len(value.encode())) + value.encode()
        elif kind == LIST:
            value = struct.pack(">bi", STRUCT, len(value)) + b"".join(value)
        elif kind != STRUCT:
            value = struct.pack({BOOL: ">?", DOUBLE: ">d", I32: ">i", I64: ">q"}[kind], value)
        data += struct.pack(">bh", kind, number) + value
    return data + b"\0"
