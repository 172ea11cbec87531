"""What a model wrote for code to act on, and code left aside: tool calls never run, and fields that were discarded."""

import re
from collections.abc import Iterator
from dataclasses import replace

from handoff_trace.analysis.lineage.contents import texts_of
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import as_text, has_unknown, is_message, parts
from handoff_trace.model.reply_json import opens_json, whole_json
from handoff_trace.model.trace import Call, Node, Step, Tool, ToolCall
from handoff_trace.spans.payload import Payload, is_unknown

# A field of JSON that does not parse: its name, with or without quotes, and its text.
_FIELD = re.compile(r"""(\w+)["']?\s*:\s*"((?:[^"\\]|\\.)*)\"""")


def unanswered_calls(flow: Flow, links: Links) -> Iterator[Fate]:
    trace = flow.trace
    if any(node.status not in ("ok", "failed") for node in trace.steps) or trace.root.status != "ok":
        return
    ran = {id(asked) for _, asked in flow.requests.values()}
    # A streamed call's tool may start before that call has ended.
    ids = {node.call_id for node in trace.nodes if isinstance(node, Tool)} - {None}
    for call in trace.calls:
        asked = [one for message in call.replies for one in message.tool_calls]
        not_run = (one for one in asked if id(one) not in ran and one.id not in ids)
        open_calls = [one for one in not_run if flow.answer_to(one, call)[1] is None]
        for one in open_calls:
            if how := _why_unanswered(flow, call, one, siblings_ran=len(open_calls) < len(asked)):
                owner = trace.step_of(call) or call
                route = links.absent(Write(owner.name, one.arguments, owner.id), None, owner, key=one.name)
                yield Fate(outcome="absent", how=how, route=route, produced=one.arguments, lost=(one.arguments,))


def _why_unanswered(flow: Flow, call: Call, asked: ToolCall, *, siblings_ran: bool) -> AbsentHow | None:
    """A call may also be a way to give a structured reply or to hand over. Then nothing is meant to answer it."""
    later = flow.next_prompt(call)
    owner = flow.trace.step_of(call) or call
    if flow.is_transfer(asked.name, [asked.arguments], call) or _was_parsed(flow, call, asked, owner):
        return None
    # Some frameworks answer in a user's message, which names the call.
    named = asked.id is not None and len(asked.id) > 4 and flow.prompted.holds(flow.words(asked.id).words)
    if later and (later.is_unsure or named or _is_repeated(flow, call, asked)):
        return None
    malformed = isinstance(asked.arguments, str) and opens_json(asked.arguments)
    if malformed or (siblings_ran and later) or (owner.name, asked.name) in flow.tools_run:
        return "call_unanswered"
    if asked.name in flow.tools_answered:
        return "call_unseen"
    has_news = bool(flow.telling(asked.arguments))
    return "call_unseen" if has_news and not later and flow.ends_on_a_call() else None


def _was_parsed(flow: Flow, call: Call, asked: ToolCall, owner: Node) -> bool:
    """Whether its arguments went on as data."""
    nearby = [node for node in flow.trace.work_in(owner) if isinstance(node, Step) and node.role == "parser"]
    if any(node.start_ns >= call.start_ns for node in nearby):
        return True
    texts = texts_of(asked.arguments)
    passed = flow.search(texts_of(owner.output))
    return isinstance(asked.arguments, dict) and any(passed.holds(flow.words(text).words) for text in texts)


def _is_repeated(flow: Flow, call: Call, asked: ToolCall) -> bool:
    """Whether the model was asked again, and made the call again in its place."""
    for later in flow.trace.calls:
        if later.start_ns > call.start_ns and later.messages[: len(call.messages)] == call.messages:
            again = [one for message in later.replies for one in message.tool_calls if one.name == asked.name]
            kept = any(asked in message.tool_calls for message in later.messages[len(call.messages) :])
            return any(one.arguments == asked.arguments or not kept for one in again)
    return False


