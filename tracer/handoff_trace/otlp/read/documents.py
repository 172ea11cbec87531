"""Telling whose JSON a value is, by its fields, and handing it to that format's reader."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read import jaeger, otlp_json
from handoff_trace.otlp.read.json_document import SCOPES, WRAPPERS, spans_in
from handoff_trace.otlp.read.json_fields import as_object
from handoff_trace.otlp.read.records import FILLER, BadRecord, Incoming, OtherSignal, Unread, admit
from handoff_trace.otlp.read.tools import console, langfuse, langsmith, mlflow, phoenix, zipkin
from handoff_trace.spans.span import Span

Fields = dict[str, Any]
Read = Callable[[Fields, int], Iterable[Incoming]]

_OTHER_SIGNALS = re.compile("resource_?(logs|metrics|profiles)|severity_number", re.IGNORECASE)
# The parts of a span or trace are joined if no more than this many others begin between them.
_GROUPS_HELD = 10_000


@dataclass(frozen=True, slots=True)
class Shape:
    """One kind of JSON object. To read another tool's files, write its reader in `tools/` and list it in `_SHAPES`:

    Shape(lambda fields: "acmeSpanId" in fields, _one(acme.read_span))
    """

    recognises: Callable[[Fields], bool]
    read: Read
    # Objects for which `key` gives the same text are read after `join` has seen them together.
    key: Callable[[Fields], str | None] = lambda _: None
    join: Callable[[list[Fields]], Iterable[Fields]] = iter


def _each(members: Callable[[Fields, int], Iterable[tuple[int, Any]]], read: Callable[[Fields, Fields], Span]) -> Read:
    """For an object that holds spans. `read` gets each, and the holder."""

    def spans(holder: Fields, line: int) -> Iterator[Incoming]:
        for at, member in members(holder, line):
            try:
                yield admit(read(as_object(member, "a span"), holder))
            except BadRecord as error:
                yield Unread(f"line {at}", str(error), one_span=True)

    return spans


def _one(read: Callable[[Fields], Span], members: Callable[[Fields], Iterable[Fields]] = lambda one: [one]) -> Read:
    return _each(lambda fields, line: ((line, member) for member in members(fields)), lambda span, _: read(span))


# The first that recognises an object reads it.
_SHAPES = (
    Shape(lambda fields: any(name in fields for name in SCOPES), otlp_json.read_resource_spans),
    Shape(jaeger.is_trace, jaeger.read_jaeger_trace),
    Shape(mlflow.is_trace, _each(lambda trace, line: spans_in(trace["data"], line), mlflow.read_span)),
    Shape(mlflow.is_span, _one(mlflow.read_span)),
    Shape(langfuse.is_trace, _each(langfuse.observations, langfuse.read_observation)),
    Shape(
        langsmith.is_run, _one(langsmith.read_run, langsmith.with_children), langsmith.operation_key, langsmith.joined
    ),
    Shape(phoenix.is_span, _one(phoenix.read_span)),
    Shape(otlp_json.is_span, _one(otlp_json.read_bare_span)),
    Shape(console.is_span, _one(console.read_span)),
    Shape(langfuse.is_observation, _one(langfuse.read_observation)),
    Shape(zipkin.is_span, _one(zipkin.read_span), zipkin.trace_key, zipkin.joined),
    Shape(lambda fields: any(map(_OTHER_SIGNALS.fullmatch, fields)), lambda *_: [OtherSignal()]),
)


def holds_spans(value: Any) -> bool:
    return isinstance(value, dict) and any(shape.recognises(value) for shape in _SHAPES)


def read_documents(found: Iterable[tuple[int, Any] | Unread]) -> Iterator[Incoming]:
    """The spans in JSON values or table rows, each given with its line."""
    documents, barren = _Documents(), 0
    for value in found:
        barren, held = barren + 1, documents.held
        for record in [value] if isinstance(value, Unread) else documents.read(*value, depth=0):
            barren = 0
            yield record
        if (barren := barren if documents.held == held else 0) > limits.EMPTY_PARTS:
            yield Unread("", FILLER)
            break
    yield from documents.release(0)


class _Documents:
    def __init__(self) -> None:
        self._groups: dict[tuple[Shape, str], tuple[int, list[Fields]]] = {}
        # How many objects have been put in a group.
        self.held = 0

    def read(self, line: int, value: Any, depth: int) -> Iterator[Incoming]:
        if isinstance(value, list) and depth < limits.NESTING:
            for member in value:
                yield from self.read(line, member, depth + 1)
        elif not isinstance(value, dict) or depth >= limits.NESTING:
            yield Unread(f"line {line}", "this is not a span, and holds none")
        elif (shape := next((shape for shape in _SHAPES if shape.recognises(value)), None)) is None:
            yield from self._inside(line, value, depth + 1)
        elif (key := shape.key(value)) is None:
            yield from _guarded(shape, value, line)
        else:
            self._groups.setdefault((shape, key), (line, []))[1].append(value)
            self.held += 1
            yield from self.release(_GROUPS_HELD)

    def release(self, keep: int) -> Iterator[Incoming]:
        while len(self._groups) > keep:
            shape, _ = oldest = next(iter(self._groups))
            line, parts = self._groups.pop(oldest)
            for value in shape.join(parts):
                yield from _guarded(shape, value, line)

    def _inside(self, line: int, value: Fields, depth: int) -> Iterator[Incoming]:
        wrapped = [value[name] for name in WRAPPERS if name in value]
        if not wrapped and "spans" not in value and value.keys() - {"resource", "schemaUrl", "schema_url"}:
            names = ", ".join(name[:40] for name in list(value)[:4])
            yield Unread(f"line {line}", f"an object is not a span, and holds none. It has {names}")
        yield from self.read(line, [member for member in wrapped if member is not None], depth)
        try:
            for at, span in spans_in(value, line):
                yield from self.read(at, span, depth)
        except BadRecord as error:
            yield Unread(f"line {line}", str(error))
        if wrapped:
            yield from jaeger.reported_errors(value, line)


def _guarded(shape: Shape, value: Fields, line: int) -> Iterator[Incoming]:
    try:
        yield from shape.read(value, line)
    except BadRecord as error:
        yield Unread(f"line {line}", str(error))
