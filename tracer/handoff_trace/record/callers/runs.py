"""The span of an agent's, a chain's or a graph's run. Runs that the program chains by hand share a trace:

plan = planner.run_sync(request)
writer.run_sync(plan.output[:60])
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from handoff_trace.model.payloads import is_conversation, parts, texts
from handoff_trace.providers.messages import Json
from handoff_trace.record.callers.placing import call_answered_by, text_in
from handoff_trace.record.callers.strands import APART, Given, Strand, Strands
from handoff_trace.record.guard import guarded
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.recording import TraceState
from handoff_trace.record.scope import Recording, Scope, recording_of
from handoff_trace.record.snapshot import copy_attributes, snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload


class RunScope(Scope):
    """Inside any other span it is an ordinary step."""

    def __init__(
        self,
        name: str,
        place: Scope | Recording,
        attributes: Mapping[str, Any],
        given: Payload,
        links: Sequence[SpanIds] = (),
        *,
        steps: Sequence[str] = (),
        is_turn: bool = False,
        is_batch: bool = False,
        may_repeat: bool = False,
        methods: Collection[str] = (),
    ) -> None:
        """`given` is a snapshot of its input. A graph is known by its `steps`, since few are given a name.

        A turn of a named conversation goes on from no run. `methods` are those by which the framework starts a run.
        """
        self._strand: Strand | None = None
        self._names, is_apart = steps or [name], False
        if isinstance(place, Recording) or place.kind == "run":
            asked = _read(self._names, None if is_turn or given is UNRECORDED else given, may_repeat)
            strands = Strands.of(recording_of(place))
            self._strand = strands.for_run(asked, methods, is_turn=is_turn, is_batch=is_batch)
            is_apart = not asked.has_history and strands.joins_others(self._strand, asked.text)
        input = {} if given is UNRECORDED else copy_attributes(keys.INPUT, given)
        attributes = {keys.UNSEEN: [APART] if is_apart else None, **attributes, **input}
        super().__init__("step", name, place, attributes, links, trace=self._strand.trace if self._strand else None)

    @guarded
    def set_output(self, value: object) -> None:
        super().set_output(value)
        if self._strand:
            self.note_output(snapshot(value))

    def note_output(self, copy: Payload) -> None:
        if self._strand:
            # Of a conversation, the turns before the last are not this run's work.
            values = copy.values() if isinstance(copy, dict) else [copy]
            said = [text for value in values for text in texts(value[-1] if is_conversation(value) else value)]
            self._strand.note_output(said, self._names)


def trace_of_run(recording: Recording, name: str, root: SpanIds, messages: Sequence[Json]) -> TraceState:
    """For a run of which the framework makes the spans. Its input is known only from its first prompt or tool."""
    said = [text_in(each["parts"]) for each in messages if each.get("role") != "system"]
    # A framework may give the runs of all its agents one name.
    name += text_in([each["parts"] for each in messages[:1] if each.get("role") == "system"])
    answers = call_answered_by(messages)
    given = Given([name], "\n".join(said), "".join(said[-1:]), len(said) > 1, may_repeat=False, answers=answers)
    trace = Strands.of(recording).for_run(given, (), is_turn=False, is_batch=False, own_id=root.trace_id).trace
    trace.steps[name] = root
    return trace


def _read(names: Sequence[str], copy: Payload, may_repeat: bool) -> Given:
    text = "\n".join(texts(copy))
    history = next((part for _, part in parts(copy) if is_conversation(part) and len(part) > 1), None)
    if history is None:
        return Given(names, text, text, False, may_repeat)
    only = next(iter(copy.values())) if isinstance(copy, dict) and len(copy) == 1 else copy
    latest = "\n".join(texts(only[-1])) if is_conversation(only) else ""
    answers = history[-1].get("tool_call_id") if isinstance(history[-1], dict) else None
    return Given(names, text, latest, True, may_repeat, answers)
