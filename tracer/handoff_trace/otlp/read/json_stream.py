"""The JSON values in a file: documents on one line each, pretty-printed, or back to back, with bad ones among them."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from handoff_trace.otlp.read.json_scanner import WHOLE_BYTES, Scanner, invalid, parse
from handoff_trace.otlp.read.records import BadRecord, Problem

Found = tuple[int, Any] | Problem

_BOM = b"\xef\xbb\xbf"
_DOCUMENT = re.compile(rb'\s*\{ ?"(resource_?(spans|logs|metrics)|data|result|batches)"', re.IGNORECASE)
# How the inner lines of a pretty-printed document start.
_INNER = (b" ", b"\t", b'"', b"}", b"]")


def read_json(file: IO[bytes]) -> Iterator[Found]:
    """Values with their lines: whole documents, or of one that is long or has several lines, each member."""
    position, line, in_wreck = 0, 1, False
    while True:
        file.seek(position)
        if not (text := file.readline(WHOLE_BYTES)):
            return
        if text.isspace():
            text += (more := file.read(4096))[: more.rfind(b"\n", 0, len(more) - len(more.lstrip())) + 1]
            position, line = position + len(text), line + text.count(b"\n")
            continue
        is_whole = text.endswith(b"\n") or len(text) < WHOLE_BYTES
        if in_wreck and text.startswith(_INNER):
            position, line = _next_line(file, position), line + 1
            continue
        in_wreck = False
        if is_whole and (found := _by_itself(text.removeprefix(_BOM), line, following=file.read(32))):
            yield found
            position, line = position + len(text), line + 1
            continue
        scanner, first_line = Scanner(file, position, line), line
        try:
            for value in scanner.documents():
                yield value
                position, line = scanner.offset, scanner.line
            position, line = scanner.offset, scanner.line
        except BadRecord as error:
            if text.startswith(b'{"') and line == first_line:
                yield Problem(f"line {line}", str(error))
            else:
                yield Problem(f"line {scanner.line}", f"{error}, in the document that starts on line {first_line}")
            # A torn document may have swallowed good lines, so go on after the last value that was passed on.
            position, line, in_wreck = _next_line(file, position), line + 1, True


def _by_itself(text: bytes, line: int, following: bytes) -> Found | None:
    """None when the line holds several documents, or the beginning of one that goes on."""
    try:
        return line, parse(text)
    except json.JSONDecodeError as error:
        opener = text.lstrip()[:1]
        is_open = error.pos >= len(error.doc.rstrip()) and (opener == b"[" or not _DOCUMENT.match(following))
        if opener in b"{[" and (is_open or error.msg == "Extra data"):
            return None
        return Problem(f"line {line}", invalid(error))
    except BadRecord as error:
        return Problem(f"line {line}", str(error))


def _next_line(file: IO[bytes], position: int) -> int:
    file.seek(position)
    while (part := file.readline(WHOLE_BYTES)) and not part.endswith(b"\n"):
        pass
    return file.tell()
