"""What every reader yields, and the one place where that is checked and becomes tasks."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from handoff_tasks.task import Task, name_key

OWN_KEYS = ("id", "input", "expected", "grader")
LONE_FIELD = "answer"
NAME_THE_INPUT = "add it, rename one, or name it with --input-column"
_SURROGATE = re.compile("[\ud800-\udfff]")


class FileFault(Exception):
    """A fault at a place in a file whose name the caller adds."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(cause)
        self.place = place


@dataclass(frozen=True, slots=True)
class Unquoted:
    """A scalar written without quotes. An id or label takes `text`, so 1.10 stays 1.10; other keys take `value`."""

    text: str
    value: object


@dataclass(frozen=True)
class Record:
    place: str
    value: object


def shown(text: str) -> str:
    """A piece of the file as a message can quote it: short, on one line, with no control characters."""
    short = text if len(text) <= 60 else text[:59] + "…"
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short) + '"'


def listed(names: Iterable[str]) -> str:
    found = [shown(name)[1:-1] for name, _ in zip(names, range(13), strict=False)]
    return ", ".join(found[:12] + ["…"] * (len(found) > 12)) or "nothing"


def document_records(document: object, place: str) -> Iterator[Record]:
    """The tasks in a JSON or YAML document: one task, a list, or a list under `tasks`."""
    if isinstance(document, dict) and "input" not in map(name_key, document):
        wrapped = [value for key, value in document.items() if name_key(key) == "tasks"]
        if wrapped and isinstance(wrapped[0], list):
            if shared := [key for key in document if name_key(key) in ("expected", "grader")]:
                raise FileFault(place, f'{shown(shared[0])} beside "tasks" would be ignored: put it in each task')
            document = wrapped[0]
    if isinstance(document, list):
        yield from (Record(f"task {number}", item) for number, item in enumerate(document, 1))
    else:
        yield Record(place, document)


def to_tasks(records: Iterable[Record]) -> list[Task]:
    tasks: list[Task] = []
    places: dict[str, str] = {}
    for number, record in enumerate(records, 1):
        try:
            task = _to_task(record.value, number)
        except ValueError as error:
            raise FileFault(record.place, str(error)) from None
        if task.id in places:
            raise FileFault(record.place, f"the id {shown(task.id)} is also on {places[task.id]}: make each id unique")
        places[task.id] = record.place
        tasks.append(task)
    if not tasks:
        raise FileFault("", 'holds no tasks: add at least one, with an "id" and an "input"')
    return tasks


def _to_task(value: object, number: int) -> Task:
    if not isinstance(value, dict):
        raise ValueError('not a task: write an object with "id", "input" and, to grade it, "expected"')
    own: dict[str, object] = {}
    extra: dict[str, Any] = {}
    for key, item in value.items():
        name = name_key(key)
        if name in own:
            raise ValueError(f'"{name}" is given twice: remove one')
        if name in OWN_KEYS:
            own[name] = item
        else:
            extra[key] = _typed(item)
    if "input" not in own:
        raise ValueError(f'no "input" key (found: {listed(value)}): {NAME_THE_INPUT}')
    if "expected" not in own:
        # Left as an extra key, a misspelling would quietly leave the task ungraded.
        for key in extra:
            if get_close_matches(key[:30].lower(), ["expected", "expectedoutput", "expectedanswer"], cutoff=0.8):
                raise ValueError(f'{shown(key)} is not graded: rename it to "expected", or add "expected": {{}}')
    source = own["input"]
    if source and isinstance(source, dict | list):
        source = json.dumps(_typed(source), ensure_ascii=False)
    expected = _expected(own.get("expected"))
    task_id = _text(own.get("id", str(number)), '"id"').strip()
    return Task(task_id, _text(source, '"input"'), expected, extra, _graders(own.get("grader"), expected))


def _expected(value: object) -> dict[str, tuple[str, ...]]:
    if _is_null(value):
        return {}
    expected: dict[str, tuple[str, ...]] = {}
    seen: set[str] = set()
    for key, labels in (value if isinstance(value, dict) else {LONE_FIELD: value}).items():
        field = _text(key, "a field's name").strip()
        if name_key(field) in seen:
            raise ValueError(f"the field {shown(field)} is given twice: merge its keywords")
        seen.add(name_key(field))
        if _is_null(labels) or labels == []:
            raise ValueError(f"the field {shown(field)} has no keywords: add one or remove the field")
        what = f"a keyword of {shown(field)}"
        expected[field] = tuple(_text(label, what) for label in (labels if isinstance(labels, list) else [labels]))
    return expected


def _graders(value: object, fields: Iterable[str]) -> dict[str, str]:
    if _is_null(value):
        return {}
    if not isinstance(value, dict):
        return dict.fromkeys(fields, _text(value, '"grader"').strip())
    by_key = {name_key(field): field for field in fields}
    for key in value:
        if name_key(key) not in by_key:
            raise ValueError(f"a grader is set for {shown(key)}, which is no expected field (found: {listed(fields)})")
    return {by_key[name_key(key)]: _text(name, f"the grader of {shown(key)}").strip() for key, name in value.items()}


def _text(value: object, what: str) -> str:
    if isinstance(value, Unquoted):
        return value.text
    if isinstance(value, bool):
        return str(value).lower()
    if value and not isinstance(value, str):
        raise ValueError(f"{what} is a list or an object: write it as text, in quotes")
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{what} is empty: fill it in or remove it")
    if half := _SURROGATE.search(value):
        raise ValueError(f"{what} holds half a character, {shown(half[0])}: remove it")
    return value


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, Unquoted) and value.value is None)


def _typed(value: object) -> Any:
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return value.value if isinstance(value, Unquoted) else value


@dataclass(frozen=True, slots=True)
class NamedColumns:
    """The columns or keys that matter in a file of the user's own."""

    input: str
    expected: Sequence[str]
    id: str | None

    def applied(self, record: Record) -> Record:
        """The record under a task's own keys. Every other column is an extra."""
        if not isinstance(record.value, dict):
            return record
        row = {name_key(name): (name, value) for name, value in record.value.items()}
        for name in filter(None, (self.input, self.id, *self.expected)):
            if name_key(name) not in row:
                raise FileFault(record.place, f"no {shown(name)} column (found: {listed(record.value)}): name one")
        fields = [row[name_key(name)] for name in self.expected]
        own = {"input": self.input, "id": self.id or "id", "grader": "grader"}
        own |= {} if fields else {"expected": "expected"}
        used = {*map(name_key, (*own.values(), *self.expected)), *OWN_KEYS}
        task: dict[str, object] = {"expected": {name: value for name, value in fields if not _is_blank(value)}}
        for key, name in own.items():
            if name_key(name) in row and (key in ("id", "input") or not _is_blank(row[name_key(name)][1])):
                task[key] = row[name_key(name)][1]
        return Record(record.place, task | dict(pair for key, pair in row.items() if key not in used))


def _is_blank(value: object) -> bool:
    return (value.value if isinstance(value, Unquoted) else value) in (None, "", [])
