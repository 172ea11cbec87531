"""One trace boiled down to its grades, tokens, flow and findings, without its payloads."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from handoff_trace.analysis.match import survival
from handoff_trace.model.answer import answer_of, input_of
from handoff_trace.model.findings import Analysis, BlindSpot, Coverage, Finding, Handoff, Limit, Write
from handoff_trace.model.payloads import as_text, holds, size
from handoff_trace.model.trace import Acceptance, Call, Node, Status, Step, Trace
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


@dataclass(frozen=True, slots=True)
class Edge:
    """One producer's part in one handoff."""

    handoff_id: str
    producer: str | None
    consumer: str | None
    survived: float | None
    lossy: bool
    # The answer fields that have an expected keyword in what was produced, and in what arrived.
    fields_produced: tuple[str, ...] = ()
    fields_arrived: tuple[str, ...] = ()
    # A model put it in other words, so `survived` is a share of its facts and not of its text.
    reworded: bool = False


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
    edges: tuple[Edge, ...]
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
    timeline, asked, answer = Timeline(trace), input_of(trace), answer_of(trace)
    given = as_text(asked)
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
        scores=_final_scores(trace, last),
        usage=Usage.of(trace.calls),
        usage_by_model=tuple((m, Usage.of([call for call in trace.calls if call.model == m])) for m in models),
        latency_ms=timeline.duration(*tops),
        load_ms=sum(call.load_ms or 0 for call in trace.calls),
        steps=tuple(
            StepOutcome(s.name, s.status, Usage.of(trace.calls_of(s)), timeline.duration(s), s.scores)
            for s in trace.steps
            if s.role != "container" or trace.step_of(s)
        ),
        edges=tuple(_edges(analysis)),
        findings=tuple(analysis.findings),
        flow=flow_of(analysis),
        limits=analysis.limits,
        coverage=_coverage(analysis),
        matched=analysis.matched,
        measures=tuple(measures),
        has_payloads=has_payloads(trace),
        payload_hint=trace.payload_hint,
    )


def _coverage(analysis: Analysis) -> Coverage:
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


def _edges(analysis: Analysis) -> Iterable[Edge]:
    fields_in = _ExpectedFields(analysis.trace.expected)
    for handoff in analysis.handoffs:
        arrived = fields_in(handoff.arrived)
        for write in handoff.writes:
            losses = [
                f for f in handoff.findings if f.is_loss and (len(handoff.writes) == 1 or f.producer == write.producer)
            ]
            ends, share = (handoff.id, write.producer, handoff.consumer), _share(handoff, write, losses)
            yield Edge(*ends, share, bool(losses), fields_in(write.value), arrived, bool(handoff.facts))


class _ExpectedFields:
    """The answer fields that have an expected keyword in a value. An item of a growing history is read once."""

    def __init__(self, expected: Mapping[str, tuple[str, ...]]) -> None:
        self._expected = {field: [word.casefold() for word in words] for field, words in expected.items()}
        # By the item's id, and with the item, which keeps the id its own.
        self._read: dict[int, tuple[Payload, list[str]]] = {}

    def __call__(self, value: Payload) -> tuple[str, ...]:
        if not self._expected:
            return ()
        found = {field for item in (value if isinstance(value, list) else [value]) for field in self._of_item(item)}
        return tuple(field for field in self._expected if field in found)

    def _of_item(self, item: Payload) -> list[str]:
        if id(item) not in self._read:
            text = as_text(item).casefold()
            self._read[id(item)] = (
                item,
                [name for name, words in self._expected.items() if any(w in text for w in words)],
            )
        return self._read[id(item)][1]


def _share(handoff: Handoff, write: Write, losses: Sequence[Finding]) -> float | None:
    """Without a loss it says only whether all arrived, since comparing every step's history takes quadratic time."""
    if handoff.facts:
        return sum(fact.kept for fact in handoff.facts) / len(handoff.facts)
    if not losses:
        return 1.0 if not is_unknown(write.value) and _arrived_whole(write.value, handoff.arrived) else None
    return 0.0 if any(_discards(finding, write) for finding in losses) else survival(write.value, handoff.arrived)


def _arrived_whole(value: Payload, arrived: Payload) -> bool:
    if isinstance(value, list) and isinstance(arrived, list):
        start = arrived.index(value[0]) if value and value[0] in arrived else 0
        return arrived[start : start + len(value)] == value or value in arrived
    return holds(arrived, value)


def _discards(finding: Finding, write: Write) -> bool:
    """Whether a rival took the whole write's place. Words that the two happen to share have not survived."""
    replaced = finding.kind in ("merge_lost", "overwritten")
    return replaced and finding.seen_chars == 0 and finding.produced_chars == size(write.value)
