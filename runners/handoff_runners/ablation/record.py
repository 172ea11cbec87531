"""What a traced process may be given from the record, in place of asking a model or a tool again."""

import json
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace

from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Node, Observation, Trace
from handoff_trace.providers import APIS, request_of
from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded
from handoff_trace.results.ablation.conduct import can_hold
from handoff_trace.runtime.interventions.instructions import ToolResult, digest
from handoff_trace.runtime.interventions.noise import MASK, Leaves, leaves, leaves_of
from handoff_trace.runtime.interventions.prompts import SPELLINGS
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown, read_json_attribute

# A watched cut: its "file:line" and its expression.
Line = tuple[str, str]
# How a tool may write a list into its result.
_JOINERS = ("\n\n", "\n", ", ", " ", "")


class TraceRecord:
    """The replies that one task has had, in the recorded run and in the arms since."""

    def __init__(self, first: Trace, skipped: Collection[str]) -> None:
        """`skipped` holds the ids of the calls that will not be made again."""
        self.trace, self.signs = first, signs_of(first)
        self.asked = {call.id: key for call in first.calls if call.id not in skipped and (key := _key_of(call))}
        self.calls = tuple(
            (step_name(first, call), self.asked[call.id], reply_of(call))
            for call in first.calls
            if call.id in self.asked
        )
        # A request that has no usable reply is listed all the same, since it is no new one.
        self.replies: dict[Leaves, list[Recorded]] = {}
        for _, key, reply in self.calls:
            self.replies.setdefault(key, []).extend([reply] if reply else [])

    def add(self, trace: Trace) -> None:
        for call in trace.calls:
            if call.served in (None, "replay") and (key := _key_of(call)) and (reply := reply_of(call)):
                self.replies.setdefault(key, []).append(reply)

    def results(self, lifts: Collection[Line]) -> dict[Leaves, list[ToolResult]]:
        """What its tools gave, as they would give it with those cuts undone."""
        results: dict[Leaves, list[ToolResult]] = {}
        for tool in self.trace.nodes:
            if can_hold(tool) and (result := _result_of(tool)):
                for cut in cuts_inside(self.trace, tool):
                    if (cut.source, cut.expression) in lifts:
                        result = replace(result, output=uncut(result.output, cut))
                results.setdefault(leaves([tool.span.name, tool.input]), []).append(result)
        return results


def signs_of(trace: Trace) -> tuple[str, ...]:
    """What a process may see first of a trace, by which it knows that this is the one."""
    root = trace.root
    if root.span.attributes.get(keys.KIND) == "task":
        return (digest("task", root.span.name),)
    given = [] if is_unknown(root.input) or root.input is None else [digest(root.input)]
    requests = filter(None, map(request_in, trace.calls))
    return tuple(dict.fromkeys([*given, *(digest(request.key()) for request in requests)]))


def request_in(call: Call) -> ModelRequest | None:
    """The request as its server got it. The first release stored no API's name, and knew these two."""
    if request := request_of(call.span.attributes):
        return request
    if not isinstance(call.request, dict) or not isinstance(call.request.get("messages"), list):
        return None
    if call.provider == "ollama" or "options" in call.request:
        return ModelRequest(APIS["ollama_chat"], "/api/chat", call.request)
    return ModelRequest(APIS["openai_chat"], "/chat/completions", call.request) if call.provider == "openai" else None


def step_name(trace: Trace, call: Call) -> str:
    """As the running program knows it."""
    return step.span.name if (step := trace.step_of(call)) else ""


def _key_of(call: Call) -> Leaves | None:
    return tuple(map(sys.intern, leaves_of(request))) if (request := request_in(call)) else None


def reply_of(call: Call) -> Recorded | None:
    """None for a reply that is unfinished, or that holds a masked secret which its request cannot give back."""
    attributes, request = call.span.attributes, request_in(call)
    if not request or call.status != "ok" or not call.replies or attributes.get(keys.LLM_ABANDONED):
        return None
    body = read_json_attribute(attributes, keys.LLM_RESPONSE)
    if not isinstance(body, dict):
        choices = read_json_attribute(attributes, keys.OUTPUT_MESSAGES)
        body = request.api.compose(ModelReply(choices, call.input_tokens, call.output_tokens), call.model)
    masks = set(MASK.findall(as_text(body)))
    if is_unknown(body) or (masks and not masks <= set(MASK.findall(as_text(request.body)))):
        return None
    return Recorded(body, "reuse", call.latency_ms, call.overflow, call.context_window)


def _result_of(tool: Node) -> ToolResult | None:
    if tool.status == "failed" and tool.output is UNRECORDED:
        kind, _, message = (tool.error or "Exception").partition(": ")
        return ToolResult(None, error=(kind, message))
    types = read_json_attribute(tool.span.attributes, keys.TOOL_TYPES)
    if tool.status not in ("ok", "failed"):
        return None
    return ToolResult(None if tool.output is UNRECORDED else tool.output, types if isinstance(types, list) else None)


def cuts_inside(trace: Trace, tool: Node) -> Iterator[Observation]:
    """The watched cuts that were made while the tool ran, the last first: it may have cut what another left."""
    seen = {(each.time_ns, each.source): each for node in trace.nodes for each in node.observations}
    for _, cut in sorted(seen.items(), reverse=True):
        is_inside = tool.start_ns <= cut.time_ns <= (tool.end_ns or cut.time_ns)
        if is_inside and cut.operation in keys.CUTS and not is_unknown(cut.whole):
            yield cut


def uncut(result: Payload, cut: Observation) -> Payload:
    """A tool's result with the whole in place of the part that was kept. It is equal if that part is not in it."""
    if result == cut.kept:
        return cut.whole
    if isinstance(result, dict):
        return {key: uncut(item, cut) for key, item in result.items()}
    if isinstance(result, list):
        return [uncut(item, cut) for item in result]
    if isinstance(result, str):
        for kept, whole in zip(_written(cut.kept), _written(cut.whole), strict=False):
            if kept and kept in result:
                return result if whole in result else result.replace(kept, whole, 1)
    return result


def _written(value: Payload) -> list[str]:
    """The texts that code commonly makes of a value."""
    if isinstance(value, dict) and "$utf8" in value:
        value = value["$utf8"]
    if isinstance(value, str):
        return [spell(text) for text in (value, value.strip()) for spell in SPELLINGS]
    dumped = [json.dumps(value, ensure_ascii=ascii, indent=indent) for ascii in (True, False) for indent in (None, 2)]
    # One item alone does not show what would stand between two.
    joinable = isinstance(value, list) and len(value) > 1 and all(isinstance(item, str) for item in value)
    return [*dumped, repr(value), *(joiner.join(value) for joiner in _JOINERS if joinable)]