def discarded_fields(flow: Flow, links: Links) -> Iterator[Fate]:
    for call, reply, result, parser in _parsings(flow):
        fields = _fields(reply)
        lost = _discarded(flow, fields, result) if fields else {}
        if lost:
            owner = flow.trace.step_of(call) or call
            route = links.absent(Write(owner.name, reply, owner.id), flow.next_prompt(parser), owner, seen=result)
            route = replace(route, boundary=parser.name if parser not in (owner, call) else None, hop="received")
            for name, value in lost.items():
                yield Fate(
                    outcome="absent", how="field_discarded", route=route, path=(name,), produced=value, lost=(value,)
                )


def _parsings(flow: Flow) -> Iterator[tuple[Call, Payload, Payload, Node]]:
    """Each structured reply, what was made of it, and the span that did that."""
    trace, parsed_calls = flow.trace, set()
    for node in trace.nodes:
        if node.status != "ok":
            continue
        if isinstance(node, Tool) and node.id in flow.requests:
            call, asked = flow.requests[node.id]
            yield call, asked.arguments, node.input, node
        elif isinstance(node, Step) and node.role in ("parser", "agent") and (last := flow.reply_before.get(node.id)):
            parsed_calls.add(last.id)
            for reply in _structured(last)[:1]:
                yield last, reply, node.output, node
    for call in trace.calls:
        for reply in _structured(call) if call.id not in parsed_calls else ():
            if (declared := _within_schema(flow, call, reply)) is not None:
                yield call, reply, declared, call


def _structured(call: Call) -> list[Payload]:
    arguments = [asked.arguments for message in call.replies for asked in message.tool_calls]
    return arguments or ([call.reply] if opens_json(call.reply) else [])


def _within_schema(flow: Flow, call: Call, reply: Payload) -> Payload:
    """Where a client parses unseen, the fields of the schema that it sent, and any other that arrived somewhere."""
    found = whole_json(reply) if isinstance(reply, str) else None
    if not found or not isinstance(fields := found[0], dict) or not isinstance(call.request, dict):
        return None
    settings = [value for name, value in call.request.items() if isinstance(value, dict) and name != "tools"]
    schemas = (part["properties"] for _, part in parts(settings) if isinstance(part, dict) and "properties" in part)
    declared = next((names for names in schemas if isinstance(names, dict) and fields.keys() & names), None)
    if declared is None:
        return None
    return {
        name: value
        for name, value in fields.items()
        if name in declared or any(map(flow.is_in_answer, flow.telling(value)))
    }


def _fields(reply: Payload) -> dict[str, Payload]:
    """Each field by its name, at any depth."""
    if isinstance(reply, str):
        found = whole_json(reply)
        if not found:
            return dict(_FIELD.findall(reply))
        reply = found[0]
    return {name: value for _, part in parts(reply) if isinstance(part, dict) for name, value in part.items()}


def _discarded(flow: Flow, fields: dict[str, Payload], result: Payload) -> dict[str, Payload]:
    """The fields that are gone under any name, where others were kept."""
    if is_unknown(result) or not isinstance(result, dict | list) or has_unknown(result) or is_message(result):
        return {}
    kept = {name for _, part in parts(result) if isinstance(part, dict) for name in part}
    if kept.isdisjoint(fields):
        return {}
    there, lost, inside = flow.search(texts_of(result)), {}, set[str]()
    for name, value in fields.items():
        if name in kept or name in inside or value in (None, "", [], {}):
            continue
        if texts := flow.telling(value):
            gone = not any(there.shows(flow.words(text)) or flow.was_prompted(text) for text in texts)
        else:
            # A short value cannot be looked for, so any new name might be its alias.
            gone = kept <= fields.keys() and as_text(value) not in as_text(result) and not _fields(value).keys() & kept
        if gone:
            lost[name] = value
            inside.update(_fields(value))
    return lost
