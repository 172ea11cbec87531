"""From a trace to its handoffs and findings, hop by hop, so that a loss is told where it first happened."""

from collections.abc import Sequence
from dataclasses import replace

from handoff_trace.analysis.coverage import coverage_of
from handoff_trace.analysis.findings.accepted import apply_acceptances
from handoff_trace.analysis.findings.context_overflow import overflows
from handoff_trace.analysis.findings.contract_violation import with_violations
from handoff_trace.analysis.findings.fates import with_findings
from handoff_trace.analysis.findings.omitted import omissions
from handoff_trace.analysis.findings.output_cut import cut_outputs
from handoff_trace.analysis.findings.state import state_handoffs
from handoff_trace.analysis.findings.unused import with_unused
from handoff_trace.analysis.lineage.declared import declared_handoffs
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.follow import follow
from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.model.trace import Acceptance, Trace


def analyse(
    trace: Trace, accepted: Sequence[Acceptance] = (), earlier: Sequence[Trace] = (), keep: Sequence[str] = ()
) -> Analysis:
    """`earlier` holds the turns of its conversation that came just before it, oldest first. `keep` holds the patterns
    of the facts that must be kept."""
    declared = declared_handoffs(trace)
    handoffs = with_findings((handoff for handoff, _ in declared), (fate for _, fates in declared for fate in fates))
    handoffs += state_handoffs(trace, handoffs, earlier)
    flow = Flow(trace, earlier)
    lineage = follow(flow, handoffs)
    handoffs = [*with_findings(lineage.handoffs, lineage.fates), *overflows(trace), *cut_outputs(trace)]
    handoffs = with_violations(trace, with_unused(trace, handoffs))
    handoffs += omissions(flow, handoffs, keep)
    handoffs, matched = apply_acceptances(trace, handoffs, accepted)
    handoffs.sort(key=lambda handoff: _time(trace, handoff))
    placed = tuple(_placed(trace, handoff) for handoff in handoffs)
    return Analysis(trace, placed, coverage_of(flow, placed), matched)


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
    return replace(handoff, findings=findings, source=handoff.source or findings[0].source)
