"""Task files and bundled sets."""

import json
from pathlib import Path

from handoff_tasks.task import Task
from handoff_trace.errors import InputError

_SETS = Path(__file__).parent.parent / "sets"


def bundled_sets() -> list[str]:
    return sorted(path.stem for path in _SETS.glob("*.jsonl"))


def load_tasks(source: str | Path) -> list[Task]:
    path = _SETS / f"{source}.jsonl" if source in bundled_sets() else Path(source)
    try:
        rows = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        raise InputError(f"{source}: {error}") from error
    return [
        Task(row.pop("id"), row.pop("input"), {k: tuple(v) for k, v in row.pop("expected", {}).items()}, row)
        for row in rows
    ]
