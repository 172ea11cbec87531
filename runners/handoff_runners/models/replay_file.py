"""The replay file: one JSON line per LLM call."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, StrictBool, StrictInt, StrictStr, ValidationError

from handoff_runners.models.source import Reply, Request, ToolCall, essentials
from handoff_trace.errors import InputError
from handoff_trace.otlp.read.text import encoding_of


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
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). `run --save-replay FILE` writes one.") from None
    if not (encoding := encoding_of(data)):
        raise InputError(f"{path}: is not UTF-8 text. A replay file holds one JSON object per line.")
    text = data.decode(encoding).removeprefix("\ufeff")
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
    try:
        line = _WrittenLine.model_validate(given)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        if key not in given:
            raise ValueError(f'has no "{key}" (found: {", ".join(given) or "nothing"})') from None
        raise ValueError(f'"{key}" must be {_WrittenLine.model_fields[key].description}') from None
    text = line.reply if isinstance(line.reply, str) else json.dumps(line.reply, ensure_ascii=False)
    calls = tuple(ToolCall(call.name, call.arguments, str(call.id) if call.id else None) for call in line.tool_calls)
    reply = Reply(text, calls, **{name: getattr(line, name) for name in _DETAILS if name in given})
    model = line.model or line.request.get("model")
    return Line(
        str(line.task), line.step, reply, str(model) if model else None, given.get("request"), given.get("prompt")
    )
