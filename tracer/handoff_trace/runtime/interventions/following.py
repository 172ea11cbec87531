"""Following instructions while the program runs."""

import copy
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from types import FrameType
from typing import Any, TypeVar

from handoff_trace.model.payloads import texts
from handoff_trace.providers.api import ModelRequest, Recorded, RequestRefused
from handoff_trace.record.intervention import Intervention, OpenSpan, Skip
from handoff_trace.record.scope import Scope, current
from handoff_trace.record.snapshot import snapshot
from handoff_trace.runtime.interventions.inputs import TaskInputs
from handoff_trace.runtime.interventions.instructions import Instructions, KnownTrace, Site, StateEdit, digest
from handoff_trace.runtime.interventions.log import ExperimentLog, Happening
from handoff_trace.runtime.interventions.prompts import put_back, with_setting
from handoff_trace.runtime.interventions.values import blank, gathered, replaced, with_write
from handoff_trace.spans.payload import UNRECORDED, Payload

T = TypeVar("T")
_UNKNOWN = KnownTrace(id="")


class _LiveTrace:
    """A trace that is being made, and the recorded one that it repeats."""

    def __init__(self, trace_id: int) -> None:
        self.id, self.known, self.edited = trace_id, _UNKNOWN, False
        # How often each request or tool call has been made, and how many calls each step has made.
        self.asked: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        # Each live value with the name of its step or tool, oldest first.
        self.made: list[tuple[str, Any]] = []

    def next_of(self, record: Mapping[str, list[Any]], key: str) -> list[Any]:
        """The record's next entry, or none. A request that is repeated, as in a vote, gets each reply in turn."""
        self.asked[key] += 1
        return record.get(key, [])[self.asked[key] - 1 :][:1]

    def texts_by(self, producer: str | None) -> list[str]:
        """Latest first. Until something has been changed they are the recorded ones, and of no use."""
        values = [value for name, value in reversed(self.made) if name == producer] if self.edited else []
        return [text for value in values for text in texts(snapshot(value)) if text.strip()]

    def write_for(self, edit: StateEdit) -> Any:
        """The live write, since the record has lost its types. UNRECORDED until it has been made."""
        if not edit.is_live:
            return copy.deepcopy(edit.recorded)
        updates = [(name, value) for name, value in self.made if isinstance(value, Mapping) and edit.key in value]
        chosen = [update for update in updates if update[0] == edit.producer] if edit.producer else updates[:1]
        writes = [update[edit.key] for _, update in reversed(chosen)]
        return next((write for write in writes if snapshot(write) == edit.recorded), next(iter(writes), UNRECORDED))


