"""The rows of a CSV export, each as the object that the same tool's JSON would hold."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.records import Unread
from handoff_trace.otlp.read.text import encoding_of

# A column that only a table of spans has, with the delimiter before or after it.
_ID = r"(?:context[. ]span|trace)[ _-]?id"
_HEADER = re.compile(rf'(?![^{{\[]*[{{\[])(?:.*?([,;\t|])( *)"?{_ID}\b|\W*{_ID}"? *([,;\t|])( *))', re.IGNORECASE)
# The columns that the readers in `tools/` ask for.
_COLUMNS = """
    id name type level input output inputs outputs error extra events model metadata usage attributes
    context.trace_id context.span_id trace_id parent_id span_kind start_time end_time status_code status_message
    run_id run_type parent_run_id dotted_order prompt_tokens completion_tokens session_id parent_observation_id
    provided_model_name model_parameters usage_details inputUsage outputUsage
"""
_BY_LETTERS = {re.sub(r"[\W_]", "", name.lower()): name for name in _COLUMNS.split()}


def is_table(head: bytes) -> bool:
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
        return False
    return any(_HEADER.match(line.decode(errors="ignore")) for line in head.splitlines())


def read_rows(file: IO[bytes]) -> Iterator[tuple[int, Any] | Unread]:
    file.seek(0)
    head = file.read(limits.MIB) + file.readline(limits.MIB)
    if (encoding := encoding_of(head)) is None:
        yield Unread("", "the table is damaged or in an unknown encoding. Save it as UTF-8")
        return
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        yield from _rows(line.removeprefix("\ufeff") for line in iter(lambda: text.readline(limits.SPAN_BYTES), ""))
    finally:
        # The file is its caller's to close.
        text.detach()


def _rows(lines: Iterator[str]) -> Iterator[tuple[int, Any] | Unread]:
    # The csv module's limit on a cell is global, and far below ours.
    csv.field_size_limit(max(csv.field_size_limit(), limits.SPAN_BYTES))
    line = 1
    try:
        above, header = next((at, found) for at, each in enumerate(lines) if (found := _HEADER.match(each)))
        delimiter, is_spaced = header[1] or header[3], bool(header[2] or header[4])
        rows = csv.reader(chain([header.string], lines), delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
        titles = next(rows)
        names, line = list(map(_column, titles)), above + rows.line_num + 1
        for cells in rows:
            if any(map(str.strip, cells)) and cells != titles:
                if len(cells) < len(names) or any(cells[len(names) :]):
                    yield Unread(f"line {line}", f"the row has {len(cells)} cells, and the header {len(names)}")
                else:
                    yield line, {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            line = above + rows.line_num + 1
    except (csv.Error, UnicodeError, StopIteration) as error:
        yield Unread(f"line {line}", f"the table cannot be read from here on ({str(error)[:80]})")


def _column(title: str) -> str:
    """A column's name as its tool writes it, from "Start Time" or "ATTRIBUTES.INPUT.VALUE"."""
    title = title.strip()
    if title.lower().startswith("attributes.") and not title.startswith("attributes."):
        return title.lower().replace(" ", "_")
    return _BY_LETTERS.get(re.sub(r"[\W_]", "", title.lower()), title)
