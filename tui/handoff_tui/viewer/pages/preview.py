"""What the list of runs says of the chosen one: its faults, its flow, and an example of the first fault."""

from handoff_trace.results.faults import RunFault
from handoff_trace.results.flow import run_flow
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.faults import MOST_NOTES, fault_weight
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import hanging
from handoff_tui.viewer.pages.flow import flow_layout
from handoff_tui.viewer.pages.handoff import HandoffInTrace, hop_layout
from handoff_tui.viewer.pages.marks import severity_mark
from handoff_tui.viewer.pages.overview import TALLEST_FLOW, coverage
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.session import ViewerSession

# The example is shown if it has no more than this many characters, and so is quick to make.
_SHORT = 5000


def preview(session: ViewerSession, run: RunSummary, width: int, *, with_diff: bool) -> Layout:
    """It reads the store, so it is called in a thread."""
    faults = session.results.faults(run)
    minor = [fault for fault in faults if not (fault.first.is_loss or fault.is_harmful)]
    listed = [_fault(fault, run, width) for fault in faults[: len(faults) - len(minor[MOST_NOTES:])]]
    parts = [Stack([*listed, coverage(run, width)]), flow_layout(run_flow(run), width, TALLEST_FLOW)]
    if with_diff and faults and (example := _example(session, faults[0])):
        trace = example.analysis.trace
        parts.append(
            heading([("The first fault", "bold"), label(f" · {trace.task or trace.root.name}", "muted")], width)
        )
        parts.append(hop_layout(example, example.first_hop, Sides(width)))
    return spaced(parts)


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
