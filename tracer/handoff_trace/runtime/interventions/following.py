"""Making an experiment's changes while the program runs."""

import copy
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any, TypeVar

from handoff_trace.model.payloads import texts
from handoff_trace.providers.api import ModelRequest
from handoff_trace.record import watch
from handoff_trace.record.intervention import OpenSpan, Skip
from handoff_trace.record.snapshot import snapshot
from handoff_trace.record.sources import shown_name
from handoff_trace.runtime.interventions.answering import Answering, LiveTrace, step_of, steps_around
from handoff_trace.runtime.interventions.instructions import Site, StateEdit
from handoff_trace.runtime.interventions.prompts import put_back, with_setting
from handoff_trace.runtime.interventions.values import blank, gathered, replaced, with_write
from handoff_trace.spans.payload import UNRECORDED

T = TypeVar("T")


class Following(Answering):
    def lift_cuts(self) -> None:
        """Call it before the program's modules load."""
        for source, expression in self._instructions.lifts:
            file, _, line = source.rpartition(":")
            watch.undo(file, int(line), expression)
        watch.on_undone(lambda *site: self._report("lifted", self._outside))

    def request(self, request: ModelRequest, call: OpenSpan) -> ModelRequest:
        if not self.is_experiment:
            return request
        trace, step, edited = self._trace(call, lambda: request), step_of(call), request
        for edit in trace.known.edits.prompts:
            if edit.step == step and trace.calls[step] >= edit.calls_before:
                edited = put_back(edited, edit, trace.known.source, _texts_by(trace, edit.producer))
        for setting in trace.known.edits.settings:
            if setting.step == step:
                edited = with_setting(edited, setting)
        trace.calls[step] += 1
        return self._noting(trace, request, edited)

    def produced(self, span: OpenSpan, value: Any) -> None:
        trace = self._trace(span, lambda: snapshot(value))
        if trace.known.edits:
            name = step_of(span) if span.kind == "llm" else span.name
            trace.made.append((name, dict(value) if isinstance(value, dict) else value))

    def lacked(self, node: OpenSpan, state: Mapping[str, Any]) -> Mapping[str, Any]:
        trace, given = self._trace(node), dict(state)
        names, edits = {node.name, *steps_around(node)}, trace.known.edits
        for edit in edits.states:
            wanted = edit.node in names and (edit.recorded is not UNRECORDED or edit.key not in given)
            if wanted and (write := _write_for(trace, edit)) is not UNRECORDED:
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

    def _noting(self, trace: LiveTrace, before: object, after: T) -> T:
        if after is not before and not trace.edited:
            trace.edited = trace.changed = True
            self._report("edited", trace)
        return after


def _texts_by(trace: LiveTrace, producer: str | None) -> list[str]:
    """Latest first. Until something has changed they are the recorded ones, and of no use."""
    values = [value for name, value in reversed(trace.made) if name == producer] if trace.changed else []
    return [text for value in values for text in texts(snapshot(value)) if text.strip()]


def _write_for(trace: LiveTrace, edit: StateEdit) -> Any:
    """The live write, since the record has lost its types. UNRECORDED until it has been made."""
    if not edit.is_live:
        return copy.deepcopy(edit.recorded)
    updates = [(name, value) for name, value in trace.made if isinstance(value, Mapping) and edit.key in value]
    chosen = [update for update in updates if update[0] == edit.producer] if edit.producer else updates[:1]
    writes = [update[edit.key] for _, update in reversed(chosen)]
    return next((write for write in writes if snapshot(write) == edit.recorded), next(iter(writes), UNRECORDED))


def _call_site() -> str | None:
    """The "file:line" of the `handoff` call that is being served."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("handoff_trace."):
        frame = frame.f_back
    return f"{shown_name(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else None
