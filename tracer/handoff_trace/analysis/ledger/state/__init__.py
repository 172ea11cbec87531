"""What became of each write to shared state.

A graph's run is replayed from its spans, keeping for every key the writes that make up its value and who has read
them. The same is done for the reads and writes of other frameworks' state.
"""

from collections.abc import Iterator

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.state.accesses import replay_accesses
from handoff_trace.analysis.ledger.state.borders import Pause
from handoff_trace.analysis.ledger.state.gaps import StateRun
from handoff_trace.analysis.ledger.state.graphs import Graph, outermost_graphs
from handoff_trace.analysis.ledger.state.replay import GraphReplay


def state_runs(flow: Flow) -> Iterator[StateRun]:
    """One for each state in the trace."""
    for graph in outermost_graphs(flow.trace):
        run = StateRun(flow, graph.id, settled=graph.status != "open", inferred=graph.inferred)
        pause = _pause_before(flow, graph)
        GraphReplay(graph, run, pause).run()
        run.add(*pause.thrown_away(graph, run))
        yield run
    if any(node.accesses for node in flow.trace.nodes):
        yield replay_accesses(flow)


def _pause_before(flow: Flow, graph: Graph) -> Pause:
    """What the same graph held when the turn before this one paused it."""
    for turn in flow.earlier[-1:] if graph.state.start else ():
        for before in outermost_graphs(turn) if any(step.status == "paused" for step in turn.steps) else ():
            if before.status == "paused" and before.state.channels == graph.state.channels:
                run = StateRun(flow, before.id)
                GraphReplay(before, run, Pause()).run()
                return Pause({state.path: state for state in run.states if state.status == "paused"})
    return Pause()
