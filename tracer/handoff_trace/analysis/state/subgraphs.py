"""What came out of a graph that ran inside a node, and what stayed behind in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from handoff_trace.analysis.diff import holds
from handoff_trace.analysis.state import strays
from handoff_trace.analysis.state.board import EMPTY, Board
from handoff_trace.analysis.state.ledger import Actor, Cell, Ledger, Part, Writing
from handoff_trace.analysis.state.strays import Stray, schema_named
from handoff_trace.analysis.state.tree import GraphNode
from handoff_trace.analysis.state.values import is_blank, text_length
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import Update


@dataclass(slots=True)
class Exit:
    board: Board
    # Updates that its nodes addressed to the parent graph.
    commands: list[tuple[Actor, Update]] = field(default_factory=list)

    def results(self) -> dict[str, Cell]:
        """The keys that were written inside the graph, and not merely handed in."""
        outer = self.board.outer
        given = {part for cell in outer[0].cells.values() for part in cell.parts} if outer else set()
        return {
            key: cell
            for key, cell in self.board.cells.items()
            if cell.parts and cell.parts[-1] not in given and not (outer and cell.parts[-1].actor is outer[2])
        }


def brought_out(exits: Sequence[Exit], key: str, value: Payload, actor: Actor) -> Writing | None:
    """The node's write as that of the inner nodes, if it is a value from one of its graphs."""
    for exit in reversed(exits):
        for inner, update in exit.commands:
            if update.values.get(key, UNRECORDED) == value:
                return Writing(inner, value, (Part(inner, value),))
        same = exit.board.cells.get(key, EMPTY)
        renamed = exit.results().values() if same.value != value and text_length(value) else ()
        if cell := next((cell for cell in (same, *renamed) if cell.parts and cell.value == value), None):
            return Writing(actor, value, cell.parts, from_graph=True)
    return None


def left_behind(exit: Exit, node: GraphNode, actor: Actor, ledger: Ledger) -> Iterator[Stray]:
    yield from (stray for stray in exit.board.strays if not stray.settled)
    state = exit.board.state
    for inner, update in exit.commands:
        for key, value in update.values.items():
            if not is_blank(value) and not holds(actor.wrote.get(key, UNRECORDED), value):
                stray = Stray(
                    key=key,
                    part=Part(inner, value),
                    headline="a second Command.PARENT",
                    message=f"{inner.owns(key)} was dropped: a graph ends at its first `Command.PARENT`, "
                    "and applies no other.",
                    fix="Return one `Command.PARENT` that holds every update.",
                    boundary="Command.PARENT",
                    source=inner.source,
                )
                ledger.report([stray.incident("yes", None, effect="never saw it.")])
    for key, cell in exit.results().items():
        if key in actor.wrote:
            continue
        part, schema = cell.parts[-1], schema_named(state, state.output_schema)
        if exit.commands:
            stray = strays.not_passed(key, part, f"the `Command.PARENT` that ended {actor.label}", None)
        elif key not in schema.fields:
            stray = strays.left_out(key, part, schema, f"the output schema of the subgraph in {actor.label}")
        elif text_length(cell.value) and holds(actor.wrote, cell.value):
            continue
        else:
            stray = strays.not_passed(key, part, f"what {actor.label} returns of its graph's result", node.step.source)
        if node.state.is_graph and key not in part.actor.asked:
            stray.when = "default"
        yield stray
