"""The body of a reply from an OpenAI-compatible server: one JSON object, or server-sent events."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Reply:
    # Each message with its finish reason.
    choices: list[tuple[Any, str | None]] = field(default_factory=list)
    input_tokens: int | None = None
    output_tokens: int | None = None
    fingerprint: str | None = None
    # An error that the server sent after it had answered 200.
    error: str | None = None


def read_reply(body: bytes) -> Reply:
    reply = Reply()
    choices: dict[int, _Choice] = defaultdict(_Choice)
    for event in _events(body):
        kind = str(event.get("type", ""))
        if isinstance(event.get("response"), dict):
            event = event["response"]
        if kind == "response.output_text.delta":
            choices[0].add({"content": event.get("delta")})
        elif event.get("output") or event.get("status") in ("completed", "incomplete"):
            choices[0] = _from_output(event)
        for choice in event.get("choices") or ():
            gathered = choices[choice.get("index") or 0]
            gathered.add(choice.get("delta") or choice.get("message") or {"content": choice.get("text")})
            gathered.reason = choice.get("finish_reason") or gathered.reason
        if usage := event.get("usage"):
            reply.input_tokens = usage.get("prompt_tokens", usage.get("input_tokens"))
            reply.output_tokens = usage.get("completion_tokens", usage.get("output_tokens"))
        if error := event if kind == "error" else event.get("error"):
            reply.error = str(error.get("message", error) if isinstance(error, dict) else error)
        reply.fingerprint = event.get("system_fingerprint") or reply.fingerprint
    reply.choices = [(choice.message(), choice.reason) for _, choice in sorted(choices.items())]
    return reply


def _events(body: bytes) -> Iterator[dict[str, Any]]:
    is_one = body.lstrip().startswith(b"{")
    for text in [body] if is_one else [line[5:] for line in body.splitlines() if line.startswith(b"data:")]:
        # "[DONE]", or the torn last line of a stream that was left.
        with contextlib.suppress(ValueError):
            if isinstance(event := json.loads(text), dict):
                yield event


class _Choice:
    def __init__(self) -> None:
        self.reason: str | None = None
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: dict[object, dict[str, Any]] = {}
        self._latest: dict[object, object] = {}

    def add(self, delta: dict[str, Any]) -> None:
        for name in ("content", "refusal", "reasoning", "reasoning_content"):
            for piece in value if isinstance(value := delta.get(name), list) else [value]:
                if text := piece.get("text") or piece.get("refusal") if isinstance(piece, dict) else piece:
                    self._texts[name].append(str(text))
        for piece in delta.get("tool_calls") or ():
            # Some servers give every call the same index, or none; a new id then starts a new call.
            index = piece.get("index", 0 if piece.get("id") else len(self._calls))
            key = self._latest[index] = piece.get("id") or self._latest.get(index, index)
            call = self._calls.setdefault(key, {"id": piece.get("id"), "name": None, "arguments": ""})
            function = piece.get("function") or piece.get("custom") or {}
            arguments = function.get("arguments") or function.get("input") or ""
            call["name"] = function.get("name") or call["name"]
            call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def message(self) -> dict[str, Any]:
        return {name: "".join(texts) for name, texts in self._texts.items()} | {"tool_calls": [*self._calls.values()]}


def _from_output(response: dict[str, Any]) -> _Choice:
    """The Responses API gives a list of items where a chat completion gives one message."""
    choice, calls = _Choice(), False
    for item in response.get("output") or ():
        if item.get("type") == "reasoning":
            choice.add({"reasoning": item.get("summary") or item.get("content")})
        elif item.get("type") in ("function_call", "custom_tool_call"):
            calls = True
            choice.add({"tool_calls": [{"id": item.get("call_id"), "function": item}]})
        else:
            choice.add({"content": item.get("content")})
    if response.get("status") == "completed":
        choice.reason = "tool_calls" if calls else "stop"
    elif response.get("status") == "incomplete":
        why = (response.get("incomplete_details") or {}).get("reason")
        choice.reason = "length" if why == "max_output_tokens" else why or "incomplete"
    return choice
