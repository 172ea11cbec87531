"""A trace's graphs, each with its nodes, and each node with the graphs that it ran."""

from dataclasses import dataclass, field

from handoff_trace.model.trace import Step, Trace
from handoff_trace.spans.state import GraphState, NodeState, read_state

# Replaying recurses. A graph nested deeper than this is replayed as if it stood alone.
_DEEPEST = 40


@dataclass(frozen=True, slots=True)
class GraphNode:
    step: Step
    state: NodeState
    graphs: list["Graph"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Graph:
    step: Step
    state: GraphState
    depth: int = 0
    nodes: list[GraphNode] = field(default_factory=list)


def outermost_graphs(trace: Trace) -> list[Graph]:
    outermost: list[Graph] = []
    graphs: dict[str, Graph] = {}
    nodes: dict[str, tuple[GraphNode, int]] = {}
    states = [(step, read_state(step.state)) for step in trace.steps if step.state is not None]
    # On a coarse clock a node can start at the same instant as its graph.
    states.sort(key=lambda pair: (pair[0].start_ns, sum(1 for _ in trace.ancestors(pair[0]))))
    for step, state in states:
        if isinstance(state, NodeState) and (graph := graphs.get(step.parent_id or "")):
            graph.nodes.append(node := GraphNode(step, state))
            nodes[step.id] = (node, graph.depth)
            if state.graph:
                node.graphs.append(graphs.setdefault(step.id, Graph(step, state.graph, graph.depth + 1)))
        elif isinstance(state, GraphState):
            around = next((nodes[outer.id] for outer in trace.ancestors(step) if outer.id in nodes), None)
            if around and around[1] < _DEEPEST:
                around[0].graphs.append(graphs.setdefault(step.id, Graph(step, state, around[1] + 1)))
            else:
                outermost.append(graphs.setdefault(step.id, Graph(step, state)))
    return outermost
