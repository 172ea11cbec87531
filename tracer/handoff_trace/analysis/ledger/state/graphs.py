"""A trace's graphs, each with its nodes and the graphs that those ran.

Other people's spans show only each node's input and output, and a graph's state is then worked out from those.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from handoff_trace.model.payloads import holds
from handoff_trace.model.trace import Node, Status, Step, Tool, Trace
from handoff_trace.spans.payload import OMITTED, UNRECORDED, Payload, is_unknown
from handoff_trace.spans.state import (
    START,
    Channel,
    GraphState,
    NodeState,
    NodeTask,
    Schema,
    Superstep,
    Update,
    Values,
    read_state,
)


@dataclass(frozen=True, slots=True)
class GraphNode:
    step: Step
    state: NodeState
    # The graphs that it ran.
    graphs: list["Graph"] = field(default_factory=list)

    @property
    def updates(self) -> tuple[Update, ...]:
        output, update = self.step.output, self.state.update
        if update and isinstance(output, dict) and not is_unknown(output):
            return (replace(update, values=output),)
        return self.state.updates


@dataclass(frozen=True, slots=True)
class Graph:
    # None where other people's spans lack that of the graph.
    span: Node | None
    id: str
    state: GraphState
    nodes: list[GraphNode] = field(default_factory=list)
    # Its state is worked out from its nodes' inputs and outputs.
    inferred: bool = False

    @property
    def name(self) -> str | None:
        return self.span.name if self.span else None

    @property
    def status(self) -> Status:
        return self.span.status if self.span else "ok"

    @property
    def input(self) -> Payload:
        return self.span and self.span.input

    def schema(self, name: str | None = None) -> Schema:
        """The schema of that name; by default, that of the whole state."""
        name = name or self.state.schema
        return next((schema for schema in self.state.schemas if schema.name == name), Schema(name))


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


_UNSEEN = {OMITTED: "no later node was given it"}


def inferred_graphs(trace: Trace) -> list[Graph]:
    members: dict[str, list[Step]] = {}
    for step in trace.steps:
        if step.superstep is not None:
            members.setdefault(step.parent_id or "", []).append(step)
    spans = {parent: trace.by_id.get(parent) for parent in members}
    # A node whose child graph was given just what it was given is that graph.
    offered = {span.parent_id: span.input for span in spans.values() if span} | {
        parent: span.input for parent, span in spans.items() if span
    }
    return [_graph(spans[parent], parent, steps, offered) for parent, steps in members.items()]


def _graph(span: Node | None, span_id: str, steps: list[Step], offered: dict[str | None, Payload]) -> Graph:
    steps = sorted(steps, key=lambda step: step.superstep or 0)
    rounds = [list(together) for _, together in groupby(steps, lambda step: step.superstep)]
    final, given = (span.output, _keyed(span.input)) if span else (UNRECORDED, {})
    keys, inputs = _declared_keys(steps, len(rounds[0]), final), [step.input for step in steps]
    let_in = [key for key, value in given.items() if key in keys or not _vanished(value, inputs)]
    channels = tuple(Channel(key, kind="reducer") for key in keys)
    supersteps = tuple(_supersteps(rounds, keys, given, final))
    state = GraphState("", "", "", channels, (Schema("", (*keys, *let_in)),), supersteps=supersteps)
    nodes = [
        GraphNode(step, _node_state(step, sent=count[step.name] > 1, offered=offered.get(step.id, UNRECORDED)))
        for together, count in ((each, Counter(step.name for step in each)) for each in rounds)
        for step in together
    ]
    return Graph(span, span_id, state, nodes, inferred=True)


def _declared_keys(steps: list[Step], first_round: int, final: Payload) -> dict[str, None]:
    """A key is taken for undeclared only if it is in no later state, under any name."""
    states = [*(step.input for step in steps), final]
    keys, later = dict.fromkeys(key for state in states for key in _keyed(state)), states[first_round:]
    for step in steps:
        keys |= {key: None for key, value in _written(step).items() if key not in keys and not _vanished(value, later)}
    return keys


def _supersteps(
    rounds: list[list[Step]], keys: dict[str, None], given: dict[str, Payload], final: Payload
) -> Iterator[Superstep]:
    yield Superstep((NodeTask(START),), after=Values(given | _after(given, rounds[0], final)))
    for writers, readers in zip(rounds, [*rounds[1:], []], strict=True):
        written = {key: _UNSEEN for step in writers for key in _written(step) if key in keys}
        tasks = tuple(NodeTask(step.name, step.id) for step in writers)
        yield Superstep(tasks, after=Values(written | _after(written, readers, final)))


def _node_state(step: Step, *, sent: bool, offered: Payload) -> NodeState:
    is_graph = not is_unknown(offered) and offered == step.input
    return NodeState(updates=(Update(_written(step)),), sent=sent, is_graph=is_graph)


def _after(keys: dict[str, Payload], readers: Sequence[Step], final: Payload) -> dict[str, Payload]:
    """The keys' values, as the next nodes got them."""
    names = Counter(step.name for step in readers)
    found: dict[str, Payload] = {}
    for key in keys:
        # What is sent to a node is no state. A node may take items out of a list before its input is recorded.
        witnesses = [step for step in readers if names[step.name] == 1 and not _may_have_changed(step, key)]
        states = [_keyed(step.input) for step in witnesses] if readers else [_keyed(final)]
        found |= next(({key: state[key]} for state in states if key in state), {})
    return found


def _may_have_changed(step: Step, key: str) -> bool:
    given, written = _keyed(step.input).get(key), _keyed(step.output).get(key)
    return step.input_is_late and isinstance(given, list) and given == written


def _keyed(value: Payload) -> dict[str, Payload]:
    return value if isinstance(value, dict) and not is_unknown(value) else {}


def _written(step: Step) -> dict[str, Payload]:
    """A sender that records a mapping of one text as that text has hidden its key, which is then ""."""
    return {"": step.output} if isinstance(step.output, str) and step.input_is_late else _keyed(step.output)


def _vanished(value: Payload, states: Sequence[Payload]) -> bool:
    if not value or is_unknown(value) or any(map(is_unknown, states)):
        return False
    return not (isinstance(value, str) and any(holds(state, value.strip()) for state in states))