class Following(Intervention):
    def __init__(self, instructions: Instructions) -> None:
        self._instructions, self._inputs = instructions, TaskInputs(instructions.inputs)
        self._log = ExperimentLog(instructions.log) if instructions.log else None
        self._lock = threading.RLock()
        self._live: dict[int, _LiveTrace] = {}
        # A mark outside any span is asked about before it has a trace. It will join the one before it.
        self._latest: ContextVar[_LiveTrace | None] = ContextVar("handoff_trace.latest", default=None)
        self._met: set[str] = set()
        self._by_sign: dict[str, deque[KnownTrace]] = {}
        for known in instructions.traces:
            for sign in known.signs:
                self._by_sign.setdefault(sign, deque()).append(known)

    def replaces_run(self, name: str) -> bool:
        return name == self._instructions.run_name

    def task_of(self, text: str) -> str | None:
        return self._inputs.only_task_in(text)

    def request(self, request: ModelRequest, call: OpenSpan) -> ModelRequest:
        trace = self._trace(call, request.key)
        step, edited = next(_steps_around(call), ""), request
        for edit in trace.known.edits.prompts:
            if edit.step == step and trace.calls[step] >= edit.calls_before:
                edited = put_back(edited, edit, trace.known.source, trace.texts_by(edit.producer))
        for setting in trace.known.edits.settings:
            if setting.step == step:
                edited = with_setting(edited, setting)
        trace.calls[step] += 1
        return self._noting(trace, request, edited)

    def reply(self, request: ModelRequest, call: OpenSpan) -> Recorded | None:
        if not (self._log or self._instructions.replay):
            return None
        trace, key = self._trace(call), digest(request.key())
        with self._lock:
            recorded: list[Recorded] = trace.next_of(trace.known.replies, key)
        if recorded:
            return recorded[0]
        number = self._log.count_request() if self._log else 0
        replay, most = self._instructions.replay, self._instructions.most_calls
        if replay is not None and key in replay:
            return replay[key]
        if replay is None and (most is None or number <= most):
            return None
        self._report("refused", trace)
        raise RequestRefused("handoff-trace did not send this request: the experiment may make no further model call.")

    def recorded_result(self, tool: OpenSpan, arguments: Any) -> Skip | None:
        trace = self._trace(tool)
        key = digest(tool.name, snapshot(arguments)) if trace.known.results else ""
        with self._lock:
            recorded = trace.next_of(trace.known.results, key)
        return Skip(copy.deepcopy(recorded[0])) if recorded else None

    def produced(self, span: OpenSpan, value: Any) -> None:
        trace = self._trace(span, lambda: snapshot(value))
        if trace.known.edits:
            name = next(_steps_around(span), "") if span.kind == "llm" else span.name
            trace.made.append((name, dict(value) if isinstance(value, dict) else value))

    def lacked(self, node: OpenSpan, state: Mapping[str, Any]) -> Mapping[str, Any]:
        trace, given = self._trace(node), dict(state)
        names, edits = {node.name, *_steps_around(node)}, trace.known.edits
        for edit in edits.states:
            wanted = edit.node in names and (edit.recorded is not UNRECORDED or edit.key not in given)
            if wanted and (write := trace.write_for(edit)) is not UNRECORDED:
                given[edit.key] = with_write(given.get(edit.key), write, joins=edit.joins)
        for swap in edits.swaps:
            if swap.step == node.name:
                given = replaced(given, swap.old, swap.new)
        changed = {key: value for key, value in given.items() if state.get(key, UNRECORDED) is not value}
        if any(key not in state or snapshot(state[key]) != snapshot(value) for key, value in changed.items()):
            self._noting(trace, state, given)
        return changed

    def handoff(self, producer: str | None, consumer: str | None, key: str | None, produced: Any, seen: Any) -> Any:
        if (trace := self._current()) is None:
            return seen
        site, edits = Site.of(producer, consumer, key, _call_site()), trace.known.edits
        if site not in (*edits.opened, *edits.blanked):
            return seen
        self._noting(trace, None, site)
        return produced if site in edits.opened else blank(seen)

    def merged(self, producers: list[str], consumer: str | None, key: str | None, values: list[Any], seen: Any) -> Any:
        whole = gathered(values, seen) if len(values) != 1 else values[0]
        return seen if whole is None else self.handoff("+".join(sorted(producers)) or None, consumer, key, whole, seen)

    def step(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Skip | tuple[tuple[Any, ...], dict[str, Any]]:
        given = arguments = args, kwargs
        if (trace := self._current()) is None:
            return given
        if skipped := next((each for each in trace.known.edits.skips if each.step == name), None):
            self._noting(trace, None, skipped)
            # A step that revises an answer leaves the last one standing.
            answering = self._instructions.answering if name in self._instructions.answering else ()
            answers = [value for step, value in trace.made if step in answering]
            return Skip(answers[-1] if answers else blank(skipped.result))
        for swap in trace.known.edits.swaps:
            if swap.step == name:
                arguments = replaced(arguments, swap.old, swap.new)
        return self._noting(trace, given, arguments)

    def _trace(self, span: OpenSpan, seen: Callable[[], Payload] | None = None) -> _LiveTrace:
        """`seen` gives a request or an input, by which a trace that is no task may be recognised."""
        with self._lock:
            trace_id = span.context[0]
            trace = self._live.get(trace_id) or self._live.setdefault(trace_id, _LiveTrace(trace_id))
            if trace.known is _UNKNOWN and self._by_sign:
                task = next((each.name for each in _outwards(span) if each.kind == "task"), None)
                self._recognise(trace, digest(seen and seen()) if task is None else digest("task", task))
        self._latest.set(trace)
        return trace

    def _recognise(self, trace: _LiveTrace, sign: str) -> None:
        """Recorded traces that began alike are met in their order."""
        waiting = self._by_sign.get(sign)
        while waiting and trace.known is _UNKNOWN:
            if (known := waiting.popleft()).id not in self._met:
                self._met.add(known.id)
                trace.known = known
                self._report("met", trace)

    def _current(self) -> _LiveTrace | None:
        place = current()
        return self._trace(place) if isinstance(place, Scope) and place.kind != "run" else self._latest.get()

    def _noting(self, trace: _LiveTrace, before: object, after: T) -> T:
        if after is not before and not trace.edited:
            trace.edited = True
            self._report("edited", trace)
        return after

    def _report(self, what: Happening, trace: _LiveTrace) -> None:
        if self._log:
            self._log.report(what, trace.id, trace.known.id)


def _outwards(span: OpenSpan | None) -> Iterator[OpenSpan]:
    while span:
        yield span
        span = span.parent


def _steps_around(span: OpenSpan) -> Iterator[str]:
    return (each.name for each in _outwards(span.parent) if each.kind == "step")


def _call_site() -> str | None:
    """The "file:line" of the `handoff` call that is being served."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("handoff_trace."):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None
