"""The JSON values in a file: documents on one line each, pretty-printed, or back to back, with bad ones among them."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.json_document import LongDocument
from handoff_trace.otlp.read.records import CUT_SHORT, TOO_DEEP, BadRecord, Unread

# A line up to this size cannot hold more members than the limit.
WHOLE_BYTES = 2 * limits.SPAN_MEMBERS
_BETWEEN = re.compile(rb"(?:[\s,]|\xef\xbb\xbf)*+")
_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")
# How the inner lines of a pretty-printed document start.
_INNER = (b" ", b"\t", b'"', b"}", b"]")
_decode = json.JSONDecoder().raw_decode


def read_json(file: IO[bytes]) -> Iterator[tuple[int, Any] | Unread]:
    """Values with their lines: whole documents, or of one that is long or has several lines, each member."""
    position, line, in_wreck = 0, 1, False
    while True:
        file.seek(position)
        if not (text := file.readline(WHOLE_BYTES)):
            return
        is_whole = text.endswith(b"\n") or len(text) < WHOLE_BYTES
        start = _BETWEEN.match(text).end()  # type: ignore[union-attr]
        if start == len(text):
            position, line = position + start, line + is_whole
            continue
        if in_wreck := in_wreck and text.startswith(_INNER):
            position, line = _next_line(file, position), line + 1
            continue
        if is_whole and (found := _by_itself(text[start:], line, following=file.read(12))):
            yield from found
            position, line = position + len(text), line + 1
            continue
        document, first_line = LongDocument(file, position + start, line), line
        try:
            for member in document.members():
                yield member
                position, line = document.start, document.line
            position, line = document.end, document.line
        except BadRecord as error:
            if text.startswith(b'{"') and line == first_line:
                yield Unread(f"line {line}", str(error))
            else:
                yield Unread(f"line {document.line}", f"{error}, in the document that starts on line {first_line}")
            # A torn document may have swallowed good lines, so go on after the last value that was passed on.
            position, line, in_wreck = _next_line(file, position), line + 1, True


def _by_itself(data: bytes, line: int, following: bytes) -> list[tuple[int, Any] | Unread] | None:
    """None when the line holds the beginning of a document that goes on."""
    found: list[tuple[int, Any] | Unread] = []
    try:
        text, end = data.decode(), 0
        while start := _NEXT_VALUE.search(text, end):
            value, end = _decode(text, start.start())
            found.append((line, value))
        return found
    except json.JSONDecodeError as error:
        is_open = error.pos >= len(error.doc.rstrip())
        # A line that starts as this one does is the next document, and this one is torn.
        if is_open and not (following.startswith(b'{"') and following.startswith(data[:12].rstrip())):
            return None
        is_cut = is_open or error.msg.startswith("Unterminated")
        reason = CUT_SHORT if is_cut else f"not valid JSON ({error.msg.removesuffix(' at').lower()})"
    except UnicodeDecodeError:
        reason = "the text is not UTF-8"
    except RecursionError:
        reason = TOO_DEEP
    except ValueError:
        reason = "a number has too many digits"
    return [*(found if data.startswith(b"{") else ()), Unread(f"line {line}", reason)]


def _next_line(file: IO[bytes], position: int) -> int:
    file.seek(position)
    while (part := file.readline(WHOLE_BYTES)) and not part.endswith(b"\n"):
        pass
    return file.tell()
