"""Chat messages, from the shapes of OpenAI, Ollama and LangChain to that of the GenAI conventions."""

import contextlib
import json
from typing import Any

from handoff_trace.providers.roles import role_of

_MESSAGE_KEYS = frozenset({"role", "content", "tool_calls", "parts"})
_TEXT_PARTS = frozenset({None, "text", "input_text", "output_text"})
_CALL_PARTS = frozenset({"function_call", "tool_use", "tool_call", "custom_tool_call"})


def prompt_of(request: dict[str, Any]) -> list[dict[str, Any]]:
    """The messages of a snapshotted request, its system prompt first."""
    given: Any = next((request[name] for name in ("messages", "input", "prompt") if request.get(name)), [])
    system = [genai_message(request[name], "system") for name in ("system", "instructions") if request.get(name)]
    return system + [genai_message(message, "user") for message in (given if isinstance(given, list) else [given])]


def genai_message(message: Any, default_role: str) -> dict[str, Any]:
    """Convert one snapshotted message. Bare text, and anything unrecognised, is kept as the content."""
    if isinstance(message, list) and len(message) == 2 and all(isinstance(item, str) for item in message):
        message = {"role": message[0], "content": message[1]}
    elif isinstance(message, dict) and message.get("type") in _CALL_PARTS:
        message = {"role": "assistant", "content": [message]}
    elif isinstance(message, dict) and message.get("type") in ("function_call_output", "custom_tool_call_output"):
        message = {"role": "tool", "tool_call_id": message.get("call_id"), "content": message.get("output")}
    elif not isinstance(message, dict) or _MESSAGE_KEYS.isdisjoint(message):
        message = {"content": message}
    if "parts" in message:
        return {"role": default_role, **message}
    role, content = message.get("role") or message.get("type") or default_role, message.get("content")
    if role == "tool":
        parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": content}]
    else:
        parts = [_part(part) for part in (content if isinstance(content, list) else [content]) if part]
    extras = message.get("additional_kwargs") or {}
    thoughts = (message.get("thinking"), message.get("reasoning"), (extras | message).get("reasoning_content"))
    if thinking := next(filter(None, thoughts), None):
        parts.insert(0, {"type": "reasoning", "content": thinking})
    if refusal := message.get("refusal"):
        parts.append({"type": "text", "content": refusal})
    # LangChain gives some providers' calls both in the content and beside it.
    made = {part.get("id") for part in parts if part.get("type") == "tool_call"} - {None}
    calls = [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]
    parts += [_tool_call(call) for call in calls if isinstance(call, dict) and call.get("id") not in made]
    return {"role": role_of(role) if isinstance(role, str) else default_role, "parts": parts}


def _part(part: Any) -> dict[str, Any]:
    if not isinstance(part, dict):
        return {"type": "text", "content": str(part)}
    kind = part.get("type") if isinstance(part.get("type"), str) else None
    if kind in _CALL_PARTS:
        return _tool_call(part)
    if kind == "tool_result":
        return {"type": "tool_call_response", "id": part.get("tool_use_id"), "response": part.get("content")}
    if kind in ("thinking", "reasoning"):
        summary = [item.get("text", "") for item in part.get("summary") or () if isinstance(item, dict)]
        return {"type": "reasoning", "content": part.get(kind) or "\n".join(summary)}
    return {"type": "text", "content": part["text"]} if kind in _TEXT_PARTS and "text" in part else part


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    function = call.get("function") or call.get("custom") or call
    arguments = next((function[name] for name in ("arguments", "args", "input") if name in function), None)
    if isinstance(arguments, str):
        with contextlib.suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    identity = call.get("call_id") or call.get("id")
    return {"type": "tool_call", "id": identity, "name": function.get("name"), "arguments": arguments}
