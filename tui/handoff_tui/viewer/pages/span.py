"""One span: what went in and what came out, or its raw attributes."""

from collections.abc import Iterator

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Node, Step
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.span import Span
from handoff_tui.viewer.layout.lines import Line, joined
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.pages.grades import grades_layout
from handoff_tui.viewer.pages.marks import contract_lines, contract_mark, severity_mark, status_mark
from handoff_tui.viewer.pages.prompt import call_layout, call_text
from handoff_tui.viewer.pages.tree import Branch
from handoff_tui.viewer.pages.values import sentence, spelled, value_layout
from handoff_tui.wording import duration, number, short_source

_USUAL_ENDS = (None, "stop", "tool_calls", "tool_call", "tool_use", "end_turn")


def span_layout(analysis: Analysis, branch: Branch, width: int, *, live: bool) -> Layout:
    if (node := branch.node) is None:
        return Fixed()
    facts = joined(list(_facts(node, branch.timing.ms if branch.timing else None, live)))
    top = [Wrapped(facts, width), *contract_lines(node, width), *_problems(analysis, node, width)]
    grades = grades_layout(node.scores, analysis.trace.expected, width)
    if isinstance(node, Call):
        return spaced([Stack(top), grades, call_layout(analysis, node, width)])
    payloads = [_section(title, value, width) for title, value in _payloads(node)]
    if not payloads:
        hint = analysis.trace.payload_hint or "Press a for its attributes."
        payloads = [paragraph(f"No input or output was recorded. {hint}", width, "muted")]
    return spaced([Stack(top), grades, *payloads])


def span_text(node: Node) -> str:
    if isinstance(node, Call):
        return call_text(node)
    return "\n\n".join(f"[{title}]\n{spelled(value)}" for title, value in _payloads(node)) or raw_text(node.span)


def raw_layout(span: Span, width: int) -> Layout:
    return spaced([_section(title, value, width) for title, value in _raw(span).items() if value])


def raw_text(span: Span) -> str:
    return as_text(_raw(span), indent=2)


def _raw(span: Span) -> dict[str, Payload]:
    names = ("name", "trace_id", "span_id", "parent_id", "start_ns", "end_ns", "status", "status_message")
    return {
        "attributes": dict(span.attributes),
        "events": [{"name": event.name, "time_ns": event.time_ns, **event.attributes} for event in span.events],
        "links": [{"trace_id": link.trace_id, "span_id": link.span_id, **link.attributes} for link in span.links],
        "span": {name: getattr(span, name) for name in names} | dict(span.extra),
        "resource": dict(span.resource),
        "scope": dict(span.scope),
    }


def _section(title: str, value: Payload, width: int) -> Layout:
    return Stack([heading([(title, "bold")], width), value_layout(value, width)])


def _payloads(node: Node) -> list[tuple[str, Payload]]:
    return [
        (title, value) for title, value in (("input", node.input), ("output", node.output)) if value is not UNRECORDED
    ]


def _facts(node: Node, ms: float | None, live: bool) -> Iterator[Line]:
    yield status_mark(node.status, live=live)
    if isinstance(node, Call):
        yield [(node.model or "unknown model", "model")]
        yield [(f"tokens: {number(node.input_tokens)} in, {number(node.output_tokens)} out", "muted")]
        yield [(f"stopped by {node.finish_reason}", "note")] if node.finish_reason not in _USUAL_ENDS else []
        yield (
            [({"replay": "replayed", "reuse": "reused"}.get(node.served, node.served), "model")] if node.served else []
        )
    if node.end_ns is not None:
        yield [("time unknown" if ms is None else duration(ms), "muted")]
    if isinstance(node, Step):
        yield [(f"attempt {node.attempt}", "note")] if node.attempt else []
        yield [] if node.reads is None else [(f"read {', '.join(node.reads) or 'nothing'}", "muted")]
    yield contract_mark(node)
    yield [(short_source(node.source), "muted")] if node.source else []


def _problems(analysis: Analysis, node: Node, width: int) -> Iterator[Layout]:
    if node.error:
        yield hanging([("! ", "loss bold")], [(node.error, "loss")], width)
    for event in node.span.events:
        if event.name == "exception" and (stack := event.attributes.get("exception.stacktrace")):
            yield paragraph(str(stack), width, "muted")
    for handoff in analysis.handoffs:
        for finding in handoff.findings:
            own = [write.span_id for write in handoff.writes if write.producer == finding.producer]
            if finding.kind == "contract_violation" and node.id in own:
                continue
            if node.id in (handoff.consumer_id, *own) or (node.id == handoff.call_id and finding.hop != "received"):
                yield hanging([severity_mark(finding.is_loss)], sentence(finding.message), width)
