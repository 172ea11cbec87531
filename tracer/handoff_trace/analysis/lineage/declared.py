"""Handoffs that the program declared, each a span with both payloads."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from handoff_trace.analysis.lineage.fates import Fate, Route, fate_of
from handoff_trace.analysis.lineage.merges import outvoted
from handoff_trace.analysis.match.changes import changes_between
from handoff_trace.model.findings import Handoff, Remnant, Write
from handoff_trace.model.payloads import holds
from handoff_trace.model.trace import Crossing, Node, Step, Trace
from handoff_trace.spans.payload import Payload

# A step that is not named is looked for among this many before or after the handoff.
_NEARBY = 64


def declared_handoffs(trace: Trace) -> list[tuple[Handoff, list[Fate]]]:
    crossings = [node for node in trace.nodes if isinstance(node, Crossing)]
    steps = _Steps(trace.steps if crossings else ())
    return [_handoff(trace, steps, crossing) for crossing in crossings]


class _Steps:
    """A trace's steps by time, all together or those of one name."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._named: dict[str | None, list[Step]] = {None: list(steps)}
        for step in steps:
            self._named.setdefault(step.name, []).append(step)

    def before(self, node: Node, name: str | None = None) -> list[Step]:
        """The latest first."""
        steps = self._named.get(name, [])
        place = bisect_right(steps, node.start_ns, key=lambda step: step.start_ns)
        return steps[max(place - _NEARBY, 0) : place][::-1]

    def after(self, node: Node, name: str | None = None) -> list[Step]:
        steps = self._named.get(name, [])
        place = bisect_left(steps, node.start_ns, key=lambda step: step.start_ns)
        return steps[place : place + _NEARBY]


def _handoff(trace: Trace, steps: _Steps, crossing: Crossing) -> tuple[Handoff, list[Fate]]:
    writes = _writes(trace, steps, crossing)
    step = _consumer(trace, steps, crossing, writes)
    consumer = crossing.consumer or (step.name if step else None)
    around = trace.step_of(crossing)
    route = Route(
        handoff_id=crossing.id,
        producer=writes[0].producer,
        consumer=consumer,
        key=crossing.key,
        step=around.name if around else None,
        source=crossing.source,
        boundary=crossing.boundary,
        declared=True,
        intended=crossing.intended,
    )
    if len(writes) == 1:
        changes = changes_between(writes[0].value, crossing.output)
        fates = [fate_of(change, route, step.reads if step else None) for change in changes]
    else:
        fates = outvoted(route, writes, crossing.output)
    handoff = Handoff(
        id=crossing.id,
        writes=writes,
        consumer=consumer,
        consumer_id=step.id if step else None,
        key=crossing.key,
        seen=crossing.output,
        boundary=crossing.boundary,
        source=crossing.source,
        remnants=tuple(Remnant(fate.seen, fate.produced) for fate in fates if fate.outcome == "part" and fate.cut),
    )
    return handoff, fates


def _writes(trace: Trace, steps: _Steps, crossing: Crossing) -> tuple[Write, ...]:
    if crossing.producers:
        several = len(crossing.producers) > 1
        whole = isinstance(crossing.input, list) and len(crossing.input) == len(crossing.producers)
        values = crossing.input if several and whole else [crossing.input] * len(crossing.producers)
        makers = (
            _maker(steps.before(crossing, name), value) for name, value in zip(crossing.producers, values, strict=True)
        )
        return tuple(
            Write(name, value, maker.id if maker else None)
            for name, value, maker in zip(crossing.producers, values, makers, strict=True)
        )
    ended = [step for step in steps.before(crossing) if step.end_ns is not None and step.end_ns <= crossing.start_ns]
    step = next((step for step in ended if holds(step.output, crossing.input)), None)
    if step is None and not holds(trace.root.input, crossing.input):
        around = trace.step_of(crossing)
        step = around if around and around.name != crossing.consumer else next(iter(ended), None)
    return (Write(step.name if step else None, crossing.input, step.id if step else None),)


def _maker(namesakes: list[Step], value: Payload) -> Step | None:
    """Of parallel steps with one name, the one that gave this value."""
    latest = next(iter(namesakes), None)
    return next((step for step in namesakes if holds(step.output, value)), latest) if len(namesakes) > 1 else latest


def _consumer(trace: Trace, steps: _Steps, crossing: Crossing, writes: tuple[Write, ...]) -> Step | None:
    around = trace.step_of(crossing)
    if around and around.name == crossing.consumer:
        return around
    later = steps.after(crossing, crossing.consumer or None)
    if fed := next((step for step in later if holds(step.input, crossing.output)), None):
        return fed
    if around and not crossing.consumer and all(write.span_id != around.id for write in writes):
        return around
    return next(iter(later), None)
