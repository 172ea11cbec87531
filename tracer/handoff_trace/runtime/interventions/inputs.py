"""Telling from a text which task it is about."""

import json
import os
import re
from collections.abc import Mapping

from handoff_trace.model.payloads import parsed, texts

# A program may cut an input before any model sees it. This much of its start, if no other has it, still names it.
_START = 40


class TaskInputs:
    def __init__(self, inputs: Mapping[str, str]) -> None:
        """From each task's id to its input. Of an input that is a JSON object, the texts in it are looked for."""
        self._parts = {task: _parts(text) for task, text in inputs.items()}
        self._whole: dict[str, list[str]] = {}
        for task, text in inputs.items():
            self._whole.setdefault(_spaced(text), []).append(task)
        ordered = ["", *sorted(self._whole), ""]
        self._starts = {
            text[:size]: self._whole[text]
            for before, text, after in zip(ordered, ordered[1:], ordered[2:], strict=False)
            if (size := max(_START, shared_start(before, text) + 1, shared_start(text, after) + 1)) < len(text)
        }

    def held_by(self, text: str) -> list[str]:
        """The tasks whose whole input the text holds, the last in it first. One inside another's does not count."""
        text = _spaced(text)
        if text in self._whole:
            return self._whole[text]
        held = {task: parts for task, parts in self._parts.items() if all(_holds(text, part) for part in parts)}
        outermost = [task for task, parts in held.items() if not any(_inside(parts, other) for other in held.values())]
        return sorted(outermost, key=lambda task: -max(text.rfind(part) for part in held[task]))

    def started_by(self, text: str) -> list[str]:
        """The tasks of whose input the text holds the start."""
        text = _spaced(text)
        return [task for start, tasks in self._starts.items() if start in text for task in tasks]

    def only_task_in(self, text: str) -> str | None:
        """None also where the text holds several different inputs, as one with examples or search results may."""
        found = self.held_by(text) or self.started_by(text)
        return found[0] if len({self._parts[task] for task in found}) == 1 else None


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _parts(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_spaced, texts(parsed(text))))) or (_spaced(text),)


def shared_start(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _holds(text: str, part: str) -> bool:
    """A short input such as "hi" or "12" must not be found inside another word."""
    if part not in text:
        return "\\" in text and _spaced(json.dumps(part, ensure_ascii=False)[1:-1]) in text
    return len(part) >= _START or not part.isascii() or bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text))


def _inside(parts: tuple[str, ...], others: tuple[str, ...]) -> bool:
    return parts != others and all(any(part in other for other in others) for part in parts)
