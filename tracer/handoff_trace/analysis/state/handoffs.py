"""From a finished replay to handoffs. Only now is it known who read what afterwards."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from handoff_trace.analysis.diff import size
from handoff_trace.analysis.state.ledger import Actor, Incident, Ledger, Part
from handoff_trace.analysis.state.tree import Graph
from handoff_trace.model.findings import Finding, Handoff, Write
from handoff_trace.spans.payload import UNRECORDED


def build_handoffs(graph: Graph, ledger: Ledger, earlier: Sequence[Handoff]) -> list[Handoff]:
    """`earlier` are the handoffs that the program declared; what they report is not reported again."""
    told = {(f.kind, f.producer, f.produced_chars, f.seen_chars) for h in earlier for f in h.findings}
    faulty: dict[tuple[object, ...], Handoff] = {}
    for incident in _without_queues(ledger.incidents) + list(_cut_copies(ledger)):
        consumer = incident.consumer or _next_reader(ledger, incident)
        finding = _finding(incident, consumer, graph)
        if (finding.kind, finding.producer, finding.produced_chars, finding.seen_chars) in told:
            continue
        place = (incident.key, consumer, *incident.writes)
        if place not in faulty:
            faulty[place] = Handoff(
                id=f"{graph.step.id}:{len(faulty)}",
                writes=_writes(incident.writes),
                consumer=consumer.name if consumer else None,
                consumer_id=consumer.span_id if consumer else None,
                key=incident.key,
                seen=incident.seen,
                boundary=incident.boundary,
                source=incident.source,
            )
        faulty[place] = replace(faulty[place], findings=(*faulty[place].findings, finding))
    shown: dict[tuple[object, ...], set[object]] = {}
    for key, reader, *parts in faulty:
        shown.setdefault((key, reader), set()).update(parts)
    healthy = [
        Handoff(
            id=f"{receipt.actor.span_id}:{receipt.key or ''}",
            writes=_writes(receipt.parts),
            consumer=receipt.actor.name,
            consumer_id=receipt.actor.span_id,
            key=receipt.key,
            seen=receipt.seen,
            boundary=receipt.boundary,
            source=receipt.source,
        )
        for receipt in ledger.receipts
        if not shown.get((receipt.key, receipt.actor), set()).issuperset(receipt.parts)
    ]
    return [*faulty.values(), *healthy]


def _writes(parts: Sequence[Part]) -> tuple[Write, ...]:
    return tuple(Write(part.actor.name, part.value, part.actor.span_id) for part in parts)


def _next_reader(ledger: Ledger, incident: Incident) -> Actor | None:
    if incident.harm == "no" and not incident.effect:
        return None
    askers = ledger.askers.get(incident.key, [])
    start = bisect_left(askers, incident.time, key=lambda entry: entry[0])
    later = (askers[place][1] for place in range(start, len(askers)))
    asker = next((actor for actor in later if incident.key in actor.asked), None)
    return asker or (askers[start][1] if start < len(askers) else None)


def _without_queues(incidents: Sequence[Incident]) -> list[Incident]:
    """A node that shortens the same value again and again is working through it."""

    def cutter(incident: Incident) -> object:
        return incident.kind == "truncated" and (incident.key, incident.boundary)

    again = {cutter(i) for i in incidents if i.kind == "truncated" and i.part.actor.name == i.boundary}
    counts = Counter(map(cutter, incidents))
    return [i for i in incidents if not (cutter(i) in again and counts[cutter(i)] > 1)]


def _cut_copies(ledger: Ledger) -> Iterator[Incident]:
    by_source: dict[Part, list[tuple[Incident, Part]]] = {}
    for incident, copy in ledger.copies:
        by_source.setdefault(incident.part, []).append((incident, copy))
    for source, copies in by_source.items():
        # Different stretches of one text are its chunks.
        if len({copy.value for _, copy in copies}) > 1 or "truncated" in source.reported:
            continue
        for incident, copy in copies:
            # A node that read the whole as well lacks nothing; nor does the state, if another node used the whole.
            reader = next((actor for actor in copy.readers if actor not in source.readers), None)
            if reader is None:
                continue
            whole_used = any(actor is not copy.actor for actor in source.readers)
            unsure = not copy.read or (incident.harm == "if_read" and whole_used)
            incident.consumer, incident.harm = reader, "no" if unsure else "yes"
            yield incident
            break


def _finding(incident: Incident, consumer: Actor | None, graph: Graph) -> Finding:
    # A node that shortens a value and is itself the next to read it is working through a queue.
    asked = consumer is not None and incident.key in consumer.asked and consumer.name != incident.boundary
    loss = incident.harm == "yes" or (incident.harm == "if_read" and asked)
    effect = f" {consumer.label} {incident.effect}" if consumer and incident.effect else ""
    if loss and graph.step.status == "open":
        loss, effect = False, f"{effect} The graph has not ended, so the order of its writes is not certain."
    return Finding(
        kind=incident.kind,
        severity="loss" if loss else "note",
        key=incident.path or incident.key,
        producer=incident.part.actor.name,
        consumer=consumer.name if consumer else None,
        headline=incident.headline,
        message=incident.message + effect,
        fix=incident.fix,
        produced_chars=size(incident.part.value if incident.piece is UNRECORDED else incident.piece),
        seen_chars=0 if incident.arrived is UNRECORDED else size(incident.arrived),
        source=incident.source,
    )
