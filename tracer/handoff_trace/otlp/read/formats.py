"""Recognising a file's format by its content."""

import re
from collections.abc import Iterator
from typing import IO, Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.jaeger import read_jaeger_trace
from handoff_trace.otlp.read.json_document import SCOPES, WRAPPERS
from handoff_trace.otlp.read.json_stream import read_json
from handoff_trace.otlp.read.otlp_json import read_resource_spans
from handoff_trace.otlp.read.records import FILLER, BadRecord, Incoming, OtherSignal, Unread
from handoff_trace.otlp.read.wire import ZSTD_MAGIC, read_framed, read_protobuf

KNOWN = "OTLP (JSON or protobuf), a Collector's file export, or Jaeger's JSON"
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_OTHER_SIGNALS = re.compile("resource_?(logs|metrics|profiles)", re.IGNORECASE)
_REFUSED = {
    ZSTD_MAGIC: "it is compressed with zstd. Pipe it through `zstd -dc` to `handoff-trace import -`",
    b"PK\x03\x04": "it is a zip archive. Unpack it and import the files inside",
    b"PAR1": "it is Parquet, which is only exported. Export as otlp-json to move runs between stores",
}


def read_records(file: IO[bytes]) -> Iterator[Incoming]:
    """The records of a seekable file that is not compressed and, if it is text, is UTF-8."""
    file.seek(0)
    head = file.read(512)
    if refusal := _REFUSED.get(head[:4]):
        yield Unread("", refusal)
    elif head[4:8] == ZSTD_MAGIC:
        yield Unread("", "its messages are compressed with zstd. Remove `compression` from the Collector's exporter")
    # Protobuf's first byte is also a newline, but text has no other control characters.
    elif head.startswith(b"\n") and _CONTROL.search(head):
        yield from read_protobuf(file)
    elif head[:1] < b"\t" and head[4:5] == b"\n":
        yield from read_framed(file)
    elif _CONTROL.search(head) and b'{"' not in head:
        yield Unread("", f"it is not {KNOWN}")
    else:
        yield from read_json_records(file)


def read_json_records(file: IO[bytes]) -> Iterator[Incoming]:
    barren = 0
    for found in read_json(file):
        barren += 1
        for record in [found] if isinstance(found, Unread) else _document(*found, depth=0):
            barren = 0
            yield record
        if barren > limits.EMPTY_PARTS:
            yield Unread("", FILLER)
            return


def _document(line: int, value: Any, depth: int) -> Iterator[Incoming]:
    if isinstance(value, list) and depth < limits.NESTING:
        for member in value:
            yield from _document(line, member, depth + 1)
        return
    if not isinstance(value, dict) or depth >= limits.NESTING:
        yield Unread(f"line {line}", f"this is not {KNOWN}")
        return
    try:
        if any(name in value for name in SCOPES):
            yield from read_resource_spans(value, line)
        elif "spans" in value:
            yield from read_jaeger_trace(value, line)
        elif wrapped := [value[name] for name in WRAPPERS if name in value]:
            yield from _document(line, [member for member in wrapped if member is not None], depth + 1)
            yield from _jaeger_errors(value.get("errors"), line)
        elif any(map(_OTHER_SIGNALS.fullmatch, value)):
            yield OtherSignal()
        elif value.keys() - {"resource", "schemaUrl", "schema_url"}:
            found = ", ".join(name[:40] for name in list(value)[:4])
            yield Unread(f"line {line}", f'an object has no "resourceSpans" (OTLP) or "data" (Jaeger). It has {found}')
    except BadRecord as error:
        yield Unread(f"line {line}", str(error))


def _jaeger_errors(errors: Any, line: int) -> Iterator[Unread]:
    for error in errors if isinstance(errors, list) else ():
        message = error.get("msg") if isinstance(error, dict) else None
        yield Unread(f"line {line}", f"Jaeger reported an error: {message[:200] if isinstance(message, str) else '?'}")
