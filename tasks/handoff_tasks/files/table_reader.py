"""CSV and TSV: the columns `id` and `input`, and one for each expected field, with keywords separated by `|`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from handoff_tasks.files import limits
from handoff_tasks.files.records import LONE_FIELD, OWN_KEYS, FileFault, NamedColumns, Record, shown
from handoff_tasks.files.table_rows import read_rows
from handoff_tasks.task import name_key, snake_case
from handoff_trace.model.reply_json import NUMBERS_AS_TEXT, json_values, opens_json

_BETWEEN_KEYWORDS = re.compile(r"(?<!\\)\|")
_NOT_GRADED = "-"
_MAX_JSON_CELL_CHARS = 100_000


@dataclass(frozen=True)
class _Column:
    role: str
    """`id`, `input`, `expected`, `grader` or `extra`; empty under a blank heading."""
    name: str = ""


def read_table(text: str) -> Iterator[Record]:
    (number, header), *rows = read_rows(text)
    width = max(index for index, heading in enumerate(header, 1) if heading)
    # Short rows are padded and cells are split into keywords, so both count before the work is done.
    if width * (len(rows) + 1) > limits.MAX_VALUES:
        raise FileFault("", limits.TOO_MANY)
    columns = _columns(header[:width], f"row {number}")
    graded = [index for index, column in enumerate(columns) if column.role == "expected"]
    if sum(cells[index].count("|") for _, cells in rows for index in graded if index < len(cells)) > limits.MAX_VALUES:
        raise FileFault("", limits.TOO_MANY)
    # pandas and R write their row numbers under a blank first heading.
    numbered = not header[0] and all(cells[0].isdigit() or cells == header for _, cells in rows)
    for number, cells in rows:
        if cells != header:  # Files joined end to end repeat it.
            place = f"row {number}"
            yield Record(place, _task(columns, ["", *cells[1:]] if numbered else cells, place))


def read_own_table(text: str, named: NamedColumns) -> Iterator[Record]:
    """Each row under the table's own headings."""
    (number, header), *rows = read_rows(text, named.input, named.id or "id")
    if len(header) * (len(rows) + 1) > limits.MAX_VALUES:
        raise FileFault("", limits.TOO_MANY)
    if twice := [name for name, count in Counter(map(name_key, filter(None, header))).items() if count > 1]:
        raise FileFault(f"row {number}", f"the column {shown(twice[0])} is given twice: rename or remove one")
    graded = set(map(name_key, named.expected or ["expected"]))
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise FileFault(f"row {number}", "it has more cells than headings: quote a cell that holds the delimiter")
        if cells != header:
            pairs = ((name, cell) for name, cell in zip_longest(header, cells, fillvalue="") if name)
            yield Record(f"row {number}", {n: _labels(c) if c and name_key(n) in graded else c for n, c in pairs})


def _columns(header: Sequence[str], place: str) -> list[_Column]:
    has_answer = "expected" in map(name_key, header)
    columns = [_column(heading, "extra" if has_answer else "expected") for heading in header]
    seen: set[tuple[str, str]] = set()
    for heading, column in zip(header, columns, strict=True):
        if column.role and (column.role, name_key(column.name)) in seen:
            raise FileFault(place, f"the column {shown(heading)} is given twice: rename or remove one")
        if column.role == "extra" and name_key(column.name) in OWN_KEYS:
            raise FileFault(place, f"the column {shown(heading)} would replace the task's own key: rename it")
        seen.add((column.role, name_key(column.name)))
    return columns


def _column(heading: str, usual_role: str) -> _Column:
    """Beside a column `expected`, one such as `created` or `topic` is no label."""
    if not heading or name_key(heading) in OWN_KEYS:
        return _Column(name_key(heading))
    prefix, _, name = heading.partition(".")
    if name and name_key(prefix) in ("expected", "grader", "extra"):
        return _Column(name_key(prefix), snake_case(name))
    return _Column(usual_role, snake_case(heading))


def _task(columns: Sequence[_Column], cells: Sequence[str], place: str) -> dict[str, object]:
    task: dict[str, object] = {}
    expected: dict[str, object] = {}
    graders: dict[str, str] = {}
    blank: list[str] = []
    for index, (column, cell) in enumerate(zip_longest(columns, cells), 1):
        cell = cell or ""
        if column is None or not column.role:
            if cell:
                advice = "name the column, or put quotes around a cell that holds the delimiter"
                raise FileFault(place, f"column {index} holds {shown(cell)} but has no heading: {advice}")
        elif column.role in ("id", "input"):
            task[column.role] = cell
        elif column.role == "extra":
            task[column.name] = cell
        elif column.role == "grader":
            graders |= {column.name: cell} if cell else {}
        elif not cell:
            blank.append(column.name or "expected")
        elif cell != _NOT_GRADED:
            labels = _labels(cell)
            expected |= labels if isinstance(labels, dict) and not column.name else {column.name or LONE_FIELD: labels}
    if blank and task.get("id", True) and task.get("input"):
        advice = f'add a keyword, write "-" to leave it ungraded, or head a column of notes "extra.{blank[0]}"'
        raise FileFault(place, f"the cell under {shown(blank[0])} is empty: {advice}")
    for_row = graders.pop("", None)
    return task | {"expected": expected, "grader": (dict.fromkeys(expected, for_row) if for_row else {}) | graders}


def _labels(cell: str) -> Any:
    # A table made from JSON holds each list or object as its JSON or Python text.
    # [0.5] or [1,2] may well be a keyword or a pattern, so only quoted text counts.
    if len(cell) <= _MAX_JSON_CELL_CHARS and opens_json(cell) and ('"' in cell or "'" in cell):
        for value, length in json_values(cell, NUMBERS_AS_TEXT):
            if length == len(cell):
                return value
    return [keyword.strip().replace("\\|", "|") for keyword in _BETWEEN_KEYWORDS.split(cell)]
