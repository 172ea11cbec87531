"""What a traced process may be given from the record, in place of asking a model or a tool again."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from handoff_runners.models.replay_file import Line
from handoff_trace.model.trace import Call, Tool, Trace
from handoff_trace.providers import APIS, request_of
from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded
from handoff_trace.runtime.interventions.instructions import digest
from handoff_trace.spans import keys
from handoff_trace.spans.masks import holds_mask
from handoff_trace.spans.payload import Payload, is_unknown, read_json_attribute


class TraceRecord:
    """The replies and tool results that one task has had, in the recorded run and in the arms since."""

    def __init__(self, first: Trace) -> None:
        self._replies: dict[str, list[Recorded]] = {}
        self.results: dict[str, list[Payload]] = {}
        self.add(first)
        self.signs = signs_of(first)

    def add(self, trace: Trace) -> None:
        _extend(
            self._replies, ((key, reply) for call in trace.calls if (key := key_of(call)) and (reply := _reply(call)))
        )
        _extend(self.results, _results(trace))

    def replies(self, without: Collection[str] = ()) -> dict[str, list[Recorded]]:
        return {key: replies for key, replies in self._replies.items() if key not in without}


def replies_in(lines: Iterable[Line]) -> dict[str, Recorded]:
    """Those of a replay file that was made on Ollama, by the digests of their requests."""
    replies = {}
    for line in lines:
        request = ModelRequest(APIS["ollama_chat"], "/api/chat", {**(line.request or {}), "model": line.model})
        replies[digest(request.key())] = replace(line.reply, served="replay").as_recorded(request)
    return replies


def signs_of(trace: Trace) -> tuple[str, ...]:
    """What a process may see first of a trace, by which it knows that this is the one."""
    root = trace.root
    if root.span.attributes.get(keys.KIND) == "task":
        return (digest("task", root.span.name),)
    given = [] if is_unknown(root.input) or root.input is None else [digest(root.input)]
    return tuple(dict.fromkeys([*given, *filter(None, map(key_of, trace.calls))]))


def request_in(call: Call) -> ModelRequest | None:
    """The request as its server got it. The first release stored no API's name, and knew these two."""
    if request := request_of(call.span.attributes):
        return request
    if not isinstance(call.request, dict) or not isinstance(call.request.get("messages"), list):
        return None
    if call.provider == "ollama" or "options" in call.request:
        return ModelRequest(APIS["ollama_chat"], "/api/chat", call.request)
    return ModelRequest(APIS["openai_chat"], "/chat/completions", call.request) if call.provider == "openai" else None


def key_of(call: Call) -> str | None:
    return digest(request.key()) if (request := request_in(call)) else None


def _reply(call: Call) -> Recorded | None:
    """None for a reply that is unfinished, or that is masked and so not what the program had."""
    attributes, request = call.span.attributes, request_in(call)
    if not request or call.status != "ok" or not call.replies or attributes.get(keys.LLM_ABANDONED):
        return None
    body = read_json_attribute(attributes, keys.LLM_RESPONSE)
    if not isinstance(body, dict):
        choices = read_json_attribute(attributes, keys.OUTPUT_MESSAGES)
        body = request.api.compose(ModelReply(choices, call.input_tokens, call.output_tokens), call.model)
    if is_unknown(body) or holds_mask(body):
        return None
    return Recorded(body, "reuse", call.latency_ms, call.overflow, call.context_window)


def _results(trace: Trace) -> Iterator[tuple[str, Payload]]:
    """A tool with spans inside it, such as an agent used as a tool, must run: the fault may be there."""
    for tool in trace.nodes:
        exact = isinstance(tool, Tool) and tool.status == "ok" and tool.span.attributes.get(keys.TOOL_EXACT)
        if exact and not trace.children(tool) and not tool.accesses and not holds_mask(tool.output):
            yield digest(tool.span.name, tool.input), tool.output


def _extend(known: dict[str, list[Payload]], given: Iterable[tuple[str, Payload]]) -> None:
    """Where one trace repeated a request, as a retry or a vote does, its answers are kept in order."""
    new: dict[str, Sequence[Payload]] = {}
    for key, value in given:
        new[key] = [*new.get(key, ()), value]
    for key, values in new.items():
        kept = known.setdefault(key, [])
        kept += values[len(kept) :]
