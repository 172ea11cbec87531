"""Handoffs through shared state: one for each key that a step read, and one for each write that met another fate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from handoff_trace.analysis.findings.duplicated import duplicated
from handoff_trace.analysis.findings.merge_lost import merge_lost, passed_over, refused, run_together
from handoff_trace.analysis.findings.mutated import mutated
from handoff_trace.analysis.findings.overwritten import overwritten
from handoff_trace.analysis.findings.state_dropped import dropped_write
from handoff_trace.analysis.findings.state_wording import StateFinding, boundary_of
from handoff_trace.analysis.findings.truncated import cut_in_place
from handoff_trace.analysis.lineage.state import fates, state_lineage
from handoff_trace.analysis.lineage.state.fates import Delivery, StateLineage, WriteFate
from handoff_trace.analysis.lineage.state.records import StateWrite, Visit
from handoff_trace.model.findings import Finding, Handoff, Write
from handoff_trace.model.trace import Trace

_JUDGES: dict[type[WriteFate], Callable[[Any, StateLineage], StateFinding | None]] = {
    fates.Missed: dropped_write,
    fates.Replaced: lambda fate, lineage: cut_in_place(fate, lineage) or overwritten(fate, lineage),
    fates.Discarded: merge_lost,
    fates.WritesRefused: refused,
    fates.RunTogether: run_together,
    fates.PassedOver: passed_over,
    fates.Doubled: duplicated,
    fates.ChangedInPlace: mutated,
}


def state_handoffs(trace: Trace, found: Sequence[Handoff], earlier: Sequence[Trace] = ()) -> list[Handoff]:
    """What the handoffs `found` so far report is not reported again."""
    told = {_gist(finding) for handoff in found for finding in handoff.findings}
    return [handoff for lineage in state_lineage(trace, earlier) for handoff in _handoffs(lineage, told)]


def _gist(finding: Finding) -> tuple[object, ...]:
    return finding.kind, finding.producer, finding.produced_chars, finding.seen_chars


def _handoffs(lineage: StateLineage, told: set[tuple[object, ...]]) -> list[Handoff]:
    faulty: dict[tuple[object, ...], Handoff] = {}
    shown: dict[tuple[str | None, Visit | None], set[StateWrite]] = {}
    for fate, (finding, consumer, boundary, remnants) in _judged(lineage):
        if _gist(finding) in told:
            continue
        writes = fate.shown or [fate.write]
        shown.setdefault((fate.key, consumer), set()).update(writes)
        handoff = faulty.get(place := (fate.key, consumer, *writes)) or Handoff(
            id=f"{lineage.id}:{len(faulty)}",
            writes=_writes(writes),
            consumer=consumer.name if consumer else None,
            consumer_id=_span_id(consumer),
            key=fate.key or None,
            seen=fate.seen,
            boundary=boundary,
            source=(fate.channel and fate.channel.source) or finding.source,
            inferred=lineage.inferred,
        )
        faulty[place] = replace(handoff, findings=(*handoff.findings, finding), remnants=handoff.remnants + remnants)
    healthy = [each for each in lineage.deliveries if not shown.get((each.key, each.reader), set()) >= set(each.writes)]
    return [*faulty.values(), *(_delivered(each, lineage) for each in healthy)]


def _judged(lineage: StateLineage) -> Iterator[tuple[WriteFate, StateFinding]]:
    """A write is reported as lost once, where that first happened, and as doubled once for each writer."""
    reported: set[object] = set()
    for fate in lineage.fates:
        write, doubled = fate.write, isinstance(fate, fates.Doubled)
        marks = {(write, doubled), (write.by.name, fate.key, id(fate.seen))} if doubled else {(write, doubled)}
        found = _JUDGES[type(fate)](fate, lineage) if reported.isdisjoint(marks) else None
        if doubled or (found and found.finding.is_loss):
            reported |= marks
        # A note that takes nothing away says the same on each run of its node.
        if found and (found.finding.is_loss or found.finding.lost or found.finding.message not in reported):
            reported.add(found.finding.message)
            yield fate, found if lineage.settled else found._replace(finding=_provisional(found.finding))


def _provisional(finding: Finding) -> Finding:
    if not finding.is_loss:
        return finding
    message = f"{finding.message} The graph has not ended, so the order of its writes is not certain."
    return replace(finding, severity="note", evidence="unsettled", message=message)


def _delivered(delivery: Delivery, lineage: StateLineage) -> Handoff:
    return Handoff(
        id=f"{_span_id(delivery.reader)}:{delivery.key or ''}",
        writes=_writes(delivery.writes),
        consumer=delivery.reader.name,
        consumer_id=_span_id(delivery.reader),
        key=delivery.key,
        seen=delivery.seen,
        boundary="Send" if delivery.sent else boundary_of(delivery.channel),
        source=delivery.channel.source if delivery.channel else None,
        inferred=lineage.inferred,
    )


def _writes(writes: Sequence[StateWrite]) -> tuple[Write, ...]:
    return tuple(Write(write.by.name, write.value, _span_id(write.by)) for write in writes)


def _span_id(visit: Visit | None) -> str | None:
    return visit.node.id if visit and visit.node else None
