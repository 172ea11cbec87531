"""Handoffs through a graph's shared state.

Each graph run is replayed from its spans, keeping for every key the writes that make up its value and who has read
them. Findings come from comparing those writes with what later nodes received.
"""

from handoff_trace.analysis.state.handoffs import build_handoffs
from handoff_trace.analysis.state.ledger import Ledger
from handoff_trace.analysis.state.replay import Replay
from handoff_trace.analysis.state.tree import outermost_graphs
from handoff_trace.model.findings import Handoff
from handoff_trace.model.trace import Trace


def state_handoffs(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    handoffs = list(found)
    for graph in outermost_graphs(trace):
        ledger = Ledger()
        Replay(graph, ledger).run()
        handoffs += build_handoffs(graph, ledger, found)
    return handoffs
