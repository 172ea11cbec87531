"""From a trace to its ledger and findings. The surest evidence comes first, so a loss is told where it happened."""

from collections.abc import Sequence
from dataclasses import replace

from handoff_trace.analysis.coverage import coverage_of
from handoff_trace.analysis.ledger import contracts, declared, tools, unsent
from handoff_trace.analysis.ledger.conversations import conversations
from handoff_trace.analysis.ledger.edges import Edges
from handoff_trace.analysis.ledger.fields import discarded_fields
from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.ledger.models import at_models
from handoff_trace.analysis.ledger.observed.watched import Watched
from handoff_trace.analysis.ledger.parts import list_parts, text_parts
from handoff_trace.analysis.ledger.rewording import omissions
from handoff_trace.analysis.ledger.state import state_runs
from handoff_trace.analysis.rules.accepted import apply_acceptances
from handoff_trace.analysis.rules.judge import Judge
from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.model.trace import Acceptance, Trace


def analyse(
    trace: Trace, accepted: Sequence[Acceptance] = (), earlier: Sequence[Trace] = (), keep: Sequence[str] = ()
) -> Analysis:
    """`earlier` holds the turns of its conversation that came just before it, oldest first. `keep` holds the patterns
    of the facts that must be kept."""
    flow = Flow(trace, earlier)
    handoffs, fates = Handoffs(flow), unsent.Fates(flow)
    edges, watched = Edges(flow, fates), Watched(flow, handoffs)
    judge = Judge(flow, handoffs, edges, watched)

    judge.decide(declared.declared(flow, handoffs), is_news=True)
    judge.decide(contracts.violations(flow, handoffs), is_news=True)
    for run in state_runs(flow):
        judge.decide(run.gaps, is_news=True)
        handoffs.add(run.healthy(handoffs.by_id))
    judge.decide(declared.arguments(flow, handoffs))
    judge.decide(watched.cuts, is_news=True)
    judge.decide(watched.unsent())
    judge.decide(() if flow.is_rebuilt else list_parts(flow, handoffs))
    judge.decide(text_parts(flow, handoffs))
    handoffs.link_wholes()
    if trace.calls:
        judge.decide([*tools.tool_results(flow), *tools.unrun_calls(flow), *discarded_fields(flow)])
        judge.decide(tools.sign_offs(flow))
        unaccounted = list(fates.unaccounted())
        judge.decide(watched.empty_fields(unaccounted, judge.findings))
        judge.decide([*unsent.requests(flow), *unsent.own_request(flow), *unsent.read_and_left(flow)])
        judge.decide(conversations(flow, is_doubled=any(f.kind == "duplicated" for f in judge.findings)))
        judge.decide([*unaccounted, *judge.of_other_values(fates.leftovers())])
        judge.decide([*unsent.markers(flow), *unsent.blanks(flow), *at_models(flow)], is_news=True)
    judge.decide(contracts.unread(flow, handoffs), is_news=True)
    judge.decide(omissions(flow, handoffs, keep, [f for f in judge.findings if f.is_loss]), is_news=True)

    judged, matched = apply_acceptances(trace, judge.handoffs(), accepted)
    placed = tuple(map(_with_source, sorted(judged, key=lambda handoff: _time(trace, handoff))))
    ledger = edges.ledger(placed)
    coverage = coverage_of(flow, ledger, placed)
    return Analysis(trace, placed, coverage, matched, ledger, (*judge.rulings,), (*watched.limits(),), flow.answer)


def _time(trace: Trace, handoff: Handoff) -> float:
    node = trace.by_id.get(handoff.id) or trace.by_id.get(handoff.consumer_id or "")
    return node.start_ns if node else float("inf")


def _with_source(handoff: Handoff) -> Handoff:
    return replace(handoff, source=handoff.findings[0].source) if handoff.findings and not handoff.source else handoff
