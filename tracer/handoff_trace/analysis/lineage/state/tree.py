"""A trace's graphs, each with its nodes, and each node with the graphs that it ran."""

from handoff_trace.analysis.lineage.state.graphs import Graph, GraphNode
from handoff_trace.analysis.lineage.state.inferred import inferred_graphs
from handoff_trace.model.trace import Tool, Trace
from handoff_trace.spans.state import GraphState, NodeState, read_state

# Replaying recurses. A graph nested deeper than this is replayed as if it stood alone.
_DEEPEST = 40


def outermost_graphs(trace: Trace) -> list[Graph]:
    graphs = [*_recorded_graphs(trace), *inferred_graphs(trace)]
    nodes = {node.step.id: node for graph in graphs for node in graph.nodes}
    outermost = []
    for graph in graphs:
        around = _nodes_around(trace, graph, nodes)
        if len(around) % _DEEPEST:
            around[0].graphs.append(graph)
        else:
            outermost.append(graph)
    return outermost


def _recorded_graphs(trace: Trace) -> list[Graph]:
    states = [(step, read_state(step.state)) for step in trace.steps if step.state is not None]
    graphs = {}
    for step, state in states:
        if isinstance(own := state.graph if isinstance(state, NodeState) else state, GraphState):
            graphs[step.id] = Graph(step, step.id, own)
    for step, state in states:
        if isinstance(state, NodeState) and (graph := graphs.get(step.parent_id or "")):
            graph.nodes.append(GraphNode(step, state))
    return list(graphs.values())


def _nodes_around(trace: Trace, graph: Graph, nodes: dict[str, GraphNode]) -> list[GraphNode]:
    """Nearest first. A graph that a tool runs is not built from the state around the tool, so it stands alone."""
    around = []
    for span in (graph.span, *trace.ancestors(graph.span)) if graph.span else ():
        if isinstance(span, Tool):
            break
        if span.id in nodes:
            around.append(nodes[span.id])
    return around
