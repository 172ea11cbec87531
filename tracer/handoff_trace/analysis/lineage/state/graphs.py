"""A graph's run, as it is replayed."""

from dataclasses import dataclass, field, replace

from handoff_trace.model.trace import Node, Status, Step
from handoff_trace.spans.payload import Payload, is_unknown
from handoff_trace.spans.state import GraphState, NodeState, Schema, Update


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
