"""One trace boiled down to its grades, tokens, flow and findings, without its payloads."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from handoff_trace.model.answer import input_of
from handoff_trace.model.findings import Analysis, BlindSpot, Coverage, Finding, Limit
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Acceptance, Call, Node, Status, Step, Trace
from handoff_trace.results.keywords import KeywordCrossing, keyword_crossings
from handoff_trace.results.measure import Measure
from handoff_trace.results.routes import Flow, flow_of
from handoff_trace.results.timeline import Timeline
from handoff_trace.results.usage import Usage
from handoff_trace.spans import keys
from handoff_trace.spans.payload import Payload, is_unknown
from handoff_trace.spans.score import Score

# Characters kept of a trace's input and of its answer.
OPENING = 200


@dataclass(frozen=True, slots=True)
class StepOutcome:
    name: str
    status: Status
    usage: Usage
    latency_ms: float | None
    scores: tuple[Score, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    trace_id: str
    task: str | None
    # The task, or else the root span's name.
    label: str
    repeat: int
    conversation: str | None
    # Their openings, which end in "…" where there is more.
    input: str
    answer: str
    # Equal for traces with the same input; empty where the input is unknown.
    input_digest: str
    expected: Mapping[str, tuple[str, ...]]
    status: Status
    error: str | None
    start_ns: int
    # One per field of the final answer. A failed task has every expected field wrong; an unfinished one has none.
    scores: tuple[Score, ...]
    usage: Usage
    usage_by_model: tuple[tuple[str | None, Usage], ...]
    latency_ms: float | None
    load_ms: float
    # Without the graph, crew or team that runs them all.
    steps: tuple[StepOutcome, ...]
    # Only where it is graded.
    keywords: tuple[KeywordCrossing, ...]
    flow: Flow
    findings: tuple[Finding, ...]
    limits: tuple[Limit, ...]
    coverage: Coverage
    # The accept rules of the settings and of the run that covered a finding.
    matched: tuple[Acceptance, ...]
    measures: tuple[Measure, ...]
    has_payloads: bool
    payload_hint: str | None

    @property
    def fields_correct(self) -> int:
        return sum(score.correct for score in self.scores)

    @property
    def is_wrong(self) -> bool:
        return not all(score.correct for score in self.scores)

    @property
    def has_loss(self) -> bool:
        return any(finding.is_loss for finding in self.findings)


def outcome_of(analysis: Analysis, measures: Sequence[Measure] = ()) -> Outcome:
    trace, root = analysis.trace, analysis.trace.root
    tops = _tops(trace)
    last = max(tops, key=_end)
    timeline, asked, answer = Timeline(trace), input_of(trace), analysis.answer
    given, scores = as_text(asked), _final_scores(trace, last)
    models = dict.fromkeys(call.model for call in trace.calls)
    return Outcome(
        trace_id=trace.id,
        task=trace.task,
        label=trace.task or root.name,
        repeat=trace.repeat,
        conversation=trace.conversation,
        input=_opening(_sole_text(asked) or given),
        answer=_opening(as_text(answer.value)) if answer else "",
        input_digest=given and hashlib.blake2b(given.encode(errors="replace"), digest_size=8).hexdigest(),
        expected=trace.expected,
        status=last.status,
        error=last.error,
        start_ns=root.start_ns,
        scores=scores,
        usage=Usage.of(trace.calls),
        usage_by_model=tuple((m, Usage.of([call for call in trace.calls if call.model == m])) for m in models),
        latency_ms=timeline.duration(*tops),
        load_ms=sum(call.load_ms or 0 for call in trace.calls),
        steps=tuple(
            StepOutcome(s.name, s.status, Usage.of(trace.calls_of(s)), timeline.duration(s), s.scores)
            for s in trace.steps
            if s.role != "container" or trace.step_of(s)
        ),
        keywords=tuple(keyword_crossings(analysis)) if scores else (),
        findings=tuple(analysis.findings),
        flow=flow_of(analysis),
        limits=analysis.limits,
        coverage=full_coverage(analysis),
        matched=analysis.matched,
        measures=tuple(measures),
        has_payloads=has_payloads(trace),
        payload_hint=trace.payload_hint,
    )


def full_coverage(analysis: Analysis) -> Coverage:
    """With what the recorder knows that it did not see, once for each span that says so."""
    coverage = analysis.coverage
    if not (unseen := [BlindSpot(what) for node in analysis.trace.nodes for what in node.unseen]):
        return coverage
    return replace(coverage, blind_spots=(*(spot for spot in coverage.blind_spots if spot not in unseen), *unseen))


def _opening(text: str) -> str:
    return text if len(text) <= OPENING else f"{text[:OPENING]}…"


def _sole_text(asked: Payload) -> str | None:
    """The text of a lone argument or key. Its name would be the same on every row of a list of traces."""
    values = list(asked.values()) if isinstance(asked, dict) and not is_unknown(asked) else []
    return values[0] if len(values) == 1 and isinstance(values[0], str) else None


def has_payloads(trace: Trace) -> bool:
    return any(map(_has_payload, trace.nodes))


def _has_payload(node: Node) -> bool:
    recorded = not is_unknown(node.input) or not is_unknown(node.output)
    return recorded or (isinstance(node, Call) and any(message.text for message in node.messages))


def _tops(trace: Trace) -> Sequence[Node]:
    """The root; or, for steps that were recorded outside any task, all those that nothing encloses."""
    roots = [node for node in trace.roots if node.span.attributes.get(keys.KIND) != "remark"] or trace.roots
    return [node for node in roots if node.parent_id is None] or roots


def _final_scores(trace: Trace, last: Node) -> tuple[Score, ...]:
    if last.status not in ("ok", "failed"):
        return ()
    scores = {score.name: score for node in trace.nodes if not isinstance(node, Step) for score in node.scores}
    if last.status == "failed":
        scores = {field: Score(field, 0, explanation=last.error) for field in trace.expected} | scores
    elif not scores:
        scores = {score.name: score for step in sorted(trace.steps, key=_end) for score in step.scores}
    return tuple(scores.values())


def _end(node: Node) -> float:
    return math.inf if node.end_ns is None else node.end_ns
