"""An open span and its place in a run. The public marks and the integrations are both built on this.

The current scope lives in a context variable of our own. OpenTelemetry's current span is left alone, so that an
application's own traces keep their shape.
"""

import os
import time
import traceback
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from handoff_trace.record import deferred
from handoff_trace.record.guard import guarded, suppressed
from handoff_trace.record.holding import result_attributes
from handoff_trace.record.ids import SpanIds, new_span_id
from handoff_trace.record.recording import Recording, TraceState
from handoff_trace.record.snapshot import Large, json_attribute, payload_attributes, snapshot, to_json
from handoff_trace.record.sources import shown_name
from handoff_trace.spans import keys
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.span import Event

if TYPE_CHECKING:
    from opentelemetry.trace import Span

__all__ = ["Recording", "Scope", "active", "current", "set_process_run", "start"]


class Scope:
    span: "Span"

    def __init__(
        self,
        kind: keys.Kind,
        name: str,
        parent: "Scope | Recording",
        attributes: Mapping[str, Any] | None = None,
        links: Sequence[SpanIds] = (),
        start_ns: int | None = None,
        *,
        loose: bool = False,
        trace: TraceState | None = None,
    ) -> None:
        """Start a span. A task begins a trace. So does whatever starts directly under a run, unless it is given its
        `trace`, or is `loose` and shares the run's.
        """
        if enclosing_task and isinstance(parent, Recording) and kind not in ("run", "task"):
            parent = enclosing_task(parent) or parent
        self.kind, self.name = kind, name
        self.parent = parent if isinstance(parent, Scope) else None
        self.recording: Recording = parent.recording if isinstance(parent, Scope) else parent
        self.ended = False
        # Each is called as this span ends, to end first what was left open inside it.
        self.leftovers: dict[object, Callable[[], object]] = {}
        # Only this process may end the span, though a forked child has a copy.
        self.pid = os.getpid()
        recording = self.recording
        self.trace: TraceState
        self.trace, parent_id = self._place_in_trace(trace, attributes or {}, loose=loose)
        self.context: SpanIds = recording.head
        if kind == "run":
            attributes = recording.recorder.run_attributes | _storable(attributes or {})
        else:
            self.trace.spans += 1
            promised = self.trace.promised.pop(name, None) if kind == "step" else None
            self.context = SpanIds(self.trace.id, promised or new_span_id())
        if kind == "step":
            self.trace.steps[name] = self.context
        self._events: list[Event] = []
        self._attributes = known = {keys.KIND: kind, keys.RUN_ID: recording.run_id, **_storable(attributes or {})}
        self.start_ns = start_ns or time.time_ns()
        self.span = recording.recorder.tracer.start(name, self.context, parent_id, known, links, self.start_ns)
        if kind != "run" and self.trace.accepted < len(recording.accepted):
            self._copy_acceptances(parent_id)
        self._show(known)

    def _place_in_trace(
        self, given: TraceState | None, attributes: Mapping[str, Any], *, loose: bool
    ) -> tuple[TraceState, int | None]:
        """The new span's trace, and the id of its parent there."""
        recording = self.recording
        if self.kind == "run":
            return recording.loose, None
        if self.parent and self.parent.kind != "run" and self.kind != "task":
            return self.parent.trace, self.parent.context.span_id
        recording.begin()
        is_loose = loose and self.kind != "task"
        trace = given or (recording.loose_trace(attributes.get(keys.TOOL_CALL_ID)) if is_loose else TraceState())
        return trace, recording.head.span_id if trace.id == recording.head.trace_id else None

    @classmethod
    def remote(
        cls, kind: keys.Kind, name: str, context: SpanIds, recording: Recording, trace: TraceState | None = None
    ) -> "Scope":
        """A span that another process holds. It can be a parent here, and nothing else."""
        scope = cls.__new__(cls)
        scope.kind, scope.name, scope.context, scope.recording = kind, name, context, recording
        scope.parent, scope.trace, scope.ended, scope.pid = None, trace or TraceState(context.trace_id), False, 0
        scope.leftovers = {}
        return scope

    @property
    def writable(self) -> bool:
        return not self.ended and self.pid == os.getpid()

    def enclosing(self, kind: keys.Kind) -> "Scope | None":
        """This scope or the nearest around it of that kind."""
        scope: Scope | None = self
        while scope and scope.kind != kind:
            scope = scope.parent
        return scope

    def get(self, key: str) -> Any:
        """An attribute as it was last set. Those of a span in another process are unknown."""
        return self._attributes.get(key) if self.pid else None

    @guarded
    def set(self, attributes: Mapping[str, Any]) -> None:
        """Set attributes; a value of None is unknown and left out."""
        if self.writable:
            self._attributes |= (known := _storable(attributes))
            self._show(known)

    @guarded
    def set_payload(self, key: str, value: object) -> None:
        if self.writable:
            # The payload may replace a structured one.
            self._attributes.pop(keys.type_key(key), None)
            self._attributes |= (payload := payload_attributes(key, value))
            self._show(payload)

    @guarded
    def set_json(self, key: str, copy: Payload) -> None:
        """Set an attribute that is always JSON text, such as a prompt. `copy` is plain JSON, and is never changed."""
        self.set({key: json_attribute(copy)})

    @guarded
    def set_output(self, value: object) -> None:
        self.set_payload(keys.OUTPUT, value)
        if self.kind == "tool":
            self.set(result_attributes(value))
        if self.recording.intervention:
            self.recording.intervention.produced(self, value)
        if self.kind == "step" and self.trace.grade:
            for score in self.trace.grade(self.name, value):
                self.add_event(keys.SCORE_EVENT, score.attributes())

    @guarded
    def add_event(self, name: str, attributes: Mapping[str, Any], time_ns: int | None = None) -> None:
        if self.writable:
            self._events.append(Event(str(name), time_ns or time.time_ns(), _storable(attributes)))
            if name == keys.WRITE_EVENT and deferred.observer:
                deferred.observer()(self, attributes)

    def _show(self, attributes: Mapping[str, Any]) -> None:
        """Let the watch on the program's code see a prompt, a reply, a tool's result, or what a graph's node wrote."""
        is_node = keys.OUTPUT in attributes and self.parent and self.parent.get(keys.STATE)
        if deferred.observer and (self.kind in ("llm", "tool") or is_node):
            deferred.observer()(self, attributes)

    @guarded
    def end(self, error: BaseException | None = None, end_ns: int | None = None) -> None:
        if not self.writable:
            return
        while self.leftovers:
            self.leftovers.popitem()[1]()
        if isinstance(error, Exception) or (isinstance(error, SystemExit) and error.code):
            self._fail(error)
        elif error is not None and not isinstance(error, GeneratorExit | SystemExit):
            self.set({keys.STATUS: "interrupted"})
        self.ended = True
        if self.kind not in ("run", "task", "remark") and (self.parent is None or self.parent.kind == "run"):
            _last_work.set(work := (self.recording, self.trace))
            _last_works[self.recording] = work[1]
        self.recording.recorder.tracer.end(self.span, self._attributes.copy(), end_ns, self._events)

    @guarded
    def fail(self, message: str) -> None:
        """Mark the span as failed where there is no exception to end it with."""
        if self.writable:
            self.recording.recorder.tracer.fail(self.span, message)

    @guarded
    def _fail(self, error: BaseException) -> None:
        kind, message = type(error).__name__, "(its message cannot be printed)"
        with suppressed():
            message = str(error)
        self.fail(f"{kind}: {message}")
        self.set({"error.type": kind})
        stack = "".join(traceback.format_exception(error))
        self.add_event(
            "exception", {"exception.type": kind, "exception.message": message, "exception.stacktrace": stack}
        )

    def _copy_acceptances(self, parent_id: int | None) -> None:
        """On a step they would cover that step alone, so they get a span of their own beside it."""
        rules = self.recording.accepted[self.trace.accepted :]
        self.trace.accepted += len(rules)
        events = [Event(keys.ACCEPT_EVENT, time.time_ns(), _storable(rule)) for rule in rules]
        if self.kind == "task":
            self._events += events
            return
        tracer, ids = self.recording.recorder.tracer, SpanIds(self.trace.id, new_span_id())
        attributes = {keys.KIND: "remark", keys.RUN_ID: self.recording.run_id}
        tracer.end(tracer.start("accept", ids, parent_id, attributes, (), None), attributes, None, events)


