"""The rows of a CSV export, each as the object that the same tool's JSON would hold."""

import csv
import re
from collections.abc import Iterator
from typing import IO, Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.records import Unread
from handoff_trace.otlp.read.text import encoding_of

# A column that only a table of spans has, with the delimiter before or after it.
_NAMES = rb"(?:context\.span_id|traceId|trace_id)"
_HEADER = re.compile(rb'^(?![^\n]*[{\[])(?:[^\n]*?([,;\t]) *"?%b\b|\W*%b"? *([,;\t]))' % (_NAMES, _NAMES), re.MULTILINE)


def is_table(head: bytes) -> bool:
    return not head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")) and bool(_HEADER.search(head))


def read_rows(file: IO[bytes]) -> Iterator[tuple[int, Any] | Unread]:
    file.seek(0)
    head = file.read(limits.MIB) + file.readline(limits.MIB)
    header, encoding = _HEADER.search(head), encoding_of(head)
    if not header or not encoding:
        yield Unread("", "the table is damaged or in an unknown encoding. Save it as UTF-8")
        return
    file.seek(header.start())
    above = head.count(b"\n", 0, header.start())
    lines = (
        line.decode(encoding).removeprefix("\ufeff") for line in iter(lambda: file.readline(limits.SPAN_BYTES), b"")
    )
    rows = csv.reader(lines, delimiter=(header[1] or header[2]).decode(), strict=True)
    # The csv module's limit on a cell is global, and far below ours.
    csv.field_size_limit(max(csv.field_size_limit(), limits.SPAN_BYTES))
    line = above + 1
    try:
        names = [name.strip() for name in next(rows)]
        line = above + rows.line_num + 1
        for cells in rows:
            if any(map(str.strip, cells)) and cells != names:
                if len(cells) < len(names) or any(cells[len(names) :]):
                    yield Unread(f"line {line}", f"the row has {len(cells)} cells, and the header {len(names)}")
                else:
                    yield line, {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            line = above + rows.line_num + 1
    except (csv.Error, UnicodeError) as error:
        yield Unread(f"line {line}", f"the table cannot be read from here on ({str(error)[:80]})")
