"""Tasks from a file of the user's own, in which they name the columns or keys that matter."""

from collections.abc import Sequence
from dataclasses import dataclass

from handoff_tasks.files.records import OWN_KEYS, FileFault, Record, Unquoted, listed, shown
from handoff_tasks.names import name_key


@dataclass(frozen=True, slots=True)
class NamedColumns:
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
