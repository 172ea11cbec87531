"""A key's or an answer field's value after each step of a trace, and who changed it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Crossing, Node, Step, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

Action = Literal["given", "wrote", "received", "answered", "untouched", "returned"]


@dataclass(frozen=True, slots=True)
class Moment:
    # None for the trace's own input or result.
    step: str | None
    action: Action
    value: Payload
    # The value that it replaced; UNRECORDED if it is the first, or no change.
    before: Payload = UNRECORDED
    changed: bool = False
    # For a change between steps, the boundary that made it, where that is known.
    boundary: str | None = None
    correct: bool | None = None


@dataclass(frozen=True, slots=True)
class Tracked:
    name: str
    kind: Literal["key", "answer"]


def tracked_values(analysis: Analysis) -> list[Tracked]:
    trace = analysis.trace
    keys = [handoff.key for handoff in analysis.handoffs if handoff.key]
    for node in (trace.root, *trace.steps):
        for payload in (node.input, node.output):
            keys += payload if isinstance(payload, dict) and not is_unknown(payload) else ()
    fields = [score.name for node in trace.nodes for score in node.scores]
    return [
        *(Tracked(name, "answer") for name in dict.fromkeys(fields)),
        *(Tracked(name, "key") for name in dict.fromkeys(keys)),
    ]


def history_of(analysis: Analysis, value: Tracked) -> list[Moment]:
    if value.kind == "answer":
        return list(_answers(analysis.trace, value.name))
    moments = []
    current = received = UNRECORDED
    for step, action, found, boundary in _sightings(analysis, value.name):
        # Parallel steps all receive the value from before any of them wrote.
        stale = action == "received" and found == received
        changed = found is not UNRECORDED and found != current and not stale
        if changed or action != "received":
            moments.append(Moment(step, action, found, current if changed else UNRECORDED, changed, boundary))
        current = found if changed else current
        received = found if action in ("given", "received") else received
    return moments


def _answers(trace: Trace, field: str) -> Iterator[Moment]:
    last: Payload = UNRECORDED
    around = _enclosing_steps(trace)
    for node in sorted(trace.nodes, key=_end):
        name = node.name if isinstance(node, Step) else None
        score = next((score for score in node.scores if score.name == field), None)
        if score:
            answer = UNRECORDED if score.answer is None else score.answer
            changed = answer != last
            action: Action = "answered" if name else "returned"
            yield Moment(name, action, answer, last if changed else UNRECORDED, changed, correct=score.correct)
            last = answer
        elif name and node.id not in around:
            yield Moment(name, "untouched", UNRECORDED)


Sighting = tuple[str | None, Action, Payload, str | None]


def _sightings(analysis: Analysis, key: str) -> list[Sighting]:
    trace = analysis.trace
    handoffs = [handoff for handoff in analysis.handoffs if handoff.key == key]
    written = {write.span_id: write.value for handoff in handoffs for write in handoff.writes}
    boundaries = {handoff.consumer_id: handoff.boundary for handoff in handoffs}
    timed: list[tuple[float, Sighting]] = []
    around = _enclosing_steps(trace)
    # A graph or an agent at the root stands for the trace itself.
    is_frame = not isinstance(trace.root, Step) or (trace.root.id in around and len(trace.roots) == 1)
    for step in trace.steps:
        if is_frame and step is trace.root:
            continue
        if (value := _member(step.input, key)) is not UNRECORDED:
            timed.append((step.start_ns, (step.name, "received", value, boundaries.get(step.id))))
        if (value := _member(step.output, key)) is UNRECORDED:
            value = written.get(step.id, UNRECORDED)
        if value is not UNRECORDED or step.id not in around:
            timed.append((_end(step), (step.name, "untouched" if value is UNRECORDED else "wrote", value, None)))
    for handoff in handoffs:
        if isinstance(crossing := trace.by_id.get(handoff.id), Crossing) and handoff.seen is not UNRECORDED:
            timed.append((crossing.start_ns, (handoff.consumer, "received", handoff.seen, handoff.boundary)))
    sightings = [sighting for _, sighting in sorted(timed, key=lambda each: each[0])]
    if is_frame:
        if (value := _member(trace.root.input, key)) is not UNRECORDED:
            sightings.insert(0, (None, "given", value, None))
        if (value := _member(trace.root.output, key)) is not UNRECORDED:
            sightings.append((None, "returned", value, boundaries.get(None)))
    return sightings


def _enclosing_steps(trace: Trace) -> set[str]:
    """The ids of the steps with steps inside. Those inside may change a value, so these cannot be said to leave it."""
    return {outer.id for step in trace.steps if (outer := trace.step_of(step))}


def _member(payload: Payload, key: str) -> Payload:
    return payload.get(key, UNRECORDED) if isinstance(payload, dict) else UNRECORDED


def _end(node: Node) -> float:
    return float("inf") if node.end_ns is None else node.end_ns
