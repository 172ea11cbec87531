"""Finding a trace's handoffs and what each lost."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from handoff_trace.analysis.detect.accepted import apply_acceptances
from handoff_trace.analysis.detect.contracts import contract_findings
from handoff_trace.analysis.detect.declared import declared_handoffs
from handoff_trace.analysis.detect.infer import inferred_handoffs
from handoff_trace.analysis.detect.infer.conversations import conversation_handoffs
from handoff_trace.analysis.detect.infer.graphs import graph_handoffs
from handoff_trace.analysis.detect.model_hop import model_handoffs
from handoff_trace.analysis.findings.omitted import omitted
from handoff_trace.analysis.state import state_handoffs
from handoff_trace.model.findings import Analysis, Coverage, Handoff
from handoff_trace.model.trace import Acceptance, Trace

# A stage gets the handoffs found so far and returns all of them. They run in the order of the hops, and a stage
# leaves out what an earlier one has reported, so that a loss is reported once, where it first happened.
Stage = Callable[[Trace, list[Handoff]], list[Handoff]]
STAGES: tuple[Stage, ...] = (
    declared_handoffs,
    state_handoffs,
    graph_handoffs,
    conversation_handoffs,
    inferred_handoffs,
    model_handoffs,
    contract_findings,
)


def analyse(
    trace: Trace, accepted: Sequence[Acceptance] = (), earlier: Sequence[Trace] = (), keep: Sequence[str] = ()
) -> Analysis:
    """`earlier` holds the turns of its conversation that came just before it, oldest first."""
    handoffs: list[Handoff] = []
    for stage in STAGES:
        handoffs = stage(trace, handoffs)
    handoffs += omitted(trace, handoffs, keep)
    handoffs = apply_acceptances(trace, handoffs, accepted)
    handoffs.sort(key=lambda handoff: _time(trace, handoff))
    return Analysis(trace, tuple(_placed(trace, handoff) for handoff in handoffs), Coverage(len(handoffs)))


def _time(trace: Trace, handoff: Handoff) -> float:
    node = trace.by_id.get(handoff.id) or trace.by_id.get(handoff.consumer_id or "")
    return node.start_ns if node else float("inf")


def _placed(trace: Trace, handoff: Handoff) -> Handoff:
    if not handoff.findings:
        return handoff
    findings = tuple(
        replace(
            finding,
            run_id=trace.run_id,
            trace_id=trace.id,
            task=trace.task,
            handoff_id=handoff.id,
            source=finding.source or handoff.source,
        )
        for finding in handoff.findings
    )
    return replace(handoff, findings=findings)
