"""What joins a call to those before it: the history that a server keeps, and the tool calls that tools answer."""

from dataclasses import replace

from handoff_trace.model.payloads import holds
from handoff_trace.model.trace import Call, Message, Node, Tool, ToolCall, Trace
from handoff_trace.providers import APIS
from handoff_trace.providers.api import Cleared
from handoff_trace.providers.kept import instructions_in
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_json_attribute

# A tool answers one of the latest calls.
_WAITING = 100
CLEARED = "[cleared by the server]"


def with_server_history(trace: Trace) -> dict[str, Node]:
    """The calls to replace, by id. One that continues an earlier reply saw that reply's conversation too.

    One whose server cleared old results or reasoning did not see those.
    """
    changed: dict[str, Node] = {}
    replied: dict[str | None, Call] = {}
    for call in trace.calls:
        if call.previous_response_id:
            changed[call.id] = call = _continued(call, replied.get(call.previous_response_id))
        replied[call.response_id] = call
        if cleared := _cleared(call):
            changed[call.id] = _without(call, cleared)
    return changed


def with_shared_messages(trace: Trace) -> dict[str, Node]:
    """Make a message that many of other people's prompts repeat one object, as it is in ours."""
    changed: dict[str, Node] = {}
    known: dict[tuple[object, ...], Message] = {}

    def shared(message: Message) -> Message:
        first = known.setdefault((message.role, message.text, *(call.id for call in message.tool_calls)), message)
        return first if first == message else message

    for call in trace.calls:
        if not call.is_ours:
            messages = tuple(map(shared, call.messages))
            changed[call.id] = replace(call, messages=messages, partial=call.partial or _lacks_its_start(messages))
    return changed


def with_call_ids(trace: Trace) -> dict[str, Node]:
    """Give a tool's span that does not say so the id of the call that it answers."""
    changed: dict[str, Node] = {}
    asked: list[ToolCall] = []
    latest: list[ToolCall] = []
    for node in trace.nodes:
        if isinstance(node, Call):
            latest = [call for reply in node.replies for call in reply.tool_calls]
            asked = [*asked[-_WAITING:], *latest]
        elif isinstance(node, Tool) and not node.is_ours and (answered := _answered(node, asked, latest)):
            asked.remove(answered)
            changed[node.id] = replace(node, call_id=answered.id)
    return changed


def _answered(tool: Tool, asked: list[ToolCall], latest: list[ToolCall]) -> ToolCall | None:
    """The unanswered call with its id or its arguments, else the latest reply's only one to a tool of its name."""
    if tool.call_id:
        return next((call for call in asked if call.id == tool.call_id), None)
    waiting = [call for call in asked if call.name == tool.name]
    recent = [call for call in waiting if call in latest]
    fitting = (call for call in (*recent, *waiting) if holds(tool.input, call.arguments))
    return next(fitting, recent[0] if len(recent) == 1 else None)


def _lacks_its_start(messages: tuple[Message, ...]) -> bool:
    """No server takes a prompt that is empty or opens with a tool's result, so the span does not show all of it."""
    said = [message for message in messages if message.text or message.media or message.tool_calls]
    return not said or next((message.role for message in said if message.role != "system"), "") == "tool"


def _continued(call: Call, previous: Call | None) -> Call:
    if previous is None:
        return replace(call, partial=True)
    if call.rebuilt:
        return replace(call, messages=(*previous.messages, *previous.replies, *call.messages), partial=previous.partial)
    own, old = (instructions_in(each.request, (m.role for m in each.messages)) for each in (call, previous))
    messages = (*call.messages[:own], *previous.messages[old:], *previous.replies, *call.messages[own:])
    return replace(call, messages=messages, partial=previous.partial or not previous.replies or call.partial)


def _cleared(call: Call) -> Cleared | None:
    attributes = call.span.attributes
    api = APIS.get(str(attributes.get(keys.LLM_API)))
    # Few requests allow it, and no other's reply needs to be read.
    if not api or not isinstance(call.request, dict) or not api.may_clear(call.request):
        return None
    try:
        return api.cleared(call.request, read_json_attribute(attributes, keys.LLM_RESPONSE))
    except (AttributeError, TypeError):
        # An imported span can hold anything.
        return None


def _without(call: Call, cleared: Cleared) -> Call:
    messages = list(call.messages)
    spared = {each.id for message in messages for each in message.tool_calls if each.name in cleared.spared}
    results = [n for n, each in enumerate(messages) if each.role == "tool" and each.tool_call_id not in spared]
    for place in results[: cleared.results]:
        messages[place] = replace(messages[place], text=CLEARED, media=())
    for place in [n for n, each in enumerate(messages) if each.reasoning][: cleared.thoughts]:
        messages[place] = replace(messages[place], reasoning="")
    # The server gives only their number.
    unseen = ("which tool results the server cleared, so they are taken to be the oldest",) if cleared.results else ()
    return replace(call, messages=tuple(messages), unseen=call.unseen + unseen)
