"""Our own spans."""

from typing import Any

from handoff_trace.analysis.model import Acceptance, Call, Crossing, Node, Status, Step, Tool
from handoff_trace.dialects.messages import read_messages
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, read_json, read_payload
from handoff_trace.spans.score import Score
from handoff_trace.spans.span import Span


def read_native(span: Span) -> Node:
    attributes = span.attributes
    kind = attributes.get(keys.KIND)
    shared = shared_fields(span)
    if kind == "llm":
        return _call(span, shared)
    if kind == "handoff":
        return Crossing(
            **shared,
            input=read_payload(attributes, keys.PRODUCED),
            output=read_payload(attributes, keys.SEEN),
            producers=tuple(attributes.get(keys.PRODUCERS, ())),
            consumer=attributes.get(keys.CONSUMER),
            key=attributes.get(keys.KEY),
            boundary=attributes.get(keys.BOUNDARY),
            intended=bool(attributes.get(keys.INTENDED)),
            reference=read_payload(attributes, keys.REFERENCE),
        )
    shared |= {"input": read_payload(attributes, keys.INPUT), "output": read_payload(attributes, keys.OUTPUT)}
    if kind == "step":
        reads = attributes.get(keys.STEP_READS)
        return Step(
            **shared,
            attempt=attributes.get(keys.STEP_ATTEMPT),
            reads=None if reads is None else tuple(reads),
            state=read_json(attributes.get(keys.STATE)),
        )
    return Tool(**shared) if kind == "tool" else Node(**shared)


def shared_fields(span: Span) -> dict[str, Any]:
    """The fields of a Node that read alike in every dialect."""
    file, line = span.attributes.get(keys.FILE), span.attributes.get(keys.LINE)
    scores = (Score.read(event.attributes) for event in span.events if event.name == keys.SCORE_EVENT)
    accepts = (event.attributes for event in span.events if event.name == keys.ACCEPT_EVENT)
    return {
        "span": span,
        "name": span.name,
        "status": _status(span),
        "error": (span.status_message or "error") if span.status == "error" else None,
        "scores": tuple(score for score in scores if score),
        "accepts": tuple(
            Acceptance(a.get(keys.ACCEPT_KIND), a.get(keys.KEY), reason=a.get(keys.ACCEPT_REASON, "")) for a in accepts
        ),
        "source": file and (f"{file}:{line}" if line else file),
    }


def _status(span: Span) -> Status:
    if span.end_ns is None:
        return "open"
    early = span.attributes.get(keys.STATUS)
    if early in ("interrupted", "paused"):
        return "paused" if early == "paused" else "interrupted"
    return "failed" if span.status == "error" else "ok"


def _call(span: Span, shared: dict[str, Any]) -> Call:
    attributes = span.attributes
    served, load_ms = attributes.get(keys.LLM_SERVED), attributes.get(keys.LLM_LOAD_MS)
    latency_ms = attributes.get(keys.LLM_RECORDED_MS)
    if not served and span.end_ns is not None:
        latency_ms = max((span.end_ns - span.start_ns) / 1e6 - (load_ms or 0), 0)
    return Call(
        **shared,
        model=attributes.get(keys.REQUEST_MODEL),
        provider=attributes.get(keys.PROVIDER),
        messages=read_messages(attributes.get(keys.INPUT_MESSAGES)),
        replies=read_messages(attributes.get(keys.OUTPUT_MESSAGES)),
        request=read_json(attributes.get(keys.LLM_REQUEST, UNRECORDED)),
        input_tokens=attributes.get(keys.INPUT_TOKENS),
        output_tokens=attributes.get(keys.OUTPUT_TOKENS),
        finish_reason=next(iter(attributes.get(keys.FINISH_REASONS, ())), None),
        latency_ms=latency_ms,
        load_ms=load_ms,
        served=served,
        overflow=bool(attributes.get(keys.LLM_OVERFLOW)),
        context_window=attributes.get(keys.LLM_WINDOW),
    )
