"""What went into a trace and what came out of it, as its user sees them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from handoff_trace.model.payloads import texts
from handoff_trace.model.trace import Call, Node, Step, Trace
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

_ASKERS = ("user", "human")


@dataclass(frozen=True, slots=True)
class TraceAnswer:
    # Text, or the fields of a structured answer.
    value: Payload
    # The span whose output or reply holds it.
    node: Node
    # The model call that wrote it: the last whose reply it holds, else the last of all.
    call: Call | None


def answer_of(trace: Trace, fields: Iterable[str] | None = None) -> TraceAnswer | None:
    """What the user got: the output of the task, or of the agent or step that ended last.

    Of a graph's final state it is the `fields` (by default the trace's expected ones) where it has any, else the last
    message. With none of these it is the last reply. None when the trace holds no output at all.
    """
    replied = sorted((call for call in trace.calls if call.reply), key=_end)
    named = {str(node.span.attributes.get(keys.TURN_ANSWER)) for node in trace.nodes}
    replied = [call for call in replied if call.id in named] or replied
    last = _last_with_output(trace)
    if last and replied and _end(last) < _end(replied[-1]):
        last = None
    value = _chosen(trace, last, tuple(trace.expected if fields is None else fields)) if last else UNRECORDED
    if value is UNRECORDED and replied:
        return TraceAnswer(replied[-1].reply, replied[-1], replied[-1])
    if last is None:
        return None
    value = last.output if value is UNRECORDED else value
    text = "\n".join(texts(value))
    writers = [call for call in replied if call.reply.strip() in text] or replied
    return TraceAnswer(value, last, writers[-1] if writers else None)


def input_of(trace: Trace) -> Payload:
    """What the user asked: the input of the task or of the first step, else the first call's last user message.

    Of a conversation, or a state that holds only one, it is the user's last message. UNRECORDED when nothing shows it.
    """
    for node in trace.nodes:
        if isinstance(node, Call):
            if asked := [message.text for message in node.messages if message.role == "user" and message.text]:
                return asked[-1]
        elif _is_work(node) and not is_unknown(node.input) and node.input not in (None, "", [], {}):
            alone = isinstance(node.input, dict) and node.input.keys() == {"messages"}
            messages = _messages(node.input["messages"] if alone else node.input)
            return next((text for role, text in reversed(messages) if role in _ASKERS), node.input)
    return UNRECORDED


def last_message(value: Payload) -> str | None:
    """The text at the end of a conversation, unless the user had the last word."""
    messages = _messages([*value[:1], *value[-1:]] if isinstance(value, list) else value)
    return messages[-1][1] if messages and messages[-1][0] not in _ASKERS else None


def _is_work(node: Node) -> bool:
    return isinstance(node, Step) or node.span.attributes.get(keys.KIND) == "task"


def _end(node: Node) -> float:
    return math.inf if node.end_ns is None else node.end_ns


def _last_with_output(trace: Trace) -> Node | None:
    """Of a span that records no output, such as a test, the last piece of work inside it is asked."""
    level = list(trace.roots)
    for _ in trace.nodes:
        work = [node for node in level if _is_work(node) or trace.children(node)]
        if not work:
            break
        last = max(work, key=_end)
        if _is_work(last) and not is_unknown(last.output) and last.output is not None:
            return last
        level = trace.children(last)
    return None


def _chosen(trace: Trace, node: Node, fields: tuple[str, ...]) -> Payload:
    """The part of the node's output that is the answer. UNRECORDED for a graph's state that does not say."""
    output = node.output
    if isinstance(output, dict) and (wanted := {field: output[field] for field in fields if field in output}):
        return wanted if _is_graph(trace, node) else output
    if said := last_message(output.get("messages") if isinstance(output, dict) else output):
        return said
    return UNRECORDED if isinstance(output, dict) and _is_graph(trace, node) else output


def _is_graph(trace: Trace, node: Node) -> bool:
    steps = [step for step in (node, *trace.children(node)) if isinstance(step, Step)]
    return isinstance(node, Step) and any(step.state is not None or step.superstep is not None for step in steps)


def _messages(value: Payload) -> list[tuple[str, str]]:
    """The role and text of each message, if the value is a message or a list of them."""
    read = [_message(item) for item in (value if isinstance(value, list) else [value])]
    return [message for message in read if message] if all(read) else []


def _message(item: Payload) -> tuple[str, str] | None:
    if isinstance(item, list) and len(item) == 2 and item[0] in (*_ASKERS, "system", "assistant", "ai"):
        item = {"role": item[0], "content": item[1]}
    if isinstance(item, dict) and isinstance(inner := item.get("kwargs") or item.get("data"), dict):
        item = inner
    if not isinstance(item, dict) or "content" not in item or not (role := item.get("role") or item.get("type")):
        return None
    parts = item["content"] if isinstance(item["content"], list) else [item["content"]]
    pieces = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return str(role), "".join(text for text in pieces if isinstance(text, str))
