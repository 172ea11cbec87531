"""What LangChain and LangGraph look like inside other people's spans, whichever instrumentation made them."""

import re

from handoff_trace.providers.roles import role_of
from handoff_trace.spans.payload import Payload, is_unknown

# Runnables that only join or format, and so are not steps.
_PLUMBING = re.compile(r"Runnable\w*|\w*(?:PromptTemplate|Parser)$|LangGraph$|__start__$|_write$|ChannelWrite|Prompt$")
_MESSAGE_TYPES = ("human", "ai", "AIMessageChunk", "system", "tool")


def is_plumbing(name: str) -> bool:
    return _PLUMBING.match(name) is not None


def state_update(output: Payload) -> Payload:
    """What a node's return writes to the state: a Command's update, or the updates of several."""
    if isinstance(output, list) and output and all(map(_is_command, output)):
        updates = [command["update"] for command in output]
        return {key: value for update in updates if isinstance(update, dict) for key, value in update.items()}
    return (output["update"] or {}) if _is_command(output) else output


def without_wrappers(value: Payload) -> Payload:
    """Serialised objects as their fields, and messages as role and content, without ids or usage."""
    if isinstance(value, list):
        return [without_wrappers(item) for item in value]
    if not isinstance(value, dict) or is_unknown(value):
        return value
    if value.get("lc") == 1 and isinstance(value.get("kwargs"), dict):
        value = value["kwargs"]
    elif value.keys() == {"type", "data"} and isinstance(value["data"], dict) and "content" in value["data"]:
        value = {"type": value["type"], **value["data"]}
    if isinstance(kind := value.get("type"), str) and kind in _MESSAGE_TYPES and "content" in value:
        extra = {name: value[name] for name in ("tool_calls", "tool_call_id") if value.get(name)}
        return {"role": role_of(kind), "content": value["content"], **extra}
    return {name: without_wrappers(item) for name, item in value.items()}


def tool_result(output: Payload) -> Payload:
    """A tool that a model called returns a message, whose content is the result."""
    return output.get("content") if isinstance(output, dict) and output.get("role") == "tool" else output


def _is_command(value: Payload) -> bool:
    return isinstance(value, dict) and value.keys() >= {"graph", "update", "goto"}
