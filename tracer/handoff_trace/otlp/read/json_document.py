"""A JSON document of any size or of many lines, read member by member with ijson."""

import marshal
import re
import tempfile
import weakref
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import ijson  # type: ignore[import-untyped]

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.json_fields import as_list
from handoff_trace.otlp.read.records import CUT_SHORT, TOO_DEEP, TOO_LARGE, TOO_MANY, BadRecord, refuse_filler

# Fields whose members each stand alone.
WRAPPERS = ("resourceSpans", "resource_spans", "batches", "data", "result", "trace", "traces", "runs")
SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
# Fields whose members wait, because the resource, process or trace that they belong to may follow them.
_SPANS = ("spans", "observations")
_PIECE_BYTES = 2**16
# Payloads may be nested deeper than attributes. Python's own parser stops near 1,000.
_DEEPEST = 500
# ijson refuses what Python and JavaScript write all the same: half a surrogate pair, and NaN.
_LAX = re.compile(rb"\\u[dD][89a-fA-F]|NaN|Infinity")
_HALF_PAIR = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|(\\ud[89a-f]..)", re.IGNORECASE)
_NOT_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|(NaN|-?Infinity)')


class _Waiting:
    """Spans with their lines, on disk once they are many."""

    def __init__(self, spans: Iterator[tuple[int, Any]]) -> None:
        self._file = tempfile.SpooledTemporaryFile(8 * limits.MIB)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._sizes = [self._file.write(marshal.dumps(span)) for span in spans]

    def __len__(self) -> int:
        return len(self._sizes)

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        self._file.seek(0)
        for size in self._sizes:
            yield marshal.loads(self._file.read(size))


def spans_in(holder: dict[str, Any], line: int, field: str = "spans") -> Iterator[tuple[int, Any]]:
    """The members of a holder's field, each with its line."""
    spans = holder.get(field)
    return iter(spans) if isinstance(spans, _Waiting) else ((line, span) for span in as_list(spans, field))


class LongDocument:
    """The parser is fed a line at a time, so that each value's line is known."""

    def __init__(self, file: IO[bytes], offset: int, line: int) -> None:
        self._file = file
        # Where the piece that is being parsed starts and ends, and its line.
        self.start, self.end, self.line = offset, offset, line
        self._piece, self._is_last = b"\n", False
        self._member_start = offset
        self._events = self._parse()

    def members(self) -> Iterator[tuple[int, Any]]:
        """Read on to a document's end from which lines can be read again. `end` and `line` are then that place."""
        for event, value in self._events:
            yield from self._members(event, value, 0)
            if self._is_last and (self._piece.endswith(b"\n") or self._piece in (b"}", b"]")):
                self.line += self._piece.endswith(b"\n")
                return

    def _members(self, event: str, value: Any, depth: int) -> Iterator[tuple[int, Any]]:
        if depth > limits.NESTING:
            raise BadRecord(TOO_DEEP)
        line = self.line
        if event == "start_array":
            for item in self._items():
                yield from self._members(*item, depth + 1)
        elif event == "start_map":
            fields: dict[str, Any] = {}
            yield from self._fill(fields, depth)
            yield line, fields
        else:
            yield line, value

    def _fill(self, fields: dict[str, Any], depth: int) -> Iterator[tuple[int, Any]]:
        """Read an object, and pass on the members of its wrappers instead of keeping them."""
        while (key := self._next()[1]) is not None:
            event, value = self._next()
            if depth > limits.NESTING:
                raise BadRecord(TOO_DEEP)
            if event == "start_map" and key in WRAPPERS:
                fields[key] = {}
                yield from self._fill(fields[key], depth + 1)
            elif event == "start_array" and key in WRAPPERS:
                yield from self._members(event, value, depth + 1)
                fields[key] = []
            elif event == "start_array" and key in SCOPES:
                fields[key] = [self._scope(*item, depth + 1) for item in self._items()]
            elif event == "start_array" and key in _SPANS:
                fields[key] = _Waiting((self.line, self._whole(*item)) for item in self._items()) or []
            else:
                fields[key] = self._whole(event, value)

    def _scope(self, event: str, value: Any, depth: int) -> Any:
        return list(self._members(event, value, depth))[-1][1] if event == "start_map" else self._whole(event, value)

    def _items(self) -> Iterator[tuple[str, Any]]:
        start, count = self.start, 0
        while (item := self._next())[0] != "end_array":
            refuse_filler(count := count + 1, self.end - start)
            self._member_start = self.start
            yield item

    def _next(self) -> tuple[str, Any]:
        if (event := next(self._events, None)) is None:
            raise BadRecord(CUT_SHORT)
        return event

    def _whole(self, event: str, value: Any) -> Any:
        if event not in ("start_map", "start_array"):
            return float(value) if type(value) is Decimal else value
        top: Any = {} if event == "start_map" else []
        # An attribute takes up to three values.
        around, key, room = [top], "", 3 * limits.SPAN_MEMBERS
        for event, value in self._events:
            if event == "map_key":
                key = value
            elif event == "end_map" or event == "end_array":
                done = around.pop()
                if not around:
                    return done
                top = around[-1]
            else:
                opens = value is None and event != "null"
                value = ({} if event == "start_map" else []) if opens else value
                value = float(value) if type(value) is Decimal else value
                if type(top) is dict:
                    top[key] = value
                else:
                    top.append(value)
                if opens:
                    around.append(top := value)
                if (room := room - 1) < 0 or len(around) > _DEEPEST:
                    raise BadRecord(TOO_MANY if room < 0 else TOO_DEEP)
        raise BadRecord(CUT_SHORT)

    def _parse(self) -> Iterator[tuple[str, Any]]:
        events = ijson.sendable_list()
        parser, size, reason = ijson.basic_parse_coro(events, multiple_values=True), _PIECE_BYTES, ""
        while not reason and (piece := self._read(size)):
            try:
                parser.send(piece)
            except (ijson.JSONError, ValueError, SystemError) as error:
                reason = _reason(error)
            # The parser scans an unfinished text again with each piece.
            size, self._is_last = _PIECE_BYTES if events else min(2 * size, 16 * limits.MIB), False
            if events:
                yield from events[:-1]
                self._is_last = not reason
                yield events[-1]
                events.clear()
        if reason:
            raise BadRecord(reason)

    def _read(self, size: int) -> bytes:
        if self.end - self._member_start > limits.SPAN_BYTES:
            raise BadRecord(TOO_LARGE)
        starts_line = self._piece.endswith(b"\n")
        self.line += starts_line and self.end > self.start
        self._file.seek(self.end)
        piece = self._file.readline(size)
        if starts_line and piece[:1] in (b"}", b"]"):
            # A pretty-printed document may end here, and anything may follow it on its line.
            piece = piece[:1]
        elif len(piece) == size and not piece.endswith(b"\n"):
            # Not inside an escape.
            piece = piece[: max(piece.rfind(b" "), piece.rfind(b",")) + 1] or piece
        self._piece, self.start, self.end = piece, self.end, self.end + len(piece)
        if _LAX.search(piece):
            piece = _HALF_PAIR.sub(lambda found: found[1] or b"\\" + found[2].lower(), piece)
            piece = _NOT_FINITE.sub(lambda found: found[1] or b'"%b"' % found[2], piece) if starts_line else piece
        return piece


def _reason(error: Exception) -> str:
    if "UTF8" in str(error):
        return "the text is not UTF-8"
    if not isinstance(error, ijson.JSONError):
        return "a number has too many digits, or a text half a character"
    return f"not valid JSON ({str(error).partition(': ')[2].splitlines()[0].rstrip('.')})"
