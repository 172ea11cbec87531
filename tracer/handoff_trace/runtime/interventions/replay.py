"""Replies from a replay file. A request that it does not hold is refused, never guessed at."""

import json
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded, RequestRefused, essentials

# The step that `ask(step=...)` names, in place of the one that makes the call.
named_step: ContextVar[str | None] = ContextVar("handoff_trace.named_step", default=None)


@dataclass(frozen=True, slots=True)
class Line:
    task: str
    step: str
    reply: ModelReply
    model: str | None = None
    request: Mapping[str, Any] | None = None
    # The text of the last message, from a recorder that kept no more of the request.
    prompt: str | None = None
    latency_ms: float | None = None
    overflow: bool = False
    context_window: int | None = None

    @property
    def is_loose(self) -> bool:
        """It does not say what was asked, so it goes by task and step alone."""
        return self.request is None and self.prompt is None


class Replay:
    def __init__(self, lines: Iterable[Line], name: str) -> None:
        self.lines, self._name = list(lines), name
        self._places: dict[str | None, list[int]] = {None: [*range(len(self.lines))]}
        for place, line in enumerate(self.lines):
            self._places.setdefault(line.task, []).append(place)
        self._used: set[int] = set()
        # The pipeline that is running. It stands for the step of a call that is in none.
        self._pipeline = ""
        # Why each request was refused, since the program's client may hide it.
        self.refusals: list[str] = []

    def start_run(self, pipeline: str) -> None:
        """A step whose lines an earlier run used up starts from its first line again."""
        self._pipeline = pipeline
        waiting = {(line.task, line.step) for place, line in enumerate(self.lines) if place not in self._used}
        self._used = {place for place in self._used if (self.lines[place].task, self.lines[place].step) in waiting}

    def model_at(self, task: str, step: str) -> str | None:
        here = self._at(task, step)
        return next((self.lines[place].model for place in [*self._unused(here), *here]), None)

    def answer(self, request: ModelRequest, task: str | None, step: str | None) -> Recorded:
        """Outside any task, a line of any task may answer, if it has the same request."""
        asked, step = {**request.body, "model": request.model}, named_step.get() or step or self._pipeline
        fitting = [place for place in self._places.get(task, ()) if not _differences(self.lines[place], asked)]
        here = [place for place in fitting if (self.lines[place].task, self.lines[place].step) == (task, step)]
        exact = self._exact(here) or self._exact(fitting)
        # A request that was recorded may be answered again; a line without one is good for one call.
        if not (chosen := self._unused(exact) or exact[-1:] or self._unused(here)):
            self.refusals.append(self._why_not(asked, task or "", step))
            raise RequestRefused(self.refusals[-1])
        self._used.add(chosen[0])
        line = self.lines[chosen[0]]
        body = request.api.compose(line.reply, request.model)
        return Recorded(body, "replay", line.latency_ms, line.overflow, line.context_window)

    def _at(self, task: str, step: str) -> list[int]:
        return [place for place in self._places.get(task, ()) if self.lines[place].step == step]

    def _exact(self, places: list[int]) -> list[int]:
        return [place for place in places if not self.lines[place].is_loose]

    def _unused(self, places: list[int]) -> list[int]:
        return [place for place in places if place not in self._used]

    def _why_not(self, asked: Mapping[str, Any], task: str, step: str) -> str:
        where = f'task "{task}", step "{step}"'
        closest = min((_differences(self.lines[place], asked) for place in self._at(task, step)), key=len, default=None)
        if closest is None:
            return f"{self._name} has no reply for {where}. Add a line for it, or run without --replay."
        if not closest:
            return f"{self._name} has no more replies for {where}. Add a line for each call and repeat."
        return (
            f"{self._name} recorded {where} with another {' and '.join(closest)}, and a recording cannot answer a new "
            "request. Use the settings that it was made with, or record it again."
        )


def _differences(line: Line, asked: Mapping[str, Any]) -> list[str]:
    """The parts of the request that the line recorded otherwise."""
    model = asked.get("model")
    same_model = not (model and line.model) or model.removesuffix(":latest") == line.model.removesuffix(":latest")
    found = [] if same_model else [f"model ({line.model})"]
    last_text = asked["messages"][-1].get("content") if asked.get("messages") else asked.get("prompt")
    if line.request is not None:
        then, now = _flat(line.request), _flat(asked)
        found += [key for key in {**now, **then} if then.get(key) != now.get(key)]
    elif line.prompt is not None and line.prompt != last_text:
        found.append("prompt")
    return found


def _flat(request: Mapping[str, Any]) -> dict[str, object]:
    parts = replayed_parts(request)
    options = parts.pop("options") if isinstance(parts.get("options"), dict) else {}
    return {"prompt" if key == "messages" else key: value for key, value in parts.items() if key != "model"} | options


def replayed_parts(request: Mapping[str, Any]) -> dict[str, Any]:
    """What a line keeps of a request: the parts that decide its reply."""
    kept = essentials(request)
    if isinstance(messages := kept.get("messages"), list):
        kept["messages"] = [_with_parsed_arguments(message) for message in messages]
    return kept


def _with_parsed_arguments(message: Any) -> Any:
    """An OpenAI tool call as a recording keeps it: not the spacing of its arguments, nor a server's extra keys."""
    try:
        calls = [
            {"id": call["id"], "name": call["function"]["name"], "arguments": json.loads(call["function"]["arguments"])}
            for call in message["tool_calls"]
        ]
    except (LookupError, TypeError, ValueError):
        return message
    return {"role": message.get("role"), "content": message.get("content") or "", "tool_calls": calls}
