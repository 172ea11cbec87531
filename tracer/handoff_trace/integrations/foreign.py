"""The spans that a program under `exec` makes through the OpenTelemetry API.

Those of a library that we record ourselves would show the same work twice, in other traces, so they are not stored.
Nor are MCP's, which are its protocol's messages.
The program's own are, and a model call made inside one joins its trace. Where a framework begins a trace for each run
of an agent, runs that the program chains by hand are stored in one trace, as those of a framework that we hook are.
"""

import atexit
import re
import sys
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from handoff_trace.providers.messages import Json
from handoff_trace.record import deferred
from handoff_trace.record import scope as scopes
from handoff_trace.record.callers import is_users
from handoff_trace.record.callers.runs import trace_of_run
from handoff_trace.record.guard import guarded, suppressed
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.recording import TraceState
from handoff_trace.record.scope import Recording, Scope, current, recording_of
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span

_SAME_WORK = re.compile(
    r"((openinference|opentelemetry)\.instrumentation\.)?"
    r"(openai|ollama|(com\.)?anthropic|google[._](genai|generativeai|adk)|gcp\.vertex\.agent|vertexai|bedrock|litellm"
    r"|langchain|langgraph|langsmith|crewai|pydantic[-_](ai|graph)|autogen|smolagents|llama_?index"
    r"|(fast)?mcp)([-_. ]|$)"
)
_CALL_OPERATIONS = ("chat", "text_completion", "generate_content")
# A span with one of these is a framework's step.
_KIND_KEYS = ("openinference.span.kind", "traceloop.span.kind", keys.OPERATION)
# The API's `get_current_span`, once the program has imported it.
current_span: Callable[[], Any] | None = None
# When a model was last called. Another's span of a call that was open then is a span of the same call.
last_call_ns = 0


@dataclass(slots=True)
class _OpenSpan:
    ids: SpanIds
    span: Any
    outer: "_OpenSpan | None"
    place: Scope | None = None

    def lies_in(self, place: Scope | None) -> bool:
        return bool(place and self.outer and (self.outer.place is place or self.outer.lies_in(place)))

    @property
    def is_step(self) -> bool:
        attributes = self.span.attributes or {}
        return any(key in attributes for key in _KIND_KEYS) and not _is_call(attributes)

    @property
    def is_a_run(self) -> bool:
        """As a root: a framework made it, and not the program or the instrumentation of a server."""
        name = str(getattr(self.span.instrumentation_scope, "name", ""))
        file = getattr(sys.modules.get(name), "__file__", None)
        return self.is_step or bool(file and not is_users(file, name) and not name.startswith("opentelemetry"))

    @property
    def is_in_a_step(self) -> bool:
        """A framework's own span of a model call lies between its step and the request."""
        return self.is_step or (_is_call(self.span.attributes or {}) and bool(self.outer and self.outer.is_step))


# For each span that is open, by id: itself or the nearest around it that will be stored.
_stored_around: dict[int, _OpenSpan | None] = {}
# By a trace's id: its root, until a model is called in it, and the spans that wait to learn where they are stored.
_unplaced: dict[int, tuple[_OpenSpan, list[Span]]] = {}
# By the id of a trace that is a framework's run, the trace in which it is stored.
_placed: OrderedDict[int, TraceState] = OrderedDict()
_MOST_PLACED, _MOST_WAITING = 10_000, 1000


def is_stored(instrumentation_scope: object) -> bool:
    return not _SAME_WORK.match(str(getattr(instrumentation_scope, "name", "")))


def started(span: Any, ids: SpanIds, parent_id: int | None) -> None:
    outer = _stored_around.get(parent_id or 0)
    own = _OpenSpan(ids, span, outer) if is_stored(span.instrumentation_scope) else None
    _stored_around[ids.span_id] = own or outer
    if own and not parent_id:
        _unplaced[ids.trace_id] = own, []
    deferred.foreign_tool = _tool_within


