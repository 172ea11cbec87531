"""Tasks whose one fact comes late in the report, and a scripted reader that finds it if it is in the prompt."""

import json
import re

from handoff_tasks import Task

OPENING = "There was an outage in the night, and it took the team quite a while to work out what had happened."


def tasks(count=8):
    return [
        Task(f"t{n}", f"Report {n}. The culprit was unit-{n}x.", {"culprit": (f"unit-{n}x",)}) for n in range(count)
    ]


def reader(prompt):
    found = re.search(r"unit-\d+x", prompt)
    if "Summarise" in prompt:
        return f"{OPENING} It was {found[0] if found else 'unknown'}."
    return json.dumps({"culprit": found[0] if found else "unknown"})


def reading(body):
    return reader(body["messages"][-1]["content"] if "messages" in body else body["prompt"])


def write_tasks(folder, count=8):
    path = folder / "tasks.jsonl"
    path.write_text(
        "".join(json.dumps({"id": t.id, "input": t.input, "expected": t.expected}) + "\n" for t in tasks(count))
    )
    return path


def write_module(folder, source):
    """A user's file. Its name is its folder's, so that no two tests share a module."""
    path = folder / f"app_{folder.name}.py"
    path.write_text(source)
    return path
