"""Chat messages, from the shape that OpenAI and Ollama use to that of the GenAI conventions."""

import contextlib
import json
from typing import Any

from handoff_trace.record.snapshot import snapshot


def genai_messages(messages: object) -> list[dict[str, Any]]:
    copy = snapshot(messages)
    return [genai_message(message, "user") for message in (copy if isinstance(copy, list) else [copy])]


def genai_message(message: Any, default_role: str) -> dict[str, Any]:
    """Convert one snapshotted message. Bare text, and anything unrecognised, is kept as the content."""
    if not isinstance(message, dict) or not message.keys() & {"role", "content"}:
        message = {"content": message}
    if "parts" in message:
        return dict(message)
    role, content = message.get("role") or default_role, message.get("content")
    if role == "tool":
        parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": content}]
    else:
        parts = [_part(part) for part in (content if isinstance(content, list) else [content]) if part]
    if thinking := message.get("thinking") or message.get("reasoning_content"):
        parts.insert(0, {"type": "reasoning", "content": thinking})
    parts += [_tool_call(call) for call in message.get("tool_calls") or () if isinstance(call, dict)]
    return {"role": role, "parts": parts}


def _part(part: Any) -> dict[str, Any]:
    if not isinstance(part, dict):
        return {"type": "text", "content": str(part)}
    return {"type": "text", "content": part["text"]} if "text" in part else part


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    function = call.get("function") or call
    arguments = function.get("arguments", function.get("args"))
    if isinstance(arguments, str):
        with contextlib.suppress(ValueError):
            arguments = json.loads(arguments)
    return {"type": "tool_call", "id": call.get("id"), "name": function.get("name"), "arguments": arguments}
