"""The replay file: one JSON line per LLM call."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handoff_runners.models.source import Reply, Request, ToolCall, essentials
from handoff_trace.errors import InputError

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "task": ((str, int), "text"),
    "step": ((str,), "text"),
    "reply": ((str, dict, list), "text"),
    "model": ((str,), "text"),
    "prompt": ((str,), "text"),
    "request": ((dict,), "an object"),
    "tool_calls": ((list,), "a list"),
    "thinking": ((str,), "text"),
    "input_tokens": ((int,), "a whole number"),
    "output_tokens": ((int,), "a whole number"),
    "finish_reason": ((str,), "text"),
    "latency_ms": ((int, float), "a number"),
    "overflow": ((bool,), "true or false"),
    "context_window": ((int,), "a whole number"),
}
_DETAILS = ("thinking", "input_tokens", "output_tokens", "finish_reason", "latency_ms", "overflow", "context_window")


@dataclass(frozen=True, slots=True)
class Line:
    task: str
    step: str
    reply: Reply
    model: str | None = None
    request: Request | None = None
    # The text of the last message, from a recorder that kept no more of the request.
    prompt: str | None = None

    def dump(self) -> str:
        request = essentials(self.request) if self.request else None
        optional = {
            "model": self.model,
            "tool_calls": [
                {"name": call.name, "arguments": call.arguments} | ({"id": call.id} if call.id else {})
                for call in self.reply.tool_calls
            ],
            **{name: getattr(self.reply, name) for name in _DETAILS},
            "prompt": self.prompt,
            "request": request and {key: value for key, value in request.items() if key != "model"},
        }
        known = {key: value for key, value in optional.items() if value or type(value) in (int, float)}
        return json.dumps({"task": self.task, "step": self.step, "reply": self.reply.text} | known) + "\n"


def read_lines(path: Path) -> list[Line]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). `run --save-replay FILE` writes one.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. A replay file holds one JSON object per line.") from None
    lines = []
    for number, raw in enumerate(text.split("\n"), 1):
        try:
            if raw.strip():
                lines.append(_parse(json.loads(raw)))
        except (json.JSONDecodeError, RecursionError):
            raise InputError(f"{path}, line {number}: is not JSON. A replay file holds one object per line.") from None
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not lines:
        raise InputError(f"{path}: holds no replies. `run --save-replay FILE` writes a replay file.")
    return lines


def write_lines(path: Path, lines: Iterable[Line]) -> None:
    text = "".join(line.dump() for line in lines)
    try:
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another path.") from None


def _parse(record: Any) -> Line:
    if not isinstance(record, dict):
        raise ValueError('is not an object: write {"task": …, "step": …, "reply": …}')
    given = {key: value for key, value in record.items() if value is not None}
    for key in ("task", "step", "reply"):
        if key not in given:
            raise ValueError(f'has no "{key}" (found: {", ".join(given) or "nothing"})')
    for key, (types, description) in _TYPES.items():
        if key in given and type(given[key]) not in types:
            raise ValueError(f'"{key}" must be {description}')
        if key != "task" and type(given.get(key)) in (int, float) and not 0 <= given[key] < 2**53:
            raise ValueError(f'"{key}" must be zero or more, and finite')
    text = given["reply"] if isinstance(given["reply"], str) else json.dumps(given["reply"], ensure_ascii=False)
    calls = tuple(map(_tool_call, given.get("tool_calls", ())))
    reply = Reply(text, calls, **{name: given[name] for name in _DETAILS if name in given})
    model = given.get("model") or given.get("request", {}).get("model")
    return Line(
        str(given["task"]), given["step"], reply, model and str(model), given.get("request"), given.get("prompt")
    )


def _tool_call(call: Any) -> ToolCall:
    function = call.get("function", call) if isinstance(call, dict) else None
    if isinstance(function, dict):
        name, arguments = function.get("name"), function.get("arguments", {})
        if isinstance(name, str) and isinstance(arguments, dict):
            return ToolCall(name, arguments, str(call["id"]) if call.get("id") else None)
    raise ValueError('each of "tool_calls" must be {"name": …, "arguments": {…}}')
