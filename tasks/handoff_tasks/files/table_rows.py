"""Splits CSV or TSV text into rows, finding the header and the delimiter from each other."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from handoff_tasks.files import limits
from handoff_tasks.files.records import NAME_THE_INPUT, FileFault, listed, shown
from handoff_tasks.task import name_key

Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""

_HEADER_LINES = 100
_MAX_HEADER_CHARS = 20_000
_LINE = re.compile(r"^.*$", re.MULTILINE)
_DECLARED = re.compile(r'"?sep=(?P<delimiter>[^"\n ])', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<![^,;\t|\n])"(?:[^"]++|"")*+"?')


def read_rows(text: str, input_name: str = "input", id_name: str = "id") -> list[Row]:
    """The header, then each row below it that is not blank."""
    number, start, delimiter = _find_header(text, input_name, id_name)
    body = text[start:]
    _check_size(body, delimiter)
    # The csv module's limit on a cell is global, and far below ours.
    previous = csv.field_size_limit(limits.MAX_BYTES)
    try:
        return list(_split(body, delimiter, number, quoted=True))
    except FileFault:
        # Many tools write TSV with no quoting, so a cell may start with a quotation mark and not end with one.
        if delimiter == "\t":
            rows = list(_split(body, delimiter, number, quoted=False))
            if all(len(cells) == len(rows[0][1]) for _, cells in rows):
                return rows
        raise
    finally:
        csv.field_size_limit(previous)


def _find_header(text: str, input_name: str, id_name: str) -> tuple[int, int, str]:
    """The first row with both names, else the first with the input's."""
    declared = _DECLARED.match(text)
    delimiters = (declared["delimiter"] if declared else "") + ",;\t|"
    best, place, found = (False, False, 0), (0, 0, ","), list[str]()
    for number, line in enumerate(islice(_LINE.finditer(text), _HEADER_LINES), 1):
        for delimiter in delimiters:
            head = text[line.start() : min(line.end(), line.start() + _MAX_HEADER_CHARS)]
            cells = next(csv.reader([head], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells if cell.strip()]
            keys = set(map(name_key, names))
            # With neither name anywhere, the first row of several cells is the likeliest header.
            likeness = (name_key(input_name) in keys, name_key(id_name) in keys, min(2, len(names)))
            if likeness > best:
                best, place, found = likeness, (number, line.start(), delimiter), names
        if all(best):
            break
    if not found:
        raise FileFault("", 'holds no tasks: add a header with "id" and "input", and a row for each task')
    if not best[0]:
        raise FileFault(f"row {place[0]}", f"no {shown(input_name)} column (found: {listed(found)}): {NAME_THE_INPUT}")
    return place


def _check_size(body: str, delimiter: str) -> None:
    def separators(start: int, end: int) -> int:
        return body.count(delimiter, start, end) + body.count("\n", start, end)

    cells = separators(0, len(body))
    if cells > limits.MAX_VALUES:
        cells -= sum(separators(*cell.span()) for cell in islice(_QUOTED_CELL.finditer(body), limits.MAX_VALUES))
    if cells > limits.MAX_VALUES:
        raise FileFault("", limits.TOO_MANY)


def _split(body: str, delimiter: str, number: int, *, quoted: bool) -> Iterator[Row]:
    if quoted:
        body = _without_padding(body, delimiter)
    reader = csv.reader(
        io.StringIO(body),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield number, stripped
            number += 1
    except csv.Error:
        raise FileFault(
            f"row {number}", 'a quoted cell does not end at its closing quote: close it, and write a quote inside as ""'
        ) from None


def _without_padding(body: str, delimiter: str) -> str:
    """Drops spaces after a quoted cell, which people type to line columns up and strict parsing refuses."""
    edge = re.escape(delimiter)
    if not re.search(rf'" ++(?![^{edge}\n])', body):
        return body
    return re.sub(rf'(?<![^{edge}\n]) *+("(?:[^"]++|"")*+"?) *+', r"\1", body)
