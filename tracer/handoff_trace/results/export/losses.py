"""Losses written onto the spans where they happened, so that a backend can show them and search for them."""

import json
from dataclasses import replace
from typing import Any

from handoff_trace.model.findings import Analysis, Finding, Handoff
from handoff_trace.otlp import marks
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.span import Event, Span


def with_losses(analysis: Analysis) -> list[Span]:
    """The spans of one trace. A loss goes on its handoff's span, or where there is none, on its consumer's."""
    spans = [node.span for node in analysis.trace.nodes]
    present = {span.span_id for span in spans}
    losses: dict[str, list[tuple[Handoff, Finding]]] = {}
    for handoff in analysis.handoffs:
        places = (handoff.id, handoff.consumer_id, handoff.call_id, *(write.span_id for write in handoff.writes))
        place = next((place for place in places if place and place in present), analysis.trace.root.id)
        for finding in handoff.findings:
            if finding.is_loss:
                losses.setdefault(place, []).append((handoff, finding))
    return [_annotated(span, losses[span.span_id]) if span.span_id in losses else span for span in spans]


def _annotated(span: Span, losses: list[tuple[Handoff, Finding]]) -> Span:
    tags = {
        marks.LOSS: True,
        marks.LOSS_KIND: losses[0][1].kind,
        marks.LOSS_MESSAGE: " ".join(finding.message for _, finding in losses),
    }
    events = [Event(marks.LOSS, span.start_ns, _details(span, handoff, finding)) for handoff, finding in losses]
    return replace(span, attributes={**span.attributes, **tags}, events=(*span.events, *events))


def _details(span: Span, handoff: Handoff, finding: Finding) -> dict[str, Any]:
    details = {
        marks.LOSS_KIND: finding.kind,
        "message": finding.message,
        "fix": finding.fix or None,
        "key": finding.key,
        "producer": finding.producer,
        "consumer": finding.consumer,
        "source": finding.source,
        "inferred": handoff.inferred,
    }
    # A handoff's own span holds both payloads already.
    if keys.PRODUCED not in span.attributes:
        details |= {"produced": _text(handoff.produced), "seen": _text(handoff.seen)}
    if finding.hop != "received":
        details["prompted"] = _text(handoff.prompted)
    return {name: value for name, value in details.items() if value is not None}


def _text(payload: Payload) -> str | None:
    if payload is UNRECORDED:
        return None
    return payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False, default=str)
