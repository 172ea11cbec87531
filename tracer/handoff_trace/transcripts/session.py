"""A transcript as a list of events. Each format reads its rows into these, and `building.py` makes the spans."""

import contextlib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from handoff_trace.providers.messages import Json, block_part, text_part

# The role of what an agent's own program puts in a prompt, such as a skill or a notification. No person typed it.
CONTEXT = "context"
NO_FILE = "the work of sub-agents whose files were not imported; name the folder that holds them"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(slots=True, kw_only=True)
class Event:
    line: int = 0
    # Nanoseconds since 1970, or 0 if the transcript does not say.
    time: int = 0


@dataclass(slots=True, kw_only=True)
class Said(Event):
    """A message from anyone but the model and its tools."""

    role: str
    parts: list[Json]

    @property
    def message(self) -> Json:
        return {"role": self.role, "parts": self.parts}


@dataclass(slots=True, kw_only=True)
class Reply(Event):
    """One model call."""

    # The same in every file that holds a copy of this call, and in no other.
    id: str
    parts: list[Json] = field(default_factory=list)
    model: str | None = None
    # `cached_tokens` is a part of `input_tokens`.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    finish_reason: str | None = None
    # How many rows told of it. In a file that has grown since its last import, it may be more.
    rows: int = 1
    # False for a call that the transcript only implies.
    counted: bool = True
    # Another agent made the call, and this one was given its conversation.
    inherited: bool = False

    @property
    def message(self) -> Json:
        return {"role": "assistant", "parts": self.parts}

    @property
    def calls(self) -> list[Json]:
        return [part for part in self.parts if part.get("type") == "tool_call"]


@dataclass(slots=True, kw_only=True)
class Result(Event):
    """What the model was told that a tool returned."""

    call_id: str
    parts: list[Json]
    # What the tool really returned, where that was more.
    whole: str | None = None
    failed: bool = False
    # `parts` is a preview, and names the file that has the whole.
    is_saved: bool = False
    # For a sub-agent that the model waited for: what it was asked, and the part of `parts` that is its report.
    brief: str | None = None
    report: str | None = None
    unseen: tuple[str, ...] = ()

    @property
    def response(self) -> str | list[Json]:
        return text_of(self.parts) if all(part.get("type") == "text" for part in self.parts) else self.parts

    @property
    def message(self) -> Json:
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": self.call_id, "response": self.response}],
        }


@dataclass(slots=True, kw_only=True)
class Compaction(Event):
    id: str
    # None if it is encrypted.
    summary: str | None
    # The messages that take the history's place, with the summary among them.
    history: list[Json]


@dataclass(slots=True, kw_only=True)
class Clearing(Event):
    """The results of these tool calls are taken out of the history."""

    call_ids: frozenset[str]


@dataclass(slots=True, kw_only=True)
class Window(Event):
    """Only these messages of the history are sent from here on."""

    history: list[Json]


@dataclass(slots=True, kw_only=True)
class Rewind(Event):
    """The user went back to just after this reply, or to the beginning."""

    reply_id: str | None


@dataclass(slots=True, kw_only=True)
class Session:
    """One agent's conversation."""

    path: Path
    # The same however far the file has grown.
    key: str = ""
    title: str = ""
    agent: str = "main"
    # The key of the session in whose run it is stored. Without one, it joins the run of all that is imported with it.
    run: str | None = None
    events: list[Event] = field(default_factory=list)
    # By the id of the tool call that started them.
    subagents: dict[str, list["Session"]] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)
    # The transcript ends while a message still waits to be delivered.
    has_queued: bool = False


def parts_in(content: Any) -> list[Json]:
    """Content, as text or as any API's blocks, in the parts of the GenAI conventions."""
    if isinstance(content, list):
        return [block_part(block) for block in content if block]
    return [block_part(content)] if content else []


def said(role: str, text: str, line: int = 0, time: int = 0) -> Said:
    return Said(role=role, parts=[text_part(text)], line=line, time=time)


def text_of(parts: list[Json]) -> str:
    return "\n".join(str(part.get("content") or "") for part in parts if part.get("type") == "text")


def count_of(value: object) -> int | None:
    """12, 12.0 and "12" are all 12."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        number = float(value)  # type: ignore[arg-type]
        return int(number) if 0 <= number < 2**53 and not isinstance(value, bool) else None
    return None


def time_of(value: object) -> int:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        time = datetime.fromisoformat(value)  # type: ignore[arg-type]
        micros = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
        return micros * 1000 if 0 < micros < 2**53 else 0
    return 0