active: ContextVar[Scope | None] = ContextVar("handoff_trace.scope", default=None)
# The trace of the top-level span that ended last: in this thread or task, and in each run.
_last_work: ContextVar[tuple[Recording, TraceState] | None] = ContextVar("handoff_trace.last_work", default=None)
_last_works: weakref.WeakKeyDictionary[Recording, TraceState] = weakref.WeakKeyDictionary()
_process_run: Scope | Recording | None = None
# Under pytest: the task of the test that is running, which it opens when first asked.
enclosing_task: Callable[[Recording], Scope | None] | None = None


def set_process_run(run: Scope | Recording | None) -> None:
    """Set the run that takes whatever is recorded outside any other."""
    global _process_run
    _process_run = run
    deferred.join = None


def process_run() -> Scope | Recording | None:
    if join := deferred.join:
        join()
    return _process_run


def current() -> Scope | Recording | None:
    """Where a new span belongs; None when nothing is recording."""
    scope = active.get()
    # A thread or an asyncio task may outlive the block that started it.
    while scope and scope.ended:
        scope = scope.parent
    return scope or process_run()


def last_trace(recording: Recording) -> TraceState | None:
    """The trace of the work that has just ended outside any task, such as a graph's invocation."""
    own = _last_work.get()
    return own[1] if own and own[0] is recording else _last_works.get(recording)


def recording_of(place: Scope | Recording) -> Recording:
    return place.recording if isinstance(place, Scope) else place


@guarded
def start(
    kind: keys.Kind, name: str, attributes: Mapping[str, Any] | None = None, links: Sequence[SpanIds] = ()
) -> Scope | None:
    parent = current()
    if parent and kind == "tool" and deferred.foreign_tool:
        parent = deferred.foreign_tool(parent) or parent
    return Scope(kind, str(name), parent, attributes, links, loose=True) if parent else None


def _storable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    plain = {
        key: value if type(value) is str else _plain(value) for key, value in attributes.items() if value is not None
    }
    if keys.FILE in plain:
        plain[keys.FILE] = shown_name(plain[keys.FILE])
    return plain


def _plain(value: Any) -> Any:
    """The SDK drops, with only a log line, a value of a type that it does not know."""
    if type(value) in (bool, float, Large) or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if type(value) is list and {*map(type, value)} == {str}:
        return value.copy()
    copy = snapshot(value)
    if isinstance(copy, list):
        return (
            copy
            if len(set(map(type, copy))) < 2 and not any(isinstance(v, dict | list) for v in copy)
            else to_json(copy)
        )
    return (
        copy if isinstance(copy, str | float) or (isinstance(copy, int) and copy.bit_length() < 64) else to_json(copy)
    )
