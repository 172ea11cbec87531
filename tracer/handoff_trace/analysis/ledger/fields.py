"""Fields of a structured reply, or of a tool call, that a parser or a schema discarded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Found, Gap, absence
from handoff_trace.analysis.ledger.values import texts_of
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import as_text, has_unknown, is_message, parts
from handoff_trace.model.reply_json import opens_json, whole_json
from handoff_trace.model.trace import Call, Node, Step, Tool
from handoff_trace.spans.payload import Payload, is_unknown

# A field of JSON that does not parse: its name, with or without quotes, and its text.
_FIELD = re.compile(r"""(\w+)["']?\s*:\s*"((?:[^"\\]|\\.)*)\"""")


@dataclass(eq=False)
class DiscardedField(Found):
    parser: str | None


def discarded_fields(flow: Flow) -> Iterator[Gap]:
    for call, reply, result, parser in _parsings(flow):
        fields = _fields(reply)
        lost = _discarded(flow, fields, result) if fields else {}
        if isinstance(parser, Tool) and isinstance(reply, dict):
            lost |= _undeclared(flow, call, parser, reply)
        owner = flow.trace.owner_of(call)
        for name, value in lost.items():
            route = absence(flow, Write(owner.name, reply, owner.id), flow.next_prompt(parser), owner, result)
            route = replace(route, hop="received", path=(name,), produced=value, lost=(value,))
            yield DiscardedField(flow, route, parser.name if parser not in (owner, call) else None)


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
    schema = next((each for each in _schemas(settings) if fields.keys() & each["properties"]), None)
    if schema is None:
        return None
    return {
        name: value
        for name, value in fields.items()
        if name in schema["properties"] or any(map(flow.is_in_answer, flow.telling(value)))
    }


def _schemas(value: Payload) -> Iterator[dict[str, Payload]]:
    return (part for _, part in parts(value) if isinstance(part, dict) and isinstance(part.get("properties"), dict))


def _undeclared(flow: Flow, call: Call, tool: Tool, arguments: dict[str, Payload]) -> dict[str, Payload]:
    """The texts that a model gave a tool under names which the tool does not take."""
    texts = {name: value for name, value in arguments.items() if flow.telling(value)}
    schema = _schema_of(tool, call.request) if texts else None
    if not schema or schema.get("additionalProperties") or arguments.keys().isdisjoint(schema["properties"]):
        return {}
    unknown = {name: value for name, value in texts.items() if name not in schema["properties"]}
    return {name: v for name, v in unknown.items() if not any(flow.shows(tool.output, t) for t in texts_of(v))}


def _schema_of(tool: Tool, request: Payload) -> dict[str, Payload] | None:
    offered = request.get("tools") if isinstance(request, dict) else None
    own = [part for _, part in parts(offered) if isinstance(part, dict) and part.get("name") == tool.name]
    return next(_schemas(own), None)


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
    kept = _field_names(result)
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


def _field_names(result: Payload) -> set[str]:
    """None for a message, or for a result that is not known in full."""
    if is_unknown(result) or not isinstance(result, dict | list) or has_unknown(result) or is_message(result):
        return set()
    return set(_fields(result))
