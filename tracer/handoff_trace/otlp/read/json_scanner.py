"""A JSON document of any size, entered down to its spans.

Their places are noted and they are parsed when their turn comes, because the resource or process that they belong to
may follow them.
"""

import json
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.json_fields import as_list
from handoff_trace.otlp.read.records import TOO_DEEP, TOO_LARGE, TOO_MANY, BadRecord, refuse_filler

# Fields whose members each stand alone: OTLP's, Tempo's, and those of Jaeger's two query APIs.
WRAPPERS = ("resourceSpans", "resource_spans", "batches", "data", "result", "trace")
SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
# Text up to this size cannot hold more members than the limit.
WHOLE_BYTES = 2 * limits.SPAN_MEMBERS
_READ_BYTES = 2**16
_BLANK = re.compile(r"(?:[ \t\r\n]+|\xef\xbb\xbf)*+")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([][{},])')
_decode = json.JSONDecoder().raw_decode


@dataclass(slots=True)
class _Deferred:
    file: IO[bytes]
    # The line, start and end of each span.
    places: "array[int]" = field(default_factory=lambda: array("Q"))


def spans_in(holder: dict[str, Any], line: int) -> Iterator[tuple[int, Any]]:
    """The members of a holder's "spans", each with its line."""
    spans = holder.get("spans")
    if not isinstance(spans, _Deferred):
        yield from ((line, span) for span in as_list(spans, "spans"))
        return
    places = iter(spans.places)
    for at, start, end in zip(places, places, places, strict=True):
        spans.file.seek(start)
        yield at, parse(spans.file.read(end - start))


def parse(data: bytes) -> Any:
    try:
        return json.loads(data.decode())
    except UnicodeDecodeError:
        raise BadRecord("the text is not UTF-8") from None
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadRecord("a number has too many digits") from None


def invalid(error: json.JSONDecodeError) -> str:
    if error.msg.startswith("Unterminated") or not error.doc[error.pos : error.pos + 8].strip():
        return "the JSON is cut short"
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()})"


class Scanner:
    """A cursor in a file. Its buffer is decoded as Latin-1, so that a place in it is a place in the file."""

    def __init__(self, file: IO[bytes], offset: int, line: int) -> None:
        self._file, self._base, self._buffer, self._at = file, offset, "", 0
        self.line = line

    @property
    def offset(self) -> int:
        return self._base + self._at

    def documents(self) -> Iterator[tuple[int, Any]]:
        """Read on until a document is the last on its line."""
        while self._peek():
            yield from self._members(0)
            line = self.line
            if self._peek() == ",":
                self._at += 1
                self._peek()
            if self.line != line:
                return

    def _members(self, depth: int) -> Iterator[tuple[int, Any]]:
        opener, line = self._peek(), self.line
        if depth > limits.NESTING:
            raise BadRecord(TOO_DEEP)
        if opener == "[":
            for _ in self._items("]"):
                yield from self._members(depth + 1)
        elif opener == "{":
            rest: dict[str, Any] = {}
            for key in self._keys():
                if key in WRAPPERS and self._peek() in ("[", "{"):
                    yield from self._members(depth + 1)
                    rest[key] = []
                else:
                    rest[key] = self._field(key)
            yield line, rest
        else:
            yield line, self._value()

    def _field(self, key: str) -> Any:
        if key in SCOPES and self._peek() == "[":
            return [
                {name: self._spans() if name == "spans" else self._value() for name in self._keys()}
                for _ in self._items("]")
            ]
        return self._spans() if key == "spans" else self._value()

    def _spans(self) -> Any:
        if self._peek() != "[":
            return self._value()
        spans = _Deferred(self._file)
        for _ in self._items("]"):
            self._peek()
            line, start = self.line, self.offset
            self._skip()
            spans.places.extend((line, start, self.offset))
        return spans

    def _keys(self) -> Iterator[str]:
        if self._peek() != "{":
            raise self._unexpected("an object")
        for _ in self._items("}"):
            if self._peek() != '"':
                raise self._unexpected("a field's name")
            key = self._value()
            if self._peek() != ":":
                raise self._unexpected('":"')
            self._at += 1
            yield key

    def _items(self, closer: str) -> Iterator[None]:
        self._at += 1
        start, count = self.offset, 0
        if self._peek() != closer:
            yield None
            while self._peek() == ",":
                refuse_filler(count := count + 1, self.offset - start)
                self._at += 1
                yield None
            if self._peek() != closer:
                raise self._unexpected(f'"," or "{closer}"')
        self._at += 1

    def _unexpected(self, wanted: str) -> BadRecord:
        return BadRecord(f"not valid JSON (expecting {wanted})" if self._peek() else "the JSON is cut short")

    def _value(self) -> Any:
        self._peek()
        start = self.offset
        value = self._skip()
        text = self._buffer[start - self._base : self._at]
        return value if text.isascii() else parse(text.encode("latin-1"))

    def _skip(self) -> Any:
        """Move past one value. What it returns is right only if the value is ASCII."""
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
                if end < len(self._buffer) or not self._grow():
                    break
            except json.JSONDecodeError as error:
                at_end = error.msg.startswith("Unterminated") or error.pos >= len(self._buffer) - 10
                line, reason = self.line + self._buffer.count("\n", self._at, error.pos), invalid(error)
                del error.doc
                if not (at_end and self._grow()):
                    self.line = line
                    raise BadRecord(reason) from None
            except RecursionError:
                raise BadRecord(TOO_DEEP) from None
            except ValueError:
                raise BadRecord("a number has too many digits") from None
        self.line += self._buffer.count("\n", self._at, end)
        self._at = end
        return value

    def _peek(self) -> str:
        """The next character that is not blank, or "" at the end of the file."""
        while True:
            blank = _BLANK.match(self._buffer, self._at)
            assert blank
            self.line += self._buffer.count("\n", self._at, blank.end())
            self._at = blank.end()
            if self._at < len(self._buffer) or not self._grow():
                return self._buffer[self._at : self._at + 1]

    def _grow(self) -> bool:
        """Drop what has been passed and read more. False at the end of the file."""
        held = len(self._buffer) - self._at
        if held > limits.SPAN_BYTES:
            raise BadRecord(TOO_LARGE)
        self._file.seek(self._base + len(self._buffer))
        more = self._file.read(max(_READ_BYTES, min(held, limits.SPAN_BYTES + 1 - held))).decode("latin-1")
        if not more:
            return False
        self._base, self._buffer, self._at = self.offset, self._buffer[self._at :] + more, 0
        if len(self._buffer) > WHOLE_BYTES and _has_too_many_members(self._buffer):
            raise BadRecord(TOO_MANY)
        return True


def _has_too_many_members(text: str) -> bool:
    """Of the value that the text starts with, counted before parsing. A member takes two to four of these marks."""
    allowed = 3 * limits.SPAN_MEMBERS
    if sum(map(text.count, ",[{")) <= allowed:
        return False
    depth = 0
    for token in _TOKEN.finditer(text):
        if mark := token[1]:
            depth += (mark in "[{") - (mark in "]}")
            allowed -= mark in ",[{"
        if depth <= 0 or allowed < 0:
            break
    return allowed < 0
