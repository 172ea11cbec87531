"""`unused`: a step was given a payload, or a field of one, and never read it."""

from collections.abc import Iterator
from dataclasses import replace

from handoff_trace.analysis.findings.evidence import finding
from handoff_trace.model.findings import Handoff
from handoff_trace.model.payloads import format_path, size
from handoff_trace.model.trace import Step, Trace
from handoff_trace.spans.contract import fields_unread
from handoff_trace.spans.payload import Payload, is_unknown


def with_unused(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    return [_with_unused(trace, handoff, found) for handoff in found]


def _with_unused(trace: Trace, handoff: Handoff, found: list[Handoff]) -> Handoff:
    step = trace.by_id.get(handoff.consumer_id or "")
    if not isinstance(step, Step) or not (unread := list(_unread(step, handoff))):
        return handoff
    said = {f.key for other in found if other.consumer_id == step.id for f in other.findings if f.kind == "unused"}
    producer = handoff.writes[0].producer if len(handoff.writes) == 1 else None
    notes = tuple(
        finding(
            "deliberate",
            "unused",
            step=step.name,
            key=key,
            producer=producer,
            consumer=step.name,
            headline="passed and never read",
            message=f"{step.name} was given `{key}` and never read it.",
            fix=f"Leave it out with a filter, or have {step.name} use it.",
            produced_chars=size(value),
            seen_chars=size(value),
        )
        for key, value in unread
        if key not in said and value not in (None, "", [], {})
    )
    return replace(handoff, findings=(*handoff.findings, *notes))


def _unread(step: Step, handoff: Handoff) -> Iterator[tuple[str | None, Payload]]:
    """Nothing where the reads are unknown, or where the step failed before it could read on."""
    if step.status != "ok" or is_unknown(handoff.seen):
        return
    fields = handoff.seen if isinstance(handoff.seen, dict) else {}
    names = [name for name in fields_unread(step.span.attributes) if name in fields]
    # A node of a graph is handed the whole state, so what it leaves unread there costs nothing.
    if step.reads is not None and step.state is None and isinstance(step.input, dict):
        if fields and all(name in step.input and step.input[name] == value for name, value in fields.items()):
            names += [name for name in fields if name not in step.reads and name not in names]
        else:
            holders = [name for name, value in step.input.items() if value == handoff.seen]
            if holders and not set(holders) & set(step.reads):
                yield handoff.key or holders[0], handoff.seen
                return
    for name in names:
        yield format_path(handoff.key, (name,)), fields[name]
