"""An LLM call as a conversation."""

from collections.abc import Iterator

from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Message
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Margin, Stack, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, paragraph
from handoff_tui.viewer.pages.values import INDENT, value_layout

_ROLES = {"system": "muted", "user": "accent", "assistant": "model", "tool": "note"}


def conversation(call: Call, width: int) -> Layout:
    tools = {tool.id: tool.name for message in call.messages for tool in message.tool_calls}
    turns = [message_layout(message, width, tools.get(message.tool_call_id or "", "")) for message in call.messages]
    turns += [message_layout(message, width, "reply") for message in call.replies]
    return spaced(turns) if turns else paragraph("Its messages were not recorded.", width, "muted")


def conversation_text(call: Call) -> str:
    turns = []
    for message in (*call.messages, *call.replies):
        calls = [f"{tool.name}({as_text(tool.arguments)})" for tool in message.tool_calls]
        turns.append("\n".join(filter(None, [f"[{message.role}]", message.reasoning, message.text, *calls])))
    return "\n\n".join(turns)


def message_layout(message: Message, width: int, remark: str = "") -> Layout:
    role = _ROLES.get(message.role, "muted")
    title: Line = [label(message.role, f"{role} bold"), label(f" · {remark}" if remark else "", "muted")]
    rule: Line = [("▎ ", role)]
    return Margin(Stack([Fixed(title), *_content(message, width - 2)]), rule, rule)


def _content(message: Message, width: int) -> Iterator[Layout]:
    if message.reasoning:
        yield paragraph(f"(thinking) {message.reasoning}", width, "muted italic")
    if message.text:
        yield paragraph(message.text, width)
    for tool in message.tool_calls:
        yield Wrapped([("→ calls ", "muted"), (tool.name, "note bold")], width)
        yield Margin(value_layout(tool.arguments, width - 2), INDENT)
