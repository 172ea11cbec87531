"""What came out of a graph that ran inside a node, and what stayed behind in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from handoff_trace.analysis.lineage.state.fates import Barrier, WithheldWrite
from handoff_trace.analysis.lineage.state.reading import ReplayedState
from handoff_trace.analysis.lineage.state.records import UNSET, KeyValue, PendingWrite, StateWrite, Visit
from handoff_trace.analysis.lineage.state.values import extends, is_blank, text_bytes
from handoff_trace.model.payloads import holds
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import Update


@dataclass(slots=True)
class GraphResult:
    state: ReplayedState
    # Updates that its nodes addressed to the parent graph.
    commands: list[tuple[Visit, Update]] = field(default_factory=list)

    def made_inside(self) -> dict[str, KeyValue]:
        """The keys that were written inside the graph, and not merely handed in."""
        outer = self.state.outer
        given = {held.writes[-1] for held in outer.state.values.values() if held.writes} if outer else set()
        return {
            key: held
            for key, held in self.state.values.items()
            if held.writes and held.writes[-1] not in given and not (outer and held.writes[-1].by is outer.visit)
        }

    def left_behind(self, visit: Visit) -> Iterator[WithheldWrite]:
        """`visit` is the node that ran the graph."""
        state = self.state
        yield from (each for each in state.withheld if not each.settled and each.barrier != "own_checkpoint")
        state.lineage.add(*map(state.missed, self._ignored_commands(visit)))
        schema = state.graph.schema(state.graph.state.output_schema)
        for key, held in self.made_inside().items():
            if key in visit.wrote:
                continue
            hidden = key not in schema.fields
            barrier: Barrier = "parent_command" if self.commands else "output_schema" if hidden else "graph_result"
            if barrier != "graph_result" or not (text_bytes(held.value) and holds(visit.wrote, held.value)):
                # It may be the graph's own if its writer made it from what it was handed, or a function left it out.
                private = key in held.writes[-1].by.asked or not (state.outer and state.outer.node.state.is_graph)
                yield WithheldWrite(key, held.writes[-1], barrier, visit, schema, inner=private)

    def _ignored_commands(self, visit: Visit) -> Iterator[WithheldWrite]:
        outer = self.state.outer
        taken = {target for update in (outer.node.updates if outer else ()) for target in update.goto}
        for inner, update in self.commands:
            lost = {
                key: value
                for key, value in update.values.items()
                if not (is_blank(value) or key in self.state.computed or extends(value, visit.wrote.get(key)))
            }
            yield from (WithheldWrite(key, StateWrite(inner, lost[key]), "second_command", inner) for key in lost)
            for target in () if lost or not taken else [target for target in update.goto if target not in taken]:
                yield WithheldWrite("", StateWrite(inner, target), "second_goto", inner)


def brought_out(results: Sequence[GraphResult], key: str, value: Payload, by: Visit) -> PendingWrite | None:
    """The node's write as that of the inner nodes, if it is a value from one of its graphs."""
    for result in reversed(results):
        for inner, update in result.commands:
            if update.values.get(key, UNRECORDED) == value:
                return PendingWrite.own(inner, value)
        same = result.state.values.get(key, UNSET)
        renamed = result.made_inside().values() if same.value != value and text_bytes(value) else ()
        if held := next((held for held in (same, *renamed) if held.writes and held.value == value), None):
            return PendingWrite(by, value, held.writes, from_graph=True)
    return None
