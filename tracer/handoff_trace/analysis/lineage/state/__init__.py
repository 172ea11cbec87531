"""The fate of each write to shared state.

A graph's run is replayed from its spans, keeping for every key the writes that make up its value and who has read
them. The same is done for the reads and writes of other frameworks' state.
"""

from collections.abc import Iterator, Sequence

from handoff_trace.analysis.lineage.state.accesses import replay_accesses
from handoff_trace.analysis.lineage.state.fates import StateLineage
from handoff_trace.analysis.lineage.state.graphs import Graph
from handoff_trace.analysis.lineage.state.pauses import Pause
from handoff_trace.analysis.lineage.state.replay import GraphReplay
from handoff_trace.analysis.lineage.state.tree import outermost_graphs
from handoff_trace.model.trace import Trace


def state_lineage(trace: Trace, earlier: Sequence[Trace] = ()) -> Iterator[StateLineage]:
    """One for each state in the trace. `earlier` holds the turns of its conversation before it, oldest first."""
    for graph in outermost_graphs(trace):
        lineage = StateLineage(trace, graph.id, settled=graph.status != "open", inferred=graph.inferred)
        pause = _pause_before(graph, earlier)
        GraphReplay(graph, lineage, pause).run()
        lineage.fates += pause.thrown_away(graph, lineage)
        yield lineage
    if any(node.accesses for node in trace.nodes):
        yield replay_accesses(trace)


def _pause_before(graph: Graph, earlier: Sequence[Trace]) -> Pause:
    """What the same graph held when the turn before this one paused it."""
    for turn in earlier[-1:] if graph.state.start else ():
        for before in outermost_graphs(turn) if any(step.status == "paused" for step in turn.steps) else ():
            if before.status == "paused" and before.state.channels == graph.state.channels:
                lineage = StateLineage(turn, before.id)
                GraphReplay(before, lineage, Pause()).run()
                return Pause({state.path: state for state in lineage.states if state.status == "paused"})
    return Pause()
