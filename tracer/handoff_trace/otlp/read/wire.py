"""Protobuf from a file of any size. Small messages are parsed whole; large ones are entered and read span by span.

Protobuf's own parser reads every message here, but it has no streaming form and no limit on members: 8 MiB of empty
events take it 264 MiB. So the fields of a message over 2 MB are found, and a span's counted, before it is called.
"""

import io
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.trace.v1 import trace_pb2

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.protobuf import read_origin, read_resource_spans, read_span
from handoff_trace.otlp.read.records import TOO_LARGE, TOO_MANY, BadRecord, Incoming, Unread, refuse_filler

M = TypeVar("M", bound=Message)

# A message up to this size cannot hold more members than the limit.
_WHOLE_BYTES = 2 * limits.SPAN_MEMBERS
# The number of both ResourceSpans.scope_spans and ScopeSpans.spans.
_CHILDREN = 2
_DAMAGED = "not OTLP protobuf, or damaged, or nested too deeply"


class _WireField(NamedTuple):
    number: int
    # Where its tag starts, where its content starts, and where it ends.
    tag: int
    start: int
    end: int


def read_protobuf(file: IO[bytes]) -> Iterator[Incoming]:
    """One export request, or several back to back, which protobuf reads as one."""
    yield from _request(file, 0, file.seek(0, io.SEEK_END))


def read_framed(file: IO[bytes]) -> Iterator[Incoming]:
    """The Collector's file export: each request follows its length, in four bytes."""
    size, position, count = file.seek(0, io.SEEK_END), 0, 0
    while position < size:
        refuse_filler(count := count + 1, position)
        file.seek(position)
        end = position + 4 + int.from_bytes(file.read(4), "big")
        if end > size:
            yield Unread(f"byte {position}", "the file ends in the middle of a message")
            return
        yield from _request(file, position + 4, end)
        position = end


def _request(file: IO[bytes], start: int, end: int) -> Iterator[Incoming]:
    reached = start
    try:
        for field in _parts(file, start, end):
            if field.number == 1:
                yield from _resource_spans(file, field)
            reached = field.end
    except BadRecord as error:
        yield Unread(f"byte {reached}", str(error))


def _resource_spans(file: IO[bytes], field: _WireField) -> Iterator[Incoming]:
    place = f"byte {field.tag}"
    try:
        if field.end - field.start <= _WHOLE_BYTES:
            yield from read_resource_spans(_parse(trace_pb2.ResourceSpans, file, field), place)
            return
        outer = _without_children(trace_pb2.ResourceSpans, file, field)
        for scoped in _children(file, field):
            origin = read_origin(outer, _without_children(trace_pb2.ScopeSpans, file, scoped))
            for span in _children(file, scoped):
                try:
                    yield read_span(_parse(trace_pb2.Span, file, span), origin, f"byte {span.tag}")
                except BadRecord as error:
                    yield Unread(f"byte {span.tag}", str(error), one_span=True)
    except BadRecord as error:
        yield Unread(place, str(error))


def _children(file: IO[bytes], parent: _WireField) -> Iterator[_WireField]:
    return (field for field in _parts(file, parent.start, parent.end) if field.number == _CHILDREN)


def _without_children(kind: type[M], file: IO[bytes], parent: _WireField) -> M:
    """The resource or scope may come after its spans, so it is read in a pass of its own."""
    message = kind()
    for field in _parts(file, parent.start, parent.end):
        if field.number != _CHILDREN:
            message.MergeFrom(_parse(kind, file, field._replace(start=field.tag)))
    return message


def _parse(kind: type[M], file: IO[bytes], field: _WireField) -> M:
    size = field.end - field.start
    if size > limits.SPAN_BYTES:
        raise BadRecord(TOO_LARGE)
    if size > _WHOLE_BYTES:
        _count_members(file, field, kind.DESCRIPTOR)
    file.seek(field.start)
    try:
        return kind.FromString(file.read(size))
    except DecodeError:
        raise BadRecord(_DAMAGED) from None


def _count_members(file: IO[bytes], message: _WireField, descriptor: Any) -> None:
    pending, count = [(message, descriptor)], 0
    while pending:
        message, descriptor = pending.pop()
        for field in _fields(file, message.start, message.end):
            count += 1
            if count > limits.SPAN_MEMBERS:
                raise BadRecord(TOO_MANY)
            known = descriptor.fields_by_number.get(field.number)
            if known and known.message_type and field.end > field.start:
                pending.append((field, known.message_type))


def _parts(file: IO[bytes], start: int, end: int) -> Iterator[_WireField]:
    for count, field in enumerate(_fields(file, start, end)):
        refuse_filler(count, field.end - start)
        yield field


def _fields(file: IO[bytes], position: int, end: int) -> Iterator[_WireField]:
    while position < end:
        file.seek(position)
        head = file.read(20)
        tag, used = _varint(head, 0)
        wire_type, length = tag & 7, 0
        if tag < 8 or wire_type not in (0, 1, 2, 5):
            raise BadRecord(_DAMAGED)
        if wire_type == 2:
            length, used = _varint(head, used)
        else:
            used = _varint(head, used)[1] if wire_type == 0 else used + (8 if wire_type == 1 else 4)
        field = _WireField(tag >> 3, position, position + used, position + used + length)
        if field.end > end:
            raise BadRecord("a protobuf message is cut short")
        yield field
        position = field.end


def _varint(data: bytes, index: int) -> tuple[int, int]:
    value = 0
    for shift, byte in enumerate(data[index : index + 10]):
        value |= (byte & 0x7F) << 7 * shift
        if byte < 0x80:
            return value, index + shift + 1
    raise BadRecord(_DAMAGED)
