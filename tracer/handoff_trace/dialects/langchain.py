"""What LangChain and LangGraph look like inside other people's spans, whichever instrumentation made them."""

import ast
import contextlib
import json
import re
from dataclasses import replace
from typing import Any

from handoff_trace.model.payloads import parsed, read_bounded
from handoff_trace.model.trace import Node, Step, Tool
from handoff_trace.providers.roles import role_of
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

# Runnables that only join or format, and so are not steps.
_PLUMBING = re.compile(r"Runnable\w*|\w*PromptTemplate$|LangGraph$|__start__$|_write$|ChannelWrite|Prompt$")
_MESSAGE_TYPES = ("human", "ai", "AIMessageChunk", "system", "tool")
_LONGEST_LITERAL = 100_000


def runnable(shared: dict[str, Any], node: str | None, superstep: int | None, **fields: Any) -> Node:
    """A chain, given the graph's node and round that its metadata names. `fields` are further fields of a step."""
    name = shared["name"]
    if name != node and name.endswith(("Parser", "Parser.parse")):
        # Its input is a reply, which its call holds.
        return replace(Step(**shared, role="parser"), input=UNRECORDED)
    if node is None and _PLUMBING.match(name) is None:
        return Step(**shared, **fields)
    if node == name and superstep is not None and name != "__start__":
        given, output = _state_sent(shared["input"]), state_update(shared["output"])
        fields |= {"role": None, "superstep": superstep}
        return Step(**shared | {"input": given, "output": output}, **fields)
    return Node(**shared)


def tool(shared: dict[str, Any], call_id: str | None = None) -> Tool:
    """A tool that a model called returns a message, whose content is the result."""
    output = shared["output"]
    if is_tool_message(output):
        call_id, output = call_id or output.get("tool_call_id"), output.get("content")
    fields = shared | {"input": _arguments(shared["input"]), "output": output}
    return Tool(**fields, call_id=call_id if isinstance(call_id, str) else None)


def retriever(shared: dict[str, Any]) -> Tool:
    """Its result is the documents' texts. Ids and scores alone do not say what was found."""
    found = shared["output"]
    if isinstance(found, dict) and "documents" in found:
        found = found["documents"]
    if isinstance(found, list) and found and all(isinstance(document, dict) for document in found):
        names = ("page_content", "pageContent", "content", "text")
        texts = [next((document[name] for name in names if document.get(name)), None) for document in found]
        ranked = all(document.keys() <= {"id", "score"} for document in found)
        found = UNRECORDED if ranked else found if None in texts else texts
    return Tool(**shared | {"output": found}, is_retriever=True)


def is_tool_message(value: Payload) -> bool:
    return isinstance(value, dict) and value.get("role") == "tool"


def is_command(value: Payload) -> bool:
    commands = value if isinstance(value, list) and value else [value]
    return all(isinstance(command, dict) and command.keys() >= {"update", "goto"} for command in commands)


def state_update(output: Payload) -> Payload:
    """What a node's return writes to the state: a Command's update, or the updates of several."""
    if not is_command(output):
        return output
    if isinstance(output, dict):
        return output["update"] or {}
    updates = [command["update"] for command in output]
    return {key: value for update in updates if isinstance(update, dict) for key, value in update.items()}


def unwrapped(value: dict[str, Payload]) -> dict[str, Payload]:
    """A serialised object as its fields."""
    if value.get("lc") == 1 and isinstance(value.get("kwargs"), dict):
        # JavaScript leaves a message's type to the name of its class.
        name = value["id"][-1] if isinstance(value.get("id"), list) and value["id"] else None
        is_message = isinstance(name, str) and "Message" in name and "content" in value["kwargs"]
        return (
            {"type": name.partition("Message")[0].lower(), **value["kwargs"]}
            if name and is_message
            else value["kwargs"]
        )
    if value.keys() == {"type", "data"} and isinstance(value["data"], dict) and "content" in value["data"]:
        return {"type": value["type"], **value["data"]}
    return value


def without_wrappers(value: Payload) -> Payload:
    """Serialised objects as their fields, documents as their texts, and messages as role and content."""
    if isinstance(value, list):
        return [without_wrappers(item) for item in value]
    if not isinstance(value, dict) or is_unknown(value):
        return value
    value = unwrapped(value)
    if "metadata" in value and isinstance(text := value.get("page_content", value.get("pageContent")), str):
        return text
    if isinstance(kind := value.get("type"), str) and kind in _MESSAGE_TYPES and "content" in value:
        extra = {name: value[name] for name in ("tool_calls", "tool_call_id") if value.get(name)}
        return {"role": role_of(kind), "content": value["content"], **extra}
    return {name: without_wrappers(item) for name, item in value.items()}


def _state_sent(given: Payload) -> Payload:
    """The prebuilt agent sends its tools node one call, with the state beside it."""
    is_sent = isinstance(given, dict) and given.get("__type") == "tool_call_with_context"
    return given.get("state", given) if is_sent else given


def _arguments(given: Payload) -> Payload:
    """LangChain hands its callbacks a tool's arguments as Python prints them."""
    if isinstance(given, str) and given.startswith("{'") and len(given) < _LONGEST_LITERAL:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return read_bounded(json.dumps(ast.literal_eval(given), default=repr))
    return parsed(given)
