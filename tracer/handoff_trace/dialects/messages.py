"""Messages in the shape of the GenAI conventions."""

from typing import Any

from handoff_trace.analysis.diff import as_text
from handoff_trace.analysis.model import Message, ToolCall
from handoff_trace.spans.payload import read_json


def read_messages(attribute: Any) -> tuple[Message, ...]:
    """Each tool result becomes a message of its own."""
    items = read_json(attribute)
    messages = []
    for item in items if isinstance(items, list) else ():
        if not isinstance(item, dict):
            continue
        texts, thoughts, calls, results = [], [], [], []
        for part in item.get("parts") or ():
            kind = part.get("type") if isinstance(part, dict) else None
            if kind == "tool_call":
                calls.append(ToolCall(part.get("id"), str(part.get("name")), part.get("arguments")))
            elif kind == "tool_call_response":
                results.append(Message("tool", as_text(part.get("response", part.get("result"))), (), part.get("id")))
            elif kind in ("reasoning", "thinking"):
                thoughts.append(as_text(part.get("content")))
            else:
                texts.append(as_text(part.get("content") if kind == "text" else part))
        messages += results
        if texts or calls or thoughts or not results:
            messages.append(Message(str(item.get("role")), "\n".join(texts), tuple(calls), None, "\n".join(thoughts)))
    return tuple(messages)
