"""What is shown before it is opened: a run, with its losses and its flow, and an edge of that flow."""

from handoff_trace.phrases import counted
from handoff_trace.results.faults import RunFault
from handoff_trace.results.flow import NOBODY, FlowEdge, handoff_along, is_drawn_as, run_flow
from handoff_trace.results.prompts import maker_of
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.faults import MOST_NOTES, fault_weight
from handoff_tui.reports.flow_map import edge_sentence
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.handoff import HandoffInTrace, hop_layout
from handoff_tui.viewer.pages.map_drawing import flow_layout
from handoff_tui.viewer.pages.marks import severity_mark
from handoff_tui.viewer.pages.overview import coverage
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.values import value_layout
from handoff_tui.viewer.session import ViewerSession

# The example is shown if it has no more than this many characters, and so is quick to make.
_SHORT = 5000
# In lines of the terminal. A shorter one has no room for the example.
_TALL = 36


def preview(session: ViewerSession, run: RunSummary, width: int, height: int) -> Layout:
    """It reads the store, so it is called in a thread."""
    faults = session.results.faults(run)
    minor = [fault for fault in faults if not (fault.first.is_loss or fault.is_harmful)]
    unlisted = len(minor[min(height // 8, MOST_NOTES) :])
    listed = [_fault(fault, run, width) for fault in faults[: len(faults) - unlisted]]
    listed += [paragraph(f"  and {counted(unlisted, 'more note')}", width, "muted")] * bool(unlisted)
    parts = [Stack([*listed, coverage(run, width)]), flow_layout(run_flow(run), width, height // 2)]
    if height >= _TALL and faults and (example := _example(session, faults[0])):
        trace = example.analysis.trace
        task = label(f" · {trace.task}" if trace.task else "", "muted")
        parts.append(heading([label(faults[0].boundary, "bold"), task], width))
        parts.append(hop_layout(example, example.first_hop, Sides(width)))
    return spaced(parts)


def edge_layout(session: ViewerSession, run_id: str, edge: FlowEdge, width: int) -> Layout:
    """An example of what crossed it, or of what reached nobody. It reads the store, so it is called in a thread."""
    analysis, said = session.analysis(run_id, edge.example), paragraph(edge_sentence(edge), width, "bold")
    if edge.consumer == NOBODY:
        values = (v for v in analysis.ledger.values if is_drawn_as(maker_of(v.producer, v.kind), edge.producer))
        unused = (v.text[unit.start : unit.end] for v in values for unit in v.units if unit.fate == "unaccounted")
        return spaced([said, paragraph("\n".join(unused), width)])
    if (handoff := handoff_along(edge, analysis)) is None:
        return said
    if not handoff.facts and handoff.produced == handoff.arrived:
        return spaced([said, value_layout(handoff.produced, width)])
    shown = HandoffInTrace(analysis, handoff)
    return spaced([said, hop_layout(shown, shown.first_hop, Sides(width, unified=True))])


def _fault(fault: RunFault, run: RunSummary, width: int) -> Layout:
    line: Line = [(fault.sentence(len(run.outcomes)), "bold" if fault.first.is_loss or fault.is_harmful else "muted")]
    if weight := fault_weight(fault, run):
        line.append((f"\n{weight}", "note" if fault.is_harmful else "muted"))
    return hanging([severity_mark(fault.first.is_loss)], line, width)


def _example(session: ViewerSession, fault: RunFault) -> HandoffInTrace | None:
    first = fault.first
    if (
        not (first.is_loss or fault.is_harmful)
        or (first.produced_chars or 0) > _SHORT
        or not session.find(first.run_id)
    ):
        return None
    analysis = session.analysis(first.run_id, first.trace_id)
    handoff = analysis.handoff(first.handoff_id)
    return HandoffInTrace(analysis, handoff) if handoff else None