def _tool_within(place: Scope | Recording) -> Scope | None:
    """A framework's span of a tool seldom holds the result, so the function that it runs is recorded inside it."""
    attributes = (around.span.attributes or {}) if (around := _around()) else {}
    if not any(attributes.get(key) in ("TOOL", "tool", "execute_tool") for key in _KIND_KEYS):
        return None
    answer = {"type": "tool_call_response", "id": attributes.get(keys.TOOL_CALL_ID)}
    return place_within(place, [{"role": "tool", "parts": [answer]}])


def _around() -> _OpenSpan | None:
    span = current_span() if current_span and _stored_around else None
    return None if span is None else _stored_around.get(context_of(span).span_id)


@guarded
def ended(span: Any, span_id: int, make: Callable[[str], Span]) -> None:
    """Store the span that `make` gives for the current run's id."""
    own = _stored_around.pop(span_id, None)
    trace_id = own.ids.trace_id if own else 0
    root, waiting = _unplaced.get(trace_id) or (None, [])
    if root and (root.ids.span_id == span_id or len(waiting) >= _MOST_WAITING):
        _unplaced.pop(trace_id, None)
    if is_stored(span.instrumentation_scope) and (place := current()):
        recording = recording_of(place)
        recording.begin()
        stored = make(recording.run_id)
        if _is_call(stored.attributes) and last_call_ns >= stored.start_ns:
            stored = replace(stored, attributes={**stored.attributes, keys.REPEATS: True})
        waiting.append(stored)
        if not (root and root.is_a_run and trace_id in _unplaced):
            _write(recording, trace_id, waiting)


@atexit.register
@guarded
def _write_waiting() -> None:
    """Those under a root that never ended."""
    for trace_id, (_, waiting) in list(_unplaced.items()):
        if waiting and (place := current()):
            _write(recording_of(place), trace_id, waiting)


def _write(recording: Recording, trace_id: int, spans: list[Span]) -> None:
    trace = _placed.get(trace_id)
    with suppressed(IndexError):
        while span := spans.pop():
            recording.recorder.write(replace(span, trace_id=f"{trace.id:032x}") if trace else span)


def place_within(place: Scope | Recording, messages: Sequence[Json]) -> Scope | None:
    """The program's own span around the present line, where we have none, or it began inside our span of a tool."""
    if scopes.enclosing_task or (isinstance(place, Scope) and place.kind != "tool"):
        return None
    if not (around := _around()) or (isinstance(place, Scope) and not around.lies_in(place.parent)):
        return None
    recording, trace_id = recording_of(place), around.ids.trace_id
    root, waiting = _unplaced.get(trace_id) or (None, [])
    if root and root.is_a_run:
        # A run's first calls may be made on several threads at once.
        _placed.setdefault(trace_id, trace_of_run(recording, root.span.name, root.ids, messages))
        if len(_placed) > _MOST_PLACED:
            _placed.popitem(last=False)
    _unplaced.pop(trace_id, None)
    _write(recording, trace_id, waiting)
    if around.place is None:
        recording.begin()
        kind: keys.Kind = "step" if around.is_in_a_step else "task"
        around.place = Scope.remote(kind, around.span.name, around.ids, recording, _placed.get(trace_id))
    return around.place


def context_of(span: Any) -> Any:
    """A span's ids. One of ours that stands in for no span does not show them to the program."""
    return getattr(span, "stored_context", None) or span.get_span_context()


def describe_scope(scope: Any) -> dict[str, Any]:
    fields = {name: getattr(scope, name, None) for name in ("name", "version", "schema_url")}
    return {name: str(value) for name, value in fields.items() if value}


def _is_call(attributes: Any) -> bool:
    is_marked = attributes.get("openinference.span.kind") == "LLM" or "llm.request.type" in attributes
    return is_marked or attributes.get(keys.OPERATION) in _CALL_OPERATIONS
