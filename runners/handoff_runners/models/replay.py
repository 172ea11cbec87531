"""Replies from a replay file. A request that it does not hold is a failure, never a guess."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from handoff_runners.errors import NotRecorded
from handoff_runners.models.replay_file import Line, read_lines
from handoff_runners.models.source import CallPlace, Reply, Request, Source, essentials


class Replay(Source):
    provider = None
    replayed = True

    def __init__(self, lines: Iterable[Line], name: str) -> None:
        self._name = name
        self._lines: dict[str, list[Line]] = {}
        for line in lines:
            self._lines.setdefault(line.task, []).append(line)
        self._used: set[int] = set()
        self._lock = threading.Lock()

    @classmethod
    def open(cls, path: Path) -> "Replay":
        return cls(read_lines(path), str(path))

    def default_model(self, place: CallPlace | None = None) -> str | None:
        if place is None:
            models = {line.model for lines in self._lines.values() for line in lines}
            return models.pop() if len(models) == 1 else None
        with self._lock:
            lines = self._at(place)
            return next((line.model for line in [*self._unused(lines), *lines]), None)

    def start_run(self) -> None:
        """A step whose lines an earlier run used up starts from its first line again."""
        with self._lock:
            for lines in self._lines.values():
                waiting = {line.step for line in self._unused(lines)}
                self._used -= {id(line) for line in lines if line.step not in waiting}

    def answer(self, request: Request, place: CallPlace) -> Reply:
        with self._lock:
            here = self._at(place)
            exact = _matching(here, request) or _matching(self._lines.get(place.task, []), request)
            loose = [line for line in here if not _has_request(line) and not _differences(line, request)]
            # A request that was recorded may be answered again; a line without one is good for one call.
            line = next(iter(self._unused(exact) or exact[-1:] or self._unused(loose)), None)
            if line is None:
                raise NotRecorded(self._why_not(request, place))
            self._used.add(id(line))
        return replace(line.reply, served="replay")

    def recorded(self, request: Request, place: CallPlace) -> Reply:
        return self.answer(request, place)

    def _at(self, place: CallPlace) -> list[Line]:
        return [line for line in self._lines.get(place.task, ()) if line.step == place.step]

    def _unused(self, lines: list[Line]) -> list[Line]:
        return [line for line in lines if id(line) not in self._used]

    def _why_not(self, request: Request, place: CallPlace) -> str:
        where = f'task "{place.task}", step "{place.step}"'
        closest = min((_differences(line, request) for line in self._at(place)), key=len, default=None)
        if closest is None:
            return f"{self._name} has no reply for {where}. Add a line for it, or run without --replay."
        if not closest:
            return f"{self._name} has no more replies for {where}. Add a line for each call and repeat."
        return (
            f"{self._name} recorded {where} with another {' and '.join(closest)}, and a recording cannot answer a new "
            "request. Use the settings that it was made with, or record it again."
        )


def _has_request(line: Line) -> bool:
    return line.request is not None or line.prompt is not None


def _matching(lines: list[Line], request: Request) -> list[Line]:
    return [line for line in lines if _has_request(line) and not _differences(line, request)]


def _differences(line: Line, request: Request) -> list[str]:
    """The parts of the request that the line recorded otherwise."""
    model = request.get("model")
    same_model = not (model and line.model) or model.removesuffix(":latest") == line.model.removesuffix(":latest")
    found = [] if same_model else [f"model ({line.model})"]
    if line.request is not None:
        then, now = _flat(line.request), _flat(request)
        found += [key for key in {**now, **then} if then.get(key) != now.get(key)]
    elif line.prompt is not None and line.prompt != _last_text(request):
        found.append("prompt")
    return found


def _last_text(request: Request) -> object:
    return request["messages"][-1].get("content") if request.get("messages") else request.get("prompt")


def _flat(request: Request) -> dict[str, object]:
    parts = essentials(request)
    options = parts.pop("options") if isinstance(parts.get("options"), dict) else {}
    return {"prompt" if key == "messages" else key: value for key, value in parts.items() if key != "model"} | options
