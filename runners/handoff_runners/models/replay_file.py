"""The replay file: one JSON line per LLM call."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, StrictBool, StrictInt, StrictStr, ValidationError

from handoff_runners.errors import NotRecorded
from handoff_runners.models.source import CallPlace, Reply, Request, Source
from handoff_trace.errors import InputError
from handoff_trace.model.trace import ToolCall
from handoff_trace.runtime.interventions.replay import Line, Replay, replayed_parts


def _not_text(value: object) -> object:
    """12.0 is a whole number, as a spreadsheet or a data frame writes one. "12" and true are not."""
    return None if isinstance(value, str | bool) else value


def _unwrapped(call: Any) -> Any:
    return (
        {"id": call.get("id"), **call["function"]}
        if isinstance(call, dict) and isinstance(call.get("function"), dict)
        else call
    )


_Count = Annotated[int, BeforeValidator(_not_text), Field(ge=0, lt=2**53, description="a whole number, zero or more")]
_Text = Annotated[str, Field(description="text")]


class _WrittenCall(BaseModel):
    name: str
    arguments: dict[str, Any] = {}
    id: str | int | None = None


class _WrittenLine(BaseModel):
    """Each field's description completes "must be"."""

    task: StrictStr | StrictInt = Field(description="text")
    step: _Text
    reply: str | dict[str, Any] | list[Any] = Field(description="text")
    model: _Text = ""
    prompt: _Text = ""
    request: dict[str, Any] = Field({}, description="an object")
    tool_calls: list[Annotated[_WrittenCall, BeforeValidator(_unwrapped)]] = Field(
        [], description='a list of {"name": …, "arguments": {…}}'
    )
    thinking: _Text = ""
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    finish_reason: _Text = ""
    latency_ms: float = Field(0, strict=True, ge=0, lt=2**53, description="a number, zero or more")
    overflow: StrictBool = Field(False, description="true or false")
    context_window: _Count = 0


_DETAILS = ("thinking", "input_tokens", "output_tokens", "finish_reason", "latency_ms", "overflow", "context_window")


class ReplayFile(Source):
    """The recorder gives its replies, to `ask` and to a pipeline's own client alike."""

    provider = None
    replay: Replay

    def __init__(self, lines: Iterable[Line], name: str) -> None:
        self.replay = Replay(lines, name)

    def default_model(self, place: CallPlace | None = None) -> str | None:
        if place:
            return self.replay.model_at(place.task, place.step)
        models = {line.model for line in self.replay.lines}
        return models.pop() if len(models) == 1 else None

    def answer(self, request: Request, place: CallPlace) -> Reply:
        raise NotRecorded("A replay file answers only calls that are being recorded, and this one is not.")


def line_of(task: str, step: str, reply: Reply, **asked: Any) -> Line:
    costs: dict[str, Any] = {
        "latency_ms": reply.latency_ms,
        "overflow": reply.overflow,
        "context_window": reply.context_window,
    }
    return Line(task, step, reply.in_parts, **asked, **costs)


def dump(line: Line) -> str:
    reply = Reply.read(line.reply)
    optional = {
        "model": line.model,
        "tool_calls": [
            {"name": call.name, "arguments": call.arguments} | ({"id": call.id} if call.id else {})
            for call in reply.tool_calls
        ],
        **{name: getattr(line if hasattr(line, name) else reply, name) for name in _DETAILS},
        "prompt": line.prompt,
        "request": {key: value for key, value in replayed_parts(line.request or {}).items() if key != "model"},
    }
    known = {key: value for key, value in optional.items() if value or type(value) in (int, float)}
    return json.dumps({"task": line.task, "step": line.step, "reply": reply.text} | known) + "\n"


def read_lines(path: Path) -> list[Line]:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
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
    text = "".join(map(dump, lines))
    try:
        path.touch(0o600)
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another path.") from None


def _parse(record: Any) -> Line:
    if not isinstance(record, dict):
        raise ValueError('is not an object: write {"task": …, "step": …, "reply": …}')
    given = {key: value for key, value in record.items() if value is not None}
    try:
        line = _WrittenLine.model_validate(given)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        if key not in given:
            raise ValueError(f'has no "{key}" (found: {", ".join(given) or "nothing"})') from None
        raise ValueError(f'"{key}" must be {_WrittenLine.model_fields[key].description}') from None
    text = line.reply if isinstance(line.reply, str) else json.dumps(line.reply, ensure_ascii=False)
    calls = tuple(ToolCall(str(call.id) if call.id else None, call.name, call.arguments) for call in line.tool_calls)
    reply = Reply(text, calls, **{name: getattr(line, name) for name in _DETAILS if name in given})
    model = line.model or line.request.get("model")
    asked = {"model": str(model) if model else None, "request": given.get("request"), "prompt": given.get("prompt")}
    return line_of(str(line.task), line.step, reply, **asked)
