"""Handoffs that the program declared, each a span with both payloads."""

from handoff_trace.analysis.detect.verdicts import Boundary, judge
from handoff_trace.analysis.diff import compare, holds, size
from handoff_trace.analysis.findings import Finding, Handoff, Write
from handoff_trace.analysis.model import Crossing, Step, Trace
from handoff_trace.spans.payload import Payload, is_unknown


def declared_handoffs(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    return found + [_handoff(trace, node) for node in trace.nodes if isinstance(node, Crossing)]


def _handoff(trace: Trace, crossing: Crossing) -> Handoff:
    writes = _writes(trace, crossing)
    step = _consumer(trace, crossing, writes)
    consumer = crossing.consumer or (step.name if step else None)
    findings: list[Finding] = []
    for write in writes:
        boundary = Boundary(
            producer=write.producer,
            consumer=consumer,
            key=crossing.key,
            name=crossing.boundary,
            intended=crossing.intended,
            reads=step.reads if step else None,
        )
        if len(writes) == 1:
            findings += judge(boundary, write.value, crossing.output)
        else:
            findings += _merged(boundary, write, writes, crossing.output)
    return Handoff(
        id=crossing.id,
        writes=writes,
        consumer=consumer,
        consumer_id=step.id if step else None,
        key=crossing.key,
        seen=crossing.output,
        boundary=crossing.boundary,
        source=crossing.source,
        findings=tuple(findings),
    )


def _writes(trace: Trace, crossing: Crossing) -> tuple[Write, ...]:
    earlier = [step for step in reversed(trace.steps) if step.start_ns <= crossing.start_ns]
    if crossing.producers:
        several = len(crossing.producers) > 1
        whole = isinstance(crossing.input, list) and len(crossing.input) == len(crossing.producers)
        values = crossing.input if several and whole else [crossing.input] * len(crossing.producers)
        return tuple(
            Write(name, value, next((step.id for step in earlier if step.name == name), None))
            for name, value in zip(crossing.producers, values, strict=True)
        )
    ended = [step for step in earlier if step.end_ns is not None and step.end_ns <= crossing.start_ns]
    step = next((step for step in ended if holds(step.output, crossing.input)), None)
    if step is None and not holds(trace.root.input, crossing.input):
        around = trace.step_of(crossing)
        step = around if around and around.name != crossing.consumer else next(iter(ended), None)
    return (Write(step.name if step else None, crossing.input, step.id if step else None),)


def _consumer(trace: Trace, crossing: Crossing, writes: tuple[Write, ...]) -> Step | None:
    around = trace.step_of(crossing)
    later = [step for step in trace.steps if step.start_ns >= crossing.start_ns]
    if crossing.consumer:
        return next((step for step in (around, *later) if step and step.name == crossing.consumer), None)
    if fed := next((step for step in later if holds(step.input, crossing.output)), None):
        return fed
    if around and all(write.span_id != around.id for write in writes):
        return around
    return next(iter(later), None)


def _merged(boundary: Boundary, write: Write, writes: tuple[Write, ...], seen: Payload) -> list[Finding]:
    if is_unknown(write.value) or is_unknown(seen) or _survives(write.value, seen):
        return []
    winners = [other.producer or "the input" for other in writes if _survives(other.value, seen)]
    # With no write left standing, or only numbers, the reducer computed something from them, such as a sum.
    if not winners or isinstance(write.value, int | float):
        return []
    return [
        Finding(
            kind="merge_lost",
            severity="note" if boundary.intended else "loss",
            key=boundary.key,
            producer=write.producer,
            consumer=boundary.consumer,
            headline="discarded by the merge",
            message=f"Of {len(writes)} writes, {boundary.culprit} kept that of {', '.join(winners)} "
            f"and discarded that of {write.producer}.",
            fix="Gather the writes into a list and let one step reconcile them.",
            produced_chars=size(write.value),
            seen_chars=0,
        )
    ]


def _survives(value: Payload, seen: Payload) -> bool:
    if holds(seen, value):
        return True
    if isinstance(value, list):
        return all(holds(seen, item) for item in value)
    return isinstance(value, dict) and all(change.kind == "added" for change in compare(value, seen))
